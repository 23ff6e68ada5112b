"""The part of an elaborated design that runs in a simulation, as opposed to what elaboration alone evaluates."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from pyslang import ast

from ..design import Design
from ..parsing import Node, elaborate

SKIP = ast.VisitAction.Skip
_Symbol, _Call = ast.SymbolKind, ast.ExpressionKind.Call
_ELABORATION_ONLY = (_Symbol.Parameter, _Symbol.TypeParameter, _Symbol.EnumValue, _Symbol.Subroutine, _Symbol.DefParam)

Handlers = Mapping[Node, Callable[[Node], Any]]
"""By kind of node. A handler returns SKIP to leave out what is below the node."""


def walk(design: Design, handlers: Handlers) -> None:
    """Visit the top instance, but for generate branches that are not taken, and each routine that it calls."""
    roots = [elaborate(design).tops[0].body]
    called = set()

    def call(node: Node) -> Node:
        if _Call in handlers and handlers[_Call](node) == SKIP:
            return SKIP
        if not node.isSystemCall and node.subroutine not in called:
            called.add(node.subroutine)
            roots.extend([*node.subroutine, node.subroutine.body])
        return ast.VisitAction.Advance

    def generate(block: Node) -> Node:
        return SKIP if block.isUninstantiated else ast.VisitAction.Advance

    skipped = dict.fromkeys(_ELABORATION_ONLY, lambda _: SKIP)
    table = {**handlers, **skipped, _Symbol.GenerateBlock: generate, _Call: call}
    for root in roots:  # the list grows
        root.visit(lookup_table=table)


def evaluator(design: Design) -> Callable[[Node], Any]:
    """Gives the value of an expression that is constant, and None for any other."""
    return functools.partial(_constant, elaborate(design).tops[0].body)


def _constant(body: Node, expression: Node) -> Any:
    return expression.eval(ast.EvalContext(body)).value


def is_unknown(value: Any) -> bool:
    """Whether a constant has an X or Z bit."""
    return bool(getattr(value, "hasUnknown", False))
