"""Rewriting what Yosys would read as a synthesiser does, so that it keeps the meaning that it has in a simulator."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from msgspec import Struct
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from .. import RESERVED, Design, elaborate, parse, splice
from ..parsing import Node, Parsed, nodes
from .constructs import Change, UnmodelledError, respelt

EVENTS_MARK = "x01x10xx0x"
PROPERTY_DECLARATIONS = (
    Kind.PropertyDeclaration, Kind.SequenceDeclaration, Kind.ClockingDeclaration, Kind.DefaultClockingReference,
    Kind.DefaultDisableDeclaration,
)  # fmt: skip
ASSERTION_MEMBERS = (Kind.ConcurrentAssertionMember, Kind.ImmediateAssertionMember)
ASSERTIONS = (
    Kind.AssertPropertyStatement, Kind.AssumePropertyStatement, Kind.RestrictPropertyStatement,
    Kind.CoverPropertyStatement, Kind.CoverSequenceStatement, Kind.ImmediateAssertStatement,
    Kind.ImmediateAssumeStatement, Kind.ImmediateCoverStatement,
)  # fmt: skip
_FLOATING = f"{RESERVED}floating"
_Expression, _Statement, _Symbol = ast.ExpressionKind, ast.StatementKind, ast.SymbolKind
_Span = tuple[int, int]


def rewritten(design: Design, constants: Collection[str]) -> list[bytes]:
    """A sealed design's sources, line for line. `constants` are signals that no event list needs."""
    body, parsed = elaborate(design).tops[0].body, parse(design)
    blocks = [each for each in nodes(body, _Symbol.ProceduralBlock) if each.procedureKind.name != "Initial"]
    if acting := next(filter(acts, nodes(parsed.root, *ASSERTIONS)), None):
        raise UnmodelledError(
            str(parsed.at(acting.sourceRange.start, "a netlist cannot model what this assertion does."))
        )
    prelude, found = respelt(design)
    found += _unknown_literals(design, body, blocks)
    found += [
        each
        for block in blocks
        if block.body.kind == _Statement.Timed
        for each in _event_list(parsed, block.body, constants)
    ]
    first, *rest = tidied(design, found)
    return [prelude + first, *rest]


def tidied(design: Design, more: Iterable[Change] = ()) -> list[bytes]:
    """The sources without attributes, and without the harmless mixing of `=` and `<=` that Yosys refuses."""
    parsed = parse(design)
    found = [*more, *((each, "") for each in nodes(parsed.root, Kind.AttributeInstance))]
    for block in nodes(elaborate(design).tops[0].body, _Symbol.ProceduralBlock):
        found += _mixed_assignments(block.body)
    return _spliced(design, found)


def _spliced(design: Design, found: Iterable[Change]) -> list[bytes]:
    parsed, changes = parse(design), defaultdict(set)
    for node, new in found:
        if span := parsed.span(node):
            source, start, end = span
            changes[source.path].add((start, end, new.encode() + b"\n" * source.data.count(b"\n", start, end)))
    return [splice(each.clean, sorted(changes[each.path])) for each in design.sources]


def unchecked(design: Design) -> Design:
    """A sealed design without the assertions that only report. They are not behaviour, and can stop a simulator."""
    if not any(re.search(rb"\b(assert|assume|cover|restrict)\b", each.data) for each in design.sources):
        return design
    parsed = parse(design)
    found = [(each, "") for each in nodes(parsed.root, *PROPERTY_DECLARATIONS)]
    found += [(each, "initial begin end") for each in nodes(parsed.root, *ASSERTION_MEMBERS) if not acts(each)]
    found += [(each, "begin end") for each in nodes(parsed.root, *ASSERTIONS) if not acts(each)]
    return design.with_files(dict(zip((each.path for each in design.sources), _spliced(design, found), strict=True)))


def acts(assertion: Node) -> bool:
    """Whether its action block does more than report."""
    calls = (each.expr.getFirstToken().rawText for each in nodes(assertion, Kind.ExpressionStatement))
    return any(name not in ("$error", "$warning", "$info", "$fatal", "$fdisplay") for name in calls)


def wire_name(symbol: Node) -> str:
    return "\\" + str(symbol.hierarchicalPath).partition(".")[2]


def _event_list(parsed: Parsed, timed: Node, constants: Collection[str]) -> Iterator[Change]:
    """Yosys takes only the event lists that match a flip-flop, and completes those that are incomplete.

    So each becomes one rising edge of a marked expression that lists the events, which `lower` takes apart again.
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
        span = parsed.span(event.expr)
        assert span, "sealed source has no macros"
        signal = " ".join(span[0].clean[span[1] : span[2]].decode().split())
        signal = f"1'({signal} )" if event.edge.value else f"({signal} )"
        rising += [signal] * (edge != "NegEdge") + [f"~{signal}"] * (edge != "PosEdge")
    yield timed.syntax.timingControl, f"@(posedge (^{{{len(EVENTS_MARK)}'b{EVENTS_MARK}, {', '.join(rising)}}}))"


def targets(assignment: Node) -> list[Node]:
    """The names that an assignment sets."""
    return names_set(assignment.left, (_Expression.NamedValue,))


def names_set(left: Node, kinds: Collection[Node]) -> list[Node]:
    """The names of these kinds on the left of an assignment, without those in its indices."""
    pending, found = [left], []
    for each in pending:
        if each.kind in kinds:
            found.append(each)
        elif each.kind == _Expression.Concatenation:
            pending += each.operands
        elif each.kind in (_Expression.ElementSelect, _Expression.RangeSelect, _Expression.MemberAccess):
            pending.append(each.value)
    return found


def _set_by(statement: Node) -> set[str]:
    own = [each.symbol for assignment in nodes(statement, _Expression.Assignment) for each in targets(assignment)]
    return set(map(wire_name, own + [each for loop in nodes(statement, _Statement.ForLoop) for each in loop.loopVars]))


def inputs_of(statement: Node, constants: Collection[str]) -> tuple[str, ...]:
    """The wires that a statement reads and does not itself set."""
    symbols = (each.symbol for each in nodes(statement, _Expression.NamedValue))
    signals = (each for each in symbols if each.kind in (_Symbol.Variable, _Symbol.Net) and each.name not in constants)
    own = _set_by(statement)
    return tuple(name for name in dict.fromkeys(map(wire_name, signals)) if name not in own)


class Variable(Struct, frozen=True):
    wire: str
    """Its name in Yosys's flattened module."""
    is_two_state: bool
    has_initialiser: bool


def variables(design: Design) -> list[Variable]:
    """The variables of the top module and of everything below it."""
    symbols = nodes(elaborate(design).tops[0].body, _Symbol.Variable)
    return [Variable(wire_name(symbol), not symbol.type.isFourState, bool(symbol.initializer)) for symbol in symbols]


def sensitivity_lists(design: Design, constants: Collection[str]) -> dict[str, tuple[str, ...]]:
    """For each wire that one `always @*` or its like sets, the wires that wake it. Until one changes, it never runs."""
    found = defaultdict(list)
    for block in nodes(elaborate(design).tops[0].body, _Symbol.ProceduralBlock):
        timed = block.body.kind == _Statement.Timed and block.procedureKind.name == "Always"
        if timed and not any(each.edge.value for each in nodes(block.body.timing, ast.TimingControlKind.SignalEvent)):
            wakers = inputs_of(block.body, constants)
            for wire in _set_by(block.body):
                found[wire].append(wakers)
    return {wire: wakers[0] for wire, wakers in found.items() if len(wakers) == 1}


def _span(node: Node) -> _Span:
    return node.sourceRange.start.offset, node.sourceRange.end.offset


def ordering(statement: Node) -> Callable[[int, int], bool]:
    """Tells, for two offsets in a statement, whether one run of it can pass the first and then the second."""
    forks = [[each.ifTrue, each.ifFalse] for each in nodes(statement, _Statement.Conditional) if each.ifFalse]
    forks += [[*(item.stmt for item in each.items), each.defaultCase] for each in nodes(statement, _Statement.Case)]
    arms = [[_span(arm) for arm in fork if arm] for fork in forks]
    loops = [_span(each) for each in nodes(statement, _Statement.ForLoop, _Statement.WhileLoop, _Statement.RepeatLoop)]

    def may_precede(first: int, second: int) -> bool:
        if any(start <= first < end and start <= second < end for start, end in loops):
            return True
        sides = ([[start <= at < end for start, end in fork] for at in (first, second)] for fork in arms)
        return first < second and not any(any(a) and any(b) and a != b for a, b in sides)

    return may_precede


def _mixed_assignments(statement: Node) -> Iterator[Change]:
    """Yosys refuses `=` and `<=` to one variable. Where nothing could tell them apart, one becomes the other."""
    written = [(each, targets(each)) for each in nodes(statement, _Expression.Assignment)]
    assignments = [(each, {wire_name(name.symbol) for name in names}) for each, names in written]
    kinds = {(symbol, each.isNonBlocking) for each, symbols in assignments for symbol in symbols}
    mixed = {symbol for symbol, deferred in kinds if deferred and (symbol, False) in kinds}
    if not mixed:
        return
    may_precede = ordering(statement)
    writes = {_span(name)[0]: each.isNonBlocking for each, names in written for name in names}
    uses = [(wire_name(each.symbol), _span(each)[0]) for each in nodes(statement, _Expression.NamedValue)]

    def is_invisible(assignment: Node, symbols: set[str]) -> bool:
        """Whether no read comes after it, and no assignment of the other kind would change places with it."""
        here, others = _span(assignment)[1] - 1, [at for name, at in uses if name in symbols]
        if assignment.isNonBlocking:
            return not any(may_precede(here, at) for at in others if not writes.get(at))
        is_read_later = any(may_precede(here, at) for at in others if at not in writes)
        is_overruled = any(may_precede(at, here) for at in others if writes.get(at))
        return not is_read_later and not is_overruled and assignment.syntax.kind == Kind.AssignmentExpression

    for symbol in mixed:
        own = [(each, symbols) for each, symbols in assignments if symbol in symbols]
        for deferred, operator in ((False, "<="), (True, "=")):
            chosen = [(each, symbols) for each, symbols in own if each.isNonBlocking == deferred]
            if all(is_invisible(*each) for each in chosen):
                yield from ((each.syntax.operatorToken, operator) for each, _ in chosen)
                break


def _unknown_literals(design: Design, body: Node, blocks: list[Node]) -> Iterator[Change]:
    """Yosys reads Z as X, and pads an unsized X with zeros. An undriven wire stands in for Z."""
    if not any(re.search(rb"(?i)'(s?[bodh]\s*[\w?]*?)?[xz?]", each.data) for each in design.sources):
        return
    roots = [*blocks, *nodes(body, _Symbol.ContinuousAssign, _Symbol.Net)]
    found: dict[Node, tuple[Node, str]] = {}
    for root in roots:
        patterns = {each.sourceRange.start for group in _patterns(root) for each in _constants(group)}
        widths = {each.operand.sourceRange.start: each.type.bitWidth for each in nodes(root, _Expression.Conversion)}
        for each in _constants(root):
            value = each.symbol.value.value if each.kind == _Expression.NamedValue else each.value
            place = each.sourceRange.start
            if not getattr(value, "hasUnknown", False) or place in patterns or each.syntax is None:
                continue
            bits = "".join(str(value[index]) for index in reversed(range(value.bitWidth)))
            if each.kind == _Expression.IntegerLiteral and each.isDeclaredUnsized and bits[0] in "xz":
                bits = bits.rjust(widths.get(place, 0), bits[0])
            elif "z" not in bits:
                continue
            if len(bits) > len(found.get(place, (None, ""))[1]):  # instances of one module can differ in width
                found[place] = each.syntax, bits
    for syntax, bits in found.values():
        yield syntax, "{" + ", ".join(_FLOATING if bit == "z" else f"1'b{bit}" for bit in bits) + "}"
    for module in nodes(parse(design).root, Kind.ModuleDeclaration, Kind.InterfaceDeclaration) if found else ():
        yield module.header.semi, f"; wire {_FLOATING};"


def _constants(root: Node) -> list[Node]:
    found = nodes(root, _Expression.IntegerLiteral, _Expression.UnbasedUnsizedIntegerLiteral, _Expression.NamedValue)
    return [each for each in found if each.kind != _Expression.NamedValue or each.symbol.kind == _Symbol.Parameter]


def _patterns(root: Node) -> Iterator[Node]:
    """The expressions in which Z is a wildcard."""
    for case in nodes(root, _Statement.Case):
        if case.condition.name != "Normal":
            yield from (each for item in case.items for each in item.expressions)
    yield from (each for inside in nodes(root, _Expression.Inside) for each in inside.rangeList)
    yield from (each.right for each in nodes(root, _Expression.BinaryOp) if each.op.name.startswith("Wildcard"))
