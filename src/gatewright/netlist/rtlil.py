"""A parser for Yosys's RTLIL text, of one flat module. Unlike its JSON, RTLIL keeps `if` and `case` as they were."""

import re
from collections import defaultdict

from msgspec import Struct

Signal = list[int]
"""Numbered bits, the least significant first. The first few numbers are constants."""
CONSTANTS = "01xz-"
ZERO, ONE, UNKNOWN, FLOATING, ANY = range(len(CONSTANTS))
_SLICE = re.compile(r"\[(\d+)(?::(\d+))?\]")


class Cell(Struct):
    kind: str
    name: str
    source: str
    parameters: dict[str, str]
    pins: dict[str, Signal]

    def flag(self, name: str) -> bool:
        return self.parameters.get(name, "0").endswith("1")

    def constant(self, name: str) -> Signal:
        return _constant(self.parameters[name])

    @property
    def memory(self) -> str:
        """The name of the memory that it is a port of."""
        return self.parameters["MEMID"][1:-1].replace("\\\\", "\\")


class MemoryShape(Struct, frozen=True):
    width: int = 1
    size: int = 1
    offset: int = 0
    """The lowest address."""

    @property
    def address_bits(self) -> int:
        return max(1, (self.offset + self.size - 1).bit_length())


class Switch(Struct, eq=False):
    subject: Signal
    source: str
    parent: "Case"
    cases: list["Case"]


class Case(Struct, eq=False):
    """An arm of a switch, or a whole process. With no patterns it is the default."""

    switch: Switch | None
    patterns: list[Signal]


class Module:
    def __init__(self, text: str) -> None:
        self.wires: dict[str, Signal] = {}
        self.starts: dict[int, int] = {}
        self.memories: dict[str, MemoryShape] = {}
        self.cells: list[Cell] = []
        self.links: list[tuple[Signal, Signal]] = []
        self.assignments: dict[int, list[tuple[Case, int]]] = defaultdict(list)
        """For each bit that a process sets: where, and to what. A later one overrides an earlier."""
        self._bits = len(CONSTANTS)
        self._read(text)

    def start(self, bit: int) -> int:
        return self.starts.get(bit, UNKNOWN)

    @property
    def flip_flops(self) -> int:
        return sum(len(cell.pins["Q"]) for cell in self.cells if cell.kind == "$dff")

    def _read(self, text: str) -> None:
        attributes: dict[str, str] = {}
        case, open_switches = Case(None, []), list[Switch]()
        cell = None
        for line in text.split("\n"):
            keyword, *words = line.split() or [""]
            if keyword == "attribute":
                attributes[words[0]] = " ".join(words[1:])
                continue
            if keyword == "wire":
                self._wire(words, attributes.get("\\init"))
            elif keyword == "memory":
                self.memories[words[-1]] = MemoryShape(**dict(zip(words[:-1:2], map(int, words[1::2]), strict=True)))
            elif keyword == "cell":
                self.cells.append(cell := Cell(words[0], words[1], attributes.get("\\src", ""), {}, {}))
            elif keyword == "parameter" and cell:
                cell.parameters[words[-2][1:]] = words[-1]
            elif keyword == "connect" and cell:
                cell.pins[words[0][1:]] = self._signals(words[1:])[0]
            elif keyword == "connect":
                target, value = self._signals(words)
                self.links.append((target, value))
            elif keyword == "process":
                case = Case(None, [])
            elif keyword == "switch":
                open_switches.append(Switch(self._signals(words)[0], attributes.get("\\src", ""), case, []))
            elif keyword == "case":
                open_switches[-1].cases.append(case := Case(open_switches[-1], self._signals(words)))
            elif keyword == "assign":
                for bit, source in zip(*self._signals(words), strict=True):
                    self.assignments[bit].append((case, source))
            elif keyword == "end":
                cell, case = None, open_switches.pop().parent if open_switches else case
            attributes = {}

    def _wire(self, words: list[str], start: str | None) -> None:
        width = int(words[words.index("width") + 1]) if "width" in words else 1
        bits = self.wires[words[-1]] = list(range(self._bits, self._bits + width))
        self._bits += width
        if start:
            self.starts.update(zip(bits, _constant(start), strict=False))

    def _signals(self, words: list[str]) -> list[Signal]:
        levels: list[list[Signal]] = [[]]
        for word in words:
            if word == "{":
                levels.append([])
            elif word == "}":
                parts = levels.pop()
                levels[-1].append([bit for part in reversed(parts) for bit in part])
            elif word[0] in "\\$":
                levels[-1].append(self.wires[word])
            elif found := _SLICE.fullmatch(word):
                levels[-1][-1] = levels[-1][-1][int(found[2] or found[1]) : int(found[1]) + 1]
            elif word != ",":
                levels[-1].append(_constant(word))
        return levels[0]


def _constant(word: str) -> Signal:
    if "'" not in word:
        return [int(word) >> index & 1 for index in range(32)]
    width, digits = word.split("'")
    digits = digits.removeprefix("s")
    return [CONSTANTS.index(digit) for digit in reversed(digits.rjust(int(width), digits[:1] or "0"))][: int(width)]
