"""Fuzz the formal verdicts against real simulators. Exits with 1 if any trial found a fault."""

import argparse
import random
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

from . import equivalence, jobs, nets, parts, properties, retiming
from .trial import Trial

TRIALS = {
    "equivalence": equivalence.trial,
    "parts": parts.trial,
    "nets": nets.trial,
    "properties": properties.trial,
    "jobs": jobs.trial,
    "retiming": retiming.trial,
}
"""By name, a function of a `random.Random` and whether to use Verilator, which gives a `Trial`."""


def run_trial(kind, seed, number, verilator):
    """The same arguments give the same trial."""
    try:
        return TRIALS[kind](random.Random(f"{kind} {seed} {number}"), verilator)
    except Exception:  # a crash is a finding too
        return Trial("crash", traceback.format_exc())


def main():
    # Importing it makes this process adopt the sandboxes' orphans, which it must then collect. The tests do not.
    from benchmarks.cpu import cpu_seconds

    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="start no trial after this long")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=TRIALS, help="one kind of trial")
    parser.add_argument("--start", type=int, default=1, help="the first trial's number, to repeat one")
    parser.add_argument("--verilator-every", type=int, default=100, metavar="N", help="trials; 0 for never")
    parser.add_argument("--out", type=Path, default=Path(".gatewright", "fuzz"), help="where failures are saved")
    options = parser.parse_args()
    outcomes, size, number, started = Counter(), Counter(), options.start, time.monotonic()
    while number == options.start or time.monotonic() - started < options.seconds:
        verilator = bool(options.verilator_every) and number % options.verilator_every == 0
        for kind in [options.only] if options.only else TRIALS:
            trial = run_trial(kind, options.seed, number, verilator)
            outcomes[kind, trial.outcome] += 1
            size.update(trials=1, lines=trial.lines, steps=trial.steps, faults=int(bool(trial.fault)))
            if trial.fault:
                folder = options.out / f"{kind}-{options.seed}-{number}"
                folder.mkdir(parents=True, exist_ok=True)
                for name, text in {**trial.files, "fault.txt": trial.fault + "\n"}.items():
                    (folder / name).write_text(text)
                print(f"{folder}: {trial.fault}", flush=True)
        number += 1
        cpu_seconds()
    for (kind, outcome), count in sorted(outcomes.items()):
        print(f"{kind}, {outcome}: {count:,}")
    print(
        f"seed {options.seed}: {size['trials']:,} trials, {size['lines']:,} lines, {size['steps']:,} simulated steps, "
        f"{size['faults']} faults, in {time.monotonic() - started:.0f} s ({cpu_seconds():.0f} s of CPU)"
    )
    return 1 if size["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
