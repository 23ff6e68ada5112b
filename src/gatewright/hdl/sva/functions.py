"""Inlining a function that a property calls: its statements are run on expressions, and its loops are unrolled."""

from collections.abc import Iterator
from typing import Protocol

from pyslang import ast

from ..parsing import Node
from .refusals import UnsupportedError
from .terms import ONE, Clock, Constant, Expression, Operation, is_not_true

_Kind = ast.StatementKind
_MAX_ITERATIONS = 1024


class Reader(Protocol):
    variables: dict[Node, Expression]
    scope: Node

    def read(self, node: Node, clock: Clock | None) -> Expression: ...
    def assignment(self, node: Node, clock: Clock | None) -> tuple[Node, Expression]: ...
    def inside(self, left: Node, members: list[Node], clock: Clock | None) -> Expression: ...
    def unset(self, kind: Node) -> Constant: ...
    def literal(self, value: Node) -> Constant: ...


def condition_of(choice: Node) -> Node:
    """Of an `if` or a `?:`."""
    if len(choice.conditions) != 1 or choice.conditions[0].pattern:
        raise UnsupportedError("pattern matching")
    return choice.conditions[0].expr


def both(left: Expression, right: Expression) -> Expression:
    return right if left == ONE else Operation(1, "LogicalAnd", (left, right))


def arms(reader: Reader, choice: Node, clock: Clock | None) -> list[tuple[Expression, Node]]:
    """Each statement of an `if` or a `case`, after the condition on which it runs. No condition is ever X."""
    if choice.kind == _Kind.Conditional:
        tests, otherwise = [(reader.read(condition_of(choice), clock), choice.ifTrue)], choice.ifFalse
    else:
        tests, otherwise = [], choice.defaultCase
        for item in choice.items:
            if choice.condition.name == "Inside":
                tests.append((reader.inside(choice.expr, item.expressions, clock), item.stmt))
            elif choice.condition.name == "Normal":
                tests.append((equals_any(reader, choice.expr, item.expressions, clock), item.stmt))
            else:
                raise UnsupportedError("`casez` or `casex` here")
    found = []
    remaining: Expression = ONE
    for test, statement in tests:
        missed = is_not_true(test)
        found.append((both(remaining, is_not_true(missed)), statement))
        remaining = both(remaining, missed)
    return [*found, (remaining, otherwise)] if otherwise else found


def equals_any(reader: Reader, subject: Node, items: list[Node], clock: Clock | None) -> Expression:
    """As a `case` compares."""
    signed = (all(node.type.isSigned for node in (subject, *items)),) * 2
    value = reader.read(subject, clock)
    tests = tuple(Operation(1, "CaseEquality", (value, reader.read(item, clock)), signed) for item in items)
    return Operation(1, "BitwiseOr", (Operation(len(tests), "Concatenation", tests),))


def loop_context(reader: Reader) -> Node:
    """Where slang keeps the counters of nested loops."""
    context = ast.EvalContext(reader.scope)
    context.pushEmptyFrame()
    return context


def iterations(reader: Reader, loop: Node, context: Node, where: str) -> Iterator[None]:
    """Gives the reader the counters of each pass of a `for`. slang works them out, so only the header may set them."""
    starts = [(counter, counter.initializer) for counter in loop.loopVars]
    starts += [(start.left.symbol, start.right) for start in loop.initializers]
    for counter, start in starts:
        context.createLocal(counter, start.eval(context))
    for _ in range(_MAX_ITERATIONS):
        stop = loop.stopExpr.eval(context) if loop.stopExpr else None
        if not stop:
            break
        values = {counter: reader.literal(context.findLocal(counter).value) for counter, _ in starts}
        reader.variables |= values
        if not stop.isTrue():
            return
        yield
        if any(reader.variables[counter] != value for counter, value in values.items()):
            break
        if not all(step.eval(context) for step in loop.steps):
            break
    raise UnsupportedError(f"a loop {where} whose bounds are not constant")


class FunctionCall:
    def __init__(self, reader: Reader, clock: Clock | None) -> None:
        self._reader, self._clock = reader, clock
        self._running: Expression = ONE
        """Whether no `return` has been reached."""
        self._function: Node = None
        self._context = loop_context(reader)

    def result(self, call: Node) -> Expression:
        function, variables = call.subroutine, self._reader.variables
        self._function, outer = function, set(variables)
        if function.returnValVar is None or function.returnValVar in variables:
            raise UnsupportedError(f"the call of `{function.name}`, which is recursive or has no body")
        if any(argument.direction.name != "In" for argument in function.arguments):
            raise UnsupportedError(f"the call of `{function.name}`, which has an output")
        given = [self._reader.read(argument, self._clock) for argument in call.arguments]
        outer |= set(variables)
        variables |= dict(zip(function.arguments, given, strict=True))
        self._declare(function.returnValVar)
        for member in function:
            if member.kind == ast.SymbolKind.Variable and not member.initializer:
                self._declare(member)
        self._run(function.body, ONE)
        result = variables[function.returnValVar]
        for variable in set(variables) - outer:
            del variables[variable]
        return result

    def _declare(self, variable: Node) -> None:
        """A static variable keeps its value from call to call. Here it starts as X, whatever its type."""
        is_static = variable.lifetime.name == "Static"
        if variable.initializer and is_static:
            raise UnsupportedError(f"the static variable `{variable.name}` of a function")
        unset = self._reader.unset(variable.type)
        value = Constant(unset.width, "x" * unset.width) if is_static else unset
        initializer = variable.initializer
        self._reader.variables[variable] = self._reader.read(initializer, self._clock) if initializer else value

    def _set(self, variable: Node, value: Expression, guard: Expression) -> None:
        guard, old = both(self._running, guard), self._reader.variables[variable]
        self._reader.variables[variable] = (
            value if guard == ONE else Operation(old.width, "Conditional", (guard, value, old))
        )

    def _run(self, statement: Node, guard: Expression) -> None:
        match statement.kind:
            case _Kind.Block:
                self._run(statement.body, guard)
            case _Kind.List:
                for inner in statement.list:
                    self._run(inner, guard)
            case _Kind.VariableDeclaration:
                self._declare(statement.symbol)
            case _Kind.ExpressionStatement:
                self._set(*self._reader.assignment(statement.expr, self._clock), guard)
            case _Kind.Return:
                self._set(self._function.returnValVar, self._reader.read(statement.expr, self._clock), guard)
                self._running = both(self._running, is_not_true(guard))
            case _Kind.Conditional | _Kind.Case:
                for condition, inner in arms(self._reader, statement, self._clock):
                    self._run(inner, both(guard, condition))
            case _Kind.ForLoop:
                for _ in iterations(self._reader, statement, self._context, f"in `{self._function.name}`"):
                    self._run(statement.body, guard)
            case _Kind.Empty:
                pass
            case _:
                raise UnsupportedError(f"this kind of statement in `{self._function.name}` ({statement.kind.name})")
