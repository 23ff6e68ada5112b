"""`equiv` with no hints beside EQY with its own, on the `.eqy` jobs below a folder.

The files, defines and top of each side are taken from the job's `[gold]`, `[gate]` and `[script]` sections. The rest of
a job is hints, which only the peer gets. Each job runs in a copy of its folder. The peer runs the pinned Yosys, with
Yices as the solver of each `smtbmc` line. It is not sandboxed, so read the jobs first.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import gatewright
from benchmarks.cpu import cpu_seconds
from gatewright.tools import InputError, program

_PEER_VERDICTS = {"PASS": "equivalent", "FAIL": "not proved"}


def sections(job):
    parts = re.split(r"(?m)^\[([^\]\n]+)\]\s*$", job.read_text())
    found = {}
    for name, body in zip(parts[1::2], parts[2::2], strict=True):
        found.setdefault(name, []).extend(shlex.split(line, comments=True) for line in body.splitlines())
    return {name: [words for words in lines if words] for name, lines in found.items()}


def file_list(commands, path):
    """One side of a job as a `.f` list. What it generates first is generated, and what it synthesises is too."""
    for words in commands:
        if words[0] == "exec":
            command = words[words.index("--") + 1 :]
            if "-o" in command:
                (path.parent / command[command.index("-o") + 1]).parent.mkdir(exist_ok=True)
            subprocess.run(command, cwd=path.parent, check=True)
    reads = [word for words in commands if words[0] in ("read", "read_verilog") for word in words[1:]]
    lines = [f"+define+{word[2:]}" for word in reads if word.startswith("-D")]
    lines += [word for word in reads if word.endswith((".v", ".sv"))]
    if any(words[0] == "synth" for words in commands):
        lines = [f"{path.stem}_netlist.v"]
        script = "; ".join([*map(" ".join, commands), f"write_verilog -noattr {lines[0]}"])
        subprocess.run([program("yosys"), "-q", "-p", script], cwd=path.parent, check=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def timed(work):
    cpu, wall = cpu_seconds(), time.monotonic()
    verdict = work()
    return verdict, time.monotonic() - wall, cpu_seconds() - cpu


def ours(job, seconds):
    parts = sections(job)
    sides = [file_list(parts[name], job.with_name(f"{name}.f")) for name in ("gold", "gate")]
    commands = [*parts["gold"], *parts.get("script", [])]
    top = next(words[words.index("-top") + 1] for words in commands if "-top" in words)

    def work():
        try:
            return str(gatewright.equiv(*sides, top=top, seconds=seconds).verdict)
        except InputError as error:
            return f"refused: {str(error).splitlines()[0]}"

    return timed(work)


def peers(job, peer, seconds):
    job.write_text(re.sub(r"(?m)^engine smtbmc\b.*", "engine smtbmc yices", job.read_text()))

    def work():
        command = ["timeout", str(seconds), *shlex.split(peer), "-f", job.name]
        subprocess.run(command, cwd=job.parent, capture_output=True, check=False)
        marks = (verdict for mark, verdict in _PEER_VERDICTS.items() if (job.with_suffix("") / mark).exists())
        return next(marks, "unknown")

    return timed(work)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.eqy", description=__doc__)
    parser.add_argument("jobs", type=Path, help="a folder, such as EQY's `examples`")
    parser.add_argument("--peer", default="", help="the command that runs EQY")
    parser.add_argument("--path", default="", help="the folders that hold sby and yices-smt2")
    parser.add_argument("--only", default="", metavar="REGEX", help="of the jobs' paths")
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    os.environ["PATH"] = os.pathsep.join([str(program("yosys").parent), options.path, os.environ["PATH"]])
    settled = []
    for job in sorted(options.jobs.rglob("*.eqy")):
        if not re.search(options.only, name := str(job.relative_to(options.jobs))):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(job.parent, Path(scratch, "job")) / job.name
            results = [ours(copy, options.seconds)]
            results += [peers(copy, options.peer, options.seconds)] if options.peer else []
        print(
            name,
            *(f"{verdict}, {wall:.1f} s ({cpu:.1f} s of CPU)" for verdict, wall, cpu in results),
            sep=" | ",
            flush=True,
        )
        if options.peer and results[1][0] != "unknown":
            settled.append(results)
    for place, kind in enumerate(("wall", "CPU") if settled else (), 1):
        own, theirs = (sum(results[side][place] for results in settled) for side in (0, 1))
        print(f"{kind}, on the {len(settled)} jobs that the peer settles: {own:.1f} s, against its {theirs:.1f} s.")


if __name__ == "__main__":
    main()
