"""A word-level transition system, read from the BTOR2 that Yosys writes."""

import enum
import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from ...tools import ToolError

MARK = "gatewright_"
_OPERANDS = (
    dict.fromkeys(("input", "state", "const"), 0)
    | dict.fromkeys(("not", "neg", "redor", "redand", "redxor", "slice", "uext", "sext"), 1)
    | dict.fromkeys(("and", "or", "xor", "xnor", "nand", "nor", "implies", "iff", "eq", "neq", "concat", "read"), 2)
    | dict.fromkeys(("add", "sub", "mul", "udiv", "urem", "sdiv", "srem", "smod", "sll", "srl", "sra"), 2)
    | dict.fromkeys(("ult", "ulte", "ugt", "ugte", "slt", "slte", "sgt", "sgte"), 2)
    | dict.fromkeys(("ite", "write"), 3)
)
_NUMBERS = {"const": 1, "slice": 2, "uext": 1, "sext": 1}


class Node(NamedTuple):
    operator: str
    width: int
    operands: tuple[int, ...] = ()
    number: int = 0
    """A constant's value, or the lowest bit of a slice."""
    address: int = 0
    """For a memory, the width of its address. `width` is then that of a word."""


class Kind(enum.StrEnum):
    ASSERT = "assert"
    COVER = "cover"
    LIVE = "live"
    FAIR = "fair"


class Property(Struct, frozen=True):
    kind: Kind
    name: str
    """Its instance path and label. Either may be missing."""
    source: str
    """As Yosys gives it: places, joined by `|`."""
    node: int
    """Set when an assertion fails, a cover is reached, or an `s_eventually` starts to wait."""
    met: int = 0
    """What an `s_eventually` waits for."""


class Model(Struct):
    """Nodes are by number, and a node's operands come before it. A state with no `initial` or `following` is free."""

    nodes: dict[int, Node] = {}
    initial: dict[int, int] = {}
    following: dict[int, int] = {}
    assumptions: list[int] = []
    properties: list[Property] = []
    inputs: dict[str, int] = {}
    outputs: dict[str, int] = {}
    wires: dict[str, int] = {}
    clocks: dict[int, bool] = {}
    """Each node that clocks registers once in every step, and whether on its rising edge."""
    files: set[str] = set()
    """Those that any of its logic came from."""

    def add(self, operator: str, *operands: int, width: int = 1, number: int = 0) -> int:
        self.nodes[key := next(reversed(self.nodes), 0) + 1] = Node(operator, width, operands, number)
        return key

    def delayed(self, node: int) -> int:
        """A bit's value in the step before, and clear in the first."""
        start, state = self.add("const"), self.add("state")
        self.initial[state], self.following[state] = start, node
        return state

    def from_step(self, step: int) -> int:
        """A bit that is set in this step and all later ones."""
        width = step.bit_length() + 1
        zero, one, last = (self.add("const", width=width, number=value) for value in (0, 1, step))
        count = self.add("state", width=width)
        reached = self.add("ugte", count, last)
        self.initial[count] = zero
        self.following[count] = self.add("ite", reached, count, self.add("add", count, one, width=width), width=width)
        return reached

    def cone(self, roots: Iterable[int], *, through_time: bool = True) -> list[int]:
        """The nodes that these depend on, in order."""
        seen, stack = set(), list(roots)
        while stack:
            if (number := stack.pop()) not in seen:
                seen.add(number)
                stack += self.nodes[number].operands
                if number in self.initial:
                    stack.append(self.initial[number])
                if through_time and number in self.following:
                    stack.append(self.following[number])
        return sorted(seen)


class Trace(Struct):
    """The free values of one run. A memory is its words by address, and what is not given is 0."""

    steps: list[dict[int, int | dict[int, int]]]
    """Inputs and free states, by node. Under the address -1, a memory has the value of all its other words."""
    loop: int | None = None
    """For a run that never ends, the step from which it repeats."""


def read_btor(text: str, info: str) -> Model:
    """`info` is what `write_btor -i` wrote."""
    model = Model()
    aliases: dict[int, int] = {}
    sorts: dict[str, tuple[int, int]] = {}
    marked: dict[tuple[str, str], tuple[int, str]] = {}
    for line in text.split("\n"):
        line, _, source = line.partition(" ; ")
        if not line or line[0] == ";":
            continue
        key, operator, *words = line.split()
        number = int(key)
        if operator in ("uext", "sext") and words[1] == "-1":  # Yosys's name for an operand of no bits
            operator, words = "const", [words[0], "0", *words[3:]]
        if (count := _OPERANDS.get(operator)) is not None:
            width, address = sorts[words[0]]
            value = int(words[1], 2) if operator == "const" else int(words[3]) if operator == "slice" else 0
            model.nodes[number] = Node(operator, width, tuple(map(int, words[1 : 1 + count])), value, address)
            if operator == "uext" and words[2] == "0":
                aliases[number] = int(words[1])
            for name in words[1 + count + _NUMBERS.get(operator, 0) :][:1]:
                if not address and "_witness_" not in name:
                    (model.inputs if operator == "input" else model.wires)[name] = aliases.get(number, number)
        elif operator == "sort":
            sorts[key] = (int(words[1]), 0) if words[0] == "bitvec" else (sorts[words[2]][0], sorts[words[1]][0])
        elif operator in ("init", "next"):
            (model.initial if operator == "init" else model.following)[int(words[1])] = int(words[2])
        elif operator == "constraint":
            model.assumptions.append(int(words[0]))
        elif operator == "output":
            model.outputs |= dict.fromkeys(words[1:2], int(words[0]))
        elif operator == "bad":
            name = "".join(words[1:2])
            if role := re.fullmatch(rf"(.*)\.{MARK}(cover|live|fair|met)", name):
                marked[role[1], role[2]] = int(words[0]), source
            elif f"{MARK}properties.v" in line + source:
                raise ToolError(f"Yosys gave no name to the property at {source or name}.")
            else:
                model.properties.append(
                    Property(Kind.ASSERT, _label(name) if source else "", source or name, int(words[0]))
                )
        else:
            raise ToolError(f"Yosys wrote the BTOR2 operator `{operator}`, which Gatewright does not read.")
    for (name, kind), (node, source) in marked.items():
        if kind != "met":
            met = marked[name, "met"][0] if kind != "cover" else 0
            model.properties.append(Property(Kind(kind), _label(name), source, node, met))
    for edge, node_text in re.findall(r"(?m)^(pos|neg)edge (\d+)", info):
        model.clocks[aliases.get(int(node_text), int(node_text))] = edge == "pos"
    model.files = set(re.findall(r"[ |]([^ |:\n]+):\d+\.\d+-", text))
    return model


def _label(name: str) -> str:
    """Without the part that Yosys made up."""
    return re.sub(r"\.?_witness_\..*", "", name)
