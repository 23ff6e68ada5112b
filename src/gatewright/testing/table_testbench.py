"""Reads the vector table out of a testbench that Gatewright wrote, so that mutants can be graded in bit lanes.

The rows are read as data, and the testbench is generated again from them. The table counts only if that gives the same
code, so nothing that is read here is trusted, and an edited testbench is run in a simulator like any other.
"""

import functools
from collections.abc import Mapping

from ..hdl import Interface, escaped
from ..hdl.scanning import code
from ..sim import Column, Waves
from ..sim.standalone import Rows, mapped, prefix_for, render

_MOST_STEPS = 10_000_000
_SCENARIO = "// Scenario: "
_ROLES = ("next", "drives", "expect", "care", "floats")


def table_of(source: bytes, interface: Interface) -> Waves | None:
    """The stimulus and expected values of an unedited `standalone` testbench. Comments and layout may differ."""
    text = source.decode("utf-8-sig", "replace")
    try:
        rows = _read(text, interface)
    except ValueError:
        return None
    written = render(interface, rows)
    if written != text and code(written.encode()).split() != code(text.encode()).split():
        return None
    return _unfolded(rows)


def _read(text: str, interface: Interface) -> Rows:
    """Raises ValueError if there is no table for these ports."""
    prefix = prefix_for(interface)
    row_start, load_end = f"{prefix}rows[", f"}} = {prefix}rows[{prefix}row];"
    names, cells, scenarios = list[str](), list[list[str]](), dict[int, str]()
    for line in text.splitlines():
        line = line.lstrip()
        if line.startswith(row_start):
            cells.append(line.partition("{")[2].partition("}")[0].split(", "))
        elif line.startswith(_SCENARIO):
            scenarios[len(cells)] = line.removeprefix(_SCENARIO)
        elif line.endswith(load_end):
            names = line.removeprefix("{").removesuffix(load_end).split(", ")
    literals = dict(zip(names, zip(*cells, strict=True), strict=True))
    if f"{prefix}again" not in literals:
        raise ValueError("There is no table.")
    repeats = [int(literal.removeprefix("32'd")) for literal in literals[f"{prefix}again"]]

    clock_updates = text.partition("#1;")[2].partition("#499;")[0]
    inputs, expected, clocks = {}, {}, []
    for port in interface.ports:
        variables = {role: escaped(f"{prefix}{role}_{port.name}") for role in _ROLES}
        columns = {
            role: mapped(functools.partial(_bits, width=port.width), literals[variable])
            for role, variable in variables.items()
            if variable in literals
        }
        if "next" in columns:
            inputs[port.name] = _masked(columns["next"], columns.get("drives"), "0", "z")
        if "expect" in columns:
            checked = _masked(columns["expect"], columns.get("care"), "0", "x")
            expected[port.name] = _masked(checked, columns.get("floats"), "1", "z")
        if f" = {variables['next']};" in clock_updates:
            clocks.append(port.name)
    return Rows(Waves(inputs, tuple(clocks), expected), repeats, scenarios)


def _bits(literal: str, width: int) -> str:
    """A binary or hexadecimal literal as bits of `01xz`."""
    _, number = literal.split("'")
    bits = number[1:] if number.startswith("b") else f"{int(number[1:], 16):0{width}b}"
    if len(bits) != width or bits.strip("01xz"):
        raise ValueError(f"{literal} is not {width} bits.")
    return bits


def _masked(values: Column, mask: Column | None, where: str, digit: str) -> Column:
    """The values, with `digit` for each bit at which the mask has `where`."""
    if mask is None:
        return values
    pairs = list(zip(values, mask, strict=True))
    known = {pair: "".join([digit if b == where else a for a, b in zip(*pair, strict=True)]) for pair in set(pairs)}
    return [known[pair] for pair in pairs]


def _unfolded(rows: Rows) -> Waves | None:
    """A step for each time that a row runs. None for repeats that `standalone` would not write."""
    order: list[int] = []
    for row, again in enumerate(rows.repeats):
        follows_plain_row = row > 0 and rows.repeats[row - 1] == 0
        if again < 0 or (again and not follows_plain_row) or len(order) + 2 * again > _MOST_STEPS:
            return None
        order += [row, *[row - 1, row] * again]

    def played(columns: Mapping[str, Column]) -> dict[str, Column]:
        return {name: list(map(column.__getitem__, order)) for name, column in columns.items()}

    return Waves(played(rows.waves.inputs), rows.waves.clocks, played(rows.waves.expected))
