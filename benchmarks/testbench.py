"""How good the testbenches are that Gatewright writes. Run as `python -m benchmarks.testbench PART`.

reference      AutoBench's problems from their golden designs, against the mutants and recorded answers
rtllm          RTLLM's references, beside the suite's own testbenches, on the same mutants
drafts         AutoBench's problems from the recorded answers alone
specification  AutoBench's problems through a model, all at once
designs        picorv32, SERV and a block of Ibex

Needs $GATEWRIGHT_DATA. Each problem's row is appended to --rows, and those that are there are not done again.
"""

import argparse
import json
import os
import random
import re
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import msgspec
import pythondata_cpu_ibex
import pythondata_cpu_picorv32
import pythondata_cpu_serv

from benchmarks.cpu import cpu_seconds
from gatewright import GatewrightError, write_testbench
from gatewright.hdl import Design, interface
from gatewright.mutation import Counts
from gatewright.mutation.autoeval import AutoEval, Candidate
from gatewright.mutation.text import summary as strength
from gatewright.pack import bench_of, design_of
from gatewright.sim import Simulator
from gatewright.sim.standalone import standalone
from gatewright.suites import load
from gatewright.suites.hdlbits import TOP, Problem
from gatewright.testbench.emit import why_it_fails
from gatewright.testing.table_testbench import table_of
from gatewright.tools import at_most, cores

DATA = Path(os.environ.get("GATEWRIGHT_DATA", "."))
RTLLM_MUTANTS = 60
"""The most of each design, drawn at random."""


@cache
def table(name):
    """The rows of one of AutoBench's files, by problem."""
    found = defaultdict(list)
    for line in (DATA / "autobench" / f"{name}.jsonl").read_text().splitlines():
        row = json.loads(line)
        found[row["task_id"]].append(row)
    return found


def problem(task):
    return msgspec.convert(table("HDLBits_data")[task][0], Problem)


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def timed(*given, **options):
    """The testbench, its report, and the figures of writing it."""
    started, used = time.perf_counter(), cpu_seconds()
    written = write_testbench(*given, **options)
    row = {"seconds": time.perf_counter() - started, "cpu": cpu_seconds() - used, "steps": written.steps}
    return written.files[0].read_bytes(), written, row | {"mutants": msgspec.to_builtins(written.mutants)}


def autoeval(task, testbench, answers=()):
    """Eval1 and agreement, in Icarus, and the designs that the golden testbench fails and this one passes."""
    face = interface(Design.of(problem(task).module_code, TOP))
    waves = table_of(testbench, face)
    # Most wrong designs fail in the first rows, which compile far sooner than the whole table.
    stages = [(standalone(face, waves.window(0, 120)).encode(), 8)] if waves else []
    stages.append((testbench, 120))

    @cache
    def run(text):
        return not any(why_it_fails(each, Design.of(text, TOP), Simulator.ICARUS, limit) for each, limit in stages)

    def passes(text):
        return run(re.sub(r"[ \t]*//.*", "", text))

    if not passes(problem(task).module_code):
        return {"eval1": False, "agreement": 0}
    verdicts = table("mutant_verdicts")[task][0]["golden_verdicts"]
    mutants = list(zip(table("HDLBits_data_mutants")[task][0]["mutants"], verdicts, strict=True))
    agreed = [verdict not in ("pass", "fail") or passes(text) == (verdict == "pass") for text, verdict in mutants]
    wrong = [text for text, verdict in (*mutants, *answers) if verdict == "fail"]
    missed = [index for index, text in enumerate(wrong) if passes(text)]
    return {"eval1": True, "agreement": statistics.mean(agreed), "wrong": len(wrong), "missed": missed}


def reference(task, folder, _):
    testbench, _, row = timed(reference=saved(folder, "golden.sv", problem(task).module_code), out=folder)
    recorded = (*table("answers_gpt-4o")[task], *table("answers_claude-3.5-sonnet")[task])
    return row | autoeval(task, testbench, [(each["answer"], each["golden_verdict"]) for each in recorded])


def drafts(task, folder, arguments):
    answers = table(f"answers_{arguments.answers}")[task]
    paths = [saved(folder, f"draft{index}.sv", each["answer"]) for index, each in enumerate(answers)]
    testbench, written, row = timed(drafts=paths, out=folder, seconds=10)
    return row | {"questions": len(written.ambiguities), "trusted": written.trusted} | autoeval(task, testbench)


def specification(task, folder, arguments):
    out = arguments.rows.with_suffix("") / task
    text = saved(folder, "spec.md", problem(task).specification)
    options = {"model": arguments.model, "base_url": arguments.base_url, "direct": arguments.direct}
    testbench, written, row = timed(text, out=out, seconds=60, **options)
    row |= {"tokens": written.tokens.total, "requests": written.tokens.requests, "trusted": written.trusted}
    return row | {"questions": len(written.ambiguities)} | autoeval(task, testbench)


@cache
def rtllm_tasks():
    return {task.id: task for task in load("rtllm", DATA / "rtllm")}


def rtllm(name, folder, _):
    task = rtllm_tasks()[name]
    pack = task.pack()
    golden, check = design_of(pack, task.reference), pack.evaluator.checks[0]
    path = saved(folder, "golden.sv", task.reference[task.targets[0]].decode(errors="replace"))
    testbench, _, row = timed(reference=path, top=golden.top, out=folder)
    ours, theirs = Candidate(Design.of(testbench, "tb")), Candidate(bench_of(pack, check.files, pack.start), check)
    for key, candidate, seconds in (("ours", ours, 20), ("theirs", theirs, 0)):
        graded = AutoEval(golden, limit=RTLLM_MUTANTS, seconds=seconds).evaluate(candidate)
        row[key] = msgspec.to_builtins(Counts.of(graded.mutants)) if graded.eval1 else None
    return row


@cache
def real_designs():
    ibex = Path(pythondata_cpu_ibex.data_location)
    headers = [next(ibex.rglob(name)).parent for name in ("prim_assert.sv", "dv_fcov_macros.svh")]
    shared = {"sources": [ibex / "rtl/ibex_pkg.sv"], "includes": headers, "defines": {"SYNTHESIS": "1"}}
    blocks = ("ibex_compressed_decoder", "ibex_load_store_unit")
    return {
        "picorv32": {"reference": Path(pythondata_cpu_picorv32.data_location) / "picorv32.v"},
        "serv_top": {"reference": Path(pythondata_cpu_serv.data_location) / "rtl"},
        **{name: {"reference": ibex / f"rtl/{name}.sv"} | shared for name in blocks},
    }


def designs(top, folder, _):
    _, written, row = timed(top=top, out=folder, **real_designs()[top])
    print(f"{top}: {row['seconds']:.0f} s, {written.steps} steps. {strength(written.mutants)}", *written.notes)
    return row


def is_sequential(task):
    return table("HDLBits_circuit_type")[task][0]["circuit_type"] == "SEQ"


def chosen(arguments):
    draw, tasks = random.Random(arguments.seed), sorted(table("HDLBits_data"))
    tasks = sorted({"rtllm": rtllm_tasks, "designs": real_designs}.get(arguments.part, lambda: tasks)())
    if arguments.part == "specification":  # two thirds are sequential, where AutoBench is weak
        count = arguments.sample or 12
        kinds = [[task for task in tasks if is_sequential(task) == kind] for kind in (True, False)]
        return draw.sample(kinds[0], count - count // 3) + draw.sample(kinds[1], count // 3)
    return draw.sample(tasks, min(len(tasks), arguments.sample or len(tasks)))


def summary(rows):
    def share(test):
        count = sum(map(test, rows))
        return f"{count} of {len(rows)} ({100 * count / len(rows):.1f}%)"

    done = [row for row in rows if "error" not in row]
    for row in rows:
        if "error" in row:
            print(f"{row['task']}: {row['error']}")
    if any("eval1" in row for row in rows):
        print("Eval1", share(lambda row: row.get("eval1", False)))
        print("Eval2", share(lambda row: row.get("agreement", 0) >= 0.8))
        print("Eval2 at 100%", share(lambda row: row.get("agreement", 0) == 1))
        wrong, missed = (sum(row.get("wrong", 0) for row in done), [len(row.get("missed", ())) for row in done])
        print(f"killed {wrong - sum(missed)} of {wrong} designs that the golden testbench fails, where Eval1 holds")
    both = [row for row in done if row.get("ours") and row.get("theirs")]
    for key in ("ours", "theirs") if both else ():
        wanted = sum(row["ours"]["total"] - row["ours"]["equivalent"] for row in both)
        killed = sum(row[key]["killed"] for row in both)
        print(f"{key}: {killed} of {wanted} mutants not proved equivalent ({killed / wanted:.1%}), {len(both)} designs")
    for key in ("total", "killed", "equivalent", "survived", "unknown"):
        print(f"own mutants, {key}: {sum((row['mutants'] or {}).get(key, 0) for row in done)}")
    for key in ("seconds", "cpu", "steps", "tokens", "requests"):
        if values := [row[key] for row in done if key in row]:
            middle, mean = statistics.median(values), statistics.mean(values)
            print(f"{key}: median {middle:.2f}, mean {mean:.2f}, most {max(values):.2f}")
    print(f"load {os.getloadavg()[0]:.1f} on {cores()} cores")


PARTS = {"reference": reference, "rtllm": rtllm, "drafts": drafts, "specification": specification, "designs": designs}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="these problems")
    parser.add_argument("--rows", type=Path, default=Path(tempfile.mkdtemp()) / "rows.jsonl")
    parser.add_argument("--answers", default="gpt-4o", choices=("gpt-4o", "claude-3.5-sonnet"))
    parser.add_argument("--model", default="relay")
    parser.add_argument("--base-url", default="")
    parser.add_argument("--direct", action="store_true", help="the paper's baseline")
    arguments = parser.parse_args()
    lines = arguments.rows.read_text().splitlines() if arguments.rows.exists() else []
    rows = {row["task"]: row for row in map(json.loads, lines)}

    def one(task):
        with tempfile.TemporaryDirectory() as folder:
            try:
                row = PARTS[arguments.part](task, Path(folder), arguments)
            except GatewrightError as error:
                row = {"error": str(error)[:300]}
        rows[task] = {"task": task} | row
        with arguments.rows.open("a") as file:
            print(json.dumps(rows[task]), file=file)

    tasks = arguments.only or chosen(arguments)
    with at_most(cores()), ThreadPoolExecutor(len(tasks)) as pool:
        each = pool.map if arguments.part == "specification" else map
        list(each(one, [task for task in tasks if task not in rows]))
    summary([rows[task] for task in tasks])


if __name__ == "__main__":
    main()
