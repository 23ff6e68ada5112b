"""The file in which a generated module writes port values, a line for each step."""

import itertools
from collections.abc import Iterable, Sequence

from ..hdl import Port
from .building import Build
from .waves import Column

LOG = "gatewright_waves.txt"


def read_log(built: Build) -> list[list[str]]:
    path = built.folder / LOG
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def columns(names: Sequence[str], rows: Iterable[Sequence[str]]) -> dict[str, Column]:
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=False))


def elements(name: str, port: Port) -> list[str]:
    """A port as packed pieces, leftmost first."""
    ranges = [range(left, right + 1) if left <= right else range(left, right - 1, -1) for left, right in port.unpacked]
    return [name + "".join(f"[{index}]" for index in indices) for indices in itertools.product(*ranges)]


def print_ports(task: str, signals: Sequence[Sequence[str]], time: bool = False, mark: str = ".") -> str:
    form = " ".join(["%0d"] * time + ["%b" * len(pieces) for pieces in signals] + [mark])
    values = ["$time"] * time + [piece for pieces in signals for piece in pieces]
    return f"{task}({', '.join(['gatewright_log', f'{chr(34)}{form}{chr(34)}', *values])});"
