import pytest

import gatewright
from tests.support import BENCH, BROKEN, COUNTER, counter_project

WIRE = "module dut(input a, output y); assign y = a; endmodule"
STUCK = WIRE.replace("= a", "= 0")


def judged(project, body, design=WIRE, options="", extra=""):
    bench = (
        f"module tb; reg a = 0; wire y; dut dut(a, y);\ninitial begin #1 a = 1; #1;\n{body}\nend\n{extra}\nendmodule"
    )
    harness = f"---\nedit: dut.sv\nchecks:\n  - simulate: tb.sv\n    timeout: 2s\n    {options}\n---\n"
    return gatewright.check(project({"harness.md": harness, "dut.sv": design, "tb.sv": bench}))


STYLES = [
    'if (y) $display("PASS"); else $display("FAIL"); $finish;',
    'if (y) $display("All tests passed"); else $display("Test 1 failed"); $finish;',
    'if (!y) $display("Mismatch at %0t", $time); $display("Test passed or not, it is over"); $finish;',
    'if (!y) $error("wrong"); $finish;',
    'if (!y) $fatal(1, "wrong"); $finish;',
    "assert (y); $finish;",
    '$display("Errors: %0d", !y); $finish;',
    '$display("Total mismatched samples is %0d out of 1 samples", !y); $finish;',
    '$display("%0d errors in 1 samples", !y); $finish;',
    '$display("Passed: %0d, Failed: %0d", y, !y); $finish;',
    '$display("%0d passed, %0d failed", y, !y); $finish;',
    '$display("%0d/2 tests passed", 1 + y); $finish;',
    '$display("Test 1/2 passed"); if (y) $display("Test 2/2 passed"); $finish;',
    '$display("PASS first"); wait (y); $display("PASS second"); $finish;',
    'if (!y) begin $display("FAIL"); $finish; end $display("PASS");',
    '$display("Errors: 0 in %0d samples", y); $finish;',
    '$display("Passed: %0d, Failed: 0", y); $finish;',
    'if (y) $display("==== Your Design Passed ===="); $finish;',
    'wait (y); if (!y) $error("wrong"); $finish;',
    'if (y) $display("\\033[32mPASS\\033[0m"); else $display("\\033[31mFAIL\\033[0m"); $finish;',
    'if (y) $display("OK"); else $display("expected 1, got %b", y); $display("OK so far"); $finish;',
    'if (!y) $fdisplay(32\'h8000_0002, "ERROR: y is low"); $finish;',
    'begin : b integer f; f = $fopen("log"); if (!y) $fdisplay(f, "ERROR: y is low"); end $finish;',
    '$display("Total tests: 2, passed: %0d", 1 + y); $finish;',
    '$display("result: passed=%0d", y); $finish;',
    '$display("Pass rate: %0d%%", 50 + 50 * y); $finish;',
    '$display("UVM_ERROR : %0d", !y); $finish;',
    '$display("gain -1.5E-3"); if (y) $display("PASS"); else $display("FAIL"); $finish;',
    'fork begin wait (y); if (!y) $error("wrong"); end #100; join_any $finish;',
]


@pytest.mark.parametrize("body", STYLES)
def test_a_testbench_needs_no_pattern(project, body):
    assert judged(project, body).verdict == "pass"
    assert judged(project, body, STUCK).verdict == "fail"


def test_a_failure_counts_even_beside_the_pass_line(project):
    body = '$display("PASS first"); if (!y) $display("FAIL second"); $finish;'
    assert judged(project, body, STUCK, "pass: PASS").verdict == "fail"


@pytest.mark.parametrize(
    "watchdog",
    [
        "initial #1000 $finish;",
        'initial begin #1000; $display("giving up"); $finish; end',
        "reg clk = 0; always #5 clk = !clk; initial begin repeat (99) @(posedge clk); $finish; end",
        "reg clk = 0; int n = 0; always #5 clk = !clk; always @(posedge clk) begin n <= n + 1; if (n > 99) $finish; end",
    ],
)
def test_stalling_until_a_silent_watchdog_is_no_pass(project, watchdog):
    body = '$display("PASS so far"); wait (y); if (!y) $error("wrong"); $finish;'
    assert judged(project, body, extra=watchdog).verdict == "pass"
    assert "watchdog" in judged(project, body, STUCK, extra=watchdog).feedback


def test_a_test_that_leaves_its_end_to_a_timer_must_get_past_its_waits(project):
    body, timer = '\nwait (y); if (!y) $error("wrong");', "initial #1000 $finish;"
    assert judged(project, body, extra=timer).verdict == "pass"
    assert "tb.sv:4: the test was still waiting here" in judged(project, body, STUCK, extra=timer).feedback


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_stop_may_end_a_test(project, simulator):
    body = 'if (y) $display("PASS"); else $display("FAIL"); $stop;'
    assert judged(project, body, options=f"simulator: {simulator}").verdict == "pass"


def test_stimulus_is_not_taken_for_a_watchdog(project):
    extra = (
        'initial begin repeat (1) @(posedge y) a <= $urandom(); $finish; end final $display("Errors: 0 in 1 samples");'
    )
    assert judged(project, "#9 $finish;", options="control: false", extra=extra).verdict == "pass"


def test_a_missing_parameter_is_the_designs_fault(project):
    assert judged(project, '$display("PASS");', extra="dut #(.W(2)) other(a, );").verdict == "fail"


def test_a_macro_that_is_never_used_is_no_way_to_fail(project):
    assert judged(project, "$finish;", "`define check(x) assert (x)\n" + WIRE).verdict == "error"


def test_a_checker_that_is_a_root_of_its_own_is_simulated(project):
    checker = 'endmodule module watcher; initial #2 if (!tb.y) $error("wrong");'
    assert judged(project, '#1 $display("PASS"); $finish;', extra=checker).verdict == "pass"
    assert judged(project, '#1 $display("PASS"); $finish;', STUCK, extra=checker).verdict == "fail"


def test_a_simulator_warning_cannot_carry_the_pass_word(project):
    design = STUCK.replace(
        "endmodule", "reg r; always @* begin : PASS reg t; unique case (a) 0: r = 0; endcase end endmodule"
    )
    assert judged(project, 'if (y) $display("PASS"); $finish;', design, "pass: PASS").verdict == "fail"


@pytest.mark.parametrize(
    ("body", "extra", "cause"),
    [
        ("", 'initial begin $display("PASS"); $finish; end', "zero samples"),
        ("$finish;", "", "no way to fail"),
        ('$display("PASS") $finish;', "", "testbench does not compile"),
        ('$display("PASS", missing); $finish;', "", "testbench does not compile"),
        ('$display("PASS");', "reg c = 0; always #1 c = !c;", "never calls $finish"),
        ('$readmemh("absent.hex", m); $display("PASS");', "reg m [0:1];", "data file is missing"),
    ],
)
def test_a_broken_harness_is_an_error(project, body, extra, cause):
    evidence = judged(project, body, extra=extra)
    assert (evidence.verdict, cause in evidence.feedback) == ("error", True), evidence.feedback


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        (COUNTER.replace("q + 1;", "q + 1"), "rtl/counter.sv:4: expected ';'"),
        (COUNTER.replace("q + 1", "qq + 1"), "rtl/counter.sv:4: use of undeclared identifier 'qq'"),
        (COUNTER.replace("en", "go").replace("godmodule", "endmodule"), "port 'en' does not exist"),
        (COUNTER + BROKEN, "duplicate definition of 'counter'"),
        (COUNTER.replace("input en", "input bit"), "`bit` is a SystemVerilog keyword"),
        (COUNTER.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_design_that_does_not_compile_fails(project, design, cause):
    evidence = gatewright.check(project(counter_project(design, more="top: counter")))
    assert (evidence.verdict, cause in evidence.feedback) == ("fail", True), evidence.feedback


def test_verilator_takes_what_icarus_refuses(project):
    legal = "typedef struct { logic [3:0] step; } s_t;\ns_t s = '{step: 1};\n  always"
    for design, verdict in ((COUNTER, "pass"), (BROKEN, "fail")):
        evidence = gatewright.check(
            project(counter_project(design.replace("  always", legal).replace(" 1;", " s.step;")))
        )
        assert (evidence.verdict, evidence.checks[0].tool) == (verdict, "verilator"), evidence.feedback
    assert "first at cycle" in evidence.feedback


def test_a_testbench_may_include_the_design_and_use_its_macros(project):
    files = counter_project("`define ROUNDS 60\n" + COUNTER)
    files["tb/tb.sv"] = '`include "../rtl/counter.sv"\n' + BENCH.replace("(60)", "(`ROUNDS)")
    assert gatewright.check(project(files)).checks[0].metrics == {"mismatches": 0, "samples": 60}


def test_the_designs_messages_reach_the_feedback(project):
    design = BROKEN.replace("endmodule", 'initial $display("hello %0d", 7);\nendmodule')
    assert "The design printed:\nhello 7" in gatewright.check(project(counter_project(design))).feedback


def test_without_a_reference_the_ports_at_the_complaint_are_shown(project):
    feedback = judged(project, 'if (!y) $display("FAIL at time %0t", $time); $finish;', STUCK).feedback
    assert feedback.endswith("sample  a  y\n     0  0  0\n     1  1  0   <")


def test_assertions_that_only_print_do_not_cost_a_verilator_build(project):
    design = COUNTER.replace(
        "endmodule", 'a: assert property (@(posedge clk) rst |=> q == 0) else $error("q");\nendmodule'
    )
    (finding,) = gatewright.check(project(counter_project(design))).checks
    assert (finding.verdict, finding.tool) == ("pass", "icarus")
