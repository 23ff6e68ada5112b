"""The edits to try on one draft: the likely ones anywhere, all of them at the suspects, and their twins."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from ...hdl import Design
from ...hdl.edits import Edit, repairs, repairs_at
from ...hdl.edits.twins import twins
from .localise import Suspicion
from .rank import ranked

CROWDED = 8000
"""A round that lists more edits than this is the last, since the next would list ten times as many."""
_PROBE_COST, _PROBE_BYTES, _ALL_PROBES_BYTES = 2.3, 200, 50_000


class Proposer:
    """Each list is ranked, the likeliest first. Only code that can reach a `wrong` output is edited."""

    def __init__(self, design: Design, paths: Collection[str], wrong: Collection[str], suspicion: Suspicion) -> None:
        self._design, self._paths, self._wrong, self._suspicion = design, paths, wrong, suspicion

    def up_to(self, ceiling: float) -> list[Edit]:
        found = repairs(self._design, self._paths, wrong=self._wrong, ceiling=ceiling, focus=self._suspicion.cost)
        return self._ranked(found)

    def at(self, suspects: Collection[Edit]) -> list[Edit]:
        return self._ranked(repairs_at(self._design, suspects, focus=self._suspicion.cost))

    def with_twins(self, edit: Edit) -> list[tuple[Edit, ...]]:
        return twins(self._design, edit, self._paths)

    def _ranked(self, edits: Iterable[Edit]) -> list[Edit]:
        """Code that only proofs read is part of the test."""
        spans = {path: list(formal_spans(data)) for path, data in self._design.files.items()}
        own = (edit for edit in edits if not any(start <= edit.changes[0][0] < end for start, end in spans[edit.path]))
        return ranked(self._design, own)


def formal_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """The byte ranges under `ifdef FORMAL`."""
    opened: list[int | None] = []
    for found in re.finditer(rb"(?m)^[ \t]*`(ifn?def|elsif|else|endif)\b[ \t]*(\w*)", data):
        if not found[1].startswith(b"if") and opened and (start := opened.pop()) is not None:
            yield start, found.start()
        if found[1] != b"endif":
            opened.append(found.end() if found[1] in (b"ifdef", b"elsif") and found[2] == b"FORMAL" else None)


def affordable(edits: Sequence[Edit], most: int) -> list[Edit]:
    """The likeliest edits whose copies of the source come to at most so many bytes, which is what compiling costs.

    The very likeliest small ones get more room: they are also the probes that locate the fault.
    """

    def size(edit: Edit) -> int:
        start, end = edit.inner or ((edit.site.start, edit.site.end) if edit.site else (0, 0))
        return 10 + end - start

    def room(edit: Edit) -> int:
        return max(most, _ALL_PROBES_BYTES) if edit.cost <= _PROBE_COST and size(edit) <= _PROBE_BYTES else most

    by_worth = sorted(edits, key=lambda edit: edit.cost + math.log2(1 + size(edit) / 100))
    totals = itertools.accumulate(map(size, by_worth))
    return sorted(
        (edit for edit, total in zip(by_worth, totals, strict=True) if total <= room(edit)),
        key=lambda edit: edit.cost,
    )
