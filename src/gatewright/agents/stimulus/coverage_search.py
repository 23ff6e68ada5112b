"""Builds one long input sequence, by model checking from its final state to the nearest uncovered point."""

import copy
import time
from collections.abc import Sequence

from ...formal.portfolio import search
from ...formal.simulation import random_inputs
from ...formal.transition_system import TransitionSystem, Witness
from ...netlist.logic import TRUE, Copy
from ...sim import Waves

_MAX_STEPS = 60_000


class CoverageSearch:
    def __init__(self, system: TransitionSystem, goals: Sequence[int]) -> None:
        self._system, self._uncovered = system, list(goals)
        self._trace: Witness = []
        self._state: set[int] = set()
        """The registers that are set."""

    @property
    def waves(self) -> Waves:
        return self._system.waves(self._trace)

    def apply_random(self, steps: int) -> None:
        """Random inputs reach most coverage points far sooner than a search does."""
        self._follow(random_inputs(self._system, TRUE, steps))

    def reach(self, goals: Sequence[int], seconds: float) -> None:
        """Extend the sequence until each goal is covered or proved unreachable from here, or time is up."""
        deadline, wanted = time.monotonic() + seconds, set(goals)
        while len(self._trace) < _MAX_STEPS and time.monotonic() < deadline:
            system, rebase = self._from_here()
            system.bad = system.logic.some(rebase(goal) for goal in self._uncovered if goal in wanted)
            if not (trace := search(system, deadline).witness):
                return
            self._follow(trace)

    def _from_here(self) -> tuple[TransitionSystem, Copy]:
        """The system that starts in the present state. Registers start clear, so those that are set are inverted."""
        system = copy.copy(self._system)
        rebase = Copy(system.logic, {register: register ^ 1 for register in self._state})
        system.registers = {
            register: rebase(new) ^ (register in self._state) for register, new in system.registers.items()
        }
        return system, rebase

    def _follow(self, trace: Witness) -> None:
        system, rebase = self._from_here()
        columns = system.watch([*rebase.all(self._uncovered), *system.registers.values()], trace)
        last = columns[len(self._uncovered) :]
        self._state ^= {register for register, column in zip(system.registers, last, strict=True) if column[-1]}
        self._uncovered = [goal for goal, column in zip(self._uncovered, columns, strict=False) if not any(column)]
        self._trace += trace
