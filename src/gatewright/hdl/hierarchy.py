"""Walking the part of a design that its parameters and instances keep."""

from pyslang import ast

from . import Design, elaborate
from .parsing import Node

NAMES = (ast.ExpressionKind.NamedValue, ast.ExpressionKind.HierarchicalValue)


def live(root: Node, *kinds: Node) -> list[Node]:
    """As `nodes`, without the generate branches that are not taken."""
    found: list[Node] = []

    def enter(block: Node) -> Node:
        return ast.VisitAction.Skip if block.isUninstantiated else ast.VisitAction.Advance

    root.visit(lookup_table={ast.SymbolKind.GenerateBlock: enter, **dict.fromkeys(kinds, found.append)})
    return found


def everywhere(design: Design, *kinds: Node) -> list[Node]:
    """The live nodes of the top instance, of packages, and of what stands outside any module."""
    elaborated = elaborate(design)
    roots = (elaborated.tops[0], *elaborated.compilation.getCompilationUnits())
    return [each for root in roots for each in live(root, *kinds)]


def signal_of(name: Node) -> Node:
    """The symbol that a name stands for, looking through a modport."""
    symbol = name.symbol
    return symbol.internalSymbol or symbol if symbol.kind == ast.SymbolKind.ModportPort else symbol
