"""Cone-of-influence reduction for variants: which selectors can reach an output, and the circuit without the rest."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import structs

from ..hdl.edits.selectors import SELECT
from ..sim import Waves
from .circuit import Circuit
from .logic import FALSE, Copy, Logic
from .simulation import Setting, first_mismatches
from .words import Bit, Word

_VARIES = 2
"""A literal's value is 0, 1, or else this or one more, so that `^ 1` inverts it."""
_WORTH_NARROWING = 1_000_000  # lanes times steps
_LONG = 6000


def first_departures(circuit: Circuit, waves: Waves, settings: Sequence[Setting]) -> list[int | None]:
    """As `first_mismatches`, but many single edits run in a circuit of only those that can still make a difference."""
    masks = [setting[SELECT] for setting in settings]
    if len(masks) * len(waves) < _WORTH_NARROWING or any(mask & mask - 1 for mask in masks):
        return first_mismatches(circuit, waves, settings)
    bits = [mask.bit_length() - 1 for mask in masks]
    alive = sorted(set(bits) - inert(circuit) - {-1})
    places, found = alive, dict[int, int | None]()
    for steps in (len(waves) // 10, len(waves)) if len(waves) > _LONG else (len(waves),):
        if alive:
            circuit = narrowed(circuit, places)
        lanes = [{SELECT: 0}, *({SELECT: 1 << place} for place in range(len(alive)))]
        found.update(zip([-1, *alive], first_mismatches(circuit, waves.window(0, steps), lanes), strict=True))
        places = [place for place, bit in enumerate(alive) if found[bit] is None]
        alive = [alive[place] for place in places]
    return [found.get(bit, found[-1]) for bit in bits]


def narrowed(circuit: Circuit, bits: Sequence[int]) -> Circuit:
    """The circuit with only these bits of `SELECT`, in this order, and without what only the others need."""
    logic, kept = Logic(), set(bits)
    selectors = circuit.inputs[SELECT]
    copy = Copy(circuit.logic, {bit[0]: FALSE for number, bit in enumerate(selectors) if number not in kept}, logic)

    def copied(word: Word) -> list[Bit]:
        return [(copy(one), copy(zero), copy(floats)) for one, zero, floats in word]

    inputs = {**circuit.inputs, SELECT: [selectors[number] for number in bits]}
    return structs.replace(
        circuit,
        logic=logic,
        inputs={name: copied(word) for name, word in inputs.items()},
        outputs={name: copied(word) for name, word in circuit.outputs.items()},
        unsettled=copy(circuit.unsettled),
        registers=copy.registers(circuit.registers),
        unset=(),
    )


def inert(circuit: Circuit) -> set[int]:
    """The bits of `SELECT` that can change no output under any input, such as those in a feature that is turned off.

    It gathers what is enough to fix the outputs of the original. Of a gate that a constant decides, that is only the
    constant. Whatever is not gathered cannot change anything that is.
    """
    gates, registers = circuit.logic.gates, circuit.registers
    selectors = [bit[0] >> 1 for bit in circuit.inputs[SELECT]]
    values, own = _constants(circuit, selectors), set(selectors)
    pending = [circuit.unsettled, *(rail for word in circuit.outputs.values() for bit in word for rail in bit)]
    needed = {0}
    while pending:
        if (node := pending.pop() >> 1) in needed:
            continue
        needed.add(node)
        if not (gate := gates[node]):
            pending.append(registers.get(2 * node, FALSE))
            continue
        select, high, low = gate
        choice, if_set, if_clear = [values[literal >> 1] ^ (literal & 1) for literal in gate]
        is_needless = choice >= _VARIES or select >> 1 in own or (high >> 1 in needed and low >> 1 in needed)
        if if_set == if_clear < _VARIES and is_needless:
            pending += (high, low)
        else:
            pending += gate if choice >= _VARIES else (select, high if choice else low)
    return {number for number, node in enumerate(selectors) if node not in needed}


def _constants(circuit: Circuit, selectors: Sequence[int]) -> list[int]:
    """Each node's value in the original, if it only ever has one. A register is clear until it is seen not to be."""
    gates, values = circuit.logic.gates, [_VARIES] * len(circuit.logic.gates)
    clear = {variable >> 1: new for variable, new in circuit.registers.items()}
    for node in (0, *selectors, *clear):
        values[node] = 0
    readers: dict[int, list[int]] = defaultdict(list)

    def value_of(select: int, high: int, low: int) -> int:
        choice, if_clear = values[select >> 1] ^ (select & 1), values[low >> 1] ^ (low & 1)
        if_set = values[high >> 1] ^ (high & 1)
        return if_clear if not choice else if_set if choice == 1 or if_set == if_clear else _VARIES

    for node, gate in enumerate(gates):
        if gate and (value := value_of(*gate)) < _VARIES:
            values[node] = value
            for literal in gate:
                readers[literal >> 1].append(node)
    for node, new in clear.items():
        readers[new >> 1].append(node)
    pending = list(clear)
    while pending:
        if values[node := pending.pop()] < _VARIES:
            value = value_of(*gate) if (gate := gates[node]) else values[clear[node] >> 1] ^ (clear[node] & 1)
            if value != values[node]:
                values[node] = _VARIES
                pending += readers.get(node, ())
    return values
