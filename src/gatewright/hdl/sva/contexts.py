"""What a statement's meaning depends on, other than signals: events, conditions, parameters, functions and `let`s."""

from collections.abc import Iterator

from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..hierarchy import NAMES, event_list
from ..parsing import Node, contains, nodes
from ..rewriter import Rewriter

_Expression, _Statement = ast.ExpressionKind, ast.StatementKind


def text_of(source: Rewriter, node: Node) -> str:
    return " ".join(source.text(node).split())


def context(source: Rewriter, block: Node, statement: Node) -> Iterator[str]:
    """A statement of a block, with the events and conditions that lead to it."""
    yield block.procedureKind.name.replace("FF", "")
    yield from (f"{event.edge.name} {text_of(source, event.expr)}" for event in event_list(block))
    start = statement.syntax.sourceRange.start
    for outer in nodes(block.syntax, Kind.ElseClause):
        yield from ["else"] if contains(outer, start) else []
    for expression in leading_to(block, statement):
        yield from spelt_out(source, expression)


def spelt_out(source: Rewriter, expression: Node) -> Iterator[str]:
    """An expression's text, and the parameters, functions and `let`s in it."""
    yield text_of(source, expression)
    for node in nodes(expression, *NAMES, _Expression.Call, _Expression.AssertionInstance):
        if node.kind == _Expression.AssertionInstance:
            yield text_of(source, node.symbol.syntax)
        elif node.kind == _Expression.Call:
            yield "" if node.isSystemCall else text_of(source, node.subroutine.syntax)
        elif node.symbol.kind == ast.SymbolKind.Parameter:
            yield f"{node.symbol.name} = {node.symbol.value}"


def leading_to(block: Node, statement: Node) -> list[Node]:
    """A statement, and the conditions of the statements around it."""
    start, found = statement.syntax.sourceRange.start, [statement]
    for outer in nodes(block.body, _Statement.Conditional, _Statement.Case, _Statement.ForLoop):
        if outer.syntax and contains(outer.syntax, start):
            if outer.kind == _Statement.ForLoop:
                found += [
                    *outer.initializers,
                    *(own.initializer for own in outer.loopVars),
                    outer.stopExpr,
                    *outer.steps,
                ]
            elif outer.kind == _Statement.Conditional:
                found += [condition.expr for condition in outer.conditions]
            else:
                items = [item for item in outer.items if item.stmt.sourceRange.start.offset <= start.offset]
                found += [outer.expr, *(test for item in items for test in item.expressions)]
    return [node for node in found if node]
