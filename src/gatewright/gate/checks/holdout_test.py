"""A visible check, ready to be run again on other designs and with other testbenches."""

import functools

from msgspec import structs

from ... import hdl
from ...hdl import Design
from ...hdl.instrument import audible
from ...netlist import Circuit, netlist, simulate
from ...pack import Simulate, Vectors
from ...sim import Failure, Simulator, Waves, build, record, replay
from ...testing.findings import Finding, faulty
from ...testing.mismatches import compared
from ...testing.readers import judge
from ..trial import Trial
from . import vectors


class Test:
    def __init__(self, check: Simulate | Vectors, trial: Trial, seconds: float, is_automatic: bool) -> None:
        self.name, self.trial, self.seconds = check.name, trial, min(seconds, check.timeout)
        self.bench = trial.bench(check.files, check.top) if isinstance(check, Simulate) else None
        sealed = trial.sealed(self.bench)
        self.refusal = sealed if isinstance(sealed, Finding) else None
        self.design = sealed if isinstance(sealed, Design) else trial.design
        self._check, self._is_automatic = check, is_automatic

    @property
    def is_dear(self) -> bool:
        """Whether each run costs a C++ build that nobody asked for."""
        return self._is_automatic and self.simulator == Simulator.VERILATOR

    @functools.cached_property
    def simulator(self) -> Simulator:
        """The one that the visible check ran on."""
        if self._check.simulator:
            return self._check.simulator
        with build(self.bench or Design((), self.design.top), self.design, Simulator.ICARUS) as built:
            return Simulator.ICARUS if built.ok else Simulator.VERILATOR

    @functools.cached_property
    def waves(self) -> Waves | None:
        """The design's ports under the check as it is."""
        return vectors.waves(self._check, self.trial) if isinstance(self._check, Vectors) else self.record(self.bench)

    def run(self, design: Design, *, bench: Design | None = None, simulator: Simulator | None = None) -> Finding:
        check, bench, simulator = self._check, bench or self.bench, simulator or self.simulator
        if isinstance(check, Simulate) and bench:
            with build(audible(bench), design, simulator) as built:
                if not built.ok:
                    return faulty("It does not compile.")
                return judge(built.run(check.plusargs, self.seconds), check.pass_, check.fail, self.seconds, bench)
        seen = replay(design, self.waves, simulator, self.seconds) if self.waves else Failure("")
        return faulty(seen.message) if isinstance(seen, Failure) else compared(seen, design, explain=False)

    def record(self, bench: Design | None) -> Waves | None:
        assert bench and isinstance(self._check, Simulate)
        return record(bench, self.design, self.simulator, self._check.plusargs, self.seconds)

    def four_state_waves(self) -> Waves | None:
        """`waves`, with the X and Z that Verilator does not have worked out from the netlist."""
        if self.simulator == Simulator.ICARUS or not self.waves:
            return self.waves
        circuit = netlist(self.design, self.waves.clocks)
        return simulate(circuit, self.waves) if isinstance(circuit, Circuit) and self._fits(self.waves) else None

    def replayed(self) -> Waves | None:
        """The check's inputs, with what the design gives for them from its first reset on as `expected`."""
        if not self.waves or not self._fits(self.waves):
            return None
        seen = replay(self.design, self.waves, self.simulator, self.seconds)
        if isinstance(seen, Failure):
            return None
        start = after_reset(seen, self.design)
        expected = {
            name: [each.replace("z", "x") if step >= start else "x" * len(each) for step, each in enumerate(column)]
            for name, column in seen.outputs.items()
        }
        return structs.replace(seen, expected=expected, outputs={})

    def _fits(self, waves: Waves) -> bool:
        """Whether the testbench leaves the widths as the design's own parameters have them."""
        face, columns = hdl.interface(self.design), {**waves.inputs, **waves.outputs}
        return face is not None and all(
            len(columns[port.name][0]) == port.width for port in face.ports if port.name in columns
        )


def after_reset(waves: Waves, design: Design) -> int:
    """The first step at which every reset has been active and let go. Nothing can be asked of a design before that."""
    face, start = hdl.interface(design), 0
    for reset in face.resets if face else ():
        levels = "".join(waves.inputs.get(reset.name, ()))
        start = max(start, levels.find(f"{reset.active}{1 - reset.active}") + 1)
    return start
