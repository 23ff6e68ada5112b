"""Fills holes: a constant's new value, or the condition of a new guard or term. SAT proposes, and simulation scores."""

import itertools
import time
from collections.abc import Collection, Iterator, Mapping, Sequence

from ...formal.abc import prover
from ...formal.transition_system import TransitionSystem
from ...hdl import Direction, Interface, Port
from ...hdl.edits import Edit, Hole, holes
from ...hdl.edits.selectors import FREE, SELECT
from ...hdl.edits.templates import Template, templates
from ...netlist import Circuit, first_mismatches, mismatches
from ...netlist.logic import FALSE, TRUE, Copy
from ...netlist.variants import Variants
from ...netlist.words import HIGH, Bit, Words, X, Z, binary
from ...sim import Waves
from .oracle import Draft, Oracle
from .rank import Outcome, gain

_Open = Hole | Template
_MOST_TEMPLATES = 64
_MOST_HOLES = 60
_MOST_GATES = 400_000
_ROUNDS = 12
_BITS = {"0": binary(FALSE), "1": HIGH, "x": X, "z": Z}


def literals(oracle: Oracle, draft: Draft, wrong: Collection[str]) -> list[Outcome]:
    """New values for one literal or parameter that meet the expected values, or meet them for longer."""
    found = sorted(holes(draft.design, FREE, oracle.paths, wrong), key=lambda hole: hole.written.cost)[:_MOST_HOLES]
    return Synthesis(oracle, draft, found).solved()


def conditions(oracle: Oracle, draft: Draft, suspects: Sequence[Edit]) -> "Synthesis":
    """New guards, terms and assignments at the suspects' sites."""
    each = (templates(draft.design, [suspect], FREE) for suspect in suspects)
    found = (template for row in itertools.zip_longest(*each) for template in row if template)
    return Synthesis(oracle, draft, list({template.uses: template for template in found}.values())[:_MOST_TEMPLATES])


class Synthesis:
    """One circuit that holds all the holes, each behind its selector."""

    def __init__(self, oracle: Oracle, draft: Draft, found: Sequence[_Open]) -> None:
        self._oracle, self._holes = oracle, found
        self._uses = list(dict.fromkeys(use for hole in found for use in hole.uses))
        self._variants = Variants(draft.design, self._uses, oracle.seal, max((hole.width for hole in found), default=0))

    def _selects(self) -> dict[_Open, int]:
        choices = {hole: tuple(map(self._uses.index, hole.uses)) for hole in self._holes}
        usable = ((hole, choice) for hole, choice in choices.items() if self._variants.selects(choice))
        return {hole: sum(1 << number for number in choice) for hole, choice in usable}

    def _circuits(self) -> Iterator[tuple[Circuit, Waves]]:
        for test in self._oracle.tests if self._uses else ():
            is_built = self._oracle.builds_in_time(self._variants, test.clocks)
            if is_built and isinstance(circuit := self._variants.circuit(test.clocks), Circuit):
                yield circuit, test

    def enumerated(self) -> list[Outcome]:
        """Every condition of one or two literals that meets the tests. Lanes find them all, and so their rivals too."""
        circuits = list(self._circuits())
        alive = [
            (hole, select, mask)
            for hole, select in (self._selects() if circuits else {}).items()
            if isinstance(hole, Template)
            for count in (1, 2)
            for mask in hole.masks(count)
        ]
        for circuit, test in circuits:
            wrong = first_mismatches(circuit, test, [{SELECT: select, FREE: mask} for _, select, mask in alive])
            alive = [option for option, step in zip(alive, wrong, strict=True) if step is None]
        return [Outcome((edit,), edit.cost, 1, 0) for edit in (hole.filled(mask) for hole, _, mask in alive)]

    def solved(self) -> list[Outcome]:
        """Values that meet the first failing test, or meet it for longer."""
        for circuit, test in self._circuits():
            if first_mismatches(circuit, test, [{}])[0] is not None and (selects := self._selects()):
                return list(_Solver(self._oracle, circuit, test, selects).outcomes())
        return []


class _Solver:
    """The circuit unrolled under a test, as far as is needed, with only the choice of hole and its value unknown."""

    def __init__(self, oracle: Oracle, circuit: Circuit, test: Waves, selects: Mapping[_Open, int]) -> None:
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

    def _solution(self, steps: int) -> tuple[_Open, int] | None:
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

    def _wrong(self, select: int, values: Sequence[int]) -> list[int]:
        steps = mismatches(self._circuit, self._test, [{SELECT: select, FREE: value} for value in values])
        return [sum((lanes >> lane & 1) << step for step, lanes in enumerate(steps)) for lane in range(len(values))]

    def outcomes(self) -> Iterator[Outcome]:
        (before,) = (wrong,) = self._wrong(0, [0])
        for _ in range(_ROUNDS):
            reached = (wrong & -wrong).bit_length()
            further = min(len(self._test), reached + 24)
            if not (found := self._solution(further) or (wrong == before and self._solution(reached))):
                return
            hole, value = found
            values = hole.plainer(value)
            wrong, *masks = self._wrong(self._selects[hole], [value, *values])
            for rank, (nearby, mask) in enumerate(zip(values, masks, strict=True)):
                if not mask or isinstance(hole, Hole):  # a condition that only fits for a while is noise
                    edit = hole.filled(nearby)
                    yield Outcome((edit,), edit.cost + min(rank, 100) / 100, 1, mask, gain(before, mask))
            if 0 in (wrong, *masks):
                return


def _word(digits: str) -> list[Bit]:
    return [_BITS[digit] for digit in reversed(digits)]
