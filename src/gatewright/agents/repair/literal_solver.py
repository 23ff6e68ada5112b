"""Repairs a wrong constant: a SAT solver picks the literal and its new value, and simulation scores the result."""

import time
from collections.abc import Collection, Iterator, Sequence

from ...formal.abc import prover
from ...formal.transition_system import TransitionSystem
from ...hdl import Direction, Interface, Port
from ...hdl.edits import Hole, holes
from ...hdl.edits.selectors import FREE, SELECT
from ...netlist import Circuit, first_mismatches, mismatches
from ...netlist.logic import FALSE, TRUE, Copy
from ...netlist.variants import Variants
from ...netlist.words import HIGH, Bit, Words, X, Z, binary
from ...sim import Waves
from .edit_scoring import Outcome, gain
from .oracle import Draft, Oracle

_MOST_HOLES = 60
_MOST_GATES = 400_000
_ROUNDS = 12
_BITS = {"0": binary(FALSE), "1": HIGH, "x": X, "z": Z}


def literals(oracle: Oracle, draft: Draft, wrong: Collection[str]) -> list[Outcome]:
    """New values for one literal or parameter that meet the expected values, or meet them for longer."""
    found = sorted(holes(draft.design, FREE, oracle.paths, wrong), key=lambda hole: hole.written.cost)[:_MOST_HOLES]
    uses = list(dict.fromkeys(use for hole in found for use in hole.uses))
    if not uses:
        return []
    variants = Variants(draft.design, uses, oracle.seal, free=max(hole.width for hole in found))
    for test in oracle.tests:
        circuit = variants.circuit(test.clocks)
        if isinstance(circuit, Circuit) and first_mismatches(circuit, test, [{}])[0] is not None:
            choices = {hole: tuple(map(uses.index, hole.uses)) for hole in found}
            selects = {
                hole: sum(1 << number for number in choice)
                for hole, choice in choices.items()
                if variants.selects(choice)
            }
            return list(_Solver(oracle, circuit, test, selects).outcomes()) if selects else []
    return []


class _Solver:
    """The circuit unrolled under a test, as far as is needed, with only the choice of hole and its value unknown."""

    def __init__(self, oracle: Oracle, circuit: Circuit, test: Waves, selects: dict[Hole, int]) -> None:
        self._oracle, self._circuit, self._test, self._selects = oracle, circuit, test, selects
        ports = (Port("hole", Direction.INPUT, len(selects)), Port("value", Direction.INPUT, len(circuit.inputs[FREE])))
        self._system = TransitionSystem(Interface("", ports), reset=False)
        logic, free = self._system.logic, self._system.free
        self._chosen, earlier = {}, FALSE
        for hole, variable in zip(selects, free["hole"], strict=True):  # the first that is set
            self._chosen[hole], earlier = logic.both(variable, earlier ^ 1), logic.either(earlier, variable)
        self._constants = {bit[0]: value for bit, value in zip(circuit.inputs[FREE], free["value"], strict=True)}
        for number, bit in enumerate(circuit.inputs[SELECT]):
            self._constants[bit[0]] = logic.some(self._chosen[hole] for hole in selects if selects[hole] >> number & 1)
        watched = [rail for name in test.expected for bit in circuit.outputs.get(name, ()) for rail in bit]
        needed = circuit.logic.cone(watched, circuit.registers)
        self._state = {2 * node: FALSE for node in needed if 2 * node in circuit.registers}
        self._met = [TRUE]
        """For each number of steps, whether all of them are as expected."""

    def _unroll(self, steps: int) -> bool:
        circuit, test, logic = self._circuit, self._test, self._system.logic
        while (step := len(self._met) - 1) < steps:
            if len(logic.gates) > _MOST_GATES or self._oracle.left < 0:
                return False
            values = self._constants | self._state
            for name, word in ((name, word) for name, word in circuit.inputs.items() if name not in (SELECT, FREE)):
                given = _word(test.inputs[name][step] if name in test.inputs else "z" * len(word))
                values |= {
                    old: new
                    for bits in zip(word, given, strict=True)
                    for old, new in zip(*bits, strict=True)
                    if old != FALSE
                }
            copy, met = Copy(circuit.logic, values, logic), self._met[-1]
            for name, column in test.expected.items():
                if column[step].strip("x") and len(word := circuit.outputs.get(name, ())) == len(column[step]):
                    actual = [(copy(one), copy(zero), copy(floats)) for one, zero, floats in word]
                    met = logic.both(met, Words(logic).violates(actual, _word(column[step])) ^ 1)
            self._met.append(met)
            self._state = {register: copy(circuit.registers[register]) for register in self._state}
        return True

    def _solution(self, steps: int) -> tuple[Hole, int] | None:
        system = self._system
        if not self._unroll(steps) or self._met[steps] == FALSE:
            return None
        system.bad = self._met[steps]
        deadline = time.monotonic() + max(0.1, min(3, self._oracle.left))
        if not (trace := prover(system).run(deadline).witness):
            return None
        for hole, variable in zip(self._selects, system.free["hole"], strict=True):
            if variable in trace[-1]:
                bits = enumerate(system.free["value"][: hole.width])
                return hole, sum(1 << bit for bit, free_bit in bits if free_bit in trace[-1])
        return None

    def _wrong(self, hole: Hole, values: Sequence[int]) -> list[int]:
        steps = mismatches(self._circuit, self._test, [{SELECT: self._selects[hole], FREE: value} for value in values])
        return [sum((lanes >> lane & 1) << step for step, lanes in enumerate(steps)) for lane in range(len(values))]

    def outcomes(self) -> Iterator[Outcome]:
        first = next(iter(self._selects))
        (before,) = (wrong,) = self._wrong(first, [first.value])
        for _ in range(_ROUNDS):
            reached = (wrong & -wrong).bit_length()
            further = min(len(self._test), reached + 24)
            if not (found := self._solution(further) or (wrong == before and self._solution(reached))):
                return
            hole, value = found
            values = _plainer(hole, value)
            masks = self._wrong(hole, values)
            for nearby, mask in zip(values, masks, strict=True):
                edit = hole.filled(nearby)
                yield Outcome((edit,), edit.cost + values.index(nearby) / 100, 1, mask, gain(before, mask))
            if 0 in masks:
                return
            wrong = masks[values.index(value)]


def _word(digits: str) -> list[Bit]:
    return [_BITS[digit] for digit in reversed(digits)]


def _plainer(hole: Hole, value: int) -> list[int]:
    """A value and those near it that a person would sooner write, the plainest first. The tests may allow several."""
    near = {value, value - 1, value + 1, *(value ^ 1 << bit for bit in range(hole.width))}
    for bits in range(1, hole.width):
        near |= {value % (1 << bits), value % (1 << bits) | hole.value >> bits << bits, value >> bits << bits}
    near |= {round(value, -digits) for digits in (1, 2, 3)}
    allowed = (other for other in near if 0 <= other < 1 << hole.width and other != hole.value)
    return sorted(allowed, key=lambda other: ((other ^ hole.value).bit_count(), other))
