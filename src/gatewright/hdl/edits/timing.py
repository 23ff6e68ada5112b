"""Edits to when a block runs: its edges, its reset, and whether it is a register at all."""

import collections
import itertools
from collections.abc import Iterator, Sequence

from ..clocking import Reset
from .context import OperandPool, Proposal, TextChange
from .edit import Kind
from .statements import StatementContext, removal
from .tree import Assign, Block, Case, Event, If, Loop, Module, Process, Role, Signal, Statement, Timing

_OTHER_EDGE = {"posedge": "negedge", "negedge": "posedge"}


def _first_if(process: Process) -> If | None:
    """The `if` that makes up a whole block."""
    node = process.body
    while isinstance(node, Block) and len(node.items) == 1:
        node = node.items[0]
    return node if isinstance(node, If) else None


def _tested_reset(process: Process) -> Reset | None:
    """The one signal, and its level, that a block tests before all else."""
    if not (first := _first_if(process)) or len(signals := first.condition.signals()) != 1 or signals[0].width != 1:
        return None
    flips = sum(node.op in ("!", "~", "!=") or node.value == 0 for node in first.condition.walk())
    return Reset(signals[0].name, 1 - flips % 2)


def _event(reset: Reset) -> str:
    return f"{'posedge' if reset.active else 'negedge'} {reset.name}"


def _test(reset: Reset) -> str:
    return reset.name if reset.active else f"!{reset.name}"


def _flipped(event: Event) -> TextChange:
    return event.start, event.start + len(event.edge), _OTHER_EDGE[event.edge]


def _operators(statement: Statement, old: str, new: str) -> list[TextChange]:
    found = (assignment for assignment in statement.assignments if assignment.op == old)
    signals_only = (assignment for assignment in found if all(target.varies for target in assignment.targets()))
    return [(assignment.at, assignment.at + len(old), new) for assignment in signals_only]


def _headers(module: Module, reset: Reset | None) -> Iterator[tuple[float, str]]:
    """The sensitivity lists that a new register might have, the module's usual one costing least."""
    known = module.reset_named(reset.name) if reset else None
    for clock in module.clocks:
        edge = f"{'posedge' if clock.rising else 'negedge'} {clock.name}"
        yield float(bool(known and known.asynchronous)), f"@({edge})"
        if reset and known:
            yield float(not known.asynchronous), f"@({edge} or {_event(reset)})"


def redeclared(module: Module, signal: Signal) -> list[TextChange] | None:
    """The changes that let a block assign a signal, if there are any."""
    if not signal.is_net:
        return []
    found = [declaration for declaration in module.declarations if signal in declaration.signals]
    if not found or len((last := found[-1]).signals) > 1 or last.has_value or last.is_shared:
        return None
    return [(last.type_start, last.type_start + len(last.keyword), "reg" if last.keyword else "reg ")]


def edges(pool: OperandPool) -> Iterator[Proposal]:
    module = pool.module
    alike: dict[tuple[Kind, str], list[list[TextChange]]] = collections.defaultdict(list)
    for process in module.processes_of(Timing.CLOCKED):
        events, reset, first = process.events, _tested_reset(process), _first_if(process)
        for index, event in enumerate(events):
            name = event.expr.text
            is_reset = len(events) > 1 and any(reset.name == name for reset in module.resets)
            if event.edge not in _OTHER_EDGE:
                yield Proposal(Kind.SENSITIVITY, 2.5, [(event.start, event.start, "posedge ")])
            elif not is_reset:
                alike[Kind.EDGE, name].append([_flipped(event)])
                for clock in (clock for clock in module.clocks if clock.name != name):
                    yield Proposal(Kind.EDGE, 3, [(event.expr.start, event.expr.end, clock.name)])
            elif reset and first and reset.name == name:
                turned = (first.condition.start, first.condition.end, _test(Reset(name, 1 - reset.active)))
                if (event.edge == "posedge") == bool(reset.active):
                    alike[Kind.RESET, f"turn {name}"].append([_flipped(event), turned])
                else:
                    alike[Kind.EDGE, name].append([_flipped(event)])
            if len(events) > 1 and (is_reset or name not in {clock.name for clock in module.clocks[:1]}):
                span = (events[index - 1].expr.end, event.expr.end) if index else (event.start, events[1].start)
                alike[Kind.RESET, f"drop {name}"].append([(*span, "")])
        if reset and len(events) == 1 and module.reset_named(reset.name):
            end = events[0].expr.end
            alike[Kind.RESET, f"add {reset.name}"].append([(end, end, f" or {_event(reset)}")])
    for (kind, _), groups in alike.items():
        yield Proposal(kind, 2.3, [change for changes in groups for change in changes])
        for changes in groups:
            yield Proposal(kind, 2.6, changes)


def block_kinds(pool: OperandPool) -> Iterator[Proposal]:
    module = pool.module
    alike: dict[tuple[str, float], list[list[TextChange]]] = collections.defaultdict(list)
    for process in module.processes:
        body, header = process.body, (process.start, process.header_end)
        is_modern = process.keyword != "always"
        if process.timing == Timing.COMBINATIONAL:
            if process.events:
                yield Proposal(Kind.SENSITIVITY, 2, [(*header, "always @(*)")])
            reset = _tested_reset(process)
            is_reset = reset is not None and module.reset_named(reset.name)
            for extra, events in _headers(module, reset):
                keyword = "always_ff" if is_modern else "always"
                changes = [(*header, f"{keyword} {events}"), *_operators(body, "=", "<=")]
                yield Proposal(Kind.REGISTER, (1.5 if is_reset else 3.2) + extra, changes)
                alike[events, extra] += [changes] if is_reset else []
            yield Proposal(Kind.ASSIGNMENT, 4, _operators(body, "<=", "="))
        elif process.timing == Timing.CLOCKED:
            change = (*header, "always_comb" if is_modern else "always @(*)")
            cost = 2.8 if body.reads.isdisjoint(body.writers) else 6
            yield Proposal(Kind.REGISTER, cost, [change, *_operators(body, "<=", "=")])
            if (first := _first_if(process)) and first.otherwise and _tested_reset(process) and cost < 6:
                rest = [(first.start, first.otherwise.start, ""), *_operators(first.otherwise, "<=", "=")]
                yield Proposal(Kind.REGISTER, cost + 0.2, [change, *rest])
            for old, new, cost in (("=", "<=", 2), ("<=", "=", 5)):
                yield Proposal(Kind.ASSIGNMENT, cost, changes := _operators(body, old, new))
                for single in changes if len(changes) <= 12 else ():
                    yield Proposal(Kind.ASSIGNMENT, cost + 1.5, [single])
    for (_, extra), blocks in alike.items():  # a block that tests a reset was most likely meant to be clocked
        yield Proposal(Kind.REGISTER, 2 + extra, [change for changes in blocks for change in changes])


def _resets(pool: OperandPool, process: Process, targets: Sequence[Signal]) -> str:
    here = StatementContext(pool, process, process.body, None)
    found = [f"{target.name} <= {next(iter(values))};" for target in targets if (values := here.values(target))]
    return " ".join(found) if len(found) == 1 else f"begin {' '.join(found)} end"


def missing_reset(pool: OperandPool) -> Iterator[Proposal]:
    module = pool.module
    for process, reset in itertools.product(module.processes, module.resets):
        tested = {signal.name for signal in process.body.reads}
        if process.timing == Timing.CLOCKED and len(process.events) == 1 and reset.name not in tested:
            start, end = process.body.start, process.events[0].expr.end
            change = (start, start, f"if ({_test(reset)}) {_resets(pool, process, process.body.targets())} else ")
            yield Proposal(Kind.RESET, 3 + reset.asynchronous, [change])
            yield Proposal(Kind.RESET, 4 - reset.asynchronous, [(end, end, f" or {_event(reset)}"), change])


def register_added(pool: OperandPool) -> Iterator[Proposal]:
    module = pool.module
    for process in (process for process in module.processes if process.keyword == "assign"):
        if not isinstance(body := process.body, Assign) or not (signal := body.target.signal) or body.target.parts:
            continue
        if (declared := redeclared(module, signal)) is None:
            continue
        for reset in (*module.resets, None):
            test = f"if ({_test(reset)}) {_resets(pool, process, [signal])} else " if reset else ""
            for extra, events in _headers(module, reset):
                header = (process.start, body.start, f"always {events} {test}")
                changes = [*declared, header, (body.at, body.at + 1, "<=")]
                yield Proposal(Kind.REGISTER, 3.8 + extra + (signal.role != Role.OUTPUT), changes)


def register_moved(pool: OperandPool) -> Iterator[Proposal]:
    """One signal of a block, taken out into a block of the other kind."""
    module = pool.module
    for process in module.processes_of(Timing.CLOCKED, Timing.COMBINATIONAL):
        targets = process.body.targets()
        outputs = [target for target in targets if target.role == Role.OUTPUT]
        groups = [[target] for target in (targets if len(targets) <= 16 else outputs)]
        groups += [outputs] if len(outputs) > 1 else []
        for group in (group for group in groups if len(group) < len(targets)):
            taken = removals(module, process.body, None, group)
            is_clocked, first = process.timing == Timing.CLOCKED, _first_if(process)
            bodies = [process.body]
            if is_clocked and first and first.otherwise and _tested_reset(process):
                bodies.insert(0, first.otherwise)
            headers = [(0.0, "@(*)")] if is_clocked else list(_headers(module, _tested_reset(process)))
            for body, (extra, events) in itertools.product(bodies, headers):
                own = (assignment for assignment in body.assignments if set(assignment.targets()) <= set(group))
                if is_clocked and any(not set(assignment.value.signals()).isdisjoint(group) for assignment in own):
                    continue
                if text := _only(module, body, group, "=" if is_clocked else "<="):
                    block = (process.end, process.end, f"{module.new_line(process.start)}always {events} {text}")
                    yield Proposal(Kind.REGISTER, 4.2 + extra + (group[0] not in outputs), [*taken, block])


def removals(module: Module, node: Statement, parent: Statement | None, group: Sequence[Signal]) -> list[TextChange]:
    """The changes that take away what a statement does to some signals."""
    if (targets := node.targets()) and set(targets) <= set(group):
        return [removal(module, node, parent)]
    return [change for child in node.children for change in removals(module, child, node, group)]


def _only(module: Module, node: Statement, group: Sequence[Signal], op: str) -> str:
    """What a statement does to some signals, on one line."""
    if set(node.targets()).isdisjoint(group):
        return ""
    if isinstance(node, Assign):
        return f"{node.target.text} {op} {node.value.text};"
    inner = [_only(module, child, group, op) for child in node.children]
    if isinstance(node, If):
        then = f"begin {inner[0]} end" if inner[0].startswith("if") and inner[1:] != [""] else inner[0] or ";"
        return f"if ({node.condition.text}) {then}" + "".join(f" else {branch}" for branch in inner[1:] if branch)
    if isinstance(node, Case):
        labels = (", ".join(label.text for label in arm.labels) or "default" for arm in node.arms)
        arms = " ".join(f"{label}: {text or ';'}" for label, text in zip(labels, inner, strict=True))
        return f"{module.text[slice(*node.keyword)]} ({node.subject.text}) {arms} endcase"
    if isinstance(node, Loop):
        return module.text[node.start : node.body.start] + inner[0]
    kept = [part for part in inner if part]
    return kept[0] if len(kept) == 1 else f"begin {' '.join(kept)} end"
