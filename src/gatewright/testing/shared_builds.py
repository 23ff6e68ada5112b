"""Running a flow's mutants from one build, in which a file selects the active one.

Under cocotb the simulator forks for each mutant. Any other command runs again in the folder that holds its build. The
original must pass in the same way first. A fork that is not plainly a pass or a failure is left to the whole command.
"""

import abc
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from ..hdl import Design, monitors
from ..hdl.log_patterns import ANY_FAILURE, failures_in
from ..netlist.variants import Variants
from ..tools import cores, in_parallel
from .exchange import Exchange, exchange
from .exposure import Exposure
from .findings import Finding, Verdict, passed
from .flow_original import STOPPED, OriginalRun, Rerun
from .forks import LOG, PASSED, Fork, ForkServer, fork_server
from .reports import SIMULATOR_ERROR
from .test import Report

_ORIGINAL = -1
_FEWEST, _MOST_PER_BUILD = 3, 500
_MOST_INTERPRETED = 100
"""Every guard slows Icarus down, which shows when there is no Python beside it."""
_WORTH_SHARING = 0.8
"""The share of a whole run's time that a run from Icarus's kept build must stay under."""


def run_from_shared_builds(
    original: OriginalRun, variants: Variants, numbers: Sequence[int], deadline: float, report: Report
) -> None:
    """Reports the mutants that it settles, which it runs in the order given."""
    is_compiled = "verilator" in original.tool
    if not original.is_monitored or not (is_compiled or "icarus" in original.tool):
        return
    edits, settled = variants.edits, set[int]()
    stuck = [number for number in numbers if isinstance(edits[number], monitors.StuckOutput)]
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
        return len(batch) < _FEWEST or kind(original, variants, batch, deadline, settle).run()

    kinds: list[type[_Batch]] = [_Forked] if original.simulations else []
    if is_compiled or not kinds:
        kinds.append(_Kept)
    for kind in kinds:
        for start in range(0, len(guarded) or 1, size):
            batch = guarded[start : start + size]
            # A simulator may refuse to force an output, which must not cost the others their build.
            if not (stuck and not start and is_shared(kind, [*batch, *stuck])) and not is_shared(kind, batch):
                break


class _Batch(abc.ABC):
    """Mutants behind one selector, each known by its bit. Each core that serves them has a build of its own."""

    def __init__(
        self, original: OriginalRun, variants: Variants, numbers: Sequence[int], deadline: float, report: Report
    ) -> None:
        self._original, self._numbers, self._deadline, self._report = original, numbers, deadline, report
        self._edits = {bit: variants.edits[number] for bit, number in enumerate(numbers)}
        self._waiting = deque(self._edits)
        self._is_compiled = "verilator" in original.tool

    @abc.abstractmethod
    def run(self) -> bool:
        """Whether this flow's mutants can share a build."""

    def _taken(self) -> Iterator[int]:
        with suppress(IndexError):
            while time.monotonic() < self._deadline:
                yield self._waiting.popleft()

    def _design(self, shared: Exchange, is_late: bool = False) -> Design:
        original, folder = self._original, shared.folder
        assert original.interface
        outputs = monitors.output_monitor(original.interface, folder) if original.is_single else ""
        selected = monitors.with_selector(original.design, self._edits, folder, is_late)
        instances = monitors.instance_monitor(original.design, folder)
        return original.with_cycle_limit(selected, shared, f"{outputs} {instances}")

    def _files(self, bit: int) -> dict[str, str]:
        return self._original.limits | {monitors.CHOICE: f"{bit}\n"}

    def _with_exposure(self, finding: Finding, original: str | None, own: str | None) -> Finding:
        if not original or not own or not self._original.interface:
            return finding
        names = monitors.sampled_outputs(self._original.interface)
        rows = zip(original.splitlines(), own.splitlines(), strict=False)
        pairs = (zip(names, first.split(), second.split(), strict=False) for first, second in rows if first != second)
        changed = {name for row in pairs for name, first, second in row if first != second}
        is_whole = original == own and original.count("\n") < monitors.MOST_SAMPLES
        return Exposure(tuple(sorted(changed))).on(finding) if changed or is_whole else finding


class _Kept(_Batch):
    def run(self) -> bool:
        """The first build leaves the mutants to all cores only if there are enough runs to pay for more builds."""
        works = self._serve(is_first=True)
        if works and self._waiting:
            in_parallel(self._serve, [False] * cores())
        return works

    def _serve(self, is_first: bool) -> bool:
        flow = self._original.flow
        with exchange() as shared, flow.talking_through(shared.folder).kept_build(self._design(shared)) as rerun:
            if rerun is None or time.monotonic() > self._deadline:
                return False
            # The original must pass both as it is built, and from the kept build.
            built, build_seconds = self._select(rerun, shared, _ORIGINAL, flow.seconds)
            if built.verdict != Verdict.PASS:
                return False
            kept, seconds = self._select(rerun, shared, _ORIGINAL, flow.seconds)
            is_slow = is_first and not self._is_compiled and seconds > _WORTH_SHARING * self._original.seconds
            if kept.verdict != Verdict.PASS or kept.tool != built.tool or is_slow:
                return False
            outputs = shared.read(monitors.OUTPUTS)
            for bit in self._taken():
                finding, _ = self._select(rerun, shared, bit, min(flow.seconds, 5 + 10 * seconds))
                if finding.verdict == Verdict.PASS:
                    finding = self._with_exposure(finding, outputs, shared.read(monitors.OUTPUTS))
                # Icarus can hang on combinational blocks that the guards make read each other.
                if finding.tool if finding.verdict == Verdict.PASS else self._is_compiled or not finding.timed_out:
                    self._report(self._numbers[bit], finding)
                if is_first and len(self._waiting) * seconds * (1 - 1 / cores()) > 2 * build_seconds:
                    break
        return True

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
            design = self._design(shared, is_late=not self._is_compiled)
            flow = original.flow.allowed((2 + len(self._numbers)) * (10 + 10 * original.seconds)).talking_through(
                shared.folder
            )
            shared.fill(self._files(_ORIGINAL))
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
                    server.go_on(self._files(_ORIGINAL))
        return True

    def _control(self, server: ForkServer, shared: Exchange) -> Fork | None:
        """The original's fork, if it passes. One that leaves files behind must pass again with them there."""
        for _ in range(2):
            fork = server.run(self._files(_ORIGINAL), 5 + 2 * self._original.seconds, watches_files=True)
            if fork is None or not _has_passed(fork, shared):
                return None
            if not fork.wrote_files:
                break
        return fork

    def _findings(
        self, server: ForkServer, shared: Exchange, bits: Iterable[int], control: Fork
    ) -> Iterator[tuple[int, Finding]]:
        outputs, usual = shared.read(monitors.OUTPUTS), _suspect_lines(shared.read(LOG) or "")
        for bit in bits:
            fork = server.run(self._files(bit), 5 + 10 * control.seconds) if time.monotonic() < self._deadline else None
            if fork is None:
                return
            if shared.read(monitors.FAILED) is not None:
                yield bit, STOPPED
            elif _has_passed(fork, shared) and _suspect_lines(shared.read(LOG) or "") == usual:
                yield bit, self._with_exposure(passed(), outputs, shared.read(monitors.OUTPUTS))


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
