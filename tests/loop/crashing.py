"""Killing real runs at random moments. The tests do it a few times, and benchmarks/crashes.py many."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import gatewright
from gatewright.tools import stage
from tests.models.server import ModelServer, code
from tests.support import BROKEN, COUNTER, commit_all, counter_project, git

REPLIES = 6


def repository(folder):
    stage(folder, {path: text.encode() for path, text in counter_project(BROKEN).items()})
    commit_all(folder)
    (folder / "rtl/counter.sv").write_text(BROKEN + "// not committed\n")


def checkout(folder):
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts}
    return files, (folder / ".git/index").read_bytes(), git("rev-parse", "HEAD", "main", cwd=folder)


def start(folder, *arguments, **options):
    argv = [sys.executable, "-m", "gatewright", *arguments, "--json"]
    env = {**os.environ, "TMPDIR": str(folder.parent), "GATEWRIGHT_EVIDENCE": str(folder.parent / "evidence")}
    return subprocess.Popen(argv, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def strays(folder):
    """The processes that still work below a folder, after a moment to die."""
    for _ in range(100):
        found = subprocess.run(["pgrep", "-f", str(folder)], capture_output=True, text=True).stdout.split()
        if not found:
            break
        time.sleep(0.05)
    return found


def killed_run(folder, rng: random.Random, kills, how=signal.SIGKILL):
    """Take a run through `kills` stops to its end, and count what went wrong."""
    folder = Path(folder) / "project"
    repository(folder)
    counts, asked, sent = Counter(), threading.Event(), []

    def reply(request):
        client = process
        asked.set()
        time.sleep(0.1)
        if client.poll() is None:  # a reply to a client that has gone is not one that it could have kept
            sent.append(time.monotonic())
        done = counts["kills"] == kills and len(sent) >= REPLIES
        return code(COUNTER if done else BROKEN.replace("q - 1", f"q - 1 + 16 * {len(sent)}"))

    (folder / "harness.md").write_text(
        (folder / "harness.md").read_text().replace("hidden: []", "hidden: []\nbudget: {iterations: 500, tokens: 50m}")
    )
    before = checkout(folder)
    with ModelServer(then=reply) as server:
        fresh = ("run", "--agent", "model", "--model", "scripted", "--base-url", server.url)
        while True:
            asked.clear()
            process = start(folder, *(("resume",) if gatewright.list_runs(folder) else fresh))
            if counts["kills"] == kills:
                break
            # Mostly while attempts are being made, and otherwise while it starts up.
            if rng.random() < 0.7:
                asked.wait(120)
            time.sleep(rng.uniform(0, 0.5))
            process.send_signal(how)
            process.communicate()
            counts["kills"] += 1
            counts["stray processes"] += len(strays(folder.parent))
        output, errors = process.communicate()
    assert process.returncode == 0, (output, errors)
    result = json.loads(output)
    counts["replies"] = len(sent)
    counts["replies not in the trace"] = max(0, len(sent) - result["tokens"]["requests"])
    counts["replies not judged"] = result["tokens"]["requests"] - result["iterations"]
    counts["checkouts changed"] = int(checkout(folder) != before)
    git("fsck", "--no-dangling", cwd=folder)
    return counts


def runs_at_once(folder, count):
    """The results of `count` runs started together in one repository, and whether its checkout is as it was."""
    folder = Path(folder) / "project"
    repository(folder)
    before = checkout(folder)
    processes = [start(folder, "run") for _ in range(count)]
    results = [json.loads(process.communicate()[0]) for process in processes]
    git("fsck", "--no-dangling", cwd=folder)
    whole = [[each.decision for each in gatewright.log(result["run"], folder=folder).attempts] for result in results]
    return results, whole, checkout(folder) == before
