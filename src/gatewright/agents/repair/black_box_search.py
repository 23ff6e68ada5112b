"""Repair with no expected values: only the gate can judge a draft, so the order of asking is everything."""

import bisect
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec import structs

from ...gate import Evidence, Verdict
from ...hdl import interface
from ...hdl.edits import Edit, Kind, repairs
from ...netlist import random_stimulus
from ...netlist.variants import Variants
from ...sim import Waves
from ...tools import cores, in_parallel
from .oracle import Draft, passes, shortened
from .trials import ANOTHER_EDIT, CROWDED, ROUNDS, affordable, gain

if TYPE_CHECKING:
    from .search import Search

_QUESTION = 0.015
"""How far back in the queue each question to the gate puts the next."""
_MOST_STEPS = 20_000
_PORT_KINDS = (Kind.WIDTH, Kind.DECLARATION)


class Climb:
    """The work to be done on one draft where no expected values can be relied on."""

    def __init__(self, search: "Search", draft: Draft, evidence: Evidence, watched: Mapping[str, Waves]) -> None:
        self._search, self._oracle, self._draft, self._evidence = search, search.oracle, draft, evidence
        failed = [each for each in evidence.checks if each.verdict == Verdict.FAIL]
        self._marked = {(mark.path, mark.line) for each in failed for mark in each.marks}
        self._hangs = any(each.timed_out for each in failed)
        self._listed: set[Edit] = set()
        self._scores: set[float] = set()
        self._asked, self._place = 0, 0.0
        finding = next((each for each in failed if each.name in watched), None)
        self._seen = watched[finding.name] if finding else None
        self._wrong = {port for _, port in shortened(self._seen).mismatches()} if self._seen else set()
        self._is_exact = False
        """Whether `_seen` is the whole failing run, and replays as it ran."""
        self._complaint: int | None = None
        """A step soon after the testbench first complained."""
        if finding and self._seen and finding.waves and finding.waves.times:
            self._complaint = bisect.bisect_left(self._seen.times, finding.waves.times[-1])

    def begin(self, place: float) -> None:
        oracle, design, seen = self._oracle, self._draft.design, self._seen
        if seen and self._wrong:
            self._seen = shortened(seen)
        elif seen:
            own = oracle.replay(design, seen.window(0, _MOST_STEPS), is_proven=True)
            self._is_exact = own is not None and own.outputs == seen.outputs
            self._seen = own and structs.replace(own, expected=own.outputs)
        elif oracle.is_whole and (face := interface(design)):
            stimulus = random_stimulus(face, 400).waves()
            own = oracle.replay(design, stimulus)
            self._seen = structs.replace(stimulus, expected=own.outputs if own else {})
        self._place = place
        if any(each.unbuilt for each in self._evidence.checks):
            self._search.later(place, self._fit_ports)
            return
        self._search.later(place + 1, partial(self._round, 0))

    def _fit_ports(self) -> None:
        """The design compiles but does not fit a check: try the declarations of the names that the check mentions."""
        design, named = self._draft.design, set(re.findall(r"`(\w+)`", self._evidence.feedback))
        fixed = (edit for edit in repairs(design, self._oracle.paths, wrong=named) if edit.site is None)
        own = [
            edit for edit in fixed if edit.kind in _PORT_KINDS and named & set(re.findall(r"\w+", edit.diff(design)[0]))
        ]
        self._queue([(edit.cost / 4, edit) for edit in own])

    def _round(self, number: int) -> None:
        _, ceiling, most = ROUNDS[number]
        found = repairs(self._draft.design, self._oracle.paths, wrong=self._wrong, ceiling=ceiling)
        if number + 1 < len(ROUNDS) and len(found) < CROWDED:
            self._search.later(self._place + ROUNDS[number + 1][0] - 1, partial(self._round, number + 1))
        found = [edit for edit in found if edit not in self._listed]
        edits = [*affordable([edit for edit in found if edit.site], most), *(edit for edit in found if not edit.site)]
        self._listed.update(edits)
        self._queue(sorted(self._ranked(edits), key=lambda each: each[0]))

    def _queue(self, ranked: Sequence[tuple[float, Edit]]) -> None:
        for start in range(0, len(ranked), size := 2 * cores()):
            batch = ranked[start : start + size]
            place = self._place + batch[0][0] + self._asked * _QUESTION
            self._asked += len(batch)
            self._search.later(place, partial(self._ask, [edit for _, edit in batch]))

    def _ranked(self, edits: Sequence[Edit]) -> list[tuple[float, Edit]]:
        """Each edit that could help, with its cost in the light of what it does in lanes."""
        seen = self._seen
        if self._marked:
            return [(edit.cost + 3 * ((edit.path, edit.line) not in self._marked), edit) for edit in edits]
        if seen is None or not seen.expected:
            return [(edit.cost + 2 * (self._hangs and edit.kind != Kind.REGISTER), edit) for edit in edits]
        variants = Variants(self._draft.design, edits, self._oracle.seal)
        choices = [each for each in ((), *zip(range(len(edits)))) if variants.in_lanes(each, seen.clocks)]
        wrong = dict(zip(choices, variants.mismatches(seen, choices), strict=True))
        hides = any("x" in each for column in seen.expected.values() for each in column[4:])
        ranked, alike = [], Counter[int]()
        for number, edit in enumerate(edits):
            if (steps := wrong.get((number,))) is None:
                ranked.append((edit.cost + (-1 if self._wrong else 0.5), edit))
            elif steps != wrong[()]:
                alike[steps] += 1
                ranked.append((edit.cost + min(1.5, (alike[steps] - 1) / 2) + self._surcharge(wrong[()], steps), edit))
            elif hides or not self._is_exact:  # giving a value to what was X shows as no change
                ranked.append((edit.cost + (1 if hides else 3), edit))
        return ranked

    def _surcharge(self, before: int, after: int) -> float:
        if self._wrong:  # expected values that do not replay exactly are still a hint
            return 1 - min(3, max(0, 1.5 * gain(before, after)))
        if self._complaint is None:
            return 0
        # An edit must change the failing run by the time of the complaint, and best only just before it.
        lead = self._complaint - (after & -after).bit_length()
        return 3 if lead < 0 else -1 if lead < 16 else 1

    def _ask(self, edits: Sequence[Edit]) -> None:
        drafts = [self._draft.then([edit], edit.cost + ANOTHER_EDIT * bool(self._draft.edits), 1) for edit in edits]
        for draft, edit, evidence in zip(drafts, edits, in_parallel(self._evaluate, drafts), strict=True):
            if evidence and passes(evidence):
                self._search.passing.append(draft)
                self._search.later(-1 / draft.cost, partial(self._search.judge, draft, 0, evidence))
            elif (
                evidence
                and (gained := _progress(self._evidence, evidence)) > 0.1
                and evidence.score not in self._scores
            ):
                self._scores.add(evidence.score)
                onward = self._place + 2 + edit.cost / 2 - min(2, gained) + len(self._scores) / 10
                self._search.later(onward + 1, partial(self._search.judge, draft, onward))

    def _evaluate(self, draft: Draft) -> Evidence | None:
        """The gate would wait a long time for a draft that hangs, so a short run comes first where one could."""
        edit = draft.trail[-1][0]
        if (self._hangs or edit.site is None) and self._seen and self._oracle.replay(draft.design, self._seen) is None:
            return None
        return self._oracle.evaluate(draft.design)


def _progress(before: Evidence, after: Evidence) -> float:
    """How much of the distance to a pass was covered: 1 for a half, 2 for all."""
    distance = len(before.checks) - before.score
    return 2 * (after.score - before.score) / distance if distance else 0
