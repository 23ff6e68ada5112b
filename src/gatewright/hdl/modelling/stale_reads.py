"""Finding simulation-synthesis mismatches: reads for which a simulator may use another value than the netlist."""

from collections.abc import Iterator

from pyslang import ast

from ..design import Design
from ..hierarchy import NAMES, is_level_sensitive, live_nodes
from ..parsing import Diagnostic, Node, elaborate, nodes, parse
from .blocking_races import racing_reads
from .semantics import inputs_of, wire_name
from .static_variables import read_before_written

_Expression = ast.ExpressionKind


def stale_read(design: Design) -> Diagnostic | None:
    """The first read in a sealed design of a signal that the reader is not sensitive to, or that is in a race."""
    found = next(_stale_reads(elaborate(design).tops[0].body), None)
    return found and parse(design).at(found[0].sourceRange.start, f"`{found[0].symbol.name}` {found[1]}")


def _stale_reads(body: Node) -> Iterator[tuple[Node, str]]:
    for assign in nodes(body, ast.SymbolKind.ContinuousAssign):
        yield from _inside_functions(assign.assignment)
    for net in (net for net in nodes(body, ast.SymbolKind.Net) if net.initializer):
        yield from _inside_functions(net.initializer)
    for block in live_nodes(body, ast.SymbolKind.ProceduralBlock):
        if is_level_sensitive(block):
            yield from _inside_functions(block.body)
            yield from _before_written(block, block.body.stmt)
        elif block.procedureKind.name in ("AlwaysComb", "AlwaysLatch"):
            yield from _before_written(block, block.body)
    yield from racing_reads(body)


def _inside_functions(reader: Node) -> Iterator[tuple[Node, str]]:
    routines = {
        wire_name(call.subroutine): call.subroutine for call in nodes(reader, _Expression.Call) if not call.isSystemCall
    }
    named = {wire_name(name.symbol) for name in nodes(reader, _Expression.NamedValue)} if routines else set()
    for name, routine in routines.items():
        outside = {wire for wire in inputs_of(routine.body, ()) if not wire.startswith(f"{name}.")} - named
        for read in nodes(routine.body, _Expression.NamedValue):
            if wire_name(read.symbol) in outside and not routine.lexicalPath.count("::"):
                yield read, "is read inside a function and is not passed to it, so a simulator does not follow it."


def _before_written(block: Node, statement: Node) -> Iterator[tuple[Node, str]]:
    if read := read_before_written(block, statement):
        yield nodes(read, *NAMES)[0], "is read before its block sets it, so a simulator uses its old value."
