"""One source that holds many edits, each behind its own bit of a selector."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs
from pyslang.syntax import SyntaxKind

from .. import RESERVED, Design, Refusal, names, parse, splice
from ..parsing import nodes
from . import Edit, Form, Site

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
    for site, edit in sorted(sited, key=lambda each: (each[1].path, each[0].start, -each[0].end)):
        if found and found[-1][1].path == edit.path and site.start < found[-1][0].end:
            site, outer = found.pop()
            edit = structs.replace(outer, changes=tuple(sorted((*outer.changes, *edit.changes))), inner=None)
        found.append((site, edit))
    return [edit for _, edit in found]


class Guarded:
    """A design with edits behind selectors, line for line. The selectors are not declared yet."""

    def __init__(self, design: Design, edits: Mapping[int, Edit], sealer: Sealer | None) -> None:
        self._sealer, self._files = sealer, design.files
        # Sealing refuses reserved names, so until then they wear a prefix that no name in the design has.
        words = names(design).words if sealer else ()
        masks = (RESERVED if sealer is None else f"guard{number}_" for number in itertools.count())
        self._mask = next(mask for mask in masks if not any(word.startswith(mask) for word in words)).encode()
        self._arms: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        self._edits = edits
        grouped: dict[str, dict[Guard, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, edit in edits.items():
            if guard := guard_of(edit, self._files):
                grouped[edit.path][guard].append(number)
        self.design = design.with_files({path: self._written(path, guards) for path, guards in grouped.items()})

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

    def _written(self, path: str, guards: Mapping[Guard, Sequence[int]]) -> bytes:
        data, text, position = self._files[path], bytearray(), 0
        closings: list[tuple[int, bytes]] = []

        def advance(to: int) -> None:
            nonlocal position
            while closings and closings[-1][0] <= to:
                end, closing = closings.pop()
                text.extend(data[position:end] + closing)
                position = end
            text.extend(data[position:to])
            position = to

        for guard in sorted(guards, key=lambda guard: (guard.start, -guard.end, _NESTING[guard.form])):
            advance(guard.start)
            opening, arm, otherwise, closing = _syntax(guard)
            text.extend(opening)
            for number in guards[guard]:
                edit, start = self._edits[number], len(text)
                new = _one_line(edit.within(data, min(guard.start, edit.changes[0][0]), guard.end))
                new = new.replace(FREE.encode(), self._mask + b"free")
                text.extend(arm % (b"%bselect[%d]" % (self._mask, number), new))
                self._arms[path].append((start, len(text) - 1, number))
            text.extend(otherwise)
            closings.append((guard.end, closing))
        advance(len(data))
        return bytes(text)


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
    parsed = parse(design)
    headers = (each.header for each in nodes(parsed.root, SyntaxKind.ModuleDeclaration))
    header = next((each for each in headers if each.name.valueText == design.top), None)
    if header is None or not header.ports or not header.ports.ports:
        return design
    span, semicolon = parsed.span(header.ports.closeParen), parsed.span(header.semi)
    assert span and semicolon, "sealed source has no macros"
    source, at, _ = span
    declarations = [f"input wire [{width - 1}:0] {name}" for name, width in widths.items()]
    if header.ports.kind == SyntaxKind.AnsiPortList:
        changes = [(at, "".join(f", {each}" for each in declarations))]
    else:
        changes = [(at, "".join(f", {name}" for name in widths)), (semicolon[2], "; ".join([*declarations, ""]))]
    return design.with_files({source.path: splice(source.data, [(at, at, new.encode()) for at, new in changes])})
