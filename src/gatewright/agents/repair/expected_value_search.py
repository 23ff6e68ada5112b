"""Repair of one draft that fails a test with expected values, against which edits are simulated in lanes."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs

from ...hdl.edits import Edit, Kind
from ...sim import Waves
from ...tools import cores
from . import solver, truth_tables
from .edit_scoring import EditScorer
from .localise import Suspicion, first_wrong_bit, is_mistimed, suspect_sites
from .oracle import Draft
from .propose import CROWDED, Proposer, affordable
from .rank import Outcome, cost_of, promising
from .scheduler import Scheduler
from .weights import SCHEDULE, Depth

_MOST_TWINNED = 4
_TIMING_KINDS = (Kind.REGISTER, Kind.EDGE, Kind.ASSIGNMENT)


class ExpectedValueSearch:
    def __init__(
        self, search: Scheduler, draft: Draft, failing: Sequence[Waves], suspicion: Suspicion, priority: float
    ) -> None:
        self._search, self._oracle, self._draft, self._priority = search, search.oracle, draft, priority
        self._failing, self._focus = failing, first_wrong_bit(failing[0])
        self._wrong = list(dict.fromkeys(port for waves in failing for _, port in waves.mismatches()))
        self._suspicion, self._proposer = suspicion, Proposer(draft.design, search.oracle.paths, self._wrong, suspicion)
        self._listed: set[Edit] = set()
        self._twinned: set[tuple[Edit, ...]] = set()
        self._is_localised, self._is_mistimed = False, is_mistimed(failing[0])
        cells = sum(len(test) * (len(test.inputs) + len(test.expected)) for test in self._oracle.tests)
        self._effort = max(1, cells / 6000, sum(map(len, draft.design.files.values())) / 5000)
        """The relative cost of one simulator run on these tests."""
        self._delay = min(1.5, (self._effort - 1) / 5)
        self._before, offset = 0, 0
        for test in self._oracle.tests:
            seen = next((waves for waves in failing if waves.expected == test.expected), test)
            self._before |= seen.wrong_steps() << offset
            offset += len(test)

    def begin(self) -> None:
        self._round(0)
        self._later(SCHEDULE.literal_solver, self._solve)
        if not self._draft.edits:
            self._later(SCHEDULE.truth_table, self._refit)

    def _later(self, priority: float, work: Callable[[], object]) -> None:
        self._search.schedule(self._priority + priority, work)

    def _round(self, number: int) -> None:
        this, *following = SCHEDULE.rounds[number:]
        edits = self._proposer.up_to(this.ceiling)
        sited = affordable([edit for edit in edits if edit.site], this.size)
        self._simulate([edit for edit in edits if not edit.site])
        if not self._listed.issuperset(sited):
            self._listed.update(sited)
            self._later(this.priority, partial(self._in_lanes, sited, this.priority))
        if following and len(edits) < CROWDED:
            self._later(following[0].priority - 0.01, partial(self._round, number + 1))

    def _in_lanes(self, edits: Sequence[Edit], priority: float) -> None:
        scorer = EditScorer(self._oracle, self._draft, edits, self._focus)
        self._offer(scorer.alone())
        if not self._is_localised:
            self._is_localised = True
            self._later(SCHEDULE.depths[0].priority, partial(self._localise, scorer))
        self._simulate(
            [structs.replace(edit, site=None) for number, edit in enumerate(edits) if not scorer.in_lanes(number)]
        )
        for count, delay in ((2, SCHEDULE.pairs), (3, SCHEDULE.triples)):
            self._later(priority / 2 + delay, partial(self._together, scorer, count))

    def _localise(self, scorer: EditScorer) -> None:
        seen = self._failing[0]
        right = {port: column for port, column in seen.expected.items() if port not in self._wrong}
        wrong = self._focus.wrong_steps()
        suspects = suspect_sites(scorer.probes(structs.replace(seen, expected=right)), wrong, self._suspicion)
        for depth in SCHEDULE.depths:
            self._later(depth.priority, partial(self._in_depth, suspects[depth.first : depth.last], depth))
        for depth in SCHEDULE.syntheses:
            self._later(depth.priority, partial(self._synthesise, suspects[depth.first : depth.last], depth))

    def _in_depth(self, suspects: Sequence[Edit], depth: Depth) -> None:
        edits = self._proposer.at(suspects)
        if sited := affordable([edit for edit in edits if edit.site], depth.size):
            self._in_lanes(sited, depth.priority + 1)
        # These read a signal that is computed later, which no selector can offer without risking a loop.
        self._simulate([structs.replace(edit, cost=edit.cost - 1) for edit in edits if not edit.site][:40])

    def _synthesise(self, suspects: Sequence[Edit], depth: Depth) -> None:
        synthesis = solver.conditions(self._oracle, self._draft, suspects)
        if found := synthesis.enumerated():
            self._offer(found)
        elif not self._draft.edits:
            self._later(depth.priority + SCHEDULE.solver_after_lanes, lambda: self._offer(synthesis.solved()))

    def _together(self, scorer: EditScorer, count: int) -> None:
        self._offer(scorer.together(count))

    def _simulate(self, edits: Sequence[Edit]) -> None:
        """Queue edits that each need a simulator, a few at a time."""
        is_unknown = any(
            "x" in waves.outputs[port][step] for waves in self._failing for step, port in waves.mismatches()
        )
        fresh = [edit for edit in edits if edit not in self._listed and (is_unknown or edit.kind != Kind.INITIAL)]
        self._listed.update(fresh)

        def turn(edit: Edit) -> float:
            """One run in lanes tries hundreds of edits, so it goes first, unless the symptom is one of timing."""
            if self._is_mistimed and edit.kind in _TIMING_KINDS:
                return edit.cost + SCHEDULE.timing_symptom
            return max(edit.cost, SCHEDULE.rounds[0].priority + 0.01)

        fresh.sort(key=turn)
        for start in range(0, len(fresh), size := 2 * cores()):
            batch = fresh[start : start + size]
            priority = self._priority + turn(batch[0]) + self._delay
            self._delay += len(batch) * SCHEDULE.per_simulation * self._effort
            self._search.schedule(priority, partial(self._simulated, batch))

    def _simulated(self, edits: Sequence[Edit]) -> None:
        self._offer(EditScorer(self._oracle, self._draft, edits, self._focus).simulated(self._before))

    def _solve(self) -> None:
        self._offer(solver.literals(self._oracle, self._draft, self._wrong))

    def _refit(self) -> None:
        self._offer(truth_tables.refitted(self._oracle, self._draft, self._wrong))

    def _offer(self, outcomes: Sequence[Outcome]) -> None:
        self._search.offer(self._draft, outcomes, self._priority)
        for outcome in promising([outcome for outcome in outcomes if len(outcome.edits) == 1], _MOST_TWINNED):
            for group in self._proposer.with_twins(outcome.edits[0]):
                if group not in self._twinned:
                    self._twinned.add(group)
                    self._later(cost_of(group, 1), partial(self._as_twins, group))

    def _as_twins(self, group: Sequence[Edit]) -> None:
        self._offer(EditScorer(self._oracle, self._draft, group, self._focus).simulated(self._before, as_twins=True))
