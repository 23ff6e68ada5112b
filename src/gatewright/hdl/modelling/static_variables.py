"""Definite assignment in a function or task. A static variable that may be read first holds the last call's value."""

import itertools
from collections.abc import Iterable
from typing import Any

from pyslang import ast

from ..hierarchy import SELECTS
from ..parsing import Node, nodes
from .execution import SKIP, is_unknown

_Expression, _Statement, _Symbol = ast.ExpressionKind, ast.StatementKind, ast.SymbolKind
_Assigned = dict[Node, int] | None
"""For each static variable, a mask of the bits that are surely set in this call. None where no run arrives."""
_MOST_ITERATIONS = 4096
_WIDEST_FULL_CASE = 10
_ALL = -1


def retained_variable(routine: Node) -> Node | None:
    """A static variable of the routine whose value from an earlier call may be used."""
    flow = _Flow(routine)
    if flow.statics:
        flow.leave(flow.run(routine.body, dict.fromkeys(flow.statics, 0)), has_result=False)
    return flow.retained


class _Flow:
    def __init__(self, routine: Node) -> None:
        self.retained: Node | None = None
        self._routine, self._context = routine, ast.EvalContext(routine)
        self._context.pushEmptyFrame()
        self._outputs = [argument for argument in routine.arguments if argument.direction.name == "Out"]
        declared = [*nodes(routine, _Symbol.Variable), *self._outputs]
        self.statics = [variable for variable in declared if variable.lifetime.name == "Static"]

    def leave(self, assigned: _Assigned, has_result: bool) -> None:
        for variable in (*self._outputs, *(() if has_result else (self._routine.returnValVar,))):
            self._require(variable, _ALL, assigned)

    def run(self, statement: Node, assigned: _Assigned) -> _Assigned:
        if statement is None or assigned is None:
            return assigned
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
                arms = [item.stmt for item in statement.items]
                arms += [statement.defaultCase] if statement.defaultCase or not self._is_full(statement) else []
                return _common(self.run(arm, assigned) for arm in arms)
            case _Statement.ForLoop:
                return self._for_loop(statement, assigned)
            case _Statement.WhileLoop | _Statement.RepeatLoop | _Statement.ForeachLoop:
                self._read(getattr(statement, "cond", None) or getattr(statement, "count", None), assigned)
                self.run(statement.body, assigned)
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

    def _for_loop(self, loop: Node, assigned: _Assigned) -> _Assigned:
        """Unrolled if its bounds are constant, so that it can set a vector bit by bit."""
        starts = [(variable, variable.initializer) for variable in loop.loopVars]
        for start in loop.initializers:
            assigned = self._execute(start, assigned)
            if start.kind == _Expression.Assignment and start.left.kind == _Expression.NamedValue:
                starts.append((start.left.symbol, start.right))
        counters = [variable for variable, _ in starts]
        is_counted = not nodes(loop.body, _Statement.Break, _Statement.Continue) and not any(
            self._place(change.left if change.kind == _Expression.Assignment else change.operand)[0] in counters
            for change in nodes(loop.body, _Expression.Assignment, _Expression.UnaryOp)
            if change.kind == _Expression.Assignment or "crement" in change.op.name
        )
        values = [value and value.eval(self._context) for _, value in starts]
        if is_counted and loop.stopExpr and all(values):
            for variable, value in zip(counters, values, strict=True):
                self._context.createLocal(variable, value)
            for _ in range(_MOST_ITERATIONS):
                if not self._number(loop.stopExpr):
                    break
                assigned = self.run(loop.body, assigned)
                if not all(step.eval(self._context) for step in loop.steps):
                    is_counted = False
                    break
            is_counted = is_counted and self._number(loop.stopExpr) == 0
            for variable in counters:
                self._context.deleteLocal(variable)
            if is_counted:
                return assigned
        self._read(loop.stopExpr, assigned)
        inside = self.run(loop.body, assigned)
        for step in loop.steps:
            self._execute(step, inside)
        return assigned

    def _execute(self, expression: Node, assigned: _Assigned) -> _Assigned:
        if assigned is not None and expression.kind == _Expression.Call and not expression.isSystemCall:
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
            self._require(variable, _ALL if mask is None else mask, assigned)
            self._read_indices(expression, assigned)
            return SKIP

        def call(expression: Node) -> Node:  # `$bits(v)` does not read `v`
            return SKIP if expression.isSystemCall and self._number(expression) is not None else None

        if root is not None and assigned is not None:
            root.visit(lookup_table={**dict.fromkeys((_Expression.NamedValue, *SELECTS), use), _Expression.Call: call})

    def _read_indices(self, expression: Node, assigned: _Assigned) -> None:
        while expression.kind in SELECTS:
            for field in ("selector", "left", "right"):
                self._read(getattr(expression, field, None), assigned)
            expression = expression.value

    def _require(self, variable: Node, mask: int, assigned: _Assigned) -> None:
        if assigned and variable in assigned and mask & ~assigned[variable] & _ones(variable.type.bitstreamWidth):
            self.retained = self.retained or variable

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
            return int(select.member.bitOffset) if whole.isIntegral else None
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


def _ones(width: int) -> int:
    return (1 << width) - 1


def _common(branches: Iterable[_Assigned]) -> _Assigned:
    common = None
    for branch in branches:
        if branch is not None:
            common = {variable: mask & (common or branch)[variable] for variable, mask in branch.items()}
    return common
