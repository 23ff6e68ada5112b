"""Kill runs at random moments, and start many at once in one repository. Run as `python -m benchmarks.crashes`."""

import argparse
import random
import tempfile
from collections import Counter

from tests.loop.crashing import killed_run, runs_at_once

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=100)
parser.add_argument("--runs", type=int, default=20)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

rng, counts = random.Random(arguments.seed), Counter()
while counts["kills"] < arguments.kills:
    with tempfile.TemporaryDirectory() as folder:
        counts.update(killed_run(folder, rng, min(10, arguments.kills - counts["kills"])))
print(", ".join(f"{name}: {count}" for name, count in counts.items()))

with tempfile.TemporaryDirectory() as folder:
    results, decisions, untouched = runs_at_once(folder, arguments.runs)
whole = decisions.count(["rejected", "accepted"])
print(f"runs at once: {len(results)}, accepted with a whole trace: {whole}, checkout untouched: {untouched}")
