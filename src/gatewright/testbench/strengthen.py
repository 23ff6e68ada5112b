"""Mutation-guided stimulus: adds scenarios until every mutant of the golden design is killed or proved equivalent."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from ..hdl.edits import Edit
from ..mutation import Counts, Fate, GeneratedMutants, MutationRun, mutations
from ..netlist import Circuit, members
from ..sim import Waves
from ..tools import OutOfTimeError, check_deadline, in_parallel, seconds_left, time_limit
from .golden import GoldenModel
from .plan import CYCLE, Scenario, StimulusPlan, scenario
from .stimulus import random_scenarios, soaks
from .stuck_at import StuckAtFaults

Narrowing = Callable[[Waves], Waves]
"""Masks those of the golden design's expected outputs that must not be checked."""

_Target = int | tuple[str, int, str]
"""A mutant's number, or a toggle: the port, the bit, and `01` or `10`."""

_SHORT_SOAK, _LONG_SOAK = 1100, 90_000
_MOST_CHECKED = 2500
_FEWEST_MUTANTS, _MUTANTS_A_SECOND = 400, 20
_MOST_ROUNDS = 12
_LEAST_SECONDS = 5
_WALKED_GATES, _SOAKED_GATES = 1500, 6000
_WALKED_MUTANTS, _LEGS_A_SECOND = 150, 5


class Strengthened(Struct, frozen=True):
    plan: StimulusPlan
    waves: Waves
    strength: Counts | None = None
    survivors: tuple[str, ...] = ()
    untried: int = 0
    """The mutants beyond the random sample that the time allowed for."""
    stuck: tuple[str, ...] = ()
    """Faults of the ports' bits for which there is neither a test nor a proof that they are harmless."""
    cut_short: bool = False


def strengthen(
    plan: StimulusPlan, golden: GoldenModel, seconds: float, narrow: Narrowing | None = None
) -> Strengthened:
    """Under an ambient deadline it stops early enough for the testbench to be written, with the best that it has."""
    if seconds_left() == math.inf:
        return _strengthen(plan, golden, seconds, narrow, [])
    started, expectation = time.monotonic(), golden.expectation(plan)
    waves = plan.restricted(narrow(expectation) if narrow else expectation)
    allowed = 0.9 * seconds_left() - max(1, 2 * (time.monotonic() - started))
    begun: list[_Strengthener] = []
    try:
        with time_limit(allowed):
            check_deadline()
            return _strengthen(plan, golden, min(seconds, allowed), narrow, begun)
    except OutOfTimeError:
        return structs.replace(begun[0].result() if begun else Strengthened(plan, waves), cut_short=True)


def _strengthen(
    plan: StimulusPlan, golden: GoldenModel, seconds: float, narrow: Narrowing | None, begun: "list[_Strengthener]"
) -> Strengthened:
    """Cheapest first: more random inputs, the prover's counter-examples, and then very long runs."""
    deadline, interface, circuit = time.monotonic() + seconds, plan.interface, golden.circuit
    gates = len(circuit.logic.cone(circuit.registers.values())) if circuit and interface.clocks else 0
    every = mutations(golden.design)
    edits = every[: int(_FEWEST_MUTANTS + _MUTANTS_A_SECOND * max(0, seconds))]
    # Each pass over a large design's mutants is expensive, so the first has the best stimulus there is.
    if circuit and gates > _WALKED_GATES and len(edits) > _WALKED_MUTANTS:
        from .guided_random import guided_walk

        legs = max(1, int(_LEGS_A_SECOND * seconds))
        plan = plan.plus([guided_walk(circuit, golden.powered, interface, legs, seconds / 3)])
    search = _Strengthener(plan, golden, edits, narrow, deadline)
    begun.append(search)
    short = [] if gates > _SOAKED_GATES else soaks(interface, _SHORT_SOAK)
    if short and (search.run.alive or search.untoggled):
        search.offer(short)
    for turn in range(1, _MOST_ROUNDS) if interface.clocks else ():
        if not search.run.alive or search.left() < 0.6 * seconds:
            break
        more = (part for seed in range(2 * turn, 2 * turn + 2) for part in random_scenarios(interface, 1000 * seed))
        if not search.offer([structs.replace(part, name=f"more {part.name}") for part in more]):
            break
    search.prove(search.left() / 4)
    # With a narrowing, every draft would have to sit through these too.
    if narrow is None and circuit:
        for soak in short:
            if search.left() > seconds / 3 and (
                search.run.undecided or (search.untoggled and _still_counts(golden, soak))
            ):
                search.offer([_longer(soak)])
    stuck = search.cover_stuck_at(circuit, max(1, search.left() / 5)) if circuit else ()
    search.prove(search.left() * 0.7)  # the rest is for trying what it finds
    return structs.replace(search.result(), untried=len(every) - len(edits), stuck=stuck)


class _Strengthener:
    """Tracks live mutants and output bits that have not toggled, and keeps the scenarios that reach new ones."""

    def __init__(
        self, plan: StimulusPlan, golden: GoldenModel, edits: Sequence[Edit], narrow: Narrowing | None, deadline: float
    ) -> None:
        self._golden, self._narrow = golden, narrow
        # So that what the prover finds starts with a reset, as scenarios do.
        self._mutants = GeneratedMutants(plan.interface.clocking.imposed_on(golden.design), edits)
        self.run = MutationRun(self._mutants)
        ports = plan.interface.outputs if plan.interface.clocks else ()
        self.untoggled = {
            (port.name, bit, edge) for port in ports for bit in range(port.width) for edge in ("01", "10")
        }
        self._has_lanes = bool(golden.circuit) and self._mutants.variants.in_lanes((), plan.waves.clocks)
        started = time.monotonic()
        self._deadline = max(deadline, started + _LEAST_SECONDS)  # however long compiling took
        self._keep(plan, waves := self._expect(plan), self._catch(waves))
        self._pace = len(plan) / (time.monotonic() - started)
        """Steps a second, at the least."""

    def left(self) -> float:
        return self._deadline - time.monotonic()

    def offer(self, scenarios: Sequence[Scenario], proved: bool = False) -> bool:
        """Try as many of these as there is time for, and keep as much as catches something new."""
        room = math.inf if proved else self._pace * self.left() - len(self._plan)
        starts = itertools.accumulate((part.steps for part in scenarios), initial=0)
        shares = ((part, min(part.steps, room - start)) for part, start in zip(scenarios, starts, strict=False))
        if not (scenarios := [part.cut(int(steps)) for part, steps in shares if steps >= 1]):
            return False
        trial, known, started = self._plan.plus(scenarios), len(self._plan.scenarios), time.monotonic()
        caught = self._catch(self._expect(trial))
        self._pace = max(self._pace, len(trial) / (time.monotonic() - started))
        steps: dict[int, set[int]] = defaultdict(set)
        for index, step in map(trial.place, caught.values()):
            steps[index - known].add(step)
        if not (useful := [_shrunk(part, steps[index]) for index, part in enumerate(scenarios) if index in steps]):
            return False
        # State that no reset clears is carried from one scenario to the next, so what came before may matter.
        whole = [*scenarios[: max(steps)], *useful[-1:]]
        for kept in (useful, whole):
            plan = self._plan.plus(kept)
            found = self._catch(waves := self._expect(plan))
            if 10 * len(found) >= 9 * len(caught) or (kept is whole and found):
                self._keep(plan, waves, found)
                return True
        return False

    def prove(self, seconds: float) -> None:
        """Drop the mutants that are proved equivalent, and offer the counter-examples of the others as scenarios."""
        if not self.run.undecided or self._pace * (self.left() - seconds) < len(self._plan) or not self._has_lanes:
            return
        tests: dict[str, Scenario] = {}
        for number, counterexample in self.run.prove(seconds).items():
            edit = self._mutants.edits[number]
            name = f"corner case of {edit.path.rpartition('/')[2]}:{edit.line}"
            tests.setdefault(repr(counterexample.inputs), scenario(name, counterexample))
        if tests:
            self.offer(sorted(tests.values(), key=lambda test: -test.steps), proved=True)

    def cover_stuck_at(self, circuit: Circuit, seconds: float) -> tuple[str, ...]:
        faults = StuckAtFaults(circuit)
        # What drafts dispute is unchecked on purpose, so only the stimulus is held to account.
        waves = self._golden.expectation(self._plan) if self._narrow else self._waves
        if scenarios := list(faults.scenarios(waves, seconds)):
            plan = self._plan.plus(scenarios)
            self._keep(plan, waves := self._expect(plan), self._catch(waves))
        return tuple(faults.alive)

    def result(self) -> Strengthened:
        edits = [self._mutants.edits[number] for number in self.run.alive]
        edits.sort(key=lambda edit: (edit.path, edit.line))
        diffs = tuple(edit.describe(self._golden.design) for edit in edits)
        return Strengthened(self._plan, self._waves, self.run.counts, diffs)

    def _expect(self, plan: StimulusPlan) -> Waves:
        expectation = self._golden.expectation(plan)
        return plan.restricted(self._narrow(expectation) if self._narrow else expectation)

    def _keep(self, plan: StimulusPlan, waves: Waves, caught: dict[_Target, int]) -> None:
        self._plan, self._waves = plan, waves
        self.run.mark((target for target in caught if isinstance(target, int)), Fate.KILLED)
        self.untoggled.difference_update(caught)

    def _catch(self, waves: Waves) -> dict[_Target, int]:
        """The first step that kills each live mutant, or toggles each output bit that has not toggled."""
        digits = {name: "".join(waves.expected[name]) for name in {name for name, _, _ in self.untoggled}}
        found: dict[_Target, int] = {}
        for name, bit, edge in self.untoggled:
            if (step := digits[name][bit :: len(waves.expected[name][0])].find(edge)) >= 0:
                found[name, bit, edge] = step + 1
        variants, alive = self._mutants.variants, self.run.alive
        fast = [number for number in alive if self._has_lanes and variants.in_lanes((number,), waves.clocks)]
        original, *steps = variants.first_mismatches(waves, [(), *((number,) for number in fast)]) if fast else [None]
        if original is not None:  # lanes that fail the design itself would make every mutant look killed
            self._has_lanes, fast, steps = False, [], []
        found.update((number, step) for number, step in zip(fast, steps, strict=True) if step is not None)
        slow = sorted(set(alive).difference(fast))

        def simulated(number: int) -> int:
            return variants.simulated(waves, (number,)) if self.left() > 0 else 0

        wrong = zip(slow, in_parallel(simulated, slow), strict=True)
        found.update((number, next(members(mask))) for number, mask in wrong if mask)
        return found


def _longer(soak: Scenario) -> Scenario:
    inputs = {name: [*column, *list(column[-CYCLE:]) * _LONG_SOAK] for name, column in soak.inputs.items()}
    return Scenario(f"{soak.name}, for long", dict(inputs), soak.steps + CYCLE * _LONG_SOAK)


def _still_counts(golden: GoldenModel, soak: Scenario) -> bool:
    """Whether outputs take new values late in a run, so that a longer one would show more."""
    rows = list(zip(*golden.expectation(StimulusPlan(golden.interface, (soak,))).expected.values(), strict=True))
    return not set(rows[: len(rows) // 2]).issuperset(rows)


def _shrunk(whole: Scenario, catches: set[int]) -> Scenario:
    """Up to a cycle after its last catch. If that is long, it is checked only around those and now and then."""
    short = whole.cut((max(catches) // CYCLE + 2) * CYCLE)
    if short.steps <= _MOST_CHECKED:
        return short
    marks = (*catches, *range(0, short.steps, short.steps // 50))
    near = {step for mark in marks for step in range(max(0, mark - CYCLE), min(short.steps, mark + 2 * CYCLE))}
    return structs.replace(short, watched=frozenset(near))
