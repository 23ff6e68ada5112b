"""A bit-level transition system: circuits under shared two-state inputs, and a `bad` signal to prove unreachable."""

from collections.abc import Mapping, Sequence

from ..hdl import Basis, Direction, Interface
from ..netlist.circuit import Circuit
from ..netlist.compared_constants import Field
from ..netlist.lanes import Machine
from ..netlist.logic import FALSE, TRUE, Copy, Logic
from ..netlist.words import Bit, Word, Words, Z, binary
from ..sim import Waves

Witness = list[set[int]]
"""An input sequence from power-up: for each step, the free variables that are 1."""


class TransitionSystem:
    """With `reset`, the established resets are active until every clock has had each edge that it is used for."""

    def __init__(self, interface: Interface, reset: bool) -> None:
        self.logic, self.interface = Logic(), interface
        self.words = Words(self.logic)
        self.registers: dict[int, int] = {}
        self.bad = FALSE
        """The literal that is set in a step that violates the property."""
        self.unset: list[tuple[int, int]] = []
        """`Circuit.unset`, of the first circuit that has any."""
        self.fields: Sequence[Field] = ()
        self.free = {port.name: [self.logic.variable() for _ in range(port.width)] for port in interface.inputs}
        self.released = {
            port.name: self.logic.variable() for port in interface.inputs if port.direction == Direction.INOUT
        }
        self._delayed: dict[int, int] = {}
        self.chosen: dict[str, Word] = {
            name: [self.words.pick(self.released.get(name, FALSE), Z, binary(variable)) for variable in variables]
            for name, variables in self.free.items()
        }
        """The inputs as the search chooses them."""
        self.resets = tuple(own for own in interface.resets if reset and own.is_established)
        """Those that every sequence starts by asserting."""
        self.resetting = self._resetting() if self.resets else FALSE
        self.inputs = self.chosen | {
            reset.name: [self.words.pick(self.resetting, binary(reset.active), self.chosen[reset.name][0])]
            for reset in self.resets
        }
        """The inputs as circuits get them."""

    @property
    def variables(self) -> list[int]:
        return [*(variable for word in self.free.values() for variable in word), *self.released.values()]

    def before(self, literal: int) -> int:
        """A literal's value in the step before, and clear in the first."""
        if literal > TRUE and literal & 1:  # so that a signal and its inverse need one register
            return self.logic.both(self.before(TRUE), self.before(literal ^ 1) ^ 1)
        if literal not in self._delayed and literal != FALSE:
            self._delayed[literal] = self.logic.variable()
            self.registers[self._delayed[literal]] = literal
        return self._delayed.get(literal, FALSE)

    def ever(self, literal: int) -> int:
        """Whether a literal is set in this step, or was in an earlier one."""
        if literal < 2:
            return literal
        seen = self.logic.variable()
        self.registers[seen] = self.logic.either(seen, literal)
        return self.registers[seen]

    def _resetting(self) -> int:
        clocks = [clock for clock in self.interface.clocks if clock.evidence != Basis.NAME]
        done = [] if clocks else [self.before(TRUE)]
        for clock in clocks:
            levels = [self.free[clock.name][0] ^ low for low, used in enumerate((clock.rising, clock.falling)) if used]
            done += [self.ever(self.logic.both(level, self.before(level ^ 1))) for level in levels]
        return self.logic.every(done) ^ 1

    def add(self, circuit: Circuit, inputs: Mapping[str, Word] | None = None) -> tuple[dict[str, list[Bit]], int]:
        """A circuit's outputs here, and whether it is unsettled."""
        values = {TRUE: TRUE}
        for name, word in circuit.inputs.items():
            for bits in zip(word, (inputs or self.inputs)[name], strict=True):
                # A constant has one variable for both of its rails.
                values |= {old: new for old, new in zip(*bits, strict=True) if old != FALSE and not old & 1}
        values |= {register: self.before(values[new]) for register, new in circuit.registers.items() if new in values}
        del values[TRUE]
        copy = Copy(circuit.logic, values, self.logic)
        outputs = {name: [(copy(a), copy(b), copy(c)) for a, b, c in word] for name, word in circuit.outputs.items()}
        unsettled = copy(circuit.unsettled)
        self.fields = circuit.fields or self.fields
        self.unset = self.unset or [(copy(one), copy(zero)) for one, zero in circuit.unset]
        self.registers |= copy.registers(circuit.registers)
        return outputs, unsettled

    def is_stateless(self, literal: int) -> bool:
        return not any(2 * node in self.registers for node in self.logic.cone([literal]))

    def waves(self, witness: Witness) -> Waves:
        """The inputs that the circuits get under a witness. Every output is "don't care"."""
        watch = [rail for word in self.inputs.values() for one, _, floats in reversed(word) for rail in (one, floats)]
        columns = iter(self.watch(watch, witness))

        def digits(ones: Sequence[int], floats: Sequence[int]) -> list[str]:
            return ["z" if free else str(one) for one, free in zip(ones, floats, strict=True)]

        inputs = {
            name: list(map("".join, zip(*[digits(next(columns), next(columns)) for _ in word], strict=True)))
            for name, word in self.inputs.items()
        }
        expected = {port.name: ["x" * port.width] * len(witness) for port in self.interface.outputs}
        return Waves(inputs, tuple(clock.name for clock in self.interface.clocks), expected)

    def watch(self, literals: Sequence[int], witness: Witness) -> list[list[int]]:
        machine = Machine(self.logic, self.registers, literals, shared=self.variables)
        return machine.run(
            1, len(witness), shared=[bytes(variable in step for step in witness) for variable in self.variables]
        )
