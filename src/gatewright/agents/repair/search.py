"""The search: every piece of work waits in one queue, under the least that a repair found by it would cost."""

import heapq
import itertools
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs

from ...gate import Evidence, Verdict
from ...hdl import Design, errors
from ...hdl.edits import Edit, Kind, compile_fixes, repairs, repairs_at
from ...sim import Waves
from ...tools import cores
from . import black_box_search, solve, tables
from .oracle import Draft, Oracle, passes
from .trials import ANOTHER_EDIT, CROWDED, MOST_EDITS, ROUNDS, Outcome, Trials, affordable, first_wrong_bit, promising

_SIMULATION = 0.05
"""How far back in the queue each run of a simulator puts the next."""
_MOST_MENDS = 12
_PATIENCE = 1.5
"""Seconds, or a quarter of the search so far if that is more."""
# For each search in depth of a few suspect sites: its place in the queue, which suspects, and the bytes to compile.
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
        """The gate's look at each of `passing`."""
        self._allowed = self._wait_until = oracle.left
        self._order = itertools.count()
        self._judged: set[Design] = set()
        self._opened: set[Design] = set()
        self._now = 0.0
        self._found: Draft | None = None

    def later(self, place: float, work: Callable[[], object]) -> None:
        heapq.heappush(self._queue, (place, next(self._order), work))

    def run(self) -> Draft | None:
        """The first draft that passes the gate, or None once time or ideas run out."""
        while not self._found and (queue := self._next()):
            self._now, _, work = heapq.heappop(queue)
            work()
        return self._found

    def _next(self) -> list[_Work]:
        """The queue whose first work is due. A draft that meets the tests waits only so long for a likelier one."""
        left = self.oracle.left
        if not self._offers:
            self._wait_until = left - max(_PATIENCE, (self._allowed - left) / 4)
            return self._queue if left > 0 else []
        is_due = not self._queue or self._offers[0] < self._queue[0] or left < max(0, self._wait_until)
        return self._offers if is_due else self._queue

    def judge(self, draft: Draft, place: float, evidence: Evidence | None = None) -> None:
        """Put a draft to the gate. If it fails, learn why, and go on from it at `place`."""
        if draft.design in self._judged:
            return
        self._judged.add(draft.design)
        evidence = evidence or self.oracle.evaluate(draft.design)
        if passes(evidence):
            self._found = draft
        elif any(each.unbuilt for each in evidence.checks) and (
            cures := compile_fixes(draft.design, self.oracle.paths)
        ):
            self._mend(draft, cures, place)
        elif evidence.verdict != Verdict.ERROR:
            self.later(place, partial(self._study, draft, evidence, place))

    def _mend(self, draft: Draft, cures: Sequence[Edit], place: float) -> None:
        """Follow the cures after which there are fewer errors, or the first comes later."""
        before = errors(draft.design)
        for edit in cures if len(draft.trail) < _MOST_MENDS else ():
            cured = draft.then([edit], edit.cost, 0)
            after, later = errors(cured.design), place + (edit.cost - cures[0].cost) / 2
            if not after:
                self.later(later, partial(self.judge, cured, later))
            elif not before or len(after) < len(before) or after[0].line > before[0].line + 1 or edit.cost <= 1:
                self.later(later + 0.2, partial(self._mend_more, cured, later + 0.2))

    def _mend_more(self, draft: Draft, place: float) -> None:
        self._mend(draft, compile_fixes(draft.design, self.oracle.paths), place)

    def _study(self, draft: Draft, evidence: Evidence, place: float) -> None:
        watched = dict(self.oracle.watch(draft.design, evidence))
        seen = [each for waves in watched.values() if (each := self.oracle.learn(draft.design, waves))]
        if draft.edits >= MOST_EDITS:
            return
        climb = black_box_search.Climb(self, draft, evidence, watched)
        if failing := [each for each in seen if any(each.mismatches())]:
            self._open(draft, failing, place)
            # A race that this draft does not show can still make the right one miss the expected values.
            if not draft.edits and (recorded := [each.times for each in watched.values() if each.times]):
                delay = 1.2 if any(len(set(times)) < len(times) for times in recorded) else 5
                self.later(place + delay + 2, partial(climb.begin, place + delay))
        else:
            climb.begin(place)

    def _follow(self, draft: Draft, place: float) -> None:
        """Go on from a draft that came nearer."""
        if draft.design not in self._judged and draft.design not in self._opened:
            seen = [each for test in self.oracle.tests if (each := self.oracle.replay(draft.design, test))]
            if failing := [each for each in seen if any(each.mismatches())]:
                # The gate may ask for less than the waves do, as when it samples only at clock edges.
                self.later(self._now + 1, partial(self._ask, draft))
                if draft.edits < MOST_EDITS:
                    self._open(draft, failing, place)

    def _ask(self, draft: Draft) -> None:
        if passes(self.oracle.evaluate(draft.design)):
            self._found = draft

    def _open(self, draft: Draft, failing: Sequence[Waves], place: float) -> None:
        self._opened.add(draft.design)
        node = _Node(self, draft, failing, place)
        node.round(0)
        self.later(place + 4.5, node.solve)
        if not draft.edits:
            self.later(place + 4.1, node.refit)

    def offer(self, draft: Draft, outcomes: Sequence[Outcome], place: float) -> None:
        """Queue what passes for the gate, and what comes nearer to be followed up."""

        def made(each: Outcome) -> Draft:
            return draft.then(each.edits, each.cost + ANOTHER_EDIT * bool(draft.edits), each.count)

        passing = sorted((each for each in outcomes if not each.wrong), key=lambda each: each.cost)[:12]
        for rank, each in enumerate(map(made, passing)):
            self.passing.append(each)
            wait = 0.8 if len(each.trail) == 1 else 1.4
            # Work that could find a likelier repair goes first, but only if there is little of it.
            turn = min(each.cost, max(self._now + wait, each.cost - 3.5)) + rank / 100
            confirm: Callable[[], object] = partial(self._confirm, each, self.oracle.tests[-1], place + 0.5 + rank)
            heapq.heappush(self._offers, (turn, next(self._order), confirm))
        for rank, outcome in enumerate(promising(outcomes, 4)):
            onward = place + 1.7 + outcome.cost / 2 - min(outcome.gain, 2.5) * 0.7 + rank * 0.6
            self.later(onward + 2, partial(self._follow, made(outcome), onward))

    def _confirm(self, draft: Draft, newest: Waves, place: float) -> None:
        if newest is not self.oracle.tests[-1]:  # a rival has failed the gate since, so there is more to meet
            seen = self.oracle.replay(draft.design, self.oracle.tests[-1])
            if seen is None or any(seen.mismatches()):
                return
        self.judge(draft, place)


class _Node:
    """The work to be done on one draft that fails a test with expected values."""

    def __init__(self, search: Search, draft: Draft, failing: Sequence[Waves], place: float) -> None:
        self._search, self._oracle, self._draft, self._place = search, search.oracle, draft, place
        self._failing, self._focus = failing, first_wrong_bit(failing[0])
        self._wrong = list(dict.fromkeys(port for each in failing for _, port in each.mismatches()))
        self._listed: set[Edit] = set()
        self._is_located = False
        cells = sum(len(test) * (len(test.inputs) + len(test.expected)) for test in self._oracle.tests)
        self._effort = max(1, cells / 6000)
        """How dear a run of a simulator is here."""
        self._delay = min(1.5, (self._effort - 1) / 5)
        self._before, offset = 0, 0
        for test in self._oracle.tests:
            seen = next((each for each in failing if each.expected == test.expected), test)
            self._before |= sum(1 << step for step in {step for step, _ in seen.mismatches()}) << offset
            offset += len(test)

    def round(self, number: int) -> None:
        place, ceiling, most = ROUNDS[number]
        edits = repairs(self._draft.design, self._oracle.paths, wrong=self._wrong, ceiling=ceiling)
        sited = affordable([edit for edit in edits if edit.site], most)
        self._simulate([edit for edit in edits if not edit.site])
        if not self._listed.issuperset(sited):
            self._listed.update(sited)
            self._search.later(self._place + place, partial(self._in_lanes, sited, place))
        if number + 1 < len(ROUNDS) and len(edits) < CROWDED:
            self._search.later(self._place + ROUNDS[number + 1][0] - 0.01, partial(self.round, number + 1))

    def _in_lanes(self, edits: Sequence[Edit], place: float) -> None:
        trials = Trials(self._oracle, self._draft, edits, self._focus)
        self._offer(trials.alone())
        if not self._is_located:
            self._is_located = True
            self._search.later(self._place + _DEPTHS[0][0], partial(self._locate, trials))
        self._simulate(
            [structs.replace(edit, site=None) for number, edit in enumerate(edits) if not trials.in_lanes(number)]
        )
        for count, delay in ((2, 1.4), (3, 2.6)):
            self._search.later(self._place + place / 2 + 1 + delay, partial(self._together, trials, count))

    def _locate(self, trials: Trials) -> None:
        seen = self._failing[0]
        right = {port: column for port, column in seen.expected.items() if port not in self._wrong}
        suspects = trials.suspects(structs.replace(seen, expected=right))
        for place, chosen, most in _DEPTHS:
            self._search.later(self._place + place, partial(self._in_depth, suspects[chosen], place, most))

    def _in_depth(self, suspects: Sequence[Edit], place: float, most: int) -> None:
        edits = repairs_at(self._draft.design, suspects)
        if sited := affordable([edit for edit in edits if edit.site], most):
            self._in_lanes(sited, place + 1)
        # These read a signal that is computed later, which no selector can offer without risking a loop.
        self._simulate([structs.replace(edit, cost=edit.cost - 1) for edit in edits if not edit.site][:40])

    def _together(self, trials: Trials, count: int) -> None:
        self._offer(trials.together(count))

    def _simulate(self, edits: Sequence[Edit]) -> None:
        """Queue edits that each need a simulator, a few at a time."""
        is_unknown = any("x" in each.outputs[port][step] for each in self._failing for step, port in each.mismatches())
        fresh = [edit for edit in edits if edit not in self._listed and (is_unknown or edit.kind != Kind.INITIAL)]
        self._listed.update(fresh)
        for start in range(0, len(fresh), size := 2 * cores()):
            batch = fresh[start : start + size]
            place = self._place + batch[0].cost + self._delay
            self._delay += len(batch) * _SIMULATION * self._effort
            self._search.later(place, partial(self._simulated, batch))

    def _simulated(self, edits: Sequence[Edit]) -> None:
        self._offer(Trials(self._oracle, self._draft, edits, self._focus).simulated(self._before))

    def solve(self) -> None:
        self._offer(solve.literals(self._oracle, self._draft, self._wrong))

    def refit(self) -> None:
        self._offer(tables.refitted(self._oracle, self._draft, self._wrong))

    def _offer(self, outcomes: Sequence[Outcome]) -> None:
        self._search.offer(self._draft, outcomes, self._place)
