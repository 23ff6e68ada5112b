import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gatewright
from gatewright.loop import opened
from gatewright.trace import Trace
from tests.loop.crashing import killed_run, runs_at_once
from tests.support import BROKEN, COUNTER, Scripted, counter_project

FULL_DISK = """
import contextlib, os, pathlib, gatewright
from gatewright.models import Entry, Usage
from gatewright.tools import stage
from tests.support import *

stage(pathlib.Path(), {path: text.encode() for path, text in counter_project(BROKEN).items()})

def pay(turn):
    with contextlib.suppress(OSError), open("filler", "wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
    turn.journal.append(Entry("design", Usage(7, requests=1), state=os.urandom(50_000).hex()))

stopped = gatewright.run("harness.md", agent=Scripted(pay), model="scripted", base_url="http://127.0.0.1:9/v1")
os.remove("filler")
result = gatewright.resume(agent=Scripted(COUNTER))
print(stopped.status, result.status, result.tokens.input)
"""


@pytest.mark.parametrize(("how", "kills"), [(signal.SIGKILL, 4), (signal.SIGINT, 2)])
def test_resume_after_stops_at_random_moments(tmp_path, how, kills):
    counts = killed_run(tmp_path, random.Random(1), kills, how)
    assert [counts[name] for name in ("stray processes", "replies not judged", "checkouts changed")] == [0, 0, 0]
    assert counts["replies not in the trace"] <= kills  # only one that is in flight at the kill can be lost


def test_runs_at_once_in_one_repository(tmp_path):
    results, decisions, untouched = runs_at_once(tmp_path, 4)
    assert len({result["run"] for result in results}) == 4
    assert (decisions, untouched) == ([["rejected", "accepted"]] * 4, True)


def test_a_reply_is_kept_when_the_disk_fills(tmp_path):
    mount = f'mount -t tmpfs -o size=8m none "{tmp_path}" && cd "{tmp_path}" && exec "$@"'
    inside = ["unshare", "-Urm", "sh", "-c", mount, "sh"]
    if subprocess.run([*inside, "true"]).returncode:
        pytest.skip("a small file system cannot be mounted here")
    root = f"PYTHONPATH={Path(__file__).parents[2]}"
    done = subprocess.run([*inside, "env", root, sys.executable, "-c", FULL_DISK], capture_output=True, text=True)
    assert done.stdout == "error accepted 7\n", done.stderr


def test_locks_that_a_killed_git_left_do_not_stop_a_resume(project):
    def die(turn):
        raise gatewright.ToolError("down")

    run = gatewright.run(project(counter_project(BROKEN)), agent=Scripted(die)).run
    for ref in (f"gatewright/{run}/notes", f"gatewright/{run}/attempts/0001", f"notes/gatewright/{run}"):
        Path(f".gatewright/repository.git/refs/{ref}.lock").touch()
    with opened(Trace.open(Path())), pytest.raises(gatewright.InputError, match="going on in another process"):
        gatewright.resume()
    assert gatewright.resume(agent=Scripted(COUNTER)).status == "accepted"
