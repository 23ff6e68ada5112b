"""The constructs that a netlist is known to model exactly. A design with any other has no netlist, and so no proof.

To admit a construct, have `benchmarks/fuzz` generate it, and add it here once the fuzzer agrees with the simulators.
"""

import re
from typing import Any, NoReturn

from pyslang import ast

from ..design import Design
from ..parsing import Node, nodes
from .black_boxes import is_black_box
from .blocking_races import Access
from .constructs import unmodelled
from .execution import SKIP, evaluator, walk
from .static_variables import retained_variable

_Expression, _Statement, _Symbol = ast.ExpressionKind, ast.StatementKind, ast.SymbolKind

_ADMITTED = {
    _Symbol: """
        InstanceBody Instance InstanceArray GenerateBlock GenerateBlockArray Genvar Port MultiPort InterfacePort Modport
        ModportPort Net Variable FormalArgument Iterator Field ContinuousAssign PrimitiveInstance ProceduralBlock
        StatementBlock Subroutine Parameter TypeParameter DefParam EnumValue TransparentMember TypeAlias
        ForwardingTypedef ExplicitImport WildcardImport EmptyMember ElabSystemTask Attribute""",
    _Statement: """
        Empty List Block ExpressionStatement VariableDeclaration Conditional Case ForLoop ForeachLoop WhileLoop
        RepeatLoop Break Continue Return Timed ImmediateAssertion""",
    _Expression: """
        IntegerLiteral UnbasedUnsizedIntegerLiteral StringLiteral RealLiteral TimeLiteral NamedValue HierarchicalValue
        UnaryOp BinaryOp ConditionalOp Inside ValueRange Assignment LValueReference Concatenation Replication Streaming
        ElementSelect RangeSelect MemberAccess Call Conversion DataType EmptyArgument ArbitrarySymbol
        SimpleAssignmentPattern StructuredAssignmentPattern ReplicatedAssignmentPattern""",
    # `delays` admits only the delays that change no settled value.
    ast.TimingControlKind: "SignalEvent EventList ImplicitEvent Delay Delay3",
}
_INERT = (
    _Symbol.Sequence, _Symbol.Property, _Symbol.LetDecl, _Symbol.CovergroupType, _Symbol.ClassType, _Symbol.Specparam,
    _Symbol.ElabSystemTask, _Symbol.TypeAlias, _Symbol.SpecifyBlock, _Symbol.ClockingBlock,
    _Statement.ConcurrentAssertion,
)  # fmt: skip
"""Declarations that do nothing until something else uses them, and what simulators ignore unless they are asked."""
_NET_TYPES = ("wire", "tri", "uwire", "supply0", "supply1")
_GATES = ("and", "nand", "or", "nor", "xor", "xnor", "buf", "not", "bufif0", "bufif1", "notif0", "notif1")
_SYSTEM_CALLS = (
    "$signed", "$unsigned", "$countones", "$onehot", "$onehot0", "$isunknown", "$readmemh", "$readmemb",
    "$error", "$warning", "$info", "$fatal", "$fdisplay",
)  # fmt: skip
"""Beside any call with a constant result. Yosys refuses a `$fatal` that can be reached."""
_SPELLINGS = {
    "Disable": "the statement `disable`",
    "DoWhileLoop": "the statement `do`",
    "ForeverLoop": "the statement `forever`",
    "Wait": "the statement `wait`",
    "ProceduralAssign": "a procedural `assign` or `force`",
    "ProceduralDeassign": "the statement `deassign` or `release`",
    "RandCase": "the statement `randcase`",
}


def admit(design: Design) -> None:
    """Raises UnmodelledError, with the line, for the first construct of a sealed design that is not admitted."""
    _Admission(design).run()


class _Admission:
    def __init__(self, design: Design) -> None:
        self._design, self._constant = design, evaluator(design)
        self._heads: set[Node] = set()
        """Where the event controls that start an `always` are."""
        self._routines: set[Node] = set()

    def run(self) -> None:
        handlers: dict[Node, Any] = {
            kind: self._unlisted
            for family, admitted in _ADMITTED.items()
            for name, kind in family.__members__.items()
            if name not in admitted.split()
        }
        handlers |= dict.fromkeys(_INERT, lambda _: SKIP)
        handlers |= {
            _Symbol.Instance: self._instance,
            _Symbol.Net: self._net,
            _Symbol.Variable: self._storage,
            _Symbol.FormalArgument: self._storage,
            _Symbol.PrimitiveInstance: self._gate,
            _Symbol.ProceduralBlock: self._process,
            _Statement.Block: self._block,
            _Statement.Timed: self._timed,
            _Expression.Assignment: self._assignment,
            _Expression.BinaryOp: self._binary,
            _Expression.ConditionalOp: lambda choice: self._sometimes(choice.left, choice.right),
            _Expression.Call: self._call,
            _Expression.Conversion: self._conversion,
            _Expression.MemberAccess: self._member,
        }
        walk(self._design, handlers)

    def _refuse(self, node: Node, construct: str) -> NoReturn:
        location = node.location if isinstance(node, ast.Symbol) else node.sourceRange.start
        raise unmodelled(self._design, location, construct)

    def _unlisted(self, node: Node) -> Node:
        if isinstance(node, ast.Expression) and self._constant(node) is not None:
            return SKIP
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", node.kind.name).lower()
        return self._refuse(node, _SPELLINGS.get(node.kind.name, f"this {words}"))

    def _instance(self, instance: Node) -> None:
        if is_black_box(instance):
            self._refuse(instance, f"what the black box `{instance.definition.name}` does")
        if instance.definition.unconnectedDrive.name != "None_":
            self._refuse(instance, "the pulls that `unconnected_drive puts on this instance")

    def _net(self, net: Node) -> None:
        if net.netType.name not in _NET_TYPES:
            self._refuse(net, f"a `{net.netType.name}` net")
        self._storage(net)

    def _storage(self, symbol: Node) -> None:
        if len(_states(symbol.type)) != 1 or None in _states(symbol.type):
            self._refuse(symbol, f"`{symbol.name}`, which is not made of either two-state or four-state bits")
        if symbol.kind == _Symbol.FormalArgument and symbol.direction.name == "Ref":
            self._refuse(symbol, "a `ref` argument")

    def _gate(self, gate: Node) -> None:
        if gate.primitiveType.name not in _GATES:
            self._refuse(gate, f"the primitive `{gate.primitiveType.name}`")

    def _process(self, block: Node) -> Node:
        kind = block.procedureKind.name
        if kind == "Final":
            return SKIP
        if kind in ("Always", "AlwaysFF") and block.body.kind == _Statement.Timed:
            self._heads.add(block.body.sourceRange.start)
        elif kind in ("Always", "AlwaysFF") and not nodes(block.body, _Statement.ConcurrentAssertion):
            self._refuse(block, "an `always` that does not start with an event control")
        return None

    def _block(self, block: Node) -> None:
        if block.blockKind.name != "Sequential":
            self._refuse(block, "the statement `fork`")

    def _timed(self, statement: Node) -> None:
        if statement.timing.kind.name.startswith("Delay"):
            self._refuse(statement, "this delay")
        if statement.sourceRange.start not in self._heads:
            self._refuse(statement, "a wait for an event inside a block")

    def _assignment(self, assignment: Node) -> None:
        timing = assignment.timingControl
        if timing and not timing.kind.name.startswith("Delay"):
            self._refuse(assignment, "a wait for an event inside an assignment")

    def _binary(self, operation: Node) -> None:
        if operation.op.name in ("LogicalAnd", "LogicalOr", "LogicalImplication"):
            self._sometimes(operation.right)

    def _sometimes(self, *operands: Node) -> None:
        """A simulator may skip these operands, and Yosys always evaluates them."""
        for operand in operands:
            parts = nodes(operand, _Expression.Call, _Expression.Assignment, _Expression.UnaryOp)
            may_write = any(part.kind != _Expression.UnaryOp or "crement" in part.op.name for part in parts)
            if may_write and Access(operand).writes:
                self._refuse(operand, "a side effect in an operand that is not always evaluated")

    def _call(self, call: Node) -> Node:
        if call.isSystemCall:
            if call.subroutineName in _SYSTEM_CALLS:
                return SKIP if call.type.isVoid else None
            return SKIP if self._constant(call) is not None else self._refuse(call, f"`{call.subroutineName}`")
        if call.subroutine not in self._routines:
            self._routines.add(call.subroutine)
            if kept := retained_variable(call.subroutine):
                name = call.subroutineName
                self._refuse(kept, f"the value that the static `{kept.name}` keeps between calls of `{name}`")
        return None if call.type.isVoid or self._constant(call) is None else SKIP

    def _conversion(self, conversion: Node) -> Node:
        source, target = conversion.operand.type, conversion.type
        if conversion.conversionKind.name == "StreamingConcat" or None not in _states(source) | _states(target):
            return None
        if self._constant(conversion) is None:
            self._refuse(conversion, f"a conversion from `{source}` to `{target}`")
        return SKIP

    def _member(self, access: Node) -> None:
        whole = access.value.type
        if whole.isIntegral and whole.isFourState and not access.type.isFourState:
            self._refuse(access, "a two-state member of a four-state structure")


def _states(declared: Node) -> set[int | None]:
    """How many values the bits of a type can have: 2, 4, or None for a part that is not made of bits."""
    kind = declared.canonicalType
    if kind.isIntegral:
        return {4 if kind.isFourState else 2}
    if kind.kind == _Symbol.FixedSizeUnpackedArrayType:
        return _states(kind.elementType)
    if kind.kind == _Symbol.UnpackedStructType:
        return {count for field in kind if field.kind == _Symbol.Field for count in _states(field.type)}
    return {None}
