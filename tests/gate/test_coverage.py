import gatewright
from gatewright import Verdict
from tests.support import VECTORS, counter_project

DESIGN = """\
module unit(input clk, rst, input [1:0] op, output reg [1:0] q);
  always @(posedge clk)
    if (rst) q <= 0;
    else case (op)
      0: q <= q + 1;
      1: q <= q - 1;
      default:
        q <= q;
    endcase
  reached_two: cover property (@(posedge clk) q == 2);
  cover property (@(posedge clk) op == 3);
  assert property (@(posedge clk) rst |=> q == 0)
    else $error("not reset");
endmodule
"""
BENCH = """\
module tb;
  reg clk = 0, rst = 1; reg [1:0] op = 0; wire [1:0] q;
  unit dut(.*);
  always #5 clk = ~clk;
  initial begin #12 rst = 0; #40; if (q === 2'bxx) $display("never"); $stop; end
{}endmodule
"""


def check(project, bench, options="", out=None):
    harness = f"---\nedit: [tb/tb.sv]\nsources: [my rtl/unit.sv]\nchecks:\n  - coverage: [tb/tb.sv]\n{options}---\n"
    return gatewright.check(project({"harness.md": harness, "my rtl/unit.sv": DESIGN, "tb/tb.sv": bench}), out=out)


def test_figures_are_the_design_s_own_and_the_gaps_are_named(project, tmp_path):
    evidence = check(project, BENCH.format("  cover property (@(posedge clk) 1);\n"), out=tmp_path / "out")
    (found,) = evidence.checks
    assert found.metrics.pop("assertions") == 100
    assert found.metrics == {"line": 57.14, "branch": 60, "toggle": 66.66, "overall": 61.26, "cover": 50}
    assert evidence.verdict == Verdict.FAIL and "`line` must reach 90%" in found.feedback
    assert "my rtl/unit.sv:6: never runs  | 1: q <= q - 1;" in found.feedback
    assert "my rtl/unit.sv:11: cover: never hit" in found.feedback
    assert "toggle: no rise or no fall on op[0], op[1]" in found.feedback
    assert [mark.line for mark in found.marks if mark.text == "never runs"] == [6, 7, 8]
    (written,) = (tmp_path / "out").rglob("*.lcov")
    assert {"SF:my rtl/unit.sv", "DA:5,4", "DA:6,0", "LF:7", "LH:4", "BRF:5", "BRH:3"} <= set(
        written.read_text().split("\n")
    )


def test_a_vacuous_assertion_is_refused_whatever_the_predicate(project):
    assertions = """\
  property steps(code, by); @(posedge clk) disable iff (rst) op == code |=> q == 2'($past(q) + by); endproperty
  up: assert property (steps(0, 1));
  down: assert property (steps(1, -1)) else $display("wrong");
  assert property (@(posedge clk) !rst |-> 1);
  always @(posedge clk) if (op == 0) assert (q <= 3); else assert (0);
  if (1) assert property (@(posedge clk) rst |=> (op == 2 |-> q == 0)); else assign q = 0;
  always @(posedge clk) if (op == 2) begin
    assert (q == 1);
  end
"""
    evidence = check(
        project,
        BENCH.format(assertions),
        "accept: coverage.line > 0\n",
    )
    assert evidence.verdict == Verdict.FAIL
    vacuous = {mark.line: mark.text for mark in evidence.checks[0].marks if "vacuous" in mark.text}
    assert sorted(vacuous) == [8, 9, 11, 13], evidence.feedback
    assert "claims nothing" in vacuous[9] and "never triggered" in vacuous[8]
    assert evidence.metric("coverage.assertions") == 42.85


def test_an_assertion_must_hold_even_if_it_only_prints(project):
    evidence = check(
        project,
        BENCH.format('  assert property (@(posedge clk) q != 2) else $display("hm");\n'),
        "accept: coverage.line > 0\n",
    )
    assert evidence.verdict == Verdict.FAIL and not evidence.checks[0].metrics
    assert "tb/tb.sv:6: this assertion fails" in evidence.feedback


def test_with_no_files_it_measures_the_visible_tests(project):
    files = counter_project(
        more="  - vectors: tb/steps.csv\n  - coverage: {}\naccept: simulate and coverage.line >= 98"
    )
    evidence = gatewright.check(project(files | {"tb/steps.csv": VECTORS}))
    assert evidence.verdict == Verdict.PASS, evidence.feedback
    assert evidence.metric("coverage.toggle") == 100
