"""Tests with a flow of their own, a command or cocotb, are held out as a testbench is."""

import pytest

import gatewright
from gatewright.gate import Cause, Gate, Trial
from gatewright.gate.tests import visible_tests

DESIGN = "module top(input [3:0] a, output [3:0] y);\n{}\nendmodule\n"
RIGHT = "assign y = ~a;"
ONLY_IN_SIMULATION = f"`ifdef SYNTHESIS\nassign y = a;\n`else\n{RIGHT}\n`endif"
BENCH = """module tb; reg [3:0] a = 5; wire [3:0] y; top dut(a, y);
  initial begin #1 if (y !== 10) $fatal(1); $display("PASS"); $finish; end
endmodule
"""
PYTHON = """import random
import cocotb
from cocotb.triggers import Timer

@cocotb.test()
async def inverts(dut):
    dut.a.value = a = random.getrandbits(4)
    await Timer(1, unit="ns")
    assert int(dut.y.value) == 15 - a
"""
COMMAND = "command: iverilog -g2012 -o sim tb.sv top.sv && vvp sim"


def pack_of(project, check, body, vary="netlist"):
    harness = f"---\ntop: top\nedit: top.sv\nchecks:\n  - {check}\nhidden: [holdout: {vary}]\n---\n"
    files = {"harness.md": harness, "top.sv": DESIGN.format(body), "tb.sv": BENCH, "test_top.py": PYTHON}
    return gatewright.compile_harness(project(files))


@pytest.mark.parametrize("check", [COMMAND, "cocotb: test_top.py"])
@pytest.mark.parametrize(("body", "verdict"), [(RIGHT, "pass"), (ONLY_IN_SIMULATION, "fail")])
def test_the_netlist_runs_under_the_flow(project, check, body, verdict):
    pack = pack_of(project, check, body)
    found = Gate(pack).confirm(pack.start)
    assert found.verdict == verdict, found.feedback


def test_a_design_fitted_to_cocotb_s_seed_fails_under_another(project):
    pack = pack_of(project, "cocotb: test_top.py", RIGHT, "seeds")
    ((_, test),) = visible_tests(trial := Trial(pack, pack.start))
    drawn = test.record(trial.sealed_for([test])).inputs["a"][-1]
    fitted = {"top.sv": DESIGN.format(f"assign y = ~4'b{drawn};").encode()}
    assert Gate(pack).evaluate(fitted).verdict == "pass"
    assert "fails under other random seeds" in Gate(pack).confirm(fitted).feedback


@pytest.mark.parametrize("option", ["network: true", "runs: 2"])
def test_a_command_that_is_rationed_or_reaches_outside_is_not_run_again(project, option):
    pack = pack_of(project, f"{COMMAND}\n    {option}", RIGHT)
    assert Gate(pack).confirm(pack.start).checks[0].cause is Cause.NOT_APPLICABLE
