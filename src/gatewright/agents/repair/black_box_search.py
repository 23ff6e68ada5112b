"""Repair when the checks give only a verdict and no expected values.

Every candidate costs a run of the real checks, so edits are ranked by their effect on the failing simulation.
"""

import bisect
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

from msgspec import structs

from ...gate import Evidence, Verdict
from ...hdl import interface
from ...hdl.edits import Edit, Kind, repairs
from ...netlist import random_stimulus
from ...netlist.variants import Choice, Variants
from ...sim import Waves
from ...tools import cores, in_parallel
from .oracle import POWER_UP, Draft, passes, shortened
from .propose import CROWDED, Proposer, affordable
from .rank import cost_of, gain
from .reported_values import reported_values
from .scheduler import Scheduler
from .weights import SCHEDULE, WEIGHTS

_MOST_STEPS = 20_000
_JUST_BEFORE = 16
"""Steps, before a reported failure."""
_FATAL = re.compile(r"FATAL: |(?:\[\d+\] )?%Fatal")
_PORT_KINDS = (Kind.WIDTH, Kind.DECLARATION)


class BlackBoxSearch:
    """Hill climbing from one draft, guided by the checks' scores."""

    def __init__(self, search: Scheduler, draft: Draft, evidence: Evidence, watched: Mapping[str, Waves]) -> None:
        self._search, self._oracle, self._draft, self._evidence = search, search.oracle, draft, evidence
        failed = [check for check in evidence.checks if check.verdict == Verdict.FAIL]
        self._marked = {(mark.path, mark.line) for check in failed for mark in check.marks}
        self._hangs = any(check.timed_out for check in failed)
        self._listed: set[Edit] = set()
        self._scores: set[float] = set()
        self._asked, self._followed, self._priority = 0, 0, 0.0
        finding = next((check for check in failed if check.name in watched), None)
        self._seen = watched[finding.name] if finding else None
        self._wrong = {port for _, port in shortened(self._seen).mismatches()} if self._seen else set()
        self._is_exact = False
        """Whether `_seen` is the whole failing run, and replays as it ran."""
        self._failure_step: int | None = None
        """A step soon after the testbench reported its first failure."""
        if finding and self._seen and finding.waves and finding.waves.times:
            self._failure_step = bisect.bisect_left(self._seen.times, finding.waves.times[-1])
        elif finding and self._seen and (finding.name in self._oracle.flows or _FATAL.match(finding.feedback)):
            self._failure_step = len(self._seen)  # the run stopped at its first failure
        self._reported: Waves | None = None
        """What the failure's message says that an output should have been."""
        self._give_reported: set[Edit] = set()
        if finding and self._seen and not self._wrong:
            self._reported = reported_values(finding.feedback, self._seen.window(0, _MOST_STEPS), self._failure_step)

    @property
    def until_failure(self) -> Waves | None:
        """The ports up to the failure, expecting the value that its message gives, if it gives one."""
        return self._reported or (
            self._seen and self._seen.window(0, min(_MOST_STEPS, self._failure_step or len(self._seen)))
        )

    def begin(self, priority: float) -> None:
        oracle, design, seen = self._oracle, self._draft.design, self._seen
        if seen and self._wrong:
            self._seen = shortened(seen)
        elif seen:
            own = oracle.replay(design, seen.window(0, _MOST_STEPS), has_run=True)
            self._is_exact = (
                own is not None and own.window(POWER_UP, len(own)).outputs == seen.window(POWER_UP, len(seen)).outputs
            )
            self._seen = own and structs.replace(own, expected=own.outputs)
        elif oracle.can_simulate and (ports := interface(design)):
            stimulus = random_stimulus(ports, 400).waves()
            own = oracle.replay(design, stimulus)
            self._seen = structs.replace(stimulus, expected=own.outputs if own else {})
        self._priority = priority
        if self._evidence.unbuilt:
            self._search.schedule(priority, self._fit_ports)
            return
        self._search.schedule(priority + 1, partial(self._round, 0))

    @cached_property
    def _proposer(self) -> Proposer:
        suspicion = self._search.localiser.suspicion(self._draft.design, self._seen if self._wrong else self._reported)
        return Proposer(self._draft.design, self._oracle.paths, self._wrong, suspicion)

    def _fit_ports(self) -> None:
        """The design compiles but does not fit a check: try the declarations of the ports that the check names."""
        design, named = self._draft.design, {name for check in self._evidence.checks for name in check.names}
        fixed = (edit for edit in repairs(design, self._oracle.paths, wrong=named) if edit.site is None)
        own = [
            edit for edit in fixed if edit.kind in _PORT_KINDS and named & set(re.findall(r"\w+", edit.diff(design)[0]))
        ]
        self._queue([(edit.cost / 4, edit) for edit in own])

    def _round(self, number: int) -> None:
        this, *following = SCHEDULE.rounds[number:]
        found = self._proposer.up_to(this.ceiling)
        if following and len(found) < CROWDED:
            self._search.schedule(self._priority + following[0].priority - 1, partial(self._round, number + 1))
        found = [edit for edit in found if edit not in self._listed]
        edits = [
            *affordable([edit for edit in found if edit.site], this.size),
            *(edit for edit in found if not edit.site),
        ]
        self._listed.update(edits)
        self._queue(sorted(self._ranked(edits), key=lambda pair: pair[0]))

    def _queue(self, ranked: Sequence[tuple[float, Edit]]) -> None:
        for start in range(0, len(ranked), size := cores() if self._oracle.is_slow else 2 * cores()):
            batch = ranked[start : start + size]
            priority = self._priority + batch[0][0] + self._asked * SCHEDULE.per_check_run
            self._asked += len(batch)
            self._search.schedule(priority, partial(self._ask, [(edit,) for _, edit in batch]))

    def _ranked(self, edits: Sequence[Edit]) -> list[tuple[float, Edit]]:
        """Each edit that could help, with its cost adjusted by its effect in bit-parallel simulation."""
        seen = self._seen
        if self._marked:
            return [
                (edit.cost + WEIGHTS.off_marked_line * ((edit.path, edit.line) not in self._marked), edit)
                for edit in edits
            ]
        if seen is None or not seen.expected:
            return [(edit.cost + 2 * (self._hangs and edit.kind != Kind.REGISTER), edit) for edit in edits]
        variants = Variants(self._draft.design, edits, self._oracle.seal)
        singles = ((), *zip(range(len(edits)))) if self._oracle.builds_in_time(variants, seen.clocks) else ()
        choices = [choice for choice in singles if variants.in_lanes(choice, seen.clocks)]
        wrong = dict(zip(choices, variants.mismatches(seen, choices), strict=True))
        hints = self._by_reported_value(variants, choices)
        has_x_outputs = any("x" in value for column in seen.expected.values() for value in column[4:])
        ranked, alike = [], Counter[int]()
        for number, edit in enumerate(edits):
            if (steps := wrong.get((number,))) is None:
                is_idle = edit.kind == Kind.INITIAL and not has_x_outputs and not self._wrong
                unseen = WEIGHTS.no_effect_seen if is_idle else WEIGHTS.misses_reported_value if hints else 0.5
                ranked.append((edit.cost + (-1 if self._wrong else unseen), edit))
            elif steps != wrong[()]:
                alike[steps] += 1
                repeats = WEIGHTS.same_effect_as_another * min(3, alike[steps] - 1)
                adjustment = self._cost_adjustment(wrong[()], steps) + hints.get((number,), 0)
                ranked.append((edit.cost + repeats + adjustment, edit))
            elif has_x_outputs or not self._is_exact:  # giving a value to what was X shows as no change
                ranked.append((edit.cost + (1 if has_x_outputs else WEIGHTS.no_effect_seen), edit))
        return ranked

    def _by_reported_value(self, variants: Variants, choices: Sequence[Choice]) -> dict[Choice, float]:
        """Only a hint: the message may have been misread, and the test's stimulus may follow the design's outputs."""
        if not self._reported or not choices:
            return {}
        before, *masks = variants.mismatches(self._reported, choices)
        gives = {choice: bool(before & ~mask) for choice, mask in zip(choices[1:], masks, strict=True)}
        self._give_reported.update(variants.edits[choice[0]] for choice in gives if gives[choice])
        weights = {True: WEIGHTS.gives_reported_value, False: WEIGHTS.misses_reported_value}
        return {choice: weights[is_given] for choice, is_given in gives.items()}

    def _cost_adjustment(self, before: int, after: int) -> float:
        if self._wrong:  # expected values that do not replay exactly are still a hint
            return 1 - min(3, max(0, 1.5 * gain(before, after)))
        if self._failure_step is None:
            return 0
        # An edit must change the failing run by the time of the reported failure, and best only just before it.
        lead = self._failure_step - ((after & -after).bit_length() - 1)
        if lead < 0:
            return WEIGHTS.changes_only_after_failure
        return WEIGHTS.changes_just_before_failure if lead < _JUST_BEFORE else WEIGHTS.changes_long_before_failure

    def _ask(self, groups: Sequence[tuple[Edit, ...]]) -> None:
        """Each group is one edit, or an edit with its twins."""
        extra = WEIGHTS.another_edit * bool(self._draft.edits)
        drafts = [
            self._draft.then(group, (cost_of(group, 1) if group[1:] else group[0].cost) + extra, 1) for group in groups
        ]
        for draft, (edit, *twins), evidence in zip(drafts, groups, in_parallel(self._evaluate, drafts), strict=True):
            if evidence and passes(evidence):
                self._search.passing.append(draft)
                self._search.schedule(-1 / max(0.1, draft.cost), partial(self._search.judge, draft, 0, evidence))
            elif (
                evidence
                and (gained := _progress(self._evidence, evidence)) > 0.1
                and evidence.score not in self._scores
            ):
                self._scores.add(evidence.score)
                onward = self._priority + 2 + edit.cost / 2 - min(2, gained) + len(self._scores) / 10
                self._search.schedule(onward + 1, partial(self._search.judge, draft, onward))
                if not twins:
                    self._search.schedule(onward, partial(self._ask, self._proposer.with_twins(edit)))
            elif evidence and edit in self._give_reported and not twins:  # a test that stops at once has no count
                self._followed += 1
                onward = self._priority + 0.5 + edit.cost / 2 + self._followed
                self._search.schedule(onward, partial(self._search.judge, draft, onward, evidence))

    def _evaluate(self, draft: Draft) -> Evidence | None:
        """The gate would wait a long time for a draft that hangs, so a replay comes first where one could.

        That also rules out an edit that changes nothing in the failing run.
        """
        edit = draft.trail[-1][0]
        if self._oracle.left <= 0:
            return None
        if (self._hangs or edit.site is None) and self._seen:
            again = self._oracle.replay(draft.design, self._seen)
            if again is None or (self._is_exact and again.outputs == self._seen.outputs):
                return None
        return self._oracle.evaluate(draft.design)


def _progress(before: Evidence, after: Evidence) -> float:
    """How much of the distance to a pass was covered: 1 for a half, 2 for all."""
    distance = len(before.checks) - before.score
    return 2 * (after.score - before.score) / distance if distance else 0
