"""What the tests have not exercised, by source line."""

from collections import defaultdict
from collections.abc import Sequence

from ....hdl import Source
from ....testing.findings import Mark
from ...trial import Trial
from .points import Hits, line_hits

_SHOWN = {"never runs": 12, "branch": 6, "toggle": 6, "cover": 6, "vacuous": 6}
_ARMS = {"else": "is never false", "cond_else": "is never false", "cond_then": "is never true"}


def marks(hits: Hits, covers: Hits) -> list[Mark]:
    dead = [place for place, count in line_hits(hits).items() if not count]
    found = [Mark(path, line, "never runs") for path, line in dead]
    still: dict[tuple[str, int], list[str]] = defaultdict(list)
    for point in sorted(point for point, count in hits.items() if not count):
        if point.is_branch and (point.path, point.line) not in dead:
            arm = _ARMS.get(point.name, "is never true")
            found.append(Mark(point.path, point.line, f"branch: the condition {arm}"))
        elif point.kind == "toggle":
            still[point.path, point.line].append(point.name.rpartition(":")[0])
    for (path, line), names in still.items():
        bits = list(dict.fromkeys(names))
        more = f" and {len(bits) - 4} more bits" if len(bits) > 4 else ""
        found.append(Mark(path, line, f"toggle: no rise or no fall on {', '.join(bits[:4])}{more}"))
    missed = sorted(point for point, count in covers.items() if not count)
    return found + [Mark(point.path, point.line, "cover: never hit") for point in missed]


def describe(gaps: Sequence[Mark], trial: Trial) -> list[str]:
    """The first few of each sort, quoting no private file."""
    files, lines = {**trial.pack.public().files, **trial.candidate}, []
    for sort, most in _SHOWN.items():
        chosen = [each for each in gaps if each.text.startswith(sort)]
        for each in chosen[:most]:
            source = Source(each.path, files.get(each.path, b"")).clean.splitlines()[each.line - 1 : each.line]
            quoted = "" if sort == "toggle" else " ".join(b"".join(source).decode().split())[:80]
            lines.append(f"{each.path}:{each.line}: {each.text}{'  | ' * bool(quoted)}{quoted}")
        if len(chosen) > most:
            lines.append(f"... and {len(chosen) - most} more like these.")
    return lines
