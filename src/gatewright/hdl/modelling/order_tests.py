"""Keeps the X of `<`, `<=`, `>` and `>=`. Yosys folds a test that constant bits decide, as in `v < 0`, even of X."""

import operator

from pyslang import ast

from ..design import Design
from ..hierarchy import NAMES, SELECTS, targets
from ..parsing import Node, nodes
from ..rewriter import Rewriter
from .blocking_races import Access
from .constructs import unmodelled
from .execution import SKIP, evaluator, is_unknown, walk

_Expression, _Statement, _Symbol = ast.ExpressionKind, ast.StatementKind, ast.SymbolKind
_ORDERS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}


def with_guarded_order_tests(design: Design) -> Design:
    """A sealed design in which each test that Yosys may fold first asks whether an operand is X. Lines are kept."""
    rewriter, guards = Rewriter(design), {}
    tests = _OrderTests(design)
    for test in tests.foldable():
        if Access(test).writes:
            raise unmodelled(design, test.sourceRange.start, "a side effect in this comparison")
        operands = (test.left, test.right)
        left, right = (f"({' '.join(rewriter.text(operand).split())} )" for operand in operands)
        # A difference gives computed operands the width that they have in the test.
        probe = f"{{{left}, {right}}}" if all(map(_is_sized_name, operands)) else f"({left} - {right})"
        guards[rewriter.span(test)] = f"((^{probe}) === 1'bx ? 1'bx : ("
    for subject, bound in tests.bounds:  # a bound that is X with its subject is no constant, so nothing is folded
        if Access(subject).writes:
            raise unmodelled(design, subject.sourceRange.start, "a side effect in this comparison")
        guards[rewriter.span(bound)] = f"((^({' '.join(rewriter.text(subject).split())} )) === 1'bx ? 1'sbx : ("
    for path, _, end in guards:
        rewriter.put(path, end, end, "))")
    for (path, start, _), guard in guards.items():  # the outer ones come first
        rewriter.put(path, start, start, guard)
    return rewriter.applied() if guards else design


class _OrderTests:
    def __init__(self, design: Design) -> None:
        self._constant = evaluator(design)
        self.bounds: list[tuple[Node, Node]] = []
        """The subject and the bound of each half of an `inside` range that Yosys may fold."""
        self._tests: list[tuple[Node, set[Node]]] = []
        self._temporaries: set[Node] = set()
        """What the current block sets with `=`. Yosys follows constants through these."""
        self._loop_ends: set[Node] = set()
        """Yosys must fold these, to unroll their loops."""
        handlers = {
            _Symbol.ProceduralBlock: self._process,
            _Statement.ForLoop: lambda loop: self._loop_ends.add(loop.stopExpr),
            _Statement.Case: lambda case: self._ranges(case.expr, [e for item in case.items for e in item.expressions]),
            _Expression.Inside: lambda inside: self._ranges(inside.left, inside.rangeList),
            _Expression.BinaryOp: self._operation,
            _Expression.Call: self._call,
        }
        walk(design, handlers)

    def foldable(self) -> list[Node]:
        return [test for test, own in self._tests if self._may_be_folded(test.op.name, (test.left, test.right), own)]

    def _process(self, block: Node) -> None:
        assignments = (node for node in nodes(block.body, _Expression.Assignment) if not node.isNonBlocking)
        self._temporaries = {name.symbol for assignment in assignments for name in targets(assignment)}

    def _call(self, call: Node) -> Node:
        is_evaluated = not call.type.isVoid and self._constant(call) is not None
        return SKIP if is_evaluated or (call.isSystemCall and call.type.isVoid) else None

    def _operation(self, test: Node) -> None:
        if test.op.name in _ORDERS and test.left.type.isIntegral:
            signals = (name for name in self._variables(test) if not _is_temporary(name.symbol, self._temporaries))
            if test not in self._loop_ends or any(signals):
                self._tests.append((test, self._temporaries))

    def _variables(self, *expressions: Node) -> list[Node]:
        return [name for part in expressions for name in nodes(part, *NAMES) if self._constant(name) is None]

    def _may_be_folded(self, order: str, operands: tuple[Node, Node], temporaries: set[Node]) -> bool:
        names = self._variables(*operands)
        if not any(name.type.isFourState for name in names):
            return False
        if any(_is_temporary(name.symbol, temporaries) for name in names):
            return True
        if any(self._constant(operand) is None and not _is_sized_name(operand) for operand in operands):
            return True  # some of its bits may be constant
        return len(self._results(order, *operands)) == 1

    def _results(self, order: str, left: Node, right: Node) -> set[bool]:
        return {_ORDERS[order](first, second) for first in self._extremes(left) for second in self._extremes(right)}

    def _extremes(self, operand: Node) -> tuple[int, int]:
        value = self._constant(operand)
        if hasattr(value, "bitWidth") and not is_unknown(value):
            return int(value), int(value)
        inner = unconverted(operand).type
        count = 1 << inner.bitWidth
        return (-count // 2, count // 2 - 1) if inner.isSigned and operand.type.isSigned else (0, count - 1)

    def _ranges(self, subject: Node, items: list[Node]) -> None:
        """A range is two order tests."""
        for item in (item for item in items if item.kind == _Expression.ValueRange):
            for order, bound in (("GreaterThanEqual", item.left), ("LessThanEqual", item.right)):
                if bound.type.isIntegral and self._may_be_folded(order, (subject, bound), self._temporaries):
                    self.bounds.append((subject, bound))


def _is_temporary(symbol: Node, temporaries: set[Node]) -> bool:
    """Whether the current block sets it with `=`, or it is declared in a routine or a block."""
    is_local = symbol.kind in (_Symbol.FormalArgument, _Symbol.Iterator) or symbol.parentScope.isProceduralContext
    return bool(is_local or symbol in temporaries)


def _is_sized_name(operand: Node) -> bool:
    inner = unconverted(operand)
    if inner.kind == _Expression.Call and inner.subroutineName in ("$signed", "$unsigned"):
        inner = inner.arguments[0]
    return inner.kind in (*NAMES, *SELECTS)


def unconverted(expression: Node) -> Node:
    while expression.kind == _Expression.Conversion and expression.isImplicit:
        expression = expression.operand
    return expression
