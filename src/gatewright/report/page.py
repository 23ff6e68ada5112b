"""The parts of a report (tables, listings, charts, waveforms), independent of its output format."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ..gate import Mark
from ..tools import Files
from .charts import Chart
from .waveform import Waveform

_CONTEXT_LINES = 3
_WHOLE_FILE_LINES = 120


class TextTable(Struct, frozen=True):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Text(Struct, frozen=True):
    """Shown in a fixed-width font, as it is."""

    text: str
    is_diff: bool = False


class Listing(Struct, frozen=True):
    path: str
    lines: Sequence[tuple[int, str, Sequence[str]]]
    """Number, text and remarks."""


class Section(Struct, frozen=True):
    title: str
    blocks: "Sequence[Block]"
    folded: bool = False
    tone: str = ""
    """A verdict or decision, which colours the title."""


Block = TextTable | Text | Listing | Chart | Waveform | Section | str


class Case(Struct, frozen=True):
    """One test case, for CI."""

    group: str
    name: str
    verdict: str
    """`pass`, `fail`, `error`, or `skipped`."""
    detail: str = ""
    seconds: float = 0


class Page(Struct, frozen=True):
    title: str
    verdict: str
    tone: str
    facts: Sequence[tuple[str, str]]
    notes: Sequence[str]
    sections: Sequence[Section]
    cases: Sequence[Case]


def listings(marks: Iterable[Mark], files: Files) -> list[Listing]:
    """The marked files: whole if they are short, and otherwise the lines around the marks."""
    remarks: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for mark in (mark for mark in marks if mark.path in files):
        remarks[mark.path][mark.line].append(mark.text)
    found = []
    for path, by_line in remarks.items():
        lines = [line.decode(errors="replace") for line in files[path].splitlines()]
        near = {line + step for line in by_line for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
        shown = (pair for pair in enumerate(lines, 1) if len(lines) <= _WHOLE_FILE_LINES or pair[0] in near)
        found.append(Listing(path, [(number, text, by_line.get(number, [])) for number, text in shown]))
    return found
