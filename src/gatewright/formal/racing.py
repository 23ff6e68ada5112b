"""Running engines side by side, and stopping the rest once one has decided."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextvars import copy_context
from typing import TypeVar

from ..tools import OutOfTimeError, check_deadline
from ..tools.deadlines import Deadline

_Result = TypeVar("_Result")
_MOST_THREADS, _POLL_SECONDS = 8, 0.05


@contextlib.contextmanager
def background(unfinished: _Result) -> Iterator[Callable[[Callable[[], _Result]], Future[_Result]]]:
    """Starts work in threads, and stops what still runs at the end. Work that runs out of time gives `unfinished`.

    A `Logic` must not grow in two threads at once, and simulating it makes it grow.
    """
    deadline = Deadline()

    def guarded(work: Callable[[], _Result]) -> _Result:
        with contextlib.suppress(OutOfTimeError), deadline.enforced():
            return work()
        return unfinished

    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        try:
            yield lambda work: pool.submit(copy_context().run, guarded, work)
        finally:
            deadline.expire()


def race(*rivals: Callable[[], _Result | None]) -> _Result | None:
    """The first result that is not None."""
    nothing: _Result | None = None
    with background(nothing) as start:
        results = (own.result() for own in as_completed([start(rival) for rival in rivals]))
        first = next((found for found in results if found is not None), None)
    if first is None:
        check_deadline()
    return first


def pause(seconds: float, until: threading.Event) -> None:
    """Give a rival a head start. Raises OutOfTimeError if the race ends meanwhile."""
    end = time.monotonic() + seconds
    while time.monotonic() < end and not until.wait(_POLL_SECONDS):
        check_deadline()
