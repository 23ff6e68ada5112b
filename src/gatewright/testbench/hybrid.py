"""Runs model-written stimulus and reference models in the sandbox, and writes AutoBench's driver and checker."""

import itertools
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, structs

from ..hdl import Design, Direction, Interface, escaped
from ..sim import Waves
from ..sim.portlog import elements
from ..testing.hybrid import HybridTestbench
from ..tools import Limits, run, scratch
from . import runtime
from .plan import Scenario, StimulusPlan
from .stimulus import cycles

MOST_CYCLES = 5000
_RUNTIME = Path(runtime.__file__)
_LIMITS = Limits(seconds=60, memory=2 << 30, output=16 << 20, file=128 << 20)
_Value = TypeVar("_Value")


class Fault(Struct, frozen=True):
    """What is wrong with a model's code, in words for the model."""

    message: str


class _Result(Struct, Generic[_Value]):
    value: _Value | None = None
    fault: str = ""


def scenarios(code: str, names: Mapping[str, str], interface: Interface, seed: int = 0) -> dict[str, Scenario] | Fault:
    """By function: each named scenario that yields something, with resets and clocks added."""
    clocks = {clock.name for clock in interface.clocks}
    widths = {port.name: port.width for port in interface.inputs}
    job = {"name": "stimulus", "code": code, "scenarios": list(names), "inputs": widths, "seed": seed}
    found = _work(job | {"most": MOST_CYCLES}, _Result[dict[str, list[dict[str, str]]]])
    if isinstance(found, Fault):
        return found
    made = {}
    for name, rows in found.items():
        if name not in names or not all(_fit(row, widths) for row in rows):
            return Fault("The result was tampered with. Only define the scenarios.")
        # Any value will do for an input that the model left open, and X would spread through an honest design.
        driven = [{port: bits.replace("x", "0") for port, bits in row.items() if port not in clocks} for row in rows]
        if driven:
            made[name] = cycles(names[name], interface, driven)
    return made


def expected(code: str, interface: Interface, waves: Waves) -> Waves | Fault:
    """The waves with what the reference model expects."""
    widths = {port.name: port.width for port in interface.outputs}
    job = {"name": "checker", "code": code, "inputs": waves.inputs, "clocks": waves.clocks, "outputs": widths}
    found = _work(job | {"steps": len(waves)}, _Result[dict[str, list[str]]])
    if isinstance(found, Fault):
        return found
    whole = found.keys() == widths.keys() and all(len(column) == len(waves) for column in found.values())
    if not whole or not all(_fit({name: value}, widths) for name, column in found.items() for value in set(column)):
        return Fault("The result was tampered with. Only define `Model`.")
    return structs.replace(waves, expected=found)


def pair(code: str, plan: StimulusPlan, waves: Waves) -> dict[str, bytes]:
    """`driver.sv` and `checker.py`, which check what `waves` expects, in the format of AutoBench's pairs."""
    interface = plan.interface
    settings = {
        "ports": [port.name for port in interface.inputs],
        "outputs": {port.name: port.width for port in interface.outputs},
        "clocks": waves.clocks,
        "steps": len(waves),
        "starts": plan.starts,
        "unchecked": {name: _unchecked(column) for name, column in waves.expected.items()},
    }
    checker = f"{_RUNTIME.read_text()}\n\n{runtime.MARK}{code}\n# {msgspec.json.encode(settings).decode()}\n"
    return {"driver.sv": _driver(plan, waves).encode(), "checker.py": checker.encode(errors="replace")}


def as_test(files: Mapping[str, bytes]) -> HybridTestbench:
    """The driver and the checker that `pair` wrote."""
    return HybridTestbench(bench=Design.of(files["driver.sv"], "testbench", "driver.sv"), checker=files["checker.py"])


def _fit(row: Mapping[str, str], widths: Mapping[str, int]) -> bool:
    return all(len(bits) == widths.get(port) and not bits.strip("01xz") for port, bits in row.items())


def _work(job: Mapping[str, Any], kind: type[_Result[_Value]]) -> _Value | Fault:
    with scratch({"runtime.py": _RUNTIME.read_bytes(), "job.json": msgspec.json.encode(job)}) as folder:
        # No site packages, and the same hash order in every run.
        argv: list[str | Path] = [Path(sys.executable).resolve(), "-S", "runtime.py", "job.json"]
        outcome = run(argv, folder, limits=_LIMITS, env={"PYTHONHASHSEED": "0"})
        path = folder / "result.json"
        if outcome.stopped:
            return Fault(f"It did not end within {_LIMITS.seconds:g} s, or printed too much. Look for an endless loop.")
        try:
            result = msgspec.json.decode(
                path.read_bytes() if path.is_file() and not path.is_symlink() else b"", type=kind
            )
        except msgspec.DecodeError:
            return Fault(outcome.err[-1000:] or "It ended with no result.")
    return Fault(result.fault[:1500]) if result.value is None else result.value


def _unchecked(column: Sequence[str]) -> list[tuple[int, int, str]]:
    """The first step and length of each run in which some bits are not checked, and `x` for each such bit."""
    runs, step = [], 0
    for mask, same in itertools.groupby(value.translate(str.maketrans("01z", "---")) for value in column):
        count = len(list(same))
        if "x" in mask:
            runs.append((step, count, mask))
        step += count
    return runs


def _driver(plan: StimulusPlan, waves: Waves) -> str:
    interface = plan.interface
    wires = {port.name: f"port{index}" for index, port in enumerate(interface.ports)}
    wholes = {port.name: f"{{{', '.join(elements(wires[port.name], port))}}}" for port in interface.ports}
    values = {port.name: f"value{index}" for index, port in enumerate(interface.inputs)}
    lines = ["`timescale 1ns/1ps", "module testbench;", "  integer file, scenario;"]
    for port in interface.ports:
        dimensions = "".join(f"[{left}:{right}]" for left, right in port.unpacked)
        lines.append(f"  wire [{port.width // len(elements('', port)) - 1}:0] {wires[port.name]}{dimensions};")
    for port in interface.inputs:
        start = f" = 'b{waves.inputs[port.name][0]}" if port.name in waves.clocks else ""
        lines.append(f"  reg [{port.width - 1}:0] {values[port.name]}{start};")
        lines.append(f"  assign {wholes[port.name]} = {values[port.name]};")
    links = ", ".join(f".{escaped(name)}({wire})" for name, wire in wires.items())
    overrides = ", ".join(f".{escaped(name)}({value})" for name, value in plan.parameters)
    lines.append(f"  {escaped(interface.top)}{f' #({overrides})' if overrides else ''} dut({links});")
    dumped = [
        (port.name, (values if port.direction == Direction.INPUT else wholes)[port.name]) for port in interface.ports
    ]
    form = "".join(f", {name} = %b" for name, _ in dumped).replace("\\", "\\\\").replace('"', '\\"')
    formals = ", ".join(f"input [{port.width - 1}:0] new_{values[port.name]}" for port in interface.inputs)

    def updates(clocks: bool) -> str:
        return " ".join(
            f"{variable} = new_{variable};" for name, variable in values.items() if (name in waves.clocks) == clocks
        )

    lines += [
        f"  // A step: the clocks move, then the other inputs, then a line is dumped. Inputs: {', '.join(values)}.",
        f"  task step({formals});",
        f"    #1 begin {updates(True)} end",
        f"    #1 begin {updates(False)} end",
        f'    #3 $fdisplay(file, "[check]scenario: %0d{form}", scenario, {", ".join(signal for _, signal in dumped)});',
        "  endtask",
        '  initial begin\n    file = $fopen("TBout.txt", "w");',
    ]
    for number, scenario in enumerate(plan.scenarios, 1):
        lines.append(f"    scenario = {number};  // {' '.join(scenario.name.split())}")
        for step in range(scenario.steps):
            row = (scenario.inputs[port.name][step] for port in interface.inputs)
            lines.append(f"    step({', '.join(map(_literal, row))});")
    return "\n".join([*lines, "    $fclose(file);", "    $finish;", "  end", "endmodule", ""])


def _literal(bits: str) -> str:
    return f"{len(bits)}'b{bits}" if bits.strip("01") else bits if len(bits) == 1 else f"{len(bits)}'h{int(bits, 2):x}"
