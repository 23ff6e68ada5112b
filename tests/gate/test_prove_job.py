"""`prove: job.sby` as a check."""

import subprocess
import sys

import pytest

import gatewright
from gatewright.gate.checks import prove
from gatewright.gate.trial import Trial

DESIGN = """\
module counter #(parameter LIMIT = 10, parameter CHECKED = 1) (input clk, input go, output reg [3:0] count = 0);
  localparam LAST = 9;
  always @(posedge clk) begin
    if (go) count <= count == LAST + 1 ? 0 : count + 1;
    if (CHECKED) assert (count < LIMIT);
  end
  watcher w(.count(count));
  wire is_legal = count != 15;
  always @* assert (is_legal);
`ifdef FORMAL
  reg started = 0;
  always @(posedge clk) started <= 1;
  always @* if (started) assert (count != 14);
`endif
  always @* if (count > 1) begin
    `CHECK(count != 13)
`ifdef FORMAL
    assert (count != 12);
`endif
  end
endmodule
"""
WATCHER = "`define CHECK(x) assert (x);\nmodule watcher(input [3:0] count); always @* assert (count != 15); endmodule\n"
JOB = """\
[options]
mode prove
[script]
read -formal watcher.sv counter.sv
prep -top counter
[files]
../rtl/counter.sv
watcher.sv
"""


def pack_of(folder, settings="edit: rtl/counter.sv\n", job=JOB):
    files = {"rtl/counter.sv": DESIGN, "formal/watcher.sv": WATCHER, "formal/job.sby": job, "formal/counter.sv": DESIGN}
    files["harness.md"] = f"---\n{settings}checks:\n  - prove: formal/job.sby\n---\nCount to nine.\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return gatewright.compile_harness(folder / "harness.md")


def finding(pack, text):
    return prove.run(pack.evaluator.checks[0], Trial(pack, pack.start | {"rtl/counter.sv": text.encode()}))


@pytest.mark.parametrize("settings", ["edit: rtl/counter.sv\n", ""])
def test_the_candidate_is_what_is_proved(tmp_path, settings):
    pack = pack_of(tmp_path, settings)
    assert "rtl/counter.sv:5 fails in cycle 10" in gatewright.check(tmp_path / "harness.md").feedback
    assert finding(pack, DESIGN.replace("LAST + 1", "LAST")).verdict == "pass"


def test_no_edit_weakens_the_job(tmp_path):
    pack = pack_of(tmp_path)
    for old, new in [
        ("assert (count < LIMIT);", ";"),
        ("if (CHECKED)", "if (!CHECKED)"),
        ("LIMIT = 10", "LIMIT = 11"),
        ("  localparam", "  always @* assume (!go);\n  localparam"),
        ("LAST + 1", "\n`ifdef YOSYS\nLAST\n`else\nLAST + 1\n`endif\n"),
        ("count != 14", "1"),
        ("count != 13", "1"),
        ("count > 1", "count > 14"),
        ("count != 15", "1"),
        ("endmodule", "assign started = 0;\nendmodule"),
        ("  watcher w(.count(count));", ""),
        ("  localparam", "  assign go = 0;\n  localparam"),
        ("  always @(posedge clk) begin", "  // synopsys translate_off\n  always @(posedge clk) begin"),
    ]:
        found = finding(pack, DESIGN.replace(old, new))
        assert found.verdict == "fail", new
        assert "fails in cycle" not in found.feedback, new


def test_a_job_about_another_copy_is_an_error(tmp_path):
    pack = pack_of(tmp_path, job=JOB.replace("../rtl/", ""))
    assert "does not read rtl/counter.sv" in finding(pack, DESIGN).feedback


def test_init_drafts_the_job(tmp_path):
    pack_of(tmp_path)
    for name in ("harness.md", "formal/counter.sv"):
        (tmp_path / name).unlink()
    done = subprocess.run([sys.executable, "-m", "gatewright", "init"], cwd=tmp_path, capture_output=True, text=True)
    assert "prove: [formal/job.sby]" in (tmp_path / "harness.md").read_text(), done.stdout
    assert "rtl/counter.sv:5 fails in cycle 10" in gatewright.check(tmp_path / "harness.md").feedback


def test_a_design_that_is_copied_but_not_elaborated_is_an_error(tmp_path):
    job = JOB.replace("prep -top counter", "prep -top watcher").replace("prove", "prove\nexpect fail")
    found = finding(pack_of(tmp_path, job=job), DESIGN)
    assert (found.verdict, "does not read rtl/counter.sv" in found.feedback) == ("error", True)


def test_a_job_for_verific_is_guarded_too(tmp_path):
    pack = pack_of(tmp_path, job=JOB.replace("[script]", "[script]\nread -verific"))
    assert finding(pack, DESIGN.replace("LAST + 1", "LAST")).verdict == "pass"
    assert "Put it back" in finding(pack, DESIGN.replace("LIMIT = 10", "LIMIT = 11")).feedback
