"""Replaying a witness in Icarus, which must show the signals as the netlist has them."""

import math

from msgspec import structs

from ... import hdl
from ...hdl import RESERVED, Design, Source, escaped
from ...hdl.sva.specification import Role, Specification
from ...netlist.probes import POWER_UP
from ...sim import Failure, Simulator, Waves, replay

_SHOWN = f"{RESERVED}assertion_shown"
_WRAPPER, _INSTANCE = f"{RESERVED}probed", f"{RESERVED}top"


def is_confirmed(specification: Specification, number: int, waves: Waves) -> bool:
    """`waves` are the netlist's. They stand if Icarus does not take the design, or cannot start in their state."""
    if POWER_UP in waves.inputs:
        return True
    statement = specification.statements[number]

    def write(own: int, condition: str) -> str:
        comparison = "===" if statement.assertion.role is Role.COVER else "!=="
        # `replay` gives each step 1,000 ns.
        test = f"|({condition}) {comparison} 1'b1 && $realtime >= {1000 * (len(waves) - 1)}ns"
        return f'begin if ({test}) $error("{_SHOWN}"); end' if own == number else "begin end"

    watched = {signal.path: signal.width for signal in statement.signals if not signal.unpacked}
    design, names = _wrapped(specification, specification.written(write), watched)
    inputs = {names.get(name, name): column for name, column in waves.inputs.items()}
    clocks = tuple(names.get(name, name) for name in waves.clocks)
    seen = replay(design, Waves(inputs, clocks, {"": [""] * len(waves)}), Simulator.ICARUS)
    if isinstance(seen, Failure):
        return not seen.compiled or _SHOWN in seen.message
    columns = ((seen.outputs[f"{RESERVED}probe{place}"], waves.outputs[path]) for place, path in enumerate(watched))
    return not statement.timing and all(list(theirs) == list(ours) for theirs, ours in columns)


def _wrapped(specification: Specification, design: Design, watched: dict[str, int]) -> tuple[Design, dict[str, str]]:
    """Below a module that drives the free signals and puts out the watched ones, and the free ones' names there."""
    interface = hdl.interface(specification.plain)
    assert interface, "it has been elaborated"
    ports, connections, lines, names = [], [], [], {}
    for port in interface.ports:
        name, dimensions = escaped(port.name), "".join(f"[{left}:{right}]" for left, right in port.unpacked)
        elements = math.prod(abs(left - right) + 1 for left, right in port.unpacked)
        ports.append(f"{port.direction} wire [{port.width // elements - 1}:0] {name} {dimensions}")
        connections.append(f".{name}({name})")
    for place, signal in enumerate(specification.free):
        names[signal.path] = f"{RESERVED}free{place}"
        ports.append(f"input wire [{signal.width - 1}:0] {names[signal.path]}")
        lines.append(f"initial force {_INSTANCE}.{signal.path} = {names[signal.path]};")
    for place, (path, width) in enumerate(watched.items()):
        ports.append(f"output wire [{width - 1}:0] {RESERVED}probe{place}")
        lines.append(f"assign {RESERVED}probe{place} = {_INSTANCE}.{path};")
    lines.append(f"{escaped(interface.top)} {_INSTANCE}({', '.join(connections)});")
    text = "\n".join([f"module {_WRAPPER}({', '.join(ports)});", *lines, "endmodule\n"])
    sources = (*design.sources, Source(f"{_WRAPPER}.sv", text.encode()))
    return structs.replace(design, sources=sources, top=_WRAPPER), names
