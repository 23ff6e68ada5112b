"""What a failure under cocotb or a command says, and looking inside the design under it."""

import pytest

import gatewright
from tests.flows.support import harness
from tests.models.server import ModelServer, Say, code
from tests.support import BROKEN, COUNTER, counter_project

TESTS = """\
import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge

@cocotb.test()
async def counts(dut):
    cocotb.start_soon(Clock(dut.clk, 10, "ns").start(start_high=False))
    dut.rst.value, dut.en.value = 1, 0
    await ClockCycles(dut.clk, 2)
    dut.rst.value, dut.en.value = 0, 1
    for count in range(4):
        await RisingEdge(dut.clk)
        assert int(dut.q.value) == count, "wrong count"
"""
RUNNER = """\
from cocotb_tools.runner import get_runner

runner = get_runner("icarus")
runner.build(sources=["/code/rtl/counter.sv"], hdl_toplevel="counter", timescale=("1ns", "1ns"), parameters={"W": 3})
runner.test(hdl_toplevel="counter", test_module="check", test_dir="/code/src")
"""
STALE = '<testsuites><testsuite><testcase name="counts"><failure/></testcase></testsuite></testsuites>'


def cocotb_project(design=BROKEN, files="src/check.py", more=""):
    checks = f"checks:\n  - cocotb: [{files}]\n    release: 2.0.1\n    control: false\n{more}"
    text = f"---\nedit: rtl/counter.sv\ntop: counter\nhidden: []\n{checks}\n---\nCount."
    return {"harness.md": text, "rtl/counter.sv": design, "src/check.py": TESTS}


def rows(text):
    return [line.split() for line in text.splitlines()]


def test_a_model_under_cocotb_gets_the_line_the_ports_and_the_cause(project):
    looks = Say(calls=[("signals", {"names": ["q"], "first": 2}), ("why", {"signal": "q", "cycle": 3})])
    with ModelServer(looks, code(COUNTER)) as server:
        result = gatewright.run(project(cocotb_project()), agent="model", model="m", base_url=server.url)
    assert result.status == "accepted"
    told = server.requests[0]["messages"][-1]["content"]
    assert 'assert 15 == 1\nsrc/check.py:13: assert int(dut.q.value) == count, "wrong count"' in told
    assert rows(told)[-2] == ["3", "0", "1", "15"]
    assert "`rst`, `en` changed in the same time step as an edge of `clk`, which took the old value." in told
    table, chain = (message["content"] for message in server.requests[1]["messages"][-2:])
    assert rows(table)[1:3] == [["2", "0", "1", "0"], ["3", "0", "1", "15"]]
    assert chain.startswith("q = 15 in cycle 3, loaded at rtl/counter.sv:4: q <= q - 1")
    assert "\n  q = 0 in cycle 2, loaded at rtl/counter.sv:3: q <= 0" in chain and "may not be" not in chain


def test_a_private_test_in_a_compose_service_gives_its_parameters_and_no_line(project):
    design = BROKEN.replace("counter(", "counter #(parameter W = 4) (").replace("[3:0]", "[W-1:0]")
    files = cocotb_project(design, "src/*.py", "    compose: compose.yml\nprivate: [src/*.py]")
    files |= {"src/run.py": RUNNER, "compose.yml": "services:\n  one:\n    command: python /code/src/run.py\n"}
    told = gatewright.check(project(files)).feedback
    assert "parameters (W=3)." in told and ["3", "0", "1", "7"] in rows(told) and "check.py" not in told
    assert gatewright.why("q", 3).chain[0].value == "7"


def test_all_the_ports_that_cocotb_misses_are_listed(project):
    design = "module counter(input clk, output q); assign q = clk; endmodule"
    assert "the design lacks: `rst`, `en`." in gatewright.check(project(cocotb_project(design))).feedback


def test_a_stale_results_file_does_not_fail_a_design(project):
    files = cocotb_project(COUNTER, "src/check.py, old/results.xml") | {"old/results.xml": STALE}
    assert gatewright.check(project(files)).verdict == "pass"


@pytest.mark.parametrize("check", ["simulate: tb.sv", "vectors: table.csv"])
def test_all_the_ports_that_a_testbench_or_a_table_misses_are_listed(project, check):
    names = [f"p{number}" for number in range(7)]
    links = ", ".join(f".{name}(1'b0)" for name in names)
    files = {
        "harness.md": f"---\nedit: d.sv\ntop: d\nchecks: [{check}]\nhidden: []\n---\nAdd the ports.",
        "tb.sv": f"module tb; wire y; d dut(.y(y), {links}); initial #1 if (y) $error; endmodule",
        "table.csv": f"{','.join(names)},y\n{'0,' * 7}0\n",
    }
    pack = gatewright.compile_harness(project(files | {"d.sv": ""}))
    told = gatewright.gate.Gate(pack).evaluate({"d.sv": b"module d(output y); assign y = 0; endmodule"}).feedback
    assert ", ".join(names) in told.replace("`", "")


CPP = """\
#include "Vcounter.h"
#include <cstdio>
int main() {
  Vcounter dut;
  for (int cycle = 0; cycle < 4; cycle++) {
    dut.clk = 0; dut.eval();
    dut.rst = cycle == 0; dut.en = cycle > 1; dut.clk = 1; dut.eval();
    if (cycle == 2 && dut.q != 1) { printf("error: the count is %d\\n", dut.q); return 1; }
  }
}
"""


def test_a_cpp_testbench_that_keeps_no_time_and_races_the_clock(project):
    command = "verilator --cc --exe --build -MAKEFLAGS OPT_GLOBAL=-O0 rtl/counter.sv main.cpp && obj_dir/Vcounter"
    files = {"harness.md": harness(command).replace("invert", "counter"), "rtl/counter.sv": BROKEN, "main.cpp": CPP}
    told = gatewright.check(project(files)).feedback
    assert "main.cpp:8: if (cycle == 2" in told and rows(told)[-3:-1] == [["2", "0", "1", "0"], ["3", "0", "1", "15"]]
    assert told.endswith("changed in the same time step as an edge of `clk`, which took the new value.")


def test_a_report_in_uvm_s_form_is_shown_at_its_time(project):
    bench = """`timescale 1ns/1ns
module tb;
  reg clk = 0, rst = 1, en = 1; wire [3:0] q;
  counter dut(.*);
  always #5 clk = ~clk;
  initial begin
    #10 rst = 0;
    #11 if (q != 1) $display("UVM_ERROR tb.sv(8) @ %0t: env [COUNT] wrong", $time);
    #100 $finish;
  end
endmodule
"""
    text = harness("iverilog -g2012 tb.sv rtl/counter.sv && vvp a.out").replace("invert", "counter")
    told = gatewright.check(project({"harness.md": text, "rtl/counter.sv": BROKEN, "tb.sv": bench})).feedback
    assert "\ntb.sv:8: #11 if (q != 1)" in told and rows(told)[-1] == ["2", "0", "1", "15"]


def test_the_why_command(project, cli):
    project(counter_project(BROKEN))
    first = cli("why", "q", "1", "--json").json["chain"][0]
    assert (first["origin"], first["line"], first["conditions"]) == ("loaded", 3, ["rst is 1"])
    with pytest.raises(gatewright.InputError, match="There is no signal `count`"):
        gatewright.why("count", 1)
    with pytest.raises(gatewright.InputError, match="The cycles are 0 to"):
        gatewright.why("q", 1000)


def test_a_design_with_many_ports_that_hangs_is_shown_where_it_last_moved(project):
    idle = [f"idle{number}" for number in range(9)]
    design = f"""module d(input clk, output {", ".join(idle)}, output reg [3:0] left = 5);
  assign {{{", ".join(idle)}}} = 0;
  always @(posedge clk) if (left > 2) left <= left - 1;
endmodule"""
    bench = """module tb; reg clk = 0; wire [3:0] left; d dut(.clk(clk), .left(left)); always #5 clk = ~clk;
  initial begin #1000 if (left != 0) $error("stuck at %0t", $time); $finish; end
endmodule"""
    text = "---\nedit: d.sv\nchecks: [simulate: tb.sv]\n---\n"
    told = gatewright.check(project({"harness.md": text, "d.sv": design, "tb.sv": bench})).feedback
    assert rows(told)[-8:-3] == [["cycle", "left"], ["0", "5"], ["1", "4"], ["2", "3"], ["3", "2"]]
    assert "In all these rows: idle0 = 0, idle1 = 0," in told
    assert told.endswith("No output changes after cycle 3.")


def test_the_first_failures_are_quoted_in_the_order_of_the_log(project):
    bench = """module tb; wire [3:0] y; reg [3:0] a; d dut(a, y); integer errors = 0;
  task check(input [39:0] name, input [3:0] value);
    begin a = value; #1 if (y !== a) begin errors++; $display("FAIL: %s is wrong", name); end end
  endtask
  initial begin check("north", 1); check("south", 2); if (errors) $fatal(1, "summary"); $finish; end
endmodule"""
    design = "module d(input [3:0] a, output [3:0] y); assign y = ~a; endmodule"
    text = "---\nedit: d.sv\nchecks: [simulate: tb.sv]\n---\n"
    told = gatewright.check(project({"harness.md": text, "d.sv": design, "tb.sv": bench})).checks[0].feedback
    assert told.startswith("FAIL: north is wrong\nFAIL: south is wrong\nFATAL")


@pytest.mark.parametrize(("clock", "verdict"), [("clk", "error"), ("!clk", "fail")])
def test_a_test_that_never_starts_the_clock_is_itself_at_fault(project, clock, verdict):
    check = "{command: iverilog -g2012 -o sim tb.sv d.sv && vvp sim, simulation_timeout: 1s}"
    files = {
        "harness.md": f"---\nedit: d.sv\nchecks: [{check}]\n---\n",
        "d.sv": "module d(input clk, output reg done = 0); always @(posedge clk) done <= done; endmodule",
        "tb.sv": f"module tb; reg clk = 0; d dut(clk, done); always #5 clk = {clock};\n"
        "initial begin wait (done) $finish; end endmodule",
        "ci/vars.env": "IVERILOG_VERSION=v10.3\n",
    }
    found = gatewright.check(project(files))
    assert found.verdict == verdict
    assert ("No edge reaches `clk`" in found.feedback and "asks for iverilog 10.3" in found.feedback) == (
        clock == "clk"
    )
