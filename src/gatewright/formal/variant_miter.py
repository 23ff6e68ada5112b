"""Miters of a design and its variants, which are chosen by selector inputs in one shared circuit."""

from collections.abc import Sequence

from msgspec import structs

from ..hdl import Direction, Interface, Port
from ..hdl.edits.selectors import SELECT
from ..netlist.circuit import Circuit
from ..netlist.lanes import Machine
from ..netlist.logic import FALSE
from ..netlist.words import Bit, Word, binary
from ..sim import Waves
from .transition_system import TransitionSystem, Witness

# No port has such a name.
_STATE, _NEXT = " state", " next"


def _plain(literals: Sequence[int]) -> Word:
    return [(literal, FALSE, FALSE) for literal in literals]


class Miter:
    """A transition system that holds the original. `face` is the design's own interface, without the selector."""

    def __init__(self, circuit: Circuit, interface: Interface, reset: bool) -> None:
        self.system = TransitionSystem(interface, reset)
        self.width = len(circuit.inputs[SELECT])
        self._circuit = structs.replace(
            circuit,
            inputs={**circuit.inputs, SELECT: _plain([bit[0] for bit in circuit.inputs[SELECT]])},
            outputs={**circuit.outputs, _STATE: _plain(list(circuit.registers))},
        )
        self._wanted, self._restless = self._add(self._circuit, [FALSE] * self.width)
        self._state = self._wanted.pop(_STATE)
        self.twins: dict[int, int] = {}
        """Each register that `beside` added, and the original's."""

    def beside(self, selectors: Sequence[int]) -> tuple[int, int]:
        """Add a variant with its own registers. Whether its outputs are wrong, and whether its state differs."""
        outputs, unsettled = self._add(self._circuit, selectors)
        pairs = ((own[0], first[0]) for own, first in zip(outputs[_STATE], self._state, strict=True) if own != first)
        self.twins |= dict(pair for pair in pairs if all(literal in self.system.registers for literal in pair))
        return self._wrong(outputs, unsettled), self._apart(outputs[_STATE], self._state)

    def in_step(self, selectors: Sequence[int]) -> int:
        """Whether a variant, given the original's state, has wrong outputs or another next state.

        If that can never be, it is equivalent, and the proof needs no second set of registers.
        """
        whole = self._circuit
        step = structs.replace(
            whole,
            inputs={**whole.inputs, _STATE: whole.outputs[_STATE]},
            outputs={**whole.outputs, _NEXT: _plain(list(whole.registers.values()))},
            registers={},
        )
        (ours, _), (theirs, unsettled) = (
            self._add(step, setting, self._state) for setting in ([FALSE] * self.width, selectors)
        )
        return self.system.logic.either(self._wrong(theirs, unsettled), self._apart(ours[_NEXT], theirs[_NEXT]))

    def examples(self, witnesses: Sequence[Witness]) -> list[Waves]:
        """Each witness as waves that expect what the original does."""
        system, steps = self.system, max(map(len, witnesses), default=0)
        columns = {variable: [0] * steps for variable in system.variables}
        for lane, witness in enumerate(witnesses):
            for step, variables in enumerate(witness):
                for variable in variables:
                    columns[variable][step] |= 1 << lane
        words = (*system.inputs.values(), *self._wanted.values())
        watch = list(dict.fromkeys(rail for word in words for bit in word for rail in bit))
        machine = Machine(system.logic, system.registers, watch, varied=list(columns))
        seen = dict(zip(watch, machine.run(len(witnesses), steps, varied=list(columns.values())), strict=True))

        def column(word: Word, lane: int) -> list[str]:
            mask, length = 1 << lane, len(witnesses[lane])
            bits = (zip(seen[one][:length], seen[zero], seen[floats], strict=False) for one, zero, floats in word[::-1])
            digits = [
                ["1" if a & mask else "0" if b & mask else "z" if c & mask else "x" for a, b, c in bit] for bit in bits
            ]
            return list(map("".join, zip(*digits, strict=True)))

        return [
            Waves(
                {name: column(word, lane) for name, word in system.inputs.items()},
                tuple(clock.name for clock in system.interface.clocks),
                {name: column(word, lane) for name, word in self._wanted.items()},
            )
            for lane in range(len(witnesses))
        ]

    def _add(self, circuit: Circuit, selectors: Sequence[int], state: Word = ()) -> tuple[dict[str, list[Bit]], int]:
        return self.system.add(circuit, {**self.system.inputs, SELECT: _plain(selectors), _STATE: state})

    def _wrong(self, outputs: dict[str, list[Bit]], unsettled: int) -> int:
        faults = (self.system.words.violates(outputs[name], word) for name, word in self._wanted.items())
        return self.system.logic.some([self._restless, unsettled, *faults])

    def _apart(self, first: Word, second: Word) -> int:
        logic = self.system.logic
        return logic.some([logic.differ(a[0], b[0]) for a, b in zip(first, second, strict=True)])


def any_in_step(circuit: Circuit, interface: Interface, reset: bool) -> TransitionSystem:
    """Whether any one variant can leave the original's path. The input `SELECT` holds its number."""
    width = len(circuit.inputs[SELECT])
    port = Port(SELECT, Direction.INPUT, width.bit_length())
    miter = Miter(circuit, structs.replace(interface, ports=(*interface.ports, port)), reset)
    system = miter.system
    system.bad = miter.in_step(system.words.decode([binary(variable) for variable in system.free[SELECT]])[:width])
    return system
