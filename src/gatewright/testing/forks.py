"""Running many mutants from one start of a command, as forks: of cocotb's simulator, or of a script before a program.

`cocotb/inside/gatewright_forks.py` is the other end.
"""

import contextlib
import contextvars
import os
import select
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ..tools import check_deadline
from ..tools.deadlines import Deadline
from .exchange import Exchange

REQUESTS, REPLIES, LOG, PASSED = "requests", "replies", "log", "passed"
_POLL_SECONDS, _ENDING_SECONDS = 0.02, 2


class Fork(NamedTuple):
    """How one copy of the simulation ended."""

    status: int
    """Its exit status, or the negative number of the signal that ended it."""
    seconds: float
    """Of processor time."""
    wrote_files: bool
    """Whether the project has changed since the simulation started, if that was watched."""


class ForkServer:
    def __init__(self, shared: Exchange, command: threading.Thread, requests: int, replies: int) -> None:
        self._shared, self._command, self._requests, self._replies = shared, command, requests, replies

    def next_simulation(self) -> bool:
        """Wait until a simulation of the command is ready to fork. False if the command ends first."""
        return self._reply() == ["ready"]

    def run(self, files: Mapping[str, str], seconds: float, watches_files: bool = False) -> Fork | None:
        """Run a copy, with these files in the exchange, for so much processor time. None if the command has ended."""
        self._shared.fill(files)
        os.write(self._requests, f"{'watch' if watches_files else 'run'} {seconds}\n".encode())
        match self._reply():
            case ["ended", status, used, wrote_files]:
                with contextlib.suppress(ValueError):
                    return Fork(int(status), float(used), wrote_files == "1")
        return None

    def walk(self, files: Mapping[str, str]) -> int | None:
        """Start a copy that pauses between cocotb's tests, where it can be forked. As `walk_on`."""
        self._shared.fill(files)
        os.write(self._requests, b"walk on\n")
        return self._pause()

    def walk_on(self, files: Mapping[str, str]) -> int | None:
        """How many tests that copy has run at its next pause. None if it has ended."""
        self.go_on(files)
        return self._pause()

    def end_walk(self) -> None:
        """End that copy where it has paused."""
        os.write(self._requests, b"stop now\n")
        self._reply()

    def go_on(self, files: Mapping[str, str], status: int | None = None) -> None:
        """Let the simulation itself run, so that the command reaches its next. A program may be given its `status`."""
        self._shared.fill(files)
        os.write(self._requests, b"go on\n" if status is None else b"exit %d\n" % status)

    def _pause(self) -> int | None:
        match self._reply():
            case ["paused", count] if count.isdigit():
                return int(count)
        return None

    def _reply(self) -> list[str]:
        while not select.select([self._replies], [], [], _POLL_SECONDS)[0]:
            check_deadline()
            if not self._command.is_alive():
                return []
        return os.read(self._replies, 256).decode(errors="replace").split()


@contextlib.contextmanager
def fork_server(shared: Exchange, run_command: Callable[[], object]) -> Iterator[ForkServer]:
    """`run_command` runs the flow, which talks through `shared`. It is stopped on leaving."""
    deadline, errors = Deadline(), list[BaseException]()

    def run() -> None:
        try:
            with deadline.enforced():
                run_command()
        except BaseException as error:
            errors.append(error)

    command = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    with shared.pipe(REQUESTS) as requests, shared.pipe(REPLIES) as replies:
        command.start()
        try:
            yield ForkServer(shared, command, requests, replies)
            os.write(requests, b"stop now\n")
            command.join(_ENDING_SECONDS)
            if errors:
                raise errors[0]
        finally:
            deadline.expire()
            command.join()
