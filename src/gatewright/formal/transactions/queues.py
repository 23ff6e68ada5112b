"""A first-in, first-out queue as logic in a transition system."""

from collections.abc import Sequence

from ...netlist.logic import FALSE, TRUE
from ..transition_system import TransitionSystem


class Queue:
    """A shift register whose fill is a thermometer code, which keeps invariants short. With no width it counts."""

    def __init__(self, system: TransitionSystem, depth: int, width: int = 0) -> None:
        self._system = system
        self._filled = [system.logic.variable() for _ in range(depth)]
        self._slots = [[system.logic.variable() for _ in range(width)] for _ in range(depth)]
        self.any, self.full, self.head = self._filled[0], self._filled[-1], self._slots[0]

    def update(self, push: int, pop: int, clear: int, data: Sequence[int] = ()) -> None:
        """Defines the next state: `pop` or `clear` comes before `push`. Empty slots follow `data`."""
        logic, registers = self._system.logic, self._system.registers
        behind = zip([*self._filled[1:], FALSE], [*self._slots[1:], data], strict=True)
        ahead = TRUE
        for filled, slot, (next_filled, next_slot) in zip(self._filled, self._slots, behind, strict=True):
            kept = logic.both(clear ^ 1, logic.mux(pop, next_filled, filled))
            registers[filled] = logic.either(kept, logic.both(push, ahead))
            for bit, following, new in zip(slot, next_slot, data, strict=True):
                registers[bit] = logic.mux(kept, logic.mux(pop, following, bit), new)
            ahead = kept

    def pass_through(self, push: int, pop: int, clear: int, data: Sequence[int] = ()) -> int:
        """As `update`, but an entry may leave in the step in which it comes. Returns whether one is lost."""
        logic = self._system.logic
        stays = logic.every([push, clear ^ 1, logic.either(self.any, pop ^ 1)])
        self.update(stays, pop, clear, data)
        return logic.every([stays, self.full, pop ^ 1])
