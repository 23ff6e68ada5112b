"""Delays. A unit delay changes no settled value, unless it decides what a clock edge or a latch captures."""

from collections.abc import Iterator

from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..design import Design
from ..hierarchy import design_nodes, event_list, is_clocked, live_nodes
from ..parsing import Diagnostic, Node, elaborate, nodes, parse
from ..rewriter import Replacement, replaced
from .blocking_races import Access, combinational_flow, reached
from .constructs import unmodelled

# What a condition could change something by. Parentheses admit an assignment, and a call can hold any.
_EFFECTS = [
    kind
    for name, kind in Kind.__members__.items()
    if name.endswith(("AssignmentExpression", "crementExpression", "InvocationExpression"))
]


def without_delays(design: Design) -> Iterator[Replacement]:
    """Removes delays of at most one time unit from assignments. Raises UnmodelledError for any other."""
    root = parse(design).root
    delays = {control.getFirstToken().location for control in nodes(root, Kind.DelayControl, Kind.Delay3)}
    if not delays:
        return
    long = {timing.sourceRange.start for timing, _ in _delayed(design) if not _is_short(design, timing)}
    for node in nodes(root, Kind.NonblockingAssignmentExpression, Kind.ContinuousAssign):
        delay = node.delay if node.kind == Kind.ContinuousAssign else getattr(node.right, "timing", None)
        if delay is not None and (place := delay.getFirstToken().location) in delays and place not in long:
            delays.remove(place)
            yield delay, ""
    if delays:
        raise unmodelled(design, min(delays, key=lambda location: location.offset), "this delay")


def without_idle_waits(design: Design) -> Design:
    """Without the blocks that hold a delay and change nothing."""
    if not any(b"#" in source.data for source in design.sources):
        return design
    blocks = (block for block in nodes(parse(design).root, Kind.AlwaysBlock) if _only_waits(block))
    idle = [(block, "initial begin end") for block in blocks if nodes(block, Kind.DelayControl)]
    return replaced(design, idle) if idle else design


def _only_waits(block: Node) -> bool:
    """Whether a block waits for an edge and changes nothing, as one does whose assertions have been taken out."""
    first = block.statement
    is_on_event = first.kind == Kind.TimingControlStatement and first.timingControl.kind != Kind.DelayControl
    return is_on_event and _is_idle(first) and not nodes(first, *_EFFECTS)


def _is_idle(statement: Node) -> bool:
    match statement.kind:
        case Kind.SequentialBlockStatement:
            return all(map(_is_idle, statement.items))
        case Kind.TimingControlStatement:
            return _is_idle(statement.statement)
        case Kind.ConditionalStatement:
            return _is_idle(statement.statement) and (not statement.elseClause or _is_idle(statement.elseClause.clause))
    return bool(statement.kind == Kind.EmptyStatement)


def late_signals(design: Design) -> dict[str, Diagnostic]:
    """By wire name, the signals that a delay holds up, each with why it may not be a latch.

    Raises UnmodelledError if a delay holds up a clock or an asynchronous reset, or races with a generated clock.
    """
    delayed = _delayed(design) if nodes(parse(design).root, Kind.DelayControl, Kind.Delay3) else []
    if not delayed:
        return {}
    body = elaborate(design).tops[0].body
    flow = combinational_flow(body)
    blocks = live_nodes(body, ast.SymbolKind.ProceduralBlock)
    clocked = [block for block in blocks if is_clocked(block)]
    edges, clocks = set(), set()
    for block in blocks:
        events = {signal for event in event_list(block) if event.edge.value for signal in Access(event.expr).reads}
        edges |= events
        clocks |= events - Access(block.body.stmt).reads.keys() if len(events) > 1 else events
    late: dict[str, Diagnostic] = {}
    for timing, assignment in delayed:
        held_up = reached(flow, *Access(assignment).writes)
        if held_up & edges:
            raise unmodelled(design, timing.sourceRange.start, "this delay, which is on a clock or reset path")
        why = unmodelled(design, timing.sourceRange.start, "this delay, which reaches a latch or a loop").diagnostic
        late |= {"\\" + path.partition(".")[2]: why for path, _ in held_up}
    if clocks & reached(flow, *(signal for block in clocked for signal in Access(block.body).writes)):
        raise unmodelled(design, delayed[0][0].sourceRange.start, "this delay beside a clock that a register makes")
    return late


def _delayed(design: Design) -> list[tuple[Node, Node]]:
    """Each assignment's delay, and the assignment."""
    found = [(assign.delay, assign.assignment) for assign in design_nodes(design, ast.SymbolKind.ContinuousAssign)]
    found += [(node.timingControl, node) for node in design_nodes(design, ast.ExpressionKind.Assignment)]
    return [(timing, assignment) for timing, assignment in found if timing]


def _is_short(design: Design, timing: Node) -> bool:
    """Whether it is a constant of at most one time unit."""
    context = ast.EvalContext(elaborate(design).tops[0].body)
    parts = (getattr(timing, name, None) for name in ("expr", "expr1", "expr2", "expr3"))
    values = [part.eval(context).convertToReal().value for part in parts if part is not None]
    return all(isinstance(value, float) and 0 <= value <= 1 for value in values)
