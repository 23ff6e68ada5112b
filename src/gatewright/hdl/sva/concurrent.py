"""A concurrent assertion in its context: the inferred clock, the default `disable iff`, and the code around it."""

from collections.abc import Iterator

from msgspec import structs
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..assertions import ASSERTION_MEMBERS
from ..hierarchy import event_list
from ..modelling.blocking_races import Access, signal_key
from ..parsing import Node, contains, nodes
from . import terms
from .functions import arms, both, iterations, loop_context
from .idioms import DEFAULT_CLOCK, DEFAULT_DISABLE
from .refusals import UnsupportedError
from .sampled_values import clock_events, set_in
from .temporal import PropertyReader, leading_clock

_Statement = ast.StatementKind
_CHOICES = (_Statement.Conditional, _Statement.Case)
_JUMPS = (_Statement.Break, _Statement.Continue, _Statement.Disable)


def concurrent(reader: PropertyReader, block: Node, statement: Node, caller: Node) -> list[terms.Concurrent]:
    """An instance for each pass of the loops around it.

    There is none for a plain condition with no clock, which SymbiYosys reads as an immediate assertion. `caller` is the
    scope that gives `$inferred_clock` and `$inferred_disable`: for a checker, where it is instantiated.
    """
    start = statement.syntax.sourceRange.start
    loops = [loop for loop in nodes(block.body, _Statement.ForLoop) if loop.syntax and contains(loop.syntax, start)]
    if not clock_events(block):
        loops = []
    if loops and statement.assertionKind.name.startswith("Cover"):  # a pass that an `if` skips would be unreachable
        raise UnsupportedError("a concurrent `cover` in a procedural loop. Use a generate loop")
    passes = _passes(reader, loops, loop_context(reader.values))
    found = [_instance(reader, block, statement, caller) for _ in passes]
    if not found:
        raise UnsupportedError("a concurrent assertion in a loop that never runs")
    return [instance for instance in found if instance]


def is_plain_condition(spec: Node) -> bool:
    is_simple = spec.kind == ast.AssertionExprKind.Simple
    return is_simple and spec.expr.kind != ast.ExpressionKind.AssertionInstance and not spec.repetition


def _passes(reader: PropertyReader, loops: list[Node], context: Node) -> Iterator[None]:
    """Of nested loops, the outermost first. An assertion captures an automatic counter, but samples a static one."""
    if not loops:
        yield
        return
    loop = loops[0]
    is_set_in_body = not Access(loop.body).writes.isdisjoint(map(signal_key, loop.loopVars))
    if loop.initializers or is_set_in_body or nodes(loop.body, *_JUMPS):
        raise UnsupportedError(
            "a concurrent assertion in a loop that does not declare its counter, sets it in its body or is left early"
        )
    for _ in iterations(reader.values, loop, context, "around a concurrent assertion"):
        yield from _passes(reader, loops[1:], context)


def _instance(reader: PropertyReader, block: Node, statement: Node, caller: Node) -> terms.Concurrent | None:
    values, scope, spec = reader.values, block.parentScope, statement.propertySpec
    events, default = clock_events(block), scope.lookupName(DEFAULT_CLOCK)
    if len(events) > 1:
        raise UnsupportedError("a concurrent assertion in a block with several clocks")
    timing = events[0] if events else default.event if default is not None else None
    clock = values.inferred_clock = values.clock(timing) if timing else None
    if not events and (inferred := caller.lookupName(DEFAULT_CLOCK)) is not None:
        values.inferred_clock = values.clock(inferred.event)
    if (inferred := caller.lookupName(DEFAULT_DISABLE)) is not None:
        values.inferred_disable = inferred
    if clock is None and is_plain_condition(spec):
        return None
    reader.disable = None  # it may be that of a loop's earlier pass
    body = reader.property(spec, clock, is_whole=True)
    disable = reader.disable
    if disable is None and (declared := scope.lookupName(DEFAULT_DISABLE)):
        values.depend_on(declared.syntax)
        disable = values.read(declared.initializer, clock)
    found = terms.Concurrent(body, leading_clock(body), disable or terms.ZERO)
    if block.syntax.kind in ASSERTION_MEMBERS:
        return found
    guard = _guard(reader, block, block.body.stmt if events else block.body, statement)
    if block.procedureKind.name == "Initial" and guard == terms.ONE:
        return structs.replace(found, once=True)
    if clock is None or not events or found.clock != clock:
        raise UnsupportedError("a concurrent assertion in a procedure that does not have the same clock")
    start = statement.syntax.sourceRange.start
    if event_list(block)[1:] and not any(contains(own, start) for own in nodes(block.syntax, Kind.ElseClause)):
        raise UnsupportedError("a concurrent assertion in the branch of an asynchronous reset")
    enabled = terms.Boolean(guard, clock)
    body = (
        terms.followed_by(enabled, body)
        if statement.assertionKind.name.startswith("Cover")
        else terms.Implication(enabled, body)
    )
    return structs.replace(found, body=body, reads_at_edge=guard != terms.ONE)


def _guard(reader: PropertyReader, block: Node, outer: Node, statement: Node) -> terms.Expression:
    """The condition on which procedural code reaches a statement."""
    start = statement.syntax.sourceRange.start

    def holds_it(inner: Node) -> bool:
        return any(check.syntax.sourceRange.start == start for check in nodes(inner, _Statement.ConcurrentAssertion))

    if outer.kind == _Statement.ConcurrentAssertion:
        return terms.ONE
    if outer.kind == _Statement.Block or (outer.kind == _Statement.ForLoop and clock_events(block)):
        return _guard(reader, block, outer.body, statement)
    if outer.kind == _Statement.List and not nodes(outer, _Statement.Disable, _Statement.Timed):
        return _guard(reader, block, next(filter(holds_it, outer.list)), statement)
    if outer.kind not in _CHOICES:
        raise UnsupportedError("a concurrent assertion in a loop other than a clocked `for`, or after a wait")
    choices = arms(reader.values, outer, reader.values.inferred_clock)
    condition, inner = next(arm for arm in choices if holds_it(arm[1]))
    unstable = {symbol.hierarchicalPath.partition(".")[2] for symbol in set_in(block)}
    if any(isinstance(part, terms.Signal) and part.path in unstable for part in terms.parts(condition)):
        raise UnsupportedError("a concurrent assertion under a condition that its block sets with `=`")
    return both(condition, _guard(reader, block, inner, statement))
