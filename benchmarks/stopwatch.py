"""Wall-clock and processor time."""

import os
import time

from benchmarks.cpu import cpu_seconds
from gatewright.tools import cores


class Stopwatch:
    def __enter__(self):
        self.wall, self.cpu = -time.perf_counter(), -cpu_seconds()
        return self

    def __exit__(self, *_):
        self.wall += time.perf_counter()
        self.cpu += cpu_seconds()

    def __str__(self):
        return f"{self.wall:.2f} s, {self.cpu:.2f} s of CPU ({cores()} cores, load {os.getloadavg()[0]:.1f})"

    def scale(self, factor):
        self.wall, self.cpu = self.wall * factor, self.cpu * factor

    def against(self, baseline):
        return (
            f"Gatewright is {baseline.wall / self.wall:.1f}x faster, and needs {baseline.cpu / self.cpu:.1f}x less CPU."
        )
