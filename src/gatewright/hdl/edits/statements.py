"""Edits that delete or insert a procedural statement, or change the condition under which it runs."""

import itertools
import math
from collections.abc import Iterator
from difflib import SequenceMatcher

from msgspec import Struct

from .context import OperandPool, Proposal, TextChange
from .edit import Kind
from .number import number, sized
from .tree import UNARY, Assign, Block, Case, If, Loop, Module, Process, Role, Signal, Statement, Timing


class StatementContext(Struct, frozen=True):
    """A statement, with its process and its parent."""

    pool: OperandPool
    process: Process
    node: Statement
    parent: Statement | None
    ceiling: float = 0
    """The most that an edit here may cost."""

    @property
    def module(self) -> Module:
        return self.pool.module

    @property
    def is_clocked(self) -> bool:
        return self.process.timing == Timing.CLOCKED

    def replaced(self, kind: Kind, cost: float, text: str) -> Proposal:
        return Proposal(kind, cost, [(self.node.start, self.node.end, text)])

    def extended(self, kind: Kind, cost: float, text: str, *, first: bool = False) -> Proposal:
        inserts = isinstance(self.node, Block) and bool(self.node.items)
        return Proposal(kind, cost, added(self.module, self.node, text, first=first), inserts=inserts)

    def assignment(self, signal: Signal, value: str) -> str:
        return f"{signal.name} {'<=' if self.process.body.writers[signal][0].op == '<=' else '='} {value};"

    def values(self, signal: Signal) -> dict[str, float]:
        """What a signal might be given in a statement that is missing, and the cost of each."""
        if signal.is_array or not signal.width or not signal.varies or signal.scope:
            return {}
        found = {state.name: 0.3 + (index > 0) / 2 for index, state in enumerate(self.pool.states(signal))}
        if not signal.enum and len(found) < 2:
            found |= {sized(signal.width, 0): 0.0, sized(signal.width, 1): 0.3 if signal.width == 1 else 2.0}
            if self.is_clocked:
                found[f"~{signal.name}" if signal.width == 1 else f"{signal.name} + 1'b1"] = 1.5
        for assignment in self.process.body.writers[signal][:8]:
            is_local = any(other.scope or other.role == Role.COUNTER for other in assignment.value.signals())
            if assignment.target.text == signal.name and assignment.value.value is None and not is_local:
                found.setdefault(assignment.value.text, 1.0)
        return found


def removal(module: Module, node: Statement, parent: Statement | None) -> TextChange:
    """The change that takes a statement away, and its line with it if it has that to itself."""
    if not isinstance(parent, Block):
        return node.start, node.end, "begin end" if parent is None else ";"
    gap = module.new_line(node.start)
    is_alone = module.text.endswith(gap, 0, node.start) and module.text[node.end : node.end + 1] in "\r\n"
    return node.start - len(gap) if is_alone else node.start, node.end, ""


def added(module: Module, node: Statement, text: str, *, first: bool = False) -> list[TextChange]:
    """The changes that put a statement at the end, or the start, of a branch."""
    if not isinstance(node, Block):
        before, after = (f"begin {text} ", " end") if first else ("begin ", f" {text} end")
        return [(node.start, node.start, before), (node.end, node.end, after)]
    if not node.items:
        return [(node.start, node.end, f"begin {text} end")]
    statements = [item for item in node.items if type(item) is not Statement] or node.items[-1:]
    return [beside(module, statements[0] if first else node.items[-1], text, before=first)]


def beside(module: Module, node: Statement, text: str, *, before: bool = False) -> TextChange:
    """The change that puts a statement next to one in a block."""
    gap = module.new_line(node.start)
    if not module.text.endswith(gap, 0, node.start):
        gap = " "
    return (node.start, node.start, text + gap) if before else (node.end, node.end, gap + text)


def dropped(here: StatementContext) -> Iterator[Proposal]:
    if isinstance(here.node, Assign | If) and here.parent:
        cost = 2 if isinstance(here.node, Assign) and here.is_clocked else 3.5
        yield Proposal(Kind.STATEMENT, cost, [removal(here.module, here.node, here.parent)])


def dropped_together(here: StatementContext) -> Iterator[Proposal]:
    items = here.node.items if isinstance(here.node, Block) else []
    for count in (2, 3):
        for run in (items[start : start + count] for start in range(len(items) - count + 1)):
            if all(isinstance(item, Assign) for item in run):
                yield Proposal(Kind.STATEMENT, 4 + count / 2, [removal(here.module, item, here.node) for item in run])


def other_branches(here: StatementContext) -> Iterator[Proposal]:
    node, module = here.node, here.module
    if not isinstance(node, If):
        return
    yield here.replaced(Kind.GUARD, 3.5, module.source(node.then))
    if not (other := node.otherwise):
        return
    yield here.replaced(Kind.GUARD, 3.8, module.source(other))
    yield Proposal(Kind.STATEMENT, 3.8, [(node.then.end, node.end, "")])
    if isinstance(other, If):
        changes = module.swap(node.condition, other.condition) + module.swap(node.then, other.then)
        yield Proposal(Kind.SWAP, 3.5, changes)
        yield Proposal(Kind.SWAP, 4.5, changes[:2])
    if isinstance(here.parent, Block):
        yield Proposal(Kind.GUARD, 4.5, [(node.then.end, other.start, module.new_line(node.start))])


def moved(here: StatementContext) -> Iterator[Proposal]:
    """A statement that should, or should not, have been under a condition, or that stands too early or too late."""
    node, module = here.node, here.module
    if isinstance(node, If):
        for branch in (child for child in node.children if isinstance(child, Block) and len(child.items) > 1):
            for item in (item for item in branch.items if isinstance(item, Assign | If)):
                changes = [removal(module, item, branch)]
                if isinstance(here.parent, Block):
                    changes.append(beside(module, node, module.source(item)))
                else:
                    changes += added(module, node, module.source(item))
                yield Proposal(Kind.GUARD, 4.5, changes)
    for first, second in itertools.pairwise(node.items if isinstance(node, Block) else ()):
        is_blocking = any(assignment.op != "<=" for assignment in (*first.assignments, *second.assignments))
        if first.targets() and second.targets() and (is_blocking or set(first.targets()) & set(second.targets())):
            yield Proposal(Kind.SWAP, 4.5, module.swap(first, second))
        if isinstance(first, If) and isinstance(second, If) and not first.otherwise:
            yield Proposal(Kind.GUARD, 4.5, [(second.start, second.start, "else ")])
        for outside, choice in ((first, second), (second, first)):
            is_logic = isinstance(outside, Assign) and isinstance(choice, If) and choice.targets()
            for arm in choice.children if is_logic else ():
                inside = added(module, arm, module.source(outside), first=outside is first)
                yield Proposal(Kind.GUARD, 5, [removal(module, outside, node), *inside])


def guarded(here: StatementContext) -> Iterator[Proposal]:
    node, parent = here.node, here.parent
    is_else = isinstance(parent, If) and parent.otherwise is node
    is_open = not isinstance(parent, If) or is_else or not parent.otherwise  # no `else` can attach to the new `if`
    if not is_open or not (isinstance(node, Assign) or (is_else and isinstance(node, Block))):
        return
    for atom in here.pool.atoms(here.process, node.targets(), 1, here.ceiling - 3.7):
        for test, extra in ((atom.text, 0), (f"!{atom.bracketed(UNARY)}", 0.3)):
            cost = 4.2 + extra + atom.cost + (not here.is_clocked) - is_else / 2
            yield Proposal(Kind.GUARD, cost, [(node.start, node.start, f"if ({test}) ")], selectable=atom.selectable)


def _is_reset_branch(here: StatementContext) -> bool:
    if not isinstance(here.parent, If) or here.parent.then is not here.node:
        return False
    return any(here.module.reset_named(signal.name) for signal in here.parent.condition.signals())


def missing_assignment(here: StatementContext) -> Iterator[Proposal]:
    """A reset, a default or an update that was left out of a branch."""
    node, parent, body = here.node, here.parent, here.process.body
    if isinstance(parent, Block | Loop) or (isinstance(parent, If) and isinstance(node, If)):
        return
    is_reset, own = _is_reset_branch(here), node.targets()
    direct = (statement for statement in [node, *node.children] if isinstance(statement, Assign))
    has_own = [signal for assignment in direct for signal in assignment.targets()]
    siblings = parent.targets() if parent else []
    for signal in body.targets():
        if signal in has_own and isinstance(node, Assign | Block):
            continue
        is_default = signal in own
        kind = Kind.RESET if is_reset else Kind.DEFAULT if is_default else Kind.STATEMENT
        cost = 2.5 if is_reset else 4 if is_default else 4.5 if signal in siblings else 6
        cost += math.log2(len(body.writers)) / 4
        for value, extra in here.values(signal).items() if cost <= here.ceiling else ():
            yield here.extended(kind, cost + extra, here.assignment(signal, value), first=is_default)


def missing_update(here: StatementContext) -> Iterator[Proposal]:
    """A register that is read but never loaded: nothing drives it, or only constants do."""
    if here.is_clocked and not (isinstance(here.parent, Block | Loop) or isinstance(here.node, If)):
        for text, cost in _updates(here) if not _is_reset_branch(here) else ():
            yield here.extended(Kind.STATEMENT, cost, text)


def missing_body(here: StatementContext) -> Iterator[Proposal]:
    """An `if` that has lost its statement, and so has taken the next one, as the indentation shows."""
    node, module = here.node, here.module
    if not (here.is_clocked and isinstance(node, If) and isinstance(here.parent, Block)):
        return
    gap = module.new_line(node.start)
    if not isinstance(node.then, Block) and module.text.endswith(gap, 0, node.then.start):
        at = module.text.index(")", node.condition.end) + 1
        options = dict(_updates(here, 7))
        for signal in here.process.body.targets():
            options |= {here.assignment(signal, value): 3 + cost for value, cost in here.values(signal).items()}
        for text, cost in options.items():
            yield Proposal(Kind.STATEMENT, max(2.4, cost - 1.5), [(at, at, f" {text}")])


def _updates(here: StatementContext, most: float = 4) -> Iterator[tuple[str, float]]:
    """Statements that could load the registers that lack one, and their costs. `most` bounds that of the value."""
    node, module, body = here.node, here.module, here.process.body
    never_loaded = [signal for signal in module.undriven if not signal.is_net]
    never_loaded += [signal for signal, own in body.writers.items() if len(own) == 1 and own[0].value.value is not None]
    for signal in (register for register in never_loaded if register.is_plain_vector and register.varies):
        values = {atom.text: atom.cost for atom in here.pool.atoms(here.process, [signal], signal.width, most)}
        for vector in sorted(node.reads, key=lambda read: read.name):
            high, low = vector.bounds or (0, 0)
            is_sliceable = vector.varies and not vector.is_array and high < 64
            for start in range(low, high - signal.width + 2) if is_sliceable else ():
                bits = f"{start + signal.width - 1}:{start}" if signal.width > 1 else start
                values.setdefault(f"{vector.name}[{bits}]", 1.5)
        for value, cost in values.items():
            likeness = SequenceMatcher(None, signal.name, value).ratio()
            if value != signal.name:
                cost += 1.5 + 2 * (signal in body.writers) - 3 * max(0, likeness - 0.4)
                yield f"{signal.name} <= {value};", max(2.4, cost)


def missing_branch(here: StatementContext) -> Iterator[Proposal]:
    node, module = here.node, here.module
    if isinstance(node, If) and not node.otherwise:
        last, heads = node.then, {"else": 4.0}
        gap = " " if isinstance(last, Block) else module.new_line(node.start)
        for atom in here.pool.atoms(here.process, node.targets(), 1, here.ceiling - 6.5):
            heads |= {f"else if ({atom.text})": 6.5 + atom.cost} if atom.selectable else {}
    elif isinstance(node, Case) and node.arms:
        last, gap = node.arms[-1].body, module.new_line(node.arms[-1].start)
        heads = {f"{label}:": 4.5 for label in _unlisted(here, node)}
        heads |= {"default:": 3.5} if all(arm.labels for arm in node.arms) else {}
        for label, arm in itertools.product(_unlisted(here, node), node.arms):
            if arm.labels:
                yield Proposal(Kind.STATEMENT, 4.5, [(arm.labels[-1].end, arm.labels[-1].end, f", {label}")])
        if not node.arms[-1].labels and len(node.arms) > 1:
            last = node.arms[-2].body
    else:
        return
    targets = node.targets()
    choice_cost = math.log2(len(targets) or 1) / 2
    for head, cost in (
        (head, cost + choice_cost) for head, cost in heads.items() if cost + choice_cost <= here.ceiling
    ):
        for signal in targets:
            values = here.values(signal) | {
                atom.text: 1.5 + atom.cost
                for atom in here.pool.atoms(here.process, targets, signal.width, here.ceiling - cost - 1.5)
                if atom.selectable and atom.signal.enum == signal.enum and not signal.is_array
            }
            for value, extra in values.items():
                change = (last.end, last.end, f"{gap}{head} {here.assignment(signal, value)}")
                yield Proposal(Kind.DEFAULT, cost + extra, [change])
        zeros = [here.assignment(target, next(iter(here.values(target)))) for target in targets if here.values(target)]
        if len(zeros) > 1:
            yield Proposal(Kind.DEFAULT, cost + 0.5, [(last.end, last.end, f"{gap}{head} begin {' '.join(zeros)} end")])


def _unlisted(here: StatementContext, case: Case) -> list[str]:
    """The values that no label of a case names, if they are few."""
    labels = case.tests[1:]
    listed = {label.value for label in labels}
    if states := here.pool.states(case.subject.signal):
        return [state.name for state in states if state.value not in listed]
    style = number(labels[0].text) if labels else None
    if style is None or None in listed or not 0 < case.subject.width <= 5:
        return []
    return [style.with_value(value) for value in range(1 << case.subject.width) if value not in listed]


def other_arms(here: StatementContext) -> Iterator[Proposal]:
    node, module = here.node, here.module
    if not isinstance(node, Case):
        return
    if module.text[slice(*node.keyword)] == "case" and any(label.value is None for label in node.tests[1:]):
        yield Proposal(Kind.OPERATOR, 3, [(*node.keyword, "casez")])
    for index, arm in enumerate(node.arms):
        for other in node.arms[index + 1 : index + 5]:
            yield Proposal(Kind.SWAP, 4 if other is node.arms[index + 1] else 5, module.swap(arm.body, other.body))
        if len(node.arms) > 1:
            yield Proposal(Kind.STATEMENT, 4.5, [removal(module, Statement(arm.start, arm.body.end), Block(0, 0, []))])
        for before, after in itertools.pairwise(arm.labels):
            yield Proposal(Kind.TERM, 3.5, [(before.end, after.end, "")])
            yield Proposal(Kind.TERM, 3.5, [(before.start, after.start, "")])


def other_assignment(here: StatementContext) -> Iterator[Proposal]:
    node = here.node
    if isinstance(node, Assign) and len(node.op) == 2 and node.op[0] in "&|^+-":
        for op in ("", *("+-" if node.op[0] in "+-" else "&|^")):
            yield Proposal(Kind.OPERATOR, 2.5, [(node.at, node.at + 1, op)])
    elif isinstance(node, Assign) and node.op == "=" and len(here.process.body.assignments) > 1:
        for op in "|^" if here.process.timing == Timing.COMBINATIONAL else "":
            yield Proposal(Kind.OPERATOR, 6.5, [(node.at, node.at, op)], selectable=False)
