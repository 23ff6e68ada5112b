"""Memories kept whole: a read is any word, the same for the same address, and a write is checked at one free address.

A memory of another design may be a view of such an array: all of it, a bank, or some of its columns.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct

from ..hdl.modelling.constructs import UnmodelledError
from .logic import FALSE, TRUE
from .rtlil import ONE, UNKNOWN, ZERO, MemoryShape, Module
from .words import Bit, Word, Words, X, binary, resize

Sampler = Callable[[Sequence[int]], list[int]]
"""The values of some literals under random two-state inputs and registers, with a bit for each sample."""


class Array:
    """What a memory holds in one round, of which nothing is known."""

    def __init__(self, words: Words, width: int, any_bit: Callable[[], Bit]) -> None:
        self._words, self._width, self._any_bit = words, width, any_bit
        self._reads: dict[tuple[int, ...], Word] = {}

    def any_word(self) -> list[Bit]:
        return [self._any_bit() for _ in range(self._width)]

    def read(self, address: tuple[int, ...]) -> Word:
        if address not in self._reads:
            word = self.any_word()
            for earlier, seen in self._reads.items():
                is_same = is_equal(self._words, address, earlier)
                word = [self._words.pick(is_same, old, new) for old, new in zip(seen, word, strict=True)]
            self._reads[address] = word
        return self._reads[address]


class View(Struct, frozen=True):
    """Where a memory's words are in the memory `of`, which may be the memory itself."""

    of: str
    address: tuple[int | bool, ...]
    """For each address bit there: the place of one of this memory's address bits, or a fixed level."""
    columns: tuple[int, ...]

    @staticmethod
    def whole(of: str, shape: MemoryShape) -> "View":
        return View(of, tuple(range(shape.address_bits)), tuple(range(shape.width)))

    def overlaps(self, other: "View") -> bool:
        levels = zip(self.address, other.address, strict=False)
        is_apart = any(isinstance(a, bool) and isinstance(b, bool) and a != b for a, b in levels)
        return self.of == other.of and not is_apart and not set(self.columns).isdisjoint(other.columns)

    def literals(self, address: Sequence[int]) -> tuple[int, ...]:
        return tuple(int(source) if isinstance(source, bool) else address[source] for source in self.address)


class WritePort(Struct, frozen=True):
    events: tuple[Bit, ...]
    address: tuple[int, ...]
    enables: Sequence[int]
    """For each column. All are clear if the address is X or out of range."""
    data: Word
    overrides: Sequence[bool]
    """For each earlier port, whether this one wins over it. If not, a collision is a race."""


def decoded(words: Words, shape: MemoryShape, address: Word) -> tuple[tuple[int, ...], int]:
    """An address at the memory's own width, and whether it is known and in range."""
    width = max(len(address), shape.address_bits + 1)
    wide = resize(address, width)
    first, end = (
        [binary(bound >> place & 1) for place in range(width)] for bound in (shape.offset, shape.offset + shape.size)
    )
    is_valid = words.logic.both(words.less(wide, first, False)[1], words.less(wide, end, False)[0])
    return tuple(bit[0] for bit in wide[: shape.address_bits]), is_valid


def written(
    words: Words, ports: Sequence[WritePort], fires: Callable[[Sequence[Bit]], int], address: Sequence[int], old: Word
) -> list[Bit]:
    """The word at an address after this round's writes. Ports that race to write different values leave X."""
    logic, word = words.logic, list(old)
    hits = [logic.both(fires(port.events), is_equal(words, port.address, address)) for port in ports]
    for column in range(len(word)):
        writes = [logic.both(hit, port.enables[column]) for hit, port in zip(hits, ports, strict=True)]
        race = FALSE
        for port, write in zip(ports, writes, strict=True):
            word[column] = words.pick(write, port.data[column], word[column])
            for rival, rival_writes, overrides in zip(ports, writes, port.overrides, strict=False):
                if not overrides:
                    differs = words.same(port.data[column], rival.data[column]) ^ 1
                    race = logic.either(race, logic.every([write, rival_writes, differs]))
        word[column] = words.pick(race, X, word[column])
    return word


def initial_contents(module: Module, name: str) -> dict[int, list[int]]:
    """By address, the words that have an initial value, as RTLIL constants."""
    width, contents = module.memories[name].width, dict[int, list[int]]()
    cells = [cell for cell in module.cells if cell.kind == "$meminit_v2" and cell.memory == name]
    for cell in sorted(cells, key=lambda cell: int(cell.parameters["PRIORITY"])):
        if max([*cell.pins["ADDR"], *cell.pins["EN"]]) > ONE or max(cell.pins["DATA"]) > UNKNOWN:
            raise UnmodelledError(f"The initial contents of `{name[1:]}` are not constant.")
        first = sum(level << place for place, level in enumerate(cell.pins["ADDR"]))
        for index, level in enumerate(cell.pins["DATA"]):
            if cell.pins["EN"][index % width] != ZERO:
                contents.setdefault(first + index // width, [UNKNOWN] * width)[index % width] = level
    return contents


def starts_alike(view: View, reference: Module, candidate: Module, name: str) -> bool:
    """Whether the candidate's memory `name` starts as that view of the reference does."""
    theirs, ours, shape = (
        initial_contents(reference, view.of),
        initial_contents(candidate, name),
        candidate.memories[name],
    )
    for address in range(shape.offset, shape.offset + shape.size) if theirs or ours else ():
        levels = view.literals([address >> place & 1 for place in range(shape.address_bits)])
        word = theirs.get(sum(level << place for place, level in enumerate(levels)))
        wanted = [word[column] if word else UNKNOWN for column in view.columns]
        if wanted != ours.get(address, [UNKNOWN] * shape.width):
            return False
    return True


def guess_view(of: str, whole: WritePort, part: WritePort, sample: Sampler) -> View | None:
    """The view under which each sampled write of `part` is a write of `whole`. It is yet to be proved."""
    groups = [group for port in (whole, part) for group in (port.address, port.enables, [bit[0] for bit in port.data])]
    values = iter(sample([TRUE, *(literal for group in groups for literal in group)]))
    always = next(values)
    address, enables, data, own_address, own_enables, own_data = ([next(values) for _ in group] for group in groups)
    writing = 0
    for lanes in own_enables:
        writing |= lanes
    sources: dict[int, int | bool] = {level & writing: place for place, level in enumerate(own_address)}
    sources |= {0: False, always & writing: True}
    if not writing or any(level & writing not in sources for level in address):
        return None
    columns = []
    for lanes, level in zip(own_enables, own_data, strict=True):
        alike = [column for column in range(len(data)) if not lanes & (~enables[column] | data[column] ^ level)]
        if not alike:
            return None
        columns.append(next((column for column in alike if column not in columns), alike[0]))
    return View(of, tuple(sources[level & writing] for level in address), tuple(columns))


def is_equal(words: Words, first: Sequence[int], second: Sequence[int]) -> int:
    return words.logic.some([words.logic.differ(a, b) for a, b in zip(first, second, strict=True)]) ^ 1
