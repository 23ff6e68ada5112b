import pytest

import gatewright
from tests.support import Scripted

WRAPS = """module wraps #(LAST = 5)(input clk, rst, output reg [2:0] n);
  always @(posedge clk) n <= rst || n == 6 ? 0 : n + 1;
`ifdef FORMAL
  reg warm = 0; always @(posedge clk) warm <= 1;
  wire armed = warm;
  default clocking @(posedge clk); endclocking
  default disable iff (rst);
  property bounded; n <= LAST; endproperty
  assert property (bounded);
  always @(posedge clk) if (armed) assert (n <= 5);
`endif
endmodule
"""
UNGUARDED = WRAPS.replace("`ifdef FORMAL", "").replace("`endif", "")


def harness(project, design, files=(), check="{}"):
    text = f"---\nedit: wraps.sv\ntop: wraps\nchecks: [prove: {check}]\nhidden: []\n---\n"
    return project({"harness.md": text, "wraps.sv": design, **dict(files)})


def test_each_failure_is_named_and_has_its_waveform(project):
    design = WRAPS.replace("`endif", "cover property (n == 2); cover property (n == 7); `endif")
    (finding,) = gatewright.check(harness(project, design)).checks
    assert finding.verdict == "fail"
    assert "wraps.sv:9 fails" in finding.feedback and "wraps.sv:10 fails" in finding.feedback
    assert "2 refuted, 1 covered, 1 unreachable." in finding.feedback
    assert set(finding.artifacts) == {"counterexample.vcd", "counterexample_2.vcd", "cover_1.vcd"}
    assert ["7", "0", "6", "<"] in [line.split() for line in finding.feedback.splitlines()]


@pytest.mark.parametrize(
    ("start", "old", "new", "said"),
    [
        (UNGUARDED, "LAST = 5", "LAST = 6", "removed or changed"),
        (UNGUARDED, "n <= LAST", "n <= 6", "removed or changed"),
        (UNGUARDED, "iff (rst)", "iff (rst || n > 5)", "removed or changed"),
        (UNGUARDED, "if (armed)", "if (armed && n < 6)", "removed or changed"),
        (UNGUARDED, "assert property (bounded);", "if (0) assert property (bounded);", "removed or changed"),
        (UNGUARDED, "armed = warm", "armed = warm && n < 6", "`armed` feeds an assertion"),
        (UNGUARDED, "warm <= 1", "warm <= 0", "`warm` feeds an assertion"),
        (WRAPS, "endproperty", "endproperty wire spare;", "depends on `FORMAL`"),
        (WRAPS, "n == 6", "n == `ifdef FORMAL 5 `else 6 `endif", "depends on `FORMAL`"),
    ],
    ids=[
        "parameter",
        "property",
        "default",
        "guard",
        "generate",
        "helper",
        "its register",
        "formal code",
        "another design",
    ],
)
def test_an_edit_does_not_escape_an_assertion(project, start, old, new, said):
    agent = Scripted({"wraps.sv": start.replace(old, new)}, {"wraps.sv": start.replace("n == 6", "n == 5")})
    result = gatewright.run(harness(project, start), agent=agent)
    assert (result.status, result.iterations) == ("accepted", 2)
    assert said in agent.turns[1].feedback


@pytest.mark.parametrize(
    "rules",
    [
        "module rules #(type T = logic)(input clk, rst, input T n); {} endmodule bind wraps rules #(.T(count)) own(.*);",
        "checker rules(clk, rst, n); {} endchecker bind wraps rules own(clk, rst, n);",
    ],
    ids=["a type parameter", "a checker"],
)
def test_bind_takes(project, rules):
    design = WRAPS[: WRAPS.index("`ifdef")] + "typedef logic [2:0] count; endmodule"
    for last, verdict in ((6, "pass"), (5, "fail")):
        files = {"rules.sv": rules.format(f"assert property (@(posedge clk) disable iff (rst) n <= {last});")}
        (finding,) = gatewright.check(harness(project, design, files, "rules.sv")).checks
        assert (finding.verdict, finding.unbuilt) == (verdict, False), finding.feedback


def test_assertions_apply_at_power_up(project):
    design = WRAPS.replace("n == 6", "n == 5").replace("if (armed) ", "")
    (finding,) = gatewright.check(harness(project, design)).checks
    assert (finding.verdict, "at power-up" in finding.feedback) == ("fail", True)


@pytest.mark.parametrize("start", ["", "module wraps(input clk, rst, output reg [2:0] n); endmodule"])
def test_an_agent_may_write_the_design_for_given_assertions(project, start):
    rule = "assert property (@(posedge clk) disable iff (rst) n <= 5);"
    files = {"rules.sv": f"module rules(input clk, rst, input [2:0] n); {rule} endmodule"}
    design = WRAPS[: WRAPS.index("`ifdef")] + "endmodule"
    agent = Scripted({"wraps.sv": design}, {"wraps.sv": design.replace("n == 6", "n == 5")})
    result = gatewright.run(harness(project, start, files, "rules.sv"), agent=agent)
    assert (result.status, result.iterations) == ("accepted", 2)
    assert "rules.sv:1 fails" in agent.turns[1].feedback
