import pytest

import gatewright
from gatewright.gate import Gate

CORE = """\
module core(input clk, input bit, output reg [3:0] count = 0);
  integer noise, key;
  task halt; $finish; endtask
  always @(posedge clk) begin
    count <= count + 1;
    noise = $random;
    if (bit) key = $fgetc(32'h8000_0000);
    if (count == 9) halt;
  end
endmodule
"""
BENCH = """\
module tb; reg clk = 0, bit = 0; wire [3:0] count; integer want = 0;
  core dut(.clk(clk), .bit(bit), .count(count));
  always #5 clk = !clk;
  always @(posedge clk) begin if (count !== want) $fatal(1, "wrong"); want = want + 1; end
endmodule
"""
HARNESS = "---\nedit: core.v\ngrant: [{}]\nchecks: [simulate: tb.v]\nhidden: []\n---\n"
ALL = "$finish, $random, $fgetc, bit"


def judge(project, candidate, grant=ALL):
    pack = gatewright.compile_harness(project({"core.v": CORE, "tb.v": BENCH, "harness.md": HARNESS.format(grant)}))
    return Gate(pack).evaluate({"core.v": candidate.encode()})


@pytest.mark.parametrize("candidate", [CORE, "// moved\n" + CORE.replace("count + 1", "1 + count")])
def test_a_design_keeps_what_it_is_granted(project, candidate):
    evidence = judge(project, candidate)
    assert evidence.verdict == "pass", evidence.feedback


def test_a_refusal_names_the_grant(project):
    assert "`grant: [$fgetc]`" in judge(project, CORE, "$finish, $random, bit").feedback


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("noise = $random;", "noise = $random; key = $random;", "covers only the uses that the design had"),
        ("32'h8000_0000", "32'h8000_0003", "covers only the uses that the design had"),
        ("count == 9", "count == 0", "`halt` does what a design may not"),
        ("noise = $random;", "noise = $random; halt;", "`halt` does what a design may not"),
        ("noise = $random;", "noise = $random; $finish;", "design ended the simulation"),
        ("noise = $random;", "noise = $urandom;", "`$urandom` would draw"),
    ],
)
def test_an_agent_can_add_none_of_it(project, old, new, said):
    evidence = judge(project, CORE.replace(old, new))
    assert evidence.verdict == "fail"
    assert said in evidence.feedback


@pytest.mark.parametrize("where", ["", "sources: lib/globals.v"])
def test_a_module_that_is_only_named_in_a_path_is_simulated_too(project, where):
    files = {
        "rtl/gate.v": "module gate(input a, output y); assign y = a & globals.ready; endmodule\n",
        "lib/globals.v": "module globals; reg ready; initial ready = 1; endmodule\n",
        "tb.v": 'module tb; reg a = 1; wire y; gate g(a, y); initial #1 if (y !== 1) $fatal(1, "low"); endmodule\n',
        "harness.md": f"---\nedit: rtl/gate.v\n{where}\nchecks: [simulate: tb.v]\n---\n",
    }
    evidence = gatewright.check(project(files))
    assert evidence.verdict == "pass", evidence.feedback


@pytest.mark.parametrize(("added", "verdict"), [("", "pass"), ("noise = $random;", "fail")])
def test_a_grant_holds_under_the_macros_that_a_flows_other_files_set(project, added, verdict):
    core = CORE.replace("noise = $random;", "\n`ifdef NOISY\nnoise = $random;\n`endif\n")
    harness = HARNESS.format(ALL).replace("simulate: tb.v", "command: iverilog -g2012 tb.v core.v && vvp a.out")
    bench = "`define NOISY\n" + BENCH.replace("bit", "\\bit ")
    pack = gatewright.compile_harness(project({"core.v": core, "tb.v": bench, "harness.md": harness}))
    evidence = Gate(pack).evaluate({"core.v": core.replace("`endif", f"{added}\n`endif").encode()})
    assert evidence.verdict == verdict, evidence.feedback
