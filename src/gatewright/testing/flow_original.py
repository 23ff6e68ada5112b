"""One monitored run of a project's own flow on the unmutated design, by which the runs of its mutants are judged."""

import functools
import re
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, Self

from msgspec import structs

from .. import hdl
from ..hdl import Design, monitors
from ..hdl.scanning import code
from ..sim import Waves, replay
from ..sim.recording import MAX_RECORDED_STEPS, Probe
from ..tools import Files
from .control import Subject, controlled, observed, settled
from .exchange import TEST_TIMES, TIME_LIMITS, Exchange, exchange
from .findings import Cause, Finding, Verdict, failed
from .lesson import Lesson

Rerun = Callable[[float], Finding]
"""Runs a flow on the build that it has made, for at most so many seconds, and gives the explicit readers' finding."""

_CYCLE_PATIENCE, _LEAST_CYCLES = 50, 10_000
_TEST_PATIENCE = 10
"""As a multiple of the simulated time that the same cocotb test took on the original."""
_POWER_UP_STEPS = 64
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
            self.stimulus = self._waves(shared.read(monitors.PORTS) or "") if self.is_single else None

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

    def _waves(self, log: str) -> Waves | None:
        rows = [line.split() for line in log.splitlines()]
        if not self.interface or not rows or len(rows) >= MAX_RECORDED_STEPS or any(row[-1:] != ["."] for row in rows):
            return None
        probe = Probe.of(self.interface, "", self.interface.ports)
        seen = probe.waves([[str(step), *row[1:]] for step, row in enumerate(rows)])
        return seen and self._from_power_up(structs.replace(seen, times=()))

    def _from_power_up(self, seen: Waves) -> Waves:
        """A clock that starts high, as cocotb's does, has an edge at time zero. In waves that needs a step before it.

        The edge may have seen the other inputs driven or floating, so a replay shows which.
        """
        if not self.parameter_sets or not any(seen.inputs[clock][0] == "1" for clock in seen.clocks):
            return seen
        design = hdl.expand(structs.replace(self.design, parameters=self.parameter_sets[0]))
        for floats in (False, True):
            before = {name: "z" * len(own[0]) if floats else own[0] for name, own in seen.inputs.items()}
            before |= dict.fromkeys(seen.clocks, "0")
            longer = Waves({name: [before[name], *own] for name, own in seen.inputs.items()}, seen.clocks)
            replayed = replay(design, longer.window(0, 1 + _POWER_UP_STEPS))
            if isinstance(replayed, Waves) and all(
                list(replayed.outputs[name][1:]) == list(own[:_POWER_UP_STEPS]) for name, own in seen.outputs.items()
            ):
                outputs = {name: [replayed.outputs[name][0], *own] for name, own in seen.outputs.items()}
                return structs.replace(longer, outputs=outputs)
        return seen

    @functools.cached_property
    def sees_only_ports(self) -> bool:
        """Whether nothing outside the design names anything in it, and it has no check or macro of its own."""
        design, interface = self.design, self.interface
        written = getattr(design, "origin", None)
        if interface is None or monitors.checks_itself(design):
            return False
        if written and any(re.search(rb"`(ifn?def|elsif)\b", code(data)) for data in written.written.files.values()):
            return False  # under the flow's macros, it may have logic or assertions that the netlist lacks
        inner = hdl.names(design).declared - {port.name for port in interface.ports} - set(interface.parameters)
        inner -= set(hdl.names(design).modules)
        bench = b"\n".join(map(code, self.flow.whole_bench.files.values()))
        programs = b"\n".join(data for path, data in self.flow.project_files.items() if path.endswith(_PROGRAMS))
        named = re.findall(rb"""[\w\])]\s*\.\s*(\w+)|["'](\w+)["'\[]""", bench + programs)
        words = {word.decode() for pair in named for word in pair}
        return not re.search(rb"\bbind\b", bench) and words.isdisjoint(inner)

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
