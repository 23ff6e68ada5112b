import pytest

import gatewright
from gatewright.gate import Gate
from gatewright.gate.mutation_score import gate_score
from tests.support import BENCH, BROKEN, COUNTER, MODEL, VECTORS, counter_project

WEAK = "rst,en,q\n1,0,x\n0,0,0\n0,0,0\n"
BUGGY = COUNTER.replace(
    "q <= q + 1;",
    "\n`ifdef BUG_SKIP\nq <= q + 2;\n`elsif BUG_LATE\nq <= q + 1 + (q == 14);\n`else\nq <= q + 1;\n`endif",
)
SHORT = """\
module tb;
  reg clk = 0, rst = 1;
  wire [3:0] q;
  counter dut(clk, rst, 1'b1, q);
  always #5 clk = !clk;
  initial begin
    @(negedge clk) rst = 0;
    for (int n = 0; n < 4; n++) begin
      if (q !== n[3:0]) $fatal(1, "wrong count");
      @(negedge clk);
    end
    $display("PASS");
    $finish;
  end
endmodule
"""


def with_table(table, more):
    harness = f"---\nedit: [counter.sv]\nchecks:\n  - vectors: table.csv\n{more}\n---\nCount.\n"
    return {"harness.md": harness, "counter.sv": COUNTER, "table.csv": table}


def with_testbench(options, bench=SHORT, design=BUGGY):
    harness = f"---\ntop: counter\nsources: [counter.sv]\nedit: [tb.sv]\nchecks:\n  - mutation: [tb.sv]\n{options}\n---\nTest it.\n"
    return {"harness.md": harness, "counter.sv": design, "tb.sv": bench}


def mutation(harness):
    return next(each for each in gatewright.check(harness).checks if each.name == "mutation")


def test_a_table_that_kills_every_mutant_passes(project):
    found = mutation(project(with_table(VECTORS, "  - mutation: {}")))
    assert (found.verdict, found.metrics["score"]) == ("pass", 100)
    assert found.metrics["killed"] == found.metrics["total"] > 5


def test_a_weak_table_is_shown_what_it_misses(project):
    found = mutation(project(with_table(WEAK, "  - mutation: {}")))
    assert found.verdict == "fail" and found.metrics["survived"] > 2 and found.metrics["unknown"] == 0
    assert "It needs 90%." in found.feedback and "expected" in found.feedback
    assert "counter.sv:4: else if (en) q <= q + 1;  ->  else if (en) q <= q - 1;" in found.feedback
    assert {(mark.path, mark.line) for mark in found.marks} == {("counter.sv", 4)}


@pytest.mark.parametrize(
    "more", ["  - mutation: {}\n    min: 20", "  - mutation: {}\naccept: vectors and mutation.score > 20"]
)
def test_the_harness_sets_the_bar(project, more):
    assert gatewright.check(project(with_table(WEAK, more))).verdict == "pass"


def test_a_difference_that_the_testbench_ignores_is_no_kill(project):
    files = counter_project(more="  - mutation: {}")
    whole = mutation(project(files)).metrics
    blind = BENCH.replace("if (q !== (^want === 1'bx ? q : want))", "if (q[0] !== want[0])")
    assert blind != BENCH
    found = mutation(project(files | {"tb/tb.sv": blind}))
    assert whole["survived"] == 0 and found.metrics["killed"] == whole["killed"] - 1
    assert "q <= q - 1;" in found.feedback


def test_a_testbench_that_looks_inside_is_run_on_every_mutant(project):
    design = COUNTER.replace("endmodule", "  reg busy;\n  always @(posedge clk) busy <= en;\nendmodule")
    files = counter_project(design, "  - mutation: {}")
    outside = mutation(project(files)).metrics
    peeking = BENCH.replace("samples + 1;", "samples + 1;\n      if (dut.busy !== en) errors = errors + 1;")
    inside = mutation(project(files | {"tb/tb.sv": peeking})).metrics
    assert outside["equivalent"] == 1 and inside["equivalent"] == 0 and inside["killed"] == inside["total"]


def test_a_mutant_that_leaves_the_testbench_waiting_is_killed(project):
    waiting = SHORT.replace('    $display("PASS");', '    wait (q == 9);\n    $display("PASS");').replace(
        "n < 4", "n < 1"
    )
    found = mutation(project(with_testbench("", waiting, COUNTER)))
    assert "q + 0" not in found.feedback and "q + 2" not in found.feedback and "q - 1" in found.feedback


def test_given_bugs_must_all_be_caught(project):
    files = with_testbench("    defines: [BUG_SKIP, BUG_LATE]\n    variants: [bugs/down.sv]") | {"bugs/down.sv": BROKEN}
    found = mutation(project(files))
    assert (found.verdict, found.metrics["killed"], found.metrics["total"]) == ("fail", 2, 3)
    assert found.feedback.endswith("BUG_LATE")
    assert mutation(project({"tb.sv": SHORT.replace("n < 4", "n < 20")})).verdict == "pass"


@pytest.mark.parametrize(
    "bench",
    [
        SHORT.replace("q !== n[3:0]", "1"),
        SHORT.replace("q !== n[3:0]", "0"),
        SHORT.replace('if (q !== n[3:0]) $fatal(1, "wrong count");', "\n`ifdef BUG_SKIP\n$fatal(1);\n`endif\n"),
        SHORT.replace("$finish;", ""),
    ],
    ids=["always fails", "always passes", "reads the define", "never ends"],
)
def test_a_testbench_that_tests_nothing_gets_nowhere(project, bench):
    assert mutation(project(with_testbench("    defines: [BUG_SKIP]\n    timeout: 5s", bench))).verdict == "fail"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("    defines: [BUG_SKP]", 'The macro "BUG_SKP" changes nothing in the design'),
        ("    variants: [other.sv]", "other.sv defines none of the design's modules"),
        ("    variants: [typo.sv]", "The buggy design typo.sv does not compile"),
    ],
)
def test_a_bug_that_is_no_bug_is_the_harnesss_fault(project, options, message):
    found = mutation(
        project(with_testbench(options) | {"other.sv": MODEL, "typo.sv": COUNTER.replace("q + 1", "r + 1")})
    )
    assert found.verdict == "error" and message in found.feedback


def test_a_hidden_check_has_mutants_of_its_own(project):
    idle = SHORT.replace("q !== n[3:0]", "0")
    everything = mutation(project(with_testbench("", idle, COUNTER))).marks
    pack = gatewright.compile_harness(project(with_testbench("hidden:\n  - mutation: {}", idle, COUNTER)))
    (visible,), (hidden,) = Gate(pack).evaluate(pack.start).checks, Gate(pack).confirm(pack.start).checks
    assert visible.marks and hidden.marks and set(visible.marks).isdisjoint(hidden.marks)
    assert {*visible.marks, *hidden.marks} == set(everything)


def test_a_runs_gate_has_a_score_where_that_is_cheap(project):
    strong, weak = (gatewright.compile_harness(project(with_table(table, ""))) for table in (VECTORS, WEAK))
    assert gate_score(strong, strong.start, 300) == 100
    assert 0 < gate_score(weak, weak.start, 300) < 60
    assert gate_score(strong, {"counter.sv": BROKEN.encode()}, 300) is None
    assert gate_score(strong, strong.start, 0.01) is None


def test_a_command_is_scored_as_the_same_testbench_is(project):
    flow = "iverilog -g2012 -o sim rtl/*.sv tb/*.sv && vvp -n sim | grep -q '^Errors: 0 in'"
    harness = f'---\nedit: rtl/counter.sv\nchecks:\n  - command: "{flow}"\n  - mutation: {{}}\n---\nCount.\n'
    blind = BENCH.replace("if (q !== (^want === 1'bx ? q : want))", "if (q[0] !== want[0])")
    files = counter_project(more="  - mutation: {}") | {"tb/tb.sv": blind}
    simulated, commanded = mutation(project(files)), mutation(project(files | {"harness.md": harness}))
    assert commanded.metrics == simulated.metrics and commanded.marks == simulated.marks
    assert commanded.metrics["killed"] and commanded.metrics["survived"]
    pack = gatewright.compile_harness(project({}))
    assert gate_score(pack, pack.start, 300) == commanded.metrics["score"]
