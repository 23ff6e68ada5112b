"""Runs a command in a child process. Python cannot interrupt native code, nor survive its crash, but a parent can."""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Iterator
from types import FrameType
from typing import NoReturn

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_SECONDS_TO_STOP = 0.7
_SET_PDEATHSIG = 1
_UNDECIDED, _INTERRUPTED = 3, 130
_SHOW_CURSOR = "\x1b[?25h"
STOPPED = "\nStopped. Whatever was paid for is kept."
OUT_OF_MEMORY = "Out of memory. The design is too large for this machine, or for its `ulimit`."


def supervise(as_json: bool) -> None:
    """Returns in the child. The parent waits for it, and exits with its status."""
    parent = os.getpid()
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    if child := os.fork():
        _wait_for(child, as_json)
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(_INTERRUPTED)
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


@contextlib.contextmanager
def killed_after(seconds: float) -> Iterator[None]:
    """The last resort behind a time limit: the kernel ends this process, and the supervisor says why."""
    signal.setitimer(signal.ITIMER_REAL, min(max(1, seconds), 1e8))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    """Ctrl-C arrives twice, from the terminal and from the supervisor. The second must not stop the cleaning up."""
    from ..tools import stop_all, stopping

    if not stopping.is_set():
        stop_all()
        raise KeyboardInterrupt


def _wait_for(child: int, as_json: bool) -> NoReturn:
    def pass_on(number: int, frame: FrameType | None) -> None:
        if not interruptions:
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_STOP)
        interruptions.append(number)
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL if number == signal.SIGALRM else number)

    interruptions: list[int] = []
    for number in (*_STOP_SIGNALS, signal.SIGALRM):
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.setitimer(signal.ITIMER_REAL, 0)
    if status >= 0:
        os._exit(status)
    if sys.stderr.isatty():
        print(_SHOW_CURSOR, file=sys.stderr)  # the spinner had no time to
    if interruptions:
        print(STOPPED, file=sys.stderr, flush=True)
        os._exit(_INTERRUPTED)
    if -status == signal.SIGALRM:
        cause = "The time limit was reached."
    else:
        cause = f"Gatewright was ended by {signal.Signals(-status).name}. The usual cause is a lack of memory."
    print(cause, file=sys.stderr, flush=True)
    if as_json:
        print(json.dumps({"verdict": "unknown", "error": cause}), flush=True)
    os._exit(_UNDECIDED)
