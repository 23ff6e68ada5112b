"""Repair with no expected values: only the gate can judge a draft, so the order of asking is everything."""

import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec import structs

from ...circuit import random_stimulus
from ...circuit.variants import Variants, in_parallel
from ...gate import Evidence, Verdict
from ...hdl import interface
from ...hdl.edits import Edit, repairs
from ...sim import Waves
from ...tools import cores
from .oracle import Draft
from .trials import ANOTHER_EDIT

if TYPE_CHECKING:
    from .search import Search

# For each round: its place in the queue, the dearest edit, and the most edits.
_ROUNDS = ((0.0, 4.0, 1000), (5.5, 6.5, 2500))
_QUESTION = 0.015
"""How far back in the queue each question to the gate puts the next."""
_MOST_STEPS = 20_000


class Climb:
    """The work to be done on one draft that fails for a reason that no waves show."""

    def __init__(self, search: "Search", draft: Draft, evidence: Evidence, watched: Mapping[str, Waves], place: float):
        self._search, self._oracle, self._draft, self._place = search, search.oracle, draft, place
        self._evidence = evidence
        failed = [each for each in evidence.checks if each.verdict == Verdict.FAIL]
        self._marked = {(mark.path, mark.line) for each in failed for mark in each.marks}
        self._listed: set[Edit] = set()
        self._scores: set[float] = set()
        self._asked = 0
        self._seen: Waves | None = None
        self._complaint: int | None = None
        self._is_recorded = False
        for finding in (each for each in failed if each.name in watched):
            seen = watched[finding.name]
            self._seen, self._is_recorded = seen.window(0, _MOST_STEPS), len(seen) <= _MOST_STEPS
            if finding.waves and finding.waves.times and seen.times:
                self._complaint = bisect.bisect_left(seen.times, finding.waves.times[-1])
            break

    def begin(self) -> None:
        oracle, design = self._oracle, self._draft.design
        if self._seen is None and oracle.is_whole and (face := interface(design)):
            self._seen = random_stimulus(face, 400).waves()
        if self._seen:
            oracle.patience = max(oracle.patience, len(self._seen) / 2000)
            own = oracle.replay(design, self._seen)
            self._is_recorded &= own is not None and own.outputs == self._seen.outputs
            self._seen = structs.replace(self._seen, expected=own.outputs if own else {}, outputs={})
        for number, (place, _, _) in enumerate(_ROUNDS):
            self._search.later(self._place + place, partial(self._round, number))

    def _round(self, number: int) -> None:
        _, ceiling, most = _ROUNDS[number]
        found = repairs(self._draft.design, self._oracle.paths, ceiling=ceiling)
        edits = [edit for edit in found if edit not in self._listed][:most]
        self._listed.update(edits)
        ranked = sorted(self._ranked(edits), key=lambda each: each[0])
        for start in range(0, len(ranked), size := 2 * cores()):
            batch = ranked[start : start + size]
            place = self._place + batch[0][0] + self._asked * _QUESTION
            self._asked += len(batch)
            self._search.later(place, partial(self._ask, [edit for _, edit in batch]))

    def _ranked(self, edits: Sequence[Edit]) -> list[tuple[float, Edit]]:
        """An edit must change what the failing run saw, by the time of the complaint, and best only just before it."""
        seen = self._seen
        if self._marked or seen is None or not seen.expected:
            return [
                (edit.cost + 3 * bool(self._marked) * ((edit.path, edit.line) not in self._marked), edit)
                for edit in edits
            ]
        variants = Variants(self._draft.design, edits, self._oracle.seal)
        choices = [(number,) for number in range(len(edits)) if variants.in_lanes((number,), seen.clocks)]
        changed = dict(zip(choices, variants.mismatches(seen, choices), strict=True))
        hides = any("x" in each for column in seen.expected.values() for each in column[4:])
        ranked, alike = [], Counter[int]()
        for number, edit in enumerate(edits):
            if (steps := changed.get((number,))) is None:
                ranked.append((edit.cost + 0.5, edit))
            elif not steps:  # unless it gives a value to what was X, which counts as no change
                ranked += [(edit.cost + (1 if hides else 3), edit)] * (hides or not self._is_recorded)
            else:
                alike[steps] += 1
                extra = min(1.5, (alike[steps] - 1) / 2)
                if self._complaint is not None:
                    lead = self._complaint - (steps & -steps).bit_length()
                    extra += 3 if lead < 0 else -1 if lead < 16 else 1
                ranked.append((edit.cost + extra, edit))
        return ranked

    def _ask(self, edits: Sequence[Edit]) -> None:
        drafts = [self._draft.then([edit], edit.cost + ANOTHER_EDIT * bool(self._draft.edits), 1) for edit in edits]
        for draft, edit, evidence in zip(drafts, edits, in_parallel(self._evaluate, drafts), strict=True):
            if evidence and evidence.verdict == Verdict.PASS:
                self._search.passing.append(draft)
                self._search.later(-1 / draft.cost, partial(self._search.judge, draft, 0, evidence))
            elif evidence and (gain := _gain(self._evidence, evidence)) > 0 and evidence.score not in self._scores:
                self._scores.add(evidence.score)
                onward = self._place + 1 + edit.cost / 2 - min(2, gain) + len(self._scores) / 10
                self._search.later(onward + 2, partial(self._search.judge, draft, onward))

    def _evaluate(self, draft: Draft) -> Evidence | None:
        """The gate would wait a long time for a draft that hangs, so a short run comes first where one could."""
        edit = draft.trail[-1][0]
        if edit.site is None and self._seen and self._oracle.replay(draft.design, self._seen) is None:
            return None
        return self._oracle.evaluate(draft.design)


def _gain(before: Evidence, after: Evidence) -> float:
    """How much of the distance to a pass was covered: 1 for a half, 2 for all."""
    distance = len(before.checks) - before.score
    return 2 * (after.score - before.score) / distance if distance else 0
