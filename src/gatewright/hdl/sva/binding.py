"""Joining a design and its properties into one design, with the parameters that the design is checked for."""

from collections.abc import Collection, Iterator

from msgspec import structs
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ...tools import InputError
from .. import Design, Diagnostic, elaborate, escaped, expand, interface, names, parse, roots
from ..hierarchy import everywhere
from ..naming import modules
from ..parsing import Node, nodes
from ..rewriter import Rewriter
from .sequences import unsupported

_Parameters = Collection[tuple[str, str]]


def attached(design: Design, properties: Design, parameters: _Parameters) -> Design:
    """A root module among the properties is the top if it holds the design, and is otherwise bound to it by name.

    A wrapper takes those of `parameters` that it declares, and a bound module takes the design's of the same names.
    """
    tops, top = roots(properties), design.top
    if design.top in names(properties).instantiated:
        if len(tops) != 1:
            raise InputError(f"The properties have several top modules: {', '.join(tops)}. Give each its own check.")
        top, tops = tops[0], ()
    properties = structs.replace(properties, top=top, parameters=())
    if top != design.top:
        own = _parameters_of(design, expand(properties), top)
        properties = structs.replace(properties, parameters=tuple(each for each in parameters if each[0] in own))
    properties = expand(properties)
    rewriter = Rewriter(properties)
    shared = {each.name for each in elaborate(design).tops[0].body.parameters}
    for name, module in modules(properties).items():
        if name in tops:
            passed = [escaped(each) for each in _parameters_of(design, properties, name) if each in shared]
            values = f"#({', '.join(f'.{each}({each})' for each in passed)})" if passed else ""
            # On the module's own line, so that a port that does not fit is reported there.
            bind = f"bind {escaped(top)} {escaped(name)} {values} {escaped(f'{name}_bound')} (.*); "
            rewriter.insert_before(module, bind)
    return _joined(design, rewriter.applied(), top)


def _joined(design: Design, properties: Design, top: str) -> Design:
    sources, data = (*design.sources, *properties.sources), (*design.data, *properties.data)
    return structs.replace(design, sources=sources, top=top, parameters=(), data=data)


def _parameters_of(design: Design, properties: Design, module: str) -> tuple[str, ...]:
    face = interface(_joined(design, properties, module))
    return face.parameters if face else ()


def misfits(whole: Design, design: Design, parameters: _Parameters) -> Iterator[Diagnostic]:
    """Where legal properties would not check the design as it is. `whole` is what `attached` gave."""
    elaborated, parsed = elaborate(whole), parse(whole)
    found = parsed.describe(elaborated.compilation.getAllDiagnostics())
    yield from (
        each for each in found if each.code == "ImplicitNamedPortTypeMismatch" and each.path not in design.files
    )
    instances = everywhere(whole, ast.SymbolKind.Instance)
    present = {each.definition.name for each in instances}
    for directive in nodes(parsed.root, Kind.BindDirective):
        if (target := directive.target.getFirstToken().valueText) not in present:
            yield parsed.at(directive.sourceRange.start, f"the design has no instance of `{target}` to bind this to.")
    if design.top not in present:
        yield parsed.at(elaborated.tops[0].location, f"`{whole.top}` has no instance of `{design.top}`.")
    given = dict(parameters)
    wanted = {each.name: _value(each) for each in elaborate(design).tops[0].body.parameters if each.name in given}
    for instance in instances:
        is_design = instance.definition.name == design.top
        if parsed.at(instance.location, "").path in design.files:
            continue
        for each in (each for each in instance.body.parameters if each.name in wanted and not each.isLocalParam):
            is_default = not getattr(each, "isOverridden", False)
            is_rules = parsed.at(instance.definition.location, "").path not in design.files
            if (is_design or (is_rules and is_default)) and _value(each) != wanted[each.name]:
                sets = f"the harness sets `{each.name}` to {given[each.name]}, but `{instance.name}` has {_value(each)}"
                yield parsed.at(instance.location, f"{sets}. Pass the parameter on to it.")


def _value(parameter: Node) -> str:
    if parameter.kind == ast.SymbolKind.TypeParameter:
        return str(parameter.targetType.type.canonicalType)
    value = parameter.value.value
    return str(int(value) if parameter.type.isIntegral and not value.hasUnknown else parameter.value)


def bound(design: Design) -> Design:
    """Expanded source with each `bind` moved into its target module. Icarus has no `bind`."""
    rewriter = Rewriter(design)
    declared = modules(design)
    for directive in nodes(rewriter.parsed.root, Kind.BindDirective):
        target = str(directive.target).strip().removeprefix("\\")
        if directive.targetInstances or target not in declared:
            raise unsupported(design, directive.sourceRange.start, "`bind` to an instance")
        rewriter.replace(directive, "")
        rewriter.insert_before(declared[target].endmodule, rewriter.text(directive.instantiation))
    return rewriter.applied()
