"""The time and memory that `gatewright equiv` takes to compare a design with each of some edited copies.

python -m benchmarks.refactors core.f new_shifter.f planted_bug.f --top core
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile

from benchmarks.stopwatch import Stopwatch


def compared(reference, candidate, options):
    """The result, its stopwatch, and the peak memory of its largest process in MB."""
    with tempfile.TemporaryDirectory() as out, Stopwatch() as watch:
        command = [sys.executable, "-m", "gatewright", "equiv", reference, candidate, "--json", "--out", out]
        command += ["--timeout", str(options.seconds), *(["--top", options.top] if options.top else [])]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            result = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
    return result, watch, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.refactors", description=__doc__)
    parser.add_argument("reference", help="a file, a folder or a .f list")
    parser.add_argument("candidates", nargs="+")
    parser.add_argument("--top", default="")
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    for candidate in options.candidates:
        result, watch, megabytes = compared(options.reference, candidate, options)
        verdict = result.get("verdict", result)
        kind = ", two-state" if result.get("scope", {}).get("two_state") else ""
        cost = f"{watch.wall:.1f} s ({watch.cpu:.1f} s of CPU), {megabytes:.0f} MB"
        print(f"{candidate}: {verdict}{kind}, depth {result.get('depth')}, {cost}", flush=True)


if __name__ == "__main__":
    main()
