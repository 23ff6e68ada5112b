"""The `repair` agent on public defects, through real harnesses and the real loop, with a hidden proof of equivalence.

A third of the problems, chosen by a hash of their names, were never looked at while the edits were designed.
"""

import argparse
import functools
import hashlib
import importlib
import itertools
import json
import os
import random
import re
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

from msgspec import structs

import gatewright
from benchmarks.cpu import cpu_seconds
from gatewright import Status, Verdict
from gatewright.agents.repair import attempt
from gatewright.hdl import Design, errors, interface, seal
from gatewright.netlist import random_stimulus
from gatewright.sim import Waves, replay
from gatewright.suites import Task, answered, load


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


def planted(data):
    """Modules of real cores under a table of 500 random cycles, each with a bug that the table shows.

    The bugs come from patterns over the text, which know nothing of the agent's edits.
    """
    for number, (package, path, top) in zip(range(60), itertools.cycle(MODULES)):
        source = Path(importlib.import_module(f"pythondata_cpu_{package}").data_location, path).read_text()
        right = re.search(rf"(?ms)^module {top}\b.*?^endmodule", source)[0] + "\n"
        yield f"{top}#{number}", Task(id=top), functools.partial(with_a_bug, right, top, number)


def with_a_bug(right, top, seed):
    golden, generator = seal(Design.of(right, top)), random.Random(seed)
    face = interface(golden)
    clock = face.clocks[0].name
    random_inputs = random_stimulus(face, 1000, seed=seed).waves().inputs
    inputs = {
        name: column if name == clock else [each for each in column[::2] for _ in "01"]
        for name, column in random_inputs.items()
    }
    seen = replay(golden, Waves(inputs, (clock,)))
    columns = {name: column[::2] for name, column in (inputs | seen.outputs).items() if name != clock}
    cells = [["x" if each.strip("01") else str(int(each, 2)) for each in column] for column in columns.values()]
    table = "\n".join(map(",".join, [columns, *zip(*cells, strict=True)]))
    harness = PLANTED.format(top=top, outputs=", ".join(seen.outputs))
    wanted = {
        name: [
            each for cell in columns[name] for each in ("x" * len(cell) if cell.strip("01") else cell, "x" * len(cell))
        ]
        for name in seen.outputs
    }
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", lambda match: " " * len(match[0]), right)
    names = re.findall(r"\b[a-z]\w+(?= *<?=[^=])", code)
    while True:
        pattern, changed = generator.choice(BUGS)
        if matches := list(re.finditer(pattern, code)):
            match = generator.choice(matches)
            wrong = right[: match.start()] + changed(match, generator, names) + right[match.end() :]
            design = Design.of(wrong, top)
            found = None if errors(design) else replay(seal(design), Waves(inputs, (clock,), wanted), seconds=5)
            if isinstance(found, Waves) and any(found.mismatches()):
                files = {"harness.md": harness, "table.csv": table, "golden.v": right, "design.v": wrong}
                return {path: text.encode() for path, text in files.items()}


PLANTED = """\
---
top: {top}
edit: [design.v]
checks:
  - vectors: table.csv
    outputs: [{outputs}]
hidden:
  - equivalent: golden.v
disclose: 0
---
Repair it.
"""
MODULES = [
    ("picorv32", "picosoc/simpleuart.v", "simpleuart"),
    ("picorv32", "picorv32.v", "picorv32_pcpi_mul"),
    ("picorv32", "picosoc/spimemio.v", "spimemio_xfer"),
    ("serv", "rtl/serv_decode.v", "serv_decode"),
    ("serv", "rtl/serv_state.v", "serv_state"),
    ("serv", "rtl/serv_csr.v", "serv_csr"),
]
BUGS = [
    (
        r"(?<= )(&&|\|\||[&|+^-]|[=!]=|>)(?= )",
        lambda _, pick, __: pick.choice(["&&", "||", "+", "-", "==", "!=", ">="]),
    ),
    (r"[!~](?=[\w(])", lambda *_: ""),
    (r"(?<![\w'])\d+(?![\w'])", lambda match, pick, _: str(abs(int(match[0]) + pick.choice([-2, -1, 1, 2, 5])))),
    (r"(?<=[=&|(] )[a-z]\w+\b", lambda _, pick, names: pick.choice(names)),
    (r"(?m)^[ \t]*\w+ <= [^;]*;", lambda *_: ""),
    (r" (&&|\|\||[&|]) !?\w+(?=[ ;)])", lambda *_: ""),
]
SETS = {
    "planted": planted,
    "chipbench": chipbench,
    "mutants": mutants,
    "answers": answers,
    "uncompiled": lambda data: answers(data, "compile"),
}


class Limited:
    """The agent, with a limit for all its turns in seconds of CPU, so that a busy machine gives the same repairs."""

    name = "repair"

    def __init__(self, seconds):
        self._seconds, self._deadline = seconds, None

    def propose(self, turn):
        self._deadline = self._deadline or cpu_seconds() + self._seconds
        return attempt(turn, self._deadline - cpu_seconds(), cpu_seconds)


def measure(task, text, seconds):
    """One run, in which up to three of the proof's counter-examples may become visible tests."""
    files = text() if callable(text) else task.files | (answered(task, text) if text else {})
    files["harness.md"] = files["harness.md"].replace(b"disclose: 0", b"disclose: 3")
    attempts = []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as os.environ["GATEWRIGHT_EVIDENCE"]:
        harness = structs.replace(task, files=files).write(Path(folder))
        started, cpu = time.perf_counter(), cpu_seconds()
        agent = Limited(seconds)
        result = gatewright.run(harness, agent=lambda: agent, watch=attempts.append)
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
        in_time = sum(row["proved"] and row["cpu"] <= seconds for row in results)
        wall, cpu, busy = (statistics.median(row[key] for row in results) for key in ("seconds", "cpu", "load"))
        print(
            f"{name}: {len(results)} designs, {passes} pass the testbench, {proved} proved "
            f"({proved / len(results):.0%}), {in_time} within {seconds:g} s of CPU, "
            f"{at_once} with no counter-example disclosed, {untouched} needed no edit. "
            f"Median {wall:.2f} s, {cpu:.2f} s of CPU, at a load of {busy:.1f}."
        )


def only_repair_and_proof():
    """Leave out what a run does besides: the automatic hidden checks, the closing mutation score and account."""
    mock.patch("gatewright.loop.result._change", return_value=None).start()
    mock.patch("gatewright.bootstrap.compile.automatic_checks", return_value=()).start()
    mock.patch("gatewright.gate.mutation_score.gate_score", return_value=None).start()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--sample", type=int, help="this many designs, drawn with a fixed seed")
    parser.add_argument("--part", choices=("seen", "unseen"), help="only those problems")
    parser.add_argument("--seconds", type=float, default=10, help="of CPU, for each run")
    parser.add_argument("--rows", type=Path, help="keep a row for each design in this file, and go on from it")
    parser.add_argument("--whole", action="store_true", help="also the automatic checks and the mutation score")
    options = parser.parse_args()
    if not options.whole:
        only_repair_and_proof()
    cases = list(SETS[options.set](Path(os.environ["GATEWRIGHT_DATA"])))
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
