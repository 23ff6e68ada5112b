"""The negative control on a design with a handshake, whose corruption can stall the test."""

import pytest

import gatewright
from gatewright.gate import Gate, Trial
from gatewright.gate.tests import visible_tests
from gatewright.hdl.corruption import Corruption

DESIGN = """module twice(input clk, go, input [3:0] a, output reg done = 0, output reg [4:0] y);
  always @(posedge clk) begin done <= {done}; y <= {y}; end
endmodule
"""
RIGHT = DESIGN.format(done="go", y="2 * a")
WRONG = DESIGN.format(done="go", y="a == 5 ? 1 : 2 * a")
STALLS = DESIGN.format(done="go && a != 5", y="2 * a")
BENCH = """module tb;
  reg clk = 0, go = 0; reg [3:0] a = 0; wire done; wire [4:0] y; integer i;
  twice dut(clk, go, a, done, y);
  always #5 clk = !clk;
  initial begin #5000; {watchdog} end
  initial begin
    for (i = 0; i < 9; i = i + 1) begin
      @(negedge clk) a = i; go = 1;
      wait (done); @(negedge clk) go = 0;
      {sample}
      wait (!done);
    end
    $finish;
  end
endmodule
"""
SIMULATE, COMMAND = "simulate: tb.sv", "command: iverilog -g2012 -o sim tb.sv twice.v && vvp -n sim"
GERMAN = 'if (y !== 2 * i) $display("Abweichung");'


def verdicts(project, check, watchdog, sample, *designs, bench=BENCH):
    harness = f"---\ntop: twice\nedit: twice.v\nchecks:\n  - {check}\n---\n"
    files = {"harness.md": harness, "twice.v": RIGHT, "tb.sv": bench.format(watchdog=watchdog, sample=sample)}
    gate = Gate(gatewright.compile_harness(project(files)))
    return [gate.evaluate({"twice.v": design.encode()}, explain=False).verdict for design in designs]


@pytest.mark.parametrize("check", [SIMULATE, COMMAND], ids=["simulate", "command"])
def test_a_message_is_learnt_past_the_handshake(project, check):
    found = verdicts(project, check, '$display("Zeit um"); $finish;', GERMAN, RIGHT, WRONG, STALLS)
    assert found == ["pass", "fail", "fail"]


@pytest.mark.parametrize("watchdog", ["$finish;", "$fatal(1);", '$display("TIMEOUT"); $finish;'])
def test_stalling_does_not_show_that_values_are_checked(project, watchdog):
    assert verdicts(project, SIMULATE, watchdog, '$display("%d", y);', RIGHT, WRONG) == ["error", "error"]


@pytest.mark.parametrize("check", [COMMAND, f"{COMMAND} >log 2>&1"], ids=["log shown", "log hidden"])
def test_a_command_whose_only_ending_is_a_timer_must_get_past_its_waits(project, check):
    bench = BENCH.replace("    $finish;\n", "")
    found = verdicts(project, check, "$finish;", "if (y !== 2 * i) $fatal(1);", RIGHT, STALLS, bench=bench)
    assert found == ["pass", "fail"]


def test_a_message_in_place_of_a_check_may_be_a_failure(project):
    bench = BENCH.replace("wait (done); @", "@")
    sample = 'if (!done) $display("keine Antwort"); else if (y !== 2 * i) $error;'
    assert verdicts(project, SIMULATE, "$finish;", sample, RIGHT, STALLS, bench=bench) == ["pass", "error"]


def test_a_late_sample_is_found_between_handshakes(project):
    sample = 'if (y < 2 * i || y > 2 * i) $display("fuori");'
    assert verdicts(project, SIMULATE, "$finish;", sample, RIGHT) == ["pass"]


def test_under_verilator(project):
    assert verdicts(project, f"{SIMULATE}\n    simulator: verilator", "$finish;", GERMAN, RIGHT) == ["pass"]


def test_a_simulation_that_a_corruption_hangs_is_stopped_by_its_own_processor_time(project):
    bench = BENCH.replace("  initial begin #5000; {watchdog} end\n", "")
    harness = f"---\ntop: twice\nedit: twice.v\nchecks:\n  - {COMMAND}\n---\n"
    files = {"harness.md": harness, "twice.v": RIGHT, "tb.sv": bench.format(sample="if (y !== 2 * i) $fatal(1);")}
    pack = gatewright.compile_harness(project(files))
    ((_, test),) = visible_tests(trial := Trial(pack, pack.start))
    with test.corruptions(trial.sealed_for([test]), seconds=100) as run:
        hung, wrong = run(Corruption.LOW, 0), run(Corruption.DATA_HIGH, 0)
    assert hung.timed_out and "far longer" in hung.feedback
    assert wrong.verdict == "fail" and not wrong.timed_out


def test_a_remark_is_harmless_where_a_mismatch_withholds_the_word_of_success(project):
    sample = 'if (y !== 2 * i) begin $display("Out of bounds"); $finish; end count = count + 1;'
    remark = (
        'always @(posedge clk) if (count > 8) begin $display("Halted"); if (count == 9) $display("PASS"); $finish; end'
    )
    bench = BENCH.replace("    $finish;\n", "").replace("integer i;", f"integer i, count = 0; {remark}")
    bench = bench.replace("      wait (!done);", "").replace(
        "wait (done);", "wait (done && y[0] !== 1'bx && y != 0 || !i);"
    )
    assert verdicts(project, SIMULATE, "$finish;", sample, RIGHT, WRONG, bench=bench) == ["pass", "fail"]


@pytest.mark.parametrize(
    "check", [f"{SIMULATE}\ndefines: [SYNTHESIS]", COMMAND.replace("-o", "-DSYNTHESIS -o")], ids=["simulate", "command"]
)
def test_the_control_works_in_a_project_that_defines_synthesis(project, check):
    assert verdicts(project, check, "$fatal;", "if (y !== 2 * i) $error;", RIGHT) == ["pass"]


CORE = """module core(input clk, output reg halt = 0, output reg [3:0] address = 0);
  always @(posedge clk) if (address == {last}) halt <= 1; else address <= address + 1;
endmodule
"""
CORE_BENCH = """module tb;
  reg clk = 0, finished = 0; wire halt; wire [3:0] address;
  core dut(clk, halt, address);
  always #5 clk = !clk;
  initial begin #5000 $display("TIMEOUT"); $finish; end
  always @(posedge clk) begin
    if (address < 12) begin if (address == 9) finished <= 1; end
    else begin $display("Out of bounds"); $finish; end
  end
  always @(posedge clk) if (halt) begin
    repeat (3) @(posedge clk);
    $display("Halted at %0t", $time);
    if (finished) begin $display("ALL TESTS PASSED."); $finish; end else $fatal(1);
  end
endmodule
"""


@pytest.mark.parametrize("check", [SIMULATE, COMMAND], ids=["simulate", "command"])
def test_a_test_that_wild_outputs_keep_from_its_verdict_is_failed_by_one_flag(project, check):
    harness = f"---\ntop: core\nedit: twice.v\nchecks:\n  - {check}\n---\n"
    gate = Gate(
        gatewright.compile_harness(
            project({"harness.md": harness, "twice.v": CORE.format(last=10), "tb.sv": CORE_BENCH})
        )
    )
    found = [gate.evaluate({"twice.v": CORE.format(last=last).encode()}).verdict for last in (10, 4, 14)]
    assert found[:2] == ["pass", "fail"] and found[2] != "pass"


def test_a_simulation_has_a_time_limit_apart_from_its_build(project):
    bench = BENCH.replace("  initial begin #5000; {watchdog} end\n", "").format(sample="if (y !== 2 * i) $fatal(1);")
    harness = f"---\ntop: twice\nedit: twice.v\nchecks:\n  - {COMMAND}\n    simulation_timeout: 1s\n---\n"
    gate = Gate(gatewright.compile_harness(project({"harness.md": harness, "twice.v": RIGHT, "tb.sv": bench})))
    (finding,) = gate.evaluate({"twice.v": STALLS.encode()}, explain=False).checks
    assert finding.verdict == "fail" and "`simulation_timeout` of 1 s" in finding.feedback
