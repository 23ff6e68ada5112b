import os

import pytest

from gatewright import InputError
from gatewright.api.campaigns import bench
from gatewright.suites import load
from gatewright.suites.patches import patched
from tests.suites.samples import answers, gate, results, verdicts, write_lines

COMPOSE = "services:\n  direct:\n    volumes: [./src/:/src/:ro]\n    env_file: ./src/.env\n    command: pytest -s /src/run.py\n"
HARNESS = {
    "docker-compose.yml": COMPOSE,
    "src/.env": "VERILOG_SOURCES = /code/rtl/gate.sv\nTOPLEVEL = gate\nPYTHONPATH = /src",
    "src/run.py": """import os
from cocotb_tools.runner import get_runner
def test_runs():
    runner = get_runner("icarus")
    runner.build(sources=[os.environ["VERILOG_SOURCES"]], hdl_toplevel="gate", log_file="build.log")
    runner.test(hdl_toplevel="gate", test_module="truth")
""",
    "src/truth.py": """import cocotb
from cocotb.triggers import Timer
@cocotb.test()
async def truth(dut):
    dut.a.value, dut.b.value = 1, 0
    await Timer(1)
    assert dut.y.value == 0
""",
}
PATCH = "@@ -2,1 +2,1 @@\n-  assign y = a | b;\n+  assign y = a & b;\n"


def agentic(name, harness=HARNESS, category="cid016", patch=PATCH):
    given = {"prompt": "Mend it.", "context": {"rtl/gate.sv": gate("|", "gate"), "docs/spec.md": "And."}}
    return {"id": name, "categories": [category, "easy"], **given, "patch": {"rtl/gate.sv": patch}, "harness": harness}


def copilot(name, target, solution, harness=HARNESS, category="cid003"):
    sides = {"input": {"prompt": "Write it.", "context": {}}, "output": {"context": {target: solution}}}
    return {"id": name, "categories": [category], **sides, "harness": {"files": harness}}


def test_both_schemas_and_every_form_of_answer(tmp_path, out):
    broken = HARNESS | {"src/run.py": "import cocotb_tools, not_installed"}
    rows = [agentic("a"), copilot("b", "rtl/gate.sv", gate("&", "gate")), agentic("c", patch=""), agentic("d", broken)]
    path = write_lines(tmp_path / "tasks.jsonl", rows)
    assert sorted(load("cvdp", path)[0].pack().public().files) == ["docs/spec.md", "harness.md", "rtl/gate.sv"]
    summary = bench("cvdp", path, out, answers="reference")
    assert verdicts(out) == ["pass", "pass", "error", "error"]
    assert [(each.name, each.passed) for each in summary.groups] == [("cid003", 1), ("cid016", 1)]
    assert (results(out)[0]["seeds"], "not_installed" in results(out)[3]["detail"]) == ([1], True)
    given = [
        ("a", PATCH),
        ("a", {"rtl/gate.sv": gate("&", "gate")}),
        ("a", {"other.sv": "x"}),
        ("b", gate("^", "gate")),
    ]
    bench("cvdp", path, out, answers=answers(tmp_path / "answers", *given))
    assert verdicts(out) == ["pass", "pass", "fail", "fail"]


def test_xrun_is_used_when_it_is_on_path(tmp_path, out, monkeypatch):
    """The stand-in for xrun is Icarus, behind the options that the harness gives."""
    (xrun := tmp_path / "cadence" / "tools" / "bin" / "xrun").parent.mkdir(parents=True)
    xrun.write_text(
        '#!/bin/sh\n[ "$CDS_LIC_FILE" ] || { echo "xrun: *F,NOLICN: none"; exit 2; }\niverilog -g2012 "$@" && vvp a.out\n'
    )
    xrun.chmod(0o755)
    monkeypatch.setenv("PATH", f"{xrun.parent}{os.pathsep}{os.environ['PATH']}")
    run = """import subprocess
def test_catches():
    assert subprocess.run("xrun /src/*.sv /code/verif/*.sv", shell=True).returncode == 0
    assert subprocess.run("xrun -DBUG_0 /src/*.sv /code/verif/*.sv", shell=True).returncode != 0, "It misses a bug."
"""
    design = gate("`ifdef BUG_0 | `else & `endif", "gate")
    harness = {"docker-compose.yml": COMPOSE, "src/.env": "NUM_BUGS = 1", "src/run.py": run, "src/gate.sv": design}
    right = "module tb; wire y; gate g(1'b1, 1'b0, y); initial #1 if (y) $fatal(1); endmodule"
    path = write_lines(tmp_path / "tasks.jsonl", [copilot("t", "verif/tb.sv", right, harness, "cid013")])
    bench("cvdp", path, out, answers="reference")
    assert (verdicts(out), "NOLICN" in results(out)[0]["detail"]) == (["error"], True)
    monkeypatch.setenv("CDS_LIC_FILE", "a file")
    peeks = "module tb; initial begin\n`ifdef BUG_0\n$fatal(1);\n`endif\nend endmodule"
    given = [right, peeks, right.replace("$fatal(1)", '$system("true")')]
    bench("cvdp", path, out, answers=answers(tmp_path / "answers", *(("t", each) for each in given)))
    assert verdicts(out) == ["pass", "fail", "fail"]
    assert "It misses a bug." in results(out)[1]["detail"]
    assert "`$system` reaches outside" in results(out)[2]["detail"]


def test_a_patch_goes_where_its_lines_are():
    assert patched("a\nb\nc\n", "--- x\n+++ x\n@@ -7,2 +7,3 @@\n b\n+new\n c\n") == "a\nb\nnew\nc\n"
    assert patched("", "@@ -0,0 +1,2 @@\n+a\n+b\n\\ No newline at end of file\n") == "a\nb\n"
    with pytest.raises(InputError, match="does not apply"):
        patched("a\n", "@@ -1 +1 @@\n-b\n+c\n")


def test_the_published_examples_pass(data, out):
    bench("cvdp", data / "cvdp", out, answers="reference", only=["cvdp_copilot_lfsr_0001", "*fixed_arbiter_0001"])
    assert verdicts(out) == ["pass", "pass"]


@pytest.mark.slow
def test_area_is_counted_by_the_yosys_that_set_the_targets(tmp_path, out):
    run = """import re, subprocess
def test_area():
    script = "read_verilog -sv /code/rtl/gate.sv; synth -top gate; stat"
    subprocess.run(["yosys", "-p", script, "-l", "/code/rundir/synth.log"], check=True)
    log = open("/code/rundir/synth.log").read()
    assert "Yosys 0.40" in log
    assert int(re.findall(r"Number of cells: +(\\d+)", log)[-1]) <= 1, "Too many cells."
"""
    harness = HARNESS | {"src/run.py": run}
    path = write_lines(tmp_path / "tasks.jsonl", [agentic("a", harness, "cid007")])
    large = gate("+", "gate").replace("output y", "output [1:0] y")
    bench("cvdp", path, out, answers=answers(tmp_path / "answers", ("a", gate("&", "gate")), ("a", large)))
    assert verdicts(out) == ["pass", "fail"]
    assert "Too many cells." in results(out)[1]["detail"]
