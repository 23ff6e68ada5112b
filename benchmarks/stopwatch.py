"""Wall-clock and processor time, with that of sandboxed programs included. Linux only."""

import contextlib
import ctypes
import os
import time

from gatewright.tools import cores

_SET_CHILD_SUBREAPER = 36


class Stopwatch:
    """The sandbox does not wait for its first process, so that process's time is counted only if it is adopted."""

    def __enter__(self):
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.wall, self.cpu = -time.perf_counter(), -sum(os.times()[:4])
        return self

    def __exit__(self, *_):
        self.wall += time.perf_counter()
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        self.cpu += sum(os.times()[:4])

    def __str__(self):
        return f"{self.wall:.2f} s, {self.cpu:.2f} s of CPU ({cores()} cores, load {os.getloadavg()[0]:.1f})"

    def scale(self, factor):
        self.wall, self.cpu = self.wall * factor, self.cpu * factor

    def against(self, baseline):
        return (
            f"Gatewright is {baseline.wall / self.wall:.1f}x faster, and needs {baseline.cpu / self.cpu:.1f}x less CPU."
        )
