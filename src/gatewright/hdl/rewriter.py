"""The one way to change Verilog source: collect replacements and insertions, then apply them together."""

from collections import defaultdict

from .design import Design
from .parsing import Node, parse, splice


class Rewriter:
    """Pending changes to a design's files. A replacement keeps the line numbers of what follows it.

    A node must be written out in its file. Expanded source has no macros, so there every node is; elsewhere, ask
    `can_edit` first.
    """

    def __init__(self, design: Design) -> None:
        self.parsed = parse(design)
        self._design, self._files = design, design.files
        self._changes: dict[str, list[tuple[int, int, bytes]]] = defaultdict(list)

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
        return self._files[path][start:end].decode().replace("\r", " ").replace("\n", " ") + " "

    def replace(self, node: Node, new: str) -> None:
        self.put(*self.span(node), new)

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
        self._changes[path].append((start, end, new.encode() + lines))

    def applied(self) -> Design:
        """The changed design. Of two changes that overlap, the one that starts first, or else the longer, is made."""
        return self._design.with_files({path: splice(self._files[path], own) for path, own in self._changes.items()})
