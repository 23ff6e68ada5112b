"""Building `Expr` trees from slang's syntax. What a macro supplies is one opaque expression."""

import operator
from collections.abc import Callable

from pyslang import syntax
from pyslang.parsing import Token
from pyslang.syntax import SyntaxKind as Kind

from ..parsing import Node, Parsed
from .number import number
from .symbols import Unit
from .tree import COMPARISONS, PRECEDENCE, SHIFTS, Expr, Shape, Span

_NUMBERS = (Kind.IntegerLiteralExpression, Kind.IntegerVectorExpression, Kind.UnbasedUnsizedLiteralExpression)
_WRAPPERS = (Kind.SimplePropertyExpr, Kind.SimpleSequenceExpr, Kind.TimingControlExpression, Kind.OrderedArgument)
_FOLD: dict[str, Callable[[int, int], int]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Unreadable(Exception):
    """A node does not lie in the file that is being read."""


def items(separated: Node) -> list[Node]:
    return [item for item in separated if not isinstance(item, Token)]


class ExpressionReader:
    def __init__(self, parsed: Parsed, unit: Unit, buffer: Node, text: str) -> None:
        self.unit, self.text = unit, text
        self._manager, self._buffer = parsed.manager, buffer

    def span(self, node: Node) -> Span:
        """The bytes of a node or token, with the whole use of any macro at either end."""
        whole = node.range if isinstance(node, Token) else node.sourceRange
        start, end = whole.start, whole.end
        while start.buffer != self._buffer and self._manager.isMacroLoc(start):
            start = self._manager.getExpansionRange(start).start
        while end.buffer != self._buffer and self._manager.isMacroLoc(end):
            end = self._manager.getExpansionRange(end).end
        if start.buffer != self._buffer or end.buffer != self._buffer:
            raise Unreadable
        return start.offset, end.offset

    def is_written(self, token: Node) -> bool:
        return bool(token.location.buffer == self._buffer)

    def expr(self, node: Node) -> Expr:
        while node.kind in _WRAPPERS:
            node = node.expr
        start, end = self.span(node)
        made = Expr(Shape.OPAQUE, start, end, self.text[start:end])
        kind = node.kind
        if kind in _NUMBERS:
            if found := number(made.text):
                made.shape, made.width, made.value = Shape.NUMBER, found.size, found.value
        elif kind in (Kind.IdentifierName, Kind.IdentifierSelectName) and self.is_written(node.identifier):
            made = self._name(node.identifier)
            for select in node.selectors if kind == Kind.IdentifierSelectName else ():
                made = self._select(made, select)
        elif kind == Kind.ElementSelectExpression:
            made = self._select(self.expr(node.left), node.select)
        elif isinstance(node, syntax.BinaryExpressionSyntax):
            if self.is_written(node.operatorToken) and node.operatorToken.rawText in PRECEDENCE:
                self._binary(made, node)
        elif isinstance(node, syntax.PrefixUnaryExpressionSyntax) and self.is_written(node.operatorToken):
            made.shape, made.op, made.at = Shape.UNARY, node.operatorToken.rawText, start
            made.parts = (self.expr(node.operand),)
            made.width = made.parts[0].width if made.op in ("~", "-", "+") else 1
        elif kind == Kind.ConditionalExpression and self.is_written(node.question):
            made.parts = (self.expr(node.predicate.conditions[0].expr), self.expr(node.left), self.expr(node.right))
            made.shape, made.width = Shape.CONDITIONAL, max(part.width for part in made.parts[1:])
        elif kind == Kind.ParenthesizedExpression and self.is_written(node.openParen):
            inner = self.expr(node.expression)
            made.shape, made.parts, made.width, made.value = Shape.PARENS, (inner,), inner.width, inner.value
        elif kind == Kind.ConcatenationExpression and self.is_written(node.openBrace):
            made.shape, made.parts = Shape.CONCAT, tuple(map(self.expr, items(node.expressions)))
            made.width = sum(part.width for part in made.parts) if all(part.width for part in made.parts) else 0
        elif kind == Kind.MultipleConcatenationExpression and self.is_written(node.openBrace):
            made.shape, made.parts = Shape.REPLICATE, (self.expr(node.expression), self.expr(node.concatenation))
            made.width = max(made.parts[0].value or 0, 0) * made.parts[1].width
        elif kind == Kind.InvocationExpression and node.arguments and self.is_written(node.arguments.openParen):
            self._call(made, node)
        elif kind == Kind.CastExpression and self.is_written(node.apostrophe):
            made.shape, made.parts = Shape.CALL, (self.expr(node.right.expression),)
        elif kind == Kind.ScopedName:
            made.signal = self.unit.signals.get(node.getFirstToken().valueText)
        return made

    def _name(self, token: Node) -> Expr:
        start, end = self.span(token)
        made = Expr(Shape.NAME, start, end, self.text[start:end])
        if signal := self.unit.find(token.valueText):
            made.signal, made.width, made.value = signal, 0 if signal.is_array else signal.width, signal.value
        if made.text.startswith("\\"):  # it needs the space after it, wherever it is moved
            made.end += 1
            made.text += self.text[end]
        return made

    def _select(self, base: Expr, select: Node) -> Expr:
        end, selector, signal = self.span(select)[1], select.selector, base.signal
        made = Expr(Shape.OPAQUE, base.start, end, self.text[base.start : end], signal=signal)
        if selector is None or not self.is_written(select.openBracket):
            return made
        element = 1
        if signal and base.shape == Shape.NAME and signal.bounds:
            element = signal.width if signal.is_array else signal.width // (abs(operator.sub(*signal.bounds)) + 1)
        if selector.kind == Kind.BitSelect:
            made.shape, made.parts, made.width = Shape.INDEX, (base, self.expr(selector.expr)), element
            return made
        left, right = self.expr(selector.left), self.expr(selector.right)
        made.shape, made.parts = Shape.RANGE, (base, left, right)
        made.op, made.at = selector.range.rawText, self.span(selector.range)[0]
        if made.op != ":":
            made.width = element * max(right.value or 0, 0)
        elif left.value is not None and right.value is not None:
            made.width = element * (abs(left.value - right.value) + 1)
        return made

    def _binary(self, made: Expr, node: Node) -> None:
        left, right = made.parts = self.expr(node.left), self.expr(node.right)
        made.shape, made.op, made.at = Shape.BINARY, node.operatorToken.rawText, node.operatorToken.location.offset
        if made.op in COMPARISONS or made.op in ("&&", "||"):
            made.width = 1
        else:
            made.width = left.width if made.op in SHIFTS else max(left.width, right.width)
        if made.op in _FOLD and left.value is not None and right.value is not None:
            made.value = _FOLD[made.op](left.value, right.value)

    def _call(self, made: Expr, node: Node) -> None:
        name = node.left.getFirstToken().rawText
        arguments = tuple(
            self.expr(argument) for argument in items(node.arguments.parameters) if argument.kind in _WRAPPERS
        )
        if name == "$bits" and arguments:
            made.value = arguments[0].width or None
        elif name in ("$signed", "$unsigned", "$clog2") or not name.startswith("$"):
            made.shape, made.op, made.parts = Shape.CALL, name, arguments
            if name == "$clog2" and arguments and arguments[0].value:
                made.value = (arguments[0].value - 1).bit_length()
            elif name.endswith("signed") and arguments:
                made.width = arguments[0].width
