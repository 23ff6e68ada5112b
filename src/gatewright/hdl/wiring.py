"""Connectivity: where a testbench instantiates a design, and what drives each port and net."""

import functools
import itertools
import re
from collections.abc import Iterator

from msgspec import Struct, structs
from pyslang import ast

from .design import Design
from .hierarchy import NAMES, signal_of
from .naming import roots
from .parsing import Diagnostic, Elaborated, Node, elaborate, nodes, reads
from .plain_ports import WRAPPER_SUFFIX
from .ports import Direction, Interface, Port, port_of
from .sealing import RESERVED

_FLOATING = re.compile(r"(?i)'[sbh]*[\da-f_x]*[z?]")
_TABLE_ROWS = re.compile(rb"(?m)^( *(\w+)\[\d+\] = [\w'{}, ]*;\n)(?: *\2\[\d+\] = [\w'{}, ]*;\n)++")
_OPAQUE = (ast.SymbolKind.Instance, ast.SymbolKind.PrimitiveInstance, ast.SymbolKind.Subroutine)


class Placement(Struct, frozen=True):
    """One instance of a design in a testbench."""

    path: str
    ports: tuple[Port, ...]
    """With the widths that the testbench's parameters give them."""
    reference: str = ""
    """The path of a reference model beside it, with the same ports and the same inputs."""


def together(bench: Design, design: Design) -> Design:
    """One design that holds both, with the testbench on top."""
    return structs.replace(bench, sources=(*design.sources, *bench.sources), data=(*design.data, *bench.data))


@functools.lru_cache(maxsize=32)
def placements(bench: Design, design: Design) -> tuple[Placement, ...]:
    """Where the testbench instantiates the design's top module."""
    elaborated = Elaborated(together(bench, design), ignore_unknown=True)
    instances = elaborated.below_tops(ast.SymbolKind.Instance)

    def wires(instance: Node, direction: str) -> dict[str, list[str]]:
        return {
            connection.port.name: [symbol.hierarchicalPath for symbol in reads(connection.expression)]
            for connection in instance.portConnections
            if connection.expression
            and connection.port.kind == ast.SymbolKind.Port
            and connection.port.direction.name == direction
        }

    found = []
    for instance in (instance for instance in instances if instance.body.name == design.top):
        inputs, outputs = wires(instance, "In"), wires(instance, "Out")
        references = (
            other.hierarchicalPath
            for other in instances
            if other.body.name != design.top
            and (outputs and wires(other, "Out").keys() == outputs.keys())
            and wires(other, "In") == inputs
        )
        ports = tuple(port_of(port) for port in instance.body.portList)
        found.append(Placement(instance.hierarchicalPath, ports, next(references, "")))
    return tuple(found)


def driving_roots(bench: Design, design: Design) -> list[str]:
    """The testbench's root modules that have the design below them."""
    return [name for name in roots(bench) if placements(structs.replace(bench, top=name), design)]


@functools.lru_cache(maxsize=256)
def contested_ports(bench: Design, interface: Interface) -> tuple[str, ...]:
    """The outputs and inouts that the testbench drives, where it has no tri-state bus to share.

    A design that declares its input as an output could turn the stimulus into X for a reference model too.
    """
    parameters = "".join(f"parameter {name} = 1; " for name in interface.parameters)
    ports = ", ".join(f"input \\{port.name} " for port in interface.ports)
    stub = Design.of(f"module \\{interface.top} ({ports}); {parameters}endmodule", path="gatewright_stub.sv")
    # A table's first row shows what drives it, and the rest would take most of the time.
    bench = bench.with_files({path: _TABLE_ROWS.sub(rb"\1", data) for path, data in bench.files.items()})
    elaborated = Elaborated(together(bench, stub), ignore_unknown=True)
    suspects = {port.name for port in interface.outputs}
    contested = []
    for instance in elaborated.below_tops(ast.SymbolKind.Instance):
        for connection in instance.portConnections if instance.body.name == interface.top else ():
            wire = connection.expression
            while wire is not None and wire.kind == ast.ExpressionKind.Conversion:
                wire = wire.operand
            if connection.port.name not in suspects or wire is None or not (symbol := wire.getSymbolReference()):
                continue
            if not symbol.isValue:  # an interface
                continue
            is_net = symbol.kind == ast.SymbolKind.Net
            if wire.kind == ast.ExpressionKind.NamedValue:
                driven = (is_net and symbol.initializer) or elaborated.drivers(symbol)
            else:  # the other bits of a net may well have other drivers
                driven = not is_net and any(driver.kind.name == "Procedural" for driver in elaborated.drivers(symbol))
            if driven and not (is_net and _is_tristate(elaborated, symbol)):
                contested.append(connection.port.name)
    return tuple(dict.fromkeys(contested))


def _is_tristate(elaborated: Elaborated, net: Node) -> bool:
    """Whether a net is declared as a bus, or a Z can come to it from the statements behind it."""
    behind = [net]
    for symbol in behind:  # the list grows
        holders = [driver.containingSymbol for driver in elaborated.drivers(symbol)]
        drivers = [node.syntax for node in (symbol, *holders) if node.syntax is not None]
        is_opaque = any(holder.kind in _OPAQUE for holder in holders)
        is_bus = symbol.kind == ast.SymbolKind.Net and symbol.netType.name != "wire"
        if is_opaque or is_bus or any(_FLOATING.search(str(driver)) for driver in drivers):
            return True
        values = [holder.assignment for holder in holders if holder.kind == ast.SymbolKind.ContinuousAssign]
        values += [symbol.initializer] if symbol.initializer else []
        behind += [source for value in values for source in reads(value) if source not in behind]
    return False


def contended_nets(design: Design) -> Iterator[Diagnostic]:
    """Where a second continuous assignment drives bits of a net that is no tri-state bus."""
    elaborated = elaborate(design)
    for net in elaborated.below_tops(ast.SymbolKind.Net):
        drivers = [driver for driver in elaborated.drivers(net) if not driver.isInputPort]
        for first, second in itertools.pairwise(sorted(drivers, key=lambda driver: driver.bounds)):
            if second.bounds[0] <= first.bounds[1] and not _is_tristate(elaborated, net):
                yield elaborated.parsed.at(second.sourceRange.start, f"`{net.name}` has more than one driver")


def driven_inputs(design: Design) -> tuple[Diagnostic, ...]:
    """Where the top module drives one of its own inputs, which in most simulators changes the stimulus."""
    elaborated = elaborate(design)
    places = [
        (driver.sourceRange.start, symbol.name)
        for top in elaborated.tops
        for symbol in _inputs(top)
        for driver in elaborated.drivers(symbol)
        if not driver.isInputPort
    ]
    for top in elaborated.tops:  # a switch conducts both ways, and up through any depth of input ports
        inputs = [symbol for instance in nodes(top, ast.SymbolKind.Instance) for symbol in _inputs(instance)]
        for switch in (
            primitive
            for primitive in nodes(top, ast.SymbolKind.PrimitiveInstance)
            if "tran" in primitive.primitiveType.name
        ):
            joined = (symbol for terminal in list(switch.portConnections)[:2] for symbol in reads(terminal))
            places += [(switch.location, symbol.name) for symbol in joined if symbol in inputs]
    return tuple(
        structs.replace(elaborated.parsed.at(place, f"the design drives its own input `{name}`."), symbol=name)
        for place, name in places
    )


def _inputs(instance: Node) -> list[Node]:
    ports = (port for port in instance.body.portList if port_of(port).direction == Direction.INPUT)
    return [port.internalSymbol for port in ports if port.internalSymbol is not None]


def driving_lines(design: Design, signal: str) -> tuple[tuple[str, int, int], ...]:
    """The file, first line and last line of each of the user's statements that drives a signal of the top module.

    For `instance/pin`, an input of a black box, that is the instance.
    """
    elaborated = elaborate(design)
    found: list[tuple[str, int, int]] = []

    def span(symbol: Node) -> tuple[str, int, int]:
        whole = symbol.syntax.sourceRange
        first, last = (elaborated.parsed.at(end, "") for end in (whole.start, whole.end))
        return first.path, first.line, last.line

    def is_generated(symbol: Node) -> bool:
        return span(symbol)[0].startswith(RESERVED) or span(symbol)[0].endswith(f"{WRAPPER_SUFFIX}.sv")

    pending = [top.body.find(signal) for top in elaborated.tops]
    if not any(pending) and "/" in signal:
        boxes = (top.body.lookupName(signal.rpartition("/")[0]) for top in elaborated.tops)
        return tuple(span(box) for box in boxes if box and box.syntax)
    while pending and len(found) < 8:
        if (symbol := pending.pop(0)) is None or not symbol.isValue:
            continue
        places = [symbol] if symbol.kind == ast.SymbolKind.Net and symbol.initializer else []
        for holder in places + [
            driver.containingSymbol for driver in elaborated.drivers(symbol) if not driver.isInputPort
        ]:
            if holder.kind == ast.SymbolKind.Instance and not is_generated(holder.definition):
                links = (
                    link for link in holder.portConnections if link.expression and symbol in reads(link.expression)
                )
                pending += [getattr(link.port, "internalSymbol", None) for link in links]
            elif holder.syntax is None or holder.kind == ast.SymbolKind.InstanceBody:
                continue
            elif not is_generated(holder):
                found.append(span(holder))
            elif holder.kind == ast.SymbolKind.ContinuousAssign:
                pending += map(signal_of, nodes(holder.assignment.right, *NAMES))
    return tuple(dict.fromkeys(found))
