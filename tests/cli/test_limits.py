"""Time limits, Ctrl-C and a lack of memory end a command with a message, whatever it was doing."""

import json
import signal
import subprocess
import sys

import pytest

import gatewright
from gatewright.hdl import Design
from gatewright.netlist import netlist

PROGRAM = """
import ctypes, sys
from gatewright.api import equivalence
from gatewright.cli import main

def work(*arguments, **options):
    print("working", file=sys.stderr, flush=True)
    {work}

equivalence.equiv = work
main()
"""
NATIVE = "sum(range(1 << 60))"
"""A loop in C, which holds the interpreter's lock and handles no signal."""


def equiv_doing(work, *options):
    command = [sys.executable, "-c", PROGRAM.format(work=work), "equiv", "a.v", "b.v", "--json", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_ctrl_c_ends_native_code():
    with equiv_doing(NATIVE) as process:
        assert process.stderr.readline() == "working\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130


@pytest.mark.parametrize(
    ("work", "timeout", "message"),
    [
        (NATIVE, "0.1", "The time limit was reached"),
        ("bytearray(1 << 60)", "60", "Out of memory"),
        ("ctypes.CDLL(None).kill(ctypes.CDLL(None).getpid(), 9)", "60", "ended by SIGKILL"),
    ],
)
def test_the_end_is_undecided_and_has_a_cause(work, timeout, message):
    with equiv_doing(work, "--timeout", timeout) as process:
        out, err = process.communicate(timeout=30)
    assert process.returncode == 3
    assert message in json.loads(out)["error"]
    assert "Traceback" not in err


MEMORY = """module m(input clk, input [{msb}:0] a, input [31:0] d, output reg [31:0] q);
  reg [31:0] words[0:(2 << {msb}) - 1];
  always @(posedge clk) begin words[a] <= {value}; q <= words[a]; end
endmodule
"""
MULTIPLIER = "module m(input [2047:0] a, b, output [4095:0] y); assign y = a * b; endmodule"


@pytest.mark.parametrize(
    ("source", "reason"),
    [(MEMORY.format(msb=19, value="d"), "`words` holds 33,554,432 bits"), (MULTIPLIER, "operands of 2048 and 2048")],
)
def test_what_is_too_large_is_refused_by_its_limit(source, reason):
    assert reason in netlist(Design.of(source, "m")).reason


def test_a_check_ends_at_its_timeout_while_it_builds_a_netlist(project):
    harness = "---\nedit: m.v\nchecks:\n  - equivalent: golden.v\n    timeout: 100ms\n---\n"
    product = "module m(input [899:0] a, b, output [1799:0] y); assign y = {}; endmodule"
    files = {"m.v": product.format("a * b"), "golden.v": product.format("(a - 1) * b + b")}
    (finding,) = gatewright.check(project({"harness.md": harness, **files})).checks
    assert (finding.verdict, finding.timed_out) == ("unknown", True)


def test_the_budget_of_time_cuts_a_check_short_and_accepts_nothing(project):
    harness = "---\nedit: m.v\nchecks:\n  - command: sleep 100\nbudget: {time: 100ms}\n---\n"
    result = gatewright.run(project({"harness.md": harness, "m.v": MEMORY.format(msb=1, value="d")}))
    assert (result.status, result.reason) == ("exhausted", "The budget of time is spent.")
    assert "ran out" in gatewright.log().attempts[0].reason
