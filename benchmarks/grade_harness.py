"""`grade HARNESS` against the project's own command, run once for each mutant of a seeded sample.

python -m benchmarks.grade_harness HARNESS [--sample N] [--baseline N] [--patience FACTOR]

The baseline builds and runs each mutant as `check` would, with no negative control, on all cores. A project's own
command may never end on a mutant, so it is stopped after `--patience` times the original's time. It runs the first
`--baseline` mutants of the sample, and its time is scaled up to the whole sample. Proofs are timed apart, since the
baseline has none. No verdict comes from the cache. The baseline has a warm compiler cache, and Gatewright starts with
an empty one.
"""

import argparse
import os
import time
from pathlib import Path

import gatewright
from benchmarks.stopwatch import Stopwatch
from gatewright.gate.scored_tests import scored_tests
from gatewright.hdl.edits import apply
from gatewright.mutation import Fate, MutationRun, text
from gatewright.mutation.harness_mutants import HarnessMutants
from gatewright.testing import Verdict
from gatewright.testing.control import settled
from gatewright.tools import in_parallel, scratch


def baseline(mutants, numbers, patience):
    """Whether each mutant is killed, and the time that this took. The processor time of a run that hangs is lost."""
    limited = {}
    for scored in mutants.tests:
        started = time.monotonic()
        scored.test.observe(scored.design)
        limited[scored.key] = scored.test.limited(1 + patience * (time.monotonic() - started))

    def is_killed(number):
        runs = ((limited[scored.key], apply(scored.design, [edit])) for scored, edit in mutants.edits_of(number))
        return any(settled(test.observe(design), test.bench, None).verdict != Verdict.PASS for test, design in runs)

    with Stopwatch() as watch:
        return in_parallel(is_killed, numbers), watch


def main(arguments):
    pack = gatewright.compile_harness(arguments.harness)
    with Stopwatch() as watch:
        with Stopwatch() as cold:
            tests, others = scored_tests(pack)
        assert tests, others
        mutants = HarnessMutants(tests, arguments.sample)
        mutants.tries_stuck_outputs = True
        run = MutationRun(mutants, [scored.test for scored in tests])
    print(f"{run.counts.killed} of {run.counts.total} mutants killed, from {mutants.generated}: {watch}", flush=True)
    print(f"Of that, the original's run with an empty compiler cache: {cold}", flush=True)
    with Stopwatch() as proofs:
        run.classify(arguments.proof_time)
    print(f"{run.counts}: {proofs}", flush=True)
    for mutant in run.results().values():
        if mutant.fate == Fate.UNKNOWN:
            print(f"  undecided: {text.name(mutant)}")
    print(f"Unchecked outputs: {mutants.unchecked_outputs(())}", flush=True)
    if numbers := sorted(run.fates)[: arguments.baseline]:
        killed, slow = baseline(mutants, numbers, arguments.patience)
        slow.scale(run.counts.total / len(numbers))
        same = sum(own == (run.fates[number] == Fate.KILLED) for number, own in zip(numbers, killed, strict=True))
        print(f"The project's own command, scaled from {len(numbers)} mutants: {slow}")
        print(f"{watch.against(slow)} The same verdict on {same} of {len(numbers)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness", type=Path)
    parser.add_argument("--sample", type=int, default=150)
    parser.add_argument("--baseline", type=int, default=20)
    parser.add_argument("--patience", type=float, default=3)
    parser.add_argument("--proof-time", type=float, default=30)
    with scratch() as evidence:
        os.environ["GATEWRIGHT_EVIDENCE"] = str(evidence)
        main(parser.parse_args())
