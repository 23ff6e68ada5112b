"""Walking an elaborated design: its live instances, its event lists, and the signals that it assigns."""

from collections.abc import Collection

from pyslang import ast

from .design import Design
from .parsing import Node, elaborate, nodes

NAMES = (ast.ExpressionKind.NamedValue, ast.ExpressionKind.HierarchicalValue)
SELECTS = (ast.ExpressionKind.ElementSelect, ast.ExpressionKind.RangeSelect, ast.ExpressionKind.MemberAccess)


def live_nodes(root: Node, *kinds: Node) -> list[Node]:
    """As `nodes`, without the generate branches that are not taken."""
    found: list[Node] = []

    def enter(block: Node) -> Node:
        return ast.VisitAction.Skip if block.isUninstantiated else ast.VisitAction.Advance

    root.visit(lookup_table={ast.SymbolKind.GenerateBlock: enter, **dict.fromkeys(kinds, found.append)})
    return found


def design_nodes(design: Design, *kinds: Node) -> list[Node]:
    """The live nodes of the top instance, of packages, and of what stands outside any module."""
    elaborated = elaborate(design)
    roots = (elaborated.tops[0], *elaborated.compilation.getCompilationUnits())
    return [node for root in roots for node in live_nodes(root, *kinds)]


def signal_of(name: Node) -> Node:
    """The symbol that a name stands for, looking through a modport."""
    symbol = name.symbol
    return symbol.internalSymbol or symbol if symbol.kind == ast.SymbolKind.ModportPort else symbol


def event_list(block: Node) -> list[Node]:
    """The events in the `@(...)` that a procedural block starts with."""
    is_timed = block.body.kind == ast.StatementKind.Timed
    return nodes(block.body.timing, ast.TimingControlKind.SignalEvent) if is_timed else []


def is_clocked(block: Node) -> bool:
    return any(event.edge.value for event in event_list(block))


def is_level_sensitive(block: Node) -> bool:
    """Whether it is an `always @*`, or an `always @(...)` with no edge."""
    is_timed = block.procedureKind.name == "Always" and block.body.kind == ast.StatementKind.Timed
    return is_timed and not is_clocked(block)


def targets(assignment: Node) -> list[Node]:
    """The names that an assignment sets."""
    return assigned_names(assignment.left, (ast.ExpressionKind.NamedValue,))


def assigned_names(left: Node, kinds: Collection[Node]) -> list[Node]:
    """The names of these kinds on the left of an assignment, without those in its indices."""
    pending, found = [left], []
    for expression in pending:
        if expression.kind in kinds:
            found.append(expression)
        elif expression.kind == ast.ExpressionKind.Concatenation:
            pending += expression.operands
        elif expression.kind in SELECTS:
            pending.append(expression.value)
    return found
