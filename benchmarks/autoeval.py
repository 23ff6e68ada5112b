"""Regrade AutoBench's recorded testbenches, against its authors' logs and against running every pair plainly.

GATEWRIGHT_DATA=... python -m benchmarks.autoeval [--sample PROBLEMS] [--no-baseline]
"""

import argparse
import json
import os
import random
import re
import resource
import subprocess
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.stopwatch import Stopwatch
from gatewright.hdl import Design, declare_first
from gatewright.mutation.autoeval import AutoEval, Candidate
from gatewright.pack import Simulate
from gatewright.sim import Simulator
from gatewright.tools import cores, program, scratch

GOLDEN = Simulate(pass_="(?i)^mismatches: 0 in", simulator=Simulator.ICARUS, timeout=30)
# Some recorded testbenches never end. With a long limit, waiting for those would be all that is measured.
RECORDED = Simulate(pass_="(?i)all test cases passed", simulator=Simulator.ICARUS, timeout=1)


def load():
    """Each problem, with its mutants and its recorded testbenches."""
    folder = Path(os.environ["GATEWRIGHT_DATA"]) / "autobench"

    def rows(name):
        return [json.loads(line) for line in (folder / f"{name}.jsonl").read_text().splitlines()]

    problems = {row["task_id"]: row | {"recorded": []} for row in rows("HDLBits_data")}
    for row in rows("HDLBits_data_mutants"):
        problems[row["task_id"]]["mutants"] = row["mutants"]
    for row in rows("recorded_testbenches"):
        problems[row["task_id"]]["recorded"].append(row)
    return list(problems.values())


def ours(problem):
    """For each testbench: Eval0, Eval1, the mutants on which it differs from the golden one, and why it fails."""
    grader = AutoEval(
        Design.of(problem["module_code"], "top_module"),
        mutants={str(number): Design.of(text, "top_module") for number, text in enumerate(problem["mutants"], 1)},
        testbench=Candidate(Design.of(problem["testbench"], "tb", "golden.sv"), GOLDEN),
    )
    found = [
        grader.evaluate(Candidate(Design.of(row["answer"], path="tb.sv"), RECORDED)) for row in problem["recorded"]
    ]
    return [
        (one.eval0, one.eval1, one.on_mutants and sorted(map(int, one.on_mutants.differing)), one.feedback)
        for one in found
    ]


def passes(bench, design, check):
    """One compile and one run, with no sandbox. None if it does not compile."""
    with scratch({"tb.sv": bench.encode(), "design.sv": design.encode()}) as folder:
        quiet = {"cwd": folder, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        if subprocess.run([program("iverilog"), "-g2012", "-o", "run", "tb.sv", "design.sv"], **quiet).returncode:
            return None
        with subprocess.Popen([program("vvp"), "-n", "run"], **quiet) as process:
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (int(check.timeout),) * 2)
            printed = process.communicate()[0].decode(errors="replace")
        return process.returncode >= 0 and bool(re.search(check.pass_, printed, re.MULTILINE))


def plain(problem):
    """The published procedure: both testbenches on every mutant, for every testbench that passes Eval1."""
    golden = declare_first(Design.of(problem["testbench"])).sources[0].text
    found = []
    for bench in (row["answer"] for row in problem["recorded"]):
        eval0 = passes(bench, problem["header"] + "\nendmodule\n", RECORDED) is not None
        eval1 = eval0 and bool(passes(bench, problem["module_code"], RECORDED))
        mutants = enumerate(problem["mutants"] if eval1 else (), 1)
        differing = [
            at for at, one in mutants if bool(passes(bench, one, RECORDED)) != bool(passes(golden, one, GOLDEN))
        ]
        found.append((eval0, eval1, differing if eval1 else None))
    return found


def timed(grader, problems):
    with Stopwatch() as watch, ProcessPoolExecutor(cores()) as pool:
        found = [row for rows in pool.map(grader, problems) for row in rows]
    return found, watch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=156, help="problems, drawn with a fixed seed")
    parser.add_argument("--skip", type=int, default=0, help="leave out the first of those, to work in pieces")
    parser.add_argument("--no-baseline", action="store_true")
    arguments = parser.parse_args()
    problems = load()
    random.Random(0).shuffle(problems)
    problems = problems[arguments.skip : arguments.sample]
    logs = [(problem, number, row) for problem in problems for number, row in enumerate(problem["recorded"])]
    found, watch = timed(ours, problems)
    tally = defaultdict(int)
    for (problem, number, row), (eval0, eval1, differing, why) in zip(logs, found, strict=True):
        logged, most = row.get("Eval2_failed_mutant_idxes"), len(problem["mutants"]) / 5
        theirs = (row["Eval0_pass"], row.get("Eval1_pass", False), logged is not None and len(logged) <= most)
        mine = (eval0, eval1, differing is not None and len(differing) <= most)
        for name, first, second in zip(("Eval0", "Eval1", "Eval2"), mine, theirs, strict=True):
            tally[name] += first == second
        tally["Eval1 and Eval2"] += mine[1:] == theirs[1:]
        tally["every mutant"] += differing == logged
        if mine != theirs:
            print(f"{problem['task_id']} #{number}: {mine} {differing}, logged {theirs} {logged}. {why[:160]!r}")
    for name, agreeing in tally.items():
        print(f"As logged, {name}: {agreeing} of {len(logs)} ({agreeing / len(logs):.1%})")
    print(f"Gatewright: {watch}")
    if not arguments.no_baseline:
        plainly, baseline = timed(plain, problems)
        pairs = zip(logs, found, plainly, strict=True)
        apart = [(problem["task_id"], number, a[1:3], b[1:]) for (problem, number, _), a, b in pairs if a[1:3] != b[1:]]
        print(f"Plain runs: {baseline}. {watch.against(baseline)}\nThey differ on: {apart}")


if __name__ == "__main__":
    main()
