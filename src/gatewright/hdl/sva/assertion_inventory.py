"""Accounting for every assertion in the source: each is checked, refused, or reported as not part of the design."""

from collections.abc import Collection, Iterator

from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from .. import Design, parse
from ..assertions import ASSERTIONS, has_side_effects
from ..hierarchy import everywhere
from ..parsing import Node, holds, nodes
from .sequences import unsupported

_COVERS = (Kind.CoverPropertyStatement, Kind.CoverSequenceStatement, Kind.ImmediateCoverStatement)
_UNITS = (Kind.ModuleDeclaration, Kind.InterfaceDeclaration)
_GENERATES = (Kind.IfGenerate, Kind.CaseGenerate, Kind.LoopGenerate)
_BAD_PLACES = {
    Kind.FunctionDeclaration: "a function. Move it to where the function is called",
    Kind.TaskDeclaration: "a task. Move it to where the task is called",
    Kind.CheckerDeclaration: "a `checker`. Use a module",
    Kind.InitialBlock: "an `initial` block",
    Kind.FinalBlock: "a `final` block",
    Kind.ActionBlock: "the action block of another",
}


def refuse_misplaced(design: Design) -> None:
    """Raise UnsupportedError for an assertion or assumption that a monitor cannot stand in for."""
    parsed, unused = parse(design), _unused_units(design)
    places = nodes(parsed.root, *_BAD_PLACES)
    for each in nodes(parsed.root, *ASSERTIONS, Kind.ExpectPropertyStatement):
        start = each.sourceRange.start
        if any(holds(unit, start) for unit in unused):
            continue
        if each.kind == Kind.ExpectPropertyStatement:
            raise unsupported(design, start, "`expect`")
        if has_side_effects(each):
            raise unsupported(design, start, "an action block that does more than report")
        if each.kind not in _COVERS and (place := next((place for place in places if holds(place, start)), None)):
            raise unsupported(design, start, f"an assertion or assumption in {_BAD_PLACES[place.kind]}")
    for block in nodes(parsed.root, Kind.ClockingDeclaration):
        for each in nodes(block, Kind.PropertyDeclaration, Kind.SequenceDeclaration):
            raise unsupported(design, each.sourceRange.start, "a property or sequence in a clocking block")


def left_out(design: Design, checked: Collection[Node]) -> Iterator[str]:
    """The places of those that no instance has. `checked` are where the monitored ones start.

    Raises UnsupportedError if anything but an unused module or generate branch accounts for one.
    """
    parsed = parse(design)
    optional = [*_unused_units(design), *nodes(parsed.root, *_GENERATES)]
    for each in nodes(parsed.root, *ASSERTIONS):
        if each.kind not in _COVERS and (start := each.sourceRange.start) not in checked:
            if not any(holds(scope, start) for scope in optional):
                raise unsupported(design, start, "an assertion or assumption in this place")
            yield parsed.where(start)


def _unused_units(design: Design) -> list[Node]:
    used = {each.definition.name for each in everywhere(design, ast.SymbolKind.Instance)}
    return [each for each in nodes(parse(design).root, *_UNITS) if each.header.name.valueText not in used]
