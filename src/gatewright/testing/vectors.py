"""Stimulus with expected outputs as a `Test`: given as waves, or as a vector table with a row for each cycle."""

import abc
import dataclasses
import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from msgspec import structs

from .. import hdl
from ..hdl import RESERVED, Design, Direction, Refusal
from ..pack import VectorTable, bits_of, is_aside
from ..sim import Failure, Simulator, Waves, replay, simulator_for
from .findings import Cause, Finding, Verdict, failed, faulty, timed_out, unbuilt
from .mismatches import compared
from .test import Test, with_inputs_undriven

if TYPE_CHECKING:
    from ..netlist.variants import Variants
    from .coverage import Measurement
    from .verilog import VerilogTestbench


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class _ReplayTest(Test):
    may_miss_unknowns: ClassVar[bool] = False

    @abc.abstractmethod
    def expectation(self, design: Design) -> Waves | Finding:
        """The inputs and expected outputs for this design's ports, or the finding that the ports do not fit."""

    def seal(
        self, design: Design, *, trusted: frozenset[str] = frozenset(), messages: bool = False
    ) -> Design | Refusal:
        return with_inputs_undriven(hdl.seal(design, trusted=trusted))

    def run(self, design: Design) -> Finding:
        return self._compare(design, explain=False)

    def run_with_feedback(self, design: Design) -> Finding:
        return self._compare(design, explain=True)

    def record(self, design: Design) -> Waves | None:
        seen = self._simulate(design)
        return seen if isinstance(seen, Waves) else None

    def _compare(self, design: Design, explain: bool) -> Finding:
        seen = self._simulate(design)
        if isinstance(seen, Finding):
            return seen
        finding = compared(seen, design, explain)
        if not finding.metrics["samples"]:
            return faulty(f"{self.name} has no expected value for any output, and zero samples is no pass.")
        return finding

    def _simulate(self, design: Design) -> Waves | Finding:
        wanted = self.expectation(design)
        if isinstance(wanted, Finding):
            return wanted
        seen = replay(design, wanted, self.simulator, self.seconds)
        if isinstance(seen, Failure):
            message = seen.message[:1200]
            if seen.is_tool_fault:
                return faulty(message)
            if not seen.compiled:
                return unbuilt(message, Cause.COMPILE_ERROR)
            return timed_out(message) if seen.timed_out else failed(message)
        if missing := [name for name in wanted.expected if name not in seen.outputs]:
            return _misfit(f"`{design.top}` has no output `{missing[0]}`.", missing[0])
        return seen

    def run_many(self, designs: Sequence[Design], reference: Design) -> list[Finding]:
        """In batches, as a testbench. That knows only the reference's ports, so any other design is run by itself."""
        testbench = self._as_testbench(reference)
        ports = [interface and interface.ports for interface in map(hdl.interface, (reference, *designs))]
        if isinstance(testbench, Finding) or any(other != ports[0] for other in ports):
            return super().run_many(designs, reference)
        return testbench.run_many(designs, reference)

    def run_variants(self, variants: "Variants", numbers: Sequence[int], deadline: float) -> dict[int, Finding]:
        from .verilog_mutants import in_lanes

        wanted, findings = self.expectation(variants.design), {}
        if isinstance(wanted, Waves) and self.simulator != Simulator.VERILATOR:
            findings = in_lanes(variants, wanted, numbers)
        if rest := [number for number in numbers if number not in findings]:
            testbench = self._as_testbench(variants.design)
            if not isinstance(testbench, Finding) and testbench.baseline(variants.design).verdict == Verdict.PASS:
                findings |= testbench.run_variants(variants, rest, deadline)
        return findings

    def simulator_for(self, design: Design) -> Simulator:
        return self.simulator or simulator_for(Design((), design.top), design)

    def on(self, simulator: Simulator) -> Self:
        return dataclasses.replace(self, simulator=simulator)

    def coverage(self, design: Design, *, needs_pass: bool, plusargs: Sequence[str] = ()) -> "Measurement | Finding":
        testbench = self._write_testbench(design, checks_outputs=needs_pass)
        return (
            testbench
            if isinstance(testbench, Finding)
            else testbench.coverage(design, needs_pass=needs_pass, plusargs=plusargs)
        )

    def _as_testbench(self, reference: Design) -> "VerilogTestbench | Finding":
        if reference not in self._testbenches:
            self._testbenches[reference] = self._write_testbench(reference, checks_outputs=True)
        return self._testbenches[reference]

    @functools.cached_property
    def _testbenches(self) -> dict[Design, "VerilogTestbench | Finding"]:
        return {}

    def _write_testbench(self, design: Design, checks_outputs: bool) -> "VerilogTestbench | Finding":
        from ..sim.standalone import standalone
        from .verilog import VerilogTestbench

        wanted, interface, top = self.expectation(design), hdl.interface(design), f"{RESERVED}table"
        if isinstance(wanted, Finding):
            return wanted
        if interface is None:
            return _misfit(f"`{design.top}` cannot be elaborated.")
        text = standalone(interface, wanted if checks_outputs else structs.replace(wanted, expected={}))
        bench = Design.of(re.sub(r"(?m)^module tb;", f"module {top};", text), top, f"{top}.sv")
        return VerilogTestbench(bench=bench, simulator=self.simulator, seconds=self.seconds, pass_="^PASS$")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class WaveTest(_ReplayTest):
    """Waves with expected values, such as a counter-example."""

    waves: Waves
    name: str = "The test"

    def expectation(self, design: Design) -> Waves:
        return self.waves


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class VectorTest(_ReplayTest):
    table: VectorTable
    outputs: tuple[str, ...] = ()
    """The columns that are expected values, so that a design cannot turn one into an input."""
    inputs: tuple[str, ...] = ()

    def expectation(self, design: Design) -> Waves | Finding:
        table, interface = self.table, hdl.interface(design)
        if interface is None:
            return _misfit(f"`{design.top}` cannot be elaborated.")
        names = {port.name for port in interface.ports}
        ports = {table.column(port.name, names): port for port in interface.ports}
        found = hdl.table_clocks(design, interface.clocking, lambda name: table.column(name, names))
        clocks = {clock.name: ["0", "1"] if clock.rising else ["1", "0"] for clock in found}
        steps = 2 if clocks else 1
        inputs = {name: cycle * len(table.lines) for name, cycle in clocks.items()}
        expected = {}
        listed_outputs = {table.column(name, names - {name}) for name in self.outputs}
        listed_inputs = {table.column(name, names - {name}) for name in self.inputs}
        lacking = [
            name for name in table.columns if name not in ports and (name in listed_outputs or not is_aside(name))
        ]
        if lacking[1:]:
            listed = ", ".join(f"`{name}`" for name in lacking)
            return _misfit(f"`{design.top}` has no ports {listed}, which {table.path} has columns for.", *lacking)
        for name, cells in table.columns.items():
            port = ports.get(name)
            if name not in listed_outputs and (port.name in clocks if port else is_aside(name)):
                continue
            if port is None or not port.width:
                return _misfit(f"`{design.top}` has no port `{name}`, which {table.path} has a column for.", name)
            is_input, width = port.direction == Direction.INPUT, table.widths.get(name, port.width)
            if width != port.width:
                return _misfit(
                    f"`{port.name}` is {port.width} bits wide, but {table.path} gives it {width}.", port.name
                )
            if name in (listed_outputs if is_input else listed_inputs):
                return _misfit(f"`{port.name}` must be an {'output' if is_input else 'input'}.", port.name)
            if is_input and not listed_outputs and name not in listed_inputs and port.name in hdl.unread_inputs(design):
                message = f"`{port.name}` is an input that nothing reads. If that is meant, list the check's `outputs`."
                return _misfit(message, port.name)
            values = {cell: bits_of(cell, port.width) for cell in set(cells)}
            if None in values.values():
                line, cell = next(row for row in zip(table.lines, cells, strict=False) if values[row[1]] is None)
                message = f"{table.path}:{line}: {cell} does not fit `{port.name}`, of {port.width} bits."
                return _misfit(message, port.name)
            if is_input:  # any value will do for "don't care", and X would spread through an honest design
                inputs[port.name] = [str(values[cell]).replace("x", "0") for cell in cells for _ in range(steps)]
            else:
                unchecked = "x" * port.width
                expected[port.name] = [bits for cell in cells for bits in (str(values[cell]), unchecked)[:steps]]
        if not expected:
            return _misfit(f"None of the columns of {table.path} is an output of `{design.top}`.")
        return Waves(inputs, tuple(clocks), expected)


def _misfit(message: str, *ports: str) -> Finding:
    return unbuilt(message, Cause.PORT_MISMATCH, ports)
