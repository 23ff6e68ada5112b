"""Directed and constrained-random scenarios that need only a design's ports: resets, corner values, soak tests."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence

from ..hdl import Direction, Interface, Port
from ..netlist import random_stimulus
from .plan import CYCLE, Scenario, scenario

_EXHAUSTIVE_BITS = 10
_WALKED_BITS = 128
_RESET_CYCLES = 2

Row = Mapping[str, int | str]
"""Inputs for one cycle, as numbers or as bits of `01xz`. Those that are left out keep their values."""


def standard(interface: Interface, seed: int = 0) -> list[Scenario]:
    """Power-up and reset, corner values, and random inputs of many kinds. The first starts from power-up."""
    draw = random.Random(seed)
    data = data_inputs(interface)
    if not interface.clocks:
        return list(_unclocked(interface, data, draw))
    found = [cycles("power-up and reset" if interface.resets else "power-up", interface, _uniform(data, 8, draw))]
    if interface.resets:
        found.append(_resets(interface, data, draw))
    if data:
        found.append(cycles("corner values", interface, _corners(data, 32)))
        found.append(cycles("inputs held, then changed", interface, list(_holds(interface, data, draw))))
    return [*found, *random_scenarios(interface, seed)]


def random_scenarios(interface: Interface, seed: int) -> Iterator[Scenario]:
    """Random inputs that change after both edges: uniform, then leaning to 0s or 1s, or held for long."""
    yield scenario("random inputs", random_stimulus(interface, 400, 1, seed).waves())
    if not data_inputs(interface):
        return
    leaning = random_stimulus(interface, 160, 7, seed + 1)
    for lane in range(1, leaning.lanes):
        yield scenario(f"biased random inputs {lane}", leaning.waves(lane))


def soaks(interface: Interface, length: int) -> list[Scenario]:
    """Inputs that stay as they are for long, for counters and time-outs: all 1s, all 0s, and 1s but for a port."""
    data = data_inputs(interface)
    high = {port.name: (1 << port.width) - 1 for port in data}
    held: dict[str, Row] = {"inputs held at 1": high, "inputs held at 0": dict.fromkeys(high, 0)}
    for name in [port.name for port in data if port.width == 1][:6] if len(data) > 1 else ():
        held[f"inputs held at 1, and {name} at 0"] = high | {name: 0}
    start = _uniform(data, 40, random.Random(0))  # a timer may first need a command to start it
    if not data:
        held = {"free running": {}}
    return (
        [cycles(name, interface, [*start, high, row, *[{}] * length]) for name, row in held.items()]
        if interface.clocks
        else []
    )


def data_inputs(interface: Interface) -> list[Port]:
    special = {clock.name for clock in interface.clocks} | {reset.name for reset in interface.resets}
    return [port for port in interface.inputs if port.name not in special]


def cycles(name: str, interface: Interface, rows: Sequence[Row]) -> Scenario:
    """A reset, and then a clock cycle for each row. Inputs change while the clocks are low, and start at 0."""
    held = {port.name: ("z" if port.direction == Direction.INOUT else "0") * port.width for port in interface.inputs}
    widths = {port.name: port.width for port in interface.inputs}
    if interface.resets:
        rows = list(rows) or [{}]
        active: Row = {reset.name: reset.active for reset in interface.resets}
        idle: Row = {reset.name: 1 - reset.active for reset in interface.resets}
        rows = [*[active] * _RESET_CYCLES, {**idle, **rows[0]}, *rows[1:]]
    steps = CYCLE if interface.clocks else 1
    columns: dict[str, list[str]] = {name: [] for name in held}
    for row in rows:
        held |= {key: value if isinstance(value, str) else f"{value:0{widths[key]}b}" for key, value in row.items()}
        for key, column in columns.items():
            column += [held[key]] * steps
    columns |= {clock.name: ["0", "1"] * len(rows) for clock in interface.clocks}
    return Scenario(name, dict(columns), steps * len(rows))


def _unclocked(interface: Interface, data: Sequence[Port], draw: random.Random) -> Iterator[Scenario]:
    ports = interface.inputs
    if not ports:
        yield cycles("no inputs", interface, [{}] * 4)
    elif sum(port.width for port in ports) <= _EXHAUSTIVE_BITS and all(port.direction != "inout" for port in ports):
        values = itertools.product(*(range(1 << port.width) for port in ports))
        rows = [dict(zip((port.name for port in ports), combination, strict=True)) for combination in values]
        yield cycles("every input", interface, rows)
        # A latch, or an incomplete sensitivity list, shows only in some orders.
        yield cycles("inputs in random order", interface, draw.choices(rows, k=min(256, 16 * len(rows))))
    else:
        yield cycles("corner values", interface, _corners(data, _WALKED_BITS))
        yield scenario("random inputs", random_stimulus(interface, 400, 1, draw.getrandbits(32)).waves())
        leaning = random_stimulus(interface, 24, 17, draw.getrandbits(32))
        lanes = [leaning.waves(lane).inputs for lane in range(1, leaning.lanes)]
        columns = {port.name: [value for lane in lanes for value in lane[port.name]] for port in ports}
        yield Scenario("biased random inputs", dict(columns), leaning.steps * len(lanes))


def _uniform(ports: Sequence[Port], count: int, draw: random.Random) -> list[Row]:
    return [{port.name: draw.getrandbits(port.width) for port in ports} for _ in range(count)]


def _corners(ports: Sequence[Port], walked: int) -> list[Row]:
    """All 0s and all 1s, each port at its limits against both, and a 1 and a 0 that walk through the bits."""
    low = {port.name: 0 for port in ports}
    high = {port.name: (1 << port.width) - 1 for port in ports}
    rows: list[Row] = [low, high]
    for port in ports[:walked]:
        top = 1 << (port.width - 1)
        for value in dict.fromkeys((0, 1, top - 1, top, 2 * top - 1)):
            rows += [{**low, port.name: value}, {**high, port.name: value}]
    bits = [(port.name, 1 << index) for port in ports if port.width > 1 for index in range(port.width)]
    for name, bit in bits[:: -(-len(bits) // walked) or 1]:
        rows += [{**low, name: bit}, {**high, name: high[name] ^ bit}]
    return rows


def _holds(interface: Interface, data: Sequence[Port], draw: random.Random) -> Iterator[Row]:
    """Each bit stays at each level for just longer than a small counter can count."""
    for length in (10, 18, 35, 68):
        (row,) = _uniform(data, 1, draw)
        for held in (row, {port.name: ~int(row[port.name]) & (1 << port.width) - 1 for port in data}):
            yield from [{reset.name: 1 - reset.active for reset in interface.resets} | dict(held)] * length
            yield from _uniform(data, 5, draw)
            yield {reset.name: reset.active for reset in interface.resets}


def _resets(interface: Interface, data: Sequence[Port], draw: random.Random) -> Scenario:
    """Each reset, in many states: between two rising edges, where only an asynchronous one acts, and across one."""
    gaps = [gap for gap in (3, 4, 6, 9, 13, 5) for _ in interface.resets]
    quiet = cycles("", interface, _uniform(data, sum(gaps) + 4, draw))
    columns = {name: list(column) for name, column in quiet.inputs.items()}
    step = CYCLE * _RESET_CYCLES
    for index, gap in enumerate(gaps):
        turn, reset = index // len(interface.resets), interface.resets[index % len(interface.resets)]
        step += CYCLE * gap
        columns[reset.name][step + turn % 2] = str(reset.active)
    return Scenario("reset while running, across an edge and between edges", dict(columns), quiet.steps)
