"""Keeps the registers that only an asynchronous reset assigns, which Yosys's slang front end would tie to X."""

from pyslang import ast

from ..design import Design
from ..hierarchy import targets
from ..parsing import Node, elaborate, nodes
from ..rewriter import Rewriter

_Expression, _Statement = ast.ExpressionKind, ast.StatementKind


def with_explicit_holds(design: Design) -> Design:
    """The design with `q <= q` first in the clocked branch, for each `q` that only a reset branch assigns."""
    rewriter, seen = Rewriter(design), set()
    for top in elaborate(design).tops:
        for block in nodes(top.body, ast.SymbolKind.ProceduralBlock):
            # The instances of a module share its source.
            if block.body.kind == _Statement.Timed and block.body.sourceRange.start not in seen:
                seen.add(block.body.sourceRange.start)
                _add_holds(rewriter, block.body)
    return rewriter.applied()


def _add_holds(rewriter: Rewriter, timed: Node) -> None:
    edges = [event for event in nodes(timed.timing, ast.TimingControlKind.SignalEvent) if event.edge.value]
    resets, clocked = [], timed.stmt
    for _ in edges[1:]:
        while clocked is not None and clocked.kind == _Statement.Block:
            clocked = clocked.body
        if clocked is None or clocked.kind != _Statement.Conditional:
            return
        resets.append(clocked.ifTrue)
        clocked = clocked.ifFalse
    if not resets:
        return
    assigned = {name.symbol.name for assignment in _assignments(clocked) for name in targets(assignment)}
    holds = {
        name.symbol.name: assignment.isNonBlocking
        for branch in resets
        for assignment in _assignments(branch)
        if (name := assignment.left).kind == _Expression.NamedValue and not _is_declared_in(branch, name.symbol)
    }
    loop_indices = {
        name.symbol.name
        for branch in resets
        for loop in nodes(branch, _Statement.ForLoop)
        for start in loop.initializers
        for name in targets(start)
    }
    text = "".join(
        f"\\{name} {'<=' if is_nonblocking else '='} \\{name} ; "
        for name, is_nonblocking in holds.items()
        if name not in assigned | loop_indices
    )
    last = (clocked or resets[-1]).syntax
    if not text or last is None or not rewriter.can_edit(last):
        return
    if clocked is None:
        rewriter.surround(last, "begin ", f" end else begin {text}end")
    else:
        rewriter.surround(last, f"begin {text}", " end")


def _assignments(statement: Node | None) -> list[Node]:
    return [] if statement is None else nodes(statement, _Expression.Assignment)


def _is_declared_in(statement: Node, symbol: Node) -> bool:
    return bool(statement.sourceRange.start < symbol.location < statement.sourceRange.end)
