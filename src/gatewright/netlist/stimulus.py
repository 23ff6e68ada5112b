"""Biased random stimulus that follows the design's clocks and resets, for many bit-parallel lanes at once."""

import random
from collections.abc import Mapping, Sequence

from msgspec import Struct

from ..hdl import Direction, Interface
from ..sim import Waves
from .compared_constants import Field

RESET_STEPS = 2
"""Resets are active for this many steps at the start, which covers a rising edge and, a step later, a falling one."""
_TURNS = 512


class Stimulus(Struct, frozen=True):
    """Two-state inputs. Each integer has a bit for each lane."""

    interface: Interface
    lanes: int
    steps: int
    clocks: Mapping[str, bytes]
    """The same in all lanes: 0 or 1 for each step."""
    inputs: Mapping[str, Sequence[Sequence[int]]]
    """By port, bit (the least significant first) and step."""
    released: Mapping[str, Sequence[int]] = {}
    """For each inout port, by step, the lanes that do not drive it."""

    def waves(self, lane: int = 0, steps: int | None = None) -> Waves:
        """One lane, or its first steps."""
        columns = {name: [str(level) for level in levels[:steps]] for name, levels in self.clocks.items()}
        for name, bits in self.inputs.items():
            digits = [["01"[value >> lane & 1] for value in bit[:steps]] for bit in reversed(bits)]
            columns[name] = list(map("".join, zip(*digits, strict=True)))
            for step, lanes in enumerate(self.released.get(name, ())[:steps]):
                if lanes >> lane & 1:
                    columns[name][step] = "z" * len(bits)
        if not columns:  # nothing else would give the waves a length
            return Waves(
                {}, (), {port.name: ["x" * port.width] * (steps or self.steps) for port in self.interface.outputs}
            )
        return Waves(columns, tuple(self.clocks))


def random_stimulus(
    interface: Interface, steps: int, lanes: int = 1, seed: int = 0, fields: Sequence[Field] = ()
) -> Stimulus:
    """Resets come first and then seldom. Lane 0 is uniform; others lean to 0s or 1s, or hold their values for long.

    The first clock is low in even steps and high in odd ones, and any others run at other rates. Some lanes often
    put the values of `fields` into ports of their width.
    """
    source = _Source(random.Random(seed), lanes)
    clocks = {}
    for index, clock in enumerate(interface.clocks):
        levels = [0, 1, 0][:steps]
        while len(levels) < steps:
            levels.append(levels[-1] ^ (index == 0 or source.random.random() < 0.7))
        clocks[clock.name] = bytes(levels)
    inputs = {port.name: source.word(port.width, steps, fields) for port in interface.inputs if port.name not in clocks}
    for reset in interface.resets:
        often, ever = source.mask(2), source.mask(1) | 1
        pulses = [source.mask(6) & ever | source.mask(3) & often & ~1 for _ in range(steps)]
        active = [source.all] * RESET_STEPS + pulses
        inputs[reset.name] = [[lanes ^ (0 if reset.active else source.all) for lanes in active[:steps]]]
    released = {port.name: source.word(1, steps)[0] for port in interface.inputs if port.direction == Direction.INOUT}
    return Stimulus(interface, lanes, steps, clocks, inputs, released)


class _Source:
    def __init__(self, generator: random.Random, lanes: int) -> None:
        self.random, self.all, self._lanes = generator, (1 << lanes) - 1, lanes

    def mask(self, rarity: int) -> int:
        """Each lane with a chance of one in 2 ** rarity."""
        mask = self.all
        for _ in range(rarity):
            mask &= self.random.getrandbits(self._lanes)
        return mask

    def word(self, width: int, steps: int, fields: Sequence[Field] = ()) -> list[list[int]]:
        bits, lanes = self.random.getrandbits, self._lanes
        leaning, upward = self.mask(1) & ~1, self.mask(1)
        slow, slower, still = (self.mask(rarity) & ~1 for rarity in (2, 3, 3))
        columns: list[list[int]] = [[] for _ in range(width)]
        planted = [(field, self.mask(1) & ~1, self._draws(field)) for field in fields if field.width == width]
        for step in range(steps):
            # Corner values, such as all ones or one bit set, come from bits that lean the same way.
            lean, hard, up = leaning | self.mask(3), self.mask(1), upward ^ (self.mask(2) & ~leaning)
            keep = (slow & ~self.mask(2) | slower & ~self.mask(5) | still) if step else 0
            values = []
            for _ in columns:
                fair = bits(lanes)
                rare = fair & bits(lanes) & bits(lanes) & ~(hard & bits(lanes))
                values.append(fair ^ (lean & (fair ^ rare ^ up)))
            for field, chosen, draws in planted:
                here, turn = chosen & ~self.mask(4), self.random.randrange(_TURNS)
                for place, draw in zip(field.places, draws, strict=True):
                    values[place] ^= here & (values[place] ^ draw >> turn)
            for column, value in zip(columns, values, strict=True):
                column.append(value ^ (keep & (value ^ column[-1])) if keep else value)
        return columns

    def _draws(self, field: Field) -> list[int]:
        """For each place, its level in a row of random values that is longer than the lanes, so that it can slide."""
        row = "".join(self.random.choices(_digits(field), k=self._lanes + _TURNS))
        return [int(row[place :: len(field.places)], 2) for place in range(len(field.places))]


def _digits(field: Field) -> list[str]:
    return ["".join(map(str, value)) for value in field.values]
