"""Running a kept build's program for each mutant, without the command around it.

The command can tell a mutant only by what the program prints, writes and returns. So one that does all of these as the
original does passes. One with another exit status fails, if the command fails on that status alone. For any other, the
command has to run.
"""

import re
import signal
from collections.abc import Callable, Iterable, Mapping

from ..hdl import monitors
from .exchange import Exchange
from .findings import Finding, Verdict, failed
from .flow_original import STOPPED
from .forks import LOG, Fork, ForkServer, fork_server

ORIGINAL = -1
_RUN_TIMES = re.compile(r"(?m)^- Verilator: .*walltime.*\n|^- Verilator: cpu .*\n")
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGFPE)


class ProgramRuns:
    def __init__(
        self,
        command: Callable[[], Finding],
        shared: Exchange,
        files: Callable[[int], Mapping[str, str]],
        survivor: Callable[[Finding], Finding],
    ) -> None:
        """`files` selects a mutant by its bit. `survivor` completes a pass from the exchange, just after its run."""
        self._command, self._shared, self._files, self._survivor = command, shared, files, survivor
        self._fails_command: dict[int, bool] = {}
        """By exit status."""

    def findings(self, bits: Iterable[int], original: Finding, seconds: float) -> dict[int, Finding | None]:
        """For each of the bits that it takes. `original` is the command's finding, which took so many `seconds`."""
        found: dict[int, Finding | None] = {}
        statuses: dict[int, int] = {}

        def run_each(server: ForkServer) -> None:
            (first, log), (second, again) = (self._run(server, ORIGINAL, 5 + 2 * seconds) for _ in range(2))
            if not first or not second or first.status or second.status or log != again:
                return
            for bit in bits:
                found[bit] = None
                fork, own = self._run(server, bit, 1 + 10 * first.seconds)
                if fork is None:
                    return
                if self._shared.read(monitors.FAILED) is not None:
                    found[bit] = STOPPED
                elif fork.status > 0 or -fork.status in _CRASHES:
                    statuses[bit] = fork.status if fork.status > 0 else 128 - fork.status
                elif not fork.status and not fork.wrote_files and own == log:
                    found[bit] = self._survivor(original)
                if fork.wrote_files and not second.wrote_files:  # the next mutant must not find them
                    return

        finding, simulations = self._serve(run_each, None)
        if finding is None or finding.verdict != Verdict.PASS:
            return dict.fromkeys(found)
        if simulations > 1 or " " in finding.tool:  # a later one may yet fail
            found = {bit: own if own is STOPPED else None for bit, own in found.items()}
        for bit, status in statuses.items():
            if status not in self._fails_command:
                finding, _ = self._serve(lambda _: None, status)
                self._fails_command[status] = bool(finding and finding.verdict == Verdict.FAIL and not finding.unbuilt)
            if self._fails_command[status]:
                found[bit] = failed(f"The simulation ended with status {status}.")
        return found

    def _run(self, server: ForkServer, bit: int, seconds: float) -> tuple[Fork | None, str]:
        fork = server.run(self._files(bit), seconds, watches_files=True)
        return fork, _RUN_TIMES.sub("", self._shared.read(LOG) or "")

    def _serve(self, use: Callable[[ForkServer], None], status: int | None) -> tuple[Finding | None, int]:
        """The command's finding on the original, and its simulations. `use` has the first, which then has `status`."""
        findings: list[Finding] = []
        simulations = 0
        self._shared.fill(self._files(ORIGINAL))
        with fork_server(self._shared, lambda: findings.append(self._command())) as server:
            while server.next_simulation():
                if not simulations:
                    use(server)
                server.go_on(self._files(ORIGINAL), None if simulations else status)
                simulations += 1
        return findings[0] if findings and simulations else None, simulations
