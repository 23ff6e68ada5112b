"""One monitored run of a project's own flow on the unmutated design, by which the runs of its mutants are judged."""

import base64
import functools
import re
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, Self

from msgspec import structs

from .. import hdl
from ..hdl import Design, monitors
from ..hdl.scanning import code
from ..hdl.simulation_only import delays
from ..netlist.variants import Choice, Variants
from ..sim import Waves
from ..sim.recording import MAX_RECORDED_STEPS
from ..tools import Files, digest
from .cocotb_order import test_starts
from .control import Subject, controlled, observed, settled
from .exchange import TEST_STARTS, TEST_TIMES, TIME_LIMITS, Exchange, exchange
from .exposure import Exposure
from .findings import Cause, Finding, Verdict, failed
from .lesson import Lesson
from .port_logs import Recording, changed_outputs

Rerun = Callable[[float], Finding]
"""Runs a flow on the build that it has made, for at most so many seconds, and gives the explicit readers' finding."""

_CYCLE_PATIENCE, _LEAST_CYCLES = 50, 10_000
_TEST_PATIENCE = 10
"""As a multiple of the simulated time that the same cocotb test took on the original."""
STOPPED = failed("A test failed, or went on far longer than on the original.")
_PROGRAMS = (".py", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".tcl", ".do")


class Flow(Subject, Protocol):
    """What mutation testing needs of a `FlowTest`."""

    @property
    def control(self) -> bool: ...
    @property
    def seconds(self) -> float: ...
    @property
    def project_files(self) -> Files: ...
    @property
    def has_patterns(self) -> bool: ...
    def allowed(self, seconds: float) -> Self: ...
    def limited(self, seconds: float) -> Self: ...
    def talking_through(self, folder: Path) -> Self: ...
    def kept_build(self, design: Design) -> AbstractContextManager[Rerun | None]: ...


class OriginalRun:
    """A flow, and what its run on the original design showed."""

    def __init__(self, flow: Flow, design: Design) -> None:
        self.flow, self.design, self.interface = flow, design, hdl.interface(design)
        self._lock = threading.Lock()
        with exchange() as shared:
            started = time.monotonic()
            self._observed = flow.talking_through(shared.folder).observe(self._monitored(shared.folder))
            if self._observed.verdict != Verdict.PASS:  # the flow may object to the monitors
                shared.fill({})
                started = time.monotonic()
                self._observed = flow.observe(design)
            self.seconds = time.monotonic() - started
            instances = shared.read(monitors.INSTANCES) or ""
            self.is_monitored, self.is_single = bool(instances), len(instances.splitlines()) == 1
            self.parameter_sets = monitors.parameter_sets(design, instances) if instances else None
            cycles = [int(word) for word in (shared.read(monitors.CYCLES) or "").split() if word.isdigit()]
            self._cycle_limit = max(_LEAST_CYCLES, _CYCLE_PATIENCE * max(cycles, default=0))
            self.limits = {TIME_LIMITS: _time_limits(shared.read(TEST_TIMES) or "")}
            self.simulations = len(re.findall(r"(?m)^0 ", shared.read(TEST_TIMES) or ""))
            """How many times cocotb was started."""
            self.instances = len(instances.splitlines())
            ports = shared.read(monitors.PORTS) or ""
            report = shared.read(TEST_STARTS) if self.simulations == 1 else None
            self.starts = test_starts(report or "", ports, flow.project_files)
        self.recording = Recording.of(self.interface, ports) if self.interface and self.is_single else None
        if self.recording and self.parameter_sets:
            self.recording = self.recording.from_power_up(self.instantiated(design))

    @functools.cached_property
    def finding(self) -> Finding:
        """On the original. The mutants show whether the test can fail, so a control is run only to read a log."""
        finding = settled(self._observed, self.flow.whole_bench, None)
        is_clean = not any(own.is_suspect for own in observed(self._observed, self.flow.whole_bench).symptoms.values())
        return finding if (finding.verdict == Verdict.PASS and is_clean) or not finding.tool else self._control[0]

    @property
    def passes(self) -> bool:
        return self._observed.verdict == Verdict.PASS

    @property
    def tool(self) -> str:
        return self._observed.tool

    def _monitored(self, folder: Path) -> Design:
        if self.interface is None:
            return self.design
        return monitors.with_monitors(
            self.design,
            monitors.instance_monitor(self.design, folder),
            monitors.cycle_monitor(self.interface, folder),
            monitors.port_monitor(self.interface, folder, MAX_RECORDED_STEPS),
        )

    @property
    def stimulus(self) -> Waves | None:
        return self.recording.waves if self.recording else None

    def instantiated(self, design: Design) -> Design:
        """The original or a mutant, with the parameters of the one instance."""
        return hdl.expand(structs.replace(design, parameters=self.parameter_sets[0] if self.parameter_sets else ()))

    @functools.cached_property
    def depends_only_on_recording(self) -> bool:
        """Whether a design that gives the same outputs at every step of a recording is sure of the same verdict."""
        is_recorded = self.recording and self.parameter_sets and self.simulations == 1
        return bool(is_recorded and self.sees_only_ports and not delays(self.design))

    @functools.cached_property
    def sees_only_ports(self) -> bool:
        """Whether nothing outside the design names anything in it, and it has no check or macro of its own."""
        design, interface = self.design, self.interface
        written = getattr(design, "origin", None)
        if interface is None or monitors.checks_itself(design):
            return False
        parts, bench_files = set(hdl.names(design).modules) - {design.top}, self.flow.whole_bench.files
        if self.simulations > self.instances or (bench_files and parts & hdl.names(self.flow.whole_bench).instantiated):
            return False  # a part of the design may be tested by itself
        if written and any(re.search(rb"`(ifn?def|elsif)\b", code(data)) for data in written.written.files.values()):
            return False  # under the flow's macros, it may have logic or assertions that the netlist lacks
        inner = hdl.names(design).declared - {port.name for port in interface.ports} - set(interface.parameters)
        inner -= set(hdl.names(design).modules)
        bench = b"\n".join(map(code, self.flow.whole_bench.files.values()))
        programs = b"\n".join(data for path, data in self.flow.project_files.items() if path.endswith(_PROGRAMS))
        named = re.findall(rb"""[\w\])]\s*\.\s*(\w+)|["'](\w+)["'\[]""", bench + programs)
        words = {word.decode() for pair in named for word in pair}
        return not re.search(rb"\bbind\b", bench) and words.isdisjoint(inner)

    def departure(self, recording: Recording, variants: Variants, choice: Choice) -> int | None:
        """The first step at which a variant, compiled alone, answers a recording's inputs with other outputs."""
        design = variants.variant(choice)
        return recording.departure(self.instantiated(design), 1 + 5 * self.seconds) if isinstance(design, Design) else 0

    def is_run_of(self, variants: Variants, number: int, log: str) -> bool:
        """Whether the tests would give this log of the ports if they ran that mutant from power-up."""
        assert self.interface and self.recording
        recording = Recording.of(self.interface, log, self.recording.floats_at_power_up)
        return recording is not None and self.departure(recording, variants, (number,)) is None

    def tests_before(self, step: int) -> int:
        """How many cocotb tests have ended by a step of the stimulus, with time to spare for switching the selector."""
        added = self.recording.added_steps if self.recording else 0
        late = (count for count, start in enumerate(self.starts) if start.row and start.switch + added < step)
        return max(late, default=0)

    def with_exposure(self, finding: Finding, log: str) -> Finding:
        """The pass of a mutant, with what the log of its ports shows it to have changed."""
        assert self.interface and self.recording
        names = [port.name for port in self.interface.outputs]
        return Exposure(tuple(sorted(changed_outputs(names, self.recording.log, log)))).on(finding)

    def with_port_log(self, finding: Finding, log: str) -> Finding:
        """A mutant's finding, with the log of its ports, by which it can be told later whether it still holds."""
        packed = base64.b64encode(zlib.compress(log.encode(), 1)).decode()
        return structs.replace(finding, artifacts={self._surroundings: packed})

    def port_log_in(self, finding: Finding) -> str:
        """Of the run that gave a finding, perhaps before an edit, if the tests would start it alike now."""
        packed = finding.artifacts.get(self._surroundings)
        return zlib.decompress(base64.b64decode(packed)).decode() if packed else ""

    @functools.cached_property
    def _surroundings(self) -> str:
        """What the tests can see of a design beside the values on its ports, and when they give up."""
        assert self.interface
        ports = [(port.name, port.direction, port.width) for port in self.interface.ports]
        timescale, parameters = self.interface.timescale, list(self.interface.parameters)
        return digest(ports, timescale, parameters, self.parameter_sets, self.limits, self._cycle_limit)

    def with_cycle_limit(self, design: Design, shared: Exchange, more: str = "") -> Design:
        if not self.is_monitored or not self.interface:
            return design
        limit = monitors.cycle_monitor(self.interface, shared.folder, self._cycle_limit)
        return monitors.with_monitors(design, limit, more)

    def judged(self, finding: Finding, shared: Exchange) -> Finding:
        """A log that has nothing new in it needs no negative control to read it."""
        if shared.read(monitors.FAILED) is not None:
            return STOPPED
        if finding.verdict != Verdict.PASS or self._signature(finding) == self._own_signature:
            return structs.replace(finding, log=None)
        with self._lock:
            lesson = self._control[1]
        return settled(finding, self.flow.whole_bench, lesson)

    def _signature(self, finding: Finding) -> object:
        symptoms = observed(finding, self.flow.whole_bench).symptoms
        ending = finding.log and structs.replace(finding.log, lines=())
        return {name: symptom.amount for name, symptom in symptoms.items()}, ending

    @functools.cached_property
    def _own_signature(self) -> object:
        return self._signature(self._observed)

    @functools.cached_property
    def _control(self) -> tuple[Finding, Lesson | None]:
        if self.flow.control and self._observed.tool:
            finding, lesson = controlled(self.flow, self.design, self._observed, self.seconds)
            if finding.cause is not Cause.NEVER_FAILS:
                return finding, lesson
        return settled(self._observed, self.flow.whole_bench, None), None


def _time_limits(report: str) -> str:
    """For each cocotb test of a simulation in turn, from the longest time that any test in that place took."""
    longest: dict[int, int] = {}
    for place, steps in re.findall(r"(?m)^(\d+) (\d+)$", report):
        longest[int(place)] = max(int(steps), longest.get(int(place), 0))
    margin = sum(longest.values()) // 50 + 1
    return " ".join(str(_TEST_PATIENCE * longest[place] + margin) for place in sorted(longest))
