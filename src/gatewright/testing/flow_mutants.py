"""Fast ways to run a project's own flow on many mutants. The flow itself gives each verdict that is not certain.

One run of the original shows its parameters, its stimulus and how long each test takes. After that, a mutant that the
stimulus cannot expose is not run, a run ends at its first failure, and Verilator builds all mutants once.
"""

import functools
import queue
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Protocol, Self

from msgspec import structs

from .. import hdl
from ..hdl import Design, monitors
from ..hdl.scanning import code
from ..netlist.variants import Variants
from ..sim import Waves
from ..sim.recording import MAX_RECORDED_STEPS, Probe
from ..tools import Files, OutOfTimeError, check_deadline, cores, in_parallel, time_limit
from .control import Subject, controlled, observed, settled
from .exchange import TEST_TIMES, TIME_LIMITS, Exchange, exchange
from .exposure import Exposure, departures, with_exposures
from .findings import Cause, Finding, Verdict, failed, passed
from .lesson import Lesson
from .test import NOT_COMPILED, Report

Rerun = Callable[[float], Finding]
"""Runs a flow on the build that it has made, for at most so many seconds, and gives the explicit readers' finding."""

_CYCLE_PATIENCE, _LEAST_CYCLES = 50, 10_000
_TEST_PATIENCE = 10
"""As a multiple of the simulated time that the same cocotb test took on the original."""
_NETLIST_SHARE = 0.1
_MOST_PER_BUILD = 500
_RUNS_PER_CORE = 32
"""After so many, the mutants that passed are reported together."""
_STOPPED = failed("A test failed, or went on far longer than on the original.")
_PROGRAMS = (".py", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".tcl", ".do")


class Flow(Subject, Protocol):
    """What these fast paths need of a `FlowTest`."""

    @property
    def control(self) -> bool: ...
    @property
    def seconds(self) -> float: ...
    @property
    def project_files(self) -> Files: ...
    def limited(self, seconds: float) -> Self: ...
    def talking_through(self, folder: Path) -> Self: ...
    def kept_build(self, design: Design) -> AbstractContextManager[Rerun | None]: ...


class FlowMutants:
    """A flow, and what its run on the original design showed."""

    def __init__(self, flow: Flow, design: Design) -> None:
        self._flow, self._design, self._interface = flow, design, hdl.interface(design)
        self._lock = threading.Lock()
        with exchange() as shared:
            started = time.monotonic()
            self._observed = flow.talking_through(shared.folder).observe(self._monitored(shared.folder))
            if self._observed.verdict != Verdict.PASS:  # the flow may object to the monitors
                shared.fill({})
                started = time.monotonic()
                self._observed = flow.observe(design)
            self._seconds = time.monotonic() - started
            instances = shared.read(monitors.INSTANCES) or ""
            self._is_monitored, self._is_single = bool(instances), len(instances.splitlines()) == 1
            self.parameter_sets = monitors.parameter_sets(design, instances) if instances else None
            cycles = [int(word) for word in (shared.read(monitors.CYCLES) or "").split() if word.isdigit()]
            self._cycle_limit = max(_LEAST_CYCLES, _CYCLE_PATIENCE * max(cycles, default=0))
            self._limits = {TIME_LIMITS: _time_limits(shared.read(TEST_TIMES) or "")}
            self.stimulus = self._waves(shared.read(monitors.PORTS) or "") if self._is_single else None

    @functools.cached_property
    def finding(self) -> Finding:
        """On the original. The mutants show whether the test can fail, so a control is run only to read a log."""
        finding = settled(self._observed, self._flow.bench, None)
        is_clean = not any(own.is_suspect for own in observed(self._observed, self._flow.bench).symptoms.values())
        return finding if (finding.verdict == Verdict.PASS and is_clean) or not finding.tool else self._control[0]

    def run(self, variants: Variants, numbers: Sequence[int], deadline: float, report: Report) -> None:
        """Those that the monotonic `deadline` cuts off are not reported."""
        if self._observed.verdict != Verdict.PASS:  # then a failure would say nothing of a mutant
            return
        modelled = self._as_instantiated(variants)
        steps = self._departures(modelled, numbers, deadline)
        if self._sees_only_ports:
            for number in (number for number, step in steps.items() if step is None):
                report(number, Exposure().on(passed()))
            numbers = [number for number in numbers if steps.get(number, 0) is not None]
        if "verilator" in self._observed.tool and self._is_monitored:
            guarded = [number for number in numbers if variants.selects((number,))]
            done = self._from_one_build(variants, guarded, deadline, report)
            numbers = [number for number in numbers if number not in done]
        passes: dict[int, Finding] = {}

        def run_alone(number: int) -> None:
            if time.monotonic() < deadline:
                finding = self._built_alone(variants, number)
                if finding.verdict == Verdict.PASS and number in steps:
                    passes[number] = finding
                else:
                    report(number, finding)

        soonest_first, size = sorted(numbers, key=lambda number: steps.get(number) or 0), _RUNS_PER_CORE * cores()
        for start in range(0, len(soonest_first), size):
            in_parallel(run_alone, soonest_first[start : start + size])
            for number, finding in with_exposures(modelled, self.stimulus, passes).items():
                report(number, finding)
            passes.clear()

    def _monitored(self, folder: Path) -> Design:
        if self._interface is None:
            return self._design
        return monitors.with_monitors(
            self._design,
            monitors.instance_monitor(self._design, folder),
            monitors.cycle_monitor(self._interface, folder),
            monitors.port_monitor(self._interface, folder, MAX_RECORDED_STEPS),
        )

    def _waves(self, log: str) -> Waves | None:
        rows = [line.split() for line in log.splitlines()]
        if not self._interface or not rows or len(rows) >= MAX_RECORDED_STEPS or any(row[-1:] != ["."] for row in rows):
            return None
        probe = Probe.of(self._interface, "", self._interface.ports)
        seen = probe.waves([[str(step), *row[1:]] for step, row in enumerate(rows)])
        return seen and structs.replace(seen, times=())

    def _as_instantiated(self, variants: Variants) -> Variants:
        """The same edits, for a netlist that has the parameters of the one instance."""
        if not self.stimulus or not self.parameter_sets:
            return variants
        design = structs.replace(variants.design, parameters=self.parameter_sets[0])
        return Variants(design, variants.edits, hdl.expand)

    def _departures(self, variants: Variants, numbers: Sequence[int], deadline: float) -> dict[int, int | None]:
        """It is given up after a small share of the time that running every mutant would take."""
        if self.stimulus and self.parameter_sets and any(variants.selects((number,)) for number in numbers):
            seconds = min(10 + _NETLIST_SHARE * len(numbers) * self._seconds / cores(), deadline - time.monotonic())
            with suppress(OutOfTimeError), time_limit(seconds):
                return departures(variants, self.stimulus, numbers)
            check_deadline()
        return {}

    @functools.cached_property
    def _sees_only_ports(self) -> bool:
        """Whether nothing outside the design names anything in it, and it has no check or macro of its own."""
        design, interface = self._design, self._interface
        written = getattr(design, "origin", None)
        if interface is None or monitors.checks_itself(design):
            return False
        if written and any(re.search(rb"`(ifn?def|elsif)\b", code(data)) for data in written.written.files.values()):
            return False  # under the flow's macros, it may have logic or assertions that the netlist lacks
        inner = hdl.names(design).declared - {port.name for port in interface.ports} - set(interface.parameters)
        inner -= set(hdl.names(design).modules)
        bench = b"\n".join(map(code, self._flow.bench.files.values()))
        programs = b"\n".join(data for path, data in self._flow.project_files.items() if path.endswith(_PROGRAMS))
        named = re.findall(rb"""[\w\])]\s*\.\s*(\w+)|["'](\w+)["'\[]""", bench + programs)
        words = {word.decode() for pair in named for word in pair}
        return not re.search(rb"\bbind\b", bench) and words.isdisjoint(inner)

    def _built_alone(self, variants: Variants, number: int) -> Finding:
        design = variants.variant((number,))
        if not isinstance(design, Design) or (hdl.errors(design) and not hdl.errors(variants.design)):
            return NOT_COMPILED
        with exchange() as shared:
            shared.fill(self._limits)
            flow = self._flow.limited(10 + 10 * self._seconds).talking_through(shared.folder)
            return self._judged(flow.observe(self._with_cycle_limit(design, shared)), shared)

    def _with_cycle_limit(self, design: Design, shared: Exchange, more: str = "") -> Design:
        if not self._is_monitored or not self._interface:
            return design
        limit = monitors.cycle_monitor(self._interface, shared.folder, self._cycle_limit)
        return monitors.with_monitors(design, limit, more)

    def _from_one_build(self, variants: Variants, numbers: Sequence[int], deadline: float, report: Report) -> set[int]:
        """The mutants that it settled. Each core gets a build only if there are enough runs to pay for it."""
        done: set[int] = set()
        for start in range(0, len(numbers) if len(numbers) > 2 else 0, _MOST_PER_BUILD):
            batch = numbers[start : start + _MOST_PER_BUILD]
            waiting: queue.SimpleQueue[int] = queue.SimpleQueue()
            for bit in range(len(batch)):
                waiting.put(bit)
            serve = functools.partial(self._serve, variants, batch, waiting, deadline, report, done)
            serve(True)
            if not done.isdisjoint(batch) and not waiting.empty():
                in_parallel(serve, [False] * cores())
        return done

    def _serve(
        self,
        variants: Variants,
        batch: Sequence[int],
        waiting: "queue.SimpleQueue[int]",
        deadline: float,
        report: Report,
        done: set[int],
        is_first: bool,
    ) -> None:
        """Build the batch, and run waiting mutants. The first server leaves them to all cores if that is quicker."""
        assert self._interface
        with exchange() as shared:
            edits = {bit: variants.edits[number] for bit, number in enumerate(batch)}
            outputs = monitors.output_monitor(self._interface, shared.folder) if self._is_single else ""
            design = self._with_cycle_limit(monitors.with_selector(self._design, edits, shared.folder), shared, outputs)
            with self._flow.talking_through(shared.folder).kept_build(design) as rerun:

                def select(bit: int, seconds: float) -> tuple[Finding, float]:
                    assert rerun
                    shared.fill(self._limits | {monitors.CHOICE: f"{bit}\n"})
                    started, finding = time.monotonic(), rerun(seconds)
                    return self._judged(finding, shared), time.monotonic() - started

                if rerun is None or time.monotonic() > deadline:
                    return
                # The original must pass both as it is built, and from the kept build.
                built, build_seconds = select(-1, self._flow.seconds)
                kept, seconds = select(-1, self._flow.seconds) if built.verdict == Verdict.PASS else (built, 0)
                if kept.verdict != Verdict.PASS or kept.tool != built.tool:
                    return
                original = shared.read(monitors.OUTPUTS)
                with suppress(queue.Empty):
                    while time.monotonic() < deadline:
                        bit = waiting.get_nowait()
                        finding, _ = select(bit, min(self._flow.seconds, 5 + 10 * seconds))
                        if finding.verdict == Verdict.PASS:
                            finding = self._with_exposure(finding, original, shared.read(monitors.OUTPUTS))
                        if finding.tool or finding.verdict != Verdict.PASS:
                            done.add(batch[bit])
                            report(batch[bit], finding)
                        if is_first and waiting.qsize() * seconds * (1 - 1 / cores()) > 2 * build_seconds:
                            return

    def _with_exposure(self, finding: Finding, original: str | None, own: str | None) -> Finding:
        if not original or not own or not self._interface:
            return finding
        names = monitors.sampled_outputs(self._interface)
        rows = zip(original.splitlines(), own.splitlines(), strict=False)
        pairs = (zip(names, first.split(), second.split(), strict=False) for first, second in rows if first != second)
        changed = {name for row in pairs for name, first, second in row if first != second}
        is_whole = original == own and original.count("\n") < monitors.MOST_SAMPLES
        return Exposure(tuple(sorted(changed))).on(finding) if changed or is_whole else finding

    def _judged(self, finding: Finding, shared: Exchange) -> Finding:
        """A log that has nothing new in it needs no negative control to read it."""
        if shared.read(monitors.FAILED) is not None:
            return _STOPPED
        if finding.verdict != Verdict.PASS or self._signature(finding) == self._own_signature:
            return structs.replace(finding, log=None)
        with self._lock:
            lesson = self._control[1]
        return settled(finding, self._flow.bench, lesson)

    def _signature(self, finding: Finding) -> object:
        symptoms = observed(finding, self._flow.bench).symptoms
        ending = finding.log and structs.replace(finding.log, lines=())
        return {name: symptom.amount for name, symptom in symptoms.items()}, ending

    @functools.cached_property
    def _own_signature(self) -> object:
        return self._signature(self._observed)

    @functools.cached_property
    def _control(self) -> tuple[Finding, Lesson | None]:
        if self._flow.control and self._observed.tool:
            finding, lesson = controlled(self._flow, self._design, self._observed, self._seconds)
            if finding.cause is not Cause.NEVER_FAILS:
                return finding, lesson
        return settled(self._observed, self._flow.bench, None), None


def _time_limits(report: str) -> str:
    """For each cocotb test of a simulation in turn, from the longest time that any test in that place took."""
    longest: dict[int, int] = {}
    for place, steps in re.findall(r"(?m)^(\d+) (\d+)$", report):
        longest[int(place)] = max(int(steps), longest.get(int(place), 0))
    margin = sum(longest.values()) // 50 + 1
    return " ".join(str(_TEST_PATIENCE * longest[place] + margin) for place in sorted(longest))
