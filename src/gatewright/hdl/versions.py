"""Copies of a design: with its instance's parameters, with buggy modules swapped in, or as an empty shell."""

from msgspec import structs
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..tools import InputError
from .design import Design, Source
from .expansion import expand
from .naming import modules, names
from .parsing import Elaborated, nodes, parse
from .ports import interface
from .rewriter import Rewriter, replaced
from .scanning import units
from .wiring import together

_BEHAVIOUR = (
    Kind.AlwaysBlock, Kind.AlwaysCombBlock, Kind.AlwaysFFBlock, Kind.AlwaysLatchBlock, Kind.InitialBlock,
    Kind.ContinuousAssign, Kind.HierarchyInstantiation, Kind.PrimitiveInstantiation,
)  # fmt: skip


def as_instantiated(design: Design, bench: Design) -> Design:
    """A sealed design whose defaults are the parameters of its one instance, so that proofs are about that."""
    design_interface = interface(design)
    if not design_interface or not design_interface.parameters:
        return design
    elaborated = Elaborated(together(bench, design), ignore_unknown=True)
    bodies = [instance.body for instance in elaborated.below_tops(ast.SymbolKind.Instance)]
    bodies = [body for body in bodies if body.name == design.top]
    given = [
        parameter
        for body in bodies
        for parameter in body.parameters
        if parameter.kind == ast.SymbolKind.Parameter and parameter.isOverridden
    ]
    values = tuple((parameter.name, str(parameter.value)) for parameter in given if parameter.type.isIntegral)
    return expand(structs.replace(design, parameters=values)) if values and len(bodies) == 1 else design


def with_variant(design: Design, variant: Source) -> Design:
    """The design with a file's modules in place of its own of the same names."""

    def declared_in(source: Source) -> set[str]:
        return set(names(structs.replace(design, sources=(source,))).modules)

    new = declared_in(variant)
    if new.isdisjoint(names(design).modules) and not parse(structs.replace(design, sources=(variant,))).errors:
        raise InputError(f"{variant.path} defines none of the design's modules, so it cannot be a version of it.")
    # A file that is replaced whole goes with whatever it declares outside its modules.
    whole = [source for source in design.sources if (own := declared_in(source)) and own <= new]
    design = structs.replace(design, sources=tuple(source for source in design.sources if source not in whole))
    found = nodes(parse(design).root, Kind.ModuleDeclaration)
    design = replaced(design, ((module, "") for module in found if module.header.name.valueText in new))
    path = f"variant/{variant.path}" if variant.path in design.files else variant.path
    return structs.replace(design, sources=(*design.sources, Source(path, variant.data)))


def without_behaviour(design: Design) -> Design:
    """A sealed design with its declarations and none of its behaviour. Paths into its own modules still lead there."""
    own = {name for data in design.files.values() for name in units(data)}
    found = nodes(parse(design).root, *_BEHAVIOUR)
    removed = (node for node in found if node.kind != Kind.HierarchyInstantiation or node.type.valueText not in own)
    return replaced(design, ((node, "initial begin end") for node in removed))


def with_member(design: Design, member: str) -> Design:
    """The design with text added at the end of its top module. It is unchanged if a macro supplies that end."""
    rewriter, top = Rewriter(design), modules(design).get(design.top)
    if top and rewriter.can_edit(top.endmodule):
        rewriter.insert_before(top.endmodule, member)
    return rewriter.applied()
