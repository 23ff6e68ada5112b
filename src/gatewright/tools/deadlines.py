"""The ambient deadline: one time limit that all the work inside a block obeys, in Python and in tools alike."""

import math
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import GatewrightError

_GRACE_SECONDS = 0.2
"""How long a thread has to notice by itself that its time is up."""
_CLEAN_UP_SECONDS = 1
_RETRY_SECONDS = 0.02

stopping = threading.Event()
"""Set once the process is on its way out."""
_cleaning_up: set[int] = set()


class OutOfTimeError(GatewrightError):
    """The ambient deadline has passed. This is never a verdict on a design, and is never cached."""

    def __str__(self) -> str:
        return "The time limit was reached."


class Deadline:
    """A time of `time.monotonic`, which is never later than that of the block around it."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._end, self._outer = time.monotonic() + seconds, _current.get()
        self._is_cancelled = False

    @property
    def is_cancelled(self) -> bool:
        return self._is_cancelled or (self._outer is not None and self._outer.is_cancelled)

    @property
    def end(self) -> float:
        return min(self._end, self._outer.end) if self._outer else self._end

    def expire(self) -> None:
        """End the work under this deadline now, in whichever threads it runs."""
        self._end = -math.inf

    def cancel(self) -> None:
        """End the work as Ctrl-C would, so that nothing takes it for a time-out and hands in a partial result."""
        self._is_cancelled = True
        self.expire()

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Hold this thread to the deadline. If it does not poll, it is interrupted, as by Ctrl-C."""
        thread, left_block, lock = threading.get_ident(), threading.Event(), threading.Lock()

        def watch() -> None:
            pause = min(max(0, self.end - time.monotonic()) + _GRACE_SECONDS, threading.TIMEOUT_MAX)
            while not left_block.wait(pause):
                import ctypes

                raise_in_thread, pause = ctypes.pythonapi.PyThreadState_SetAsyncExc, _RETRY_SECONDS
                with lock:
                    if not left_block.is_set() and _may_interrupt(thread):
                        raise_in_thread(ctypes.c_ulong(thread), ctypes.py_object(OutOfTimeError))
                        pause = _CLEAN_UP_SECONDS

        token = _current.set(self)
        try:
            if self.end < math.inf:
                threading.Thread(target=watch, daemon=True).start()
            yield
        finally:
            try:
                with lock:
                    left_block.set()
            finally:
                left_block.set()  # again, in case the interruption arrived just now
                _current.reset(token)


_current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def _may_interrupt(thread: int) -> bool:
    """A thread that is being started has its starter's identity. It would take the exception, and never start."""
    frame = sys._current_frames().get(thread)
    if frame is None or thread in _cleaning_up:
        return False
    return all(caller.f_code is not threading.Thread.start.__code__ for caller, _ in traceback.walk_stack(frame))


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise OutOfTimeError from this block after `seconds`, or at an outer limit if that comes first.

    It binds sandboxed tools, `in_parallel` and Python code. Keep what must be saved outside the block.
    """
    with Deadline(seconds).enforced():
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """No deadline interrupts this block. `shutil.rmtree`, if interrupted, can close a descriptor twice."""
    _cleaning_up.add(thread := threading.get_ident())
    try:
        yield
    finally:
        _cleaning_up.discard(thread)


def seconds_left() -> float:
    """Until the ambient deadline. Infinite if there is none, and negative once it has passed."""
    deadline = _current.get()
    return deadline.end - time.monotonic() if deadline else math.inf


def is_interrupted() -> bool:
    """Whether Ctrl-C was pressed, or the work of this thread was cancelled."""
    deadline = _current.get()
    return stopping.is_set() or (deadline is not None and deadline.is_cancelled)


def check_deadline() -> None:
    """For long loops to call: raises OutOfTimeError past the deadline, and KeyboardInterrupt after Ctrl-C."""
    if is_interrupted():
        raise KeyboardInterrupt
    if seconds_left() <= 0:
        raise OutOfTimeError


def with_overrun(seconds: float) -> float:
    """When to cut off work that aims to end after `seconds`. That leaves it time to hand in what it has found."""
    return seconds + max(1, seconds / 20)
