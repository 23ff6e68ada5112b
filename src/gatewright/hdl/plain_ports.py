"""A wrapper with plain vector ports, for a top module that has interfaces or unpacked structures as ports."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping

from msgspec import structs
from pyslang import ast

from .design import Design, Source
from .naming import escaped
from .parsing import Elaborated, Node, elaborate
from .ports import Direction, Interface, port_of
from .scope import ParameterSet

WRAPPER_SUFFIX = "_with_plain_ports"
_Symbol = ast.SymbolKind
_SUPPLY, _GROUND = re.compile(r"(?i)vpwr|vpb|v(dd|cc)\w*"), re.compile(r"(?i)v?gnd|vnb|vss\w*")


class _NotBitsError(Exception):
    """A port has a part that no vector can stand for."""


@functools.lru_cache(maxsize=16)
def with_plain_ports(design: Design, tied: tuple[tuple[str, int], ...] = ()) -> Design:
    """The design under a wrapper, in a last source of its own, or as it is if it needs none or none would do.

    `bus.valid` becomes the port `bus_valid`. An interface has its default parameters. `tied` ports get a fixed level.
    """
    elaborated = elaborate(design)
    if len(elaborated.tops) != 1:
        return design
    if not tied and all(port_of(port).width for port in elaborated.tops[0].body.portList):
        return design
    return _wrapped(design, _Wrapper(elaborated, elaborated.tops[0].body, dict(tied), ()))


def interface_parameters(design: Design) -> list[str] | None:
    """Those of the top module's interface ports, as `port.NAME`. None if one is a type, or cannot be named so."""
    names = []
    for port in (port for top in elaborate(design).tops for port in top.body.portList):
        if port.kind != _Symbol.InterfacePort:
            continue
        if port.isGeneric or not port.connection[0]:
            return None
        instance = port.connection[0]
        while instance.kind == _Symbol.InstanceArray:
            instance = instance.elements[0]
        for symbol in (symbol for symbol in instance.body.parameters if not symbol.isLocalParam):
            if port.declaredRange or symbol.kind != _Symbol.Parameter or not symbol.type.isIntegral:
                return None
            names.append(f"{port.name}.{symbol.name}")
    return names


@functools.lru_cache(maxsize=16)
def with_values(design: Design, values: ParameterSet) -> Design:
    """The design with these parameters. Any of the form `port.NAME` set an interface's, under a wrapper."""
    design = structs.replace(design, parameters=tuple(pair for pair in values if "." not in pair[0]))
    if not (settings := tuple(pair for pair in values if "." in pair[0])):
        return design
    elaborated = elaborate(design)
    draft = _wrapped(design, _Draft(elaborated, elaborated.tops[0].body, {}, settings))
    if draft is design:
        return design
    elaborated = elaborate(draft)
    inner = [member for member in elaborated.tops[0].body if member.kind == _Symbol.Instance][-1]
    return _wrapped(design, _Wrapper(elaborated, inner.body, {}, settings))


def _overrides(values: Iterable[tuple[str, str]]) -> str:
    listed = ", ".join(f".{escaped(name)}({value})" for name, value in values)
    return f"#({listed}) " if listed else ""


def _wrapped(design: Design, wrapper: "_Wrapper") -> Design:
    try:
        connections = ", ".join(map(wrapper.connect, wrapper.module.portList))
    except _NotBitsError:
        return design
    top = design.top + WRAPPER_SUFFIX
    instance = f"{escaped(design.top)} {_overrides(design.parameters)}{wrapper.unused('wrapped')}({connections});"
    lines = [f"module {escaped(top)}({', '.join(wrapper.ports)});", *wrapper.body, instance, "endmodule\n"]
    source = Source(f"{top}.sv", "\n".join(lines).encode())
    return structs.replace(design, sources=(*design.sources, source), top=top, parameters=())


def power_pins(netlist: Interface, source: Interface) -> tuple[tuple[str, int], ...]:
    """The supply and ground ports that a netlist has and its source lacks, each with its level."""
    known = {port.name for port in source.ports}
    extra = [port.name for port in netlist.inputs if port.width == 1 and port.name not in known]
    supplies, grounds = ([name for name in extra if pattern.fullmatch(name)] for pattern in (_SUPPLY, _GROUND))
    return (*((name, 1) for name in supplies), *((name, 0) for name in grounds)) if supplies and grounds else ()


class _Wrapper:
    def __init__(self, elaborated: Elaborated, module: Node, tied: Mapping[str, int], settings: ParameterSet) -> None:
        self.module, self._tied, self._settings = module, tied, settings
        self.ports: list[str] = []
        self.body: list[str] = []
        self._elaborated = elaborated
        self._taken = {port.name for port in module.portList}

    def unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return escaped(name)

    def connect(self, symbol: Node) -> str:
        name, port = escaped(symbol.name), port_of(symbol)
        if symbol.name in self._tied:
            self.body.append(f"wire {name} = 1'b{self._tied[symbol.name]};")
        elif symbol.kind == _Symbol.InterfacePort:
            self._interface(symbol)
        elif port.width:
            ranges = "".join(f"[{left}:{right}]" for left, right in port.unpacked)
            element = port.width
            for left, right in port.unpacked:
                element //= abs(left - right) + 1
            self.ports.append(
                f"{port.direction} wire {'signed ' if port.signed else ''}[{element - 1}:0] {name} {ranges}"
            )
        elif symbol.kind == _Symbol.Port:
            self.body.append(f"{_declaration(symbol.type, name)};")
            self._expose(symbol.name, name, symbol.type, port.direction)
        else:
            raise _NotBitsError
        return f".{name}({name})"

    def _expose(self, label: str, signal: str, declared: Node, direction: Direction) -> None:
        if direction == Direction.INOUT:
            raise _NotBitsError
        for suffix, part, width in _vectors(declared):
            name = self.unused(label + suffix)
            self.ports.append(f"{direction} wire [{width - 1}:0] {name}")
            inner = signal + part
            self.body.append(
                f"assign {inner} = {name};" if direction == Direction.INPUT else f"assign {name} = {inner};"
            )

    def _interface(self, port: Node) -> None:
        if port.isGeneric or port.interfaceDef is None:
            raise _NotBitsError
        ranges, name = list(port.declaredRange or ()), escaped(port.name)
        instance = port.connection[0]
        while instance.kind == _Symbol.InstanceArray:
            instance = instance.elements[0]
        pins, links = [port_of(pin) for pin in instance.body.portList], []
        for pin in pins:
            if pin.direction != Direction.INPUT or pin.unpacked or not pin.width:
                raise _NotBitsError
            count = len(list(itertools.product(*(range(span.width) for span in ranges))))
            wire = self.unused(f"{port.name}_{pin.name}")
            self.ports.append(f"input wire [{pin.width * count - 1}:0] {wire}")
            links.append(f".{escaped(pin.name)}({wire})")
        dimensions = "".join(f"[{span.left}:{span.right}]" for span in ranges)
        own = ((key.partition(".")[2], value) for key, value in self._settings if key.startswith(f"{port.name}."))
        self.body.append(f"{escaped(port.interfaceDef.name)} {_overrides(own)}{name} {dimensions}({', '.join(links)});")
        signals = [
            pair
            for pair in self._signals(instance.body, port.modport)
            if pair[0].name not in {pin.name for pin in pins}
        ]
        for indices in itertools.product(*(range(span.lower, span.upper + 1) for span in ranges)):
            label, element = (
                "_".join([port.name, *map(str, indices)]),
                name + "".join(f"[{index}]" for index in indices),
            )
            for signal, direction in signals:
                self._expose(f"{label}_{signal.name}", f"{element}.{escaped(signal.name)}", signal.type, direction)

    def _signals(self, body: Node, modport: str) -> Iterator[tuple[Node, Direction]]:
        """What the module can read or drive. A signal is an input if neither it nor the interface drives it."""
        listed = [member for member in body.find(modport) if member.kind == _Symbol.ModportPort] if modport else []
        if any(member.explicitConnection or member.direction.name not in ("In", "Out") for member in listed):
            raise _NotBitsError
        outputs = {member.name for member in listed if member.direction.name == "Out"}
        for signal in (member for member in body if member.kind in (_Symbol.Variable, _Symbol.Net)):
            is_driven = signal.name in outputs or self._elaborated.drivers(signal)
            yield signal, Direction.OUTPUT if is_driven else Direction.INPUT


class _Draft(_Wrapper):
    """It only instantiates, to elaborate the module with its interfaces' parameters."""

    def _expose(self, label: str, signal: str, declared: Node, direction: Direction) -> None:
        """An assignment would make an input look driven."""


def _declaration(declared: Node, name: str) -> str:
    """An unpacked structure is compatible only with itself, so it needs the name of its typedef."""
    while declared.kind == _Symbol.FixedSizeUnpackedArrayType:
        name, declared = f"{name} [{declared.fixedRange.left}:{declared.fixedRange.right}]", declared.elementType
    if declared.kind != _Symbol.TypeAlias or "." in declared.lexicalPath:
        raise _NotBitsError
    return f"{declared.lexicalPath} {name}"


def _vectors(declared: Node) -> Iterator[tuple[str, str, int]]:
    """The packed parts of a type: an ending for the name of each one's port, its selects, and its width."""
    kind = declared.canonicalType
    if kind.isIntegral:
        yield "", "", kind.bitWidth
        return
    if kind.kind == _Symbol.FixedSizeUnpackedArrayType:
        indices = range(kind.fixedRange.lower, kind.fixedRange.upper + 1)
        parts = [(f"_{index}", f"[{index}]", kind.elementType) for index in indices]
    elif kind.kind == _Symbol.UnpackedStructType:
        parts = [
            (f"_{field.name}", f".{escaped(field.name)}", field.type) for field in kind if field.kind == _Symbol.Field
        ]
    else:
        raise _NotBitsError
    for ending, select, inner in parts:
        yield from ((ending + more, select + deeper, width) for more, deeper, width in _vectors(inner))
