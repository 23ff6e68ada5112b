import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from gatewright.cli import COMMANDS
from tests.support import BROKEN, COUNTER, counter_project


def test_help_imports_nothing_heavy(cli):
    assert all(name in cli("--help").stdout for name in COMMANDS)
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gatewright", "--help"], capture_output=True, text=True
    ).stderr
    assert not any(name in loaded for name in ("pyslang", "msgspec", "rich", "numpy", "pydantic"))


def test_check_imports_no_model_client(project):
    project(counter_project())
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gatewright", "check"], capture_output=True, text=True
    ).stderr
    assert "pyslang" in loaded
    assert not any(name in loaded for name in ("rich", "numpy", "pydantic", "llvmlite", "rattler"))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(cli, name):
    assert f"usage: gatewright {name}" in cli(name, "--help").stdout


def test_check_statuses_and_json(project, cli):
    project(counter_project())
    done = cli("check", "harness.md", "--json")
    assert (done.returncode, done.json["verdict"], done.json["feedback"]) == (0, "pass", "")
    assert [(each["name"], each["verdict"], each["metrics"]["samples"]) for each in done.json["checks"]] == [
        ("simulate", "pass", 60)
    ]
    project({"rtl/counter.sv": BROKEN})
    assert cli("check", "--out", "out").returncode == 1
    assert "q_expected" in Path("out/simulate/mismatch.vcd").read_text()
    project({"tb/model.sv": "module model(input clk, rst, en, output [3:0] q); assign q = nope; endmodule"})
    assert cli("check").returncode == 3
    done = cli("check", "absent.md", "--json")
    assert (done.returncode, done.stderr, done.json) == (
        2,
        "absent.md: No such file or directory.\n",
        {"error": done.stderr.strip()},
    )


def test_from_run_to_apply(project, cli):
    project(counter_project(BROKEN))
    assert cli("log").returncode == 2
    ran = cli("run", "harness.md", "--json")
    assert (ran.returncode, ran.json["status"], ran.json["hidden"]) == (0, "accepted", "none")
    assert {"run", "commit", "branch", "iterations"} <= ran.json.keys()
    assert [ran.json["tokens"][name] for name in ("input", "cached", "output")] == [0, 0, 0]
    assert cli("resume", "--json").json == cli("show", ran.json["run"], "--json").json == ran.json
    assert [each["decision"] for each in cli("log", "--json").json["attempts"]] == ["rejected", "accepted"]
    assert "+    else if (en) q <= q + 1;" in cli("show", "--attempt", 1).stdout
    assert Path("rtl/counter.sv").read_text() == BROKEN
    assert cli("apply", "--json").json["commit"] == ran.json["commit"]
    assert Path("rtl/counter.sv").read_text() == COUNTER


def test_pack_shows_all_five_parts_and_no_private_text(project, cli):
    project(counter_project())
    done = cli("pack", "--json")
    assert {"policy", "evaluator", "acceptance", "artifacts", "skills", "hash", "version"} <= done.json.keys()
    assert "module model" not in done.stdout + cli("pack").stdout


def test_progress_is_live_at_a_terminal(project):
    project(counter_project(BROKEN))
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "gatewright", "run"],
        stderr=theirs,
        stdout=subprocess.DEVNULL,
        env={**os.environ, "TERM": "xterm"},
    ):
        os.close(theirs)
        shown = b""
        while b"accepted" not in shown:
            shown += os.read(ours, 4096)
    assert b"Working" in shown


def test_a_designs_text_cannot_drive_the_terminal(project, cli):
    project(counter_project(COUNTER.replace("q + 1;", "q + 1 /* \x1b[2J */")))
    shown = cli("check").stdout
    assert "[2J" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("command", ["report", "export"])
def test_out_replaces_only_its_own_earlier_output(project, cli, command):
    harness = project(counter_project(BROKEN))
    cli("run")
    assert [cli(command, "--out", each).returncode for each in ("new.md", "new.md", "harness.md", "rtl")] == [
        0,
        0,
        2,
        2,
    ]
    assert harness.read_text() == counter_project()["harness.md"]


def test_an_empty_name_removes_no_trace(project, cli):
    project(counter_project(BROKEN))
    cli("run")
    for name in ("", "gatewright/", "gatewright-"):
        assert (cli("clean", "--trace", name).returncode, cli("log").returncode) == (2, 0)
