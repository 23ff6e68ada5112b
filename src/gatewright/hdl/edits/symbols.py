"""What elaboration knows of each module: its signals, its live generate blocks and its instances' ports."""

from msgspec import Struct, field
from pyslang.ast import SymbolKind

from ..parsing import Elaborated, Node, Parsed
from .tree import Role, Signal, Span

_VALUES = (SymbolKind.Net, SymbolKind.Variable, SymbolKind.FormalArgument)
_CONSTANTS = (SymbolKind.Parameter, SymbolKind.EnumValue)
_SCOPES = (SymbolKind.GenerateBlock, SymbolKind.GenerateBlockArray, SymbolKind.StatementBlock, SymbolKind.Subroutine)


class Unit(Struct, eq=False):
    """A module that the top instantiates, or a package. Widths and values are those of its first instance."""

    scope: Node
    signals: dict[str, Signal] = field(default_factory=dict)
    live: set[int] = field(default_factory=set)
    """Where each generate block that some instance has starts."""
    instances: dict[str, Node] = field(default_factory=dict)
    varied: bool = False
    """Whether instances differ in the widths of their signals."""

    def find(self, name: str) -> Signal | None:
        if name not in self.signals and (symbol := self.scope.lookupName(name)) is not None:
            self.add(symbol, None)
        return self.signals.get(name)

    def add(self, symbol: Node, scope: Span | None, role: Role = Role.INTERNAL) -> None:
        if symbol.kind not in (*_VALUES, *_CONSTANTS) or not symbol.name:
            return
        whole = element = symbol.type.canonicalType
        while element.isUnpackedArray:
            element = element.elementType.canonicalType
        width = element.bitWidth if element.isIntegral else 0
        if known := self.signals.get(symbol.name):
            self.varied |= known.width != width
            known.scope = known.scope and scope and min(known.scope, scope)
            return
        value = None
        if symbol.kind in _CONSTANTS:
            role, constant = Role.CONSTANT, symbol.value
            value = (
                int(constant.value) if width and whole.isIntegral and constant and not constant.hasUnknown() else None
            )
        bounds = (whole.fixedRange.left, whole.fixedRange.right) if whole.hasFixedRange and not whole.isScalar else None
        names = [member.name for member in element] if element.isEnum else [""]
        is_net = symbol.kind == SymbolKind.Net
        self.signals[symbol.name] = Signal(
            symbol.name, role, width, bounds, scope, whole.isUnpackedArray, is_net, element.isSigned, value, names[0]
        )
        for name in names if element.isEnum else ():
            self.find(name)


def units(elaborated: Elaborated) -> dict[str, Unit]:
    found: dict[str, Unit] = {}

    def enter(body: Node) -> None:
        unit = found.setdefault(body.name, Unit(body))
        for port in body.portList if body.kind == SymbolKind.InstanceBody else ():
            if port.kind == SymbolKind.Port and port.internalSymbol is not None:
                unit.add(port.internalSymbol, None, Role.INPUT if port.direction.name == "In" else Role.OUTPUT)
        members(unit, body, None)

    def members(unit: Unit, scope: Node, span: Span | None) -> None:
        for member in scope:
            if member.kind == SymbolKind.Instance:
                unit.instances.setdefault(member.name, member)
                enter(member.body)
            elif member.kind == SymbolKind.InstanceArray:
                members(unit, member, span)
            elif member.kind not in _SCOPES:
                unit.add(member.wrapped if member.kind == SymbolKind.TransparentMember else member, span)
            elif member.syntax is not None and not getattr(member, "isUninstantiated", False):
                inner = _span(elaborated.parsed, member.syntax)
                unit.live.add(inner[0])
                members(unit, member, inner)

    for top in elaborated.tops:
        enter(top.body)
    for package in elaborated.compilation.getPackages():
        if package.syntax is not None:
            enter(package)
    return found


def _span(parsed: Parsed, node: Node) -> Span:
    found = parsed.span(node)
    return found[1:] if found else (0, 0)
