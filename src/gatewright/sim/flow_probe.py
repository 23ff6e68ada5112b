"""Recording a design's ports and parameters from inside it, for flows that choose their own simulator and top."""

import itertools
from collections.abc import Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design, Interface, Source, escaped, with_member
from ..hdl.parameter_values import number_values
from .building import PROBE
from .portlog import columns, print_ports
from .races import first_difference, in_true_order
from .recording import MAX_RECORDED_STEPS, PROBE_MODULE, Probe, edge_samples
from .replaying import replay
from .waves import Waves

_MOST_REPLAYED_STEPS = 50_000
_REPLAY_SECONDS = 20


class FlowProbe(Struct, frozen=True):
    design: Design
    interface: Interface
    ports: Probe

    @staticmethod
    def of(design: Design) -> "FlowProbe | None":
        """None if the design has no ports to watch."""
        interface = hdl.interface(design) if design.top else None
        if interface is None or not any(port.width for port in interface.ports):
            return None
        # A name that starts with a module's own is looked for in the instance above.
        return FlowProbe(design, interface, Probe.of(interface, escaped(design.top), interface.ports))

    @property
    def watched(self) -> Design:
        """The design with an instance of the probe."""
        return with_member(self.design, f"{PROBE_MODULE} {PROBE_MODULE}();")

    def source(self, prefix: str) -> Source:
        """The probe's module. Each instance writes a log, whose path is `prefix` and the instance's name."""
        top, signals = self.ports.path, self.ports.signals
        clocks = [f"{top}.{escaped(name)}" for name in self.ports.clocks]
        parameters = " ".join(
            f'$fdisplay(gatewright_log, "{number} %0d parameter", {top}.{escaped(name)});'
            for number, name in enumerate(number_values(self.design))
        )
        opened = f'$fopen($sformatf("{prefix}%m"), "w")'
        # A run that is killed loses what it has not flushed, and the ports may never change.
        unsettled = f"{print_ports('$fdisplay', signals, time=True, mark='start')} $fflush(gatewright_log);"
        first = f"{parameters} {unsettled} {print_ports('$fstrobe', signals, time=True)}"
        text = f"""
`ifdef __ICARUS__  // it reads Verilog-2005, unless the flow asks for more
`timescale 1ps/1ps
module {PROBE_MODULE};
  integer gatewright_log, gatewright_steps;
  initial begin gatewright_log = {opened}; gatewright_steps = 0; {first} end
`else
module {PROBE_MODULE};
  timeunit 1ps;
  timeprecision 1ps;
  integer gatewright_log = {opened};
  integer gatewright_steps = 0;
  initial begin {first} end
`endif
  time gatewright_last = 0;
  always @({" or ".join(piece for pieces in signals for piece in pieces)})
`ifdef VERILATOR  // a C++ testbench may evaluate the design several times at once, or keep no time
    if (gatewright_steps < {MAX_RECORDED_STEPS}) begin
      $fflush(gatewright_log);
`else
    if ($time != gatewright_last && gatewright_steps < {MAX_RECORDED_STEPS}) begin
`endif
      gatewright_last = $time;
      gatewright_steps = gatewright_steps + 1;
      {print_ports("$fstrobe", signals, time=True)}
    end
{edge_samples(clocks, signals[: len(self.ports.inputs)])}
endmodule
"""
        return Source(PROBE, text.encode())

    def waves(self, log: str) -> Waves | None:
        """Inputs that beat a clock edge to the design get a step of their own before it, with the same time.

        `parameters` is set if the flow gave the design other values than it has.
        """
        lines, length = [line.split() for line in log.splitlines()], len(self.ports.signals) + 2
        whole = (line for line in lines if len(line) == length and line[-1] == ".")
        rows = [next(same) for _, same in itertools.groupby(whole, key=lambda line: line[1:])]
        rows = rows or [line for line in lines if line[-1:] == ["start"]][:1]
        if not rows:
            return None
        times, first = [int(row[0]) for row in rows], 1 + len(self.ports.inputs)
        seen = Waves(
            columns([port.name for port in self.ports.inputs], (row[1:] for row in rows)),
            self.ports.clocks,
            outputs=columns([port.name for port in self.ports.outputs], (row[first:] for row in rows)),
            times=range(len(rows)),
        )
        parameters = self._parameters(lines)
        if len(seen) <= _MOST_REPLAYED_STEPS:
            woken = {int(line[0]): line[1:-1] for line in lines if line[-1:] == ["woken"]}
            design = structs.replace(self.design, parameters=parameters) if parameters else self.design
            seen = self._ordered(seen, design, {step: woken[time] for step, time in enumerate(times) if time in woken})
        if not times[-1]:  # no time passed, so each evaluation counts as a picosecond
            times = list(range(len(rows)))
        return structs.replace(seen, times=[times[step] for step in seen.times], parameters=parameters)

    def _parameters(self, lines: list[list[str]]) -> tuple[tuple[str, str], ...] | None:
        logged = {line[0]: line[1] for line in lines if line[2:] == ["parameter"]}
        other = {
            name: logged[str(number)]
            for number, (name, value) in enumerate(number_values(self.design).items())
            if logged.get(str(number), "x").lstrip("-").isdigit() and int(logged[str(number)]) != value
        }
        return tuple((dict(self.design.parameters) | other).items()) if other else None

    def _ordered(self, seen: Waves, design: Design, woken: dict[int, list[str]]) -> Waves:
        """Only Icarus logs what an edge sees. Otherwise the edge is taken to come first, unless a replay says not."""
        samples: dict[int, Sequence[str]] = {}
        for step in active_edges(seen, self.interface):
            sample = woken.get(step) or [column[step] for column in seen.inputs.values()]
            pairs = zip(seen.inputs.items(), sample, strict=True)
            if any(column[step - 1] != value for (name, column), value in pairs if name not in seen.clocks):
                samples[step] = sample

        def again(waves: Waves) -> Waves | None:
            replayed = replay(design, structs.replace(waves, times=()), seconds=_REPLAY_SECONDS)
            return replayed if isinstance(replayed, Waves) else None

        if not samples or not (woken or ((plain := again(seen)) and first_difference(seen, plain))):
            return seen
        return in_true_order(seen, [samples], again)


def active_edges(waves: Waves, interface: Interface) -> dict[int, str]:
    """Each step at which a clock has an edge that the design uses, with that clock."""
    return {
        step: clock.name
        for clock in interface.clocks
        for step, levels in enumerate(itertools.pairwise(waves.inputs.get(clock.name, ())), 1)
        if (clock.rising and levels == ("0", "1")) or (clock.falling and levels == ("1", "0"))
    }
