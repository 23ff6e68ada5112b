"""`grade HARNESS` on each kind of test. The same weak test is written in each, so all must agree."""

import json
import subprocess
import sys

import pytest

import gatewright
from gatewright.mutation.results import Fate, Miss
from gatewright.testing.flow_mutants import FlowMutants

DESIGN = """module count #(parameter STEP = 1) (input clk, input rst, input up, input clear, output reg [3:0] n, output odd);
  assign odd = n[0] & up;
  always @(posedge clk)
    if (rst) n <= 0;
    else if (clear)
      n <= 9;
    else if (up) n <= n + STEP;
endmodule
"""
# None checks `odd`, or what `clear` does.
BENCH = """module tb;
  reg clk = 0, rst = 1, up = 0; wire [3:0] n; wire odd;
  count #(3) dut(clk, rst, up, 1'b0, n, odd);
  integer i, wanted = 0;
  initial begin
    #1 clk = 1; #1 clk = 0; rst = 0;
    for (i = 0; i < 8; i = i + 1) begin
      up = i != 3;
      #1 clk = 1; #1 clk = 0;
      if (up) wanted = (wanted + 3) % 16;
      if (n !== wanted[3:0]) FAIL;
    end
    $finish;
  end
endmodule
"""
COCOTB = """import cocotb
from cocotb.triggers import Timer

async def tick(dut):
    for level in (1, 0):
        await Timer(1, "ns")
        dut.clk.value = level

@cocotb.test()
async def counts(dut):
    dut.clk.value, dut.rst.value, dut.up.value, dut.clear.value = 0, 1, 0, 0
    await tick(dut)
    dut.rst.value, wanted = 0, 0
    for cycle in range(8):
        dut.up.value = int(cycle != 3)
        await tick(dut)
        wanted = (wanted + 3 * (cycle != 3)) % 16
        while str(dut.n.value) != f"{wanted:04b}":  # a wrong design leaves it waiting
            await Timer(1, "ns")
"""
CPP = """#include "Vcount.h"
int main() {
  Vcount dut;
  auto tick = [&] { dut.eval(); dut.clk = 1; dut.eval(); dut.clk = 0; dut.eval(); };
  dut.clk = 0; dut.rst = 1; dut.up = 0; dut.clear = 0; tick(); dut.rst = 0;
  for (int cycle = 0, wanted = 0; cycle < 8; cycle++) {
    dut.up = cycle != 3; tick();
    wanted = (wanted + 3 * dut.up) % 16;
    if (dut.n != wanted) return 1;
  }
  dut.clear = 1; tick();  // in the last cycle, and unchecked
}
"""
FATAL = BENCH.replace("FAIL", '$fatal(1, "mismatch")')
ICARUS = "command: iverilog -o sim tb.v count.v && vvp -n sim"
KINDS = {
    "simulate": ("simulate: tb.v", {"tb.v": FATAL}),
    "command": (ICARUS, {"tb.v": FATAL}),
    "printed": (ICARUS, {"tb.v": BENCH.replace("FAIL", '$display("got %d", n)')}),
    "cocotb": ("cocotb: check_count.py\n    parameters: {STEP: 3}", {"check_count.py": COCOTB}),
    "c++": (
        "command: verilator --cc --exe --build -MAKEFLAGS 'OPT_GLOBAL=-O0 OPT_FAST=-O0' -GSTEP=3 -Wno-WIDTH count.v main.cpp && obj_dir/Vcount",
        {"main.cpp": CPP},
    ),
}


def harness(project, check, files, design=DESIGN):
    text = f"---\ntop: count\nedit: count.v\nchecks:\n  - {check}\nhidden: []\n---\n"
    return project({"harness.md": text, "count.v": design, **files})


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_test_is_scored_and_told_what_it_lacks(project, kind, monkeypatch):
    alone, built_alone = [], FlowMutants._built_alone
    monkeypatch.setattr(FlowMutants, "_built_alone", lambda *given: alone.append(given) or built_alone(*given))
    grade = gatewright.grade_harness(harness(project, *KINDS[kind]))
    print(grade.feedback)
    assert grade.unchecked_outputs == ("count.odd",) and grade.feedback.startswith("No test checks these outputs")
    misses = {(survivor.line, survivor.miss) for survivor in grade.survivors}
    assert {(2, Miss.NOT_NOTICED), (6, Miss.NOT_NOTICED if kind == "c++" else Miss.NOT_EXERCISED)} <= misses
    # Verilator starts at 0, so it cannot miss a reset.
    assert {survivor.line for survivor in grade.survivors} - ({4} if kind == "c++" else set()) == {2, 6}
    assert all(own.fate == Fate.SURVIVED and any(own.exposure.mismatches()) for own in grade.survivors)
    assert grade.mutants.killed >= 5 and grade.verdict == "pass"
    # Icarus shares a build only where that is quicker. It never runs the three that the stimulus cannot expose.
    assert len(alone) <= (grade.mutants.total - 3 + 4 if "iverilog" in KINDS[kind][0] else 0)


def test_a_cocotb_test_that_cannot_run_twice_in_one_folder_kills_nothing_by_that(project):
    tests = COCOTB.replace(
        "    await tick(dut)\n    dut.rst", "    open('once', 'x')\n    await tick(dut)\n    dut.rst"
    )
    design = DESIGN.replace("n[0] & up", "up").replace("else if (clear)\n      n <= 9;\n", "")
    grade = gatewright.grade_harness(harness(project, KINDS["cocotb"][0], {"check_count.py": tests}, design), limit=2)
    assert grade.unchecked_outputs == ("count.odd",)


def test_each_simulation_of_a_command_forks_for_the_mutants_that_are_left(project, monkeypatch):
    runner = """from cocotb_tools.runner import get_runner
for step in (0, 3):
    runner = get_runner("icarus")
    runner.build(sources=["count.v"], hdl_toplevel="count", parameters={"STEP": step}, build_dir=f"b{step}", timescale=("1ns", "1ps"))
    runner.test(hdl_toplevel="count", test_module="check_count", extra_env={"STEP": str(step)})
"""
    tests = "import os\n" + COCOTB.replace("3 * (cycle", "int(os.environ['STEP']) * (cycle")
    monkeypatch.setattr(FlowMutants, "_built_alone", None)
    check = "command: python run.py\n    files: [run.py, check_count.py]"
    grade = gatewright.grade_harness(harness(project, check, {"run.py": runner, "check_count.py": tests}))
    assert grade.mutants.killed == 8 and {survivor.line for survivor in grade.survivors} == {2, 6}


def test_a_stopped_grade_resumes_and_an_edit_redoes_only_its_own_test(project, monkeypatch):
    other = "module other(input a, b, output y); assign y = a ^ b; endmodule\n"
    checks = f"{ICARUS}\n    files: [tb.v]\n  - vectors: other.csv\n    design: {{top: other, sources: [other.v]}}"
    files = {"tb.v": FATAL, "other.v": other, "other.csv": "a,b,y\n0,1,1\n"}
    path, ran, run = harness(project, checks, files), [], FlowMutants.run

    def counted(self, variants, numbers, deadline, report, earlier):
        def noted(number, finding):
            report(number, finding)
            ran.append(variants.edits[number].changes)

        run(self, variants, numbers, deadline, noted, earlier)

    def stop(name, done, _):
        if name == "command" and done >= 8:
            raise InterruptedError

    monkeypatch.setattr(FlowMutants, "run", counted)
    with pytest.raises(InterruptedError):
        gatewright.grade_harness(path, progress=stop)
    finished = set(ran)
    ran.clear()
    first = gatewright.grade_harness(path)
    assert finished and ran and finished.isdisjoint(ran)
    before = len(ran)
    (path.parent / "other.csv").write_text("a,b,y\n0,1,1\n1,1,0\n")
    second = gatewright.grade_harness(path)
    assert second.mutants.killed > first.mutants.killed and len(ran) == before
    assert second.unchecked_outputs == first.unchecked_outputs == ("count.odd",)
    (path.parent / "tb.v").write_text(FATAL.replace("if (n !==", "if (odd !== (wanted[0] & up) || n !=="))
    assert not gatewright.grade_harness(path).unchecked_outputs


def test_a_test_that_looks_inside_the_design_is_run_on_mutants_that_change_no_output(project):
    design = DESIGN.replace("endmodule", "  wire full = n == 15;\nendmodule")
    bench = FATAL.replace("if (n !==", "if (dut.full !== (wanted == 15) || n !==")
    blind, peeking = (
        gatewright.grade_harness(harness(project, ICARUS, {"tb.v": text}, design)).mutants for text in (FATAL, bench)
    )
    assert blind.equivalent and peeking.killed > blind.killed


def test_no_mutant_is_equivalent_by_a_proof_under_other_macros_than_the_flow_sets(project):
    design = DESIGN.replace("n[0] & up;", "\n`ifdef FULL\n full\n`else\n n[0]\n`endif\n;")
    design = design.replace("  assign", "  wire full = n == 15;\n  assign")
    grade = gatewright.grade_harness(harness(project, ICARUS.replace("-o", "-DFULL -o"), {"tb.v": FATAL}, design))
    assert not grade.mutants.equivalent and 2 in {survivor.line for survivor in grade.survivors}


def test_assertions_are_scored_and_are_not_mutated(project):
    checks = "`ifdef FORMAL\n  always @* if (!up) assert (!odd);\n`endif\nendmodule"
    grade = gatewright.grade_harness(harness(project, "prove: {}", {}, DESIGN.replace("endmodule", checks)), limit=12)
    assert grade.mutants.killed and grade.survivors and grade.generated == 17
    assert grade.unchecked_outputs == ("count.n",)


def test_the_command_line(project):
    path = harness(project, *KINDS["simulate"])

    def grade(*words):
        command = [sys.executable, "-m", "gatewright", "grade", *words]
        return subprocess.run(command, cwd=path.parent, capture_output=True, text=True)

    done = grade("--json", "--min", "99", "--report", "grade.html")
    assert done.returncode == 1 and {"mutants", "score", "survivors"} <= json.loads(done.stdout).keys()
    assert "count.odd" in (path.parent / "grade.html").read_text()
    assert grade("tb.v").stderr == "tb.v: a testbench needs --golden, the design that it must pass.\n"
    assert grade("--top", "count").stderr == "--top is for grading a testbench, with --golden.\n"
    (path.parent / "count.v").write_text(DESIGN.replace("n + STEP", "n - STEP"))
    done = grade()
    assert done.returncode == 1 and done.stdout.startswith("The tests must first pass the design.")


def test_a_cluster_gives_the_same_grade(project):
    distributed = pytest.importorskip("distributed")
    path = harness(project, *KINDS["command"])
    places = {
        "host": "127.0.0.1",
        "scheduler_port": 0,
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, protocol="tcp", **places) as cluster:
        stages = set()
        shared = gatewright.grade_harness(
            path, cluster=cluster.scheduler_address, jobs=1, progress=lambda name, *_: stages.add(name)
        )
    assert "shares on the cluster" in stages
    assert {survivor.line for survivor in shared.survivors} == {2, 6} and shared.mutants.killed >= 5


def test_survivors_have_causes_under_an_asynchronous_reset_that_is_held_from_time_0(project):
    design = DESIGN.replace("posedge clk", "posedge clk or negedge rst").replace("if (rst)", "if (!rst)")
    bench = FATAL.replace("rst = 0;", "rst = 1;").replace("rst = 1,", "rst = 0,")
    grade = gatewright.grade_harness(harness(project, "simulate: tb.v", {"tb.v": bench}, design))
    assert grade.unchecked_outputs == ("count.odd",)
    assert {survivor.miss for survivor in grade.survivors} == {Miss.NOT_NOTICED, Miss.NOT_EXERCISED}


def test_an_output_that_only_the_design_reads_is_unchecked(project):
    design = DESIGN.replace("n[0] & up", "up").replace("else if (up)", "else if (odd)")
    grade = gatewright.grade_harness(harness(project, *KINDS["simulate"], design), limit=1)
    assert grade.unchecked_outputs == ("count.odd",)
