"""Adding stimulus until every mutant of a design is killed or proved equivalent, and no more of it than that takes."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from ..formal import Equivalence
from ..formal.variant_equivalence import survivors
from ..hdl.edits import Edit
from ..mutation import Counts, listed
from ..netlist import Circuit, members
from ..netlist.variants import Variants
from ..sim import Waves
from ..tools import in_parallel
from .behaviour import Behaviour
from .script import CYCLE, Scenario, Script, scenario, timing
from .stimulus import shuffled, soaks
from .stuck import StuckBits

Narrowing = Callable[[Waves], Waves]
"""Takes out of what a design promises whatever else must not be checked."""

_Quarry = int | tuple[str, int, str]

_SHORT_SOAK, _LONG_SOAK = 1100, 90_000
_MOST_CHECKED = 2500
_FEWEST_MUTANTS, _MUTANTS_A_SECOND = 400, 20
_MOST_ROUNDS = 12
_LEAST_SECONDS = 5
_WALKED_GATES, _SOAKED_GATES = 1500, 6000
_WALKED_MUTANTS, _LEGS_A_SECOND = 150, 5


class Strengthened(Struct, frozen=True):
    script: Script
    waves: Waves
    strength: Counts | None = None
    survivors: tuple[str, ...] = ()
    untried: int = 0
    """The mutants beyond the random sample that the time allowed for."""
    stuck: tuple[str, ...] = ()
    """Faults of the ports' bits for which there is neither a test nor a proof that they are harmless."""


def strengthen(script: Script, behaviour: Behaviour, seconds: float, narrow: Narrowing | None = None) -> Strengthened:
    """From cheap to dear: more random inputs, the prover's counter-examples, and then very long runs."""
    deadline, face, circuit = time.monotonic() + seconds, script.interface, behaviour.circuit
    gates = len(circuit.logic.cone(circuit.registers.values())) if circuit and face.clocks else 0
    every = listed(behaviour.design)
    edits = every[: int(_FEWEST_MUTANTS + _MUTANTS_A_SECOND * max(0, seconds))]
    # Each pass over a large design's mutants is dear, so the first has the best stimulus there is.
    if circuit and gates > _WALKED_GATES and len(edits) > _WALKED_MUTANTS:
        from .explore import explore

        legs = max(1, int(_LEGS_A_SECOND * seconds))
        script = script.plus([explore(circuit, behaviour.powered, face, legs, seconds / 3)])
    hunt = _Hunt(script, behaviour, edits, narrow, deadline)
    short = [] if gates > _SOAKED_GATES else soaks(face, _SHORT_SOAK)
    if short and (hunt.alive or hunt.unseen):
        hunt.offer(short)
    for turn in range(1, _MOST_ROUNDS) if face.clocks else ():
        if not hunt.alive or hunt.left() < 0.6 * seconds:
            break
        more = (each for seed in range(2 * turn, 2 * turn + 2) for each in shuffled(face, 1000 * seed))
        if not hunt.offer([structs.replace(each, name=f"more {each.name}") for each in more]):
            break
    hunt.prove(hunt.left() / 4)
    # With a narrowing, every draft would have to sit through these too.
    if narrow is None and circuit:
        for each in short:
            if hunt.left() > seconds / 3 and (hunt.open or (hunt.unseen and _still_counts(behaviour, each))):
                hunt.offer([_longer(each)])
    stuck = hunt.unstick(circuit, max(1, hunt.left() / 5)) if circuit else ()
    hunt.prove(hunt.left() * 0.7)  # the rest is for trying what it finds
    return structs.replace(hunt.result(), untried=len(every) - len(edits), stuck=stuck)


class _Hunt:
    """Its quarry are the mutants, by number, and each rise and fall of an output's bit."""

    def __init__(
        self, script: Script, behaviour: Behaviour, edits: Sequence[Edit], narrow: Narrowing | None, deadline: float
    ) -> None:
        self._behaviour, self._edits, self._narrow, self._deadline = behaviour, edits, narrow, deadline
        self._variants = Variants(behaviour.design, self._edits, sealer=None)
        self._equivalent: set[int] = set()
        self._exposed: set[int] = set()
        self.alive = set(range(len(self._edits)))
        ports = script.interface.outputs if script.interface.clocks else ()
        self.unseen = {(port.name, bit, edge) for port in ports for bit in range(port.width) for edge in ("01", "10")}
        self._has_lanes = bool(behaviour.circuit) and self._variants.in_lanes((), script.waves.clocks)
        started = time.monotonic()
        self._deadline = max(deadline, started + _LEAST_SECONDS)  # however long compiling took
        self._keep(script, waves := self._expect(script), self._catch(waves))
        self._pace = len(script) / (time.monotonic() - started)
        """Steps a second, at the least."""

    def left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def open(self) -> list[int]:
        """The living mutants of which nothing is known."""
        return sorted(self.alive - self._exposed)

    def offer(self, scenarios: Sequence[Scenario], proved: bool = False) -> bool:
        """Try as many of these as there is time for, and keep as much as catches something new."""
        room = math.inf if proved else self._pace * self.left() - len(self._script)
        starts = itertools.accumulate((each.steps for each in scenarios), initial=0)
        shares = ((each, min(each.steps, room - start)) for each, start in zip(scenarios, starts, strict=False))
        if not (scenarios := [each.cut(int(steps)) for each, steps in shares if steps >= 1]):
            return False
        trial, known, started = self._script.plus(scenarios), len(self._script.scenarios), time.monotonic()
        caught = self._catch(self._expect(trial))
        self._pace = max(self._pace, len(trial) / (time.monotonic() - started))
        steps: dict[int, set[int]] = defaultdict(set)
        for index, step in map(trial.place, caught.values()):
            steps[index - known].add(step)
        if not (useful := [_shrunk(each, steps[index]) for index, each in enumerate(scenarios) if index in steps]):
            return False
        # State that no reset clears is carried from one scenario to the next, so what came before may matter.
        whole = [*scenarios[: max(steps)], *useful[-1:]]
        for kept in (useful, whole):
            script = self._script.plus(kept)
            found = self._catch(waves := self._expect(script))
            if 10 * len(found) >= 9 * len(caught) or (kept is whole and found):
                self._keep(script, waves, found)
                return True
        return False

    def prove(self, seconds: float) -> None:
        numbers, face = self.open, self._script.interface
        if not numbers or self._pace * (self.left() - seconds) < len(self._script) or not self._has_lanes:
            return
        clocks, resets = timing(face)
        found = survivors(self._variants, numbers, seconds=seconds, clocks=clocks, resets=resets)
        tests: dict[str, Scenario] = {}
        for number, comparison in zip(numbers, found, strict=True):
            if comparison.verdict == Equivalence.EQUIVALENT:
                self._equivalent.add(number)
                self.alive.remove(number)
            elif comparison.counterexample:
                self._exposed.add(number)
                edit = self._edits[number]
                name = f"corner case of {edit.path.rpartition('/')[2]}:{edit.line}"
                tests.setdefault(repr(comparison.counterexample.inputs), scenario(name, comparison.counterexample))
        if tests:
            self.offer(sorted(tests.values(), key=lambda each: -each.steps), proved=True)

    def unstick(self, circuit: Circuit, seconds: float) -> tuple[str, ...]:
        faults = StuckBits(circuit)
        # What drafts dispute is unchecked on purpose, so only the stimulus is held to account.
        waves = self._behaviour.promised(self._script) if self._narrow else self._waves
        if scenarios := list(faults.scenarios(waves, seconds)):
            script = self._script.plus(scenarios)
            self._keep(script, waves := self._expect(script), self._catch(waves))
        return tuple(faults.alive)

    def result(self) -> Strengthened:
        total = len(self._edits)
        alive = sorted(self.alive, key=lambda number: (self._edits[number].path, self._edits[number].line))
        killed = total - len(alive) - len(self._equivalent)
        strength = Counts(total, killed, len(self._equivalent), len(alive) - len(self.open), len(self.open))
        diffs = tuple(self._edits[number].describe(self._behaviour.design) for number in alive)
        return Strengthened(self._script, self._waves, strength, diffs)

    def _expect(self, script: Script) -> Waves:
        promised = self._behaviour.promised(script)
        return script.restricted(self._narrow(promised) if self._narrow else promised)

    def _keep(self, script: Script, waves: Waves, caught: dict[_Quarry, int]) -> None:
        self._script, self._waves = script, waves
        self.alive.difference_update(caught)
        self.unseen.difference_update(caught)

    def _catch(self, waves: Waves) -> dict[_Quarry, int]:
        """The first step that shows each thing that is still hunted."""
        digits = {name: "".join(waves.expected[name]) for name in {name for name, _, _ in self.unseen}}
        found: dict[_Quarry, int] = {}
        for name, bit, edge in self.unseen:
            if (step := digits[name][bit :: len(waves.expected[name][0])].find(edge)) >= 0:
                found[name, bit, edge] = step + 1
        fast = sorted(each for each in self.alive if self._has_lanes and self._variants.in_lanes((each,), waves.clocks))
        original, *steps = self._variants.first_mismatches(waves, [(), *((each,) for each in fast)]) if fast else [None]
        if original is not None:  # lanes that fail the design itself would make every mutant look killed
            self._has_lanes, fast, steps = False, [], []
        found.update((number, step) for number, step in zip(fast, steps, strict=True) if step is not None)
        slow = sorted(self.alive.difference(fast))

        def simulated(number: int) -> int:
            return self._variants.simulated(waves, (number,)) if self.left() > 0 else 0

        wrong = zip(slow, in_parallel(simulated, slow), strict=True)
        found.update((number, next(members(mask))) for number, mask in wrong if mask)
        return found


def _longer(soak: Scenario) -> Scenario:
    inputs = {name: [*column, *list(column[-CYCLE:]) * _LONG_SOAK] for name, column in soak.inputs.items()}
    return Scenario(f"{soak.name}, for long", dict(inputs), soak.steps + CYCLE * _LONG_SOAK)


def _still_counts(behaviour: Behaviour, soak: Scenario) -> bool:
    """Whether outputs take new values late in a run, so that a longer one would show more."""
    rows = list(zip(*behaviour.promised(Script(behaviour.interface, (soak,))).expected.values(), strict=True))
    return not set(rows[: len(rows) // 2]).issuperset(rows)


def _shrunk(whole: Scenario, catches: set[int]) -> Scenario:
    """Up to a cycle after its last catch. If that is long, it is checked only around those and now and then."""
    short = whole.cut((max(catches) // CYCLE + 2) * CYCLE)
    if short.steps <= _MOST_CHECKED:
        return short
    marks = (*catches, *range(0, short.steps, short.steps // 50))
    near = {step for mark in marks for step in range(max(0, mark - CYCLE), min(short.steps, mark + 2 * CYCLE))}
    return structs.replace(short, watched=frozenset(near))
