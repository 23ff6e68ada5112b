"""The names that source declares and uses. They are read from its syntax, so no generate branch is missed."""

import functools
import re
from collections.abc import Iterator

from msgspec import Struct
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .keywords import SYSTEMVERILOG_KEYWORDS
from .parsing import Node, global_modules, nodes, nodes_by_group, parse

UNITS = (Kind.ModuleDeclaration, Kind.InterfaceDeclaration, Kind.ProgramDeclaration, Kind.PackageDeclaration)
NAME_USES = (Kind.IdentifierName, Kind.IdentifierSelectName)
_ROUTINES = (Kind.FunctionDeclaration, Kind.TaskDeclaration)
_NAMED = (Kind.Declarator, Kind.InstanceName, Kind.NamedBlockClause, Kind.NamedLabel, Kind.TypedefDeclaration)
_DECLARATIONS = (*_NAMED, *_ROUTINES, Kind.ClassDeclaration, Kind.UdpDeclaration)
_BLOCKS = (Kind.SequentialBlockStatement, Kind.ParallelBlockStatement, Kind.GenerateBlock, Kind.ForLoopStatement)
# A name declared directly in one of these is not in view of the rest of it.
_OPAQUE = (Kind.IfGenerate, Kind.CaseGenerate, Kind.StructType, Kind.UnionType, Kind.ModportDeclaration)
_SCOPES = (*UNITS, *_ROUTINES, *_BLOCKS, *_OPAQUE, Kind.LoopGenerate, Kind.ClassDeclaration, Kind.UdpDeclaration)


class Names(Struct, frozen=True):
    words: frozenset[str]
    """Every identifier."""
    declared: frozenset[str]
    """Those that are declared, at any depth."""
    public: frozenset[str]
    """Those that other files can use with no path: modules, packages, and whatever stands outside them."""
    instantiated: frozenset[str]
    """The modules and interfaces that are instantiated."""
    modules: tuple[str, ...]
    strings: frozenset[str]
    port_types: frozenset[str]
    """The names that may be of interfaces, in ports and virtual interfaces."""
    path_heads: frozenset[str]
    """The first names of dotted paths."""


@functools.lru_cache(maxsize=256)
def names(design: Design) -> Names:
    root = parse(design).root
    units, declarations, words, strings, instantiations, ports, paths = nodes_by_group(
        root,
        UNITS,
        _DECLARATIONS,
        [TokenKind.Identifier],
        [TokenKind.StringLiteral],
        [Kind.HierarchyInstantiation],
        [Kind.InterfacePortHeader, Kind.VariablePortHeader, Kind.VirtualInterfaceType],
        [Kind.ScopedName],
    )
    public = {unit.header.name.valueText for unit in units}
    for member in root.members:
        if member.kind in (*_ROUTINES, Kind.ClassDeclaration, Kind.UdpDeclaration, Kind.TypedefDeclaration):
            public.add(next(_declarations(member)).valueText)
        elif member.kind not in UNITS:
            public.update(name.valueText for name in _declarations(member))
    return Names(
        words=frozenset(token.valueText for token in words),
        declared=frozenset(_declared_name(node).valueText for node in declarations) | public,
        public=frozenset(public),
        instantiated=frozenset(instantiation.type.valueText for instantiation in instantiations),
        modules=tuple(unit.header.name.valueText for unit in units if unit.kind == Kind.ModuleDeclaration),
        strings=frozenset(token.rawText[1:-1] for token in strings),
        port_types=frozenset(
            node.name.valueText if node.kind == Kind.VirtualInterfaceType else node.getFirstToken().valueText
            for node in ports
            if node.kind != Kind.VariablePortHeader or (not node.direction and node.dataType.kind == Kind.NamedType)
        ),
        path_heads=frozenset(path.getFirstToken().valueText for path in paths if path.separator.kind == TokenKind.Dot),
    )


def escaped(name: str) -> str:
    """A name as Verilog source must spell it."""
    return name if re.fullmatch(r"[A-Za-z_][\w$]*", name) and name not in SYSTEMVERILOG_KEYWORDS else f"\\{name} "


def modules(design: Design) -> dict[str, Node]:
    """Each module's declaration, by name."""
    return {module.header.name.valueText: module for module in nodes(parse(design).root, Kind.ModuleDeclaration)}


def roots(design: Design) -> tuple[str, ...]:
    """The modules that no other instantiates."""
    found = names(design)
    return tuple(dict.fromkeys(module for module in found.modules if module not in found.instantiated))


def simulated_tops(bench: Design, unit: Design) -> list[str]:
    """The testbench's top, and the other roots that run beside it. `unit` holds the testbench and the design."""
    is_needed = len(roots(unit)) > 1
    return list(dict.fromkeys([bench.top, *monitor_modules(bench), *(global_modules(unit) if is_needed else ())]))


@functools.lru_cache(maxsize=256)
def monitor_modules(bench: Design) -> tuple[str, ...]:
    """The other root modules that watch the top one by its name, such as a checker. They must be simulated with it."""
    others = set(roots(bench)) - {bench.top}
    return tuple(
        module.header.name.valueText
        for module in (nodes(parse(bench).root, Kind.ModuleDeclaration) if others else ())
        if module.header.name.valueText in others
        and not (module.header.ports and nodes(module.header.ports, TokenKind.Identifier))
        and any(path.getFirstToken().valueText == bench.top for path in nodes(module, Kind.ScopedName))
    )


def _declarations(root: Node) -> Iterator[Node]:
    return map(_declared_name, nodes(root, *_DECLARATIONS))


def _declared_name(node: Node) -> Node:
    return node.prototype.name.getLastToken() if node.kind in _ROUTINES else node.name


class Reference(Struct, frozen=True):
    """A name that a simulator would look for in the modules above, because nothing in view declares it."""

    path: tuple[str, ...]
    location: Node


def upward_references(root: Node) -> Iterator[Reference]:
    """The dotted names, calls and `disable` targets that start from no variable, task or function in view."""
    view = _View(root)
    inner = set()
    parts: list[str]
    for node in nodes(
        root, Kind.ScopedName, Kind.InvocationExpression, Kind.ExpressionStatement, Kind.DisableStatement
    ):
        if node.kind == Kind.ScopedName:
            if _position(node.getLastToken()) in inner:
                continue
            parts, head, in_package = [], node, False
            while head.kind == Kind.ScopedName:
                parts.insert(0, head.right.getFirstToken().valueText)
                in_package = head.separator.kind == TokenKind.DoubleColon
                head = head.left
                inner.add(_position(head.getLastToken()))
            if in_package:
                continue
        else:
            field = {Kind.InvocationExpression: "left", Kind.ExpressionStatement: "expr", Kind.DisableStatement: "name"}
            parts, head = [], getattr(node, field[node.kind])
        if head.kind in NAME_USES:
            name = head.identifier
            if not view.has(name, is_dotted=bool(parts)):
                yield Reference((name.valueText, *parts), name.location)


def _position(token: Node) -> tuple[int, int]:
    return token.location.buffer.id, token.location.offset


class _View:
    """Lexical scopes, in source with no macros, where a position is a file and an offset."""

    def __init__(self, root: Node) -> None:
        self._scopes = [
            (_position(scope.getFirstToken()), _position(scope.getLastToken()), scope)
            for scope in nodes(root, *_SCOPES)
        ]
        self._variables = [declarator.name for declarator in nodes(root, Kind.Declarator)]
        self._callables = [routine.prototype.name.getLastToken() for routine in nodes(root, *_ROUTINES)]
        self._labels = [label.name for label in nodes(root, Kind.NamedBlockClause)]
        self._imports = nodes(root, Kind.PackageImportItem)

    def has(self, use: Node, is_dotted: bool) -> bool:
        """Whether a declaration is surely in view. A variable must come first, or Icarus looks past it."""
        name, here = use.valueText, _position(use)
        found = [(token, 0) for token in self._variables if token.valueText == name and _position(token) < here]
        if not is_dotted:  # a routine's or block's name belongs to the scope around its own
            found += [(token, 1) for token in (*self._callables, *self._labels) if token.valueText == name]
        return any(self._reaches(declaration, skip, name, here) for declaration, skip in found)

    def _reaches(self, declaration: Node, skip: int, name: str, here: tuple[int, int]) -> bool:
        declared = _position(declaration)
        around = [scope for scope in self._scopes if scope[0] <= declared <= scope[1]]
        if len(around) <= skip:
            return True
        start, end, scope = around[-1 - skip]
        if start <= here <= end:
            return scope.kind not in _OPAQUE
        return scope.kind == Kind.PackageDeclaration and any(
            imported.package.valueText == scope.header.name.valueText
            and imported.item.valueText in ("*", name)
            and _position(imported.package) < here
            and self._reaches(imported.package, 0, "", here)
            for imported in self._imports
        )
