"""Recording a design's ports while a testbench drives it."""

from collections.abc import Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import RESERVED, Design, Direction, Interface, Port, Source, escaped
from .building import PROBE, Simulator, build
from .portlog import LOG, columns, elements, print_ports, read_log
from .races import in_true_order
from .replaying import replay
from .waves import Waves

MAX_RECORDED_STEPS = 500_000
PROBE_MODULE = f"{RESERVED}probe"


class Probe(Struct, frozen=True):
    """A top-level module that logs an instance's ports whenever one changes."""

    path: str
    inputs: list[Port]
    outputs: list[Port]
    clocks: tuple[str, ...]
    model_path: str
    """That of a reference model beside the instance, whose outputs are the expected ones. Empty if there is none."""

    @staticmethod
    def of(interface: Interface, path: str, ports: Sequence[Port], model_path: str = "") -> "Probe":
        inputs = [port for port in ports if port.width and port.direction == Direction.INPUT]
        outputs = [port for port in ports if port.width and port.direction != Direction.INPUT]
        return Probe(path, inputs, outputs, tuple(clock.name for clock in interface.clocks), model_path)

    @property
    def signals(self) -> list[list[str]]:
        watched = [(self.path, port) for port in self.inputs + self.outputs]
        watched += [(self.model_path, port) for port in self.outputs if self.model_path]
        return [elements(f"{path}.{escaped(port.name)}", port) for path, port in watched]

    def source(self, at_edges: bool = False) -> Source:
        """With `at_edges`, it also logs the inputs inside the time step of each clock edge."""
        clocks = [f"{self.path}.{escaped(name)}" for name in self.clocks if at_edges]
        return Source(PROBE, _probe(self.signals, edge_samples(clocks, self.signals[: len(self.inputs)])).encode())

    def waves(self, log: Sequence[Sequence[str]]) -> Waves | None:
        # Several changes at one time print the same line, and a run that is killed leaves half of one.
        length = len(self.signals) + 2
        steps = {row[0]: row[1:] for row in log if len(row) == length and row[-1] == "."}
        if not steps:
            return None
        rows, names, first = list(steps.values()), [port.name for port in self.outputs], len(self.inputs)
        return Waves(
            inputs=columns([port.name for port in self.inputs], rows),
            clocks=self.clocks,
            outputs=columns(names, (row[first:] for row in rows)),
            expected=columns(names, (row[first + len(names) :] for row in rows)) if self.model_path else {},
            times=[int(time) for time in steps],
        )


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
    interface = hdl.interface(design)
    if interface is None or not (places := hdl.placements(bench, design)):
        return None
    place = places[0]
    probe = Probe.of(interface, place.path, place.ports, place.reference or "")
    top = bench.top or place.path.split(".")[0]
    bench = structs.replace(bench, sources=(*bench.sources, probe.source(at_edges=to_replay)), top=top)
    with build(bench, design, simulator) as built:
        if built.ok:
            built.run(plusargs, seconds)
        log = read_log(built)
    if (seen := probe.waves(log)) is None:
        return None
    if built.simulator == Simulator.VERILATOR:
        seen = _unexpected_before_reset(seen, interface)
    orders = [{int(row[0]): row[1:-1] for row in log if row[-1:] == [mark]} for mark in ("settled", "woken")]

    def again(waves: Waves) -> Waves | None:
        return replayed if isinstance(replayed := replay(design, waves, Simulator.ICARUS, seconds), Waves) else None

    return in_true_order(seen, orders, again)


def _unexpected_before_reset(seen: Waves, interface: Interface) -> Waves:
    """Before its first reset, a reference model has the zeros of a two-state simulator in place of X."""
    start = interface.clocking.released_at(seen.inputs)
    expected = {
        name: ["x" * len(bits) for bits in column[:start]] + list(column[start:])
        for name, column in seen.expected.items()
    }
    masked = structs.replace(seen, expected=expected)
    return masked if any(masked.mismatches()) else seen


def edge_samples(clocks: Sequence[str], inputs: Sequence[Sequence[str]]) -> str:
    """The inputs as a block that an edge wakes sees them, and once all blocking assignments of that time are done."""
    edges = " or ".join(f"posedge {clock} or negedge {clock}" for clock in clocks)
    prints = [print_ports("$fdisplay", inputs, time=True, mark=mark) for mark in ("woken", "settled")]
    block = f"always @({edges}) if (gatewright_steps < {MAX_RECORDED_STEPS}) begin {prints[0]} #0 {prints[1]} end"
    return f"`ifdef __ICARUS__\n  {block}\n`endif" if clocks else ""


def _probe(signals: Sequence[Sequence[str]], more: str) -> str:
    return f"""`resetall
`timescale 1ps/1ps
module {PROBE_MODULE};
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
