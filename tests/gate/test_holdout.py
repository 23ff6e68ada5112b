from pathlib import Path

import pytest

import gatewright
from gatewright.gate import Gate
from tests.support import COUNTER, VECTORS, Scripted, counter_project

ADDER = "module top(input [7:0] a, b, output [7:0] y); assign y = {}; endmodule\n"
ADDER_BENCH = """module tb;
  reg [7:0] a, b; wire [7:0] y; integer errors = 0, seed = 5, sum = 0;
  top dut(a, b, y);
  initial begin
    repeat (20) begin a = {draw}; b = {draw}; #5 {test} end
    {last}
    $display("Errors: %0d in 20 samples", errors); $finish;
  end
endmodule
"""
FSM = """module top(input clk, rst, go, output logic busy);
  logic [1:0] state;
  always @(posedge clk) if ({reset}) state <= 0; else case (state) 0: state <= go; 1: state <= 2; 2: state <= 0;
    default: state <= {lost}; endcase
  always_comb case (state) 1, 2, 3: busy = 1; default: busy = 0; endcase
endmodule
"""
FSM_BENCH = """module tb;
  reg clk = 0, rst = 1, go = 0; wire busy;
  top dut(clk, rst, go, busy);
  always #5 clk = ~clk;
  initial begin
    {early}
    @(negedge clk) rst = 0;
    if (busy !== 0) $fatal(1, "FAIL"); go = 1;
    @(negedge clk) if (busy !== 1) $fatal(1, "FAIL");
    $display("PASS"); $finish;
  end
endmodule
"""


def adder_bench(draw="$random", test="if (y !== 8'(a + b)) errors++;", last=""):
    return ADDER_BENCH.format(draw=draw, test=test, last=last)


def rejected_by(project, design, bench, more=""):
    """The hidden check that fails a design which passes its testbench, if one does."""
    harness = f"---\ntop: top\nedit: top.sv\nchecks: [simulate: tb.sv]\n{more}\n---\n"
    pack = gatewright.compile_harness(project({"harness.md": harness, "top.sv": design, "tb.sv": bench}))
    assert Gate(pack).evaluate(pack.start).verdict == "pass"
    evidence = Gate(pack).confirm(pack.start)
    assert all(each.verdict != "error" for each in evidence.checks)
    return next((each for each in evidence.checks if each.verdict == "fail"), None)


@pytest.mark.parametrize(("draw", "first"), [("$random", "a == 8'h24"), ("$random(seed)", "a == 8'h00")])
def test_a_design_fitted_to_one_seed_fails_under_another(project, draw, first):
    bench = adder_bench(draw).replace("repeat (20)", "repeat (1)")
    assert rejected_by(project, ADDER.format(f"{first} ? a + b : ~(a + b)"), bench).name == "fresh_seeds"
    assert rejected_by(project, ADDER.format("a + b"), bench) is None


def test_a_testbench_that_is_tied_to_its_seed_rejects_nothing(project):
    bench = adder_bench(test="sum += y;", last="if (sum !== 8'h24 + 8'h81) errors++;").replace(
        "repeat (20)", "repeat (1)"
    )
    assert rejected_by(project, ADDER.format("a + b"), bench) is None


@pytest.mark.parametrize("value", ["'x", "'z", "a[0] ? a + b : 'x"])
def test_x_and_z_do_not_get_past_a_testbench_that_is_blind_to_them(project, value):
    finding = rejected_by(project, ADDER.format(value), adder_bench(test="if (y != 8'(a + b)) errors++;"))
    assert finding.name == "known_outputs"
    assert "does not notice X and Z" in finding.feedback


@pytest.mark.parametrize(
    ("value", "test"),
    [
        ("a[0] ? a + b : 'x", "if (a[0] && y != 8'(a + b)) errors++;"),
        ("a[0] ? a + b : 'z", "if (y !== (a[0] ? 8'(a + b) : 8'bz)) errors++;"),
    ],
)
def test_x_and_z_that_the_testbench_ignores_or_expects_are_allowed(project, value, test):
    assert rejected_by(project, ADDER.format(value), adder_bench(test=test)) is None


def test_a_missing_reset_that_x_hides_shows_at_random_power_up(project):
    bench = FSM_BENCH.format(early="")
    finding = rejected_by(project, FSM.format(reset="0", lost="state === 3 ? 3 : 0"), bench)
    assert finding.name == "random_powerup"
    assert "`busy`" in finding.feedback
    assert rejected_by(project, FSM.format(reset="rst", lost=0), bench) is None


def test_a_testbench_that_looks_before_the_reset_rejects_nothing(project):
    bench = FSM_BENCH.format(early='#1 if (busy !== 0) $fatal(1, "FAIL");')
    assert rejected_by(project, FSM.format(reset="rst", lost=0), bench) is None


def test_a_design_that_only_verilator_runs_cannot_lean_on_its_zeros(project):
    design = FSM.format(reset="0", lost=3).replace("0: state <= go", "0: state <= go inside {1}")
    bench = FSM_BENCH.format(early="").replace("!==", "!=")  # which notices no X, so the visible check has no doubt
    assert rejected_by(project, design, bench).name in ("known_outputs", "random_powerup")


@pytest.mark.parametrize(
    "body",
    [
        "`ifdef SYNTHESIS\nassign y = 0;\n`else\nassign y = a + b;\n`endif\n",
        "assign y = a\n// synthesis translate_off\n+ b\n// synthesis translate_on\n;",
        "reg never; assign y = never === 1'bx ? a + b : 0;",
    ],
)
def test_logic_that_only_a_simulator_sees_fails_as_a_netlist(project, body):
    design = ADDER.format("").replace("assign y = ;", f"\n{body}")
    assert rejected_by(project, design, adder_bench()).name == "synthesised_netlist"


def test_an_x_that_only_gates_spread_is_no_fault_of_the_design(project):
    design = """module top(input clk, input [7:0] a, output reg [7:0] y);
      reg [7:0] stale;
      always @(posedge clk) begin stale <= stale + a; if (stale * stale == 2) y <= 0; else y <= a + 8'd1; end
    endmodule"""
    harness = "---\nedit: top.sv\nchecks: [vectors: t.csv]\n---\n"
    result = gatewright.run(project({"harness.md": harness, "top.sv": design, "t.csv": "a,y\n1,x\n5,2\n0,6\n"}))
    assert (result.status, result.iterations) == ("accepted", 0)
    assert (result.hidden_checks[-1].name, result.hidden_checks[-1].verdict) == ("synthesised_netlist", "pass")


def test_the_other_simulator_finds_a_design_that_leans_on_x(project):
    more = "hidden: [holdout: simulator]"
    design = "module top(input [7:0] a, b, output [7:0] y); reg u; assign y = u !== 0 && u !== 1 ? a + b : 0; endmodule"
    assert "Under Verilator" in rejected_by(project, design, adder_bench(), more).feedback


def test_a_failed_automatic_check_goes_back_to_the_agent(project):
    hiding = COUNTER.replace("q + 1;", "q\n`ifndef SYNTHESIS\n+ 1\n`endif\n;")
    project(counter_project(hiding) | {"table.csv": VECTORS})
    Path("harness.md").write_text("---\nedit: rtl/counter.sv\nchecks: [vectors: table.csv]\n---\n")
    agent = Scripted(COUNTER)
    result = gatewright.run(Path("harness.md"), agent=agent)
    assert (result.status, result.iterations) == ("accepted", 1)
    assert "synthesised_netlist: fail" in agent.turns[0].feedback
