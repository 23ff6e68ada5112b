"""Binding property modules to a design, with the parameters that the design is checked for."""

from collections.abc import Collection, Iterator

from msgspec import structs
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ...tools import InputError
from ..design import Design
from ..expansion import expand
from ..hierarchy import design_nodes
from ..naming import escaped, modules, names, roots
from ..parsing import Diagnostic, Node, contains, elaborate, nodes, parse
from ..ports import interface
from ..rewriter import Rewriter
from .refusals import unsupported

_Parameters = Collection[tuple[str, str]]


def with_properties(design: Design, properties: Design, parameters: _Parameters) -> Design:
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
        given = tuple((name, value) for name, value in parameters if name in own)
        properties = structs.replace(properties, parameters=given)
    properties = expand(properties)
    rewriter = Rewriter(properties)
    shared = {parameter.name for parameter in elaborate(design).tops[0].body.parameters}
    for name, module in modules(properties).items():
        if name in tops:
            passed = [
                escaped(parameter) for parameter in _parameters_of(design, properties, name) if parameter in shared
            ]
            values = f"#({', '.join(f'.{parameter}({parameter})' for parameter in passed)})" if passed else ""
            # On the module's own line, so that a port that does not fit is reported there.
            bind = f"bind {escaped(top)} {escaped(name)} {values} {escaped(f'{name}_bound')} (.*); "
            rewriter.insert_before(module, bind)
    return _joined(design, rewriter.applied(), top)


def _joined(design: Design, properties: Design, top: str) -> Design:
    sources, data = (*design.sources, *properties.sources), (*design.data, *properties.data)
    return structs.replace(design, sources=sources, top=top, parameters=(), data=data)


def _parameters_of(design: Design, properties: Design, module: str) -> tuple[str, ...]:
    module_interface = interface(_joined(design, properties, module))
    return module_interface.parameters if module_interface else ()


def binding_errors(whole: Design, design: Design, parameters: _Parameters) -> Iterator[Diagnostic]:
    """Where legal properties would not check the design as it is. `whole` is what `with_properties` gave."""
    elaborated, parsed = elaborate(whole), parse(whole)
    found = parsed.describe(elaborated.compilation.getAllDiagnostics())
    for diagnostic in found:
        if diagnostic.code == "ImplicitNamedPortTypeMismatch" and diagnostic.path not in design.files:
            yield diagnostic
    instances = design_nodes(whole, ast.SymbolKind.Instance)
    present = {instance.definition.name for instance in instances}
    for directive in nodes(parsed.root, Kind.BindDirective):
        if (target := directive.target.getFirstToken().valueText) not in present:
            yield parsed.at(directive.sourceRange.start, f"the design has no instance of `{target}` to bind this to.")
    if design.top not in present:
        yield parsed.at(elaborated.tops[0].location, f"`{whole.top}` has no instance of `{design.top}`.")
    given = dict(parameters)
    wanted = {own.name: _value(own) for own in elaborate(design).tops[0].body.parameters if own.name in given}
    for instance in instances:
        is_design = instance.definition.name == design.top
        if parsed.at(instance.location, "").path in design.files:
            continue
        for parameter in (own for own in instance.body.parameters if own.name in wanted and not own.isLocalParam):
            is_default = not getattr(parameter, "isOverridden", False)
            is_checker = parsed.at(instance.definition.location, "").path not in design.files
            if (is_design or (is_checker and is_default)) and _value(parameter) != wanted[parameter.name]:
                sets = f"the harness sets `{parameter.name}` to {given[parameter.name]}"
                has = f"`{instance.name}` has {_value(parameter)}"
                yield parsed.at(instance.location, f"{sets}, but {has}. Pass the parameter on to it.")


def _value(parameter: Node) -> str:
    if parameter.kind == ast.SymbolKind.TypeParameter:
        return str(parameter.targetType.type.canonicalType)
    value = parameter.value.value
    return str(int(value) if parameter.type.isIntegral and not value.hasUnknown else parameter.value)


def with_binds_inlined(design: Design) -> Design:
    """Expanded source with each `bind` moved into its target module. Icarus has no `bind`."""
    rewriter = Rewriter(design)
    declared = modules(design)
    generates = nodes(rewriter.parsed.root, Kind.IfGenerate, Kind.CaseGenerate, Kind.LoopGenerate)
    for directive in nodes(rewriter.parsed.root, Kind.BindDirective):
        if any(contains(generate, directive.sourceRange.start) for generate in generates):
            raise unsupported(design, directive.sourceRange.start, "`bind` in a generate block")
        target = str(directive.target).strip().removeprefix("\\")
        if directive.targetInstances or target not in declared:
            raise unsupported(design, directive.sourceRange.start, "`bind` to an instance")
        rewriter.replace(directive, "")
        rewriter.insert_before(declared[target].endmodule, rewriter.text(directive.instantiation))
    return rewriter.applied()
