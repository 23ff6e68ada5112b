"""Collects constants such as opcodes from a design's comparisons, so that random stimulus can be biased to them."""

from collections import defaultdict

from msgspec import Struct

from .rtlil import ANY, ONE, ZERO, Module

_NARROWEST, _MOST_FIELDS = 8, 24


class Field(Struct, frozen=True):
    width: int
    """That of the whole word."""
    places: tuple[int, ...]
    values: tuple[tuple[int, ...], ...]
    """Each with a level for each place."""


def fields(module: Module) -> tuple[Field, ...]:
    """Those with the most values last."""
    pairs = [(cell.pins["A"], cell.pins["B"]) for cell in module.cells if cell.kind in ("$eq", "$ne")]
    switches = {case.switch: None for assigned in module.assignments.values() for case, _ in assigned if case.switch}
    pairs += [(switch.subject, pattern) for switch in switches for case in switch.cases for pattern in case.patterns]
    homes = {
        bit: (len(wire), index)
        for wire in module.wires.values()
        if len(wire) >= _NARROWEST
        for index, bit in enumerate(wire)
    }
    found: dict[tuple[int, tuple[int, ...]], dict[tuple[int, ...], None]] = defaultdict(dict)
    for subject, constant in pairs:
        bits = [
            (homes.get(bit), level) for bit, level in zip(subject, constant, strict=False) if bit > ANY and level != ANY
        ]
        known = [(home, level) for home, level in bits if home and level in (ZERO, ONE)]
        if len(known) == len(bits) > 2 and len({width for (width, _), _ in known}) == 1:
            found[known[0][0][0], tuple(index for (_, index), _ in known)][tuple(level for _, level in known)] = None
    listed = sorted(found.items(), key=lambda item: len(item[1]))[-_MOST_FIELDS:]
    return tuple(Field(width, places, tuple(values)) for (width, places), values in listed)
