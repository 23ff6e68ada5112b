"""Two designs lowered into one graph, so that whatever they compute alike from matched registers is built only once.

Time here passes in rounds, which are a simulator's delta cycles: logic settles, and then the edges that moved fire.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..hdl import Direction, Interface
from ..hdl.modelling.constructs import UnmodelledError
from .frontend import Reading
from .logic import FALSE, Logic
from .lowering import Storage
from .memories import Array, View
from .memory_ports import LoweringWithMemories
from .words import Bit, Word, Words, X

SAMPLES = 4096


class SharedLogic:
    """The graph, and the variables that both designs read."""

    def __init__(self, interface: Interface) -> None:
        self.logic, self.interface = Logic(), interface
        self.words = Words(self.logic)
        self.inputs = {
            port.name: [self._rails(port.direction == Direction.INOUT) for _ in range(port.width)]
            for port in interface.inputs
        }
        self.previous: dict[Bit, Bit] = {}
        """For each event, variables for its level in the round before."""
        self.unconstrained: list[Bit] = []
        """Bits that may be 0, 1 or X in any round, such as those read from a memory."""
        self.flags: dict[object, int] = defaultdict(self.logic.variable)
        self.sides: list[Side] = []

    def _rails(self, may_float: bool = False) -> Bit:
        return self.logic.variable(), self.logic.variable(), self.logic.variable() if may_float else FALSE

    def any_bit(self) -> Bit:
        self.unconstrained.append(self._rails())
        return self.unconstrained[-1]

    def fires(self, events: Sequence[Bit]) -> int:
        """Whether one of these rises in this round."""
        for new in events:
            if new not in self.previous:
                self.previous[new] = self._rails()
        return self.logic.some(self.words.rises(self.previous[new], new) for new in events)

    def next_value(self, stored: Storage) -> Bit:
        return self.words.pick(self.fires(stored.events), stored.value, stored.held) if stored.events else stored.value

    def lower(
        self,
        reading: Reading,
        reference: "Side | None" = None,
        matches: Mapping[int, int] | None = None,
        views: Mapping[str, View] | None = None,
        nets: Mapping[int, Bit] | None = None,
    ) -> "Side":
        """`matches` gives, for stored bits of this design, the bits of `reference` that they are taken to equal.

        `nets` gives, for any of its bits, the value in `reference` that it is taken to have.
        """
        floating: set[int] = set()
        while True:
            try:
                side = Side(self, reading, floating, reference, matches or {}, views or {}, nets or {})
            except RecursionError:
                raise UnmodelledError("The logic is too deep.") from None
            found = {bit for bit, stored in side.storage.items() if stored.value[2] != FALSE}
            if found <= floating:
                break
            floating |= found
        if any(stored.in_loop for stored in side.storage.values()):
            raise UnmodelledError("The design has a combinational loop.")
        latches = {bit for bit, stored in side.storage.items() if not stored.events}
        for wire, why in reading.late.items():
            if not latches.isdisjoint(reading.module.wires.get(wire, ())):
                raise UnmodelledError(why)
        self.sides.append(side)
        return side

    def sample(self, literals: Sequence[int], states: Mapping[Bit, tuple[int, int]] | None = None) -> list[int]:
        """Their values when inputs and stored bits are 0 or 1 at random, with a bit for each of `SAMPLES` samples.

        Stored bits in `states` are not random. Each has the samples in which it is 1, and those in which it is 0.
        """
        draw, values = random.Random(0), {}
        held = [stored.held for side in self.sides for stored in side.storage.values()]
        for bit in (*(bit for word in self.inputs.values() for bit in word), *held, *self.unconstrained):
            level = draw.getrandbits(SAMPLES)
            for rail, lanes in zip(bit, (states or {}).get(bit, (level, ~level)), strict=False):
                values[rail & ~1] = lanes ^ -(rail & 1)
        return [value & (1 << SAMPLES) - 1 for value in self.logic.evaluate(literals, lambda own: values.get(own, 0))]


class Side(LoweringWithMemories):
    """One design in the shared graph, as far as its outputs depend on it."""

    def __init__(
        self,
        shared: SharedLogic,
        reading: Reading,
        floating: set[int],
        reference: "Side | None",
        matches: Mapping[int, int],
        views: Mapping[str, View],
        nets: Mapping[int, Bit],
    ) -> None:
        super().__init__(reading, shared.logic, shared.inputs, floating)
        self.variables, self.instance_inputs, self.nets = reading.variables, reading.instance_inputs, nets
        self.module, self.matches, self.views = reading.module, matches, views
        self.arrays: dict[str, Array] = {}
        self.awake_flags: dict[tuple[Bit, ...], int] = {}
        """For some flip-flops, the variable that says that one of them has changed since power-up."""
        self._shared, self._reference = shared, reference
        self.outputs = {port.name: self.word(self.module.wires[f"\\{port.name}"]) for port in shared.interface.outputs}
        self.finish()

    def rails(self) -> list[int]:
        """The literals of its outputs, of what it stores, and of what drives its replaced nets."""
        bits = [bit for word in (*self.outputs.values(), self.replaced.values()) for bit in word]
        return [rail for bit in (*bits, *(stored.value for stored in self.storage.values())) for rail in bit]

    def namesakes(self, other: "Side") -> Iterator[tuple[str, list[tuple[int, Bit, Bit]]]]:
        """For each wire that `other` has too, the bits that both have built: its number here, and both values."""
        for name, bits in self.module.wires.items():
            if name[0] == "\\" and len(theirs := other.module.wires.get(name, ())) == len(bits):
                pairs = zip(bits, map(self._values.get, bits), map(other._values.get, theirs), strict=True)
                yield name, [(bit, ours, wanted) for bit, ours, wanted in pairs if ours and wanted]

    def stored_by_label(self) -> dict[str, int]:
        """The stored bits, by each name that a netlist could give them, such as `file[3][0]`."""
        stored, found = {own.held: bit for bit, own in self.storage.items() if bit >= 0}, {}
        for name, bits in self.module.wires.items():
            left, right = self._reading.arrays.get(name, (0, 0))
            width = len(bits) // (abs(left - right) + 1)
            for place, bit in enumerate(bits if name[0] == "\\" else ()):
                if (owner := stored.get(self._values.get(bit, X))) is not None:
                    element = right + place // width * (1 if left > right else -1)
                    word = f"{name}[{element}]" if name in self._reading.arrays else name
                    found[f"{word}[{place % width}]" if width > 1 else word] = owner
        return found

    def _store(self, bit: int) -> Storage:
        if bit not in self.storage and self._reference and bit in self.matches:
            self.storage[bit] = Storage(self._reference.storage[self.matches[bit]].held)
        return super()._store(bit)

    def _awake_flag(self, wakers: tuple[str, ...]) -> int:
        key = tuple(self.word([bit for name in wakers for bit in self.module.wires[name]]))
        shared = self._reference.awake_flags if self._reference and self.matches else {}
        if key not in self.awake_flags:
            self.awake_flags[key] = shared.get(key) or self._logic.variable()
            return self.awake_flags[key]
        return self._logic.variable()

    def _is_awake(self, wakers: tuple[str, ...]) -> int:
        """A memory may have changed at any time."""
        memories = [
            self.views[name].of if name in self.views else name for name in wakers if name in self.module.memories
        ]
        awake = super()._is_awake(tuple(name for name in wakers if name not in self.module.memories))
        return self._logic.some([awake, *(self._shared.flags[name] for name in memories)])

    def _word_at(self, memory: str, address: tuple[int, ...]) -> Word:
        shape = self.module.memories[memory]
        if self._reference and memory in self.views:
            self.arrays[memory] = self._reference.arrays[self.views[memory].of]
        elif memory not in self.arrays:
            self.arrays[memory] = Array(self._words, shape.width, self._shared.any_bit)
        view = self.views.get(memory) or View.whole(memory, shape)
        word = self.arrays[memory].read(view.literals(address))
        return [word[column] for column in view.columns]
