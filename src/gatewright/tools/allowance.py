"""The time that a running program has left, on a machine that may be busy with other work."""

import contextlib
import time

_LOOK_SECONDS = 0.5
_BUSY_SHARE = 0.01
"""Of one core. A program that gets less is waiting for something other than the processor."""
_MOST_SLOWDOWN = 10


class Allowance:
    def __init__(self, process: int, seconds: float, allows_for_load: bool) -> None:
        self._process, self._seconds = process, seconds
        self._next_look = time.monotonic() + seconds
        self._end = time.monotonic() + seconds * (_MOST_SLOWDOWN if allows_for_load else 1)
        self._used: float | None = None

    def is_spent(self) -> bool:
        now = time.monotonic()
        if now > self._end:
            return True
        if now < self._next_look:
            return False
        before, self._used = self._used, _processor_seconds(self._process)
        self._next_look = now + _LOOK_SECONDS
        # The sum can fall for a moment as a process ends, which also shows that there is work going on.
        is_idle = before is not None and abs(self._used - before) < _BUSY_SHARE * _LOOK_SECONDS
        return is_idle or self._used >= self._seconds


def _processor_seconds(process: int) -> float:
    """Of a process and all that it started, including those that have ended."""
    import psutil

    total = 0.0
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(process)
        for member in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += sum(member.cpu_times()[:4])
    return total
