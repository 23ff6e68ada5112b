"""Whether a parameter's value is well formed, and whether it reaches the design through a testbench."""

import re

from pyslang import ast

from .design import Design
from .expansion import expand
from .parsing import Elaborated, Node, elaborate, errors, nodes, parameter_declarators, parse, syntax_errors
from .wiring import together


def value_fault(design: Design, name: str, value: str) -> str:
    """Why the top module's parameter cannot take this value. Empty if it can."""
    declarator = parameter_declarators(parse(design), design.top).get(name)
    is_type = hasattr(declarator, "assignment")
    declared = "parameter type" if is_type else "parameter"
    probe = Design.of(f"module probe #({declared} P = {value}\n); endmodule", "probe")
    if syntax_errors(probe) or list(parameter_declarators(parse(probe), "probe")) != ["P"]:
        return "write a type like 'logic [7:0]'." if is_type else "write a Verilog constant like 8 or 8'hff."
    known = {word for data in design.files.values() for word in re.findall(rb"\w+", data)}
    for fault in errors(probe):
        word = re.search(r"'(\w+)'", fault.message)
        if word and fault.code.startswith(("Undeclared", "Unknown")) and word[1].encode() not in known:
            return f"the design declares no `{word[1]}`. A string needs its own quotes, as in '\"text\"'."
    return ""


def overridden_parameter(bench: Design, design: Design) -> str:
    """Says where a testbench gives the design another value than `design.parameters` do.

    Empty if any instance has all the values, or if there is no instance.
    """
    given, expanded = dict(design.parameters), expand(design)
    tops = elaborate(expanded).tops
    wanted = {own.name: _value(own) for top in tops for own in top.body.parameters if own.name in given}
    elaborated = Elaborated(together(bench, expanded), ignore_unknown=True)
    faults = []
    for top in elaborated.tops:
        for instance in nodes(top, ast.SymbolKind.Instance):
            if instance.body.name != design.top:
                continue
            values = {own.name: _value(own) for own in instance.body.parameters}
            name = next((name for name in wanted if values[name] != wanted[name]), None)
            if name is None:
                return ""
            where = elaborated.parsed.where(instance.location)
            faults.append(
                f"{where}: the harness sets `{name}` to {given[name]}, but `{instance.name}` has {values[name]}."
            )
    return next(iter(faults), "")


def _value(parameter: Node) -> str:
    if parameter.kind == ast.SymbolKind.TypeParameter:
        return str(parameter.targetType.type.canonicalType)
    value = parameter.value.value
    is_number = parameter.type.isIntegral and value is not None and not value.hasUnknown
    return str(int(value) if is_number else parameter.value)
