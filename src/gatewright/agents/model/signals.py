"""The model's `signals` tool: probes any signal of the design, cycle by cycle, under a visible check's stimulus."""

from collections.abc import Sequence

from msgspec import structs

from ... import hdl
from ...gate import Finding, Trial, Verdict
from ...hdl import Design, Direction, Interface, Source, escaped
from ...hdl.queries import signal_width
from ...pack import with_parameters
from ...sim import Failure, Waves, replay
from ...testing.mismatches import cycles, table
from ...tools import InputError
from ..base import Turn

_MOST_CYCLES = 64
_MOST_SIGNALS = 8
_WRAPPER = f"{hdl.RESERVED}watch"


def signal_table(turn: Turn, names: Sequence[str], first: int, last: int | None) -> str:
    """Under the first check that fails, or else the first that has waves. Raises InputError, worded for the model."""
    candidate = turn.worktree.candidate
    findings = sorted(turn.gate.evaluate(candidate).checks, key=lambda finding: finding.verdict != Verdict.FAIL)
    waves = next(
        filter(None, (turn.gate.waves(finding.name, candidate) or finding.counterexample for finding in findings)), None
    )
    pack = turn.pack if waves is None or waves.parameters is None else with_parameters(turn.pack, waves.parameters)
    sealed = Trial(pack, candidate).sealed()
    if waves is None or isinstance(sealed, Finding) or not (interface := hdl.interface(sealed)):
        raise InputError("There are no waves: the design does not compile, or no visible check simulates it.")
    sampled = cycles(waves, interface)
    if not 0 <= first < len(sampled):
        raise InputError(f"The cycles are 0 to {len(sampled) - 1}.")
    end = min(len(sampled), first + _MOST_CYCLES, first + 12 if last is None else max(first, last) + 1)
    wanted = [name for name in dict.fromkeys(names) if name not in waves.inputs][:_MOST_SIGNALS]
    if unseen := [name for name in wanted if name not in waves.outputs]:
        watched = _probed(sealed, interface, unseen, waves.window(0, sampled[end - 1] + 1))
        waves = structs.replace(waves, outputs={**watched, **waves.outputs})
    asked = {name: column for name, column in waves.inputs.items() if name in names}
    waves = structs.replace(waves, inputs=asked | dict(waves.inputs))
    rows = table(waves, [*enumerate(sampled)][first:end], wanted, label="cycle" if waves.clocks else "sample")
    return rows + (f"\n[cut at {_MOST_CYCLES} rows]" if end <= min(last or 0, len(sampled) - 1) else "")


def _probed(sealed: Design, interface: Interface, names: list[str], waves: Waves) -> dict[str, Sequence[str]]:
    """Simulate the design inside a module that brings the signals out as ports."""
    probes = {f"{_WRAPPER}{index}": name for index, name in enumerate(names)}
    driven = [port for port in interface.inputs if port.name in waves.inputs and not port.unpacked]
    if any(port.direction == Direction.INPUT and port not in driven for port in interface.ports):
        raise InputError("Only the ports of this design can be shown.")
    ports = [f"input [{port.width - 1}:0] {escaped(port.name)}" for port in driven]
    # `signal_width` lets only a plain path into the wrapper, which is not sealed.
    ports += [f"output [{signal_width(sealed, name) - 1}:0] {probe}" for probe, name in probes.items()]
    values = ", ".join(f".{name}({value})" for name, value in sealed.parameters)
    connections = ", ".join(f".{escaped(port.name)}({escaped(port.name)})" for port in driven)
    lines = [
        f"module {_WRAPPER}({', '.join(ports)});",
        f"{escaped(interface.top)} {f'#({values})' if values else ''} {_WRAPPER}ed({connections});",
        *(f"assign {probe} = {_WRAPPER}ed.{name};" for probe, name in probes.items()),
        "endmodule",
    ]
    wrapper = Source(f"{_WRAPPER}.sv", "\n".join(lines).encode())
    seen = replay(structs.replace(sealed, sources=(*sealed.sources, wrapper), top=_WRAPPER, parameters=()), waves)
    if isinstance(seen, Failure):
        raise InputError(f"These signals could not be simulated. {seen.message[:300]}")
    return {name: seen.outputs[probe] for probe, name in probes.items()}
