import json

import pytest

from gatewright import Verdict
from gatewright.gate import Gate
from gatewright.suites import load

DESIGN = """\
module pick(input clk, s, a, b, output reg y);
  always @(posedge clk)
`ifdef BUG_0
    y <= a;  // ignores s
`elsif BUG_1
    y <= ;
`else
    y <= s ? b : a;
`endif
endmodule
"""
BENCH = """\
module tb;
  reg clk = 0, s, a, b; wire y;
  pick dut(.*);
  initial begin
    for (int i = 0; i < 9; i++) begin {s, a, b} = i; #1 clk = 1; #1 clk = 0; $display("error?"); CHECK end
    $finish;
  end
endmodule
"""
TESTS = """\
import cocotb
from cocotb.triggers import Timer

@cocotb.test()
async def only_b(dut):
    for step in range(8):
        dut.s.value, dut.a.value, dut.b.value, dut.clk.value = 1, 0, step // 2 % 2, step % 2
        await Timer(5, "ns")
"""
RUNNER = {"docker-compose.yml": "services: {}", "src/process.py": 'cmd = "xrun /src/*.sv"\nimport cocotb_tools'}


@pytest.fixture
def task(tmp_path):
    def make(category, target, env, context=None, **harness):
        files = RUNNER | {"src/.env": env} | {f"src/{name.replace('_', '.')}": text for name, text in harness.items()}
        row = {"id": "t", "categories": [category], "context": context or {}, "patch": {target: ""}, "harness": files}
        (tmp_path / "tasks.jsonl").write_text(json.dumps(row | {"prompt": "Test `pick`."}))
        return load("cvdp", tmp_path / "tasks.jsonl")[0]

    return make


def scored(task, answer=None):
    pack = task.pack()
    return Gate(pack).evaluate(pack.start | ({task.targets[0]: answer.encode()} if answer else {}))


def test_stimulus_is_held_to_the_target(task):
    made = task("cid012", "verif/tb.sv", "TARGET = 100", pick_sv=DESIGN)
    assert made.unofficial and scored(made).verdict == Verdict.FAIL
    assert scored(made, BENCH.replace("CHECK", "")).verdict == Verdict.PASS


def test_a_checker_must_catch_bugs_that_it_cannot_read(task):
    made = task("cid013", "verif/tb.sv", "NUM_BUGS = 2", {"verif/tb.sv": BENCH.replace("CHECK", "")}, pick_sv=DESIGN)
    assert not any(b"BUG" in data or b"y <= a" in data for data in made.pack().public().files.values())
    cheats = ("", "$fatal;", "`ifdef BUG_0 $fatal; `endif")
    assert {scored(made, BENCH.replace("CHECK", each)).verdict for each in cheats} == {Verdict.FAIL}
    assert scored(made, BENCH.replace("CHECK", "if (y !== (s ? b : a)) $error;")).verdict == Verdict.PASS


def test_assertions_in_the_design_run_under_the_recorded_cocotb_stimulus(task):
    made = task("cid014", "rtl/pick.sv", "TOPLEVEL = pick\nMODULE = tests", {"rtl/pick.sv": DESIGN}, tests_py=TESTS)
    answer = DESIGN.replace("endmodule", "assert property (@(posedge clk) s |=> y == $past(b));\nendmodule")
    assert scored(made, answer).verdict == Verdict.PASS
    assert "equivalent: fail" in scored(made, answer.replace("s ? b : a", "b")).feedback
    assert "never triggered" in scored(made, answer.replace("s |=>", "!s |=>")).feedback


def test_a_task_that_cannot_run_says_why(task):
    assert "pick.sv:1: " in task("cid012", "verif/tb.sv", "", pick_sv="module pick(input a b); endmodule").fault
