"""Reading the waves back from a testbench that Gatewright wrote, so that its verdicts need no simulation."""

import functools
import re
from collections.abc import Mapping, Sequence

from ..hdl import Interface
from ..pack.designs import code
from ..sim import Column, Waves
from ..sim.standalone import standalone

_TABLE = re.compile(r"// (.*\b(tb_+)again)\s*\n((?:\s*(?://.*|tb_+rows\[\d+\] = \{[^{}\n]*\};)\s*?\n)+)")
_ROW = re.compile(r"(?m)^\s*tb_+rows\[(\d+)\] = \{(.*), 32'd(\d{1,9})\};")
_LABEL = re.compile(r'if \(tb_+row == \d+\) tb_+where = "[^"\\\n]*";')
_CLOCKS = re.compile(r"#1;(.*?)#499;", re.DOTALL)
_LITERAL = re.compile(r"(\d{1,6})'(?:b([01xz]+)|h([\da-f]+))")
_MOST_STEPS = 10_000_000


def table_of(source: bytes, face: Interface) -> Waves | None:
    """None unless the code around the table is just what `standalone` writes. Any other testbench is really run."""
    text = source.decode("utf-8-sig", "replace")
    table, ticking = _TABLE.search(text), _CLOCKS.search(text)
    if not table or not ticking or not (fields := _fields(table)):
        return None
    inputs, expected = {}, {}
    for port in face.ports:
        own = {role: column for (role, name), column in fields.items() if name == port.name}
        if any({len(value) for value in set(column)} != {port.width} for column in own.values()):
            return None
        if "next" in own:
            inputs[port.name] = _masked(own["next"], own.get("drives"), "0", "z")
        if "expect" in own:
            if "".join(set(own["expect"])).strip("01"):
                return None
            expected[port.name] = _masked(
                _masked(own["expect"], own.get("care"), "0", "x"), own.get("floats"), "1", "z"
            )
    clocks = tuple(name for name in inputs if re.search(rf"{table[2]}next_{re.escape(name)} ?;", ticking[1]))
    waves = Waves(inputs, clocks, expected)
    return waves if _outline(standalone(face, _witnesses(waves))) == _outline(text) else None


def _fields(table: re.Match[str]) -> dict[tuple[str, str], Column] | None:
    """Each column's value in each step, by its role and port."""
    names = [
        name.strip().removeprefix("\\").removeprefix(table[2]).partition("_")[::2] for name in table[1].split(", ")[:-1]
    ]
    steps: list[list[str]] = []
    may_repeat = False
    for place, (number, values, again) in enumerate(_ROW.findall(table[3])):
        steps.append(list(map(_bits, values.split(", "))))
        is_sound = int(number) == place and len(steps[-1]) == len(names) and (may_repeat or again == "0")
        if not is_sound or len(steps) + 2 * int(again) > _MOST_STEPS:
            return None
        steps += steps[-2:] * int(again)
        may_repeat = again == "0"
    return dict(zip(names, zip(*steps, strict=True), strict=False))


@functools.lru_cache(maxsize=1 << 14)
def _bits(literal: str) -> str:
    """Nothing if it is not a literal of the table's kind."""
    found = _LITERAL.fullmatch(literal)
    bits = (found[2] or f"{int(found[3], 16):0{found[1]}b}") if found else ""
    return bits if found and len(bits) == int(found[1]) else ""


def _masked(values: Column, mask: Column | None, where: str, digit: str) -> list[str]:
    pairs = list(zip(values, mask or (), strict=False))
    known = {pair: "".join([digit if b == where else a for a, b in zip(*pair, strict=True)]) for pair in set(pairs)}
    return [known[pair] for pair in pairs] if mask else list(values)


def _witnesses(waves: Waves) -> Waves:
    """A few steps that need the same code as all: the first, and for each output some with 0 or 1, with X, with Z."""
    steps = {0}
    for column in waves.expected.values():
        values = dict.fromkeys(column)
        steps |= {column.index(next((each for each in values if digit in each), column[0])) for digit in "01xz"}

    def kept(group: Mapping[str, Column]) -> dict[str, Sequence[str]]:
        return {name: [column[step] for step in sorted(steps)] for name, column in group.items()}

    return Waves(kept(waves.inputs), waves.clocks, kept(waves.expected))


def _outline(text: str) -> list[bytes]:
    """The code without its rows, their number and their labels."""
    table = _TABLE.search(text)
    rows = table[3].count("};") if table else 0
    text = _LABEL.sub("", _TABLE.sub(r"\1 ", text, 1))
    return code(text.replace(f"rows [0:{rows - 1}];", "rows;").replace(f"row < {rows})", "row)").encode()).split()
