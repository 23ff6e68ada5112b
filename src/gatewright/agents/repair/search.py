"""Best-first search for a repair: fault localisation, then edits in order of their likelihood.

All work waits in one priority queue. Its priority is the lowest cost of any repair that it could find.
"""

import heapq
import itertools
import math
import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs

from ...gate import Evidence, Verdict
from ...hdl import Design, errors
from ...hdl.edits import Edit, Kind, compile_fixes, repairs, repairs_at
from ...sim import Waves
from ...tools import cores
from . import black_box_search, literal_solver, truth_tables
from .edit_scoring import (
    ANOTHER_EDIT,
    CROWDED,
    MOST_EDITS,
    ROUNDS,
    EditScorer,
    Outcome,
    affordable,
    first_wrong_bit,
    promising,
)
from .oracle import Draft, Oracle, passes
from .selection import Choice, Selector
from .weights import WEIGHTS

_DELAY_PER_SIMULATION = 0.05
"""How much each simulator run delays the next in the priority queue."""
_MOST_COMPILE_FIXES = 12
_PATIENCE = 1.5
"""Seconds to keep looking for a likelier repair, or a quarter of the search so far if that is more."""
_WORK_FOR_RIVALS = 1
_WORK_AFTER_HARM = 3
"""Seconds of this process's CPU, or as much again, to look for a rival, and for a repair that loses nothing."""
# For each deeper search of a few suspect sites: its priority, which suspects, and the bytes to compile.
_DEPTHS = (
    (2.7, slice(0, 3), 16_000),
    (3.6, slice(0, 1), 60_000),
    (3.9, slice(3, 9), 40_000),
    (5.0, slice(1, 3), 80_000),
    (5.5, slice(9, 20), 80_000),
)

_Work = tuple[float, int, Callable[[], object]]


class Search:
    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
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

    def schedule(self, priority: float, work: Callable[[], object]) -> None:
        heapq.heappush(self._queue, (priority, next(self._order), work))

    def run(self) -> Choice | None:
        """The best of the drafts that pass the gate, or None if time or ideas ran out before any did."""
        while queue := self._next():
            self._now, _, work = heapq.heappop(queue)
            work()
        return self._selector.choose(self._confirmed, self.passing) if self._confirmed else None

    def _next(self) -> list[_Work]:
        """The queue whose first work is due. A draft that meets the tests waits only so long for a likelier one."""
        left = self.oracle.left
        if self._confirmed and (left <= 0 or time.process_time() > self._stop_at):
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
        if candidate.harm and is_first:
            patience = _WORK_FOR_RIVALS if oracle.has_hidden_test else max(_WORK_AFTER_HARM, spent)
            self._stop_at = now + patience
            self._horizon = draft.cost + WEIGHTS.loss * (1 if oracle.has_hidden_test else 2)
        elif not candidate.harm and not self._has_harmless:
            self._has_harmless = True
            is_settled = oracle.has_reference or oracle.has_hidden_test or not oracle.tests_behaviour or not draft.base
            self._horizon = -math.inf if is_settled else candidate.score + WEIGHTS.rival_margin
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
        watched = dict(self.oracle.watch(draft.design, evidence))
        seen = [learnt for waves in watched.values() if (learnt := self.oracle.learn(draft.design, waves))]
        if draft.edits >= MOST_EDITS:
            return
        black_box = black_box_search.BlackBoxSearch(self, draft, evidence, watched)
        if failing := [waves for waves in seen if any(waves.mismatches())]:
            self._open(draft, failing, priority)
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

    def _open(self, draft: Draft, failing: Sequence[Waves], priority: float) -> None:
        self._opened.add(draft.design)
        node = _ExpectedValueSearch(self, draft, failing, priority)
        node.round(0)
        self.schedule(priority + 4.5, node.solve)
        if not draft.edits:
            self.schedule(priority + 4.1, node.refit)

    def offer(self, draft: Draft, outcomes: Sequence[Outcome], priority: float) -> None:
        """Queue edits that match the expected values for the real checks, and those that get closer for more edits."""

        def made(outcome: Outcome) -> Draft:
            return draft.then(outcome.edits, outcome.cost + ANOTHER_EDIT * bool(draft.edits), outcome.count)

        passing = sorted((outcome for outcome in outcomes if not outcome.wrong), key=lambda outcome: outcome.cost)[:12]
        for rank, repaired in enumerate(map(made, passing)):
            self.passing.append(repaired)
            wait = 0.8 if len(repaired.trail) == 1 else 1.4
            # Work that could find a likelier repair goes first, but only if there is little of it.
            turn = min(repaired.cost, max(self._now + wait, repaired.cost - 3.5)) + rank / 100
            confirm: Callable[[], object] = partial(
                self._confirm, repaired, self.oracle.tests[-1], priority + 0.5 + rank
            )
            heapq.heappush(self._offers, (turn, next(self._order), confirm))
        for rank, outcome in enumerate(promising(outcomes, 4)):
            onward = priority + 1.7 + outcome.cost / 2 - min(outcome.gain, 2.5) * 0.7 + rank * 0.6
            self.schedule(onward + 2, partial(self._follow, made(outcome), onward))

    def _confirm(self, draft: Draft, newest: Waves, priority: float) -> None:
        if newest is not self.oracle.tests[-1]:  # another repair has failed the gate since, so there is more to meet
            seen = self.oracle.replay(draft.design, self.oracle.tests[-1])
            if seen is None or any(seen.mismatches()):
                return
        self.judge(draft, priority)


class _ExpectedValueSearch:
    """Searches the edits of one draft that fails a test with expected values."""

    def __init__(self, search: Search, draft: Draft, failing: Sequence[Waves], priority: float) -> None:
        self._search, self._oracle, self._draft, self._priority = search, search.oracle, draft, priority
        self._failing, self._focus = failing, first_wrong_bit(failing[0])
        self._wrong = list(dict.fromkeys(port for waves in failing for _, port in waves.mismatches()))
        self._listed: set[Edit] = set()
        self._is_localised = False
        cells = sum(len(test) * (len(test.inputs) + len(test.expected)) for test in self._oracle.tests)
        self._effort = max(1, cells / 6000)
        """The relative cost of one simulator run on these tests."""
        self._delay = min(1.5, (self._effort - 1) / 5)
        self._before, offset = 0, 0
        for test in self._oracle.tests:
            seen = next((waves for waves in failing if waves.expected == test.expected), test)
            self._before |= sum(1 << step for step in {step for step, _ in seen.mismatches()}) << offset
            offset += len(test)

    def round(self, number: int) -> None:
        priority, ceiling, most = ROUNDS[number]
        edits = repairs(self._draft.design, self._oracle.paths, wrong=self._wrong, ceiling=ceiling)
        sited = affordable([edit for edit in edits if edit.site], most)
        self._simulate([edit for edit in edits if not edit.site])
        if not self._listed.issuperset(sited):
            self._listed.update(sited)
            self._search.schedule(self._priority + priority, partial(self._in_lanes, sited, priority))
        if number + 1 < len(ROUNDS) and len(edits) < CROWDED:
            self._search.schedule(self._priority + ROUNDS[number + 1][0] - 0.01, partial(self.round, number + 1))

    def _in_lanes(self, edits: Sequence[Edit], priority: float) -> None:
        scorer = EditScorer(self._oracle, self._draft, edits, self._focus)
        self._offer(scorer.alone())
        if not self._is_localised:
            self._is_localised = True
            self._search.schedule(self._priority + _DEPTHS[0][0], partial(self._localise, scorer))
        self._simulate(
            [structs.replace(edit, site=None) for number, edit in enumerate(edits) if not scorer.in_lanes(number)]
        )
        for count, delay in ((2, 1.4), (3, 2.6)):
            self._search.schedule(self._priority + priority / 2 + 1 + delay, partial(self._together, scorer, count))

    def _localise(self, scorer: EditScorer) -> None:
        seen = self._failing[0]
        right = {port: column for port, column in seen.expected.items() if port not in self._wrong}
        suspects = scorer.suspects(structs.replace(seen, expected=right))
        for priority, chosen, most in _DEPTHS:
            self._search.schedule(self._priority + priority, partial(self._in_depth, suspects[chosen], priority, most))

    def _in_depth(self, suspects: Sequence[Edit], priority: float, most: int) -> None:
        edits = repairs_at(self._draft.design, suspects)
        if sited := affordable([edit for edit in edits if edit.site], most):
            self._in_lanes(sited, priority + 1)
        # These read a signal that is computed later, which no selector can offer without risking a loop.
        self._simulate([structs.replace(edit, cost=edit.cost - 1) for edit in edits if not edit.site][:40])

    def _together(self, scorer: EditScorer, count: int) -> None:
        self._offer(scorer.together(count))

    def _simulate(self, edits: Sequence[Edit]) -> None:
        """Queue edits that each need a simulator, a few at a time."""
        is_unknown = any(
            "x" in waves.outputs[port][step] for waves in self._failing for step, port in waves.mismatches()
        )
        fresh = [edit for edit in edits if edit not in self._listed and (is_unknown or edit.kind != Kind.INITIAL)]
        self._listed.update(fresh)
        for start in range(0, len(fresh), size := 2 * cores()):
            batch = fresh[start : start + size]
            priority = self._priority + batch[0].cost + self._delay
            self._delay += len(batch) * _DELAY_PER_SIMULATION * self._effort
            self._search.schedule(priority, partial(self._simulated, batch))

    def _simulated(self, edits: Sequence[Edit]) -> None:
        self._offer(EditScorer(self._oracle, self._draft, edits, self._focus).simulated(self._before))

    def solve(self) -> None:
        self._offer(literal_solver.literals(self._oracle, self._draft, self._wrong))

    def refit(self) -> None:
        self._offer(truth_tables.refitted(self._oracle, self._draft, self._wrong))

    def _offer(self, outcomes: Sequence[Outcome]) -> None:
        self._search.offer(self._draft, outcomes, self._priority)
