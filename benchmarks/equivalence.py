"""`compare` on AutoBench's distinct recorded answers that compile, against the golden testbench's verdicts."""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pythondata_cpu_picorv32

from benchmarks.cpu import cpu_seconds
from gatewright.formal import Comparison, Equivalence, compare
from gatewright.hdl import Design, Refusal, seal
from gatewright.hdl.expansion import token_texts


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def pairs(data):
    """Each problem's reference with each of its answers that differs from the others in more than layout."""
    references = {row["task_id"]: row["module_code"] for row in rows(data / "HDLBits_data.jsonl")}
    distinct = {}
    for row in (row for path in sorted(data.glob("answers_*.jsonl")) for row in rows(path)):
        if row["golden_verdict"] in ("pass", "fail"):
            words = token_texts(Design.of(row["answer"]))
            distinct.setdefault((row["task_id"], words), row)
    return [
        row | {"number": number, "reference": references[row["task_id"]]}
        for number, row in enumerate(distinct.values())
    ]


def through_api(pair, seconds):
    sealed = [seal(Design.of(pair[side], "top_module")) for side in ("reference", "answer")]
    if refusal := next((each for each in sealed if isinstance(each, Refusal)), None):
        return Comparison(Equivalence.UNKNOWN, reason=str(refusal))
    return compare(*sealed, seconds=seconds)


def command_seconds(pair):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{side}.sv") for side in ("reference", "answer")]
        for file in files:
            file.write_text(pair[file.stem])
        started, cpu = time.perf_counter(), cpu_seconds()
        subprocess.run(
            [Path(sys.executable).with_name("gatewright"), "equiv", *files], capture_output=True, check=False
        )
        return time.perf_counter() - started, cpu_seconds() - cpu


def show_medians(how, times):
    seconds, cpu = map(statistics.median, zip(*times, strict=True))
    print(f"median {how}: {seconds:.3f} s ({cpu:.3f} s of CPU), {len(times)} pairs")


def picorv32():
    """Against a reformatted and renamed copy, and against that copy with one operator changed."""
    text = Path(pythondata_cpu_picorv32.data_location, "picorv32.v").read_text()
    copy = re.sub(r"\b((reg|cpu|instr|decoded|alu|latched)_\w+)\b", r"my_\1", text).replace("\t", "  ")
    bugs = {
        "no bug": ("", ""),
        "xor made or": ("my_reg_op1 ^ my_reg_op2", "my_reg_op1 | my_reg_op2"),
        "bgeu inverted": ("my_alu_out_0 = !my_alu_ltu", "my_alu_out_0 = my_alu_ltu"),
        "sra made logical": ("$signed(my_reg_op1) >>> 4", "my_reg_op1 >> 4"),
        "lb not extended": ("$signed(mem_rdata_word[7:0])", "mem_rdata_word[7:0]"),
    }
    for name, (old, new) in bugs.items():
        assert old in copy
        started, cpu = time.perf_counter(), cpu_seconds()
        found = compare(*(seal(Design.of(each, "picorv32")) for each in (text + f"// {name}", copy.replace(old, new))))
        seconds = f"{time.perf_counter() - started:.1f} s ({cpu_seconds() - cpu:.1f} s of CPU)"
        print(f"picorv32, {name}: {found.verdict} by {found.method}, {found.depth} steps, {seconds}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="this many pairs, drawn with a fixed seed")
    parser.add_argument("--passing", action="store_true", help="only the answers that pass the golden testbench")
    parser.add_argument("--seconds", type=float, default=60, help="the limit for each pair")
    parser.add_argument("--commands", type=int, default=20, help="how many pairs to time as a command too")
    parser.add_argument("--rows", type=Path, help="keep a row for each pair in this file, and go on from it")
    parser.add_argument("--picorv32", action="store_true", help="compare picorv32 with copies of itself instead")
    options = parser.parse_args()
    if options.picorv32:
        return picorv32()
    chosen = pairs(Path(os.environ["GATEWRIGHT_DATA"]) / "autobench")
    random.Random(0).shuffle(chosen)
    chosen = [pair for pair in chosen if pair["golden_verdict"] == "pass" or not options.passing][: options.sample]
    done = {row["number"]: row for row in rows(options.rows)} if options.rows and options.rows.exists() else {}
    for pair in (pair for pair in chosen if pair["number"] not in done):
        started, cpu = time.perf_counter(), cpu_seconds()
        found = through_api(pair, options.seconds)
        row = {key: pair[key] for key in ("number", "task_id", "golden_verdict")}
        row |= {"verdict": found.verdict, "method": found.method, "depth": found.depth, "reason": found.reason}
        done[pair["number"]] = row = row | {"seconds": time.perf_counter() - started, "cpu": cpu_seconds() - cpu}
        if options.rows:
            with options.rows.open("a") as file:
                print(json.dumps(row), file=file)
    results = [done[pair["number"]] for pair in chosen]
    counts = Counter(
        (row["golden_verdict"], row["verdict"] + " (ports)" * (row["method"] == "ports")) for row in results
    )
    for (golden, verdict), count in sorted(counts.items()):
        print(f"golden testbench: {golden}, {verdict}: {count}")
    passing = sum(row["golden_verdict"] == "pass" for row in results)
    print(f"decided, of those that pass: {(counts['pass', 'equivalent'] + counts['pass', 'different']) / passing:.1%}")
    show_medians("through the API", [(row["seconds"], row["cpu"]) for row in results])
    if options.commands:
        show_medians("as a command", [command_seconds(pair) for pair in chosen[: options.commands]])
    print(f"load: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
