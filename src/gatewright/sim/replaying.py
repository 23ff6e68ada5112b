"""Driving a design with given waves."""

import itertools
import re
from collections.abc import Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import ENDED, Design, Direction, Interface, Port, Source, escaped
from ..tools import Outcome, Stop
from .building import Simulator, build
from .faults import tool_fault
from .portlog import LOG, columns, elements, print_ports, read_log
from .waves import Waves


class Failure(Struct, frozen=True):
    """Why a design could not be simulated to the end."""

    message: str
    compiled: bool = True
    timed_out: bool = False
    is_tool_fault: bool = False


def stopped_early(outcome: Outcome, seconds: float) -> str:
    """What cut a simulation short, or nothing if it ran to its end."""
    if outcome.stopped == Stop.OUTPUT:
        return "The simulation printed more than the limit allows."
    if outcome.stopped:
        return f"The simulation did not end within {seconds:g} s. Look for a zero-delay loop, or an endless wait."
    if ended := re.search(rf"([^\s:][^:\n]*:\d+):[^\n]*{ENDED}", outcome.out):
        return f"{ended[1].removeprefix('./')}: {ENDED}. Only the testbench may."
    return f"{ENDED.capitalize()}. Only the testbench may." if ENDED in outcome.out + outcome.err else ""


def replay(design: Design, waves: Waves, simulator: Simulator | None = None, seconds: float = 60) -> Waves | Failure:
    """The waves with `outputs` filled in by simulating a sealed design. An input with no column floats."""
    interface = hdl.interface(design)
    if interface is None:
        return Failure(f"There is no module `{design.top}`.", compiled=False)
    with build(driver(interface, waves), design, simulator) as built:
        if not built.ok:
            return Failure(built.log, compiled=False)
        outcome = built.run(seconds=seconds)
        lines = read_log(built)
    if fault := tool_fault(outcome):
        return Failure(fault, is_tool_fault=True)
    if not outcome.ok or len(lines) != len(waves) or re.search(r"(?m)^ERROR: ", outcome.out):
        message = stopped_early(outcome, seconds) or outcome.out[:2000] or "The simulation stopped early."
        return Failure(message, timed_out=outcome.stopped == Stop.TIME)
    return structs.replace(waves, outputs=columns([port.name for port in interface.outputs], lines))


def driver(interface: Interface, waves: Waves) -> Design:
    """A testbench that applies the waves' inputs and logs the outputs."""
    driven = [port for port in interface.inputs if port.name in waves.inputs]
    rows = zip(*(waves.inputs[port.name] for port in driven), itertools.repeat("0", len(waves)), strict=True)
    stimulus = Source("gatewright_stimulus.txt", "\n".join(map("".join, rows)).encode())
    bench = Design.of(_driver(interface, driven, waves), "gatewright_driver", "gatewright_driver.sv")
    return structs.replace(bench, data=(stimulus,))


def _driver(interface: Interface, driven: Sequence[Port], waves: Waves) -> str:
    declarations, connections, observed = [], [], []
    clocks, others = "", ""
    offset = sum(port.width for port in driven) + 1
    row = f"reg [{offset - 1}:0] gatewright_rows [0:{len(waves) - 1}], gatewright_row;"
    for index, port in enumerate(interface.ports):
        wire, value = f"gatewright_wire{index}", f"gatewright_value{index}"
        pieces = elements(wire, port)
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
            if port in driven:
                declarations.append(f"assign {{{', '.join(pieces)}}} = {value};")
        connections.append(f".{escaped(port.name)}({wire})")
        if port.direction != Direction.INPUT:
            observed.append(pieces)
    return f"""`timescale {interface.timescale}
module gatewright_driver;
  {" ".join([row, *declarations])}
  integer gatewright_log, gatewright_step;
  {escaped(interface.top)} gatewright_design({", ".join(connections)});
  initial begin
    gatewright_log = $fopen("{LOG}", "w");
    $readmemb("gatewright_stimulus.txt", gatewright_rows);
    for (gatewright_step = 0; gatewright_step < {len(waves)}; gatewright_step = gatewright_step + 1) begin
      gatewright_row = gatewright_rows[gatewright_step];
      #1 begin {clocks}end
      #499 begin {others}end
      #500 {print_ports("$fdisplay", observed)}
    end
    $fclose(gatewright_log);
    $finish;
  end
endmodule
"""
