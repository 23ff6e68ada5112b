"""Versions of a design: as a testbench uses it, with buggy modules put in, and with no behaviour at all."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import structs
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from .. import hdl
from ..tools import InputError
from . import Design, Source
from .parsing import Elaborated, Node, nodes

_BEHAVIOUR = (
    Kind.AlwaysBlock, Kind.AlwaysCombBlock, Kind.AlwaysFFBlock, Kind.AlwaysLatchBlock, Kind.InitialBlock,
    Kind.ContinuousAssign, Kind.HierarchyInstantiation, Kind.PrimitiveInstantiation,
)  # fmt: skip


def as_used(design: Design, bench: Design) -> Design:
    """A sealed design whose defaults are the parameters of its one instance, so that proofs are about that."""
    face = hdl.interface(design)
    if not face or not face.parameters:
        return design
    elaborated = Elaborated(hdl.together(bench, design), ignore_unknown=True)
    bodies = [each.body for top in elaborated.tops for each in nodes(top, ast.SymbolKind.Instance)]
    bodies = [body for body in bodies if body.name == design.top]
    given = [
        each
        for body in bodies
        for each in body.parameters
        if each.kind == ast.SymbolKind.Parameter and each.isOverridden
    ]
    values = tuple((each.name, str(each.value)) for each in given if each.type.isIntegral)
    return hdl.expand(structs.replace(design, parameters=values)) if values and len(bodies) == 1 else design


def with_variant(design: Design, variant: Source) -> Design:
    """The design with a file's modules in place of its own of the same names."""

    def modules(source: Source) -> set[str]:
        return set(hdl.names(structs.replace(design, sources=(source,))).modules)

    new = modules(variant)
    if new.isdisjoint(hdl.names(design).modules) and not hdl.parse(structs.replace(design, sources=(variant,))).errors:
        raise InputError(f"{variant.path} defines none of the design's modules, so it cannot be a version of it.")
    # A file that is replaced whole goes with whatever it declares outside its modules.
    whole = [each for each in design.sources if (own := modules(each)) and own <= new]
    design = structs.replace(design, sources=tuple(each for each in design.sources if each not in whole))
    found = nodes(hdl.parse(design).root, Kind.ModuleDeclaration)
    design = _replaced(design, (each for each in found if each.header.name.valueText in new), b"")
    path = f"variant/{variant.path}" if variant.path in design.files else variant.path
    return structs.replace(design, sources=(*design.sources, Source(path, variant.data)))


def emptied(design: Design) -> Design:
    """A sealed design with its declarations and none of its behaviour."""
    return _replaced(design, nodes(hdl.parse(design).root, *_BEHAVIOUR), b"initial begin end")


def _replaced(design: Design, found: Iterable[Node], new: bytes) -> Design:
    changes = defaultdict(list)
    for source, start, end in filter(None, map(hdl.parse(design).span, found)):
        changes[source.path].append((start, end, new + b"\n" * source.data.count(b"\n", start, end)))
    return design.with_files({path: hdl.splice(design.files[path], each) for path, each in changes.items()})
