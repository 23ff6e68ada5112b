"""Verilator's coverage points, and the figures and LCOV data that follow from them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct


class Point(Struct, frozen=True, order=True):
    """The same place in all instances of a module is one point."""

    path: str
    line: int
    column: int
    kind: str
    """`line`, `branch`, `toggle` or `user`, which is a `cover` statement."""
    name: str
    lines: tuple[int, ...]
    """Those that run when it is hit."""
    module: str

    @property
    def is_branch(self) -> bool:
        return self.kind == "branch" or (self.kind == "line" and self.name in ("case", "elsif"))


Hits = Mapping[Point, int]


def read_points(text: str) -> Counter[Point]:
    """The hits in a coverage.dat."""
    hits: Counter[Point] = Counter()
    for record, count in re.findall(r"(?m)^C '\x01(.*)' (\d+)$", text):
        fields = dict(each.split("\x02", 1) for each in record.split("\x01"))
        ranges = re.findall(r"(\d+)(?:-(\d+))?", fields.get("S", ""))
        lines = tuple(line for first, last in ranges for line in range(int(first), int(last or first) + 1))
        path = re.sub(r"%([0-9A-F]{2})", lambda match: chr(int(match[1], 16)), fields["f"]).removeprefix("./")
        path = path.encode("latin-1", "replace").decode(errors="replace")
        module = fields["page"].partition("/")[2].partition("__")[0]
        hits[Point(path, int(fields["l"]), int(fields["n"]), fields["t"], fields["o"], lines, module)] += int(count)
    return hits


def line_hits(hits: Hits) -> dict[tuple[str, int], int]:
    """By file and line. A line that holds several statements has the count of the one that ran least."""
    found: dict[tuple[str, int], int] = {}
    for point, count in hits.items():
        is_statement = point.kind in ("line", "branch") and not point.name.startswith("cond_")
        for line in point.lines if is_statement else ():
            found[point.path, line] = min(count, found.get((point.path, line), count))
    return dict(sorted(found.items()))


def percent(counts: Iterable[int]) -> float | None:
    """The share that is hit, never rounded up. None if there is nothing to hit."""
    hit = [count > 0 for count in counts]
    return 10_000 * sum(hit) // len(hit) / 100 if hit else None


def lcov(hits: Hits) -> str:
    lines, branches = defaultdict(list), defaultdict(list)
    for (path, line), count in line_hits(hits).items():
        lines[path].append((line, count))
    for point in sorted(point for point in hits if point.is_branch):
        branches[point.path].append((point.line, hits[point]))
    records = []
    for path in sorted({*lines, *branches}):
        records += ["TN:", f"SF:{path}"]
        records += [f"BRDA:{line},0,{index},{count}" for index, (line, count) in enumerate(branches[path])]
        records += [f"BRF:{len(branches[path])}", f"BRH:{sum(count > 0 for _, count in branches[path])}"]
        records += [f"DA:{line},{count}" for line, count in lines[path]]
        records += [f"LF:{len(lines[path])}", f"LH:{sum(count > 0 for _, count in lines[path])}", "end_of_record"]
    return "".join(f"{record}\n" for record in records)
