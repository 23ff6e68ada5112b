"""The loop's own cost for each attempt, and what parallel branches gain when a check is slow."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import gatewright
from gatewright.tools import stage

WIRE = "module wire_(input a, output y); assign y = !a; endmodule // {}\n"


class Endless:
    name = "scripted"

    def propose(self, turn):
        turn.worktree.write("wire.sv", WIRE.format(time.monotonic_ns()).encode())
        return gatewright.Proposal("Try again")


def overhead(folder, attempts, files):
    """Milliseconds between attempts, less the time of their checks."""
    harness = f"---\nedit: wire.sv\nchecks: [vectors: t.csv]\nhidden: []\nbudget: {{iterations: {attempts}}}\n---\n"
    project = {"harness.md": harness, "wire.sv": WIRE, "t.csv": "a,y\n0,0\n1,1\n"}
    project |= {f"ip/{n // 100}/{n}.sv": f"module m{n}; endmodule\n" for n in range(files)}
    stage(folder, {path: text.encode() for path, text in project.items()})
    for command in ("init -q", "add -A", "-c user.name=b -c user.email=b@localhost -c gc.auto=0 commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    costs, last = [], time.perf_counter()

    def watch(attempt):
        nonlocal last
        costs.append(1000 * (time.perf_counter() - last - sum(each.seconds for each in attempt.evidence.checks)))
        last = time.perf_counter()

    gatewright.run(folder / "harness.md", agent=Endless, watch=watch)
    tenth = max(1, attempts // 10)
    first, final = statistics.median(costs[1 : tenth + 1]), statistics.median(costs[-tenth:])
    print(f"{files} files: start {costs[0]:.0f} ms, first tenth of the attempts {first:.1f} ms, last {final:.1f} ms")


def time_to_best(folder, branches, seconds):
    """All branches draw from one script of 12 proposals, whose last is the best."""
    script = iter([95, 90, 97, 85, 88, 80, 99, 75, 78, 70, 72, 50])
    slow = f"{{command: 'sleep {seconds}; cat area', name: slow, measure: {{area: '(\\d+)'}}}}"
    harness = f"---\nedit: area\nchecks: [{slow}, {{command: 'true', name: dear, runs: 3}}]\nminimize: slow.area\n"
    stage(folder, {"harness.md": f"{harness}budget: {{iterations: 12}}\n---\n{branches}".encode(), "area": b"100"})

    class Agent:
        name = "scripted"

        def propose(self, turn):
            turn.worktree.write("area", b"%d" % next(script))
            return gatewright.Proposal("Shrink")

    result = gatewright.run(folder / "harness.md", agent=Agent, branches=branches)
    attempts = gatewright.log(folder=folder).attempts
    dear = sum(each.name == "dear" and not each.skipped for attempt in attempts for each in attempt.evidence.checks)
    took = attempts[result.attempt].elapsed
    print(f"{branches} branches: area {result.objectives['slow.area'][1]:g} after {took:.1f} s, {dear} of 3 dear runs")
    return took


def fresh(measure, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GATEWRIGHT_EVIDENCE"] = f"{folder}/evidence"
        return measure(Path(folder, "project"), *arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("overhead", "branches"))
    parser.add_argument("--attempts", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    if arguments.part == "overhead":
        for files in (0, 20_000):
            fresh(overhead, arguments.attempts, files)
    else:
        one, four = (fresh(time_to_best, branches, arguments.seconds) for branches in (1, 4))
        print(f"four branches are {one / four:.2f}x sooner")
