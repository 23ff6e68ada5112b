"""Reading sequences and properties from slang's elaborated tree, each operator by its definition in the standard."""

import functools

from pyslang import ast
from pyslang.syntax import SyntaxKind as Syntax

from ..parsing import Node
from . import terms
from .expressions import ExpressionReader
from .functions import equals_any
from .refusals import UnsupportedError
from .terms import (
    ANY_STEP,
    ONE,
    Assignment,
    Boolean,
    Clock,
    Concatenation,
    Conjunction,
    Expression,
    Implication,
    Intersection,
    Local,
    Matches,
    Negation,
    Property,
    Repetition,
    Sequence,
    Union,
    disjunction,
    followed_by,
)

_Kind = ast.AssertionExprKind
_PARENTHESES = (Syntax.ParenthesizedSequenceExpr, Syntax.ParenthesizedPropertyExpr)
_SEQUENCE_OPERATORS = ("And", "Or", "Intersect", "Throughout", "Within")
_ANY_TIME = Repetition(ANY_STEP, 0, None)


class PropertyReader:
    """For one instance of one assertion. With `strong`, as in a `cover`, a sequence must come to its end."""

    def __init__(self, scope: Node, strong: bool) -> None:
        self.values = ExpressionReader(scope, self._instance)
        self.disable: Expression | None = None
        self._strong = strong

    def property(self, node: Node, clock: Clock | None, is_whole: bool = False) -> Property:
        """`is_whole` says that no operator is around it, as `disable iff` needs."""
        if self._is_sequence(node):
            return Matches(self.sequence(node, clock), self._strong)
        match node.kind:
            case _Kind.Clocking:
                return self.property(node.expr, self.values.clock(node.clocking), is_whole)
            case _Kind.DisableIff if is_whole and self.disable is None:
                self.disable = self.values.read(node.condition, clock)
                return self.property(node.expr, clock, is_whole)
            case _Kind.Simple:
                body = self.property(self._body(node.expr), clock, is_whole)
                start = self._initialised(node.expr, body)
                return Implication(start, body) if start else body
            case _Kind.StrongWeak:
                return Matches(self.sequence(node.expr, clock), node.strength.name == "Strong")
            case _Kind.Unary:
                return self._unary(node, clock)
            case _Kind.Binary:
                return self._binary(node, clock)
            case _Kind.Conditional:
                return self._choice([(self.values.read(node.condition, clock), node.ifExpr)], node.elseExpr, clock)
            case _Kind.Case:
                arms = [(equals_any(self.values, node.expr, item.expressions, clock), item.body) for item in node.items]
                return self._choice(arms, node.defaultCase, clock)
        raise UnsupportedError("`accept_on` or `reject_on`" if node.kind == _Kind.Abort else "a nested `disable iff`")

    def _is_sequence(self, node: Node) -> bool:
        match node.kind:
            case _Kind.Simple if node.expr.kind == ast.ExpressionKind.AssertionInstance:
                return not node.expr.isRecursiveProperty and self._is_sequence(node.expr.body)
            case _Kind.Clocking:
                return self._is_sequence(node.expr)
            case _Kind.Binary:
                return node.op.name in _SEQUENCE_OPERATORS and all(map(self._is_sequence, (node.left, node.right)))
        return node.kind in (_Kind.Simple, _Kind.SequenceConcat, _Kind.SequenceWithMatch, _Kind.FirstMatch)

    def _choice(self, arms: list[tuple[Expression, Node]], otherwise: Node, clock: Clock | None) -> Property:
        (condition, body), *rest = arms
        taken = Implication(_at(condition, clock), self.property(body, clock))
        if not rest and not otherwise:
            return taken
        other = self._choice(rest, otherwise, clock) if rest else self.property(otherwise, clock)
        return Conjunction(taken, Implication(_at(terms.is_not_true(condition), clock), other))

    def _unary(self, node: Node, clock: Clock | None) -> Property:
        body, operator = self.property(node.expr, clock), node.op.name
        if operator == "Not":
            return Negation(body)
        least, most = (1, 1) if operator.endswith("NextTime") else (0, None)
        if node.range:
            least, most = node.range.min, node.range.min if operator.endswith("NextTime") else node.range.max
        tick = _at(ONE, clock or leading_clock(body))
        window = Repetition(tick, least + 1, None if most is None else most + 1)
        if operator in ("NextTime", "Always"):
            return Implication(window, body)
        if operator in ("SNextTime", "SEventually"):
            return followed_by(window, body)
        lasts = Matches(Repetition(tick, window.most or 1, window.most), strong=True)
        if operator == "SAlways":
            return Conjunction(Implication(window, body), lasts)
        return disjunction(followed_by(window, body), Negation(lasts))

    def _binary(self, node: Node, clock: Clock | None) -> Property:
        operator = node.op.name
        if operator.endswith(("Implication", "FollowedBy")):
            first = self.sequence(node.left, clock)
            then = self.property(node.right, self._clock_after(node.left, clock) or _clocks(first)[-1])
            if operator.startswith("NonOverlapped"):
                first = Concatenation(first, ANY_STEP if len(_clocks(first, then)) > 1 else _at(ONE, _clocks(first)[0]))
            return Implication(first, then) if operator.endswith("Implication") else followed_by(first, then)
        left, right = self.property(node.left, clock), self.property(node.right, clock)
        match operator:
            case "And":
                return Conjunction(left, right)
            case "Or":
                return disjunction(left, right)
            case "Implies":
                return disjunction(Negation(left), right)
            case "Iff":
                return disjunction(Conjunction(left, right), Conjunction(Negation(left), Negation(right)))
        release = Conjunction(left, right) if operator.endswith("With") else right
        return terms.Until(left, release, clock or leading_clock(left), strong=operator.startswith("S"))

    def _clock_after(self, node: Node, clock: Clock | None) -> Clock | None:
        """A clock flows on to the right, but not out of parentheses or of a named sequence."""
        syntax = node.syntax
        while syntax and syntax.kind == Syntax.SimplePropertyExpr:
            syntax = syntax.expr
        if syntax and syntax.kind in _PARENTHESES:
            return clock
        if node.kind == _Kind.Clocking:
            return self._clock_after(node.expr, self.values.clock(node.clocking))
        for element in node.elements if node.kind == _Kind.SequenceConcat else ():
            clock = self._clock_after(element.sequence, clock)
        return clock

    def sequence(self, node: Node, clock: Clock | None) -> Sequence:
        match node.kind:
            case _Kind.Clocking:
                return self.sequence(node.expr, self.values.clock(node.clocking))
            case _Kind.Simple if node.expr.kind == ast.ExpressionKind.AssertionInstance:
                return _repeated(self._instance(node.expr, clock), node.repetition)
            case _Kind.Simple:
                return _repeated(_at(self.values.read(node.expr, clock), clock), node.repetition)
            case _Kind.SequenceWithMatch:
                return _repeated(self._assigning(self.sequence(node.expr, clock), node.matchItems), node.repetition)
            case _Kind.FirstMatch:
                body = self.sequence(node.seq, clock)
                if _assigned(body):
                    raise UnsupportedError("an assignment to a local variable inside `first_match`")
                return self._assigning(terms.FirstMatch(frozenset([body])), node.matchItems)
            case _Kind.SequenceConcat:
                return self._concatenation(node, clock)
            case _Kind.Binary if node.op.name in _SEQUENCE_OPERATORS:
                return _combined(node.op.name, self.sequence(node.left, clock), self.sequence(node.right, clock))
        raise UnsupportedError("a property where a sequence must be")

    def _concatenation(self, node: Node, clock: Clock | None) -> Sequence:
        found: Sequence | None = None
        for element in node.elements:
            least, most = element.delay.min, element.delay.max
            clock = clock or (_clocks(found)[-1] if found else None)
            part = self.sequence(element.sequence, clock)
            tick = _at(ONE, clock or leading_clock(part))
            if found is None:
                found = part if most == 0 else Concatenation(Repetition(tick, least, most), part)
            else:
                ways = [Concatenation(found, part, overlaps=True)] if least == 0 else []
                if most != 0:
                    gap = Repetition(tick, max(0, least - 1), None if most is None else most - 1)
                    ways.append(Concatenation(found, part if most == 1 else Concatenation(gap, part)))
                found = Union(tuple(ways)) if ways[1:] else ways[0]
            clock = self._clock_after(element.sequence, clock)
        assert found
        return found

    def _body(self, instance: Node) -> Node:
        if instance.isRecursiveProperty:
            raise UnsupportedError("a recursive property")
        if any(port.isLocalVar for port in getattr(instance.symbol, "ports", ())):
            raise UnsupportedError("a `local` argument")
        self.values.depend_on(instance.symbol.syntax)
        return instance.body

    def _instance(self, instance: Node, clock: Clock | None) -> Sequence:
        body = self.sequence(self._body(instance), clock)
        start = self._initialised(instance, body)
        if start and terms.can_be_empty(body):
            raise UnsupportedError("an initial value for a local variable of a sequence that can be empty")
        return Concatenation(start, body, overlaps=True) if start else body

    def _initialised(self, instance: Node, body: Sequence | Property) -> Sequence | None:
        """A tick at which an instance's local variables get their initial values, if any has one."""
        start: Sequence | None = None
        for variable in instance.localVars:
            if variable.initializer:
                clock = leading_clock(body)
                value = self.values.read(variable.initializer, clock)
                start = Assignment(start or _at(ONE, clock), self.values.local(variable), value)
        return start

    def _assigning(self, body: Sequence, items: list[Node]) -> Sequence:
        for item in items:
            variable, value = self.values.assignment(item, _clocks(body)[-1])
            body = Assignment(body, self.values.local(variable), value)
        return body


def _at(condition: Expression, clock: Clock | None) -> Boolean:
    if clock is None:
        raise UnsupportedError("a property with no clock")
    return Boolean(condition, clock)


def _clocks(*roots: terms.Term) -> list[Clock]:
    booleans = (part for part in terms.parts(*roots) if isinstance(part, Boolean))
    return list(dict.fromkeys(boolean.clock for boolean in booleans if boolean.clock != terms.EVERY_STEP))


def leading_clock(term: Sequence | Property) -> Clock:
    return _clocks(term)[0]


def _assigned(sequence: Sequence) -> set[Local]:
    return {part.target for part in terms.parts(sequence) if isinstance(part, Assignment)}


def _repeated(body: Sequence, repetition: Node) -> Sequence:
    if not repetition:
        return body
    least, most = repetition.range.min, repetition.range.max
    if repetition.kind.name == "Consecutive":
        return Repetition(body, least, most)
    if not isinstance(body, Boolean):
        raise UnsupportedError("`[->n]` or `[=n]` on a sequence")
    waiting = Repetition(Boolean(terms.Operation(1, "LogicalNot", (body.condition,)), body.clock), 0, None)
    hits = Repetition(Concatenation(waiting, body), least, most)
    return hits if repetition.kind.name == "GoTo" else Concatenation(hits, waiting)


def _combined(operator: str, left: Sequence, right: Sequence) -> Sequence:
    if operator == "Or":
        return Union((left, right))
    if _assigned(left) & set(terms.parts(right)) or _assigned(right) & set(terms.parts(left)):
        raise UnsupportedError(f"a local variable that one side of `{operator.lower()}` sets and the other uses")
    clocks = _clocks(left, right)
    rest = _ANY_TIME if clocks[1:] else Repetition(_at(ONE, clocks[0]), 0, None)
    match operator:
        case "And":
            left_first, right_first = Concatenation(left, rest), Concatenation(right, rest)
            return Union((Intersection(left_first, right), Intersection(left, right_first)))
        case "Throughout":
            return Intersection(Repetition(left, 0, None), right)
        case "Within":
            return Intersection(functools.reduce(Concatenation, (rest, left, rest)), right)
    return Intersection(left, right)
