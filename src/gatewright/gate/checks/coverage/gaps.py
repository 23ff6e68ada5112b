"""What the tests have not exercised, by source line."""

import enum
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from ....hdl import Source
from ....testing.coverage_points import Hits, line_hits
from ....testing.findings import Mark
from ...trial import Trial


class Sort(enum.Enum):
    LINE = enum.auto()
    BRANCH = enum.auto()
    TOGGLE = enum.auto()
    COVER = enum.auto()
    VACUOUS = enum.auto()


class Gap(Struct, frozen=True):
    sort: Sort
    mark: Mark


_ARMS = {"else": "is never false", "cond_else": "is never false", "cond_then": "is never true"}


def gaps_in(hits: Hits, covers: Hits) -> list[Gap]:
    dead = [place for place, count in line_hits(hits).items() if not count]
    found = [Gap(Sort.LINE, Mark(path, line, "never runs")) for path, line in dead]
    still: dict[tuple[str, int], list[str]] = defaultdict(list)
    for point in sorted(point for point, count in hits.items() if not count):
        if point.is_branch and (point.path, point.line) not in dead:
            arm = _ARMS.get(point.name, "is never true")
            found.append(Gap(Sort.BRANCH, Mark(point.path, point.line, f"branch: the condition {arm}")))
        elif point.kind == "toggle":
            still[point.path, point.line].append(point.name.rpartition(":")[0])
    for (path, line), names in still.items():
        bits = list(dict.fromkeys(names))
        more = f" and {len(bits) - 4} more bits" if len(bits) > 4 else ""
        found.append(Gap(Sort.TOGGLE, Mark(path, line, f"toggle: no rise or no fall on {', '.join(bits[:4])}{more}")))
    missed = sorted(point for point, count in covers.items() if not count)
    return found + [Gap(Sort.COVER, Mark(point.path, point.line, "cover: never hit")) for point in missed]


def describe(gaps: Sequence[Gap], trial: Trial) -> list[str]:
    """The first few of each sort, quoting no private file."""
    files, lines = {**trial.pack.public().files, **trial.candidate}, []
    for sort in Sort:
        most = 12 if sort is Sort.LINE else 6
        chosen = [gap.mark for gap in gaps if gap.sort is sort]
        for mark in chosen[:most]:
            source = Source(mark.path, files.get(mark.path, b"")).clean.splitlines()[mark.line - 1 : mark.line]
            quoted = "" if sort is Sort.TOGGLE else " ".join(b"".join(source).decode().split())[:80]
            lines.append(f"{mark.path}:{mark.line}: {mark.text}" + (f"  | {quoted}" if quoted else ""))
        if len(chosen) > most:
            lines.append(f"... and {len(chosen) - most} more like these.")
    return lines
