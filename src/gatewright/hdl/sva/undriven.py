"""Signals that are meant to be free. Only the top's inputs are: any other would keep one value, and narrow a proof."""

from collections.abc import Collection

from pyslang import ast
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .. import Design, elaborate, parse
from ..hierarchy import NAMES, everywhere, live, signal_of
from ..parsing import Node, holds, nodes
from .sequences import unsupported

_Symbol = ast.SymbolKind
_FREE = ("anyseq", "anyconst", "allseq", "allconst", "gclk")
_FIX = "For a free value, make it an input of a module that instantiates the design"
_PROPERTIES = (Kind.PropertyDeclaration, Kind.SequenceDeclaration, Kind.LetDeclaration, Kind.PropertySpec)
_DEFAULTS = (Kind.DefaultDisableDeclaration, Kind.ClockingDeclaration)


def refuse_undriven(design: Design, paths: Collection[str]) -> None:
    """Raise UnsupportedError for `anyseq` and its kin, and for what the files of properties leave undriven."""
    parsed = parse(design)
    for each in nodes(parsed.root, Kind.AttributeSpec, TokenKind.SystemIdentifier):
        token = each.name if each.kind == Kind.AttributeSpec else each
        if token.valueText.removeprefix("$") in _FREE:
            raise unsupported(design, token.location, f"`{token.valueText}`. {_FIX}")

    def is_ours(symbol: Node) -> bool:
        return parsed.at(symbol.location, "").path in paths

    top = elaborate(design).tops[0]
    instances = live(top.body, _Symbol.Instance)
    for instance in (each for each in instances if is_ours(each) or is_ours(each.definition)):
        for port in (each.port for each in instance.portConnections if each.expression is None):
            if port.kind == _Symbol.Port and port.direction.name == "In":
                place = instance.location if is_ours(instance) else port.location
                raise unsupported(design, place, f"the unconnected input `{port.name}`. {_FIX}")
    used = {signal_of(each).hierarchicalPath for each in everywhere(design, *NAMES)}
    # A walk of the elaborated design does not enter named properties.
    rules = [each for each in nodes(parsed.root, *_PROPERTIES, *_DEFAULTS) if is_ours(each.getFirstToken())]
    words = {token.valueText for each in rules for token in nodes(each, TokenKind.Identifier)}
    for instance in (top, *instances):
        if is_ours(instance.definition) or (instance.isInterface and is_ours(instance)):
            for signal in _signals(instance.body):
                if (signal.hierarchicalPath in used or signal.name in words) and _has_gap(design, instance, signal):
                    place = signal.location if is_ours(signal) else instance.location
                    raise unsupported(design, place, f"`{signal.name}`, which has bits that nothing drives. {_FIX}")


def _signals(scope: Node) -> list[Node]:
    """The nets and variables of a module and its generate blocks that have no value in their declarations."""
    found = []
    for each in scope:
        if each.kind in (_Symbol.Net, _Symbol.Variable) and not each.initializer:
            found.append(each)
        elif each.kind == _Symbol.GenerateBlockArray or (
            each.kind == _Symbol.GenerateBlock and not each.isUninstantiated
        ):
            found += _signals(each)
    return [each for each in found if each.kind != _Symbol.Net or not each.netType.name.startswith("supply")]


def _has_gap(design: Design, instance: Node, signal: Node) -> bool:
    drivers = elaborate(design).drivers(signal)
    if shared := instance.canonicalBody:  # slang looks inside only the first of several like instances
        pairs = zip(_signals(instance.body), _signals(shared), strict=True)
        twin = next(theirs for ours, theirs in pairs if ours is signal)
        drivers += [each for each in elaborate(design).drivers(twin) if holds(shared.syntax, each.sourceRange.start)]
    end = 0
    for low, high in sorted(each.bounds for each in drivers):
        end = max(end, high + 1) if low <= end else end
    return bool(end < signal.type.selectableWidth)
