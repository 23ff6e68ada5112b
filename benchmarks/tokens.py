"""What the model agent spends: seeded samples of VerilogEval and ChipBench's generation tasks, and a change to SERV.

All tasks are in flight at once. Run again with the same --out, it resumes them.
"""

import argparse
import os
import random
import shutil
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pythondata_cpu_serv

import gatewright
from gatewright.suites import load


def harnesses(data, out, sample, seed):
    for suite, only in (("verilog-eval", ["*"]), ("chipbench", ["*self_contain*", "*cpu_ip*"])):
        tasks = sorted(
            (each for each in load(suite, data / suite, only=only) if not each.fault), key=lambda each: each.id
        )
        for task in random.Random(seed).sample(tasks, sample):
            yield suite, task.id, task.write(out / suite / task.id)
    shutil.copytree(Path(__file__).with_name("serv_change"), out / "serv", dirs_exist_ok=True)
    shutil.copytree(Path(pythondata_cpu_serv.data_location) / "rtl", out / "serv/rtl", dirs_exist_ok=True)
    yield "serv", "count LUI", out / "serv/harness.md"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", default="")
    parser.add_argument("--out", type=Path, required=True, help="a folder outside any repository")
    parser.add_argument("--sample", type=int, default=10, help="tasks from each suite")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tasks = list(harnesses(Path(os.environ["GATEWRIGHT_DATA"]), arguments.out, arguments.sample, arguments.seed))

    def solve(task):
        _, name, harness = task
        if (harness.parent / ".gatewright").exists():
            result = gatewright.resume(folder=harness.parent)
        else:
            result = gatewright.run(harness, model=arguments.model, base_url=arguments.base_url)
        spent = result.tokens
        print(f"{name}: {result.status}, hidden {result.hidden}, {result.iterations} attempts, {spent}", flush=True)
        return result

    with ThreadPoolExecutor(len(tasks)) as pool:
        results = list(pool.map(solve, tasks))
    for suite in dict.fromkeys(task[0] for task in tasks):
        own = [result for task, result in zip(tasks, results, strict=True) if task[0] == suite]
        print(
            f"{suite}: {sum(each.status == 'accepted' for each in own)} of {len(own)} accepted, "
            f"a mean of {statistics.mean(each.tokens.total for each in own):.0f} tokens "
            f"and {statistics.mean(each.tokens.requests for each in own):.1f} requests"
        )


if __name__ == "__main__":
    main()
