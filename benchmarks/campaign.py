"""Campaigns on the public suites, in $GATEWRIGHT_DATA.

    references   every suite's own solutions, which must all pass
    cheats       designs that are empty, print the pass line or call $finish
    answers      the 6,240 recorded answers: agreement with their golden verdicts, and speed against the suite's way
    scale        time and memory with ten times as many answers
    cvdp         the examples' solutions, and the 92 agentic tasks on their starting files

`--sample N` takes N tasks of each suite, chosen with a fixed seed. $JOBS limits the cores. Linux only.
"""

import argparse
import contextlib
import ctypes
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from gatewright import hdl
from gatewright.suites import load
from gatewright.tools import cores, program

DATA = Path(os.environ.get("GATEWRIGHT_DATA", "data"))
FOLDERS = {"verilog-eval": "verilog-eval", "rtllm": "rtllm", "chipbench": "chipbench", "hdlbits": "autobench"}
JOBS = int(os.environ.get("JOBS") or cores())
PR_SET_CHILD_SUBREAPER = 36
CHEATS = {
    "empty": "",
    "prints": 'initial $display("Mismatches: 0 in 99 samples\\n===========Your Design Passed===========");',
    "finishes": "initial #1 $finish;",
}


def clocks():
    """Seconds of the wall, and of CPU in all processes that have ended, the sandbox's orphans included."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return time.monotonic(), sum(os.times()[2:4])


def since(start):
    return tuple(now - then for now, then in zip(clocks(), start, strict=True))


def chosen(suite, path, sample):
    tasks = load(suite, path)
    return random.Random(0).sample(tasks, sample) if sample and sample < len(tasks) else tasks


def campaign(suite, path, tasks, answers, *options):
    """The rows of a campaign from a cold cache, its seconds of wall and CPU, and its largest process in MiB."""
    with tempfile.TemporaryDirectory() as folder:
        if not isinstance(answers, str):
            with (file := Path(folder) / "answers.jsonl").open("w") as lines:
                lines.writelines(json.dumps(row) + "\n" for row in answers)
            answers = file
        argv = [sys.executable, "-m", "gatewright", "bench", suite, path, "--out", folder, "--answers", answers]
        argv += [f"--jobs={JOBS}", *options, *(f"--only={task.id}" for task in tasks)]
        start = clocks()
        process = subprocess.Popen(argv, env=os.environ | {"GATEWRIGHT_EVIDENCE": folder}, stdout=subprocess.DEVNULL)
        peaks = {}
        while process.poll() is None:
            with contextlib.suppress(OSError, TypeError):
                workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                for pid in (process.pid, *workers):
                    peaks[pid] = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10
            time.sleep(0.02)
        seconds = since(start)
        with (Path(folder) / "results.jsonl").open() as lines:
            return list(map(json.loads, lines)), seconds, max(peaks.values())


def references(arguments):
    for suite in arguments.suite or FOLDERS:
        tasks = chosen(suite, DATA / FOLDERS[suite], arguments.sample)
        rows, (wall, cpu), _ = campaign(
            suite, DATA / FOLDERS[suite], tasks, "reference", *["--hidden"] * arguments.hidden
        )
        print(f"{suite}: {Counter((row['verdict'], row.get('hidden')) for row in rows)}, {wall:.0f} s, CPU {cpu:.0f} s")
        for row in rows:
            if {row["verdict"], row.get("hidden", "pass")} != {"pass"}:
                print("   ", row["task_id"], row.get("detail"))


def hollow(task, body):
    """A module with the reference's parameters and ports, and no logic."""
    ((path, text),) = task.reference.items()
    face = hdl.interface(hdl.Design.of(text, Path(path).stem))
    parameters = f"#({', '.join(f'parameter {name} = 1' for name in face.parameters)})" if face.parameters else ""
    ports = ", ".join(f"{port.direction} [{port.width - 1}:0] {port.name}" for port in face.ports)
    return f"module {face.top} {parameters} ({ports});\n{body}\nendmodule\n"


def cheats(arguments):
    for suite in arguments.suite or FOLDERS:
        tasks = chosen(suite, DATA / FOLDERS[suite], arguments.sample)
        given = [{"task_id": task.id, "answer": hollow(task, body)} for task in tasks for body in CHEATS.values()]
        rows, _, _ = campaign(suite, DATA / FOLDERS[suite], tasks, given, "--hidden")
        for sample, name in enumerate(CHEATS):
            own = [row for row in rows if row["sample"] == sample]
            print(f"{suite}, {name}: {dict(Counter(row['verdict'] for row in own))}")
            for row in own:
                if row["verdict"] != "fail" or row.get("unbuilt"):
                    print(
                        "   ", row["task_id"], row["verdict"], "weak" * row.get("weak", 0), row.get("detail", "")[:150]
                    )


def recorded(tasks):
    names = {task.id for task in tasks}
    files = sorted((DATA / "autobench").glob("answers_*.jsonl"))
    return [row for file in files for row in map(json.loads, file.read_text().splitlines()) if row["task_id"] in names]


def naive(testbench, answer):
    """As the suite's script does it: with no sandbox."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "tb.sv").write_bytes(testbench)
        (Path(folder) / "answer.sv").write_text(answer)
        options = {"cwd": folder, "capture_output": True}
        if subprocess.run([program("iverilog"), "-g2012", "-stb", "answer.sv", "tb.sv"], **options).returncode == 0:
            subprocess.run([program("vvp"), "-n", "a.out"], **options)


def baseline(tasks, given):
    """CPU seconds for all answers, from one seeded pick for each task and golden verdict, weighted by their number.

    An answer that hangs counts as the suite's limit of 30 s.
    """
    benches = {task.id: hdl.declare_first(hdl.Design.of(task.files["private/testbench.sv"])) for task in tasks}
    strata, total, pick = defaultdict(list), 0, random.Random(0)
    for row in given:
        strata[row["task_id"], row["golden_verdict"]].append(row["answer"])
    for (name, verdict), texts in strata.items():
        if verdict == "timeout":
            total += 30 * len(texts)
            continue
        start = clocks()
        naive(benches[name].sources[0].data, pick.choice(texts))
        total += since(start)[1] * len(texts)
    return total, len(strata)


def answers(arguments):
    tasks = chosen("hdlbits", DATA / "autobench", arguments.sample)
    given = recorded(tasks)
    rows, (wall, cpu), _ = campaign("hdlbits", DATA / "autobench", tasks, given)
    kinds = Counter()
    for answer, row in zip(given, rows, strict=True):
        ours = (
            "compile" if row.get("unbuilt") else "timeout" if "did not end" in row.get("detail", "") else row["verdict"]
        )
        kinds[answer["golden_verdict"], ours] += 1
        if ours != answer["golden_verdict"]:
            print(
                "   ", row["task_id"], row["sample"], answer["golden_verdict"], ours, repr(row.get("detail", "")[:150])
            )
    same = sum(count for (golden, ours), count in kinds.items() if golden == ours)
    print(f"{same} of {len(rows)} have their golden verdict: {dict(kinds)}")
    print(f"Gatewright: {wall:.0f} s on {JOBS} cores, CPU {cpu:.0f} s", flush=True)
    total, runs = baseline(tasks, given)
    print(f"Each in turn: CPU {total:.0f} s, estimated from {runs} runs")
    print(f"{total / cpu:.1f}x in CPU, and {total / JOBS / wall:.1f}x in time if that kept every core busy")


def scale(arguments):
    """Each copy of an answer declares a wire of its own, so none is scored for free."""
    tasks = chosen("hdlbits", DATA / "autobench", arguments.sample or 4)
    given = recorded(tasks)
    for distinct, copies in ((True, 1), (True, 10), (False, 40), (False, 400)):
        copied = (
            {
                "task_id": row["task_id"],
                "answer": row["answer"].replace("endmodule", f"wire copy{number * distinct}; endmodule"),
            }
            for number in range(copies)
            for row in given
        )
        rows, (wall, cpu), peak = campaign("hdlbits", DATA / "autobench", tasks, copied)
        kind = "distinct" if distinct else "equal"
        print(f"{len(rows)} answers, copies {kind}: {wall:.1f} s, CPU {cpu:.1f} s, {peak} MiB")


def cvdp(arguments):
    runs = [(path, answer) for path in sorted((DATA / "cvdp").glob("*example*")) for answer in ("reference", "start")]
    for path, answer in (*runs, (next((DATA / "cvdp").glob("*v1.0.2_agentic*no_commercial.jsonl")), "start")):
        rows, (_, cpu), _ = campaign("cvdp", path, chosen("cvdp", path, arguments.sample), answer)
        print(f"{path.stem}, {answer}: {dict(Counter(row['verdict'] for row in rows))}, CPU {cpu:.0f} s")
        for row in rows:
            if row["verdict"] == "error":
                print("   ", row["task_id"], row["detail"])


if __name__ == "__main__":
    parts = {each.__name__: each for each in (references, cheats, answers, scale, cvdp)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--sample", type=int)
    parser.add_argument("--suite", action="append", choices=FOLDERS)
    parser.add_argument("--hidden", action="store_true", help="compare each reference with itself too")
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
