"""A flat gate netlist as Yosys writes it in JSON: its size, its source lines and its longest path."""

import functools
import graphlib
import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import msgspec
from msgspec import Struct

Bit = int | str
"""A net's number, or a constant."""
Place = tuple[int, int]
"""A source's index in the design, and a line."""

# As static CMOS. Four make a gate equivalent, the area of a two-input NAND.
_TRANSISTORS = {
    "BUF": 4, "NOT": 2, "NAND": 4, "NOR": 4, "AND": 6, "OR": 6, "ANDNOT": 6, "ORNOT": 6, "AOI3": 6, "OAI3": 6,
    "AOI4": 8, "OAI4": 8, "XOR": 12, "XNOR": 12, "NMUX": 10, "MUX": 12, "TBUF": 8, "DLATCH": 14, "DFF": 24, "DFFSR": 32,
}  # fmt: skip
_ASYNCHRONOUS_RESET = 4


class Cell(Struct, frozen=True):
    type: str
    connections: dict[str, list[Bit]]
    port_directions: dict[str, str] = {}
    attributes: dict[str, str] = {}

    def bits(self, direction: str) -> list[Bit]:
        return [bit for port, way in self.port_directions.items() if way == direction for bit in self.connections[port]]

    @property
    def is_flop(self) -> bool:
        return self.type.startswith("$_DFF")

    @property
    def is_latch(self) -> bool:
        return self.type.startswith("$_DLATCH")

    @property
    def estimate(self) -> float | None:
        """The area in gate equivalents, if this is one of Yosys's own gates."""
        found = re.fullmatch(r"\$_(\w+?)_(?:[NP]+([01])?_)?", self.type)
        known = found and found[1] in _TRANSISTORS
        return (_TRANSISTORS[found[1]] + _ASYNCHRONOUS_RESET * bool(found[2])) / 4 if found and known else None

    @property
    def place(self) -> Place | None:
        found = re.search(r"(?:^|\|)(\d+)\.sv:(\d+)", self.attributes.get("src", ""))
        return (int(found[1]), int(found[2])) if found else None


class _Wire(Struct, frozen=True):
    bits: list[Bit]
    direction: str = ""
    hide_name: int = 0


class _Module(Struct, frozen=True):
    ports: dict[str, _Wire]
    cells: dict[str, Cell]
    netnames: dict[str, _Wire]


class _File(Struct, frozen=True):
    modules: dict[str, _Module]


class Path(Struct, frozen=True):
    """The gates from an input or register to an output or register. Each end has all the names that it goes by."""

    start: tuple[str, ...]
    end: tuple[str, ...]
    gates: tuple[str, ...]


class Netlist:
    def __init__(self, data: bytes, top: str, unmapped: "Netlist | None" = None) -> None:
        """`unmapped` is the netlist before a library's cells replaced its own. It says which of them are registers."""
        self._module = msgspec.json.decode(data, type=_File).modules[top]
        self.cells = self._module.cells
        self._names: dict[Bit, list[str]] = defaultdict(list)
        for name in sorted(self._module.netnames, key=lambda name: (name.count("."), name)):
            for bit in () if (wire := self._module.netnames[name]).hide_name else wire.bits:
                self._names[bit].append(name)
        stored = ((name, cell) for name, cell in self.cells.items() if cell.is_flop or cell.is_latch)
        self.registers: Mapping[str, tuple[str, ...]] = (
            unmapped.registers
            if unmapped
            else {name: tuple(self._names[cell.connections["Q"][0]]) for name, cell in stored}
        )
        self._drivers = {bit: name for name, cell in self.cells.items() for bit in cell.bits("output")}

    @functools.cached_property
    def order(self) -> list[str] | None:
        """The gates, each after those that feed it. None if they form a loop."""
        feeding = {
            name: [driver for bit in cell.bits("input") if (driver := self._drivers.get(bit))]
            for name, cell in self.cells.items()
            if name not in self.registers
        }
        try:
            return [name for name in graphlib.TopologicalSorter(feeding).static_order() if name in feeding]
        except graphlib.CycleError:
            return None

    def longest(self, start: Collection[str] = (), end: Collection[str] = ()) -> Path | None:
        """The path of most gates, between signals of these names if any are given."""
        starts, ends = self._ends("input", "output"), self._ends("output", "input")
        first = {bit: names for bit, names in starts if not start or any(name in start for name in names)}
        depth: dict[Bit, int] = dict.fromkeys(first, 0)
        before: dict[Bit, Bit] = {}
        for name in self.order or ():
            if reached := [bit for bit in self.cells[name].bits("input") if bit in depth]:
                latest = max(reached, key=depth.__getitem__)
                for bit in self.cells[name].bits("output"):
                    depth[bit], before[bit] = depth[latest] + 1, latest
        last = [(bit, names) for bit, names in ends if bit in depth and (not end or any(name in end for name in names))]
        if not last:
            return None
        (bit, names), gates = max(last, key=lambda endpoint: depth[endpoint[0]]), []
        while bit in before:
            gates.append(self._drivers[bit])
            bit = before[bit]
        return Path(first[bit], names, tuple(reversed(gates)))

    def _ends(self, of_module: str, of_register: str) -> list[tuple[Bit, tuple[str, ...]]]:
        ports = ((name, port) for name, port in self._module.ports.items() if port.direction in (of_module, "inout"))
        pins = (
            (bit, names)
            for name, names in self.registers.items()
            if name in self.cells
            for bit in self.cells[name].bits(of_register)
        )
        return [*pins, *((bit, (name,)) for name, port in ports for bit in port.bits)]

    def places(self) -> dict[str, Place]:
        """Each cell's source line. One that Yosys made up has the line of a cell that it feeds."""
        found = {name: place for name, cell in self.cells.items() if (place := cell.place)}
        pending = list(found)
        for name in pending:
            for bit in self.cells[name].bits("input"):
                if (driver := self._drivers.get(bit)) and driver not in found:
                    found[driver] = found[name]
                    pending.append(driver)
        return found
