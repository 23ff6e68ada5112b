"""Reading the waves back from a testbench that Gatewright wrote, so that its verdicts need no simulation."""

import re

from ...hdl import Interface
from ...pack.designs import code
from ...sim import Waves
from ...sim.standalone import standalone

_COLUMNS = re.compile(r"(?m)^\s*// (.*\b(tb_+)again)\s*$")
_ROW = re.compile(r"(?m)^\s*tb_+rows\[\d+\] = \{(.*), 32'd(\d+)\};")
_LABEL = re.compile(r'if \(tb_+row == (\d+)\) tb_+where = "(.*), ";')
_CLOCKS = re.compile(r"#1;(.*?)#499;", re.DOTALL)
_LITERAL = re.compile(r"(\d{1,7})'(?:b([01xz]+)|h([\da-f]+))")
_MOST_STEPS = 10_000_000


def table_of(source: bytes, face: Interface) -> Waves | None:
    """None unless `standalone` gives this very code for the waves, so a testbench that was edited is really run."""
    text = source.decode(errors="replace")
    header, ticking, rows = _COLUMNS.search(text), _CLOCKS.search(text), _ROW.findall(text)
    if not header or not ticking or sum(1 + 2 * int(again) for _, again in rows) > _MOST_STEPS:
        return None
    own = header[2]
    names = [name.strip().removeprefix("\\").removeprefix(own) for name in header[1].split(", ")[:-1]]
    steps: list[list[str]] = []
    starts = []
    for values, again in rows:
        starts.append(len(steps))
        steps.append([binary or f"{int(digits, 16):0{width}b}" for width, binary, digits in _LITERAL.findall(values)])
        steps += steps[-2:] * int(again)
    if not steps or any(len(step) != len(names) for step in steps):
        return None
    fields = dict(zip(names, zip(*steps, strict=True), strict=True))

    def masked(values: tuple[str, ...], mask: str, where: str, digit: str) -> tuple[str, ...]:
        if mask not in fields:
            return values
        pairs = list(zip(values, fields[mask], strict=True))
        known = {pair: "".join(digit if b == where else a for a, b in zip(*pair, strict=False)) for pair in set(pairs)}
        return tuple(known[pair] for pair in pairs)

    inputs, expected = {}, {}
    for name in (port.name for port in face.ports):
        if values := fields.get(f"next_{name}"):
            inputs[name] = list(masked(values, f"drives_{name}", "0", "z"))
        if values := fields.get(f"expect_{name}"):
            expected[name] = list(masked(masked(values, f"care_{name}", "0", "x"), f"floats_{name}", "1", "z"))
    clocks = tuple(name for name in inputs if re.search(rf"{own}next_{re.escape(name)} ?;", ticking[1]))
    waves = Waves(inputs, clocks, expected)
    if any(
        len(each[0]) != port.width
        for port in face.ports
        for each in (inputs.get(port.name), expected.get(port.name))
        if each
    ):
        return None
    scenarios = [(name, starts[int(row)]) for row, name in _LABEL.findall(text) if int(row) < len(starts)]
    return waves if code(standalone(face, waves, scenarios).encode()).split() == code(source).split() else None
