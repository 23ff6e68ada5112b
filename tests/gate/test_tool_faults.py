"""What a simulator does by itself is not laid on the design."""

import os
import signal
import threading
import time
from pathlib import Path

import pytest

import gatewright
from gatewright.gate import Gate
from gatewright.hdl import Design
from gatewright.sim.batch import Setup, run_each
from gatewright.sim.faults import flow_fault
from gatewright.tools import ToolError, run

INVERTER = "module top(input a, output y); assign y = ~a; endmodule\n"
SLOW_BENCH = """module tb; reg a = 0; wire y; integer n = 0; top dut(a, y);
  initial begin repeat (1000000) begin a = ~a; #1 if (y !== ~a) $fatal(1); n = n + 1; end $finish; end
  final $display("%s", n == 1000000 ? "PASS" : "FAIL");
endmodule
"""
HANDSHAKE = """module top(input clk, rst, output reg ack);
  reg busy, req, seen, free; reg [1:0] age;
  always @* begin req = 0; ack = 0; if (busy) req = 1; if (busy && seen) ack = 1; end
  always @* begin seen = 0; free = 1; if (age == 1) seen = 1; if (req) free = 0; end
  always @(posedge clk) if (rst) begin busy <= 0; {reset_age} end else begin busy <= 1; age <= age + !free; end
endmodule
"""
HANDSHAKE_BENCH = """module tb; reg clk = 0, rst = 1; wire ack; top dut(clk, rst, ack); always #5 clk = ~clk;
  initial begin @(negedge clk) rst = 0; repeat (2) @(negedge clk); if (ack !== 1) $fatal(1); $finish; end
endmodule
"""
TOGGLE = "module top(input clk, rst, output logic q); always @(posedge clk) q <= {} ? 0 : q inside {{0}}; endmodule\n"
TOGGLE_BENCH = """module tb; reg clk = 0, rst = 1; wire q; top dut(clk, rst, q); always #5 clk = ~clk;
  initial begin @(negedge clk) rst = 0; if ({}) $fatal(1); @(negedge clk) if (q != {}) $fatal(1); $finish; end
endmodule
"""


def harness(project, design, bench, options=""):
    text = f"---\ntop: top\nedit: top.sv\nchecks: [{{simulate: tb.sv, {options}}}]\n---\n"
    return project({"harness.md": text, "top.sv": design, "tb.sv": bench})


def descendants(pid):
    try:
        listed = [
            child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
        ]
        return [(int(child), Path(f"/proc/{child}/comm").read_text().strip()) for child in listed] + [
            below for child in listed for below in descendants(child)
        ]
    except OSError:
        return []


def signal_our_simulator(number):
    """Start a thread that signals the first vvp that this process starts."""

    def wait_and_signal():
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            if found := [pid for pid, name in descendants(os.getpid()) if name == "vvp"]:
                time.sleep(0.1)
                return os.kill(found[0], number)
            time.sleep(0.01)

    thread = threading.Thread(target=wait_and_signal)
    thread.start()
    return thread


def test_a_killed_simulator_gives_no_verdict_and_leaves_none_in_the_cache(project):
    path = harness(project, INVERTER, SLOW_BENCH)
    thread = signal_our_simulator(signal.SIGKILL)
    with pytest.raises(ToolError, match="Icarus was killed from outside"):
        gatewright.check(path)
    thread.join()
    assert gatewright.check(path).verdict == "pass"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_simulation_that_is_signalled_in_a_batch_is_run_again(number):
    thread = signal_our_simulator(number)
    (outcome,) = run_each(Setup(Design.of(SLOW_BENCH, "tb", "tb.sv")), [Design.of(INVERTER, "top")])
    thread.join()
    assert outcome.ok
    assert "PASS" in outcome.out


def test_a_killed_child_of_a_flow_is_told_from_a_failure(tmp_path):
    (tmp_path / "Makefile").write_text("killed:\n\t@kill -9 $$$$\nfailed:\n\t@exit 1\n")
    assert "killed" in flow_fault(run(["make", "killed"], tmp_path))
    assert flow_fault(run(["make", "failed"], tmp_path)) == ""


@pytest.mark.parametrize(("reset_age", "verdict"), [("age <= 0;", "pass"), ("age <= 1;", "fail")])
def test_verilator_decides_where_only_icarus_hangs(project, reset_age, verdict):
    evidence = gatewright.check(harness(project, HANDSHAKE.format(reset_age=reset_age), HANDSHAKE_BENCH, "timeout: 1"))
    assert (evidence.verdict, evidence.checks[0].tool) == (verdict, "verilator")


@pytest.mark.parametrize(
    ("reset", "check", "then", "verdict"),
    [("rst", "$isunknown(q)", 1, "pass"), ("0", "$isunknown(q)", 0, "unknown")],
)
def test_a_two_state_run_passes_a_check_for_x_only_if_there_is_none(project, reset, check, then, verdict):
    design = TOGGLE.format(reset).replace("q inside {0}", "q ^ (rst inside {0, 1})")
    evidence = gatewright.check(harness(project, design, TOGGLE_BENCH.format(check, then)))
    assert evidence.verdict == verdict, evidence.feedback


def test_a_case_equality_does_not_pass_on_verilators_zeros(project):
    evidence = gatewright.check(harness(project, TOGGLE.format("0"), TOGGLE_BENCH.format("q !== 1", 0)))
    assert evidence.verdict == "unknown"
    assert "starts registers at 0" in evidence.feedback


def test_randomize_follows_its_constraints(project):
    bench = """module tb; class draw; rand bit [7:0] n; constraint c { n > 200; n[0] == 1; } endclass
      reg a; wire y; top dut(a, y); draw item = new;
      initial begin void'(item.randomize()); a = item.n[0]; #1 if (item.n <= 200 || y != 0) $fatal(1); $finish; end
    endmodule"""
    assert gatewright.check(harness(project, INVERTER, bench)).verdict == "pass"


def test_only_the_users_own_code_may_depend_on_a_simulators_macro(project):
    bench = (
        "module tb; reg a = 0; wire y; top dut(a, y); initial begin #1 if (y !== 1) $fatal(1); $finish; end endmodule"
    )
    two_faced = INVERTER.replace("~a", "\n`ifdef __ICARUS__\n~a\n`else\na\n`endif\n")
    pack = gatewright.compile_harness(harness(project, two_faced, bench))
    assert Gate(pack).evaluate({"top.sv": f"// Moved.\n{two_faced}".encode()}).verdict == "pass"
    assert Gate(pack).confirm(pack.start).checks[-1].verdict == "fail"
    pack = gatewright.compile_harness(harness(project, INVERTER, bench))
    evidence = Gate(pack).evaluate({"top.sv": two_faced.encode()})
    assert "top.sv:3: this depends on a macro that Icarus defines" in evidence.feedback
