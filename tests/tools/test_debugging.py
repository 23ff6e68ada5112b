"""`-v` and `--keep-work`. The kept scripts are really run, from a folder that has been moved."""

import re
import subprocess
from pathlib import Path

import pytest

import gatewright
from gatewright.tools import Access, InputError, run, scratch
from tests.models.server import ModelServer, code
from tests.support import BROKEN, COUNTER, commit_all, counter_project

SECRET = "open-sesame-4711"


def repeat(script, **env):
    argv = ["/bin/sh", Path(script).resolve()]
    return subprocess.run(
        argv, cwd="/", env={"PATH": "/usr/bin:/bin", **env}, capture_output=True, text=True, timeout=60
    )


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("sandbox", ["", "none"])
def test_a_simulation_is_repeated_after_an_edit_and_a_move(project, cli, monkeypatch, sandbox):
    project(counter_project(BROKEN))
    monkeypatch.setenv("GATEWRIGHT_SANDBOX", sandbox)
    assert cli("check").returncode == 1  # and so it is cached
    assert cli("check", "--keep-work", "kept").returncode == 1
    folder = min(Path("kept").glob("*-simulate-iverilog")).rename("it's $moved")
    assert repeat(folder / "2-vvp.sh").stdout + "[status 0]\n" == (folder / "2-vvp.log").read_text()
    assert "Errors: 0 in" not in (folder / "2-vvp.log").read_text()
    (folder / "work/rtl/counter.sv").write_text(COUNTER)
    assert repeat(folder / "1-iverilog.sh").returncode == 0
    assert "Errors: 0 in 60 samples" in repeat(folder / "2-vvp.sh").stdout


def test_yosys_and_abc_are_repeated(project):
    adder = "module adder(input [31:0] a, b, output [31:0] y); assign y = {}; endmodule"
    project({"a.sv": adder.format("a + b"), "b.sv": adder.format("(a ^ b) + ((a & b) << 1)")})
    with gatewright.debugging(keep_work="kept"):
        assert gatewright.equiv("a.sv", "b.sv").verdict == "equivalent"
    moved = Path("kept").rename("moved")
    yosys, abc = min(moved.glob("*/1-yosys.sh")), max(moved.glob("*/1-yosys-abc.sh"))
    assert repeat(yosys).returncode == 0
    for source in (yosys.parent / "work").rglob("*.sv"):
        source.write_text("module broken(")
    assert repeat(yosys).returncode != 0
    assert "Status = 1" in repeat(abc).stdout


def test_a_batch_of_simulations_is_repeated(project):
    from gatewright.hdl import Design, Source
    from gatewright.sim.batch import Setup, run_each

    bench = Design((Source("tb.sv", b"module tb; leaf leaf(); endmodule"),), top="tb")
    leaf = Design((Source("leaf.sv", b'module leaf; initial $display("here"); endmodule'),), top="leaf")
    with gatewright.debugging(keep_work="kept"):
        run_each(Setup(bench), [leaf, leaf])
    (folder,) = Path("kept").iterdir()
    (folder / "work/gatewright.1").unlink()
    assert repeat(folder / "1-sh.sh").stdout == "0 0\n1 0\n"
    assert (folder / "work/gatewright.1").read_text() == "here\n"


@pytest.mark.parametrize("in_git", [False, True])
def test_kept_folders_are_neither_overwritten_nor_taken_for_the_project(project, cli, in_git):
    harness = project(
        counter_project(more='hidden: []\nread: ["**/*.txt", "**/counter.sv"]') | {"kept/0007-my.txt": ""}
    )
    if in_git:
        commit_all()
    before = gatewright.compile_harness(harness).hash
    cli("check", "--keep-work", "kept")
    first = contents("kept")
    assert cli("check", "--keep-work", "kept").returncode == 0
    assert first.items() < contents("kept").items()
    assert [path.name[:4] for path in sorted(Path("kept").iterdir())][:3] == ["0007", "0008", "0009"]
    assert gatewright.compile_harness(harness).hash == before
    refused = cli("check", "--keep-work", "harness.md")
    assert (refused.returncode, refused.stderr) == (2, "--keep-work harness.md: this is a file. Name a folder.\n")


def test_a_passed_through_variable_is_named_but_not_stored(project, cli, monkeypatch):
    monkeypatch.setenv("LICENCE", SECRET)
    harness = '---\nedit: [counter.sv]\nchecks:\n  - command: echo "$LICENCE"\n    env: [LICENCE]\n---\nCount.\n'
    project({"harness.md": harness, "counter.sv": COUNTER})
    done = cli("check", "-v", "--keep-work", "kept")
    assert "bash: status 0" in done.stderr
    assert SECRET not in done.stderr + str(contents("kept"))
    script = min(Path("kept").glob("*/1-bash.sh"))
    assert repeat(script, LICENCE="another").stdout == "another\n"
    assert "LICENCE" in repeat(script).stderr


def test_no_sandbox_is_given_kept_work(tmp_path):
    with gatewright.debugging(keep_work=tmp_path / "kept"), scratch() as folder:
        assert run(["cat"], folder, stdin=b"input").ok
        (kept,) = (tmp_path / "kept").iterdir()
        for path in (tmp_path, kept / "1-cat.log"):
            with pytest.raises(InputError, match="holds private files"):
                run(["true"], folder, access=Access(read=(path,)))
    assert repeat(kept / "1-cat.sh").stdout == "input"
    assert kept.stat().st_mode & 0o077 == 0


def test_an_outside_agents_folder_is_not_kept(project, cli):
    project(counter_project(BROKEN))
    done = cli("run", "--agent=command", "--command=sed -i 's/q - 1/q + 1/' rtl/counter.sv", "-v", "--keep-work=kept")
    assert done.returncode == 0
    assert "sed: status 0" in done.stderr
    assert "attempt 1, command: accepted" in done.stderr
    assert list(Path("kept").glob("*iverilog"))
    assert not list(Path("kept").rglob("prompt.md"))


def test_the_log(project, cli, capsys):
    harness = project(counter_project())
    done = cli("check", "-v", "--json")
    assert done.json["verdict"] == "pass"
    for text in ("check simulate: started", "[simulate] vvp: status 0 in", "check simulate: pass in"):
        assert text in done.stderr
    with gatewright.debugging(verbose=True):
        gatewright.check(harness)
    assert "check simulate: pass, from the cache" in capsys.readouterr().err
    gatewright.check(harness)
    assert not capsys.readouterr().err


def test_model_requests_are_logged_without_the_key(project, cli, monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_API_KEY", SECRET)
    project(counter_project(BROKEN))
    with ModelServer(code(COUNTER)) as server:
        done = cli("run", "-v", "--agent=model", "--model=m", f"--base-url={server.url}")
    assert done.returncode == 0
    assert re.search(r"request to m for \S+: about \d+ tokens\n.* reply for \S+: complete", done.stderr)
    assert SECRET not in done.stderr
