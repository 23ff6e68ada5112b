"""Signals that the design does not drive: `anyseq` and the like are inputs, and any other in properties is refused."""

from collections.abc import Collection

from msgspec import Struct
from pyslang import ast
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from ..design import Design
from ..hierarchy import NAMES, design_nodes, live_nodes, signal_of
from ..parsing import Node, contains, elaborate, nodes, parse
from .idioms import Source
from .refusals import unsupported

_Symbol = ast.SymbolKind
_FIX = "For a free value, mark it `(* anyseq *)` or `(* anyconst *)`"
_PROPERTIES = (Kind.PropertyDeclaration, Kind.SequenceDeclaration, Kind.LetDeclaration, Kind.PropertySpec)
_DEFAULTS = (Kind.DefaultDisableDeclaration, Kind.ClockingDeclaration)


class FreeSignal(Struct, frozen=True):
    path: str
    """Below the top module."""
    width: int
    source: Source


def free_signals(design: Design) -> list[FreeSignal]:
    """Raises UnsupportedError for one that is not a plain vector with no driver."""
    for attribute in nodes(parse(design).root, Kind.AttributeSpec):
        if attribute.name.valueText in ("allseq", "allconst"):
            raise unsupported(design, attribute.name.location, f"`{attribute.name.valueText}`")
    found = []
    for signal in live_nodes(elaborate(design).tops[0].body, _Symbol.Net, _Symbol.Variable):
        if source := _source(design, signal):
            if signal.initializer or elaborate(design).drivers(signal) or not signal.type.isIntegral:
                raise unsupported(design, signal.location, f"`{source}` on an array, or on a signal that is driven")
            found.append(FreeSignal(signal.hierarchicalPath.partition(".")[2], signal.type.bitWidth, source))
    return found


def _source(design: Design, signal: Node) -> Source | None:
    names = [attribute.name for attribute in elaborate(design).compilation.getAttributes(signal)]
    return next((source for source in Source if source in names), None)


def refuse_undriven(design: Design, paths: Collection[str]) -> None:
    """Raise UnsupportedError for what the files of properties leave undriven. It would be X, and not free."""
    parsed = parse(design)

    def in_properties(symbol: Node) -> bool:
        return parsed.at(symbol.location, "").path in paths

    top = elaborate(design).tops[0]
    instances = live_nodes(top.body, _Symbol.Instance)
    for instance in (symbol for symbol in instances if in_properties(symbol) or in_properties(symbol.definition)):
        for port in (connection.port for connection in instance.portConnections if connection.expression is None):
            if port.kind == _Symbol.Port and port.direction.name == "In":
                place = instance.location if in_properties(instance) else port.location
                raise unsupported(design, place, f"the unconnected input `{port.name}`. {_FIX}")
    used = {signal_of(name).hierarchicalPath for name in design_nodes(design, *NAMES)}
    # A walk of the elaborated design does not enter named properties.
    rules = [node for node in nodes(parsed.root, *_PROPERTIES, *_DEFAULTS) if in_properties(node.getFirstToken())]
    words = {token.valueText for rule in rules for token in nodes(rule, TokenKind.Identifier)}
    for instance in (top, *instances):
        if in_properties(instance.definition) or (instance.isInterface and in_properties(instance)):
            for signal in _signals(instance.body):
                is_used = signal.hierarchicalPath in used or signal.name in words
                if is_used and not _source(design, signal) and _has_undriven_bits(design, instance, signal):
                    place = signal.location if in_properties(signal) else instance.location
                    raise unsupported(design, place, f"`{signal.name}`, which has bits that nothing drives. {_FIX}")


def _signals(scope: Node) -> list[Node]:
    """The nets and variables of a module and its generate blocks that have no value in their declarations."""
    found = []
    for member in scope:
        if member.kind in (_Symbol.Net, _Symbol.Variable) and not member.initializer:
            found.append(member)
        elif member.kind == _Symbol.GenerateBlockArray or (
            member.kind == _Symbol.GenerateBlock and not member.isUninstantiated
        ):
            found += _signals(member)
    return [signal for signal in found if signal.kind != _Symbol.Net or not signal.netType.name.startswith("supply")]


def _has_undriven_bits(design: Design, instance: Node, signal: Node) -> bool:
    drivers = elaborate(design).drivers(signal)
    if shared := instance.canonicalBody:  # slang looks inside only the first of several like instances
        pairs = zip(_signals(instance.body), _signals(shared), strict=True)
        twin = next(theirs for ours, theirs in pairs if ours is signal)
        drivers += [
            driver for driver in elaborate(design).drivers(twin) if contains(shared.syntax, driver.sourceRange.start)
        ]
    end = 0
    for low, high in sorted(driver.bounds for driver in drivers):
        end = max(end, high + 1) if low <= end else end
    return bool(end < signal.type.selectableWidth)
