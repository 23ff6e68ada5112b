"""One long trace that is extended, from wherever it stands, to the nearest goal that it has not met."""

import copy
import time
from collections.abc import Sequence

from ...formal.portfolio import search
from ...formal.simulation import random_inputs
from ...formal.transition_system import TransitionSystem, Witness
from ...netlist.logic import TRUE, Copy
from ...sim import Waves

_MAX_STEPS = 60_000


class Walk:
    def __init__(self, problem: TransitionSystem, goals: Sequence[int]) -> None:
        self._problem, self._open = problem, list(goals)
        self._trace: Witness = []
        self._state: set[int] = set()
        """The registers that are set."""

    @property
    def waves(self) -> Waves:
        return self._problem.waves(self._trace)

    def wander(self, steps: int) -> None:
        """Random inputs, which meet most goals far sooner than a search does."""
        self._follow(random_inputs(self._problem, TRUE, steps))

    def seek(self, goals: Sequence[int], seconds: float) -> None:
        """Go on until each of these is met, is proved out of reach from here, or time is up."""
        deadline, wanted = time.monotonic() + seconds, set(goals)
        while len(self._trace) < _MAX_STEPS and time.monotonic() < deadline:
            problem, rebase = self._from_here()
            problem.bad = problem.logic.some(rebase(each) for each in self._open if each in wanted)
            if not (trace := search(problem, deadline).witness):
                return
            self._follow(trace)

    def _from_here(self) -> tuple[TransitionSystem, Copy]:
        """The problem that starts in the present state. Registers start clear, so those that are set are inverted."""
        problem = copy.copy(self._problem)
        rebase = Copy(problem.logic, {each: each ^ 1 for each in self._state})
        problem.registers = {each: rebase(new) ^ (each in self._state) for each, new in problem.registers.items()}
        return problem, rebase

    def _follow(self, trace: Witness) -> None:
        problem, rebase = self._from_here()
        columns = problem.watch([*rebase.all(self._open), *problem.registers.values()], trace)
        last = columns[len(self._open) :]
        self._state ^= {each for each, column in zip(problem.registers, last, strict=True) if column[-1]}
        self._open = [each for each, column in zip(self._open, columns, strict=False) if not any(column)]
        self._trace += trace
