"""Definite assignment, bit by bit. A static variable that may be read before it is set holds the last run's value."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

from pyslang import ConstantValue, ast

from ..hierarchy import SELECTS
from ..parsing import Node, nodes
from .blocking_races import Access
from .execution import SKIP, is_unknown

_Expression, _Statement, _Symbol = ast.ExpressionKind, ast.StatementKind, ast.SymbolKind
_Assigned = dict[Node, int] | None
"""For each static variable, a mask of the bits that are surely set in this call. None where no run arrives."""
_MOST_ITERATIONS = 4096
_WIDEST_FULL_CASE = 10
_ALL = -1
_UNREAD = "unread"
_SHORT_CIRCUITS = ("LogicalAnd", "LogicalOr")


def retained_variable(routine: Node) -> Node | None:
    """A static variable of the routine whose value from an earlier call may be used."""
    flow = _RoutineFlow(routine)
    if flow.statics:
        flow.leave(flow.run(routine.body, dict.fromkeys(flow.statics, 0)), has_result=False)
    return flow.retained


def read_before_written(block: Node, statement: Node) -> Node | None:
    """A read in a combinational block of bits that may not be set yet, and that the same run may go on to set."""
    flow = _BlockFlow(block, statement)
    if flow.statics:
        flow.run(statement, {key: mask for name in flow.statics for key, mask in ((name, 0), ((name, _UNREAD), _ALL))})
    return flow.early


class _Flow:
    """Follows every path through a statement. Loops are unrolled, and constant conditions take one branch."""

    def __init__(self, scope: Node, variables: Iterable[Node]) -> None:
        self._context = ast.EvalContext(scope)
        self._context.pushEmptyFrame()
        self.statics = {variable for variable in variables if variable.lifetime.name == "Static"}
        self._jumps: dict[Node, list[_Assigned]] = {_Statement.Break: [], _Statement.Continue: []}
        """What is set at each `break` and `continue` of the innermost loop."""

    def leave(self, assigned: _Assigned, has_result: bool) -> None:
        """Called at each `return`."""

    def _use(self, read: Node, variable: Node, mask: int, assigned: _Assigned) -> None:
        raise NotImplementedError

    def _call(self, call: Node, assigned: _Assigned) -> None:
        """Called for each call of a function or task."""

    def run(self, statement: Node, assigned: _Assigned) -> _Assigned:
        if statement is None or assigned is None:
            return assigned
        assigned = dict(assigned)
        match statement.kind:
            case _Statement.List:
                for part in statement.list:
                    assigned = self.run(part, assigned)
            case _Statement.Block:
                return self.run(statement.body, assigned)
            case _Statement.Conditional:
                return self._conditional(statement, assigned)
            case _Statement.Case:
                for expression in (statement.expr, *(label for item in statement.items for label in item.expressions)):
                    self._read(expression, assigned)
                return _common(self.run(arm, assigned) for arm in self._arms(statement))
            case _Statement.ForLoop:
                return self._for_loop(statement, assigned)
            case _Statement.ForeachLoop:
                return self._foreach_loop(statement, assigned)
            case _Statement.WhileLoop | _Statement.RepeatLoop:
                self._read(getattr(statement, "cond", None) or getattr(statement, "count", None), assigned)
                return self._any_number_of_times(statement.body, (), assigned)
            case _Statement.Break | _Statement.Continue:
                self._jumps[statement.kind].append(assigned)
                return None
            case _Statement.Return:
                self._read(statement.expr, assigned)
                self.leave(assigned, has_result=statement.expr is not None)
                return None
            case _Statement.ExpressionStatement:
                return self._execute(statement.expr, assigned)
            case _Statement.VariableDeclaration:
                self._read(statement.symbol.initializer, assigned)
            case _:
                self._read(statement, assigned)
        return assigned

    def _conditional(self, statement: Node, assigned: _Assigned) -> _Assigned:
        for condition in statement.conditions:
            self._read(condition.expr, assigned)
        known = self._number(statement.conditions[0].expr) if len(statement.conditions) == 1 else None
        arms = [statement.ifTrue, statement.ifFalse]
        return _common(self.run(arm, assigned) for arm in (arms if known is None else [arms[known == 0]]))

    def _arms(self, case: Node) -> list[Node | None]:
        labels = [(self._number(label), item.stmt) for item in case.items for label in item.expressions]
        if (subject := self._number(case.expr)) is not None and all(value is not None for value, _ in labels):
            return [next((arm for value, arm in labels if value == subject), case.defaultCase)]
        arms = [item.stmt for item in case.items]
        return [*arms, case.defaultCase] if case.defaultCase or not self._is_full(case) else arms

    def _iteration(self, body: Node, assigned: _Assigned, exits: list[_Assigned]) -> _Assigned:
        """One run of a loop's body. What is set at each `break` is added to `exits`."""
        outer, self._jumps = self._jumps, {_Statement.Break: exits, _Statement.Continue: []}
        after = _common([self.run(body, assigned), *self._jumps[_Statement.Continue]])
        self._jumps = outer
        return after

    def _any_number_of_times(self, body: Node, steps: Iterable[Node], assigned: _Assigned) -> _Assigned:
        exits = [assigned]
        for _ in range(2):  # the second may set what the first read
            assigned = self._iteration(body, assigned, exits)
            for step in steps:
                assigned = self._execute(step, assigned)
            exits.append(assigned and dict(assigned))
        return _common(exits)

    def _foreach_loop(self, loop: Node, assigned: _Assigned) -> _Assigned:
        dimensions = [dimension for dimension in loop.loopDims if dimension.loopVar]
        ranges = [dimension.range for dimension in dimensions]
        if None in ranges or math.prod(bounds.width for bounds in ranges) > _MOST_ITERATIONS:
            return self._any_number_of_times(loop.body, (), assigned)
        orders = [
            sorted(range(bounds.lower, bounds.upper + 1), reverse=bounds.left > bounds.right) for bounds in ranges
        ]
        exits: list[_Assigned] = []
        for indices in itertools.product(*orders):
            for dimension, index in zip(dimensions, indices, strict=True):
                self._context.createLocal(dimension.loopVar, ConstantValue(index))
            assigned = self._iteration(loop.body, assigned, exits)
            for dimension in dimensions:
                self._context.deleteLocal(dimension.loopVar)
        return _common([assigned, *exits])

    def _for_loop(self, loop: Node, assigned: _Assigned) -> _Assigned:
        """Unrolled if its bounds are constant, so that it can set a vector bit by bit."""
        starts = [(variable, variable.initializer) for variable in loop.loopVars]
        for start in loop.initializers:
            assigned = self._execute(start, assigned)
            if start.kind == _Expression.Assignment and start.left.kind == _Expression.NamedValue:
                starts.append((start.left.symbol, start.right))
        counters = [variable for variable, _ in starts]
        changed = (
            self._place(change.left if change.kind == _Expression.Assignment else change.operand)[0]
            for change in nodes(loop.body, _Expression.Assignment, _Expression.UnaryOp)
            if change.kind == _Expression.Assignment or "crement" in change.op.name
        )
        is_counted = set(counters).isdisjoint(changed)
        values = [value and value.eval(self._context) for _, value in starts]
        exits: list[_Assigned] = []
        if is_counted and loop.stopExpr and all(values):
            for variable, value in zip(counters, values, strict=True):
                self._context.createLocal(variable, value)
            for _ in range(_MOST_ITERATIONS):
                if not self._number(loop.stopExpr):
                    break
                assigned = self._iteration(loop.body, assigned, exits)
                if not all(step.eval(self._context) for step in loop.steps):
                    is_counted = False
                    break
            is_counted = is_counted and self._number(loop.stopExpr) == 0
            for variable in counters:
                self._context.deleteLocal(variable)
            if is_counted:
                return _common([assigned, *exits])
        self._read(loop.stopExpr, assigned)
        return _common([self._any_number_of_times(loop.body, loop.steps, assigned), *exits])

    def _execute(self, expression: Node, assigned: _Assigned) -> _Assigned:
        if assigned is not None and expression.kind == _Expression.Call and not expression.isSystemCall:
            self._call(expression, assigned)
            for argument in sorted(expression.arguments, key=lambda given: given.kind == _Expression.Assignment):
                assigned = self._execute(argument, assigned)
            return assigned
        if assigned is None or expression.kind != _Expression.Assignment or expression.isCompound:
            self._read(expression, assigned)
            return assigned
        self._read(expression.right, assigned)
        left, after = expression.left, dict(assigned)
        for part in left.operands if left.kind == _Expression.Concatenation else [left]:
            variable, mask = self._place(part)
            self._read_indices(part, assigned)
            if variable in after and mask is not None and not expression.isNonBlocking:
                after[variable] |= mask
        return after

    def _read(self, root: Node, assigned: _Assigned) -> None:
        def use(expression: Node) -> Node:
            variable, mask = self._place(expression)
            if variable is None:
                return None
            self._use(expression, variable, _ALL if mask is None else mask, assigned)
            self._read_indices(expression, assigned)
            return SKIP

        def call(expression: Node) -> Node:
            if not expression.isSystemCall:
                return self._call(expression, assigned)
            return None if self._number(expression) is None else SKIP  # `$bits(v)` does not read `v`

        def choice(expression: Node) -> Node:
            if (known := self._number(expression.conditions[0].expr)) is None:
                return None
            self._read(expression.left if known else expression.right, assigned)
            return SKIP

        def operation(expression: Node) -> Node:  # `i > 0 && v[i - 1]`
            return SKIP if expression.op.name in _SHORT_CIRCUITS and self._number(expression) is not None else None

        if root is not None and assigned is not None:
            table = {_Expression.Call: call, _Expression.ConditionalOp: choice, _Expression.BinaryOp: operation}
            root.visit(lookup_table={**dict.fromkeys((_Expression.NamedValue, *SELECTS), use), **table})

    def _read_indices(self, expression: Node, assigned: _Assigned) -> None:
        while expression.kind in SELECTS:
            for field in ("selector", "left", "right"):
                self._read(getattr(expression, field, None), assigned)
            expression = expression.value

    def _place(self, expression: Node) -> tuple[Node | None, int | None]:
        """The variable that a name or a select is part of, and which of its bits, if that is known."""
        if expression.kind not in SELECTS:
            is_name = expression.kind == _Expression.NamedValue
            return (expression.symbol, _ones(expression.type.bitstreamWidth)) if is_name else (None, None)
        variable, outer = self._place(expression.value)
        offset = self._offset(expression) if outer and variable in self.statics else None
        if outer is None or offset is None:
            return variable, None
        lowest = (outer & -outer).bit_length() - 1
        return variable, outer & _ones(expression.type.bitstreamWidth) << lowest + offset

    def _offset(self, select: Node) -> int | None:
        """Of a select's lowest bit in what it selects from."""
        whole = select.value.type
        if select.kind == _Expression.MemberAccess:
            if whole.isIntegral:
                return int(select.member.bitOffset)
            fields = (field for field in whole.canonicalType if field.kind == _Symbol.Field)
            return sum(field.type.bitstreamWidth for field in fields if field.fieldIndex < select.member.fieldIndex)
        if not whole.hasFixedRange:
            return None
        if select.kind == _Expression.ElementSelect:
            first = last = self._number(select.selector)
        else:
            first, last = self._number(select.left), self._number(select.right)
            if first is not None and last is not None and select.selectionKind.name != "Simple":
                last = first + last - 1 if select.selectionKind.name == "IndexedUp" else first - last + 1
        bounds = whole.fixedRange
        if first is None or last is None or not bounds.lower <= min(first, last) <= max(first, last) <= bounds.upper:
            return None
        return int(min(abs(first - bounds.right), abs(last - bounds.right)) * whole.bitstreamWidth // bounds.width)

    def _is_full(self, case: Node) -> bool:
        """Whether the labels cover every two-state value."""
        subject = case.expr
        while subject.kind == _Expression.Conversion and subject.isImplicit:
            subject = subject.operand
        width, wild = subject.type.bitWidth, {"WildcardXOrZ": "xz", "WildcardJustZ": "z"}.get(case.condition.name, "")
        if width > _WIDEST_FULL_CASE or (case.expr.type.isSigned and case.expr.type.bitWidth > width):
            return False
        covered: set[tuple[str, ...]] = set()
        for value in (self._value(label) for item in case.items for label in item.expressions):
            digits = [str(value[index]) for index in range(getattr(value, "bitWidth", 0))]
            if digits and set(digits[width:]) <= {"0", *wild} and set(digits) <= {"0", "1", *wild}:
                covered.update(itertools.product(*("01" if digit in wild else digit for digit in digits[:width])))
        return bool(len(covered) == 1 << width)

    def _value(self, expression: Node) -> Any:
        return expression.eval(self._context).value

    def _number(self, expression: Node) -> int | None:
        if nodes(expression, _Expression.Assignment):  # evaluating it could move a loop's counter
            return None
        value = self._value(expression)
        return int(value) if hasattr(value, "bitWidth") and not is_unknown(value) else None


class _RoutineFlow(_Flow):
    def __init__(self, routine: Node) -> None:
        self.retained: Node | None = None
        self._routine = routine
        self._outputs = [argument for argument in routine.arguments if argument.direction.name == "Out"]
        super().__init__(routine, [*nodes(routine, _Symbol.Variable), *self._outputs])

    def leave(self, assigned: _Assigned, has_result: bool) -> None:
        for variable in (*self._outputs, *(() if has_result else (self._routine.returnValVar,))):
            self._use(None, variable, _ALL, assigned)

    def _use(self, read: Node, variable: Node, mask: int, assigned: _Assigned) -> None:
        if _unset(variable, mask, assigned):
            self.retained = self.retained or variable


class _BlockFlow(_Flow):
    """Beside each variable, `(variable, _UNREAD)` has a mask of the bits whose old value has surely not been read."""

    def __init__(self, block: Node, statement: Node) -> None:
        self.early: Node | None = None
        self._reads: dict[Node, dict[int, Node]] = {}
        """For each variable, the reads of its old value, by mask."""
        self._targets: list[tuple[Node, int]] = []
        """Of the current assignment. To read these is to hold them, as in `q = enable ? d : q`, which is modelled."""
        access = Access(statement)
        names = (names[0] for key, names in access.blocking.items() if key in access.reads)
        super().__init__(block, (name.symbol for name in names if name.symbol.kind == _Symbol.Variable))

    def _use(self, read: Node, variable: Node, mask: int, assigned: _Assigned) -> None:
        for target, held in self._targets:
            if target == variable:
                mask &= ~held
        if assigned and (old := _unset(variable, mask, assigned)):
            assigned[variable, _UNREAD] &= ~old
            self._reads.setdefault(variable, {}).setdefault(old, read)

    def _call(self, call: Node, assigned: _Assigned) -> None:
        access = Access(call.subroutine.body)
        for key in sorted(access.inputs):
            self._use(access.reads[key][0], access.reads[key][0].symbol, _ALL, assigned)

    def _execute(self, expression: Node, assigned: _Assigned) -> _Assigned:
        if assigned is None or expression.kind != _Expression.Assignment or expression.isNonBlocking:
            return super()._execute(expression, assigned)
        left = expression.left
        places = map(self._place, left.operands if left.kind == _Expression.Concatenation else [left])
        self._targets = [(variable, _ALL if mask is None else mask) for variable, mask in places]
        after = super()._execute(expression, assigned)
        for variable, mask in self._targets:
            if self.early is None and (stale := mask & ~assigned.get((variable, _UNREAD), _ALL)):
                self.early = next(read for old, read in self._reads[variable].items() if old & stale)
        self._targets = []
        return after


def _unset(variable: Node, mask: int, assigned: _Assigned) -> int:
    """The bits of `mask` that may not be set yet."""
    if not assigned or variable not in assigned:
        return 0
    return mask & ~assigned[variable] & _ones(variable.type.bitstreamWidth)


def _ones(width: int) -> int:
    return (1 << width) - 1


def _common(branches: Iterable[_Assigned]) -> _Assigned:
    common = None
    for branch in branches:
        if branch is not None:
            common = {variable: mask & (common or branch)[variable] for variable, mask in branch.items()}
    return common
