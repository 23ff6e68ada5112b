"""Which of a testbench's variables hold what it has observed of the design, as against its own stimulus."""

from collections.abc import Iterator, Mapping, Sequence

from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .parsing import Node, nodes

_CONNECTIONS = (Kind.HierarchicalInstance, Kind.AnsiPortList, Kind.NonAnsiPortList)
_CHOICES = (Kind.ConditionalStatement, Kind.CaseStatement)
Flow = tuple[set[str], set[str]]
"""The names that are set, and those that they are set from."""


def identifiers(node: Node) -> set[str]:
    return {token.valueText for token in nodes(node, TokenKind.Identifier)}


def ancestors(node: Node) -> list[Node]:
    found = []
    while (node := node.parent) is not None:
        found.append(node)
    return found


def observed_names(
    root: Node, writes: Mapping[str, Sequence[Node]], calls: Mapping[str, Sequence[Node]]
) -> tuple[set[str], set[str]]:
    """The names that take values from a design's outputs. Then the same, with all that they decide, such as counts.

    `writes` and `calls` are the assignments to each variable and the calls of each subroutine. Scopes are ignored.
    """
    outputs = {name for node in nodes(root, *_CONNECTIONS) for name in identifiers(node)}
    paths = (name for name in nodes(root, Kind.ScopedName) if name.separator.rawText == ".")
    outputs |= {path.getLastToken().valueText for path in paths} - _declared(root)
    connected = [module for module in nodes(root, Kind.ModuleDeclaration) if nodes(module, Kind.WildcardPortConnection)]
    outputs |= _declared(*connected, *nodes(root, Kind.InterfaceDeclaration))
    initialised = [declarator for declarator in nodes(root, Kind.Declarator) if declarator.initializer]
    outputs -= {name for name in writes if writes[name]} | {declarator.name.valueText for declarator in initialised}
    flows = [({declarator.name.valueText}, identifiers(declarator.initializer)) for declarator in initialised]
    flows += [({name}, identifiers(write)) for name in writes for write in writes[name]]
    flows += _arguments(root, calls)
    decisions = [
        ({name}, identifiers(outer.predicate if outer.kind == Kind.ConditionalStatement else outer.expr))
        for name in writes
        for write in writes[name]
        for outer in ancestors(write)
        if outer.kind in _CHOICES
    ]
    return _reached(outputs, flows), _reached(outputs, flows + decisions)


def _declared(*scopes: Node) -> set[str]:
    return {declarator.name.valueText for scope in scopes for declarator in nodes(scope, Kind.Declarator)}


def _arguments(root: Node, calls: Mapping[str, Sequence[Node]]) -> Iterator[Flow]:
    for subroutine in nodes(root, Kind.TaskDeclaration, Kind.FunctionDeclaration):
        formal = _declared(*nodes(subroutine, Kind.FunctionPort, Kind.PortDeclaration))
        for call in calls.get(subroutine.prototype.name.getLastToken().valueText, ()):
            yield formal, identifiers(call)


def _reached(start: set[str], flows: Sequence[Flow]) -> set[str]:
    found = set(start)
    while more := {name for targets, sources in flows if not found.isdisjoint(sources) for name in targets} - found:
        found |= more
    return found
