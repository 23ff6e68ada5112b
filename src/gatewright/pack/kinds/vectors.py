"""The check that compares a design with a table of test vectors."""

import re
from typing import ClassVar, Self

from msgspec import structs

from ...hdl import Direction, is_clock_name
from ...sim import Simulator
from ...tools import InputError, suggest
from ..table import is_aside, read_table
from .base import Check, Seconds, Start


class Vectors(Check, frozen=True, kw_only=True):
    outputs: tuple[str, ...] = ()
    """The columns that are expected values, so that a design cannot turn one into an input."""
    inputs: tuple[str, ...] = ()
    simulator: Simulator | None = None
    timeout: Seconds = 30

    metrics: ClassVar[tuple[str, ...]] = ("mismatches", "samples")
    is_test: ClassVar[bool] = True
    from_prose: ClassVar[bool] = True

    def settled(self, start: Start) -> Self:
        """With each column marked as an input or an expected output."""
        interface = start.interface()
        ports = {port.name: port for port in interface.ports} if interface else {}
        clocks = {*start.clocks, *(clock.name for clock in (interface.clocks if interface else ()))}
        inputs, outputs = list(self.inputs), list(self.outputs)
        for path in self.files:
            data = start.fixed_file(path)
            if data is None:
                continue
            table = read_table(path, data)
            where = f"{path}:{table.header_line}"
            columns = {table.column(name, ports): port for name, port in ports.items()}
            spare = [name for name in ports if not table.column(name, ports)]
            for name, cells in table.columns.items():
                is_mentioned = re.search(rf"(?i)\b{re.escape(name)}\b", start.goal)
                port = columns.get(name)
                is_clock = port.name in clocks and is_clock_name(name) if port else name.lower() in ("clk", "clock")
                if is_clock and {0, 1} <= set(cells):
                    raise InputError(
                        f'{where}: "{name}" changes from row to row, but a row is a whole clock cycle. '
                        "Keep one row for each cycle, and drop the column."
                    )
                if port:
                    (inputs if port.direction == Direction.INPUT else outputs).append(name)
                elif ports and not is_mentioned and not is_aside(name):
                    raise InputError(f'{where}: "{name}" is not a port of `{start.design.top}`.{suggest(name, spare)}')
                elif _is_declared_output(name, start.goal):
                    outputs.append(name)
            for name in spare:
                if ports[name].direction == Direction.INPUT and name not in clocks:
                    raise InputError(f'{where}: the input "{name}" has no column. Add one, or name it under `clock`.')
        return structs.replace(
            self,
            inputs=tuple(dict.fromkeys(name for name in inputs if name not in self.outputs)),
            outputs=tuple(dict.fromkeys(outputs)),
        )


def _is_declared_output(name: str, specification: str) -> bool:
    declaration = rf"(?im)^\W*output\s+(?:(?:logic|reg|wire|signed)\s+|\[.*?\]\s*)*`?{re.escape(name)}\b"
    return bool(re.search(declaration, specification))
