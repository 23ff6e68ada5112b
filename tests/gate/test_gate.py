import pytest

import gatewright
from gatewright.gate import Gate
from tests.support import BROKEN, COUNTER, VECTORS, Scripted, counter_project

LATCH = "module counter(input en, d, output reg q);\n  always @* if (en) q = d;\nendmodule\n"


def harness(project, checks, design=COUNTER, more=""):
    text = f"---\nedit: rtl/counter.sv\nchecks: {checks}\nhidden: []\n{more}\n---\n"
    return project(counter_project(design) | {"harness.md": text, "t.csv": VECTORS})


def test_lint(project):
    assert gatewright.check(harness(project, "[lint]")).verdict == "pass"
    evidence = gatewright.check(harness(project, "[lint]", LATCH))
    assert evidence.checks[0].metrics == {"errors": 0, "warnings": 1}
    assert "rtl/counter.sv:2: Latch inferred" in evidence.feedback
    assert gatewright.check(harness(project, "[{lint: {allow: LATCH}}]", LATCH)).verdict == "pass"


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("always @* case (s) 0: q = a; 1: q = b; endcase", "[LATCH]"),
        ("always @* begin q = 0; case (s) 0: q = a; 1: q = b; endcase end", ""),
        ("always @* unique case (s) 0: q = a; 1: q = b; endcase", ""),
        ("always @* case (s) 0, 2: q = a; 1, 3: q = b; endcase", ""),
        ("always @(posedge a) case (s) 0: q <= 0; 1: q <= b; endcase", ""),
        ("wire w; assign w = a; assign w = b; assign q = w;", "[MULTIDRIVEN]"),
        ("wire w; assign w = s[0] ? a : 1'bz; assign w = s[1] ? b : 1'bz; assign q = w;", ""),
        ("wire [1:0] w; assign w[0] = a; assign w[1] = b; assign q = ^w;", ""),
    ],
)
def test_lint_finds_a_latch_in_a_case_and_a_second_driver(project, body, fault):
    design = f"module counter(input [1:0] s, input a, b, output logic q);\n{body}\nendmodule\n"
    evidence = gatewright.check(harness(project, "[lint]", design))
    assert (evidence.verdict, fault in evidence.feedback) == ("fail" if fault else "pass", True), evidence.feedback


def test_the_users_waivers_count_and_an_agents_do_not(project):
    waived = "/* verilator lint_off LATCH */\n" + LATCH
    assert gatewright.check(harness(project, "[lint]", waived)).verdict == "pass"
    path = harness(project, "[lint]", LATCH)
    assert Gate(gatewright.compile_harness(path)).evaluate({"rtl/counter.sv": waived.encode()}).verdict == "fail"
    agent = Scripted(waived)
    assert gatewright.run(path, agent=agent).status == "exhausted"
    assert "It adds `lint_off LATCH`" in agent.turns[1].feedback


def test_the_predicate_decides(project):
    checks = "[lint, vectors: t.csv]"
    assert gatewright.check(harness(project, checks, BROKEN)).verdict == "fail"
    assert gatewright.check(harness(project, checks, BROKEN, "accept: lint or vectors")).verdict == "pass"
    assert gatewright.check(harness(project, checks, BROKEN, "accept: vectors.mismatches <= 4")).verdict == "pass"
    evidence = gatewright.check(harness(project, checks, BROKEN, "accept: vectors.mismatches < 4"))
    assert evidence.feedback.endswith("`vectors.mismatches < 4` does not hold: vectors.mismatches is 4.")


def test_no_predicate_accepts_a_design_that_does_not_compile(project):
    assert gatewright.check(harness(project, "[lint]", "module counter(", "accept: not lint")).verdict == "fail"


def test_a_dear_check_is_not_run_after_a_cheap_one_fails(project):
    evidence = gatewright.check(harness(project, "[command: 'true', vectors: t.csv]", BROKEN))
    assert [(each.name, each.skipped) for each in evidence.checks] == [("vectors", False), ("command", True)]


def test_evidence_is_cached_by_content(project):
    checks = "[command: 'date +%N; false']"
    first = gatewright.check(harness(project, checks)).feedback
    assert gatewright.check(harness(project, checks)).feedback == first
    assert gatewright.check(harness(project, checks, BROKEN)).feedback != first
