"""A design's ports, and which of them are clocks and resets."""

import enum
import functools
import re
from collections import defaultdict

from msgspec import Struct
from pyslang import ast

from .design import Design
from .parsing import Node, elaborate, nodes

_CLOCK = re.compile(r"(?i)(.*_)?[a-z]?(clk|clock)(_?(\d+|[a-z]|in|sys|fast|slow|rd|wr|src|dst|tx|rx))?(_in?)?")
_RESET = re.compile(r"(?i)(.*_)?([a-z]{0,2})(rst|reset)_?(?P<low>n|b|ni|l|n_i)?(_(i|in))?")
_SLOW_UNIT = re.compile(rb"(?:`timescale|\btimeunit)\s+(10{0,2})\s*([num]?s)")
_DELAY = re.compile(rb"#\s*[\w`]|(=|\bassign)\s*#")


class Direction(enum.StrEnum):
    INPUT = "input"
    OUTPUT = "output"
    INOUT = "inout"


class Port(Struct, frozen=True):
    name: str
    direction: Direction
    width: int
    """In all: an unpacked array counts as its elements side by side, leftmost first. 0 if it is not made of bits."""
    signed: bool = False
    unpacked: tuple[tuple[int, int], ...] = ()


class Clock(Struct, frozen=True):
    name: str
    rising: bool = True
    falling: bool = False


class Reset(Struct, frozen=True):
    name: str
    active: int = 1
    asynchronous: bool = False


class Interface(Struct, frozen=True):
    top: str
    ports: tuple[Port, ...]
    clocks: tuple[Clock, ...] = ()
    resets: tuple[Reset, ...] = ()
    parameters: tuple[str, ...] = ()
    timescale: str = "1ns/1ps"
    """For a testbench that drives it, so that the design's own delays are short beside a step."""

    @property
    def inputs(self) -> tuple[Port, ...]:
        """The ports that can be driven, inouts included."""
        return tuple(port for port in self.ports if port.direction != Direction.OUTPUT)

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The ports that can be observed, inouts included."""
        return tuple(port for port in self.ports if port.direction != Direction.INPUT)


@functools.lru_cache(maxsize=256)
def interface(design: Design) -> Interface | None:
    """The interface of `design.top`, or None if there is no such module.

    Clocks and asynchronous resets are found from how they are used, through the hierarchy; others by their names.
    """
    elaborated = elaborate(design)
    if len(elaborated.tops) != 1:
        return None
    body = elaborated.tops[0].body
    ports = tuple(port_of(port) for port in body.portList)
    bits = [port.name for port in ports if port.direction == Direction.INPUT and port.width == 1]
    edges, resets = _events(body)
    clocks = [
        Clock(name, "PosEdge" in edges.get(name, {"PosEdge"}), "NegEdge" in edges.get(name, ()))
        for name in bits
        if name not in resets and (name in edges or _CLOCK.fullmatch(name))
    ]
    found = [Reset(name, resets[name], asynchronous=True) for name in bits if name in resets]
    for name in bits:
        if name not in resets and name not in edges and (match := _RESET.fullmatch(name)):
            found.append(Reset(name, int(not (match["low"] or match[2].lower() == "n"))))
    parameters = tuple(each.name for each in body.parameters if not each.isLocalParam)
    return Interface(body.name, ports, tuple(clocks), tuple(found), parameters, _timescale(design))


def _timescale(design: Design) -> str:
    declared = (_SLOW_UNIT.findall(each.data) for each in design.sources if _DELAY.search(each.data))
    units = [(int(number), unit.decode()) for each in declared for number, unit in each]
    number, unit = max([(1, "ns"), *units], key=lambda each: (("ns", "us", "ms", "s").index(each[1]), each[0]))
    return f"{number}{unit}/{'1ps' if unit == 'ns' else '1ns'}"


def is_clock_name(name: str) -> bool:
    return bool(_CLOCK.fullmatch(name))


def unread_inputs(design: Design) -> set[str]:
    """The inputs of the top module that nothing in it names."""
    body = elaborate(design).tops[0].body
    used = {symbol.name for symbol in reads(body)}
    return {port.name for port in body.portList if port_of(port).direction == Direction.INPUT} - used


def port_of(symbol: Node) -> Port:
    if symbol.kind != ast.SymbolKind.Port:
        return Port(symbol.name, Direction.INOUT, 0)
    direction = {"In": Direction.INPUT, "Out": Direction.OUTPUT}.get(symbol.direction.name, Direction.INOUT)
    element, count, unpacked = symbol.type.canonicalType, 1, []
    while element.isUnpackedArray and element.hasFixedRange:
        unpacked.append((element.fixedRange.left, element.fixedRange.right))
        count *= element.fixedRange.width
        element = element.elementType.canonicalType
    width = element.bitWidth * count if element.isIntegral else 0
    return Port(symbol.name, direction, width, element.isSigned, tuple(unpacked))


def reads(node: Node) -> list[Node]:
    """The symbols that an expression or statement names."""
    return [each.symbol for each in nodes(node, ast.ExpressionKind.NamedValue)]


def _events(body: Node) -> tuple[dict[str, set[str]], dict[str, int]]:
    """By top-level name: the edges that clock something, and the active level of each asynchronous reset."""
    sources: dict[str, list[tuple[Node, bool]]] = {}
    for node in nodes(body, ast.SymbolKind.ContinuousAssign, ast.SymbolKind.Net, ast.SymbolKind.Instance):
        if node.kind == ast.SymbolKind.Instance:
            links = [(getattr(each.port, "internalSymbol", None), each.expression) for each in node.portConnections]
        elif node.kind == ast.SymbolKind.Net:
            links = [(node, node.initializer)]
        else:
            left = getattr(node.assignment, "left", None)
            links = [(getattr(left, "symbol", None), getattr(node.assignment, "right", None))]
        for target, value in links:
            if target is not None and value is not None and value.kind != ast.ExpressionKind.Assignment:
                inverted = value.kind == ast.ExpressionKind.UnaryOp and "Not" in value.op.name
                sources[target.hierarchicalPath] = [(symbol, inverted) for symbol in reads(value)]

    def origins(symbol: Node, rising: bool, depth: int = 0) -> list[tuple[str, bool]]:
        path = symbol.hierarchicalPath
        if path not in sources or depth > 12:
            return [(symbol.name, rising)] if path == f"{body.name}.{symbol.name}" else []
        found = [each for source, flip in sources[path][:4] for each in origins(source, rising != flip, depth + 1)]
        named = [each for each in found if _CLOCK.fullmatch(each[0]) or _RESET.fullmatch(each[0])]
        return found if len(sources[path]) == 1 else named

    edges: dict[str, set[str]] = defaultdict(set)
    resets = {}
    for block in nodes(body, ast.SymbolKind.ProceduralBlock):
        if block.body.kind != ast.StatementKind.Timed:
            continue
        events = [each for each in nodes(block.body.timing, ast.TimingControlKind.SignalEvent) if each.edge.value]
        tested = {symbol.hierarchicalPath for symbol in reads(block.body.stmt)} if len(events) > 1 else set()
        for event in events:
            for symbol in reads(event.expr)[:1]:
                for name, rising in origins(symbol, event.edge.name != "NegEdge"):
                    if symbol.hierarchicalPath in tested and not _CLOCK.fullmatch(name):
                        resets[name] = int(rising)
                    else:
                        edges[name].add("PosEdge" if rising else "NegEdge")
    return dict(edges), resets
