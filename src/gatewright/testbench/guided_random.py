"""Coverage-guided random stimulus, for designs such as a processor that traps on most plain random inputs."""

import random
import time
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..formal.transition_system import TransitionSystem, Witness
from ..hdl import Interface
from ..netlist import Circuit, random_stimulus
from ..netlist.kernel import kernel
from ..netlist.lanes import Machine
from ..netlist.logic import FALSE, TRUE, Copy
from ..netlist.stimulus import RESET_STEPS
from ..netlist.words import binary
from .golden import POWER
from .plan import Scenario, scenario

_LANES, _LEG = 512, 16
_MOST_WATCHED = 700


def guided_walk(circuit: Circuit, powered: Circuit | None, interface: Interface, legs: int, seconds: float) -> Scenario:
    """Each leg is the best of many random ones from where the last ended: it sets the bits that were set least often.

    `powered` is the circuit from a power-up with no X. Legs on which it differs cannot be checked, so they lose.
    """
    deadline = time.monotonic() + seconds
    problem = TransitionSystem(interface, reset=True)
    outputs, _ = problem.add(circuit)
    own, depends_on_power_up = list(problem.registers), FALSE
    if powered:
        first = [binary(bit) for bit in random.Random(0).choices((FALSE, TRUE), k=len(powered.inputs[POWER]))]
        twin, _ = problem.add(powered, problem.inputs | {POWER: first})
        depends_on_power_up = problem.logic.some(
            [problem.words.violates(twin[name], outputs[name]) for name in outputs]
        )
    logic, registers = problem.logic, dict(problem.registers)
    readers = Counter(operand & ~1 for node in logic.cone(registers.values()) for operand in logic.gates[node] or ())
    watched = sorted(own, key=lambda register: -readers[register])[:_MOST_WATCHED]  # control, more than data
    # Registers start clear, so a machine that starts anywhere keeps each as its difference from a constant input.
    starts = {register: logic.variable() for register in registers}
    rebased = Copy(logic, {register: logic.differ(register, start) for register, start in starts.items()})
    following = {register: rebased(new) for register, new in registers.items()}
    moved = {register: logic.differ(new, starts[register]) for register, new in following.items()}
    clocks = [problem.free[clock.name][0] for clock in interface.clocks]
    free, fixed = [variable for variable in problem.variables if variable not in clocks], list(starts.values())
    candidates = Machine(
        logic,
        moved,
        [rebased(depends_on_power_up), *map(following.__getitem__, watched)],
        shared=clocks,
        varied=free,
        fixed=fixed,
        clocks=clocks,
    )
    walker = Machine(logic, moved, list(following.values()), shared=clocks + free, fixed=fixed, clocks=clocks)

    state, counts, everyone = dict.fromkeys(registers, 0), np.zeros(len(watched)), (1 << _LANES) - 1
    trace: Witness = []
    kernel()  # no one leg is worth loading it for, but all of them are
    for leg in range(legs):
        ticks, columns = _draw(problem, free, leg)
        lost, *seen = candidates.run(_LANES, _LEG, ticks, columns, [everyone * bit for bit in state.values()])
        rises = _matrix(
            _rises(everyone * state[register], column) for register, column in zip(watched, seen, strict=True)
        )
        novelty = ((1 + counts[:, None]) ** -2 * rises).sum(axis=0)
        lane = int(np.argmax(novelty - len(watched) * _matrix(lost).sum(axis=0, dtype=int)))
        counts += rises[:, lane]
        inputs = ticks + [bytes(mask >> lane & 1 for mask in column) for column in columns]
        ended = walker.run(1, _LEG, inputs, fixed=list(state.values()))
        state = {register: column[-1] for register, column in zip(registers, ended, strict=True)}
        trace += [
            {variable for variable, bit in zip(clocks + free, row, strict=True) if bit}
            for row in zip(*inputs, strict=True)
        ]
        if time.monotonic() > deadline:
            break
    return scenario("a walk towards seldom seen states", problem.waves(trace))


def _draw(problem: TransitionSystem, free: Sequence[int], seed: int) -> tuple[list[bytes], list[Sequence[int]]]:
    """A leg's clocks and other inputs, without the reset that random stimulus starts with."""
    stimulus = random_stimulus(problem.interface, RESET_STEPS + _LEG, _LANES, seed)
    columns = {problem.released[name]: column for name, column in stimulus.released.items()}
    for name, bits in stimulus.inputs.items():
        columns.update(zip(problem.free[name], bits, strict=True))
    return [clock[RESET_STEPS:] for clock in stimulus.clocks.values()], [
        columns[variable][RESET_STEPS:] for variable in free
    ]


def _rises(before: int, column: Sequence[int]) -> int:
    """The lanes in which a bit goes from clear to set."""
    found = 0
    for now in column:
        found, before = found | now & ~before, now
    return found


def _matrix(masks: Iterable[int]) -> NDArray[np.uint8]:
    """A row for each mask, and a column for each lane."""
    packed = np.frombuffer(b"".join(mask.to_bytes(_LANES // 8, "little") for mask in masks), np.uint8)
    return np.unpackbits(packed, bitorder="little").reshape(-1, _LANES)
