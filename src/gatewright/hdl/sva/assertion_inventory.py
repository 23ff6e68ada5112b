"""Accounting for every assertion in the source: each is checked, refused, or reported as not part of the design."""

from collections.abc import Collection, Iterator

from pyslang import ast
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from ..assertions import ASSERTIONS, has_side_effects
from ..design import Design
from ..hierarchy import design_nodes
from ..parsing import Node, contains, nodes, parse
from .refusals import unsupported

_UNITS = (Kind.ModuleDeclaration, Kind.InterfaceDeclaration, Kind.CheckerDeclaration)
_GENERATES = (Kind.IfGenerate, Kind.CaseGenerate, Kind.LoopGenerate)
_STATE = (
    Kind.AlwaysBlock, Kind.AlwaysFFBlock, Kind.AlwaysCombBlock, Kind.AlwaysLatchBlock, Kind.ContinuousAssign,
    Kind.ImmediateAssertionMember,
)  # fmt: skip
_BAD_PLACES = {
    Kind.FunctionDeclaration: "a function. Move it to where the function is called",
    Kind.TaskDeclaration: "a task. Move it to where the task is called",
    Kind.FinalBlock: "a `final` block",
    Kind.ActionBlock: "the action block of another",
}


def misplaced(design: Design) -> Iterator[tuple[Node, str]]:
    """Each assertion that stands where no monitor can, with the construct.

    Raises UnsupportedError for one that the design would not be the same without.
    """
    parsed, unused = parse(design), _unused_units(design)
    places = [(place, f"an assertion in {_BAD_PLACES[place.kind]}") for place in nodes(parsed.root, *_BAD_PLACES)]
    for checker in nodes(parsed.root, Kind.CheckerDeclaration):
        if members := nodes(checker, *_STATE):
            places.append((checker, "a `checker` with procedural code. Use a module"))
            if nodes(checker, TokenKind.OutputKeyword):
                raise unsupported(design, members[0].sourceRange.start, places[-1][1])
    for assertion in nodes(parsed.root, *ASSERTIONS, Kind.ExpectPropertyStatement):
        start = assertion.sourceRange.start
        if any(contains(unit, start) for unit in unused):
            continue
        if assertion.kind == Kind.ExpectPropertyStatement:
            raise unsupported(design, start, "`expect`")
        if has_side_effects(assertion):
            raise unsupported(design, start, "an action block that does more than report")
        if construct := next((construct for place, construct in places if contains(place, start)), ""):
            yield assertion, construct
    for instance in nodes(parsed.root, Kind.CheckerInstanceStatement):
        raise unsupported(design, instance.sourceRange.start, "a `checker` in procedural code")
    for block in nodes(parsed.root, Kind.ClockingDeclaration):
        for declaration in nodes(block, Kind.PropertyDeclaration, Kind.SequenceDeclaration):
            raise unsupported(design, declaration.sourceRange.start, "a property or sequence in a clocking block")


def uninstantiated(design: Design, checked: Collection[Node]) -> Iterator[str]:
    """The places of the assertions that no instance has. `checked` are where the monitored ones start.

    Raises UnsupportedError if anything but an unused module or generate branch accounts for one.
    """
    parsed = parse(design)
    optional = [*_unused_units(design), *nodes(parsed.root, *_GENERATES)]
    for assertion in nodes(parsed.root, *ASSERTIONS):
        if (start := assertion.sourceRange.start) not in checked:
            if not any(contains(scope, start) for scope in optional):
                raise unsupported(design, start, "an assertion in this place")
            yield parsed.where(start)


def _unused_units(design: Design) -> list[Node]:
    used = {instance.definition.name for instance in design_nodes(design, ast.SymbolKind.Instance)}
    used |= {instance.body.checker.name for instance in design_nodes(design, ast.SymbolKind.CheckerInstance)}
    units = nodes(parse(design).root, *_UNITS)
    headers = (unit if unit.kind == Kind.CheckerDeclaration else unit.header for unit in units)
    return [unit for unit, header in zip(units, headers, strict=True) if header.name.valueText not in used]
