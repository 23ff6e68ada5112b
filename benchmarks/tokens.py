"""What the model agent solves and spends, on small seeded samples. Run again with the same --out, it resumes them.

generation    --sample tasks each of VerilogEval and ChipBench, and a change to SERV
hard          --sample of CVDP's hard agentic tasks
verification  --sample tasks each of CVDP's categories 012, 013 and 014, among those that open tools can run
harnesses     the harnesses that --harness names, each in a repository of its own
"""

import argparse
import itertools
import json
import os
import random
import shutil
import statistics
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pythondata_cpu_serv

import gatewright
from benchmarks.quality import commercial, ready
from gatewright.suites import load, read_results

AGENTIC = "cvdp/cvdp_v1.0.2_agentic_code_generation_no_commercial.jsonl"
VERIFICATION = ("cid012", "cid013", "cid014")
ATTEMPTS = 8


def generation(data, arguments):
    out, tasks = arguments.out, []
    for suite, only in (("verilog-eval", ["*"]), ("chipbench", ["*self_contain*", "*cpu_ip*"])):
        sound = sorted(
            (each for each in load(suite, data / suite, only=only) if not each.fault), key=lambda each: each.id
        )
        drawn = random.Random(arguments.seed).sample(sound, arguments.sample or 10)
        tasks += [(suite, task.id, task.write(out / suite / task.id)) for task in drawn]
    shutil.copytree(Path(__file__).with_name("serv_change"), out / "serv", dirs_exist_ok=True)
    shutil.copytree(Path(pythondata_cpu_serv.data_location) / "rtl", out / "serv/rtl", dirs_exist_ok=True)
    return run_all([*tasks, ("serv", "count LUI", out / "serv/harness.md")], "", arguments)


def harnesses(data, arguments):
    return run_all([("harnesses", str(path), path) for path in arguments.harness], "model", arguments)


def hard(data, arguments):
    rows = map(json.loads, (data / AGENTIC).read_text().splitlines())
    names = sorted(row["id"] for row in rows if "hard" in row["categories"])
    return campaign(data / AGENTIC, random.Random(arguments.seed).sample(names, arguments.sample or 10), arguments)


def verification(data, arguments):
    counts, names = Counter(), []
    for category, name, make in commercial(data, arguments):
        if category in VERIFICATION and counts[category] < (arguments.sample or 3) and not isinstance(ready(make), str):
            counts[category] += 1
            names.append(name)
    return campaign(data / "cvdp", names, arguments)


def run_all(tasks, agent, arguments):
    """For each task: its group, its name, whether it was accepted, how it ended, and its tokens."""

    def solve(task):
        group, name, harness = task
        if (harness.parent / ".gatewright").exists():
            result = gatewright.resume(folder=harness.parent)
        else:
            result = gatewright.run(harness, agent=agent, model=arguments.model, base_url=arguments.base_url)
        ending = f"{result.status}, hidden {result.hidden}, {result.iterations} attempts"
        return group, name, result.status == "accepted", ending, result.tokens

    with ThreadPoolExecutor(arguments.requests) as pool:
        yield from pool.map(solve, tasks)


def campaign(path, names, arguments):
    """CVDP's later tasks on one design hold the answers to its earlier ones, so those are finished first."""
    families = defaultdict(list)
    for name in sorted(names):
        families[name.rpartition("_")[0]].append(name)
    begun = []
    for wave in itertools.zip_longest(*families.values()):
        begun += filter(None, wave)
        options = {"model": arguments.model, "base_url": arguments.base_url, "requests": arguments.requests}
        gatewright.bench("cvdp", path, arguments.out, only=begun, agent="model", iterations=ATTEMPTS, **options)
    for row in read_results(arguments.out):
        ending = f"{row.group}, {row.verdict}, {row.status}, {len(row.spent)} attempts"
        yield "cvdp", row.task_id, row.verdict == "pass", ending, row.tokens


def main():
    samples = {sample.__name__: sample for sample in (generation, hard, verification, harnesses)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=samples)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", default="")
    parser.add_argument("--out", type=Path, default=Path("tokens"), help="a folder outside any repository")
    parser.add_argument("--harness", type=Path, nargs="+", default=[])
    parser.add_argument("--only", nargs="+", default=[], help="for verification: categories or tasks")
    parser.add_argument("--sample", type=int, help="10 by default, and 3 for verification")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--requests", type=int, default=4, help="how many tasks are in flight at once")
    arguments = parser.parse_args()
    groups = defaultdict(list)
    for group, name, passed, ending, spent in samples[arguments.what](Path(os.environ["GATEWRIGHT_DATA"]), arguments):
        print(f"{name}: {ending}, {spent}", flush=True)
        groups[group].append((passed, spent))
    for group, rows in groups.items():
        used = [spent for _, spent in rows if spent]
        total, charged, requests = (
            statistics.mean(getattr(spent, figure) for spent in used) for figure in ("total", "charged", "requests")
        )
        print(
            f"{group}: {sum(passed for passed, _ in rows)} of {len(rows)}, with a mean of {total:.0f} tokens "
            f"({charged:.0f} with a cached one as a tenth) and {requests:.1f} requests"
        )


if __name__ == "__main__":
    main()
