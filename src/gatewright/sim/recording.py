"""Recording the waves that a testbench makes."""

from collections.abc import Sequence

from msgspec import structs

from ..hdl import Design, Direction, Source, interface, placements
from .building import PROBE, Simulator, build
from .portlog import LOG, columns, elements, escaped, print_ports, read_log
from .races import in_true_order
from .replaying import replay
from .waves import Waves

MAX_RECORDED_STEPS = 500_000


def record(
    bench: Design,
    design: Design,
    simulator: Simulator | None = None,
    plusargs: Sequence[str] = (),
    seconds: float = 60,
    *,
    to_replay: bool = False,
) -> Waves | None:
    """The ports of a sealed design's first instance under a testbench, a step for each time at which one changes.

    `expected` is filled in if the testbench has a reference model beside the design. None if there is nothing to watch.
    With `to_replay`, inputs that beat a clock edge to the design get a step of their own before it.
    """
    face = interface(design)
    if face is None or not (found := placements(bench, design)):
        return None
    place = found[0]
    ports = [port for port in place.ports if port.width]
    inputs = [port for port in ports if port.direction == Direction.INPUT]
    outputs = [port for port in ports if port.direction != Direction.INPUT]
    watched = [(place.path, port) for port in inputs + outputs] + [(place.twin, port) for port in outputs if place.twin]
    signals = [elements(f"{path}.{escaped(port.name)}", port) for path, port in watched]
    clocks = [f"{place.path}.{escaped(clock.name)}" for clock in face.clocks if to_replay]
    probe = Source(PROBE, _probe(signals, _glimpses(clocks, signals[: len(inputs)])).encode())
    top = bench.top or place.path.split(".")[0]
    bench = structs.replace(bench, sources=(*bench.sources, probe), top=top)
    with build(bench, design, simulator) as built:
        if built.ok:
            built.run(plusargs, seconds)
        # Several changes at one time print the same line, and a run that is killed leaves half of one.
        log = read_log(built)
    steps = {row[0]: row[1:] for row in log if len(row) == len(signals) + 2 and row[-1] == "."}
    if not steps:
        return None
    rows = list(steps.values())
    seen = Waves(
        inputs=columns([port.name for port in inputs], rows),
        clocks=tuple(clock.name for clock in face.clocks),
        outputs=columns([port.name for port in outputs], (row[len(inputs) :] for row in rows)),
        expected=columns([port.name for port in outputs if place.twin], (row[len(ports) :] for row in rows)),
        times=[int(time) for time in steps],
    )
    orders = [{int(row[0]): row[1:-1] for row in log if row[-1:] == [mark]} for mark in ("settled", "woken")]

    def again(waves: Waves) -> Waves | None:
        return replayed if isinstance(replayed := replay(design, waves, Simulator.ICARUS, seconds), Waves) else None

    return in_true_order(seen, orders, again)


def _glimpses(clocks: Sequence[str], inputs: Sequence[Sequence[str]]) -> str:
    """The inputs as a block that an edge wakes sees them, and once all blocking assignments of that time are done."""
    edges = " or ".join(f"posedge {clock} or negedge {clock}" for clock in clocks)
    prints = [print_ports("$fdisplay", inputs, time=True, mark=mark) for mark in ("woken", "settled")]
    block = f"always @({edges}) if (gatewright_steps < {MAX_RECORDED_STEPS}) begin {prints[0]} #0 {prints[1]} end"
    return f"`ifdef __ICARUS__\n  {block}\n`endif" if clocks else ""


def _probe(signals: Sequence[Sequence[str]], more: str) -> str:
    return f"""`resetall
`timescale 1ps/1ps
module gatewright_probe;
  integer gatewright_log = $fopen("{LOG}", "w");
  integer gatewright_steps = 0;
  time gatewright_last = 0;
  initial {print_ports("$fstrobe", signals, time=True)}
  always @({" or ".join(piece for pieces in signals for piece in pieces)})
    if ($time != gatewright_last && gatewright_steps < {MAX_RECORDED_STEPS}) begin
      gatewright_last = $time;
      gatewright_steps = gatewright_steps + 1;
      {print_ports("$fstrobe", signals, time=True)}
    end
{more}
endmodule
"""
