"""Where X must stop or spread. Yosys lets it into two-state types, folds it out of operations, and buffers Z as Z."""

from collections import defaultdict

from pyslang import ast

from ..design import Design
from ..hierarchy import NAMES, SELECTS, targets
from ..parsing import Node, nodes
from ..rewriter import Rewriter
from ..sealing import RESERVED
from .constructs import clearing_package, unmodelled
from .execution import SKIP, evaluator, is_unknown, walk
from .order_tests import unconverted, with_guarded_order_tests

_PACKAGE = f"{RESERVED}two_state"
_MODULAR = ("Add", "Subtract", "Multiply", "BinaryAnd", "BinaryOr", "BinaryXor")
_Expression = ast.ExpressionKind
_Span = tuple[str, int, int]


def with_exact_unknowns(design: Design) -> Design:
    """A sealed design in which each such place is spelt out. Lines are kept."""
    design = with_guarded_order_tests(design)
    sites = _Sites(design)
    if not sites.wrappers and not sites.opaque:
        return design
    rewriter = sites.rewriter
    rewriter.put(design.sources[0].path, 0, 0, clearing_package(_PACKAGE, sites.widths))
    wrappers = [*sites.wrappers.items(), *((span, ("((", ") + 1'sb0)")) for span in sorted(sites.opaque))]
    wrappers.sort(key=lambda wrapper: (wrapper[0][1], -wrapper[0][2]))  # the outer ones first
    for (path, _, end), (_, after) in reversed(wrappers):
        rewriter.put(path, end, end, after)
    for (path, start, _), (before, _) in wrappers:
        rewriter.put(path, start, start, before)
    return rewriter.applied()


class _Sites:
    def __init__(self, design: Design) -> None:
        self.rewriter = Rewriter(design)
        self.widths: set[int] = set()
        self.wrappers: dict[_Span, tuple[str, str]] = {}
        """The text that goes before and after each expression."""
        self.opaque: set[_Span] = set()
        """Each gets a zero added, which changes neither its width nor its signing. A sum is X throughout."""
        self._design, self._constant = design, evaluator(design)
        self._settled: dict[Node, set[Node]] = defaultdict(set)
        """By kind, the nodes that need nothing more."""
        self._counters: set[Node] = set()
        handlers = {
            ast.SymbolKind.Instance: self._instance,
            ast.SymbolKind.PrimitiveInstance: self._gate,
            _Expression.Assignment: self._assignment,
            _Expression.Conversion: self._conversion,
            _Expression.BinaryOp: self._operation,
            _Expression.Call: self._call,
            ast.StatementKind.ForLoop: self._loop,
            ast.SymbolKind.Iterator: self._counters.add,
        }
        walk(design, handlers | dict.fromkeys(SELECTS, self._select))

    def _call(self, call: Node) -> Node:
        is_evaluated = not call.type.isVoid and self._constant(call) is not None
        return SKIP if is_evaluated or (call.isSystemCall and call.type.isVoid) else None

    def _instance(self, instance: Node) -> None:
        """A two-state port is a variable, and lowering clears every one of those."""
        for link in instance.portConnections:
            value = link.expression
            value = value.right if value is not None and value.kind == _Expression.Assignment else value
            if value is not None and value.kind == _Expression.Conversion and value.isImplicit:
                self._settled[value.kind].add(value)

    def _gate(self, gate: Node) -> None:
        """A `buf` turns Z into X, as an OR does. Yosys makes it a plain connection."""
        if gate.primitiveType.name == "buf":
            terminal = gate.syntax.connections[len(gate.syntax.connections) - 1]
            self.wrappers[self.rewriter.span(terminal)] = "((", " ) | 1'b0)"

    def _assignment(self, assignment: Node) -> None:
        left, right = assignment.left, assignment.right
        for part in left.operands if left.kind == _Expression.Concatenation else [left]:
            self._settled[part.kind].add(part)
            if left.type.isFourState and not part.type.isFourState:
                raise unmodelled(self._design, left.sourceRange.start, "a target with two-state and four-state parts")
        if assignment.isCompound and _loses_unknowns(right):
            self._settled[right.kind].add(right)
            syntax = assignment.syntax
            if assignment.op.name not in _MODULAR or not left.type.isIntegral:
                raise unmodelled(self._design, left.sourceRange.start, "this operator on a two-state target")
            # Simulators clear the operand, not the result. The zero gives it the width and signing of the operation.
            zero = f"{left.type.bitWidth}'{'s' if left.type.isSigned else ''}d0"
            self._wrap(syntax.right, left.type.bitWidth, f"{zero} | (", ")")

    def _conversion(self, conversion: Node) -> None:
        if not _loses_unknowns(conversion) or conversion in self._settled[conversion.kind]:
            return
        operand = conversion.operand
        if (value := self._constant(operand)) is not None and not is_unknown(value):
            return
        inner = unconverted(operand)
        if not conversion.type.isIntegral or inner.kind in (_Expression.EmptyArgument, _Expression.Streaming):
            raise unmodelled(self._design, conversion.sourceRange.start, "this conversion to a two-state type")
        self._wrap(inner, conversion.type.bitWidth)

    def _loop(self, loop: Node) -> None:
        self._counters.update(loop.loopVars)
        self._counters.update(name.symbol for start in loop.initializers for name in targets(start))

    def _select(self, select: Node) -> None:
        """Out of range, a two-state array gives 0 by the standard, and X in Icarus."""
        if select.type.isFourState:
            return
        if select in self._settled[select.kind]:  # it is written, not read
            self._settled[select.value.kind].add(select.value)
            return
        index: Node = getattr(select, "selector", None) or getattr(select, "left", None)
        if index is None or self._is_static(index):
            return
        bounds, is_element = select.value.type.fixedRange, select.kind == _Expression.ElementSelect
        if not is_element or index.type.isSigned or bounds.lower > 0 or bounds.upper < (1 << index.type.bitWidth) - 1:
            raise unmodelled(self._design, select.sourceRange.start, "an index that may be outside a two-state array")

    def _is_static(self, expression: Node) -> bool:
        """Whether it is constant once loops are unrolled."""
        names = nodes(expression, *NAMES)
        return all(name.symbol in self._counters or self._constant(name) is not None for name in names)

    def _operation(self, operation: Node) -> None:
        operands = (operation.left, operation.right)
        if operation.op.name == "Multiply" and operation.type.isFourState and not self._is_static(operation):
            if operation.syntax is None or nodes(operation.left, _Expression.LValueReference):
                raise unmodelled(
                    self._design, operation.sourceRange.start, "`*=` on a four-state target. Write `v = v * w`"
                )
            self.opaque.add(self.rewriter.span(operation))
        if operation.op.name.startswith(("Less", "Greater")) and operation.type.isFourState:
            left, right = ({name.symbol for name in nodes(operand, *NAMES)} for operand in operands)
            if left & right and operation.left.type.isIntegral and not self._is_static(operation):
                self.opaque.add(self.rewriter.span(operation.left))  # or Yosys takes `v < v` for 0, even of X
        if operation.op.name in ("Divide", "Mod") and operation.type.isIntegral and not operation.type.isFourState:
            names = nodes(operation.right, *NAMES, _Expression.Call)
            if any(self._constant(name) is None for name in names):
                raise unmodelled(self._design, operation.sourceRange.start, "a two-state division, which may be by 0")

    def _wrap(self, expression: Node, width: int, before: str = "", after: str = "") -> None:
        wrapper = f"{_PACKAGE}::ones{width}({before}", f"{after})"
        self.widths.add(width)
        if self.wrappers.setdefault(self.rewriter.span(expression), wrapper) != wrapper:
            construct = "a conversion to a two-state type whose width differs between instances"
            raise unmodelled(self._design, expression.sourceRange.start, construct)


def _loses_unknowns(expression: Node) -> bool:
    if expression.kind != _Expression.Conversion or expression.type.isFourState:
        return False
    is_stream = expression.operand.kind == _Expression.Streaming
    return bool((expression.operand.type.isFourState or is_stream) and expression.type.isFixedSize)
