"""Refusing undriven signals and `anyseq` in properties. They would hold one value, and so over-constrain a proof."""

from collections.abc import Collection

from pyslang import ast
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from ..design import Design
from ..hierarchy import NAMES, design_nodes, live_nodes, signal_of
from ..parsing import Node, contains, elaborate, nodes, parse
from .sequences import unsupported

_Symbol = ast.SymbolKind
_FREE = ("anyseq", "anyconst", "allseq", "allconst", "gclk")
_FIX = "For a free value, make it an input of a module that instantiates the design"
_PROPERTIES = (Kind.PropertyDeclaration, Kind.SequenceDeclaration, Kind.LetDeclaration, Kind.PropertySpec)
_DEFAULTS = (Kind.DefaultDisableDeclaration, Kind.ClockingDeclaration)


def refuse_undriven(design: Design, paths: Collection[str]) -> None:
    """Raise UnsupportedError for `anyseq` and the like, and for what the files of properties leave undriven."""
    parsed = parse(design)
    for node in nodes(parsed.root, Kind.AttributeSpec, TokenKind.SystemIdentifier):
        token = node.name if node.kind == Kind.AttributeSpec else node
        if token.valueText.removeprefix("$") in _FREE:
            raise unsupported(design, token.location, f"`{token.valueText}`. {_FIX}")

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
                if is_used and _has_undriven_bits(design, instance, signal):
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
