"""Running a flow's mutants from one build, in which a file selects the active one.

Under cocotb the simulator forks for each mutant. Any other command runs again in the folder that holds its build. The
original must pass in the same way first. A fork that is not plainly a pass or a failure is left to the whole command.
"""

import abc
import math
import re
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import structs

from ..hdl import Design, monitors
from ..hdl.log_patterns import ANY_FAILURE, failures_in
from ..hdl.stuck_outputs import StuckOutput
from ..netlist.variants import Variants
from ..sim.recording import MAX_RECORDED_STEPS
from ..tools import check_deadline, cores, in_parallel
from .exchange import Exchange, exchange
from .exposure import Exposure
from .findings import Finding, Verdict, passed
from .flow_original import STOPPED, OriginalRun, Rerun
from .forks import LOG, PASSED, Fork, ForkServer, fork_server
from .port_logs import changed_outputs
from .program_runs import ORIGINAL, ProgramRuns
from .reports import SIMULATOR_ERROR
from .test import TESTS_RUN, Report

_FEWEST, _MOST_PER_BUILD = 3, 500
_MOST_INTERPRETED = 100
"""Every guard slows Icarus down, which shows when there is no Python beside it."""
_WORTH_SHARING = 0.8
"""The share of a whole run's time that a run from Icarus's kept build must stay under."""
_SHORT_SECONDS, _FEWEST_FOR_PROGRAM = 1, 8
_PROGRAM_SECONDS = 2
"""For how long a program runs mutants before they are reported."""
_POLL_SECONDS = 0.2


def run_from_shared_builds(
    original: OriginalRun,
    variants: Variants,
    numbers: Sequence[int],
    later: Mapping[int, int],
    deadline: float,
    report: Report,
) -> None:
    """Reports the mutants that it settles, which it runs in the order given.

    `later` has the number of cocotb tests that come before the first which exposes a mutant.
    """
    is_compiled = "verilator" in original.tool
    if not original.is_monitored or not (is_compiled or "icarus" in original.tool):
        return
    edits, settled = variants.edits, set[int]()
    stuck = [number for number in numbers if isinstance(edits[number], StuckOutput)]
    guarded = [number for number in numbers if variants.selects((number,))]
    if original.simulations and not is_compiled:
        is_early = monitors.may_precede_late_selector(original.design)
        guarded = [number for number in guarded if not is_early(edits[number])]
    size = _MOST_PER_BUILD if is_compiled or original.simulations else _MOST_INTERPRETED

    def settle(number: int, finding: Finding) -> None:
        settled.add(number)
        report(number, finding)

    def is_shared(kind: type[_Batch], batch: Sequence[int]) -> bool:
        batch = [number for number in batch if number not in settled]
        return len(batch) < _FEWEST or kind(original, variants, batch, later, deadline, settle).run()

    kinds: list[type[_Batch]] = [_Forked] if original.simulations else []
    if is_compiled or not kinds:
        kinds.append(_Kept)
    for kind in kinds:
        for start in range(0, len(guarded) or 1, size):
            batch = guarded[start : start + size]
            # A simulator may refuse a stuck output, which must not cost the others their build.
            if not (stuck and not start and is_shared(kind, [*batch, *stuck])) and not is_shared(kind, batch):
                break


class _Batch(abc.ABC):
    """Mutants behind one selector, each known by its bit. Each core that serves them has a build of its own."""

    def __init__(
        self,
        original: OriginalRun,
        variants: Variants,
        numbers: Sequence[int],
        later: Mapping[int, int],
        deadline: float,
        report: Report,
    ) -> None:
        self._original, self._numbers, self._deadline, self._report = original, numbers, deadline, report
        self._variants = variants
        self._edits = {bit: variants.edits[number] for bit, number in enumerate(numbers)}
        self._later = {bit: later[number] for bit, number in enumerate(numbers) if number in later}
        self._waiting = deque(sorted(self._edits, key=lambda bit: self._later.get(bit, 0)))
        self._is_compiled = "verilator" in original.tool

    @abc.abstractmethod
    def run(self) -> bool:
        """Whether this flow's mutants can share a build."""

    def _taken(self, seconds: float = math.inf) -> Iterator[int]:
        deadline = min(self._deadline, time.monotonic() + seconds)
        with suppress(IndexError):
            while time.monotonic() < deadline:
                yield self._waiting.popleft()

    def _monitored(self, design: Design, shared: Exchange, ports: str = "") -> Design:
        """With a monitor of the outputs, unless one of all the `ports` is given."""
        original, folder = self._original, shared.folder
        assert original.interface
        outputs = monitors.output_monitor(original.interface, folder) if original.is_single else ""
        instances = monitors.instance_monitor(original.design, folder)
        return original.with_cycle_limit(design, shared, f"{ports or outputs} {instances}")

    def _files(self, bit: int) -> dict[str, str]:
        return self._original.limits | {monitors.CHOICE: f"{bit}\n"}

    def _with_exposure(self, finding: Finding, original: str | None, own: str | None) -> Finding:
        if not original or not own or not self._original.interface:
            return finding
        changed = changed_outputs(monitors.sampled_outputs(self._original.interface), original, own)
        is_whole = max(original.count("\n"), own.count("\n")) < monitors.MOST_SAMPLES
        return Exposure(tuple(sorted(changed))).on(finding) if changed or is_whole else finding


class _Kept(_Batch):
    def run(self) -> bool:
        """The other cores join the first only if there are enough runs to pay for their builds."""
        self._needs_help, self._is_decided = False, threading.Event()

        def serve(core: int) -> bool:
            while core and not self._is_decided.wait(_POLL_SECONDS):
                check_deadline()
            try:
                return (self._needs_help or not core) and self._serve()
            finally:
                self._is_decided.set()

        return in_parallel(serve, range(cores()))[0]

    def _serve(self) -> bool:
        original, flow = self._original, self._original.flow
        with exchange() as shared:
            design = self._monitored(monitors.with_selector(original.design, self._edits, shared.folder), shared)
            with flow.talking_through(shared.folder).kept_build(design) as rerun:
                if rerun is None or time.monotonic() > self._deadline:
                    return False
                # The original must pass both as it is built, and from the kept build.
                built, build_seconds = self._select(rerun, shared, ORIGINAL, flow.seconds)
                if built.verdict != Verdict.PASS:
                    return False
                kept, seconds = self._select(rerun, shared, ORIGINAL, flow.seconds)
                is_slow = not self._is_compiled and seconds > _WORTH_SHARING * original.seconds
                if kept.verdict != Verdict.PASS or kept.tool != built.tool or is_slow:
                    return False
                started = time.monotonic()
                for done, (bit, finding) in enumerate(self._findings(rerun, shared, kept, seconds), 1):
                    # Icarus can hang on combinational blocks that the guards make read each other.
                    if finding.tool if finding.verdict == Verdict.PASS else self._is_compiled or not finding.timed_out:
                        self._report(self._numbers[bit], finding)
                    if len(self._waiting) * (time.monotonic() - started) / done > 2 * build_seconds and done > 1:
                        self._needs_help = True
                        self._is_decided.set()
        return True

    def _findings(self, rerun: Rerun, shared: Exchange, kept: Finding, seconds: float) -> Iterator[tuple[int, Finding]]:
        """Where a run is so short that the command around it counts, the program is tried alone while that helps."""
        outputs, most = shared.read(monitors.OUTPUTS), min(self._original.flow.seconds, 5 + 10 * seconds)

        def survivor(finding: Finding) -> Finding:
            return self._with_exposure(finding, outputs, shared.read(monitors.OUTPUTS))

        def by_command(bit: int) -> Finding:
            finding, _ = self._select(rerun, shared, bit, most)
            return survivor(finding) if finding.verdict == Verdict.PASS else finding

        def command() -> Finding:
            return self._original.judged(rerun(2 * most + 10 * _PROGRAM_SECONDS), shared)

        program = ProgramRuns(command, shared, self._files, survivor)
        is_helpful = not self._original.simulations and seconds < _SHORT_SECONDS
        while is_helpful and len(self._waiting) >= _FEWEST_FOR_PROGRAM:
            found = program.findings(self._taken(_PROGRAM_SECONDS), kept, seconds)
            left = [bit for bit, finding in found.items() if finding is None]
            yield from ((bit, finding) for bit, finding in found.items() if finding)
            yield from ((bit, by_command(bit)) for bit in left if time.monotonic() < self._deadline)
            is_helpful = 2 * len(left) < len(found)
        yield from ((bit, by_command(bit)) for bit in self._taken())

    def _select(self, rerun: Rerun, shared: Exchange, bit: int, seconds: float) -> tuple[Finding, float]:
        shared.fill(self._files(bit))
        started, finding = time.monotonic(), rerun(seconds)
        spent = time.monotonic() - started
        return self._original.judged(finding, shared), spent


class _Forked(_Batch):
    def run(self) -> bool:
        servers = min(cores(), len(self._numbers) // _FEWEST)
        return all(in_parallel(lambda _: self._serve(), range(servers)))

    def _serve(self) -> bool:
        """Each simulation of the command in turn runs the mutants that those before it have not killed."""
        original, alive = self._original, dict[int, Finding]()
        instances, is_whole = 0, not original.flow.has_patterns
        with exchange() as shared:
            design = self._design(shared)
            flow = original.flow.allowed((2 + len(self._numbers)) * (10 + 10 * original.seconds)).talking_through(
                shared.folder
            )
            shared.fill(self._files(ORIGINAL))
            with fork_server(shared, lambda: flow.observe(design)) as server:
                for left in reversed(range(original.simulations)):
                    control = self._control(server, shared) if server.next_simulation() else None
                    if control is None:
                        return False
                    instances += len((shared.read(monitors.INSTANCES) or "").splitlines())
                    # The rest of the command might read what a simulation writes, or simulate without cocotb.
                    is_whole &= not control.wrote_files and (left > 0 or instances == original.instances)
                    bits = self._taken() if left == original.simulations - 1 else list(alive)
                    alive = {}
                    for bit, finding in self._findings(server, shared, bits, control):
                        if finding.verdict != Verdict.PASS or (is_whole and not left):
                            self._report(self._numbers[bit], finding)
                        else:
                            alive[bit] = finding
                    if not alive or not left:
                        break
                    server.go_on(self._files(ORIGINAL))
        return True

    def _control(self, server: ForkServer, shared: Exchange) -> Fork | None:
        """The original's fork, if it passes. One that leaves files behind must pass again with them there."""
        for _ in range(2):
            fork = server.run(self._files(ORIGINAL), 5 + 2 * self._original.seconds, watches_files=True)
            if fork is None or not _has_passed(fork, shared):
                return None
            if not fork.wrote_files:
                break
        return fork

    def _design(self, shared: Exchange) -> Design:
        original, ports = self._original, ""
        steps = {original.starts[tests].switch for tests in self._later.values()}
        if original.depends_only_on_recording and original.interface:
            ports = monitors.port_monitor(original.interface, shared.folder, MAX_RECORDED_STEPS, steps)
        selected = monitors.with_selector(
            original.design, self._edits, shared.folder, not self._is_compiled, bool(steps)
        )
        return self._monitored(selected, shared, ports)

    def _findings(
        self, server: ForkServer, shared: Exchange, bits: Iterable[int], control: Fork
    ) -> Iterator[tuple[int, Finding]]:
        outputs, usual = shared.read(monitors.OUTPUTS), _suspect_lines(shared.read(LOG) or "")
        recording = self._original.recording
        # The selectors must not have changed a thing, for a mutant's log to be compared with the original's.
        is_logged = recording is not None and shared.read(monitors.PORTS) == recording.log

        def finding_on(bit: int, walk: _Walk) -> Finding | None:
            fork = server.run(self._files(bit), 5 + 10 * control.seconds) if time.monotonic() < self._deadline else None
            ports, failure = walk.ports + (shared.read(monitors.PORTS) or ""), shared.read(monitors.FAILED)
            # A mutant that skips tests has the original's state, and its own may have differed without showing.
            if not fork or (walk.tests and not self._original.is_run_of(self._variants, self._numbers[bit], ports)):
                return None
            if failure is not None:
                is_counted = failure.isdigit() and self._original.simulations == 1
                finding = structs.replace(STOPPED, metrics={TESTS_RUN: int(failure)} if is_counted else {})
            elif not _has_passed(fork, shared) or _suspect_lines(walk.log + (shared.read(LOG) or "")) != usual:
                return None
            elif is_logged:
                finding = self._original.with_exposure(passed(), ports)
            else:
                finding = self._with_exposure(passed(), outputs, shared.read(monitors.OUTPUTS))
            return self._original.with_port_log(finding, ports) if is_logged and fork.status >= 0 else finding

        walk, from_start = _Walk(server, shared, self._files(ORIGINAL)), []
        for bit in bits:
            wanted = self._later.get(bit, 0) if is_logged and not control.wrote_files else 0
            finding = finding_on(bit, walk) if walk.reaches(wanted) else None
            if finding:
                yield bit, finding
            elif wanted:
                from_start.append(bit)
        walk.end()
        yield from ((bit, finding) for bit in from_start if (finding := finding_on(bit, walk)))


class _Walk:
    """A fork of the original that goes through the tests, from which a mutant can be forked in the middle."""

    def __init__(self, server: ForkServer, shared: Exchange, files: Mapping[str, str]) -> None:
        self._server, self._shared, self._files, self._has_ended = server, shared, files, False
        self.tests, self.ports, self.log = 0, "", ""
        """How many it has run, and what they have logged. While it is 0, forks are of the simulator itself."""

    def reaches(self, tests: int) -> bool:
        while self.tests < tests and not self._has_ended:
            paused = (self._server.walk_on if self.tests else self._server.walk)(self._files)
            self.tests = paused or 0
            self.ports += self._shared.read(monitors.PORTS) or ""
            self.log += self._shared.read(LOG) or ""
            if not paused:
                self.end()
        return self.tests == tests

    def end(self) -> None:
        if self.tests:
            self._server.end_walk()
        self.tests, self.ports, self.log, self._has_ended = 0, "", "", True


def _has_passed(fork: Fork, shared: Exchange) -> bool:
    return fork.status == 0 and shared.read(PASSED) is not None and shared.read(monitors.FAILED) is None


def _suspect_lines(log: str) -> list[tuple[str, bool]]:
    """Those that might report a failure, without their times and values, and whether each counts any."""
    lines = ((line, bool(failures_in(line))) for line in log.splitlines())
    return [
        (re.sub(r"[\d\s]+", " ", line), counts)
        for line, counts in lines
        if counts or "CRITICAL" in line or ANY_FAILURE.search(line) or SIMULATOR_ERROR.search(line)
    ]
