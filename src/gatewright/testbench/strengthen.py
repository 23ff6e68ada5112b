"""Adding stimulus until every mutant of a design is killed or proved equivalent, and no more of it than that takes."""

import itertools
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from ..circuit import Equivalence
from ..circuit.variants import Variants, survivors
from ..hdl.edits import mutants
from ..sim import Waves
from ..tools import cores
from .behaviour import Behaviour
from .report import Strength
from .script import CYCLE, Scenario, Script, scenario
from .stimulus import shuffled, soaks

Narrowing = Callable[[Waves], Waves]
"""Takes out of what a design promises whatever else must not be checked."""

_SHORT_SOAK, _LONG_SOAK = 1100, 90_000
_MOST_CHECKED = 2500
_MOST_ROUNDS = 12
_SMALL_GATES = 30_000


class Strengthened(Struct, frozen=True):
    script: Script
    waves: Waves
    strength: Strength | None = None
    survivors: tuple[str, ...] = ()


def strengthen(script: Script, behaviour: Behaviour, seconds: float, narrow: Narrowing | None = None) -> Strengthened:
    """From cheap to dear: more random inputs, the prover's counter-examples, and then very long runs."""
    hunt = _Hunt(script, behaviour, narrow, time.monotonic() + seconds)
    face = script.interface
    if hunt.alive and face.clocks:
        hunt.offer(soaks(face, _SHORT_SOAK))
    for turn in range(1, _MOST_ROUNDS) if face.clocks else ():
        if not hunt.alive or hunt.left() < 0.6 * seconds:
            break
        more = (each for seed in range(2 * turn, 2 * turn + 2) for each in shuffled(face, 1000 * seed))
        if not hunt.offer([structs.replace(each, name=f"more {each.name}") for each in more]):
            break
    hunt.prove(hunt.left() / 3)
    is_small = behaviour.circuit and len(behaviour.circuit.logic.gates) < _SMALL_GATES
    # Every draft would have to sit through these too.
    for each in soaks(face, _LONG_SOAK) if narrow is None and is_small else ():
        if hunt.open and hunt.left() > seconds / 3:
            hunt.offer([each])
    hunt.prove(hunt.left())
    return hunt.result()


class _Hunt:
    def __init__(self, script: Script, behaviour: Behaviour, narrow: Narrowing | None, deadline: float) -> None:
        self._behaviour, self._narrow, self._deadline = behaviour, narrow, deadline
        self._edits = mutants(behaviour.design)
        self._variants = Variants(behaviour.design, self._edits, sealer=None)
        self._equivalent: set[int] = set()
        self._exposed: set[int] = set()
        self._script, self._waves = script, self._expect(script)
        self.alive = set(range(len(self._edits)))
        self.alive -= self._kills(self._waves).keys()

    def left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def open(self) -> list[int]:
        """The living mutants of which nothing is known."""
        return sorted(self.alive - self._exposed)

    def offer(self, scenarios: Sequence[Scenario]) -> bool:
        """Keep as much of these as kills something new."""
        trial = self._script.plus(scenarios)
        known = len(self._script.scenarios)
        kills = self._kills(self._expect(trial))
        steps: dict[int, set[int]] = defaultdict(set)
        for index, step in map(trial.place, kills.values()):
            steps[index - known].add(step)
        if not kills:
            return False
        useful = [_shrunk(each, steps[index]) for index, each in enumerate(scenarios) if index in steps]
        # State that no reset clears is carried from one scenario to the next, so what came before may matter.
        whole = [*scenarios[: max(steps)], *useful[-1:]]
        for kept in (useful, whole):
            script = self._script.plus(kept)
            waves = self._expect(script)
            found = self._kills(waves).keys()
            if 10 * len(found) >= 9 * len(kills) or (kept is whole and found):
                self._script, self._waves = script, waves
                self.alive -= found
                return True
        return False

    def prove(self, seconds: float) -> None:
        numbers, face = self.open, self._script.interface
        if not numbers or seconds < 0.1 or not self._behaviour.circuit:
            return
        clocks = [clock.name for clock in face.clocks]
        resets = [f"{'' if reset.active else '!'}{reset.name}" for reset in face.resets] if clocks else None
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
            self.offer(sorted(tests.values(), key=lambda each: -each.steps))

    def result(self) -> Strengthened:
        total, alive = len(self._edits), sorted(self.alive)
        killed = total - len(alive) - len(self._equivalent)
        strength = Strength(total, killed, len(self._equivalent), len(alive) - len(self.open), len(self.open))
        diffs = tuple(self._edits[number].describe(self._behaviour.design) for number in alive)
        return Strengthened(self._script, self._waves, strength, diffs)

    def _expect(self, script: Script) -> Waves:
        promised = self._behaviour.promised(script)
        return script.restricted(self._narrow(promised) if self._narrow else promised)

    def _kills(self, waves: Waves) -> dict[int, int]:
        """The step that kills each living mutant. Those that need a simulator are run while there is time."""
        in_lanes = {each for each in self.alive if self._variants.in_lanes((each,), waves.clocks)}
        slow = sorted(self.alive - in_lanes)
        random.Random(0).shuffle(slow)
        size, found = 2 * cores(), dict[int, int]()
        batches = (slow[start : start + size] for start in range(0, len(slow), size))
        for batch in itertools.chain([sorted(in_lanes)], itertools.takewhile(lambda _: self.left() > 0, batches)):
            steps = self._variants.first_mismatches(waves, [(each,) for each in batch])
            found |= {number: step for number, step in zip(batch, steps, strict=True) if step is not None}
        return found


def _shrunk(whole: Scenario, kills: set[int]) -> Scenario:
    """Up to the end of the cycle of its last kill."""
    short = whole.cut((max(kills) // CYCLE + 1) * CYCLE)
    if short.steps <= _MOST_CHECKED:
        return short
    near = {step for kill in kills for step in range(max(0, kill - 2 * CYCLE), min(short.steps, kill + 2 * CYCLE))}
    return structs.replace(short, watched=frozenset(near))
