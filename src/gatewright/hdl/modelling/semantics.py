"""Rewriting event lists, X and Z literals and mixed assignments, so that Yosys keeps their simulation meaning."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from msgspec import Struct
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..assertions import ASSERTIONS, has_side_effects
from ..design import Design
from ..hierarchy import NAMES, is_level_sensitive, signal_of, targets
from ..parsing import Node, elaborate, nodes, parse
from ..rewriter import Replacement, Rewriter, replaced
from ..sealing import RESERVED
from .asynchronous_holds import with_explicit_holds
from .constructs import construct_rewrites, unmodelled
from .execution import is_unknown, walk

EVENTS_MARK = "x01x10xx0x"
_FLOATING = f"{RESERVED}floating"
_Expression, _Statement, _Symbol = ast.ExpressionKind, ast.StatementKind, ast.SymbolKind
_Span = tuple[int, int]


def sources_for_netlist(design: Design, constants: Collection[str], more: Iterable[Replacement]) -> list[bytes]:
    """A sealed design's sources for Yosys, with lines kept. `constants` are signals that no event list needs."""
    body, parsed = elaborate(design).tops[0].body, parse(design)
    blocks = [block for block in nodes(body, _Symbol.ProceduralBlock) if block.procedureKind.name != "Initial"]
    for assertion in filter(has_side_effects, nodes(parsed.root, *ASSERTIONS)):
        raise unmodelled(design, assertion.sourceRange.start, "what this assertion does")
    prelude, found = construct_rewrites(design)
    found += [*more, *_unknown_literals(design, body, blocks)]
    found += [
        replacement
        for block in blocks
        if block.body.kind == _Statement.Timed
        for replacement in _event_list(design, block.body, constants)
    ]
    first, *rest = (source.clean for source in _readable_by_yosys(design, found).sources)
    return [prelude + first, *rest]


def sources_for_synthesis(design: Design, more: Iterable[Replacement] = ()) -> list[bytes]:
    """A sealed design's sources for Yosys to synthesise, with lines kept."""
    return [source.clean for source in with_explicit_holds(_readable_by_yosys(design, more)).sources]


def _readable_by_yosys(design: Design, more: Iterable[Replacement]) -> Design:
    """Without attributes, and without the harmless mixing of `=` and `<=` that Yosys refuses."""
    parsed = parse(design)
    found = [*more, *((attribute, "") for attribute in nodes(parsed.root, Kind.AttributeInstance))]
    for block in nodes(elaborate(design).tops[0].body, _Symbol.ProceduralBlock):
        found += _mixed_assignments(block.body)
    return replaced(design, found)


def wire_name(symbol: Node) -> str:
    return "\\" + str(symbol.hierarchicalPath).partition(".")[2]


def _event_list(design: Design, timed: Node, constants: Collection[str]) -> Iterator[Replacement]:
    """Yosys takes only the event lists that match a flip-flop, and completes those that are incomplete.

    So each becomes one rising edge of a marked expression that lists the events, which netlist lowering splits again.
    """
    events = nodes(timed.timing, ast.TimingControlKind.SignalEvent)
    edges = [event.edge.name for event in events]
    if not events or edges in (["PosEdge"], ["NegEdge"]) or any(event.iffCondition for event in events):
        return
    named = {wire_name(event.expr.symbol) for event in events if event.expr.kind == _Expression.NamedValue}
    if not any(event.edge.value for event in events) and named.issuperset(inputs_of(timed.stmt, constants)):
        yield timed.syntax.timingControl, "@*"
        return
    rising = []
    for event, edge in zip(events, edges, strict=True):
        signal = " ".join(Rewriter(design).text(event.expr).split())
        signal = f"1'({signal} )" if event.edge.value else f"({signal} )"
        if edge != "NegEdge":
            rising.append(signal)
        if edge != "PosEdge":
            rising.append(f"~{signal}")
    yield timed.syntax.timingControl, f"@(posedge (^{{{len(EVENTS_MARK)}'b{EVENTS_MARK}, {', '.join(rising)}}}))"


def _set_by(statement: Node) -> set[str]:
    own = [target.symbol for assignment in nodes(statement, _Expression.Assignment) for target in targets(assignment)]
    return set(
        map(wire_name, own + [variable for loop in nodes(statement, _Statement.ForLoop) for variable in loop.loopVars])
    )


def inputs_of(statement: Node, constants: Collection[str]) -> tuple[str, ...]:
    """The wires that a statement reads and does not itself set."""
    symbols = (name.symbol for name in nodes(statement, _Expression.NamedValue))
    signals = (
        symbol for symbol in symbols if symbol.kind in (_Symbol.Variable, _Symbol.Net) and symbol.name not in constants
    )
    own = _set_by(statement)
    return tuple(name for name in dict.fromkeys(map(wire_name, signals)) if name not in own)


class Variable(Struct, frozen=True):
    wire: str
    """Its name in Yosys's flattened module."""
    is_two_state: bool
    has_initialiser: bool


def variables(design: Design) -> list[Variable]:
    """The variables in and below the top module. Two-state inputs count, though slang makes them nets."""
    body = elaborate(design).tops[0].body
    symbols = [*nodes(body, _Symbol.Variable), *(net for net in nodes(body, _Symbol.Net) if not net.type.isFourState)]
    return [Variable(wire_name(symbol), not symbol.type.isFourState, bool(symbol.initializer)) for symbol in symbols]


def instance_inputs(design: Design) -> frozenset[str]:
    """The wires that are input ports, of the top module or of an instance below it."""
    ports = nodes(elaborate(design).tops[0].body, _Symbol.Port)
    return frozenset(wire_name(port) for port in ports if port.direction.name == "In")


def sensitivity_lists(design: Design, constants: Collection[str]) -> dict[str, tuple[str, ...]]:
    """For each wire that one level-sensitive block sets, the wires that it is sensitive to.

    A simulator does not run the block until one of them changes.
    """
    found, body = defaultdict(list), elaborate(design).tops[0].body
    fixed = _never_assigned(body)
    for block in nodes(body, _Symbol.ProceduralBlock):
        if is_level_sensitive(block):
            triggers = tuple(wire for wire in inputs_of(block.body, constants) if wire not in fixed)
            for wire in _set_by(block.body):
                found[wire].append(triggers)
    return {wire: triggers[0] for wire, triggers in found.items() if len(triggers) == 1}


def _never_assigned(body: Node) -> set[str]:
    """The variables that keep the value of their declarations, and so wake no block."""
    declared = {wire_name(variable) for variable in nodes(body, _Symbol.Variable) if variable.initializer}
    if not declared:
        return declared
    written = [assignment.left for assignment in nodes(body, _Expression.Assignment)]
    written += [unary.operand for unary in nodes(body, _Expression.UnaryOp) if "crement" in unary.op.name]
    return declared - {wire_name(signal_of(name)) for left in written for name in nodes(left, *NAMES)}


def _span(node: Node) -> _Span:
    return node.sourceRange.start.offset, node.sourceRange.end.offset


def execution_order(statement: Node) -> Callable[[int, int], bool]:
    """Tells, for two offsets in a statement, whether one run of it can pass the first and then the second."""
    forks = [[choice.ifTrue, choice.ifFalse] for choice in nodes(statement, _Statement.Conditional) if choice.ifFalse]
    forks += [[*(item.stmt for item in case.items), case.defaultCase] for case in nodes(statement, _Statement.Case)]
    arms = [[_span(arm) for arm in fork if arm] for fork in forks]
    loops = [_span(loop) for loop in nodes(statement, _Statement.ForLoop, _Statement.WhileLoop, _Statement.RepeatLoop)]

    def may_precede(first: int, second: int) -> bool:
        if any(start <= first < end and start <= second < end for start, end in loops):
            return True
        sides = ([[start <= at < end for start, end in fork] for at in (first, second)] for fork in arms)
        return first < second and not any(any(a) and any(b) and a != b for a, b in sides)

    return may_precede


def _mixed_assignments(statement: Node) -> Iterator[Replacement]:
    """Yosys refuses `=` and `<=` to one variable. Where nothing could tell them apart, one becomes the other."""
    written = [(assignment, targets(assignment)) for assignment in nodes(statement, _Expression.Assignment)]
    assignments = [(assignment, {wire_name(name.symbol) for name in names}) for assignment, names in written]
    kinds = {(symbol, assignment.isNonBlocking) for assignment, symbols in assignments for symbol in symbols}
    mixed = {symbol for symbol, deferred in kinds if deferred and (symbol, False) in kinds}
    if not mixed:
        return
    may_precede = execution_order(statement)
    writes = {_span(name)[0]: assignment.isNonBlocking for assignment, names in written for name in names}
    uses = [(wire_name(use.symbol), _span(use)[0]) for use in nodes(statement, _Expression.NamedValue)]

    def is_invisible(assignment: Node, symbols: set[str]) -> bool:
        """Whether no read comes after it, and no assignment of the other kind would change places with it."""
        here, others = _span(assignment)[1] - 1, [at for name, at in uses if name in symbols]
        if assignment.isNonBlocking:
            return not any(may_precede(here, at) for at in others if not writes.get(at))
        is_read_later = any(may_precede(here, at) for at in others if at not in writes)
        is_overruled = any(may_precede(at, here) for at in others if writes.get(at))
        return not is_read_later and not is_overruled and assignment.syntax.kind == Kind.AssignmentExpression

    for symbol in mixed:
        own = [(assignment, symbols) for assignment, symbols in assignments if symbol in symbols]
        for deferred, operator in ((False, "<="), (True, "=")):
            chosen = [(assignment, symbols) for assignment, symbols in own if assignment.isNonBlocking == deferred]
            if all(is_invisible(*pair) for pair in chosen):
                yield from ((assignment.syntax.operatorToken, operator) for assignment, _ in chosen)
                break


def _unknown_literals(design: Design, body: Node, blocks: list[Node]) -> Iterator[Replacement]:
    """Yosys reads Z as X, and pads an unsized X with zeros. An undriven wire stands in for Z."""
    if not any(re.search(rb"(?i)'(s?[bodh]\s*[\w?]*?)?[xz?]", source.data) for source in design.sources):
        return
    roots = [*blocks, *nodes(body, _Symbol.ContinuousAssign, _Symbol.Net)]
    links = (link for instance in nodes(body, _Symbol.Instance) for link in instance.portConnections)
    roots += [link.expression for link in links if link.expression is not None]
    roots += [pin for gate in nodes(body, _Symbol.PrimitiveInstance) for pin in gate.portConnections]
    calls: list[Node] = []
    walk(design, {_Expression.Call: calls.append})
    routines = dict.fromkeys(call.subroutine for call in calls if not call.isSystemCall)
    roots += [routine.body for routine in routines]
    # No wire is in view of a package's routine, and none can give an initial value.
    unwired = [routine.body for routine in routines if routine.declaringDefinition is None]
    unwired += [block for block in nodes(body, _Symbol.ProceduralBlock) if block.procedureKind.name == "Initial"]
    unwired += [variable.initializer for variable in nodes(body, _Symbol.Variable) if variable.initializer]
    for root in unwired:
        patterns = {literal.sourceRange.start for group in _patterns(root) for literal in _constants(group)}
        for constant in _constants(root):
            if "z" in _unknown_bits(constant) and constant.sourceRange.start not in patterns:
                raise unmodelled(design, constant.sourceRange.start, "Z as an initial value, or in a package")
    found: dict[Node, tuple[Node, str]] = {}
    for root in roots:
        patterns = {literal.sourceRange.start for group in _patterns(root) for literal in _constants(group)}
        widths = {
            conversion.operand.sourceRange.start: conversion.type.bitWidth
            for conversion in nodes(root, _Expression.Conversion)
        }
        for constant in _constants(root):
            bits, place = _unknown_bits(constant), constant.sourceRange.start
            if not bits or place in patterns or constant.syntax is None:
                continue
            if constant.kind == _Expression.IntegerLiteral and constant.isDeclaredUnsized and bits[0] in "xz":
                bits = bits.rjust(widths.get(place, 0), bits[0])
            elif "z" not in bits:
                continue
            if len(bits) > len(found.get(place, (None, ""))[1]):  # instances of one module can differ in width
                found[place] = constant.syntax, bits
    for syntax, bits in found.values():
        yield syntax, "{" + ", ".join(_FLOATING if bit == "z" else f"1'b{bit}" for bit in bits) + "}"
    for module in nodes(parse(design).root, Kind.ModuleDeclaration, Kind.InterfaceDeclaration) if found else ():
        yield module.header.semi, f"; wire {_FLOATING};"


def _unknown_bits(constant: Node) -> str:
    """A constant's bits, the most significant first, or nothing if all are 0 or 1."""
    value = constant.symbol.value.value if constant.kind == _Expression.NamedValue else constant.value
    return "".join(str(value[index]) for index in reversed(range(value.bitWidth))) if is_unknown(value) else ""


def _constants(root: Node) -> list[Node]:
    found = nodes(root, _Expression.IntegerLiteral, _Expression.UnbasedUnsizedIntegerLiteral, _Expression.NamedValue)
    return [node for node in found if node.kind != _Expression.NamedValue or node.symbol.kind == _Symbol.Parameter]


def _patterns(root: Node) -> Iterator[Node]:
    """The expressions in which Z is a wildcard."""
    for case in nodes(root, _Statement.Case):
        if case.condition.name != "Normal":
            yield from (expression for item in case.items for expression in item.expressions)
    yield from (pattern for inside in nodes(root, _Expression.Inside) for pattern in inside.rangeList)
    yield from (binary.right for binary in nodes(root, _Expression.BinaryOp) if binary.op.name.startswith("Wildcard"))
