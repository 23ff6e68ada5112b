import pytest

import gatewright
from gatewright import InputError
from gatewright.gate import Gate

# It wraps at a power of two, so it is right for DEPTH 4 and 8, and wrong for 5.
POINTER = """module pointer #(parameter DEPTH = 4)(input clk, rst, output logic [$clog2(DEPTH)-1:0] q);
  always @(posedge clk) if (rst) q <= 0; else if (q == DEPTH) q <= 0; else q <= q + 1;
endmodule
"""
RIGHT = POINTER.replace("q == DEPTH", "q == DEPTH - 1")
BENCH = """module tb; parameter DEPTH = 4; parameter CYCLES = 20;
  reg clk = 0, rst = 1; wire [$clog2(DEPTH)-1:0] q;
  pointer #(.DEPTH(DEPTH)) dut(.*);
  initial begin
    for (int i = 0; i < CYCLES; i++) begin
      #1 clk = 1; #1 clk = 0; rst = 0;
      if (q !== i % DEPTH) $fatal(1, "wrong");
    end
    $display("PASS"); $finish;
  end
endmodule
"""
SETS = "parameters: [{DEPTH: 8}, {DEPTH: 5}]"
RULES = "module rules #(DEPTH = 4)(input clk, rst, input [$clog2(DEPTH)-1:0] q);\n"
RULES += "assert property (@(posedge clk) disable iff (rst) q < DEPTH); endmodule\n"
COMMAND = "command: iverilog -g2012 -o sim tb.sv pointer.sv && vvp sim"


@pytest.fixture
def harness(project):
    def write(keys, design=POINTER, **files):
        files = {"tb": BENCH, "pointer": design, **files}
        text = f"---\ntop: pointer\nedit: pointer.sv\n{keys}\n---\nCount to DEPTH.\n"
        return project({"harness.md": text} | {f"{name}.sv": data for name, data in files.items()})

    return write


@pytest.mark.parametrize(
    ("check", "files"),
    [
        ("simulate: tb.sv", {}),
        (COMMAND, {}),
        ("equivalent: golden.sv", {"golden": RIGHT}),
        ("prove: rules.sv", {"rules": RULES}),
    ],
)
def test_every_set_must_pass_and_a_failure_says_which(harness, check, files):
    keys = f"{SETS}\nchecks:\n  - {check}"
    wrong = gatewright.check(harness(keys, **files))
    assert (wrong.verdict, wrong.checks[0].parameters) == ("fail", (("DEPTH", "5"),))
    assert "With (DEPTH=5): " in wrong.feedback and "(DEPTH=8) pass" in wrong.feedback
    right = gatewright.check(harness(keys, RIGHT, **files))
    assert right.verdict == "pass" and "(DEPTH=8) and (DEPTH=5)" in str(right.checks[0].scope)


def test_a_check_s_sets_are_laid_over_the_harness_s(harness):
    checks = "  - simulate: tb.sv\n    parameters: {CYCLES: 3}\n  - simulate: tb.sv\n    parameters: [DEPTH=16]"
    short, deep, plain = gatewright.check(harness(f"{SETS}\nchecks:\n{checks}\n  - simulate: tb.sv")).checks
    assert str(short.scope) == "Scope: parameters (DEPTH=8, CYCLES=3) and (DEPTH=5, CYCLES=3)."
    assert (str(deep.scope), plain.verdict) == ("Scope: parameters (DEPTH=16).", "fail")


@pytest.mark.parametrize("check", ["simulate: tb.sv", COMMAND])
@pytest.mark.parametrize("change", [("parameter DEPTH", "localparam DEPTH"), (".DEPTH(DEPTH)", ".DEPTH(4)")])
def test_a_testbench_that_keeps_its_own_value_is_an_error(harness, check, change):
    found = gatewright.check(harness(f"parameters: {{DEPTH: 5}}\nchecks:\n  - {check}", tb=BENCH.replace(*change)))
    assert found.verdict == "error" and "tb.sv:3: the harness sets `DEPTH` to 5, but `dut` has 4." in found.feedback


def test_a_candidate_cannot_drop_a_parameter(harness):
    pack = gatewright.compile_harness(harness(f"{SETS}\nchecks: [{{lint: {{allow: all}}}}]"))
    found = Gate(pack).evaluate({"pointer.sv": POINTER.replace("parameter", "localparam").encode()})
    assert found.verdict == "fail" and "needs a parameter `DEPTH`" in found.feedback


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("parameters: [{DEPTH: 8}, {DEPHT: 5}]", 'no parameter "DEPHT". Did you mean "DEPTH"'),
        ("checks: [{lint: {parameters: {CYCLES: 1}}}]", 'no parameter "CYCLES"'),
        ("parameters: {DEPTH: [8, 5]}", "list the sets"),
        ("parameters: [DEPTH=8, DEPTH=5]", "given twice"),
        ("parameters: [{DEPTH:8}]", "has no value"),
        ("parameters: {DEPTH: 0x10}", "write a Verilog constant"),
        ("parameters: {DEPTH: eight}", "declares no `eight`"),
        ("parameters: {T: logic [7:0]}", "brackets in quotes"),
    ],
)
def test_mistakes_are_named(harness, keys, message):
    with pytest.raises(InputError, match=message):
        gatewright.check(harness(keys))


@pytest.mark.parametrize("default", ["", pytest.param(" = logic [3:0]", marks=pytest.mark.slow), " = `NIBBLE"])
def test_type_parameters(harness, default):
    design = f"""`define NIBBLE logic [3:0]
    module pointer #(parameter type T{default})(input T a, output T y); assign y = {{}}; endmodule"""
    bench = f"""module tb #(parameter type T{default}); T a = '1, y; pointer #(.T(T)) dut(.*);
    initial begin #1 if (y !== a) $fatal(1, "wrong"); $display("PASS"); end endmodule"""
    keys = "parameters: [{T: 'logic [3:0]'}, {T: int}]\nchecks: [simulate: tb.sv, {lint: {allow: all}}]"
    wrong = gatewright.check(harness(keys, design.format("a[3:0]"), tb=bench))
    assert (wrong.verdict, wrong.checks[0].parameters) == ("fail", (("T", "int"),))
    assert gatewright.check(harness(keys, design.format("a"), tb=bench)).verdict == "pass"


def test_the_predicate_holds_for_each_set_s_metrics(harness):
    keys = "parameters: [{DEPTH: 4}, {DEPTH: 16}]\nchecks: [synthesize]\naccept: synthesize.flops "
    verdicts = [gatewright.check(harness(keys + bound, RIGHT)).verdict for bound in ("<= 2", ">= 4", ">= 2")]
    assert verdicts == ["fail", "fail", "pass"]


def test_repair_mends_the_set_that_a_hidden_check_fails(harness):
    keys = "checks: [simulate: tb.sv]\nhidden:\n  - equivalent: golden.sv\n    parameters: {DEPTH: 5}\ndisclose: 2"
    result = gatewright.run(harness(keys, golden=RIGHT), agent="repair")
    assert (result.status, result.disclosed >= 1) == ("accepted", True)


def test_repair_meets_every_set(harness):
    result = gatewright.run(harness(f"{SETS}\nchecks: [simulate: tb.sv]"), agent="repair")
    assert result.status == "accepted" and "DEPTH" in result.diff.split("\n+  always")[1]


def test_a_command_that_sets_its_own_value_is_an_error(harness):
    check = COMMAND.replace("-g2012", "-g2012 -Ptb.DEPTH=4")
    found = gatewright.check(harness(f"parameters: {{DEPTH: 5}}\nchecks:\n  - {check}"))
    assert found.verdict == "error" and "the command sets it to 4" in found.feedback


def test_a_test_is_run_again_only_with_its_own_sets(harness, project):
    project({"wrap.csv": "rst,q\n1,x\n0,0\n0,1\n0,2\n0,0\n"})
    checks = "  - vectors: wrap.csv\n    parameters: {DEPTH: 3}\n  - simulate: tb.sv\n  - holdout: powerup"
    found = gatewright.check(harness(f"checks:\n{checks}", RIGHT))
    assert (found.verdict, found.checks[-1].scope.parameters) == ("pass", ((("DEPTH", "3"),), ())), found.feedback
