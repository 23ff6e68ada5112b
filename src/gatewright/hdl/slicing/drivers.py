"""The signals of an elaborated design, by their paths below the top module, and what drives each."""

import functools
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct
from pyslang.ast import ExpressionKind, SymbolKind, TimingControlKind

from ..design import Design
from ..parsing import Node, elaborate, nodes

NAMES = (ExpressionKind.NamedValue, ExpressionKind.HierarchicalValue)
SELECTS = (ExpressionKind.ElementSelect, ExpressionKind.RangeSelect, ExpressionKind.MemberAccess)
_SCOPES = (SymbolKind.GenerateBlock, SymbolKind.GenerateBlockArray, SymbolKind.InstanceArray)
_MOST_WORDS = 1024
"""The words of a larger memory are not watched, and read as X."""


class Driver(Struct, frozen=True, eq=False):
    """A procedural block, or else one value that continuously drives some signals."""

    location: Node
    statement: Node = None
    edges: tuple[tuple[Node, str], ...] = ()
    """Each signal whose edge wakes the block, and the edge's kind as slang names it."""
    value: Node = None
    target: Node = None
    """The left side. For a net's declaration or an input port, the symbol."""
    port: Node = None
    """For an instance's output, the signal inside it, in place of `value`."""


def symbol_of(name: Node) -> Node:
    symbol = name.symbol
    return (symbol.internalSymbol or symbol) if symbol.kind == SymbolKind.ModportPort else symbol


def written(target: Node) -> list[Node]:
    """The symbols that a left side writes."""
    if target.kind in NAMES:
        return [symbol_of(target)]
    if target.kind in SELECTS:
        return written(target.value)
    return [symbol for part in getattr(target, "operands", ()) for symbol in written(part)]


def path_of(symbol: Node) -> str:
    return str(symbol.hierarchicalPath).partition(".")[2]


class Drivers:
    def __init__(self, design: Design) -> None:
        self.elaborated = elaborate(design)
        self.signals: dict[str, Node] = {}
        self.of: dict[str, list[Driver]] = defaultdict(list)
        for top in self.elaborated.tops:
            self._scope(top.body)

    def _scope(self, scope: Node) -> None:
        for member in scope:
            kind = member.kind
            if kind in (SymbolKind.Net, SymbolKind.Variable):
                self.signals[path_of(member)] = member
                if kind == SymbolKind.Net and member.initializer:
                    self._add([member], Driver(member.location, value=member.initializer, target=member))
            elif kind == SymbolKind.ContinuousAssign and member.assignment.kind == ExpressionKind.Assignment:
                left, right = member.assignment.left, member.assignment.right
                self._add(written(left), Driver(left.sourceRange.start, value=right, target=left))
            elif kind == SymbolKind.ProceduralBlock and member.procedureKind.name not in ("Initial", "Final"):
                self._block(member)
            elif kind == SymbolKind.Instance:
                self._connections(member)
                self._scope(member.body)
            elif kind in _SCOPES and not getattr(member, "isUninstantiated", False):
                self._scope(member)

    def _add(self, symbols: list[Node], driver: Driver) -> None:
        for path in dict.fromkeys(map(path_of, symbols)):
            self.of[path].append(driver)

    def _block(self, block: Node) -> None:
        body, timing = block.body, getattr(block.body, "timing", None)
        events = timing.events if timing and timing.kind == TimingControlKind.EventList else [timing] if timing else []
        signalled = [event for event in events if event.kind == TimingControlKind.SignalEvent]
        edges = tuple((event.expr, event.edge.name) for event in signalled if event.edge.name != "None_")
        targets = [symbol for node in nodes(body, ExpressionKind.Assignment) for symbol in written(node.left)]
        self._add(targets, Driver(block.location, body, edges))

    def _connections(self, instance: Node) -> None:
        for connection in instance.portConnections:
            inside, outside = getattr(connection.port, "internalSymbol", None), connection.expression
            if inside is None or outside is None:
                continue
            if outside.kind == ExpressionKind.Assignment:
                self._add(written(outside.left), Driver(outside.sourceRange.start, target=outside.left, port=inside))
            else:
                self._add([inside], Driver(outside.sourceRange.start, value=outside, target=inside))


@functools.lru_cache(maxsize=4)
def drivers(design: Design) -> Drivers:
    return Drivers(design)


def signal_widths(design: Design) -> dict[str, int]:
    """Every signal that is made of bits. A memory has an entry for each word, such as `fifo.data[3]`."""
    widths: dict[str, int] = {}
    for path, symbol in drivers(design).signals.items():
        widths.update(_words(path, symbol.type.canonicalType, _MOST_WORDS))
    return widths


def _words(path: str, kind: Node, most: int) -> Iterator[tuple[str, int]]:
    if kind.isIntegral:
        yield path, kind.bitWidth
    elif kind.isUnpackedArray and kind.hasFixedRange and (bounds := kind.fixedRange).width <= most:
        for index in range(bounds.lower, bounds.upper + 1):
            yield from _words(f"{path}[{index}]", kind.elementType.canonicalType, most // bounds.width)
