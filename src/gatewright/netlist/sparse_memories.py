"""Lowering in which memories hold only the first few words that are written to them, each with its address.

It is exact until one word too many is written, and its size does not depend on the memories'. That suits a search for
a short counter-example. It can prove nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec import Struct

from ..hdl.modelling.constructs import UnmodelledError
from .frontend import Reading
from .logic import FALSE, TRUE, Logic
from .lowering import Storage
from .memories import WritePort, initial_contents, is_equal
from .memory_ports import LoweringWithMemories
from .rtlil import UNKNOWN
from .words import Bit, Word, binary

_SLOTS = 8
_MOST_INITIAL_WORDS = 4096


class _Slot(Struct):
    is_used: int
    address: list[int]
    word: Word

    def bits(self) -> list[Bit]:
        return [*map(binary, [self.is_used, *self.address]), *self.word]


class SparseLowering(LoweringWithMemories):
    def __init__(self, reading: Reading, logic: Logic, inputs: Mapping[str, Word], floating: set[int]) -> None:
        super().__init__(reading, logic, inputs, floating)
        self.is_full = {name: logic.variable() for name in reading.module.memories}
        """For each memory, a stored bit that is set once a write has been lost."""
        self._slots: dict[str, list[_Slot]] = {}
        self._starts: dict[str, tuple[Word, dict[tuple[int, ...], list[int]]]] = {}
        """For each memory: its commonest initial word, and the addresses that start with each other word."""

    def _word_at(self, memory: str, address: tuple[int, ...]) -> Word:
        if memory not in self._slots:
            self._declare(memory)
        word = self._initial_word(memory, address)
        for slot in self._slots[memory]:
            word = self._either_word(self._holds(slot, address), slot.word, word)
        return word

    def _declare(self, memory: str) -> None:
        shape, new = self._module.memories[memory], self._logic.variable
        self._slots[memory] = [
            _Slot(
                new(), [new() for _ in range(shape.address_bits)], [(new(), new(), FALSE) for _ in range(shape.width)]
            )
            for _ in range(min(_SLOTS, shape.size))
        ]
        contents, blank = initial_contents(self._module, memory), [UNKNOWN] * shape.width
        addresses = range(shape.offset, shape.offset + shape.size) if contents else [shape.offset]
        words = {address: tuple(contents.get(address, blank)) for address in addresses}
        ((usual, count),) = Counter(words.values()).most_common(1)
        if len(words) - count > _MOST_INITIAL_WORDS:
            raise UnmodelledError(f"The memory `{memory[1:]}` starts with too many different words.")
        others = defaultdict(list)
        for address, word in words.items():
            if word != usual:
                others[word].append(address)
        self._starts[memory] = self.word(list(usual)), others

    def _initial_word(self, memory: str, address: tuple[int, ...]) -> Word:
        word, others = self._starts[memory]
        for other, places in others.items():
            levels = ([place >> index & 1 for index in range(len(address))] for place in places)
            is_there = self._logic.some(is_equal(self._words, address, own) for own in levels)
            word = self._either_word(is_there, self.word(list(other)), word)
        return word

    def _holds(self, slot: _Slot, address: tuple[int, ...]) -> int:
        return self._logic.both(slot.is_used, is_equal(self._words, slot.address, address))

    def _either_word(self, select: int, high: Word, low: Word) -> Word:
        return [self._words.pick(select, *bits) for bits in zip(high, low, strict=True)]

    def finish(self) -> None:
        super().finish()
        for memory, is_full in self.is_full.items():
            ports, overflows = self.write_ports.get(memory, []), is_full
            if len({port.events for port in ports}) > 1:
                raise UnmodelledError(f"The memory `{memory[1:]}` is written on two clocks.")
            before = after = self._slots.get(memory, [])
            for port in ports:
                after, is_lost = self._written(memory, after, port)
                overflows = self._logic.either(overflows, is_lost)
            held, values = ([bit for slot in slots for bit in slot.bits()] for slots in (before, after))
            for old, new in zip([binary(is_full), *held], [binary(overflows), *values], strict=True):
                self.storage[-old[0]] = Storage(old, new, ports[0].events if ports else ())

    def _written(self, memory: str, slots: list[_Slot], port: WritePort) -> tuple[list[_Slot], int]:
        """The slots after a port's write, and whether there was no room for it."""
        logic, hits = self._logic, [self._holds(slot, port.address) for slot in slots]
        is_new = logic.both(logic.some(port.enables), logic.some(hits) ^ 1)
        start, is_next, after = self._initial_word(memory, port.address), TRUE, []
        for slot, hit in zip(slots, hits, strict=True):
            takes = logic.every([is_new, is_next, slot.is_used ^ 1])
            columns = zip(port.enables, port.data, self._either_word(takes, start, slot.word), strict=True)
            is_written = logic.either(hit, takes)
            word = [self._words.pick(logic.both(is_written, enable), new, old) for enable, new, old in columns]
            address = [logic.mux(takes, new, old) for new, old in zip(port.address, slot.address, strict=True)]
            after.append(_Slot(logic.either(slot.is_used, takes), address, word))
            is_next = slot.is_used
        return after, logic.both(is_new, is_next)
