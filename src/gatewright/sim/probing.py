"""Watching the signals inside a design under given waves, and slicing their values."""

import re
from collections.abc import Mapping

from msgspec import structs

from .. import hdl
from ..hdl import Design, Direction, Source, escaped
from ..hdl.slicing import Slicer, signal_widths
from .replaying import Failure, replay
from .waves import Column, Waves

_WRAPPER = f"{hdl.RESERVED}watch"
# The wrapper is not sealed, so only a plain path gets into it.
_PLAIN_PATH = re.compile(r"[A-Za-z_]\w*(\[\d+\])*(\.[A-Za-z_]\w*(\[\d+\])*)*", re.ASCII)


def probe(design: Design, waves: Waves, widths: Mapping[str, int], seconds: float = 60) -> dict[str, Column] | Failure:
    """A column for each of some signals of a sealed design, by its path below the top module."""
    interface = hdl.interface(design)
    if interface is None:
        return Failure(f"There is no module `{design.top}`.", compiled=False)
    driven = [port for port in interface.inputs if port.name in waves.inputs and not port.unpacked]
    if any(port.direction == Direction.INPUT and port not in driven for port in interface.ports):
        return Failure("Only the ports of this design can be shown.", compiled=False)
    probes = {f"{_WRAPPER}{index}": name for index, name in enumerate(widths) if _PLAIN_PATH.fullmatch(name)}
    ports = [f"input [{port.width - 1}:0] {escaped(port.name)}" for port in driven]
    ports += [f"output [{widths[name] - 1}:0] {port}" for port, name in probes.items()]
    values = ", ".join(f".{name}({value})" for name, value in design.parameters)
    connections = ", ".join(f".{escaped(port.name)}({escaped(port.name)})" for port in driven)
    lines = [
        f"module {_WRAPPER}({', '.join(ports)});",
        f"{escaped(interface.top)} {f'#({values})' if values else ''} {_WRAPPER}ed({connections});",
        *(f"assign {port} = {_WRAPPER}ed.{name};" for port, name in probes.items()),
        "endmodule",
    ]
    wrapper = Source(f"{_WRAPPER}.sv", "\n".join(lines).encode())
    wrapped = structs.replace(design, sources=(*design.sources, wrapper), top=_WRAPPER, parameters=())
    seen = replay(wrapped, waves, seconds=seconds)
    return seen if isinstance(seen, Failure) else {name: seen.outputs[port] for port, name in probes.items()}


def slicer(design: Design, waves: Waves, seconds: float = 60) -> Slicer | Failure:
    """Simulate a sealed design once, after which `slice(signal, step)` explains any value in those waves."""
    values = probe(design, waves, signal_widths(design), seconds)
    return values if isinstance(values, Failure) else Slicer(design, values)
