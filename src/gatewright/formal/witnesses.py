"""Shortening a witness, so that a counter-example is easy to read."""

import time

from ..netlist.lanes import Machine
from ..netlist.simulation import members
from .abc import Bmc
from .engine import Answer, Method
from .transition_system import TransitionSystem, Witness

_SECONDS = 3


def shortened(system: TransitionSystem, answer: Answer, deadline: float) -> Answer:
    """By BMC, which finds the shortest, or by cutting out cycles where BMC cannot reach."""
    assert answer.witness
    witness = answer.witness[-1:] if system.is_stateless(system.bad) else answer.witness
    if len(witness) > 2 and answer.method != Method.BMC:
        shorter = Bmc(system, len(witness) - 1).run(min(deadline, time.monotonic() + _SECONDS))
        if shorter.depth < len(witness) - 1:
            witness = shorter.witness or without_idle_cycles(system, witness, deadline)
    return Answer(answer.method, witness=witness, depth=len(witness))


def without_idle_cycles(system: TransitionSystem, witness: Witness, deadline: float) -> Witness:
    """Leave out runs of whole cycles, a different run in each lane, while that helps."""
    variables = system.variables
    machine = Machine(system.logic, system.registers, [system.bad], varied=variables)
    deadline = min(deadline, time.monotonic() + _SECONDS)
    while time.monotonic() < deadline:
        steps = len(witness)
        sizes = [size for size in dict.fromkeys(2 * (steps >> shift) for shift in range(2, 20)) if size]
        if not sizes:
            break
        cuts = [(start, size) for size in sizes for start in range(0, steps - size, max(1, (steps - size) // 48))]
        columns = {variable: [0] * steps for variable in variables}
        for size in sizes:
            starts, kept, moved = {}, 0, 0
            for lane, cut in enumerate(cuts):
                if cut[1] == size:
                    starts[cut[0]], kept = 1 << lane, kept | 1 << lane
            for step in range(steps - size):
                moved |= starts.get(step, 0)
                for variable in witness[step]:
                    columns[variable][step] |= kept & ~moved
                for variable in witness[step + size]:
                    columns[variable][step] |= moved
        (raised,) = machine.run(len(cuts), steps - 1, varied=list(columns.values()))
        last = next((step for step, mask in enumerate(raised) if mask), None)
        if last is None:
            break
        start, size = cuts[next(members(raised[last]))]
        witness = [*witness[:start], *witness[start + size :], *[set[int]()] * size][: last + 1]
    return witness
