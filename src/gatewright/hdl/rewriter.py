"""The one way to change Verilog source: collect replacements and insertions, then apply them together."""

import functools
from collections import defaultdict
from collections.abc import Iterable

from pyslang.syntax import SyntaxKind

from .design import Design
from .parsing import Node, Parsed, nodes, parse

Change = tuple[int, int, bytes]
"""Start, end and the bytes that go there."""
Replacement = tuple[Node, str]
"""A node or token, and the text that goes in its place."""


class Rewriter:
    """Pending changes to a design's files. A replacement keeps the line numbers of what follows it.

    A node must be written out in its file. Expanded source has no macros, so there every node is; elsewhere, ask
    `can_edit` first.
    """

    def __init__(self, design: Design) -> None:
        self._design, self._files = design, design.files
        self.changes: dict[str, list[Change]] = defaultdict(list)

    @functools.cached_property
    def parsed(self) -> Parsed:
        return parse(self._design)

    def can_edit(self, node: Node) -> bool:
        """False if a macro or an include supplies either end of the node."""
        return self.parsed.span(node) is not None

    def span(self, node: Node) -> tuple[str, int, int]:
        span = self.parsed.span(node)
        assert span, "expanded source has no macros"
        return span[0].path, span[1], span[2]

    def text(self, node: Node) -> str:
        """A node's source on one line, and ending in a space, as an escaped name must."""
        if node is None:
            return ""
        path, start, end = self.span(node)
        return self._files[path][start:end].decode(errors="replace").replace("\r", " ").replace("\n", " ") + " "

    def replace(self, node: Node, new: str) -> None:
        self.put(*self.span(node), new)

    def replace_all(self, replacements: Iterable[Replacement]) -> None:
        """Leaves alone what a macro supplies. Several instances may give one node several texts: the least wins."""
        for span, new in sorted((self.span(node), new) for node, new in replacements if self.can_edit(node)):
            self.put(*span, new)

    def insert_before(self, node: Node, new: str) -> None:
        path, start, _ = self.span(node)
        self.put(path, start, start, new)

    def insert_after(self, node: Node, new: str) -> None:
        path, _, end = self.span(node)
        self.put(path, end, end, new)

    def surround(self, node: Node, before: str, after: str) -> None:
        self.insert_before(node, before)
        self.insert_after(node, after)

    def put(self, path: str, start: int, end: int, new: str) -> None:
        """Replace a range of bytes."""
        lines = b"\n" * self._files[path].count(b"\n", start, end)
        self.put_bytes(path, start, end, new.encode() + lines)

    def put_bytes(self, path: str, start: int, end: int, new: bytes) -> None:
        """Replace a range with exactly these bytes, even if the lines after it then move."""
        self.changes[path].append((start, end, new))

    def applied(self) -> Design:
        """The design with the changes made, as `splice` makes them."""
        return self._design.with_files({path: splice(self._files[path], own) for path, own in self.changes.items()})


def splice(data: bytes, changes: Iterable[Change]) -> bytes:
    """Replace byte ranges. A change that starts inside an earlier one is dropped.

    At one offset, insertions come first, in the order given, and then the longest replacement.
    """
    pieces, position = [], 0
    for start, end, new in sorted(changes, key=lambda change: (change[0], change[0] != change[1], -change[1])):
        if start >= position:
            pieces += [data[position:start], new]
            position = end
    return b"".join([*pieces, data[position:]])


def replaced(design: Design, replacements: Iterable[Replacement]) -> Design:
    """The design after `Rewriter.replace_all`."""
    rewriter = Rewriter(design)
    rewriter.replace_all(replacements)
    return rewriter.applied()


def simulated_only(text: str) -> str:
    """Source that a synthesiser skips, and that a simulator reads even in a project that defines SYNTHESIS for it."""
    return f"`ifndef SYNTHESIS {text} `elsif __ICARUS__ {text} `elsif VERILATOR {text} `endif"


def with_member(design: Design, text: str) -> Design:
    """The expanded design with one more item, such as an instance, at the end of its top module."""
    rewriter = Rewriter(design)
    for module in nodes(rewriter.parsed.root, SyntaxKind.ModuleDeclaration):
        if module.header.name.valueText == design.top:
            rewriter.insert_before(module.endmodule, f" {text} ")
    return rewriter.applied()
