import logging
import re
from xml.etree import ElementTree

import pytest

import gatewright
from gatewright.gate import Gate, jobs
from gatewright.testing.findings import passed, timed_out

HARNESS = """---
edit: [rtl/*]
checks:
  - {simulate: tb/a_tb.sv, name: a, design: a}
  - {simulate: tb/b_tb.sv, name: b, design: b}
  - {simulate: tb/b_again.sv, name: again, design: b}
---
Mend it.
"""


def bench(module):
    return f"""module tb; reg i = 0; wire o; {module} dut(.*);
    initial begin repeat (2) begin #1 if (o !== ~i) $fatal(1, "wrong <&>"); i = ~i; end $display("PASS"); end endmodule"""


FILES = {
    "harness.md": HARNESS,
    "rtl/a.sv": '`include "op.svh"\nmodule a(input i, output o); assign o = `OP i; endmodule',
    "rtl/op.svh": "`define OP ~\n",
    "rtl/b.sv": "module b(input i, output o); leaf inner(.*); endmodule",
    "lib/leaf.sv": "module leaf(input i, output o); assign o = i ^ k::ONE; endmodule",
    "lib/k.sv": "package k; localparam ONE = 1'b1; endpackage",
    "tb/a_tb.sv": bench("a"),
    "tb/b_tb.sv": bench("b"),
    "tb/b_again.sv": bench("b") + "\n",
}


@pytest.mark.parametrize(
    ("change", "rerun", "failing"),
    [
        ({"harness.md": HARNESS + "More prose.", "notes.txt": "text"}, [], []),
        ({"tb/b_tb.sv": bench("b") + " // edited"}, ["b"], []),
        ({"rtl/op.svh": "`define OP +\n"}, ["a"], ["a"]),
        ({"lib/k.sv": FILES["lib/k.sv"].replace("1'b1", "1'b0")}, ["again", "b"], ["b", "again"]),
        ({"rtl/leaf.sv": "module leaf(input i, output o); assign o = i; endmodule"}, ["again", "b"], ["b", "again"]),
    ],
)
def test_only_the_checks_that_a_change_reaches_run_again(project, caplog, change, rerun, failing):
    assert gatewright.check(project(FILES)).verdict == "pass"
    with caplog.at_level(logging.INFO, "gatewright"):
        found = gatewright.check(project(change))
    assert sorted(re.findall(r"check (\w+): started", caplog.text)) == rerun
    assert [check.name for check in found.checks if check.verdict == "fail"] == failing


def test_side_by_side_gives_the_verdict_of_running_in_turn(project):
    checks = "checks: [command: 'sleep 0.2; exit 1', command: no-such-program, command: 'true']"
    files = {"harness.md": f"---\nedit: a.txt\n{checks}\n---\n", "a.txt": ""}
    pack = gatewright.compile_harness(project(files))
    in_turn, together = (Gate(pack, cached=False).evaluate(pack.start, side_by_side=both) for both in (False, True))
    assert in_turn.verdict == together.verdict == "fail"
    assert [check.outcome for check in in_turn.checks] == ["fail", "not run", "not run"]
    assert [check.outcome for check in together.checks] == ["fail", "error", "pass"]


def test_a_time_out_beside_others_is_tried_again_alone(project, monkeypatch):
    monkeypatch.setattr(jobs, "cores", lambda: 2)
    trial, answers = gatewright.gate.Trial(None, {}), [passed(), timed_out("Starved.")]
    work = {"slow": lambda _: answers.pop(), "quick": lambda _: passed()}
    found = jobs.run_jobs([jobs.Job(name, trial, work[name], "", can_share=True) for name in work], side_by_side=True)
    assert [(finding.name, finding.verdict) for finding in found] == [("slow", "pass"), ("quick", "pass")]


def test_out_has_reports_and_the_waves_of_a_failure(project):
    harness = project(FILES | {"rtl/op.svh": "`define OP +\n"})
    out = harness.parent / "out"
    gatewright.check(harness, out=out)
    cases = ElementTree.parse(out / "junit.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in cases] == ["harness.md", "a"] and "wrong <&>" in cases[1][0].text
    assert "| b | pass |" in (out / "summary.md").read_text()
    assert [path.parent.name for path in out.glob("*/waves.vcd")] == ["a"]
    gatewright.check(harness, out="ci.xml")
    assert (harness.parent / "ci.xml").read_text() == (out / "junit.xml").read_text()
    assert "$var" in (harness.parent / "ci-files/a/waves.vcd").read_text()
    with pytest.raises(gatewright.InputError, match="would be lost"):
        gatewright.check(harness, out="harness.md")
    assert harness.read_text() == HARNESS
