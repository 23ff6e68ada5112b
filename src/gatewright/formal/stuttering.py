"""A transition system with a clock edge in every step, for proofs about retimed registers.

Clocks are free inputs, so a system can wait between two edges for as long as it likes. No depth of induction then sees
a value pass through a pipeline, and no register can be moved across logic. A step that changes no register leads to no
new state, so it can give way to an edge, and that loses nothing.
"""

from collections import defaultdict

from ..hdl import Interface
from ..netlist.logic import FALSE, TRUE, Copy
from .transition_system import TransitionSystem

_PHASES = ((FALSE, FALSE), (TRUE, TRUE), (TRUE, FALSE))
"""A clock's level before and after each kind of step that is not its active edge."""


def without_stuttering(source: TransitionSystem) -> TransitionSystem | None:
    """A system in which `bad` is reachable if it is in `source`, and perhaps if it is not. None without one clock."""
    if len(source.interface.clocks) != 1:
        return None
    (clock,) = source.interface.clocks
    system = _Sampled(source, source.free[clock.name][0] ^ (not clock.rising and clock.falling))
    logic, (before, now) = system.logic, system.clock_levels
    moves = FALSE
    for old, new in _PHASES:
        step = system.step(TRUE, old, new)
        changes = logic.some(logic.differ(step(following), own) for own, following in system.state.items())
        moves = logic.either(moves, logic.every([before ^ old ^ 1, now ^ new ^ 1, changes]))
    is_idle = logic.both(system.started, moves ^ 1)
    step = system.step(system.started, logic.both(is_idle ^ 1, before), logic.either(is_idle, now))
    system.registers |= {own: step(following) for own, following in system.state.items()}
    system.bad = system.step(system.started, before, now)(source.bad)
    system.free = {"": [*system.present.values(), *system.past.values()]}
    return system


class _Sampled(TransitionSystem):
    """The state of `source`, in which what an input was a step ago is one more free input."""

    def __init__(self, source: TransitionSystem, clock: int) -> None:
        super().__init__(Interface("", ()), reset=False)
        self._source, self._clock, new = source, clock, self.logic.variable
        self.started = self.before(TRUE)
        self.present = {variable: new() for variable in source.variables}
        self.past: dict[int, int] = defaultdict(new)
        self.clock_levels = self.past[clock & ~1] ^ (clock & 1), self.present[clock & ~1] ^ (clock & 1)
        self.state: dict[int, int] = {}
        """Each register here, and the literal of `source` that it takes."""
        self._kept: dict[int, int] = {}
        self._followers: dict[int, tuple[int, int, int]] = {}
        """Registers that take an input, or its AND with a condition: the input, the condition, and an inversion."""
        for register in (2 * node for node in source.logic.cone([source.bad], source.registers)):
            if register in source.registers:
                self._classify(register, source.registers[register])

    def _classify(self, register: int, following: int) -> None:
        first, second, low = self._source.logic.gates[following >> 1] or (following & ~1, TRUE, FALSE)
        sampled, condition = (first, second) if first & ~1 in self.present else (second, first)
        if following == TRUE:
            self._followers[register] = TRUE, TRUE, 0
        elif low == FALSE and sampled & ~1 in self.present:
            self._followers[register] = sampled, TRUE if condition == TRUE else self._keep(condition), following & 1
        else:
            self._kept[register] = self._keep(following)

    def _keep(self, following: int) -> int:
        self.state[register := self.logic.variable()] = following
        return register

    def step(self, started: int, old: int, new: int) -> Copy:
        """The logic of `source` while its clock goes from the level `old` to `new`."""
        logic, clock, flip = self.logic, self._clock & ~1, self._clock & 1
        values = self.present | self._kept | {clock: new ^ flip}
        for register, (sampled, condition, inversion) in self._followers.items():
            level = TRUE if sampled == TRUE else old ^ flip if sampled & ~1 == clock else self.past[sampled & ~1]
            level ^= sampled > TRUE and sampled & 1
            values[register] = logic.both(started, logic.both(level, condition) ^ inversion)
        return Copy(self._source.logic, values, logic)
