"""The interface of a design's top module: its ports, parameters and clocking."""

import enum
import functools
import re

from msgspec import Struct, structs
from pyslang import ast

from ..tools import InputError, suggest
from .clocking import Basis, Clock, Clocking, Reset, decide
from .design import Design
from .parsing import Node, elaborate, reads

_SLOW_UNIT = re.compile(rb"(?:`timescale|\btimeunit)\s+(10{0,2})\s*([num]?s)")
_DELAY = re.compile(rb"#\s*[\w`]|(=|\bassign)\s*#")


class Direction(enum.StrEnum):
    INPUT = "input"
    OUTPUT = "output"
    INOUT = "inout"


class Port(Struct, frozen=True):
    name: str
    direction: Direction
    width: int
    """In all: an unpacked array counts as its elements side by side, leftmost first. 0 if it is not made of bits."""
    signed: bool = False
    unpacked: tuple[tuple[int, int], ...] = ()


class Interface(Struct, frozen=True):
    top: str
    ports: tuple[Port, ...]
    clocking: Clocking = Clocking()
    parameters: tuple[str, ...] = ()
    timescale: str = "1ns/1ps"
    """For a testbench that drives it, so that the design's own delays are short beside a step."""

    @property
    def clocks(self) -> tuple[Clock, ...]:
        return self.clocking.clocks

    @property
    def resets(self) -> tuple[Reset, ...]:
        return self.clocking.resets

    @property
    def inputs(self) -> tuple[Port, ...]:
        """The ports that can be driven, inouts included."""
        return tuple(port for port in self.ports if port.direction != Direction.OUTPUT)

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The ports that can be observed, inouts included."""
        return tuple(port for port in self.ports if port.direction != Direction.INPUT)


@functools.lru_cache(maxsize=256)
def interface(design: Design) -> Interface | None:
    """The interface of `design.top`, or None if there is no such module."""
    elaborated = elaborate(design)
    if len(elaborated.tops) != 1:
        return None
    body = elaborated.tops[0].body
    ports = tuple(port_of(port) for port in body.portList)
    bits = [port.name for port in ports if port.direction == Direction.INPUT and port.width == 1]
    parameters = tuple(parameter.name for parameter in body.parameters if not parameter.isLocalParam)
    return Interface(body.name, ports, decide(design, body, bits), parameters, _timescale(design))


def _timescale(design: Design) -> str:
    declared = (_SLOW_UNIT.findall(source.data) for source in design.sources if _DELAY.search(source.data))
    units = [(int(number), unit.decode()) for matches in declared for number, unit in matches]
    number, unit = max([(1, "ns"), *units], key=lambda pair: (("ns", "us", "ms", "s").index(pair[1]), pair[0]))
    return f"{number}{unit}/{'1ps' if unit == 'ns' else '1ns'}"


def check_clocking(design: Design) -> None:
    """Raises InputError if a clock or reset that the user gave is not a one-bit input, or contradicts the design."""
    given = (*(design.clocks or ()), *(Reset.given(word).name for word in design.resets or ()))
    if not given or (found := interface(design)) is None:
        return
    bits = [port.name for port in found.inputs if port.width == 1]
    for name in given:
        if name not in bits:
            raise InputError(
                f'`{found.top}` has no one-bit input "{name}" to be a clock or reset.{suggest(name, bits)}'
            )
    if fault := contradiction(design):
        raise InputError(fault)


def contradiction(design: Design) -> str:
    """How the clocks and resets that the user gave go against the design's event lists, or nothing."""
    if not design.clocks and not design.resets:
        return ""
    given, inferred = interface(design), interface(structs.replace(design, clocks=None, resets=None))
    if given is None or inferred is None:
        return ""
    levels = {reset.name: reset.active for reset in inferred.resets if reset.asynchronous}
    for reset in given.resets:
        if design.resets and levels.get(reset.name, reset.active) != reset.active:
            return f"`{reset.name}` is an asynchronous reset that is active high. Name it without `!`."
    on_edges = [clock.name for clock in inferred.clocks if clock.evidence == Basis.EDGE]
    known = (*inferred.clocking.clock_names, *levels)
    idle = [clock.name for clock in given.clocks if clock.name not in known]
    if idle and (missed := [name for name in on_edges if name not in given.clocking.clock_names]):
        return f"`{idle[0]}` clocks nothing, and `{missed[0]}` does. Name that as the clock."
    return ""


def unread_inputs(design: Design) -> set[str]:
    """The inputs of the top module that nothing in it names."""
    body = elaborate(design).tops[0].body
    used = {symbol.name for symbol in reads(body)}
    return {port.name for port in body.portList if port_of(port).direction == Direction.INPUT} - used


def port_of(symbol: Node) -> Port:
    if symbol.kind != ast.SymbolKind.Port:
        return Port(symbol.name, Direction.INOUT, 0)
    direction = {"In": Direction.INPUT, "Out": Direction.OUTPUT}.get(symbol.direction.name, Direction.INOUT)
    element, count, unpacked = symbol.type.canonicalType, 1, []
    while element.isUnpackedArray and element.hasFixedRange:
        unpacked.append((element.fixedRange.left, element.fixedRange.right))
        count *= element.fixedRange.width
        element = element.elementType.canonicalType
    width = element.bitWidth * count if element.isIntegral else 0
    return Port(symbol.name, direction, width, element.isSigned, tuple(unpacked))
