"""The `repair` agent on public defects, through real harnesses and the real loop, with a hidden proof of equivalence.

A third of the problems, chosen by a hash of their names, were never looked at while the edits were designed.
"""

import argparse
import hashlib
import json
import os
import random
import resource
import statistics
import tempfile
import time
from pathlib import Path

from msgspec import structs

import gatewright
from gatewright import Status, Verdict
from gatewright.suites import answered, load


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def is_unseen(task_id):
    return hashlib.sha256(task_id.rpartition("/")[2].encode()).digest()[0] % 3 == 0


def chipbench(data):
    return [(task.id, task, None) for task in load("chipbench", data / "chipbench", only=["*zero_shot*"])]


def mutants(data):
    folder = data / "autobench"
    tasks = {task.id: task for task in load("hdlbits", folder)}
    verdicts = {row["task_id"]: row["golden_verdicts"] for row in rows(folder / "mutant_verdicts.jsonl")}
    return [
        (f"{row['task_id']}#{number}", tasks[row["task_id"]], text)
        for row in rows(folder / "HDLBits_data_mutants.jsonl")
        for number, text in enumerate(row["mutants"])
        if verdicts[row["task_id"]][number] == "fail"
    ]


def answers(data, verdict="fail"):
    folder = data / "autobench"
    tasks = {task.id: task for task in load("hdlbits", folder)}
    recorded = [row for path in sorted(folder.glob("answers_*.jsonl")) for row in rows(path)]
    return [
        (f"{row['task_id']}#{number}", tasks[row["task_id"]], row["answer"])
        for number, row in enumerate(recorded)
        if row["golden_verdict"] == verdict
    ]


SETS = {
    "chipbench": chipbench,
    "mutants": mutants,
    "answers": answers,
    "uncompiled": lambda data: answers(data, "compile"),
}


def cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def measure(task, text, seconds):
    """One run, in which up to three of the proof's counter-examples may become visible tests."""
    files = task.files | (answered(task, text) if text else {})
    files["harness.md"] = files["harness.md"].replace(b"disclose: 0", b"disclose: 3\nbudget: {time: %g}" % seconds)
    attempts = []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as os.environ["GATEWRIGHT_EVIDENCE"]:
        harness = structs.replace(task, files=files).write(Path(folder))
        started, cpu = time.perf_counter(), cpu_seconds()
        result = gatewright.run(harness, agent="repair", watch=attempts.append)
        elapsed, cpu = time.perf_counter() - started, cpu_seconds() - cpu
    passing = [each for each in attempts if each.evidence.verdict == Verdict.PASS]
    return {
        "status": result.status,
        "passes": bool(passing),
        "proved": result.status == Status.ACCEPTED,
        "at_once": result.status == Status.ACCEPTED and len(passing) == 1,
        "untouched": result.status == Status.ACCEPTED and len(attempts) == 1,
        "seconds": round(elapsed, 2),
        "cpu": round(cpu, 2),
        "load": round(os.getloadavg()[0], 1),
        "diff": [line for line in result.diff.splitlines() if line[:1] in "+-" and line[:3] not in ("+++", "---")],
    }


def report(name, results, seconds):
    if results:
        passes, proved, at_once, untouched = (
            sum(row[key] for row in results) for key in ("passes", "proved", "at_once", "untouched")
        )
        in_time = sum(row["proved"] and row["seconds"] <= seconds for row in results)
        wall, cpu, busy = (statistics.median(row[key] for row in results) for key in ("seconds", "cpu", "load"))
        print(
            f"{name}: {len(results)} designs, {passes} pass the testbench, {proved} proved ({proved / len(results):.0%}), "
            f"{in_time} within {seconds:g} s, {at_once} with no counter-example disclosed, {untouched} needed no edit. "
            f"Median {wall:.2f} s, {cpu:.2f} s of CPU, at a load of {busy}."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--sample", type=int, help="this many designs, drawn with a fixed seed")
    parser.add_argument("--part", choices=("seen", "unseen"), help="only those problems")
    parser.add_argument("--seconds", type=float, default=10, help="each run's time budget")
    parser.add_argument("--rows", type=Path, help="keep a row for each design in this file, and go on from it")
    options = parser.parse_args()
    cases = SETS[options.set](Path(os.environ["GATEWRIGHT_DATA"]))
    random.Random(0).shuffle(cases)
    cases = [case for case in cases if not options.part or is_unseen(case[1].id) == (options.part == "unseen")]
    done = {row["name"]: row for row in rows(options.rows)} if options.rows and options.rows.exists() else {}
    results = []
    for name, task, text in cases[: options.sample]:
        if name not in done:
            done[name] = {"name": name, "unseen": is_unseen(task.id)} | measure(task, text, options.seconds)
            if options.rows:
                with options.rows.open("a") as file:
                    print(json.dumps(done[name]), file=file)
        results.append(done[name])
    report("all", results, options.seconds)
    report("unseen", [row for row in results if row["unseen"]], options.seconds)


if __name__ == "__main__":
    main()
