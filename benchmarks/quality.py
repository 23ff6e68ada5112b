"""Area runs on RTLLM's references, stimulus search, and CVDP's verification tasks on open tools.

python benchmarks/quality.py area --model NAME --base-url URL --out DIR
"""

import argparse
import os
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gatewright
from gatewright import hdl
from gatewright.circuit import Equivalence, compare
from gatewright.gate.checks.synthesize.flow import Synthesis, synthesise
from gatewright.pack import design_of
from gatewright.suites import load
from gatewright.suites.task import harness
from gatewright.tools import stage

GOAL = "Make `{top}` as small as you can. It must behave exactly as it does now, in every cycle: that is proved."
LEAST_GATES = 50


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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["area"])
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--model", default="")
    parser.add_argument("--base-url", default="")
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir(), "gatewright-area"))
    arguments = parser.parse_args()
    {"area": area}[arguments.what](Path(os.environ["GATEWRIGHT_DATA"]), arguments)


if __name__ == "__main__":
    main()
