"""Versions of a design: as a testbench uses it, with buggy modules put in, and with no behaviour at all."""

from collections.abc import Iterable

from msgspec import structs
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from .. import hdl
from ..tools import InputError
from . import Design, Source
from .naming import modules
from .parsing import Elaborated, Node, nodes
from .rewriter import Rewriter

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

    def declared_in(source: Source) -> set[str]:
        return set(hdl.names(structs.replace(design, sources=(source,))).modules)

    new = declared_in(variant)
    if new.isdisjoint(hdl.names(design).modules) and not hdl.parse(structs.replace(design, sources=(variant,))).errors:
        raise InputError(f"{variant.path} defines none of the design's modules, so it cannot be a version of it.")
    # A file that is replaced whole goes with whatever it declares outside its modules.
    whole = [each for each in design.sources if (own := declared_in(each)) and own <= new]
    design = structs.replace(design, sources=tuple(each for each in design.sources if each not in whole))
    found = nodes(hdl.parse(design).root, Kind.ModuleDeclaration)
    design = _replaced(design, (each for each in found if each.header.name.valueText in new), "")
    path = f"variant/{variant.path}" if variant.path in design.files else variant.path
    return structs.replace(design, sources=(*design.sources, Source(path, variant.data)))


def emptied(design: Design) -> Design:
    """A sealed design with its declarations and none of its behaviour."""
    return _replaced(design, nodes(hdl.parse(design).root, *_BEHAVIOUR), "initial begin end")


def with_member(design: Design, member: str) -> Design:
    """The design with text added at the end of its top module. It is unchanged if a macro supplies that end."""
    rewriter, top = Rewriter(design), modules(design).get(design.top)
    if top and rewriter.can_edit(top.endmodule):
        rewriter.insert_before(top.endmodule, member)
    return rewriter.applied()


def _replaced(design: Design, found: Iterable[Node], new: str) -> Design:
    rewriter = Rewriter(design)
    for node in filter(rewriter.can_edit, found):
        rewriter.replace(node, new)
    return rewriter.applied()
