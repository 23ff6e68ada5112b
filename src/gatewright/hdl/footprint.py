"""The code that makes up one module: its own, what its macros and includes supply, and what it takes from packages."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from msgspec import Struct
from pyslang import ast
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind as Kind

from .design import Design
from .naming import modules
from .parsing import Node, Parsed, elaborate, nodes, parse, tokens
from .scanning import code
from .unelaborated import generate_branches, is_taken

_SETTINGS = re.compile(rb"`(?:timescale[ \t\w/]*|default_nettype\s+\w+|resetall)")
_DEFINE = re.compile(rb"`define(?:.*\\\r?\n)*.*")
_IMPORTS = (Kind.PackageImportDeclaration, Kind.PackageExportDeclaration, Kind.PackageExportAllDeclaration)
_DECLARATIONS = (
    Kind.DataDeclaration,
    Kind.NetDeclaration,
    Kind.PortDeclaration,
    Kind.ImplicitAnsiPort,
    Kind.HierarchyInstantiation,
)


class Footprint(Struct, frozen=True):
    code: object
    """Equal for two versions of a module only if a compiler reads the same from both. Submodules are not in it."""
    read: dict[str, bytearray]
    """For each file, 1 at the bytes that this code comes from."""


def untaken_branches(sealed: Design) -> set[int]:
    """The top module's generate branches that its parameters rule out, by their places in source order.

    One that holds nothing but messages, such as an `$error` for illegal values, has no hardware to miss.
    """
    blocks = nodes(elaborate(sealed).tops[0], ast.SymbolKind.GenerateBlock)
    taken = {block.syntax.sourceRange.start for block in blocks if block.syntax and not block.isUninstantiated}
    branches = generate_branches(modules(sealed)[sealed.top])
    return {place for place, branch in enumerate(branches) if not is_taken(branch, taken) and _has_items(branch)}


def _has_items(member: Node) -> bool:
    if member.kind == Kind.GenerateBlock:
        return any(map(_has_items, member.members))
    if member.kind == Kind.IfGenerate:
        return _has_items(member.block) or bool(member.elseClause and _has_items(member.elseClause.clause))
    return member.kind not in (Kind.ElabSystemTask, Kind.EmptyMember)


def footprint(design: Design, without: Collection[int] = ()) -> Footprint | None:
    """Of the top module, `without` some generate branches. None if the preprocessor leaves no such module."""
    parsed, module = parse(design), modules(design).get(design.top)
    if module is None:
        return None
    branches = generate_branches(module) if without else []
    dead = {token.location for place in without for token in tokens(branches[place])}
    live = [token for token in tokens(module) if token.location not in dead] if dead else tokens(module)
    own = tuple(token.rawText for token in live)
    shared, words, unused = set(), set(own), list(_shared_members(parsed))
    while reached := [member for member in unused if not member.names or not member.names.isdisjoint(words)]:
        unused = [member for member in unused if member.names and member.names.isdisjoint(words)]
        for member in reached:
            found = [
                token for node in member.syntax for token in ([node] if hasattr(node, "rawText") else tokens(node))
            ]
            texts = tuple(token.rawText for token in found)
            shared.add(texts)
            words.update(texts)
            live += found
    home = parsed.at(module.header.name.location, "").path
    settings = [b"".join(found.split()) for found in _SETTINGS.findall(code(design.files.get(home, b"")))]
    return Footprint((own, shared, settings, design.data), _bytes_read(design, parsed, live))


def attributes(design: Design) -> Counter[tuple[str, str]]:
    """Each `(* attribute *)` in the top module, with the name of what it is attached to, or else its first word."""
    found = Counter[tuple[str, str]]()
    for instance in nodes(modules(design)[design.top], Kind.AttributeInstance):
        holder = instance.parent
        if holder.kind == Kind.ModuleDeclaration:
            names = [holder.header.name]
        elif holder.kind in _DECLARATIONS:
            names = [named.name for named in nodes(holder, Kind.Declarator, Kind.InstanceName)]
        else:
            attached = {token.location for own in nodes(holder, Kind.AttributeInstance) for token in tokens(own)}
            names = [token for token in tokens(holder) if token.location not in attached][:1]
        for spec in nodes(instance, Kind.AttributeSpec):
            text = "".join(token.rawText for token in tokens(spec))
            found.update((text, f"`{name.rawText}`") for name in names)
    return found


def instantiates_by_position(design: Design, module: str) -> bool:
    """Whether the top module gives an instance of `module` its ports or parameters in order, and not by name."""
    kinds = Kind.OrderedPortConnection, Kind.OrderedParamAssignment
    return any(nodes(instantiation, *kinds) for instantiation in _instantiations(design, module))


def reaches_into(design: Design, module: str) -> bool:
    """Whether the top module names something inside an instance of `module` by its path."""
    instances = {
        name.name.valueText for found in _instantiations(design, module) for name in nodes(found, Kind.InstanceName)
    }
    paths = nodes(modules(design)[design.top], Kind.ScopedName) if instances else ()
    return any(name.valueText in instances for path in paths for name in nodes(path.left, TokenKind.Identifier))


def _instantiations(design: Design, module: str) -> list[Node]:
    parent = modules(design).get(design.top)
    found = nodes(parent, Kind.HierarchyInstantiation) if parent else ()
    return [instantiation for instantiation in found if instantiation.type.valueText == module]


class _Member(Struct, frozen=True):
    names: frozenset[str]
    """What it declares. An import declares nothing, and always counts."""
    syntax: tuple[Node, ...]


def _shared_members(parsed: Parsed) -> Iterator[_Member]:
    """The declarations in packages, and those outside any module."""
    for unit in parsed.root.members:
        is_package = unit.kind == Kind.PackageDeclaration
        frame = (unit.header, unit.endmodule, *filter(None, [unit.blockName])) if is_package else ()
        for member in unit.members if is_package else [unit]:
            names = frozenset(name.rawText for name in _declared(member))
            if names or member.kind in _IMPORTS:
                yield _Member(names, (*frame, member))


def _declared(member: Node) -> list[Node]:
    if member.kind == Kind.ModuleDeclaration:
        return []
    if member.kind == Kind.InterfaceDeclaration:
        return [member.header.name]
    if member.kind in (Kind.FunctionDeclaration, Kind.TaskDeclaration):
        return nodes(member.prototype.name, TokenKind.Identifier)
    if member.kind == Kind.TypedefDeclaration:
        values = (value for kind in nodes(member, Kind.EnumType) for value in nodes(kind, Kind.Declarator))
        return [member.name, *(value.name for value in values)]
    if member.kind in (Kind.UdpDeclaration, Kind.ClassDeclaration, Kind.LetDeclaration):
        return [member.identifier if member.kind == Kind.LetDeclaration else member.name]
    return [declarator.name for declarator in nodes(member, Kind.Declarator, Kind.TypeAssignment)]


def _bytes_read(design: Design, parsed: Parsed, live: list[Node]) -> dict[str, bytearray]:
    manager = parsed.manager
    spans: dict[Node, list[tuple[int, int]]] = defaultdict(list)
    starts: dict[Node, Node] = {}
    pending = [(token.location, len(token.rawText.encode())) for token in live]
    for include in parsed.tree.getIncludeDirectives():
        pending += [(token.location, len(token.rawText.encode())) for token in tokens(include.syntax)]
    for location, length in pending:
        buffer = location.buffer
        if not manager.isMacroLoc(location):
            spans[buffer].append((location.offset, location.offset + length))
        else:  # both where the macro is used and where it is defined
            pending.append((manager.getOriginalLoc(location), length))
            if buffer not in starts:
                use = manager.getExpansionRange(location)
                is_whole = use.start.buffer == use.end.buffer
                pending.append((use.start, use.end.offset - use.start.offset if is_whole else 1))
        starts.setdefault(buffer, location)
    read = {path: bytearray(len(data)) for path, data in design.files.items()}
    for buffer, own in spans.items():
        if source := parsed.source(starts[buffer]):
            for start, end in own:
                read[source.path][start:end] = b"\1" * (end - start)
    for path, data in design.files.items():
        used = [found for found in _DEFINE.finditer(data) if 1 in read[path][found.start() : found.end()]]
        for found in (*_SETTINGS.finditer(data), *(found for found in used if b"`if" not in found[0])):
            read[path][found.start() : found.end()] = b"\1" * len(found[0])
    return read
