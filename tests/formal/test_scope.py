"""Which files, parameters and lines a verdict is about."""

import subprocess
from pathlib import Path

import pytest

import gatewright
from gatewright import InputError
from gatewright.gate import Gate

TOP = "module top(input [3:0] a, output [3:0] y); step u(a, y); endmodule\n"
STEP = "module step(input [3:0] a, output [3:0] y); assign y = a + {}; endmodule\n"
TIMER = """module timer #(parameter LIMIT = 4, parameter W = $clog2(LIMIT + 1))(input clk, rst, output done);
  reg [W-1:0] n;
  assign done = n == LIMIT;
  always @(posedge clk) if (rst) n <= 0; else if (!done) n <= n + 1'b1;
endmodule
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    subprocess.run(["git", "init", "-q"], check=True)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("top", "step"),
    [
        ("old/top.v", "old/step.v"),
        ("old/top.v", "old/parts/step.v"),
        ("old/rtl/top.v", "old/lib/step.v"),
        ("../export/rtl/top.v", "../export/lib/step.v"),
    ],
)
def test_a_reference_that_git_does_not_list_has_its_own_submodules(top, step):
    harness = f"---\ntop: top\nedit: [rtl/, lib/]\nchecks:\n  - equivalent: {top}\n---\nGoal.\n"
    write({".gitignore": "old/\n", "rtl/top.v": TOP, "lib/step.v": STEP.format(2), top: TOP, step: STEP.format(1)})
    write({"harness.md": harness})
    assert gatewright.equiv(top, "rtl/top.v").verdict == "different"
    assert gatewright.check("harness.md").verdict == "fail"


def test_a_file_that_both_sides_take_is_in_the_scope():
    write({"rtl/top.v": TOP, "rtl/step.v": STEP.format(1), "old/top.v": TOP.replace("(a, y)", "(.*)")})
    found = gatewright.equiv("old/top.v", "rtl/top.v")
    assert (found.verdict, found.scope.shared) == ("equivalent", ("rtl/step.v",))


def test_only_a_parameter_is_overridden():
    text = "module m {}(input [3:0] a, output [3:0] y); {} assign y = a + K; endmodule\n"
    write({"a.v": text.format("#(parameter K = 1)", ""), "b.v": text.format("#(parameter J = 0)", "parameter K = 1;")})
    assert gatewright.equiv("a.v", "b.v", parameters={"K": "3"}).verdict == "different"


def test_the_parameters_of_a_file_list_count_unless_others_are_given():
    text = "module m #(parameter N = 2)(input [7:0] a, output y); assign y = a[{}]; endmodule\n"
    write({"a.v": text.format("N"), "b.v": text.format("2"), "a.f": "-GN=5\na.v\n", "b.f": "-GN=5\nb.v\n"})
    assert gatewright.equiv("a.f", "b.f").verdict == "different"
    assert gatewright.equiv("a.f", "b.f", parameters={"N": "2"}).feedback.endswith("Scope: parameters (N=2).")


def test_an_error_in_a_header_is_placed_there():
    write({"a.v": 'module m(output y);\n`include "k.vh"\nendmodule\n', "k.vh": "\n\nassign y = missing;\n"})
    with pytest.raises(InputError, match=r"k\.vh:3"):
        gatewright.equiv("a.v", "a.v")


def test_changed_lines_that_no_proof_elaborated_are_named():
    text = """module m #(parameter FAST = 0)(input a, output y);
  if (FAST) begin
    assign y = {0};
  end else begin
    assign y = {0} | a;
  end
`ifdef FPGA
  wire w = {0};
`endif
endmodule
module spare(input a, output y); assign y = {0}; endmodule
"""
    write({"a.v": text.format("a"), "b.v": text.format("1'b0")})
    found = gatewright.equiv("a.v", "b.v", top="m")
    assert (found.verdict, found.scope.not_elaborated) == ("equivalent", ("b.v:3", "b.v:8", "b.v:11"))


def judged(edit, keys="", top="timer", more=None):
    files = "[golden/timer.v, golden/wrap.v]" if top == "wrap" else "golden/timer.v"
    write({"rtl/timer.v": TIMER, "golden/timer.v": TIMER, **(more or {})})
    write({"harness.md": f"---\ntop: {top}\nedit: [rtl/]\n{keys}checks:\n  - equivalent: {files}\n---\nGoal.\n"})
    pack = gatewright.compile_harness("harness.md")
    return Gate(pack).evaluate(pack.start | {"rtl/timer.v": TIMER.replace("n == LIMIT", edit).encode()}).checks[0]


def test_a_change_is_proved_for_neighbouring_values():
    found = judged("!(n != LIMIT)")
    assert found.verdict == "pass"
    assert [dict(values)["LIMIT"] for values in found.scope.parameters] == ["4", "3", "5", "8"]
    found = judged("n[W-1]")
    assert (found.verdict, "(LIMIT=3)" in found.feedback) == ("fail", True)
    assert judged("n[W-1]", "parameters: {LIMIT: 4}\n").verdict == "pass"


def test_a_change_is_proved_for_the_values_that_the_repository_uses():
    user = "module soc(input clk, rst, output y); localparam N = 10; timer #(.LIMIT(2 * N)) t(clk, rst, y); endmodule\n"
    found = judged("n == LIMIT % 16", more={"soc/soc.v": user})
    assert (found.verdict, "(LIMIT=20), which the project uses" in found.feedback) == ("fail", True)


def test_a_changed_submodule_is_proved_for_other_values_too():
    wrap = "module wrap(input clk, rst, output y); timer #(8) t(clk, rst, y); endmodule\n"
    found = judged("n[W-1]", top="wrap", more={"rtl/wrap.v": wrap, "golden/wrap.v": wrap})
    assert (found.verdict, "`timer` with (LIMIT=7)" in found.feedback) == ("fail", True)


def test_clocks_and_resets_that_contradict_the_design_are_refused():
    write({"a.v": "module m(input tick, en, clear, output reg q); always @(posedge tick, posedge clear) q <= clear ? 0 : en; endmodule\n"})  # fmt: skip
    with pytest.raises(InputError, match="`en` clocks nothing, and `tick` does"):
        gatewright.equiv("a.v", "a.v", clocks=["en"])
    with pytest.raises(InputError, match="active high"):
        gatewright.equiv("a.v", "a.v", resets=["~clear"])
