"""Repairs a truth table with many wrong entries, by resynthesising its logic from the tests' expected values."""

import math
from collections.abc import Collection, Mapping, Sequence

from ...hdl.edits import bit_names, replace_drivers
from .oracle import Draft, Oracle
from .rank import Outcome

_MOST_INPUTS, _MOST_OUTPUTS, _MOST_TERMS = 11, 16, 10
_COST = 8

Cube = tuple[int, int]
"""The inputs that a product names, and their values: a bit each."""


def refitted(oracle: Oracle, draft: Draft, wrong: Collection[str]) -> list[Outcome]:
    """The wrong outputs as sums of products of a few inputs, if the tests leave no doubt of them.

    An output is never fitted to a mere sample of its table, which would pass the tests and mean nothing.
    """
    bits, tests = bit_names(draft.design), oracle.tests
    ports = [name for name in tests[0].inputs if name not in tests[0].clocks]
    if any(name not in bits for name in (*ports, *wrong)) or any(
        name not in test.inputs for test in tests for name in ports
    ):
        return []
    inputs = [bit for name in ports for bit in bits[name]][::-1]
    if not 0 < len(inputs) <= _MOST_INPUTS or sum(len(bits[name]) for name in wrong) > _MOST_OUTPUTS:
        return []
    values = {}
    for name in wrong:
        rows = [
            (int(row, 2), want)
            for test in tests
            for row, want in zip(
                map("".join, zip(*(test.inputs[port] for port in ports), strict=True)),
                test.expected.get(name, ()),
                strict=False,
            )
            if not row.strip("01")
        ]
        sums = [
            _fitted([(row, want[bit]) for row, want in rows], inputs, bool(tests[0].clocks))
            for bit in range(len(bits[name]))
        ]
        if not all(sums):
            return []
        values[name] = sums[0] if len(sums) == 1 else f"{{{', '.join(sums)}}}"
    edit = replace_drivers(draft.design, oracle.paths, values, _COST)
    return [Outcome((edit,), _COST, 1, 0)] if edit else []


def _fitted(rows: Sequence[tuple[int, str]], inputs: Sequence[str], is_clocked: bool) -> str:
    """An expression for one bit, or nothing."""
    ones, zeros = ({row for row, want in rows if want == digit} for digit in "10")
    seen = {row for row, _ in rows}
    if not ones.isdisjoint(zeros) or not ones | zeros:
        return ""
    support = _support(ones, zeros, len(inputs))
    names = {1 << index: name for index, name in enumerate(inputs) if support >> index & 1}
    text, literals = _expression({row & support for row in ones}, {row & support for row in zeros}, names)
    # That the other inputs, and the past, do not matter is shown only by meeting each row again and again.
    is_covered = len({row & support for row in seen}) == 1 << len(names)
    is_repeated = sum(want != "x" for _, want in rows) >= 8 << len(names)
    is_whole = len(seen) == 1 << len(inputs) and not is_clocked
    # Or else by a formula so much shorter than the rows that it explains that chance cannot have made it fit.
    explained = math.log2(math.comb(len(ones) + len(zeros), len(ones)))
    is_short = explained >= literals * (math.log2(len(inputs)) + 1) + 10
    return text if is_whole or (is_covered and is_repeated) or is_short else ""


def _expression(ones: set[int], zeros: set[int], names: Mapping[int, str]) -> tuple[str, int]:
    """A short one, if there is any, and how many times it names an input."""
    if not ones or not zeros:
        return f"1'b{int(bool(ones))}", 0
    if len(names) > 1 and len({row.bit_count() % 2 for row in ones} | {1 - row.bit_count() % 2 for row in zeros}) == 1:
        parity = " ^ ".join(reversed(list(names.values())))
        return parity if next(iter(ones)).bit_count() % 2 else f"~({parity})", len(names)
    cubes = _cover(ones, zeros, sum(names))
    text = " | ".join(_product(cube, names, len(cubes) > 1) for cube in cubes)
    return text if len(cubes) <= _MOST_TERMS else "", sum(mask.bit_count() for mask, _ in cubes)


def _support(ones: set[int], zeros: set[int], count: int) -> int:
    """The fewest inputs that tell the ones from the zeros."""
    masks = sorted(range(1 << count), key=int.bit_count)
    return next(mask for mask in masks if {row & mask for row in ones}.isdisjoint(row & mask for row in zeros))


def _cover(ones: set[int], zeros: set[int], support: int) -> list[Cube]:
    masks = sorted((mask for mask in range(support + 1) if mask & support == mask), key=int.bit_count)
    banned = {mask: {row & mask for row in zeros} for mask in masks}
    cubes: set[Cube] = set()
    for row in ones:  # its shortest products
        fitting = [mask for mask in masks if row & mask not in banned[mask]]
        cubes.update((mask, row & mask) for mask in fitting[:20] if mask.bit_count() <= fitting[0].bit_count() + 1)
    found, left = list[Cube](), set(ones)
    while left and len(found) <= _MOST_TERMS:
        mask, value = max(
            sorted(cubes), key=lambda cube: (sum(row & cube[0] == cube[1] for row in left), -cube[0].bit_count())
        )
        found.append((mask, value))
        left = {row for row in left if row & mask != value}
    return found


def _product(cube: Cube, names: Mapping[int, str], in_sum: bool) -> str:
    used, values = cube
    factors = [name if values & bit else f"~{name}" for bit, name in reversed(list(names.items())) if used & bit]
    return f"({' & '.join(factors)})" if in_sum and len(factors) > 1 else " & ".join(factors)
