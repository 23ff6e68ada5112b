import shutil
from pathlib import Path

import pytest

import gatewright
from tests.support import BROKEN, COUNTER, MODEL, Scripted


def checked(project, check, files, design=COUNTER):
    harness = f"---\nedit: rtl/counter.sv\nchecks:\n  - {check}\nhidden: []\n---\n"
    return gatewright.check(project({"harness.md": harness, "rtl/counter.sv": design, **files})).checks[0]


def test_equivalent_proves_or_gives_a_waveform_and_a_test(project):
    assert checked(project, "equivalent: model.sv", {"model.sv": MODEL}).verdict == "pass"
    finding = checked(project, "equivalent: model.sv", {}, BROKEN)
    assert finding.verdict == "fail"
    assert "first at cycle 2 on `q`" in finding.feedback
    assert set(finding.artifacts) == {"counterexample.vcd", "counterexample.sv"}
    rerun = {"again.sv": finding.artifacts["counterexample.sv"]}
    assert checked(project, "simulate: again.sv", rerun, BROKEN).verdict == "fail"
    assert checked(project, "simulate: again.sv", rerun).verdict == "pass"


def test_equivalent_takes_assumptions(project):
    assert checked(project, "equivalent: model.sv\n    assume: '!en'", {"model.sv": MODEL}, BROKEN).verdict == "pass"


def test_a_reference_shares_the_designs_package(project):
    package = "package sizes; localparam STEP = 1; endpackage\n"
    files = {"rtl/sizes.sv": package, "model.sv": MODEL.replace("+ 1", "+ sizes::STEP")}
    design = COUNTER.replace("+ 1", "+ sizes::STEP")
    assert checked(project, "equivalent: model.sv\nsources: rtl/sizes.sv", files, design).verdict == "pass"


def test_a_design_that_does_not_compile_fails_and_a_reference_that_does_not_is_an_error(project):
    assert checked(project, "equivalent: model.sv", {"model.sv": MODEL}, COUNTER.replace("(en)", "(on)")).unbuilt
    assert checked(project, "equivalent: model.sv", {"model.sv": MODEL.replace("(en)", "(on)")}).verdict == "error"


def test_the_hidden_check_catches_what_a_weak_testbench_passes(project):
    example = Path(__file__).parents[2] / "examples" / "weak_testbench"
    shutil.copytree(example, ".", dirs_exist_ok=True)
    agent = Scripted(*({"rtl/saturating_counter.sv": each.read_text()} for each in sorted(example.glob("proposals/*"))))
    result = gatewright.run(Path("harness.md"), agent=agent)
    assert (result.status, result.hidden, result.disclosed, result.iterations) == ("accepted", "pass", 1, 2)
    assert "disclosed_1: fail" in agent.turns[1].feedback
    assert "simulate: fail" not in agent.turns[1].feedback
    assert "moved" not in agent.turns[1].feedback


def proved(project, body, design=COUNTER):
    properties = f"module rules(input clk, rst, en, input [3:0] q);\n{body}\nendmodule\n"
    return checked(project, "prove: rules.sv", {"rules.sv": properties}, design)


def always(text):
    return f"assert property (@(posedge clk) disable iff (rst) {text});"


HOLDS = {
    "implication and $past": always("en |=> q == 4'($past(q) + 1)"),
    "$stable": always("!en |=> $stable(q)"),
    "repetition": always("q == 0 ##0 en [*3] |=> q == 3"),
    "a window": always("en [*2] |-> ##[0:1] $rose(q[0]) || $fell(q[0])"),
    "not": always("not (q == 1 ##1 q == 3)"),
    "throughout": always("q == 2 ##0 (!en throughout 1 [*3]) |=> q == 2"),
    "$past of two cycles": always("en [*2] |=> q - $past(q, 2) == 4'd2"),
    "defaults and names": """default clocking @(posedge clk); endclocking default disable iff (rst);
        sequence at(n); q == n && en; endsequence property steps(a, b); at(a) |=> q == b; endproperty
        assert property (steps(4, 5));""",
    "an assumption": "assume property (@(posedge clk) q == 9 |-> !en);" + always("q <= 9"),
    "immediate": "always @(posedge clk) if (!$past(rst) && !$past(en)) assert (q == $past(q));",
    "bit counts": always("q == 4 |-> $onehot(q) && $onehot0(q) && !$isunknown(q) && $countones(q) == 1"),
    "in a generate loop": f"for (genvar i = 0; i < 3; i++) begin {always('q == i && en |=> q == i + 1')} end",
}


@pytest.mark.parametrize("name", HOLDS)
def test_a_true_property_is_proved(project, name):
    finding = proved(project, HOLDS[name])
    assert (finding.verdict, finding.feedback) == ("pass", "1 proved.")


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        (always("q <= 9"), 24),
        (always("en |=> ##[1:2] q != 0 && !en"), 10),
        (always("not (q == 1 ##1 q == 2)"), 8),
        ("always @* if (!rst) assert (q != 2);", 6),
    ],
)
def test_a_false_property_is_refuted_by_a_shortest_trace(project, body, steps):
    finding = proved(project, body)
    assert (finding.verdict, finding.metrics["depth"]) == ("fail", steps)
    assert "rules.sv:2" in finding.feedback


@pytest.mark.parametrize(
    "body",
    [
        always("q == 3 && q == 4 |=> q == 7"),
        "assume property (@(posedge clk) !en);" + always("en |=> q == 7"),
        "always @* assume (0);" + always("q == 7"),
    ],
)
def test_a_vacuous_proof_is_no_pass(project, body):
    finding = proved(project, body)
    assert finding.verdict == "fail"
    assert "vacuous" in finding.feedback


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("accept_on (en) q == 1", "`accept_on`"),
        ("en |-> $time > 0", "`$time`"),
    ],
)
def test_an_unsupported_construct_is_named(project, text, named):
    finding = proved(project, always(text))
    assert finding.verdict == "unknown"
    assert "rules.sv:2 is undecided. `prove` does not support" in finding.feedback
    assert named in finding.feedback


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("function f(input [3:0] n); assert (n != 2); f = 1; endfunction wire w = f(q);", "in a function"),
        ("task t; assert (q != 2); endtask always @(posedge clk) t;", "in a task"),
        ("(* allseq *) reg [3:0] n;", "`allseq`"),
        ("wire [3:0] n; always @* assert (n !== 4'd2);", "bits that nothing drives"),
    ],
)
def test_no_assertion_is_dropped_or_narrowed_in_silence(project, body, named):
    finding = proved(project, body + always("en |=> q == 4'($past(q) + 1)"))
    assert (finding.verdict, named in finding.feedback) == ("error" if "drives" in named else "unknown", True), (
        finding.feedback
    )


@pytest.mark.parametrize(
    "body",
    [
        "if (1) begin : g default disable iff (1); end assert property (@(posedge clk) rst || q != 2);",
        "property low(logic [1:0] n); @(posedge clk) q == 4 |-> n == q; endproperty assert property (low(q));",
    ],
    ids=["a default stays in its scope", "an argument takes its type"],
)
def test_scopes_and_types_hold(project, body):
    assert "rules.sv:2" in (finding := proved(project, body)).feedback and finding.verdict == "fail"


@pytest.mark.parametrize(
    "rules",
    [
        "module rules #(STEP = 1)(input clk, rst, en, input [3:0] q); {} endmodule",
        "module rules #(STEP = 1)(input clk, rst, en); wire [3:0] q; counter #(STEP) dut(.*); {} endmodule",
    ],
)
def test_properties_get_the_harness_s_parameters(project, rules):
    design = COUNTER.replace("counter(", "counter #(STEP = 1)(").replace("+ 1", "+ STEP")
    for step, verdict in (("STEP", "pass"), ("1", "fail")):
        files = {"rules.sv": rules.format(always(f"q == 0 && en |=> q == {step}"))}
        assert checked(project, "prove: rules.sv\nparameters: {STEP: 3}", files, design).verdict == verdict


def test_a_wrapper_that_keeps_another_parameter_is_an_error(project):
    design = COUNTER.replace("counter(", "counter #(STEP = 1)(")
    rules = f"module rules(input clk, rst, en); wire [3:0] q; counter #(1) dut(.*); {always('en |-> q < 16')} endmodule"
    finding = checked(project, "prove: rules.sv\nparameters: {STEP: 3}", {"rules.sv": rules}, design)
    assert (finding.verdict, "sets `STEP` to 3, but `dut` has 1" in finding.feedback) == ("error", True)


@pytest.mark.parametrize(
    "properties",
    [
        f"module rules(input clk, rst, en, input [3:0] q); {always('en |=> q > $past(q) || !q')} endmodule\n"
        "bind counter rules bound_rules(.*);",
        f"module wrapper(input clk, rst, en); wire [3:0] q; counter dut(.*); {always('en |=> q > $past(q) || !q')} endmodule",
    ],
)
def test_properties_may_be_bound_or_wrap_the_design(project, properties):
    assert checked(project, "prove: rules.sv", {"rules.sv": properties}).verdict == "pass"
    assert checked(project, "prove: rules.sv", {}, BROKEN).verdict == "fail"


def test_an_agent_cannot_drop_or_assume_away_the_designs_own_assertions(project):
    rule = f"`ifdef FORMAL\n{always('q == 0 && en |=> q == 1')}\n`endif\nendmodule"
    start, right = (each.replace("endmodule", rule) for each in (BROKEN, COUNTER))
    dropped = BROKEN.replace("endmodule", f"{always('1')} endmodule")
    assuming = start.replace("endmodule", "always @* assume (q != 15); endmodule")
    harness = project({"harness.md": "---\nedit: rtl/counter.sv\nchecks: [prove: {}]\n---\n", "rtl/counter.sv": start})
    agent = Scripted(dropped, assuming, right)
    result = gatewright.run(harness, agent=agent)
    assert (result.status, result.iterations) == ("accepted", 3)
    assert "removed or changed" in agent.turns[1].feedback
    assert "a new assumption" in agent.turns[2].feedback
