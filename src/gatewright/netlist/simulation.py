"""Simulating a netlist under given waves: once, or in many lanes that differ in their constant inputs."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from ..sim import Column, Waves
from .circuit import Circuit
from .kernel import LANES
from .lanes import Machine
from .logic import FALSE, TRUE, Copy, Logic
from .words import Word, Words

Setting = Mapping[str, int]
"""Values for a circuit's constant inputs, in one lane. Those that are left out are 0."""

_RAILS = [bytes(byte == ord(digit) for byte in range(256)) for digit in "10z"]
_FIRST_STAGE, _STAGE_GROWTH = 32, 6


def simulate(circuit: Circuit, waves: Waves, setting: Setting | None = None) -> Waves:
    """The waves with `outputs` filled in, as by `sim.replay`. They are X once a loop has failed to rest."""
    bench = _Bench(circuit, waves)
    rails = [rail for word in circuit.outputs.values() for bit in reversed(word) for rail in bit]
    watch = list(dict.fromkeys([circuit.unsettled, *rails]))
    seen = dict(zip(watch, bench.run(bench.machine(bench.copy.all(watch)), [setting or {}], len(waves)), strict=True))
    good = [*seen[circuit.unsettled], 1].index(1)

    def digits(one: int, zero: int, floats: int) -> str:
        steps = zip(seen[one][:good], seen[zero], seen[floats], strict=False)
        return "".join(["1" if a else "0" if b else "z" if c else "x" for a, b, c in steps]).ljust(len(waves), "x")

    outputs = {
        name: list(map("".join, zip(*(digits(*bit) for bit in reversed(word)), strict=True)))
        for name, word in circuit.outputs.items()
    }
    return structs.replace(waves, outputs=outputs)


def mismatches(circuit: Circuit, waves: Waves, settings: Sequence[Setting]) -> list[int]:
    """For each step, the lanes whose outputs are not as `waves` expects, or whose loops do not rest: a bit each."""
    bench = _Bench(circuit, waves)
    return bench.run(bench.machine([bench.wrong()]), settings, len(waves))[0]


def first_mismatches(circuit: Circuit, waves: Waves, settings: Sequence[Setting]) -> list[int | None]:
    """For each setting, the first step that `mismatches` would flag. Lanes that are decided early are dropped."""
    bench = _Bench(circuit, waves)
    machine = bench.machine([bench.wrong()])
    found: list[int | None] = [None] * len(settings)
    alive, steps = list(range(len(settings))), _FIRST_STAGE
    while alive:
        # Survivors start again, packed into fewer blocks. Stages grow so fast that little is done twice.
        steps = len(waves) if len(alive) <= LANES or 3 * steps > len(waves) else steps
        decided = 0
        for step, wrong in enumerate(bench.run(machine, [settings[index] for index in alive], steps)[0]):
            for lane in members(wrong & ~decided):
                found[alive[lane]] = step
            decided |= wrong
        alive = [index for index in alive if found[index] is None and steps < len(waves)]
        steps *= _STAGE_GROWTH
    return found


def members(mask: int) -> Iterator[int]:
    """The numbers of the bits that are set, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class _Bench:
    """A circuit copied for given waves. Whatever they never do, such as drive an X, is left out of the copy."""

    def __init__(self, circuit: Circuit, waves: Waves) -> None:
        self._circuit, self._waves, self._logic = circuit, waves, Logic()
        self._shared: dict[bytes, int] = {}
        self._constants: dict[str, list[int]] = {}
        self._clocks: set[int] = set()
        values: dict[int, int] = {}
        for name, word in circuit.inputs.items():
            if word[0][0] ^ word[0][1] == 1:
                self._constants[name] = [self._logic.variable() for _ in word]
                values |= {bit[0]: variable for bit, variable in zip(word, self._constants[name], strict=True)}
                continue
            given = self._word(waves.inputs.get(name) or ["z" * len(word)] * len(waves))
            for bits in zip(word, given, strict=True):
                values |= {old: new for old, new in zip(*bits, strict=True) if old != FALSE}
            self._clocks |= {rail & ~1 for bit in given for rail in bit if name in circuit.clocks and rail > TRUE}
        self.copy = Copy(circuit.logic, values, self._logic)

    def _word(self, column: Column) -> Word:
        width, text = len(column[0]) if column else 0, "".join(column).encode()
        bits = [text[index::width].ljust(len(self._waves), b"x") for index in reversed(range(width))]
        return [(self._rail(bit, 0), self._rail(bit, 1), self._rail(bit, 2)) for bit in bits]

    def _rail(self, digits: bytes, rail: int) -> int:
        column = digits.translate(_RAILS[rail])
        flip = column[0]
        column = column.translate(b"\1\0".ljust(256)) if flip else column
        if 1 in column and column not in self._shared:
            self._shared[column] = self._logic.variable()
        return self._shared.get(column, FALSE) ^ flip

    def wrong(self) -> int:
        words, faults = Words(self._logic), [self.copy(self._circuit.unsettled)]
        for name, column in self._waves.expected.items():
            if name in self._circuit.outputs and column:
                actual = [(self.copy(a), self.copy(b), self.copy(c)) for a, b, c in self._circuit.outputs[name]]
                faults.append(words.violates(actual, self._word(column)) if len(column[0]) == len(actual) else TRUE)
        return self._logic.some(faults)

    def machine(self, watch: Sequence[int]) -> Machine:
        return Machine(
            self._logic,
            self.copy.registers(self._circuit.registers),
            watch,
            shared=list(self._shared.values()),
            fixed=[variable for word in self._constants.values() for variable in word],
            clocks=list(self._clocks),
        )

    def run(self, machine: Machine, settings: Sequence[Setting], steps: int) -> list[list[int]]:
        fixed = []
        for name, word in self._constants.items():
            columns = [0] * len(word)
            for lane, setting in enumerate(settings):
                for index in members(setting.get(name, 0)):
                    columns[index] |= 1 << lane
            fixed += columns
        return machine.run(len(settings), steps, shared=list(self._shared), fixed=fixed)
