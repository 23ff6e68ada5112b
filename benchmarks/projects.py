"""`init` and `check` on a repository as it stands, beside the project's own command.

    python -m benchmarks.projects REPOSITORY --at tb/fifo --own 'make -C tb/fifo' --bug rtl/fifo.v 'a + 1' 'a - 1'

With `--repair`, `run` then gets the bug, which is uncommitted, or with `--hide` is part of the only commit.

It works in a copy. The own command runs with your PATH, so put the simulators and the project's packages there. It
runs in one folder throughout, so it keeps what it built, as it would for you.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.stopwatch import Stopwatch


def gatewright(folder, *arguments):
    return subprocess.run([sys.executable, "-m", "gatewright", *arguments], cwd=folder, capture_output=True, text=True)


def check(folder, label):
    with Stopwatch() as watch:
        done = gatewright(folder, "check", "--json")
    evidence = json.loads(done.stdout or "{}")
    print(f"check, {label}: {evidence.get('verdict')} in {watch}", flush=True)
    for line in (evidence.get("feedback") or done.stderr).splitlines()[:6]:
        print(f"    {line[:160]}")
    return watch


def own(folder, command, label):
    with Stopwatch() as watch:
        done = subprocess.run(["bash", "-ec", command], cwd=folder, capture_output=True, text=True)
    summaries = [line.strip("* ") for line in done.stdout.splitlines() if "TESTS=" in line or "UVM_ERROR :" in line]
    print(f"own command, {label}: status {done.returncode} in {watch}", *summaries[-1:], flush=True)
    return watch


def repair(folder, clone, path, right, hide):
    if hide:
        commit = "git -c user.name=benchmark -c user.email=benchmark@example.invalid commit -qam start"
        subprocess.run(f"git checkout -q --orphan hidden && {commit}", shell=True, cwd=clone, check=True)
    with Stopwatch() as watch:
        done = gatewright(folder, "run", "--json")
    result = json.loads(done.stdout or "{}")
    print(f"run: {result.get('status')} in {watch}", flush=True)
    if result.get("status") == "accepted":
        gatewright(folder, "apply")
        print(f"    the planted edit is {'gone' if (clone / path).read_bytes() == right else 'not simply undone'}")
    print(gatewright(folder, "log").stdout[-600:], done.stderr[-600:])


def replace(clones, path, old, new):
    for clone in clones:
        data = (clone / path).read_bytes()
        if old.encode() not in data:
            sys.exit(f"{path} does not hold {old!r}.")
        (clone / path).write_bytes(data.replace(old.encode(), new.encode(), 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--at", help="the folder to which `init` is narrowed")
    parser.add_argument("--own", help="the project's own command, run at its root")
    change = {"nargs": 3, "metavar": ("FILE", "OLD", "NEW")}
    parser.add_argument("--edit", **change, help="a one-line edit that keeps the behaviour")
    parser.add_argument("--bug", **change, help="one that the tests should notice")
    parser.add_argument("--time", default="30", help="as for `init`")
    parser.add_argument("--repair", action="store_true")
    parser.add_argument("--hide", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GATEWRIGHT_EVIDENCE"] = f"{scratch}/evidence"
        ours, theirs = clones = [Path(scratch, name) for name in ("gatewright", "own")]
        for clone in clones:
            shutil.copytree(options.repository, clone, symlinks=True)
        with Stopwatch() as watch:
            drafted = gatewright(ours, "init", "--time", options.time, *filter(None, [options.at]))
        print(f"init: status {drafted.returncode} in {watch}\n{drafted.stdout}{drafted.stderr[-1000:]}", flush=True)
        if drafted.returncode:
            return
        folder = next(ours.rglob("harness.md")).parent
        for label, change in (("first", None), ("after the edit", options.edit), ("with the bug", options.bug)):
            if change:
                before = (ours / change[0]).read_bytes()
                replace(clones, *change)
            if change or label == "first":
                watch = check(folder, label)
                if options.own and label != "with the bug":  # which may hang it
                    print(watch.against(own(theirs, options.own, label)))
        if options.repair and options.bug:
            repair(folder, ours, options.bug[0], before, options.hide)


if __name__ == "__main__":
    main()
