"""Each shortcut of `grade HARNESS` saves work, and gives the verdict that the whole command would."""

import math

import pytest

import gatewright
from gatewright.testing import flow_mutants, shared_builds
from gatewright.testing.flow_original import OriginalRun
from gatewright.testing.program_runs import ProgramRuns

VAULT = """module vault(input clk, input load, input show, input [3:0] d, output [3:0] q, output busy);
  reg [3:0] saved = 0;
  always @(posedge clk)
    if (load)
      saved <= d + 4'd1;
  assign q = show ? saved ^ 4'd8 : 4'd0;
  assign busy = load & d[0];
endmodule
"""
# What the first test stores, only the second reads. Neither checks `busy`.
TESTS = """import cocotb
from cocotb.triggers import Timer

async def ticks(dut):
    for level in (1, 0) * 4:
        await Timer(1, "ns")
        dut.clk.value = level

@cocotb.test()
async def stores(dut):
    dut.clk.value, dut.load.value, dut.show.value, dut.d.value = 0, 1, 0, 5
    await ticks(dut)
    assert dut.q.value == 0

@cocotb.test()
async def shows(dut):
    dut.load.value, dut.d.value = 0, 0
    await ticks(dut)
    dut.show.value = 1
    await ticks(dut)
    assert dut.q.value == 14
"""


def harness(project, check, files, design=VAULT):
    text = f"---\ntop: vault\nedit: vault.v\nchecks:\n  - {check}\nhidden: []\n---\n"
    return project({"harness.md": text, "vault.v": design, **files})


def spy(monkeypatch, owner, name):
    """The arguments and the result of each call."""
    calls, real = [], getattr(owner, name)

    def noted(*given):
        calls.append((given, result := real(*given)))
        return result

    monkeypatch.setattr(owner, name, noted)
    return calls


def lines(grade):
    return {survivor.line for survivor in grade.survivors}


def test_cocotb_runs_a_mutant_from_the_test_that_exposes_it_and_again_only_if_an_edit_affects_it(project, monkeypatch):
    replays = spy(monkeypatch, OriginalRun, "is_run_of")
    builds = spy(monkeypatch, flow_mutants, "run_from_shared_builds")

    def graded():
        """The grade, and the lines of the mutants that the tests were run on."""
        builds.clear()
        grade = gatewright.grade_harness(path)
        return grade, {variants.edits[number].line for (_, variants, numbers, *_), _ in builds for number in numbers}

    path = harness(project, "cocotb: check_vault.py", {"check_vault.py": TESTS})
    first, _ = graded()
    assert lines(first) == {6, 7} and first.unchecked_outputs == ("vault.busy",)
    skipped = {(variants.edits[number].line, holds) for (_, variants, number, log), holds in replays if log}
    assert (6, True) in skipped  # it skips the first test
    assert (5, False) in skipped  # it must not, for there its state departs unseen

    path.with_name("vault.v").write_text(VAULT.replace("load & d[0]", "d[0] & load").replace("d + 4'd1", "4'd1 + d"))
    second, ran = graded()
    assert lines(second) == {6, 7} and 5 in ran and ran.isdisjoint({4, 6})

    path.with_name("check_vault.py").write_text(TESTS.replace("assert dut.q.value == 14", "pass"))
    third, ran = graded()
    assert {5, 6} <= lines(third) and third.mutants.killed > 0


BENCH = """module tb;
  reg clk = 0, load = 1, show = 0; reg [3:0] d = 0; wire [3:0] q; wire busy; integer file, wanted;
  vault dut(clk, load, show, d, q, busy);
  initial begin
    #1 clk = 1; #1 clk = 0; d = 5; #1 clk = 1; #1 clk = 0; load = 0; show = 1; d = 0; #1 clk = 1;
    #1 CHECK;
    #1 $finish;
  end
endmodule
"""


@pytest.mark.parametrize(
    ("check", "run"),
    [
        ("if (q !== 14) $fatal", "vvp -n sim"),
        ('file = $fopen("../seen", "w"); $fdisplay(file, "%0d", q)', "vvp -n sim; grep -qx 14 ../seen"),
        ('while ($fscanf(32\'h8000_0000, "%d", wanted) == 1) if (q !== wanted) $fatal', "echo 14 | vvp -n sim"),
    ],
    ids=["status", "a file outside the project", "piped input"],
)
def test_a_program_that_is_run_without_its_command_gets_the_commands_verdict(project, monkeypatch, check, run):
    for limit in ("_WORTH_SHARING", "_SHORT_SECONDS"):  # whatever the machine's load
        monkeypatch.setattr(shared_builds, limit, math.inf)
    calls = spy(monkeypatch, ProgramRuns, "findings")
    command = f"command: 'iverilog -g2012 -o sim tb.v vault.v; {run}'\n    files: [tb.v]"
    grade = gatewright.grade_harness(harness(project, command, {"tb.v": BENCH.replace("CHECK", check)}))
    assert calls and lines(grade).isdisjoint({4, 5}) and grade.unchecked_outputs == ("vault.busy",)
    if run == "vvp -n sim":
        assert all(finding for _, found in calls for finding in found.values())
