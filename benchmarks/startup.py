"""Whole processes on the FIFO example, with no cached evidence: `--help`, `check`, and the demo's `run`."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples/fifo"

for word, times, status in (("--help", 20, 0), ("check", 20, 1), ("run", 5, 0)):
    seconds = []
    for _ in range(times):
        with tempfile.TemporaryDirectory() as folder:
            env = os.environ | {"GATEWRIGHT_EVIDENCE": f"{folder}/evidence"}
            copy, started = shutil.copytree(EXAMPLE, f"{folder}/fifo"), time.perf_counter()
            done = subprocess.run([sys.executable, "-m", "gatewright", word], cwd=copy, env=env, capture_output=True)
            seconds.append(time.perf_counter() - started)
        assert done.returncode == status, done
    print(f"{word}: median {statistics.median(seconds):.2f} s of {times}")
