"""Best-first search for a repair: fault localisation, then edits in order of their likelihood.

All work waits in one priority queue. Its priority is the lowest cost of any repair that it could find.
"""

import heapq
import itertools
import math
import time
from collections.abc import Callable, Sequence
from functools import partial

from ...gate import Evidence, Verdict
from ...hdl import Design, errors
from ...hdl.edits import Edit, compile_fixes
from ...sim import Waves
from .black_box_search import BlackBoxSearch
from .expected_value_search import ExpectedValueSearch
from .localise import Localiser
from .oracle import Draft, Oracle, passes
from .rank import Outcome, promising
from .selection import Choice, Selector
from .weights import MOST_EDITS, SCHEDULE, WEIGHTS

_MOST_OFFERS, _MOST_FOLLOWED, _MOST_GAIN = 12, 4, 4.5
_MOST_COMPILE_FIXES = 12
_MOST_REVERTS = 4
_PATIENCE = 1.5
"""Seconds to keep looking for a likelier repair, or a quarter of the search so far if that is more."""
_WORK_FOR_RIVALS = 1
_WORK_AFTER_HARM = 3
"""Seconds of this process's CPU, or as much again, to look for a rival, and for a repair that loses nothing."""

_LEAST_WAIT_FOR_RIVALS = 15
"""Slow tests use little of this process's CPU, so that search also ends after this long, or twice as long again."""
_MOST_RESERVED = 30
"""A repair that the run has no time left to check is lost, so rivals leave half of the budget's rest, up to this."""

_Work = tuple[float, int, Callable[[], object]]


class Search:
    def __init__(self, oracle: Oracle, localiser: Localiser) -> None:
        self.oracle, self.localiser = oracle, localiser
        self.first_failure: Waves | None = None
        """The starting design's outputs, and the expected values that they miss, if those are known."""
        self.first_recording: Waves | None = None
        """Its ports under a test that it fails, up to the failure, and the expected value in its message, if any."""
        self.passing: list[Draft] = []
        """Drafts that meet the expected values, whether or not the gate has seen them."""
        self._queue: list[_Work] = []
        self._offers: list[_Work] = []
        """Pending runs of the real checks, one for each of `passing`."""
        self._allowed = self._wait_until = oracle.left
        self._order = itertools.count()
        self._judged: set[Design] = set()
        self._opened: set[Design] = set()
        self._now = 0.0
        self._selector = Selector(oracle)
        self._confirmed: list[Draft] = []
        """Drafts that pass the gate."""
        self._has_harmless = False
        self._began, self._horizon, self._stop_at = time.process_time(), math.inf, math.inf
        """The search ends at this priority, or at this time of the CPU, which a busy machine does not bring nearer."""
        self._least_left = 0.0

    @property
    def is_cut_short(self) -> bool:
        return bool(self._queue)

    def schedule(self, priority: float, work: Callable[[], object]) -> None:
        heapq.heappush(self._queue, (priority, next(self._order), work))

    def try_reverts(self, start: Draft) -> None:
        """Undoing a recent change needs no diagnosis, and also mends a hang."""
        for edit in self.localiser.reverts()[:_MOST_REVERTS]:
            self.schedule(edit.cost, partial(self._ask, start.then([edit], edit.cost, 1)))

    def run(self) -> Choice | None:
        """The best of the drafts that pass the gate, or None if time or ideas ran out before any did."""
        while queue := self._next():
            self._now, _, work = heapq.heappop(queue)
            work()
        return self._selector.choose(self._confirmed, self.passing) if self._confirmed else None

    def _next(self) -> list[_Work]:
        """The queue whose first work is due. A draft that meets the tests waits only so long for a likelier one."""
        left = self.oracle.left
        if self._confirmed and (left <= self._least_left or time.process_time() > self._stop_at):
            return []
        if self._has_harmless or not self._offers:
            self._wait_until = left - max(_PATIENCE, (self._allowed - left) / 4)
            return self._queue if left > 0 and self._queue and self._queue[0][0] <= self._horizon else []
        is_due = not self._queue or self._offers[0] < self._queue[0] or left < max(0, self._wait_until)
        return self._offers if is_due else self._queue

    def _keep(self, draft: Draft) -> None:
        """Note a draft that passes the gate, and decide how much further to look."""
        oracle, is_first = self.oracle, not self._confirmed
        self._confirmed.append(draft)
        candidate, now = self._selector.assess(draft), time.process_time()
        spent = now - self._began
        if is_first and oracle.is_slow:
            self._least_left = max(0, oracle.left - max(_LEAST_WAIT_FOR_RIVALS, 2 * (self._allowed - oracle.left)))
        if is_first and oracle.is_budgeted:
            self._least_left = max(self._least_left, min(_MOST_RESERVED, oracle.left / 2))
        if candidate.harm and is_first:
            patience = _WORK_FOR_RIVALS if oracle.has_hidden_test else max(_WORK_AFTER_HARM, spent)
            self._stop_at = now + patience
            self._horizon = draft.cost + WEIGHTS.loss * (1 if oracle.has_hidden_test else 2)
        elif not candidate.harm and not self._has_harmless:
            self._has_harmless = True
            is_settled = oracle.has_reference or oracle.has_hidden_test or not oracle.tests_behaviour or not draft.base
            self._horizon = -math.inf if is_settled else candidate.score + self._selector.margin
            self._stop_at = now + max(_WORK_FOR_RIVALS, spent)

    def judge(self, draft: Draft, priority: float, evidence: Evidence | None = None) -> None:
        """Run the checks on a draft. If it fails, find out why, and schedule more edits of it at `priority`."""
        if draft.design in self._judged or (self._has_harmless and draft in self.passing):
            return
        self._judged.add(draft.design)
        evidence = evidence or self.oracle.evaluate(draft.design)
        if passes(evidence):
            self._keep(draft)
        elif evidence.unbuilt and (fixes := compile_fixes(draft.design, self.oracle.paths)):
            self._fix_compile_errors(draft, fixes, priority)
        elif evidence.verdict != Verdict.ERROR:
            self.schedule(priority, partial(self._diagnose, draft, evidence, priority))

    def _fix_compile_errors(self, draft: Draft, fixes: Sequence[Edit], priority: float) -> None:
        """Pursue the compile fixes that leave fewer errors, or that move the first error further down the file."""
        before = errors(draft.design)
        for edit in fixes if len(draft.trail) < _MOST_COMPILE_FIXES else ():
            fixed = draft.then([edit], edit.cost, 0)
            after, later = errors(fixed.design), priority + (edit.cost - fixes[0].cost) / 2
            if not after:
                self.schedule(later, partial(self.judge, fixed, later))
            elif not before or len(after) < len(before) or after[0].line > before[0].line + 1 or edit.cost <= 1:
                self.schedule(later + 0.2, partial(self._fix_more_errors, fixed, later + 0.2))

    def _fix_more_errors(self, draft: Draft, priority: float) -> None:
        self._fix_compile_errors(draft, compile_fixes(draft.design, self.oracle.paths), priority)

    def _diagnose(self, draft: Draft, evidence: Evidence, priority: float) -> None:
        if draft.trail and self.oracle.flows:  # a screened run does not say when it failed
            evidence = self.oracle.explained(draft.design)
        watched = dict(self.oracle.watch(draft.design, evidence))
        seen = [learnt for waves in watched.values() if (learnt := self.oracle.learn(draft.design, waves))]
        if draft.edits >= MOST_EDITS:
            return
        black_box = BlackBoxSearch(self, draft, evidence, watched)
        self.first_recording = self.first_recording or (None if draft.trail else black_box.until_failure)
        if failing := [waves for waves in seen if any(waves.mismatches())]:
            if not self.first_failure and not draft.trail:
                self.first_failure = failing[0]
                self._selector.note_failures(failing)
            passed = {finding.name for finding in evidence.checks if finding.verdict == Verdict.PASS}
            self._open(draft, failing, priority, [waves for name, waves in watched.items() if name in passed])
            # A race that this draft does not show can still make the right one miss the expected values.
            if not draft.edits and (recorded := [waves.times for waves in watched.values() if waves.times]):
                delay = 1.2 if any(len(set(times)) < len(times) for times in recorded) else 5
                self.schedule(priority + delay + 2, partial(black_box.begin, priority + delay))
        else:
            black_box.begin(priority)

    def _follow(self, draft: Draft, priority: float) -> None:
        """Search on from a draft that has fewer mismatches."""
        if draft.design not in self._judged and draft.design not in self._opened:
            seen = [replayed for test in self.oracle.tests if (replayed := self.oracle.replay(draft.design, test))]
            if failing := [waves for waves in seen if any(waves.mismatches())]:
                # The gate may ask for less than the waves do, as when it samples only at clock edges.
                self.schedule(self._now + 1, partial(self._ask, draft))
                if draft.edits < MOST_EDITS:
                    self._open(draft, failing, priority)

    def _ask(self, draft: Draft) -> None:
        if passes(self.oracle.evaluate(draft.design)):
            self._keep(draft)

    def _open(self, draft: Draft, failing: Sequence[Waves], priority: float, passing: Sequence[Waves] = ()) -> None:
        self._opened.add(draft.design)
        suspicion = self.localiser.suspicion(draft.design, failing[0], passing)
        ExpectedValueSearch(self, draft, failing, suspicion, priority).begin()

    def offer(self, draft: Draft, outcomes: Sequence[Outcome], priority: float) -> None:
        """Queue edits that match the expected values for the real checks, and those that get closer for more edits."""

        def made(outcome: Outcome) -> Draft:
            return draft.then(outcome.edits, outcome.cost + WEIGHTS.another_edit * bool(draft.edits), outcome.count)

        passing = sorted((outcome for outcome in outcomes if not outcome.wrong), key=lambda outcome: outcome.cost)[
            :_MOST_OFFERS
        ]
        for rank, repaired in enumerate(map(made, passing)):
            self.passing.append(repaired)
            wait = SCHEDULE.wait_for_likelier[len(repaired.trail) > 1]
            # Work that could find a likelier repair goes first, but only if there is little of it.
            turn = min(repaired.cost, max(self._now + wait, repaired.cost - SCHEDULE.longest_wait)) + rank / 100
            confirm: Callable[[], object] = partial(
                self._confirm, repaired, self.oracle.tests[-1], priority + 0.5 + rank
            )
            heapq.heappush(self._offers, (turn, next(self._order), confirm))
        for rank, outcome in enumerate(promising(outcomes, _MOST_FOLLOWED)):
            onward = priority + SCHEDULE.follow + outcome.cost / 2 + SCHEDULE.follow_per_rank * rank
            onward += SCHEDULE.follow_per_gain * min(outcome.gain, _MOST_GAIN)
            self.schedule(onward + 2, partial(self._follow, made(outcome), onward))

    def _confirm(self, draft: Draft, newest: Waves, priority: float) -> None:
        if newest is not self.oracle.tests[-1]:  # another repair has failed the gate since, so there is more to meet
            seen = self.oracle.replay(draft.design, self.oracle.tests[-1])
            if seen is None or any(seen.mismatches()):
                return
        self.judge(draft, priority)
