"""`gatewright prove` beside SymbiYosys with Yices, on every task of the `.sby` jobs in some folders.

    python -m benchmarks.symbiyosys --peer "python sby/sbysrc/sby.py" --path YICES/bin FOLDER...

Both run the pinned Yosys, in each job's folder, one task at a time. The peer's `smtbmc`, `btor` and `aiger` lines
become `smtbmc yices`. Only the tasks that the peer settles are compared.
The peer is not sandboxed, so read the jobs first.
"""

import argparse
import json
import os
import random
import re
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.stopwatch import Stopwatch
from gatewright.tools import program


def timed(argv, folder, options):
    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (options.seconds, options.seconds))

    argv = ["timeout", str(options.seconds * options.slack), *argv]
    with Stopwatch() as watch:
        done = subprocess.run(argv, cwd=folder, capture_output=True, text=True, preexec_fn=limit)
    return done.stdout, {"wall": watch.wall, "cpu": watch.cpu}


def ask_peer(job, options, *arguments):
    argv = [*options.peer, *arguments]
    return subprocess.run(argv, cwd=job.parent, capture_output=True, text=True).stdout


def run_peer(job, task, options):
    config = ask_peer(job, options, "--dumpcfg", job.name, *filter(None, [task]))
    config = re.sub(r"(?m)^(smtbmc|btor|aiger)\b.*", "smtbmc yices", config)
    with tempfile.TemporaryDirectory() as work:
        Path(work, "job.sby").write_text(config)
        log, times = timed([*options.peer, "-d", f"{work}/run", f"{work}/job.sby"], job.parent, options)
    done = re.search(r"DONE \((\w+)", log)
    return times | {"status": done[1].lower() if done else "unsettled"}


def run_ours(job, task, options):
    with tempfile.TemporaryDirectory() as out:
        argv = [sys.executable, "-m", "gatewright", "prove", job.name, *filter(None, [task]), "--json", "--out", out]
        text, times = timed([*argv, "--timeout", str(options.seconds * options.slack)], job.parent, options)
    tasks = json.loads(text or "{}").get("tasks")
    return times | {"status": tasks[0]["verdict"] if tasks else "error"}


def cached(cache, key, measure):
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    if key not in known:
        known[key] = measure()
        if cache:
            cache.write_text(json.dumps(known, indent=1))
    return known[key]


def tasks_of(job, options):
    return cached(options.cache, str(job), lambda: ask_peer(job, options, "--dumptasks", job.name).split() or [""])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--peer", type=shlex.split, required=True, help="the command that runs SymbiYosys")
    parser.add_argument("--path", default="", help="the folder that holds yices-smt2")
    parser.add_argument("--seconds", type=int, default=60, help="for each task")
    parser.add_argument("--slack", type=int, default=1, help="on a busy machine, allow this many times the wall time")
    parser.add_argument("--sample", type=int, help="run only this many tasks")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a file that keeps the peer's results")
    parser.add_argument("--peer-only", action="store_true", help="only fill the cache")
    options = parser.parse_args()
    os.environ["PATH"] = os.pathsep.join([str(program("yosys").parent), options.path, os.environ["PATH"]])
    jobs = sorted(job.resolve() for folder in options.folders for job in folder.rglob("*.sby"))
    tasks = [(job, task) for job in jobs for task in tasks_of(job, options)]
    random.Random(options.seed).shuffle(tasks)
    rows = []
    for job, task in tasks[: options.sample]:
        key = f"{job} {task} {options.seconds}"
        peer = cached(options.cache, key, lambda job=job, task=task: run_peer(job, task, options))
        line = f"{job.stem + ' ' + task:36} peer {peer['status']:7} {peer['wall']:6.1f} s {peer['cpu']:6.1f} s CPU"
        if peer["status"] in ("pass", "fail") and not options.peer_only:
            ours = run_ours(job, task, options)
            rows.append((peer, ours))
            line += f"   ours {ours['status']:7} {ours['wall']:6.1f} s {ours['cpu']:6.1f} s CPU"
        print(line, flush=True)
    same = sum(peer["status"] == ours["status"] for peer, ours in rows)
    print(f"Ran {len(tasks[: options.sample])} of {len(tasks)} tasks. The peer settles {len(rows)}, and {same} agree.")
    for kind in ("wall", "cpu") if rows else ():
        theirs, ours = (sum(row[side][kind] for row in rows) for side in (0, 1))
        print(f"{kind}: SymbiYosys {theirs:.1f} s, Gatewright {ours:.1f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
