"""Reads that race with a blocking assignment at a clock edge. A netlist always shows the value from before the edge."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pyslang import ast

from ..hierarchy import NAMES, assigned_names, event_list, is_clocked, live_nodes, signal_of
from ..parsing import Node, contains, nodes
from .semantics import execution_order

_Expression, _Symbol = ast.ExpressionKind, ast.SymbolKind
Key = tuple[str, int]
_FanOut = dict[Key, set[Key]]
"""For each signal, its combinational fan-out."""


def racing_reads(body: Node) -> Iterator[tuple[Node, str]]:
    """Each name that is read in a race, and why. Signals are taken whole, so two halves of a vector can race."""
    blocks = live_nodes(body, _Symbol.ProceduralBlock)
    clocked = [(Access(block.body), event_list(block)) for block in blocks if is_clocked(block)]
    if not any(access.blocking for access, _ in clocked):
        return
    wires, sources = wiring(body)
    logic = combinational_flow(body)
    for writer, edges in clocked:
        for key, names in writer.blocking.items():
            cause = f"the blocking assignment to `{names[0].symbol.name}` at a clock edge, so a simulator may use"
            why = f"races with {cause} its old value or its new one. Assign with `<=`."
            followers = reached(logic, key)
            for reader, others in clocked:
                if reader is not writer and not _are_opposite(edges, others, sources):
                    yield from ((reader.reads[signal][0], why) for signal in sorted(followers & reader.inputs))
            # A wire can follow at once, even while the block that set its source is still running.
            for wire in sorted(reached(wires, key) & writer.inputs - {key}):
                yield from ((read, why) for read in writer.reads[wire] if writer.may_follow(names, read))


def combinational_flow(body: Node) -> _FanOut:
    """The flow through wires and through the blocks that have no clock."""
    flow, _ = wiring(body)
    for block in live_nodes(body, _Symbol.ProceduralBlock):
        if block.procedureKind.name not in ("Initial", "Final") and not is_clocked(block):
            Access(block.body).add_to(flow)
    return flow


class Access:
    """The signals that a statement or expression reads and sets, itself or in the routines that it calls."""

    def __init__(self, root: Node) -> None:
        self._root = root
        self.reads: dict[Key, list[Node]] = defaultdict(list)
        self.blocking: dict[Key, list[Node]] = defaultdict(list)
        self.writes: set[Key] = set()
        self._temporaries: set[Key] = set()
        self._add(root)
        routines = _called(root)
        for routine in routines:  # the list grows
            self._add(routine.body, routine.syntax)
            routines += [callee for callee in _called(routine.body) if callee not in routines]
        self.inputs = self.reads.keys() - self._temporaries
        """Without temporaries that it sets whole with `=`. Lowering refuses any whose old value matters."""

    def _add(self, root: Node, routine: Node = None) -> None:
        def outer(names: Iterable[Node]) -> list[Node]:
            return [name for name in names if not (routine and contains(routine, name.symbol.location))]

        assignments = [(assignment.left, assignment) for assignment in nodes(root, _Expression.Assignment)]
        assignments += [
            (unary.operand, None) for unary in nodes(root, _Expression.UnaryOp) if "crement" in unary.op.name
        ]
        unread = set()
        for left, assignment in assignments:
            for name in outer(assigned_names(left, NAMES) or nodes(left, *NAMES)):
                key = signal_key(signal_of(name))
                self.writes.add(key)
                if not (assignment and assignment.isNonBlocking):
                    self.blocking[key].append(name)
                    if left.kind in NAMES:
                        self._temporaries.add(key)
                if assignment and not assignment.isCompound:
                    unread.add(name.sourceRange.start)
        for name in outer(nodes(root, *NAMES)):
            if name.sourceRange.start not in unread:
                self.reads[signal_key(signal_of(name))].append(name)

    def add_to(self, flow: _FanOut) -> None:
        for key in self.reads:
            flow[key] |= self.writes

    def may_follow(self, writes: list[Node], read: Node) -> bool:
        """Whether a read can come after one of some writes, in one run of the statement."""
        if not all(contains(self._root, name.sourceRange.start) for name in (read, *writes)):
            return True
        may_precede, at = execution_order(self._root), read.sourceRange.start.offset
        assignments = nodes(self._root, _Expression.Assignment)
        starts = [write.sourceRange.start for write in writes]
        ends = (
            max((a.sourceRange.end.offset - 1 for a in assignments if contains(a, start)), default=0)
            for start in starts
        )
        return any(may_precede(end or start.offset, at) for start, end in zip(starts, ends, strict=True))


def signal_key(symbol: Node) -> Key:
    return symbol.hierarchicalPath, symbol.location.offset


def _called(root: Node) -> list[Node]:
    return [*dict.fromkeys(call.subroutine for call in nodes(root, _Expression.Call) if not call.isSystemCall)]


def wiring(body: Node) -> tuple[_FanOut, dict[Key, Key]]:
    """The flow through ports, gates and continuous assignments, and the signal that each input port is a name for."""
    flow: _FanOut = defaultdict(set)
    sources = {}

    def join(reads: Iterable[Key], writes: set[Key]) -> None:
        for key in reads:
            flow[key] |= writes

    for assign in live_nodes(body, _Symbol.ContinuousAssign):
        Access(assign.assignment).add_to(flow)
    for net in (net for net in live_nodes(body, _Symbol.Net) if net.initializer):
        join(Access(net.initializer).reads, {signal_key(net)})
    for gate in live_nodes(body, _Symbol.PrimitiveInstance):
        pins = [Access(pin) for pin in gate.portConnections]
        join((key for pin in pins for key in pin.reads), {key for pin in pins for key in pin.writes})
    for link in (link for instance in live_nodes(body, _Symbol.Instance) for link in instance.portConnections):
        if link.expression is None or link.port.kind == _Symbol.InterfacePort:
            continue
        outside, ports = Access(link.expression), getattr(link.port, "ports", [link.port])
        inside = {signal_key(port.internalSymbol) for port in ports if port.internalSymbol}
        inside |= {key for port in ports if port.internalExpr for key in Access(port.internalExpr).reads}
        join(inside, outside.writes)
        if link.port.direction.name != "Out":
            join([*outside.reads, *outside.writes], inside)
        if link.expression.kind in NAMES and len(inside) == 1:
            sources[min(inside)] = signal_key(signal_of(link.expression))
    return flow, sources


def reached(flow: Mapping[Key, set[Key]], *starts: Key) -> set[Key]:
    found, pending = set(starts), list(starts)
    while pending:
        new = flow.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def _are_opposite(first: list[Node], second: list[Node], sources: Mapping[Key, Key]) -> bool:
    """Whether two event lists are the two edges of one signal. Any other two can fire in the same step."""

    def origin(key: Key) -> Key:
        return origin(sources[key]) if key in sources else key

    events = [*first, *second]
    return (
        sorted(event.edge.name for event in events) == ["NegEdge", "PosEdge"]
        and all(event.expr.kind in NAMES for event in events)
        and len({origin(signal_key(signal_of(event.expr))) for event in events}) == 1
    )
