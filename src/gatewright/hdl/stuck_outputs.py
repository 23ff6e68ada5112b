"""Holding an output at one level where a test sees it, while the module's own logic goes on with the true value.

Forcing the port would reach that logic too, so a test could fail without ever looking at the output. The module's
signal gets another name, and a continuous assignment drives the port.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pyslang.syntax import SyntaxKind

from .assertions import without_assertions
from .design import Design
from .edits import Edit, Kind
from .naming import escaped, modules
from .parsing import Node, errors, nodes, tokens
from .rewriter import Rewriter
from .sealing import RESERVED

_NAMES = (SyntaxKind.IdentifierName, SyntaxKind.IdentifierSelectName)
_DECLARATIONS = (SyntaxKind.DataDeclaration, SyntaxKind.NetDeclaration)
_WAIVED = "".join(f"/* verilator lint_off {name} */ " for name in ("WIDTH", "UNUSED"))


class StuckOutput(Edit, frozen=True, kw_only=True):
    """It has no site, but `with_stuck_outputs` can switch it."""

    module: str
    port: str
    level: int


class _Group(NamedTuple):
    """Ports that share a direction and a type."""

    header: Node
    declarators: list[Node]
    last: Node
    """What a declaration of the same type may follow."""


def stuck_output(design: Design, output: str, level: int) -> StuckOutput | None:
    """The edit that holds `module.port` at all zeros or all ones. None if it cannot be made."""
    module, _, port = output.partition(".")
    if module not in modules(design):
        return None
    rewriter = Rewriter(design)
    if not _hold(rewriter, modules(design)[module], {port: {level: "1'b1"}}):
        return None
    ((path, changes),) = rewriter.changes.items()
    if errors(rewriter.applied()) and not errors(design):
        return None
    ordered = sorted(changes, key=lambda change: change[:2])
    line = design.files[path].count(b"\n", 0, ordered[-1][0]) + 1
    return StuckOutput(Kind.STATEMENT, path, line, tuple(ordered), cost=0, module=module, port=port, level=level)


def with_stuck_outputs(design: Design, conditions: Mapping[StuckOutput, str]) -> Design:
    """Each output is stuck while its condition holds."""
    by_module: dict[str, dict[str, dict[int, str]]] = defaultdict(lambda: defaultdict(dict))
    for edit, condition in conditions.items():
        by_module[edit.module][edit.port][edit.level] = condition
    rewriter = Rewriter(design)
    for module, ports in by_module.items():
        _hold(rewriter, modules(design)[module], ports)
    return rewriter.applied()


def is_asserted(design: Design, logic: Design, output: str) -> bool:
    """Whether an assertion in the design, or other source that its `logic` lacks, names `module.port`."""
    module, _, port = output.partition(".")

    def uses(own: Design) -> int:
        found = modules(own).get(module)
        return sum(name.identifier.valueText == port for name in nodes(found, *_NAMES)) if found else 0

    return uses(design) > uses(without_assertions(logic))


def _hold(rewriter: Rewriter, module: Node, ports: Mapping[str, Mapping[int, str]]) -> bool:
    """`ports` has the condition for each level. False if the module has none of them."""
    groups = [group for group in _groups(module) if any(own.name.valueText in ports for own in group.declarators)]
    names = [declarator.name.valueText for group in groups for declarator in group.declarators]
    inner = {name: escaped(f"{RESERVED}inner_{name}") for name in names}
    members = [member for member in module.members if member.kind != SyntaxKind.PortDeclaration]
    declared = {
        declarator.name.valueText
        for member in members
        if member.kind in _DECLARATIONS
        for declarator in nodes(member, SyntaxKind.Declarator)
    }
    for group in groups:
        _split(rewriter, group, {name: new for name, new in inner.items() if name not in declared})
    for member in members:
        _rename(rewriter, member, inner)
    for name, new in inner.items():
        port, spare = escaped(name), escaped(f"{RESERVED}spare_{name}")
        arms = "".join(f"{when} ? {{$bits({port})+1{{1'b{level}}}}} : " for level, when in ports.get(name, {}).items())
        # A concatenation needs no cast to an enum.
        held = f"wire {spare}; assign {{{spare}, {port}}} = {arms}{{1'b0, {new}}};"
        text = held if arms else f"assign {port} = {new};"
        rewriter.insert_before(
            module.endmodule, f" /* verilator lint_save */ {_WAIVED}{text} /* verilator lint_restore */ "
        )
    return bool(groups)


def _groups(module: Node) -> Iterator[_Group]:
    """Of the outputs."""
    found: list[_Group] = []
    units = [member for member in module.members if member.kind == SyntaxKind.TimeUnitsDeclaration]
    for port in nodes(module.header, SyntaxKind.ImplicitAnsiPort):
        if found and not any(token.rawText for token in tokens(port.header)):
            found[-1].declarators.append(port.declarator)
        else:
            found.append(_Group(port.header, [port.declarator], units[-1] if units else module.header.semi))
    for member in module.members:
        if member.kind == SyntaxKind.PortDeclaration:
            found.append(_Group(member.header, nodes(member, SyntaxKind.Declarator), member))
    plain = (group for group in found if group.header.kind != SyntaxKind.InterfacePortHeader)
    return (group for group in plain if group.header.direction.valueText == "output")


def _split(rewriter: Rewriter, group: _Group, inner: Mapping[str, str]) -> None:
    """Declare the `inner` signals as the ports were, and leave ports that a continuous assignment can drive."""
    kind = rewriter.text(group.header).strip().removeprefix("output").strip()
    if not kind or re.match(r"\[|(un)?signed\b", kind):
        kind = f"wire {kind}"
    rewriter.replace(group.header, "output " + re.sub(r"^reg\b", "wire", kind) + " ")
    for declarator in group.declarators:
        if new := inner.get(declarator.name.valueText):
            rest = "".join(map(rewriter.text, (*declarator.dimensions, declarator.initializer)))
            rewriter.insert_after(group.last, f" {kind} {new} {rest}; ")
        if declarator.initializer:
            rewriter.replace(declarator.initializer, "")


def _rename(rewriter: Rewriter, member: Node, inner: Mapping[str, str]) -> None:
    """A local variable that hides an output is renamed with it."""
    for name in nodes(member, *_NAMES):
        is_field = name.parent.kind == SyntaxKind.ScopedName and name.parent.right is name
        if name.identifier.valueText in inner and not is_field:
            rewriter.replace(name.identifier, inner[name.identifier.valueText])
    for declarator in nodes(member, SyntaxKind.Declarator):
        if declarator.name.valueText in inner and declarator.parent.kind != SyntaxKind.StructUnionMember:
            rewriter.replace(declarator.name, inner[declarator.name.valueText])
    for connection in nodes(member, SyntaxKind.NamedPortConnection):
        if connection.name.valueText in inner and not connection.openParen:
            rewriter.insert_after(connection.name, f" ({inner[connection.name.valueText]})")
    for wildcard in nodes(member, SyntaxKind.WildcardPortConnection):
        named = {connection.name.valueText for connection in nodes(wildcard.parent, SyntaxKind.NamedPortConnection)}
        for name in (_ports_of(rewriter, wildcard.parent.parent.type.valueText) - named) & inner.keys():
            rewriter.insert_after(wildcard, f", .{escaped(name)}({inner[name]})")


def _ports_of(rewriter: Rewriter, name: str) -> set[str]:
    declared = nodes(rewriter.parsed.root, SyntaxKind.ModuleDeclaration)
    lists = [module.header.ports for module in declared if module.header.name.valueText == name and module.header.ports]
    kinds = SyntaxKind.Declarator, SyntaxKind.PortReference
    return {port.name.valueText for ports in lists for port in nodes(ports, *kinds)}
