"""Driving a design with given waves, and recording the waves that a testbench makes."""

import itertools
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from ..hdl import ENDED, Design, Direction, Port, Source, interface, placements
from ..tools import Outcome, Stop
from .build import Build, Simulator, build
from .waves import Column, Waves

_LOG = "gatewright_waves.txt"
MAX_RECORDED_STEPS = 500_000


class Failure(Struct, frozen=True):
    """Why a design could not be simulated to the end."""

    message: str


def escaped(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][\w$]*", name) else f"\\{name} "


def stopped_early(outcome: Outcome, seconds: float) -> str:
    """What cut a simulation short, or nothing if it ran to its end."""
    if outcome.stopped == Stop.OUTPUT:
        return "The simulation printed more than the limit allows."
    if outcome.stopped:
        return f"The simulation did not end within {seconds:g} s. Look for a loop that takes no simulated time."
    if ended := re.search(rf"([^\s:][^:\n]*:\d+):[^\n]*{ENDED}", outcome.out):
        return f"{ended[1].removeprefix('./')}: {ENDED}. Only the testbench may."
    return ""


def replay(design: Design, waves: Waves, simulator: Simulator | None = None, seconds: float = 60) -> Waves | Failure:
    """The waves with `outputs` filled in by simulating a sealed design. An input with no column floats."""
    face = interface(design)
    if face is None:
        return Failure(f"There is no module `{design.top}`.")
    driven = [port for port in face.inputs if port.name in waves.inputs]
    rows = zip(*(waves.inputs[port.name] for port in driven), itertools.repeat("0", len(waves)), strict=True)
    stimulus = Source("gatewright_stimulus.txt", "\n".join(map("".join, rows)).encode())
    driver = Design.of(_driver(face.top, face.ports, driven, waves), "gatewright_driver", "gatewright_driver.sv")
    with build(structs.replace(driver, data=(stimulus,)), design, simulator) as built:
        if not built.ok:
            return Failure(built.log)
        outcome = built.run(seconds=seconds)
        lines = _log(built)
    if not outcome.ok or len(lines) != len(waves) or re.search(r"(?m)^ERROR: ", outcome.out):
        return Failure(stopped_early(outcome, seconds) or outcome.out[:2000] or "The simulation stopped early.")
    return structs.replace(waves, outputs=_columns([port.name for port in face.outputs], lines))


def record(
    bench: Design, design: Design, simulator: Simulator | None = None, plusargs: Sequence[str] = (), seconds: float = 60
) -> Waves | None:
    """The ports of a sealed design's first instance under a testbench, a step for each time at which one changes.

    `expected` is filled in if the testbench has a reference model beside the design. None if there is nothing to watch.
    """
    face = interface(design)
    if face is None or not (found := placements(bench, design)):
        return None
    place = found[0]
    ports = [port for port in place.ports if port.width]
    inputs = [port for port in ports if port.direction == Direction.INPUT]
    outputs = [port for port in ports if port.direction != Direction.INPUT]
    watched = [(place.path, port) for port in inputs + outputs] + [(place.twin, port) for port in outputs if place.twin]
    signals = [_elements(f"{path}.{escaped(port.name)}", port) for path, port in watched]
    probe = Source("gatewright_probe.sv", _probe(signals).encode())
    top = bench.top or place.path.split(".")[0]
    bench = structs.replace(bench, sources=(*bench.sources, probe), top=top)
    with build(bench, design, simulator, beside="gatewright_probe") as built:
        if built.ok:
            built.run(plusargs, seconds)
        # Several changes at one time print the same line, and a run that is killed leaves half of one.
        steps = {row[0]: row[1:] for row in _log(built) if len(row) == len(signals) + 2}
    if not steps:
        return None
    rows = list(steps.values())
    return Waves(
        inputs=_columns([port.name for port in inputs], rows),
        clocks=tuple(clock.name for clock in face.clocks),
        outputs=_columns([port.name for port in outputs], (row[len(inputs) :] for row in rows)),
        expected=_columns([port.name for port in outputs if place.twin], (row[len(ports) :] for row in rows)),
        times=[int(time) for time in steps],
    )


def _log(built: Build) -> list[list[str]]:
    path = built.folder / _LOG
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def _columns(names: Sequence[str], rows: Iterable[Sequence[str]]) -> dict[str, Column]:
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=False))


def _elements(name: str, port: Port) -> list[str]:
    """A port as packed pieces, leftmost first."""
    ranges = [range(left, right + 1) if left <= right else range(left, right - 1, -1) for left, right in port.unpacked]
    return [name + "".join(f"[{index}]" for index in indices) for indices in itertools.product(*ranges)]


def _print(task: str, signals: Sequence[Sequence[str]], time: bool = False) -> str:
    form = " ".join(["%0d"] * time + ["%b" * len(pieces) for pieces in signals] + ["."])
    values = ["$time"] * time + [piece for pieces in signals for piece in pieces]
    return f"{task}({', '.join(['gatewright_log', f'{chr(34)}{form}{chr(34)}', *values])});"


def _probe(signals: Sequence[Sequence[str]]) -> str:
    return f"""`resetall
`timescale 1ps/1ps
module gatewright_probe;
  integer gatewright_log = $fopen("{_LOG}", "w");
  integer gatewright_steps = 0;
  time gatewright_last = 0;
  initial {_print("$fstrobe", signals, time=True)}
  always @({" or ".join(piece for pieces in signals for piece in pieces)})
    if ($time != gatewright_last && gatewright_steps < {MAX_RECORDED_STEPS}) begin
      gatewright_last = $time;
      gatewright_steps = gatewright_steps + 1;
      {_print("$fstrobe", signals, time=True)}
    end
endmodule
"""


def _driver(top: str, ports: Sequence[Port], driven: Sequence[Port], waves: Waves) -> str:
    declarations, connections, observed = [], [], []
    clocks, others = "", ""
    offset = sum(port.width for port in driven) + 1
    row = f"reg [{offset - 1}:0] gatewright_rows [0:{len(waves) - 1}], gatewright_row;"
    for index, port in enumerate(ports):
        wire, value = f"gatewright_wire{index}", f"gatewright_value{index}"
        pieces = _elements(wire, port)
        dimensions = "".join(f"[{left}:{right}]" for left, right in port.unpacked)
        if port in driven:
            is_clock = port.name in waves.clocks
            # A clock starts at its first value, so that the start is not an edge.
            start = f" = 'b{waves.inputs[port.name][0]}" if is_clock else ""
            declarations.append(f"reg [{port.width - 1}:0] {value}{start};")
            update = f"{value} = gatewright_row[{offset - 1}:{offset - port.width}]; "
            clocks, others = (clocks + update, others) if is_clock else (clocks, others + update)
            offset -= port.width
        if port in driven and port.direction == Direction.INPUT and not port.unpacked:
            wire = value
        else:
            declarations.append(f"wire [{port.width // len(pieces) - 1}:0] {wire}{dimensions};")
            declarations += [f"assign {{{', '.join(pieces)}}} = {value};"] * (port in driven)
        connections.append(f".{escaped(port.name)}({wire})")
        observed += [pieces] * (port.direction != Direction.INPUT)
    return f"""`timescale 1ns/1ps
module gatewright_driver;
  {" ".join([row, *declarations])}
  integer gatewright_log, gatewright_step;
  {escaped(top)} gatewright_design({", ".join(connections)});
  initial begin
    gatewright_log = $fopen("{_LOG}", "w");
    $readmemb("gatewright_stimulus.txt", gatewright_rows);
    for (gatewright_step = 0; gatewright_step < {len(waves)}; gatewright_step = gatewright_step + 1) begin
      gatewright_row = gatewright_rows[gatewright_step];
      #1 begin {clocks}end
      #499 begin {others}end
      #500 {_print("$fdisplay", observed)}
    end
    $fclose(gatewright_log);
    $finish;
  end
endmodule
"""
