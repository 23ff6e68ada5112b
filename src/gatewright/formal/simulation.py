"""The engines that simulate a transition system bit-parallel: with random inputs, or with every input."""

import copy
import random
import time
from collections.abc import Sequence

from ..netlist.lanes import Machine
from ..netlist.logic import TRUE
from ..netlist.simulation import members
from ..netlist.stimulus import RESET_STEPS, random_stimulus
from .engine import Answer, Engine, Method
from .transition_system import TransitionSystem, Witness

_LANE_BITS, _STEP_BITS = 12, 12
_REVISITING_STEPS, _FREE_BITS = 200, 4
_GATE_LANES_A_SECOND = 1e11
"""What one core does at the least, to judge whether every input can be tried."""


class RandomSimulator:
    """Random values for a system's variables, and the lanes in which they set each of some literals."""

    def __init__(self, system: TransitionSystem, literals: list[int]) -> None:
        self._system, self._seed = system, 0
        self._clocks = {system.free[clock.name][0]: b"" for clock in system.interface.clocks}
        self._varied: dict[int, Sequence[int]] = {
            variable: () for variable in system.variables if variable not in self._clocks
        }
        clocks = list(self._clocks)
        self._machine = Machine(
            system.logic, system.registers, literals, shared=clocks, varied=[*self._varied], clocks=clocks
        )

    def run(self, lanes: int, steps: int) -> list[list[int]]:
        """With new values each time."""
        system, varied = self._system, self._varied
        stimulus = random_stimulus(system.interface, steps, lanes, self._seed, system.fields)
        self._seed += 1
        self._clocks |= {system.free[name][0]: levels for name, levels in stimulus.clocks.items()}
        varied |= {system.released[name]: column for name, column in stimulus.released.items()}
        for name, bits in stimulus.inputs.items():
            varied |= zip(system.free[name], bits, strict=True)
        for reset in system.interface.resets:  # the system forces it if it must, so some lanes can start without
            column, some = varied[system.free[reset.name][0]], (1 << lanes // 4) - 1 << lanes // 2
            varied[system.free[reset.name][0]] = [
                *(mask ^ some for mask in column[:RESET_STEPS]),
                *column[RESET_STEPS:],
            ]
        return self._machine.run(lanes, steps, shared=list(self._clocks.values()), varied=list(varied.values()))

    def at(self, step: int, mask: int) -> set[int]:
        """The variables that the last run set, in the first of these lanes."""
        found = {variable for variable, column in self._varied.items() if column[step] & mask & -mask}
        return found | {clock for clock, levels in self._clocks.items() if levels[step]}


def random_inputs(system: TransitionSystem, allowed: int, steps: int) -> Witness:
    """Random steps that each set `allowed`, which may depend on the past. There may be fewer than were asked for."""
    if not system.is_stateless(allowed):
        lanes = RandomSimulator(system, [system.ever(allowed ^ 1) ^ 1])
        lawful = [mask for mask in lanes.run(4096, steps)[0] if mask]
        return [lanes.at(step, lawful[-1]) for step in range(len(lawful))]
    lanes = RandomSimulator(system, [allowed])
    return [
        lanes.at(step, mask) for step, mask in enumerate(lanes.run(1 if allowed == TRUE else 4096, steps)[0]) if mask
    ]


def revisiting(system: TransitionSystem, steps: Witness) -> Witness:
    """The steps with each wide input kept to a few values, which ports of one width share.

    A large memory then reads what it has written, at addresses that differ in their first, last and other bits.
    """
    draw, narrowed = random.Random(0), [set(step) for step in steps]
    for start in range(0, len(steps), _REVISITING_STEPS):
        fixed: dict[int, dict[int, bool]] = {}
        for word in system.free.values():
            if len(word) > _FREE_BITS and len(word) not in fixed:
                ends = draw.choice([[0, 1], [len(word) - 2, len(word) - 1]])
                free = {*ends, *draw.sample(range(len(word)), _FREE_BITS - len(ends))}
                fixed[len(word)] = {place: draw.random() < 0.5 for place in range(len(word)) if place not in free}
            levels = {word[place]: level for place, level in fixed.get(len(word), {}).items()}
            for step in narrowed[start : start + _REVISITING_STEPS]:
                step.difference_update(levels)
                step |= {variable for variable, level in levels.items() if level}
    return narrowed


class RandomSimulation(Engine):
    """One batch of random inputs, different in each run. It can only refute."""

    method = Method.RANDOM

    def __init__(self, system: TransitionSystem) -> None:
        super().__init__(system)
        self._simulator = RandomSimulator(system, [system.bad])
        self._lanes, self._steps = 1024, 64

    def sized(self, lanes: int, steps: int) -> "RandomSimulation":
        """The same engine with another size of batch. The two share their compiled simulator and their seeds."""
        engine = copy.copy(self)
        engine._lanes, engine._steps = lanes, steps
        return engine

    def _solve(self, deadline: float) -> Answer:
        for last, mask in enumerate(self._simulator.run(self._lanes, self._steps)[0]):
            if mask:
                return Answer(self.method, witness=[self._simulator.at(step, mask) for step in range(last + 1)])
        return Answer(self.method)


class ExhaustiveSimulation(Engine):
    """Every value of the inputs in `cone`, the cone of influence of a `bad` signal that depends on no register."""

    method = Method.EXHAUSTIVE

    def __init__(self, system: TransitionSystem, cone: Sequence[int]) -> None:
        super().__init__(system)
        self._support = [2 * node for node in cone if system.logic.gates[node] is None]
        self.is_one_step = len(self._support) <= _LANE_BITS
        self.estimated_seconds = (1 << min(len(self._support), 99)) * len(cone) / _GATE_LANES_A_SECOND

    def _solve(self, deadline: float) -> Answer:
        """Some variables count across the lanes, some along the steps, and the rest from one run to the next."""
        system, support = self.system, self._support
        across, along = support[:_LANE_BITS], support[_LANE_BITS : _LANE_BITS + _STEP_BITS]
        beyond = support[len(across) + len(along) :]
        lanes, steps = 1 << len(across), 1 << len(along)
        full = (1 << lanes) - 1
        patterns = [full // ((1 << (1 << place)) + 1) << (1 << place) for place in range(len(across))]
        counter = [bytes(step >> place & 1 for step in range(steps)) for place in range(len(along))]
        machine = Machine(system.logic, {}, [system.bad], shared=along, fixed=across + beyond)
        for turn in range(1 << len(beyond)):
            if turn and time.monotonic() > deadline:
                return Answer(self.method)
            levels = [full * (turn >> place & 1) for place in range(len(beyond))]
            for step, mask in enumerate(machine.run(lanes, steps, shared=counter, fixed=patterns + levels)[0]):
                if mask:
                    number = next(members(mask)) + lanes * (step + steps * turn)
                    return Answer(self.method, witness=[{support[place] for place in members(number)}])
        return Answer(self.method, proved=True)
