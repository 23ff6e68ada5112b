"""Reading the expressions and clocks of an assertion from slang's elaborated tree. What is not listed is refused."""

import functools
from collections.abc import Callable
from typing import TypeVar

from msgspec import structs
from pyslang import SVInt, ast
from pyslang.parsing import TokenKind

from ..hierarchy import NAMES, SELECTS, signal_of
from ..parsing import Node, nodes
from . import terms
from .functions import FunctionCall, condition_of
from .refusals import UnsupportedError
from .terms import ONE, Clock, Constant, Edge, Expression, Local, Operation, Past, Sampled, Select, Signal

_Kind, _Symbol = ast.ExpressionKind, ast.SymbolKind
_OF_ONE_VALUE = ("$signed", "$unsigned", "$countones", "$onehot", "$onehot0", "$isunknown")
_CHANGES = ("$rose", "$fell", "$stable", "$changed")
_TOLERANCES = (TokenKind.PlusDivMinus, TokenKind.PlusModMinus)
_Term = TypeVar("_Term", bound=terms.Term)


class ExpressionReader:
    """For one instance of one assertion. `read_sequence` reads the sequence before a `.triggered`."""

    def __init__(self, scope: Node, read_sequence: Callable[[Node, Clock | None], terms.Sequence]) -> None:
        self.inferred_clock: Clock | None = None
        self.inferred_disable: Node = None
        """The variable that stands for a `default disable iff`."""
        self.dependencies: list[str] = []
        """The declarations and parameter values that give the assertion its meaning, as text."""
        self.variables: dict[Node, Expression] = {}
        """The values of local variables, and of the variables of a function that is being read."""
        self.assigned: Expression | None = None
        """The old value of what a compound assignment, such as `+=`, sets."""
        self._locals: dict[Node, Local] = {}
        self.scope, self._read_sequence = scope, read_sequence

    def depend_on(self, syntax: Node) -> None:
        self.dependencies.append(" ".join(str(syntax).split()))

    def constant(self, node: Node) -> SVInt | None:
        value = node.eval(ast.EvalContext(self.scope)).value
        return value if isinstance(value, SVInt) else None

    def number(self, node: Node) -> int:
        value = self.constant(node)
        if value is None or value.hasUnknown:
            raise UnsupportedError("a count or a bound that is not a known constant")
        self._note_constants(node)
        return int(value)

    def _note_constants(self, node: Node) -> None:
        for name in nodes(node, *NAMES):
            if name.symbol.kind == _Symbol.Parameter:
                self.dependencies.append(f"{name.symbol.name} = {name.symbol.value}")
        for call in nodes(node, _Kind.Call):
            if not call.isSystemCall:
                self.depend_on(call.subroutine.syntax)

    def read(self, node: Node, clock: Clock | None) -> Expression:
        """`clock` is the one that `$past` and the like count by."""
        if node.kind == _Kind.AssertionInstance:  # a `let`, or an argument
            body = node.body
            if body.kind != ast.AssertionExprKind.Simple or body.repetition:
                raise UnsupportedError("a sequence as a value")
            self.depend_on(node.symbol.syntax)
            return self.read(body.expr, clock)
        width = width_of(node.type)
        if node.type.isIntegral and (value := self.constant(node)) is not None:
            self._note_constants(node)
            return Constant(width, _bits(value))
        read = functools.partial(self.read, clock=clock)
        match node.kind:
            case _Kind.NamedValue | _Kind.HierarchicalValue:
                return self._named(signal_of(node), width)
            case _Kind.UnaryOp if "crement" not in node.op.name:
                return Operation(width, node.op.name, (read(node.operand),))
            case _Kind.BinaryOp if node.left.type.isIntegral:
                signed = (node.left.type.isSigned, node.right.type.isSigned)
                return Operation(width, node.op.name, (read(node.left), read(node.right)), signed)
            case _Kind.ConditionalOp if node.type.isIntegral:
                return Operation(width, "Conditional", (read(condition_of(node)), read(node.left), read(node.right)))
            case _Kind.Concatenation if node.type.isIntegral:
                return Operation(
                    width, "Concatenation", tuple(read(part) for part in node.operands if part.type.bitWidth)
                )
            case _Kind.Replication:
                return Operation(width, "Concatenation", (read(node.concat),) * self.number(node.count))
            case _Kind.Conversion if node.type.isIntegral and node.operand.type.isIntegral:
                # A type that the context hands down decides the sign. In a cast, the operand's own does.
                decider = node if node.conversionKind.name == "Propagated" else node.operand
                return _as_type(Operation(width, "Resize", (read(node.operand),), (decider.type.isSigned,)), node.type)
            case _Kind.ElementSelect | _Kind.RangeSelect | _Kind.MemberAccess:
                return _as_type(self.select(node, read(node.value), clock), node.type)
            case _Kind.LValueReference if self.assigned:
                return self.assigned
            case _Kind.Inside:
                return self.inside(node.left, node.rangeList, clock)
            case _Kind.Call if node.isSystemCall:
                return self._system_call(node, width, clock)
            case _Kind.Call:
                self.depend_on(node.subroutine.syntax)
                return FunctionCall(self, clock).result(node)
        raise UnsupportedError(f"this kind of expression in a property ({node.kind.name})")

    def local(self, variable: Node) -> Local:
        local = self._locals.setdefault(variable, Local(width_of(variable.type), len(self._locals)))
        self.variables[variable] = local
        return local

    def _named(self, symbol: Node, width: int) -> Expression:
        if symbol in self.variables:
            return self.variables[symbol]
        if symbol.kind == _Symbol.LocalAssertionVar:
            return self.local(symbol)
        if symbol.kind == _Symbol.Parameter:
            self.dependencies.append(f"{symbol.name} = {symbol.value}")
            return Constant(width, _bits(symbol.value.value))
        if symbol.kind not in (_Symbol.Variable, _Symbol.Net) or "::" in symbol.hierarchicalPath:
            raise UnsupportedError(f"`{symbol.name}` in a property, since it is not a signal of a module")
        if symbol.kind == _Symbol.Variable and symbol.lifetime.name == "Automatic":
            raise UnsupportedError(f"the automatic variable `{symbol.name}` in a property")
        return self.signal(symbol)

    def signal(self, symbol: Node) -> Signal:
        element, unpacked = symbol.type.canonicalType, []
        while element.isUnpackedArray:
            unpacked.append((element.fixedRange.left, element.fixedRange.right))
            element = element.elementType.canonicalType
        initial = self.unset(symbol.type).bits
        if symbol.kind == _Symbol.Variable and symbol.initializer:
            value = symbol.initializer.eval(ast.EvalContext(self.scope)).value
            initial = initial if value is None else _bits(value)
        return Signal(len(initial), symbol.hierarchicalPath.partition(".")[2], initial, tuple(unpacked))

    @staticmethod
    def unset(kind: Node) -> Constant:
        """The value of a variable of this type that nothing has set."""
        return Constant(width_of(kind), ("x" if kind.isFourState else "0") * width_of(kind))

    @staticmethod
    def literal(value: Node) -> Constant:
        return Constant(value.bitWidth, _bits(value))

    def select(self, node: Node, value: Expression, clock: Clock | None) -> Select:
        """The part of `value` that an index, a range or a member's name selects."""
        whole, width = node.value.type.canonicalType, width_of(node.type)
        if node.kind == _Kind.MemberAccess:
            if not whole.isIntegral or whole.isTaggedUnion:
                raise UnsupportedError("a member of an unpacked structure or a tagged union")
            return Select(width, value, terms.ZERO, False, -node.member.bitOffset, False, 1)
        bounds = whole.fixedRange
        ascending, stride, origin = bounds.left < bounds.right, value.width // bounds.width, bounds.right
        if node.kind == _Kind.ElementSelect:
            index = node.selector
        elif node.selectionKind.name == "Simple":
            index = node.right
        else:
            index = node.left
            if ascending == (node.selectionKind.name == "IndexedUp"):  # the index is of the most significant element
                origin += (width // stride - 1) * (-1 if ascending else 1)
        return Select(width, value, self.read(index, clock), index.type.isSigned, origin, ascending, stride)

    def assignment(self, node: Node, clock: Clock | None) -> tuple[Node, Expression]:
        """The local variable that an assignment, `++` or `--` sets, and its whole value afterwards."""
        is_step = node.kind == _Kind.UnaryOp and "crement" in node.op.name
        if not is_step and (node.kind != _Kind.Assignment or node.isNonBlocking):
            raise UnsupportedError("a call in place of an assignment")
        target = node.operand if is_step else node.left
        old = self.assigned = self.read(target, clock)
        if is_step:
            operator = "Add" if "increment" in node.op.name else "Subtract"
            value: Expression = Operation(old.width, operator, (old, ONE))
        else:
            value = self.read(node.right, clock)
        while target.kind in SELECTS:
            whole = self.read(target.value, clock)
            value = Operation(whole.width, "Update", (self.select(target, whole, clock), value))
            target = target.value
        if target.kind != _Kind.NamedValue or target.symbol not in self.variables:
            raise UnsupportedError("an assignment to what is not a local variable")
        return target.symbol, value

    def inside(self, left: Node, members: list[Node], clock: Clock | None) -> Expression:
        value, signed = self.read(left, clock), (left.type.isSigned,) * 2

        def compared(operator: str, other: Node) -> Expression:
            if not other.type.isIntegral:
                raise UnsupportedError("`inside` with an array or an open range")
            return Operation(1, operator, (value, self.read(other, clock)), signed)

        def holds(member: Node) -> Expression:
            if member.kind != _Kind.ValueRange:
                return compared("WildcardEquality", member)
            if nodes(member.syntax, *_TOLERANCES):
                raise UnsupportedError("a range with a tolerance")
            bounds = compared("GreaterThanEqual", member.left), compared("LessThanEqual", member.right)
            return Operation(1, "LogicalAnd", bounds)

        return Operation(1, "BitwiseOr", (Operation(len(members), "Concatenation", tuple(map(holds, members))),))

    def _system_call(self, call: Node, width: int, clock: Clock | None) -> Expression:
        name = call.subroutineName
        given = {place: node for place, node in enumerate(call.arguments) if node.kind != _Kind.EmptyArgument}
        if name == "triggered" and given[0].kind == _Kind.AssertionInstance:
            return terms.Triggered(1, _without_locals(self._read_sequence(given[0], clock), "`.triggered`"))
        if name in _OF_ONE_VALUE:
            return Operation(width, name, (self.read(given[0], clock),))
        if name == "$countbits":
            return Operation(width, name, tuple(self.read(argument, clock) for argument in given.values()))
        if name == "$inferred_disable":
            if self.inferred_disable is None:
                return terms.ZERO
            self.depend_on(self.inferred_disable.syntax)
            return self.read(self.inferred_disable.initializer, clock)
        if name == "$sampled":
            return Sampled(width, self.read(given[0], clock))
        if name not in ("$past", *_CHANGES):
            raise UnsupportedError(f"`{name}`")
        if own := given.get(3 if name == "$past" else 1):
            clock = self.clock(own.timingControl)
        if clock is None:
            raise UnsupportedError(f"`{name}` with no clock")
        value = self.read(given[0], clock)
        if name == "$past":
            enable = self.read(given[2], clock) if 2 in given else ONE
            return _without_locals(Past(width, value, self.number(given[1]) if 1 in given else 1, clock, enable), name)
        before = _without_locals(Past(value.width, value, 1, clock, ONE), name)
        return Operation(1, name, (Sampled(value.width, value), before))

    def clock(self, timing: Node) -> Clock:
        if timing.kind == ast.TimingControlKind.EventList:
            return Clock(tuple(edge for event in timing.events for edge in self.clock(event).edges))
        if timing.kind != ast.TimingControlKind.SignalEvent:
            raise UnsupportedError("a clock that is not an edge")
        source, edge = timing.expr, timing.edge.name
        while source.kind == _Kind.AssertionInstance and source.body.kind == ast.AssertionExprKind.Simple:
            source = source.body.expr
        if not timing.edge.value and not timing.iffCondition:
            if source.kind == _Kind.ClockingEvent:
                return self.clock(source.timingControl)
            if source.kind == _Kind.ArbitrarySymbol and source.symbol.kind == _Symbol.ClockingBlock:
                return self.clock(source.symbol.event)
            if source.kind == _Kind.Call and source.subroutineName == "$inferred_clock" and self.inferred_clock:
                return self.inferred_clock
        if not timing.edge.value:
            raise UnsupportedError("a clock that is not an edge")
        enable = self.read(timing.iffCondition, None) if timing.iffCondition else None
        levels = {"PosEdge": (True,), "NegEdge": (False,), "BothEdges": (True, False)}[edge]
        value = self.read(source, None)
        edges = tuple(structs.replace(_edge(value, rising), enable=enable) for rising in levels)
        return Clock(edges)


def _edge(value: Expression, rising: bool) -> Edge:
    match value:
        case Signal():
            return Edge(value, 0, rising)
        case Operation(operator="LogicalNot" | "BitwiseNot", operands=(inner,)) if inner.width == 1:
            return _edge(inner, not rising)
        case Operation(operator="Resize", operands=(inner,)):
            return _edge(inner, rising)
        case Select(value=Signal() as signal, index=Constant(bits=bits)) if not bits.strip("01"):
            bit = (int(bits, 2) - value.origin) * (-value.stride if value.ascending else value.stride)
            if 0 <= bit < signal.width:
                return Edge(signal, bit, rising)
    raise UnsupportedError("a clock that is an expression. Give it a wire")


def _without_locals(term: _Term, construct: str) -> _Term:
    if any(isinstance(part, Local) for part in terms.parts(term)):
        raise UnsupportedError(f"a local variable under {construct}")
    return term


def _as_type(value: Expression, kind: Node) -> Expression:
    return value if kind.isFourState else Operation(value.width, "TwoState", (value,))


def _bits(value: Node) -> str:
    """Of an integer, or of an array of them."""
    if isinstance(value, list):
        return "".join(_bits(element.value) for element in value)
    return "".join(str(value[index]) for index in reversed(range(value.bitWidth)))


def width_of(kind: Node) -> int:
    kind = kind.canonicalType
    if kind.isUnpackedArray and kind.hasFixedRange:
        return int(kind.fixedRange.width) * width_of(kind.elementType)
    if not kind.isIntegral:
        raise UnsupportedError(f"a value of type `{kind}` in a property")
    return int(kind.bitWidth)
