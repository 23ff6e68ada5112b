"""Black boxes as cut points: what goes into one must agree on both sides, and what comes out is any value."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from pyslang import ast
from pyslang.syntax import SyntaxKind as Kind

from ..design import Design
from ..hierarchy import live_nodes
from ..naming import escaped, modules
from ..parsing import Node, elaborate, nodes
from ..ports import Direction, port_of
from ..rewriter import Rewriter
from ..sealing import RESERVED
from .constructs import unmodelled

_ATTRIBUTES = ("blackbox", "black_box", "syn_black_box")
_DECLARATIONS = (
    Kind.PortDeclaration, Kind.ParameterDeclarationStatement, Kind.NetDeclaration, Kind.DataDeclaration,
    Kind.TypedefDeclaration, Kind.PackageImportDeclaration, Kind.TimeUnitsDeclaration, Kind.SpecifyBlock,
    Kind.EmptyMember,
)  # fmt: skip


class Cut(Struct, frozen=True):
    reference: Design
    candidate: Design
    instances: tuple[str, ...] = ()
    """The black boxes, by their paths in the reference."""


def is_black_box(instance: Node) -> bool:
    """Whether its module is marked as one, or has outputs and nothing but declarations."""
    module = instance.definition.syntax
    if not instance.isModule:
        return False
    marks = (spec.name.valueText for attribute in module.attributes for spec in nodes(attribute, Kind.AttributeSpec))
    if any(mark in _ATTRIBUTES for mark in marks):
        return True
    if any(member.kind not in _DECLARATIONS for member in module.members):
        return False
    signals = nodes(instance.body, ast.SymbolKind.Net, ast.SymbolKind.Variable)
    ports = instance.body.portList
    if any(signal.initializer for signal in signals) or any(getattr(port, "initializer", None) for port in ports):
        return False
    is_supply = any(signal.kind == ast.SymbolKind.Net and "supply" in signal.netType.name for signal in signals)
    return not is_supply and any(port_of(port).direction == Direction.OUTPUT for port in ports)


def cut(reference: Design, candidate: Design) -> Cut:
    """Both sealed designs with the pins of their black boxes as ports, which are named `instance/pin`.

    Raises UnmodelledError unless each black box of the reference has one counterpart.
    """
    ours = _black_boxes(reference)
    if not ours:
        return Cut(reference, candidate)
    theirs = _black_boxes(candidate)
    paths: list[str] = []
    counterparts: list[Node] = []
    for kind, instances in ours.items():
        others = theirs.pop(kind, {})
        renamed = [instance for path, instance in others.items() if path not in instances]
        if len(others) != len(instances) or len(renamed) > 1:
            construct = "this black box, as the other design has no one instance with the same parameters to match it"
            raise unmodelled(reference, next(iter(instances.values())).location, construct)
        paths += instances
        counterparts += [others[path] if path in others else renamed[0] for path in instances]
    for instances in theirs.values():
        raise unmodelled(candidate, next(iter(instances.values())).location, "a black box that the reference lacks")
    originals = [instance for instances in ours.values() for instance in instances.values()]
    return Cut(_exposed(reference, originals, paths), _exposed(candidate, counterparts, paths), tuple(paths))


def _black_boxes(design: Design) -> dict[object, dict[str, Node]]:
    """By module, ports and parameter values, and then by path."""
    found: dict[object, dict[str, Node]] = defaultdict(dict)
    for instance in filter(is_black_box, live_nodes(elaborate(design).tops[0].body, ast.SymbolKind.Instance)):
        values = tuple(
            (parameter.name, str(parameter.targetType.type if parameter.isType else parameter.value))
            for parameter in instance.body.parameters
        )
        found[instance.definition.name, values, frozenset(map(port_of, instance.body.portList))][_path(instance)] = (
            instance
        )
    return found


def _path(instance: Node) -> str:
    return str(instance.hierarchicalPath).partition(".")[2]


def _exposed(design: Design, instances: Sequence[Node], labels: Sequence[str]) -> Design:
    rewriter, declared = Rewriter(design), modules(design)
    names, declarations, assignments = [], [], []
    for instance, label in zip(instances, labels, strict=True):
        for pin in map(port_of, instance.body.portList):
            if pin.direction == Direction.INOUT or pin.unpacked or not pin.width:
                raise unmodelled(design, instance.location, f"the pin `{pin.name}` of this black box")
            port, inside = escaped("".join(f"{label}/{pin.name}".split())), f"{_path(instance)}.{escaped(pin.name)}"
            is_driven = pin.direction == Direction.OUTPUT
            names.append(port)
            declarations.append(f"{'input' if is_driven else 'output'} wire [{pin.width - 1}:0] {port}")
            assignments.append(f"assign {inside} = {port};" if is_driven else f"assign {port} = {inside};")
    for module in (declared[name] for name in {instance.definition.name for instance in instances}):
        rewriter.replace_all((attribute, "") for attribute in module.attributes)
        rewriter.replace_all((member, "") for member in module.members if member.kind not in _DECLARATIONS)
        rewriter.insert_before(module.endmodule, f" wire {RESERVED}cut = 1'b0; ")
    top = declared[design.top]
    ports = top.header.ports
    if names and (ports is None or not len(ports.ports)):
        raise unmodelled(design, instances[0].location, "a black box in a module with no ports")
    if names and ports.kind == Kind.AnsiPortList:
        rewriter.insert_before(ports.closeParen, "".join(f", {declaration}" for declaration in declarations))
    elif names:
        rewriter.insert_before(ports.closeParen, "".join(f", {name}" for name in names))
        rewriter.insert_after(top.header.semi, "".join(f" {declaration};" for declaration in declarations))
    rewriter.insert_before(top.endmodule, f" {' '.join(assignments)} ")
    return rewriter.applied()
