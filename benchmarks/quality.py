"""Area runs on RTLLM's references, and CVDP's verification tasks on open tools.

area      lower the area of --sample references, with --model NAME --base-url URL
runnable  how many of CVDP's commercial tasks open tools can run, and what stops the rest
verdicts  --sample tasks of each category: the starting files, and then the stimulus agent where it applies
"""

import argparse
import json
import os
import random
import statistics
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gatewright
from gatewright import hdl
from gatewright.formal import Equivalence, compare
from gatewright.pack import design_of
from gatewright.sim import verilator
from gatewright.suites import load
from gatewright.suites.catalogue import listing
from gatewright.suites.task import harness
from gatewright.synthesis.flow import Synthesis, synthesise
from gatewright.tools import run, scratch, stage

GOAL = "Make `{top}` as small as you can. It must behave exactly as it does now, in every cycle: that is proved."
LEAST_GATES = 50
LENIENT = ("--timing", "-Wno-fatal", "-Wno-ENUMVALUE", "-Wno-BLKANDNBLK")
BUDGET = "{iterations: 2, time: 60}"


def provable(tasks, count, seed):
    """The first in a seeded order that are not tiny, and that are proved equal to their own gates within 5 s."""
    for task in random.Random(seed).sample(tasks, len(tasks)):
        sealed = hdl.seal(design_of(task.pack(), task.reference))
        gates = synthesise(sealed, (), 20) if isinstance(sealed, hdl.Design) else None
        if not isinstance(gates, Synthesis) or len(gates.mapped.cells) < LEAST_GATES:
            continue
        if compare(sealed, gates.models[0], seconds=5).verdict == Equivalence.EQUIVALENT:
            yield task
            if not (count := count - 1):
                return


def area(data, arguments):
    tasks = load("rtllm", data / "rtllm", arguments.only)
    tasks = tasks if arguments.only else list(provable(tasks, arguments.sample or 6, arguments.seed))
    print("Tasks:", *(task.id for task in tasks), flush=True)

    def optimise(task):
        ((target, reference),) = task.reference.items()
        top, folder = Path(target).stem, arguments.out / task.id
        settings = {
            "top": top,
            "edit": [target],
            "private": ["original.sv"],
            "checks": [{"equivalent": "original.sv"}, {"synthesize": {}}],
            "hidden": [],
            "minimize": "synthesize.area",
            "budget": {"iterations": 3},
        }
        stage(
            folder, {"harness.md": harness(settings, GOAL.format(top=top)), target: reference, "original.sv": reference}
        )
        result = gatewright.run(
            folder / "harness.md", agent="model", model=arguments.model, base_url=arguments.base_url
        )
        before, after = result.objectives["synthesize.area"]
        proof = next(each.feedback for each in result.checks if each.name == "equivalent")
        print(
            f"{task.id}: {result.status}, area {before:g} -> {after:g} ({1 - after / before:.1%} smaller),",
            f"{result.iterations} iterations, {result.tokens.total} tokens. {proof}",
            flush=True,
        )
        return 1 - after / before

    if arguments.model:
        with ThreadPoolExecutor(len(tasks)) as pool:
            gains = list(pool.map(optimise, tasks))
        print(f"Mean gain {sum(gains) / len(gains):.1%}; {sum(each > 0 for each in gains)} of {len(gains)} smaller.")


def commercial(data, arguments):
    """Each task's category and its maker, in a seeded order."""
    found = []
    for file in sorted((data / "cvdp").glob("cvdp_v1.0.2_*generation_commercial.jsonl")):
        makers = listing("cvdp", file)
        found += [(row["categories"][0], row["id"], makers[row["id"]]) for row in map(json.loads, file.open())]
    random.Random(arguments.seed).shuffle(found)
    return [each for each in found if not arguments.only or {each[0], each[1]} & set(arguments.only)]


def ready(make):
    """The task, or why it cannot run: slang must take its design, and so must Verilator's lint."""
    try:
        pack = (task := make()).pack()
    except gatewright.InputError as error:
        return " ".join(str(error).split())
    design = hdl.seal(written := design_of(pack, pack.start), trusted=frozenset(written.files))
    with scratch(design.staged) as folder:
        linted = run([*verilator.arguments(design, design.top), "--lint-only", *LENIENT], folder)
    return task if linted.ok else f"Verilator refuses the design. {linted.err.partition('%Error')[2].splitlines()[0]}"


def runnable(data, arguments):
    counts = Counter()
    for category, name, make in commercial(data, arguments)[: arguments.sample or None]:
        found = ready(make)
        counts[category, found.partition(".")[0] if isinstance(found, str) else "It can run"] += 1
        if isinstance(found, str):
            print(f"{name} ({category}): {found[:300]}", flush=True)
    for (category, state), count in sorted(counts.items()):
        print(f"{category} {count:3}  {state}")


def verdicts(data, arguments):
    counts, lines = Counter(), []
    for category, name, make in commercial(data, arguments):
        if counts[category, "tasks"] >= (arguments.sample or 15) or isinstance(task := ready(make), str):
            continue
        with scratch() as folder:
            attempts = []
            path = task.write(folder)
            path.write_text(path.read_text().replace("---\n", f"---\nbudget: {BUDGET}\n", 1))
            result = gatewright.run(path, agent="stimulus", watch=attempts.append)
        start, best = attempts[0].evidence, attempts[result.attempt].evidence
        counts.update([(category, "tasks"), (category, f"start {start.verdict}"), (category, result.status.value)])
        figures = {key: best.metric(key) for key in ("coverage.line", "coverage.overall", "mutation.score")}
        lines += [(figures["coverage.line"] or 0, figures["coverage.overall"] or 0)] * (category == "cid012")
        shown = " ".join(f"{key} {value:g}" for key, value in figures.items() if value is not None)
        said = " ".join(best.feedback.split())[:160]
        print(f"{name} ({category}): start {start.verdict}, {result.status}. {shown} | {said}", flush=True)
    for (category, state), count in sorted(counts.items()):
        print(f"{category} {count:3}  {state}")
    if lines:
        print("cid012 mean line {:.1f}%, overall {:.1f}%".format(*map(statistics.mean, zip(*lines, strict=True))))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["area", "runnable", "verdicts"])
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--model", default="")
    parser.add_argument("--base-url", default="")
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir(), "gatewright-area"))
    arguments = parser.parse_args()
    {"area": area, "runnable": runnable, "verdicts": verdicts}[arguments.what](
        Path(os.environ["GATEWRIGHT_DATA"]), arguments
    )


if __name__ == "__main__":
    main()
