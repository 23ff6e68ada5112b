"""PDR proves one of each set of symmetric bits, so a bit that is only nearly symmetric must keep its own proof."""

import random
import time

from gatewright.formal.abc import Bmc, Pdr
from gatewright.formal.transition_system import TransitionSystem
from gatewright.hdl import Direction, Interface, Port

BITS = 3


def sliced_system(seed):
    """Copies of one random slice, which is safe or not. In one copy, one operand is inverted or comes from another."""
    generator = random.Random(seed)
    ports = (Port("data", Direction.INPUT, BITS), Port("enable", Direction.INPUT, 1))
    system = TransitionSystem(Interface("", ports), reset=False)
    logic, (enable,) = system.logic, system.free["enable"]
    slices = [[enable, data, *(logic.variable() for _ in range(3))] for data in system.free["data"]]
    operands = [(generator.randrange(5), generator.getrandbits(1)) for _ in range(9)]
    operands += [(2 + number, generator.getrandbits(1)) for number in range(3)]
    odd_slice, odd_operand, faults = generator.randrange(BITS), generator.randrange(12), []
    for number, own in enumerate(slices):
        read = [own[place] ^ inverted for place, inverted in operands]
        if number == odd_slice:
            place, inverted = operands[odd_operand]
            read[odd_operand] = generator.choice([read[odd_operand] ^ 1, slices[number - 1][place] ^ inverted])
        system.registers |= {own[2 + at]: logic.mux(*read[3 * at : 3 * at + 3]) for at in range(3)}
        faults.append(logic.every(read[9:]))
    system.bad = logic.some(faults)
    return system


def test_pdr_agrees_with_bounded_model_checking_on_nearly_symmetric_systems():
    verdicts = set()
    for seed in range(16):
        system = sliced_system(seed)
        answer, bounded = (engine.run(time.monotonic() + 60) for engine in (Pdr(system), Bmc(system, 20)))
        assert (answer.proved, bool(answer.witness)) == (not bounded.witness, bool(bounded.witness)), seed
        assert answer.proved or system.watch([system.bad], answer.witness)[0][-1], seed
        verdicts.add(answer.proved)
    assert verdicts == {True, False}
