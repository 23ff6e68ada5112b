"""Mutant schemata: one source that holds many edits, each turned on by its own bit of a selector input."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs
from pyslang.syntax import SyntaxKind

from ..design import Design
from ..naming import modules, names
from ..rewriter import Rewriter
from ..sealing import RESERVED, Refusal
from .edit import Edit, Form, Site

SELECT: str = f"{RESERVED}select"
"""The input whose bit i turns edit i on."""
FREE = f"{RESERVED}free"
"""An input that an edit's text may name in place of a literal."""

Sealer = Callable[[Design], Design | Refusal]

_COMMENT_OR_STRING = re.compile(rb'//[^\r\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")|[\r\n]', re.DOTALL)
_NESTING = {Form.STATEMENT: 0, Form.VALUE: 1, Form.CONDITION: 1, None: 2}


class Guard(NamedTuple):
    """The bytes that a selector chooses a text for. With no form, an expression that keeps its width and sign."""

    path: str
    start: int
    end: int
    form: Form | None
    target: str = ""

    def overlaps(self, other: "Guard") -> bool:
        return self.path == other.path and self.start < other.end and other.start < self.end


def guard_of(edit: Edit, files: Mapping[str, bytes]) -> Guard | None:
    """Where an edit can stand behind a selector, if it can."""
    site = edit.site
    if site is None or edit.changes[0][0] < site.start or edit.changes[-1][1] > site.end:
        return None
    if edit.inner:
        return Guard(edit.path, *edit.inner, None)
    # A site can start with the line end of a comment.
    start = site.end - len(files[edit.path][site.start : site.end].lstrip())
    return Guard(edit.path, start, site.end, site.form, site.target)


def merged(edits: Iterable[Edit]) -> list[Edit]:
    """Compatible edits with sites, with those whose sites nest made into one, so that no two guards overlap."""
    found: list[tuple[Site, Edit]] = []
    sited = [(edit.site, edit) for edit in edits if edit.site]
    for site, edit in sorted(sited, key=lambda pair: (pair[1].path, pair[0].start, -pair[0].end)):
        if found and found[-1][1].path == edit.path and site.start < found[-1][0].end:
            site, outer = found.pop()
            edit = structs.replace(outer, changes=tuple(sorted((*outer.changes, *edit.changes))), inner=None)
        found.append((site, edit))
    return [edit for _, edit in found]


class Guarded:
    """A design with edits behind selectors, line for line. The selectors are not declared yet."""

    def __init__(self, design: Design, edits: Mapping[int, Edit], sealer: Sealer | None) -> None:
        self._sealer, self._files = sealer, design.files
        # Sealing refuses reserved names, so until then they have a prefix that no name in the design has.
        words = names(design).words if sealer else ()
        masks = (RESERVED if sealer is None else f"guard{number}_" for number in itertools.count())
        self._mask = next(mask for mask in masks if not any(word.startswith(mask) for word in words)).encode()
        self._arms: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        self._edits = edits
        grouped: dict[str, dict[Guard, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, edit in edits.items():
            if guard := guard_of(edit, self._files):
                grouped[edit.path][guard].append(number)
        rewriter = Rewriter(design)
        for path, guards in grouped.items():
            inserted = 0
            for offset, text, arm_of in self._insertions(path, guards):
                rewriter.put_bytes(path, offset, offset, text)
                if arm_of is not None:
                    self._arms[path].append((offset + inserted, offset + inserted + len(text) - 1, arm_of))
                inserted += len(text)
        self.design = rewriter.applied()

    def sealed(self, scope: str = "") -> Design | Refusal:
        """As tools may be given it, with `scope` in front of each selector."""
        design = self._sealer(self.design) if self._sealer else self.design
        if isinstance(design, Refusal):
            return design
        pattern = re.compile(rb"(?<![\w$])%b(?=(?:select|free)\b)" % self._mask)
        prefix = f"{scope}{RESERVED}".encode()
        return design.with_files({path: pattern.sub(lambda _: prefix, data) for path, data in design.files.items()})

    def at(self, path: str, offset: int) -> set[int]:
        """The edits whose own text, in `design`, holds an offset."""
        return {number for start, end, number in self._arms[path] if start <= offset <= end}

    def on_line(self, path: str, line: int) -> set[int]:
        """The edits whose guards touch a line."""
        starts = [0, *(end.end() for end in re.finditer(rb"\r\n?|\n|\Z", self._files.get(path, b"")))]
        here = Guard(path, starts[min(line, len(starts)) - 1], starts[min(line, len(starts) - 1)], None)
        guards = ((number, guard_of(edit, self._files)) for number, edit in self._edits.items())
        return {number for number, guard in guards if guard and guard.overlaps(here)}

    def _insertions(self, path: str, guards: Mapping[Guard, Sequence[int]]) -> Iterator[tuple[int, bytes, int | None]]:
        """In the file's order: an offset, the text that goes there, and the number of the edit if it is one's arm."""
        closings: list[tuple[int, bytes, None]] = []
        for guard in sorted(guards, key=lambda guard: (guard.start, -guard.end, _NESTING[guard.form])):
            while closings and closings[-1][0] <= guard.start:
                yield closings.pop()
            opening, arm, otherwise, closing = _syntax(guard)
            yield guard.start, opening, None
            for number in guards[guard]:
                edit = self._edits[number]
                new = _one_line(edit.within(self._files[path], min(guard.start, edit.changes[0][0]), guard.end))
                new = new.replace(FREE.encode(), self._mask + b"free")
                yield guard.start, arm % (b"%bselect[%d]" % (self._mask, number), new), number
            yield guard.start, otherwise, None
            closings.append((guard.end, closing, None))
        yield from reversed(closings)


def _syntax(guard: Guard) -> tuple[bytes, bytes, bytes, bytes]:
    """What opens a guard, an arm with places for its selector and text, and what goes around the original."""
    if guard.form == Form.STATEMENT:
        return b" begin ", b"if (%b) begin %b end else ", b"begin ", b" end end "
    cast = b""
    if guard.form == Form.VALUE:
        cast = b"$bits(%b )'" % _one_line(guard.target.encode("latin-1"))
    elif guard.form == Form.CONDITION:
        cast = b"|"
    return b"(", b"%b ? " + cast.replace(b"%", b"%%") + b"(%b ) : ", cast + b"(", b" ))"


def _one_line(text: bytes) -> bytes:
    return _COMMENT_OR_STRING.sub(lambda match: match[1] or b" ", text)


def with_inputs(design: Design, widths: Mapping[str, int]) -> Design:
    """A design with no macros, with more inputs on its top module."""
    top = modules(design).get(design.top)
    if top is None or not top.header.ports or not top.header.ports.ports:
        return design
    rewriter, ports = Rewriter(design), top.header.ports
    for name, width in widths.items():
        declaration = f"input wire [{width - 1}:0] {name}"
        if ports.kind == SyntaxKind.AnsiPortList:
            rewriter.insert_before(ports.closeParen, f", {declaration}")
        else:
            rewriter.insert_before(ports.closeParen, f", {name}")
            rewriter.insert_after(top.header.semi, f"{declaration}; ")
    return rewriter.applied()
