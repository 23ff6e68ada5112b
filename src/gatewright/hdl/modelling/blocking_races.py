"""Reads that race with a blocking assignment at a clock edge. A netlist always shows the value from before the edge."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pyslang import ast

from ..hierarchy import NAMES, event_list, is_clocked, live, names_set, signal_of
from ..parsing import Node, holds, nodes
from .semantics import ordering

_Expression, _Symbol = ast.ExpressionKind, ast.SymbolKind
_Key = tuple[str, int]
_Flow = dict[_Key, set[_Key]]
"""For each signal, those that follow it."""


def racing_reads(body: Node) -> Iterator[tuple[Node, str]]:
    """Each name that is read in a race, and why. Signals are taken whole, so two halves of a vector can race."""
    blocks = live(body, _Symbol.ProceduralBlock)
    clocked = [(_Access(block.body), event_list(block)) for block in blocks if is_clocked(block)]
    if not any(access.blocking for access, _ in clocked):
        return
    wires, sources = _wiring(body)
    logic = defaultdict(set, {key: set(each) for key, each in wires.items()})
    for block in blocks:
        if block.procedureKind.name not in ("Initial", "Final") and not is_clocked(block):
            _Access(block.body).add_to(logic)
    for writer, edges in clocked:
        for key, names in writer.blocking.items():
            cause = f"the blocking assignment to `{names[0].symbol.name}` at a clock edge, so a simulator may use"
            why = f"races with {cause} its old value or its new one. Assign with `<=`."
            reached = _reached(logic, key)
            for reader, others in clocked:
                if reader is not writer and not _are_opposite(edges, others, sources):
                    yield from ((reader.reads[each][0], why) for each in sorted(reached & reader.inputs))
            # A wire can follow at once, even while the block that set its source is still running.
            for each in sorted(_reached(wires, key) & writer.inputs - {key}):
                yield from ((read, why) for read in writer.reads[each] if writer.may_follow(names, read))


class _Access:
    """The signals that a statement or expression reads and sets, itself or in the routines that it calls."""

    def __init__(self, root: Node) -> None:
        self._root = root
        self.reads: dict[_Key, list[Node]] = defaultdict(list)
        self.blocking: dict[_Key, list[Node]] = defaultdict(list)
        self.writes: set[_Key] = set()
        self._temporaries: set[_Key] = set()
        self._add(root)
        routines = _called(root)
        for routine in routines:  # the list grows
            self._add(routine.body, routine.syntax)
            routines += [each for each in _called(routine.body) if each not in routines]
        self.inputs = self.reads.keys() - self._temporaries
        """Without what it sets whole with `=`, as a shared loop index. `lower` refuses any whose old value counts."""

    def _add(self, root: Node, routine: Node = None) -> None:
        def outer(names: Iterable[Node]) -> list[Node]:
            return [each for each in names if not (routine and holds(routine, each.symbol.location))]

        assignments = [(each.left, each) for each in nodes(root, _Expression.Assignment)]
        assignments += [(each.operand, None) for each in nodes(root, _Expression.UnaryOp) if "crement" in each.op.name]
        unread = set()
        for left, assignment in assignments:
            for name in outer(names_set(left, NAMES) or nodes(left, *NAMES)):
                key = _key(signal_of(name))
                self.writes.add(key)
                if not (assignment and assignment.isNonBlocking):
                    self.blocking[key].append(name)
                    self._temporaries |= {key} if left.kind in NAMES else set()
                if assignment and not assignment.isCompound:
                    unread.add(name.sourceRange.start)
        for name in outer(nodes(root, *NAMES)):
            if name.sourceRange.start not in unread:
                self.reads[_key(signal_of(name))].append(name)

    def add_to(self, flow: _Flow) -> None:
        for key in self.reads:
            flow[key] |= self.writes

    def may_follow(self, writes: list[Node], read: Node) -> bool:
        """Whether a read can come after one of some writes, in one run of the statement."""
        if not all(holds(self._root, each.sourceRange.start) for each in (read, *writes)):
            return True
        may_precede, at = ordering(self._root), read.sourceRange.start.offset
        assignments = nodes(self._root, _Expression.Assignment)
        starts = [each.sourceRange.start for each in writes]
        ends = (
            max((a.sourceRange.end.offset - 1 for a in assignments if holds(a, each)), default=0) for each in starts
        )
        return any(may_precede(end or start.offset, at) for start, end in zip(starts, ends, strict=True))


def _key(symbol: Node) -> _Key:
    return symbol.hierarchicalPath, symbol.location.offset


def _called(root: Node) -> list[Node]:
    return [*dict.fromkeys(call.subroutine for call in nodes(root, _Expression.Call) if not call.isSystemCall)]


def _wiring(body: Node) -> tuple[_Flow, dict[_Key, _Key]]:
    """The flow through ports, gates and continuous assignments, and the signal that each input port is a name for."""
    flow: _Flow = defaultdict(set)
    sources = {}

    def join(reads: Iterable[_Key], writes: set[_Key]) -> None:
        for each in reads:
            flow[each] |= writes

    for each in live(body, _Symbol.ContinuousAssign):
        _Access(each.assignment).add_to(flow)
    for net in (each for each in live(body, _Symbol.Net) if each.initializer):
        join(_Access(net.initializer).reads, {_key(net)})
    for gate in live(body, _Symbol.PrimitiveInstance):
        pins = [_Access(each) for each in gate.portConnections]
        join((key for pin in pins for key in pin.reads), {key for pin in pins for key in pin.writes})
    for link in (link for each in live(body, _Symbol.Instance) for link in each.portConnections):
        if link.expression is None or link.port.kind == _Symbol.InterfacePort:
            continue
        outside, ports = _Access(link.expression), getattr(link.port, "ports", [link.port])
        inside = {_key(each.internalSymbol) for each in ports if each.internalSymbol}
        inside |= {key for each in ports if each.internalExpr for key in _Access(each.internalExpr).reads}
        join(inside, outside.writes)
        if link.port.direction.name != "Out":
            join([*outside.reads, *outside.writes], inside)
        if link.expression.kind in NAMES and len(inside) == 1:
            sources[min(inside)] = _key(signal_of(link.expression))
    return flow, sources


def _reached(flow: Mapping[_Key, set[_Key]], start: _Key) -> set[_Key]:
    found, pending = {start}, [start]
    while pending:
        new = flow.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def _are_opposite(first: list[Node], second: list[Node], sources: Mapping[_Key, _Key]) -> bool:
    """Whether two event lists are the two edges of one signal. Any other two can fire in the same step."""

    def origin(key: _Key) -> _Key:
        return origin(sources[key]) if key in sources else key

    events = [*first, *second]
    return (
        sorted(each.edge.name for each in events) == ["NegEdge", "PosEdge"]
        and all(each.expr.kind in NAMES for each in events)
        and len({origin(_key(signal_of(each.expr))) for each in events}) == 1
    )
