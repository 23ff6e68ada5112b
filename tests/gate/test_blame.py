"""An automatic check rejects what a change introduced, and nothing else."""

import pytest

import gatewright
from gatewright.gate import Gate

STAGE = """module top(input clk, rst, input [3:0] d, output reg [3:0] q);
  {more}
  always @(posedge clk) q <= {delay} rst ? 0 : {next};
endmodule
"""
BENCH = """module tb; reg clk = 0, rst = 1; reg [3:0] d = 0; wire [3:0] q; top dut(clk, rst, d, q); always #5 clk = ~clk;
  initial begin @(negedge clk) rst = 0; repeat (8) begin d = d + 1; @(negedge clk) if (q !== {want}) $fatal(1); end $finish; end
endmodule
"""
WEAK = "reg [3:0] never; reg [3:0] mask; always_comb if (never == 4'hf) mask = 1; else mask = 0;\n always @(posedge clk) never <= never;"


def stage(next="d", delay="", more=""):
    return STAGE.format(next=next, delay=delay, more=more)


def confirmed(project, start, change, want="d", hidden="", reference=""):
    harness = f"---\ntop: top\nedit: top.sv\nchecks: [simulate: tb.sv]\n{hidden}\n---\n"
    files = {"harness.md": harness, "top.sv": start, "tb.sv": BENCH.format(want=want)}
    gate = Gate(gatewright.compile_harness(project(files | ({"golden.v": reference} if reference else {}))))
    assert gate.evaluate({"top.sv": change.encode()}).verdict == "pass"
    return gate.confirm({"top.sv": change.encode()})


@pytest.mark.parametrize(
    ("change", "want", "fault"),
    [
        (stage("$realtime < 500 ? d : 0"), "d", "reads `$realtime`"),
        (stage('$test$plusargs("x") ? 0 : d'), "d", "reads `$test$plusargs`"),
        (stage(delay="#10"), "d - 1 && d > 1", "without delays such as `#10`"),
        (stage("late", more="wire [3:0] late; assign #9 late = d;"), "d - 1", "without delays such as `#9`"),
        (stage("copy", more="reg [3:0] copy; initial forever @(d) copy = d;"), "d", "cannot be synthesised"),
        (stage(delay="#1"), "d", ""),
        (stage(delay="#2"), "d", ""),
        (stage(more='always @(posedge clk) $display("%t", $time);'), "d", ""),
    ],
)
def test_a_change_must_be_hardware(project, change, want, fault):
    evidence = confirmed(project, stage("~d"), change, want)
    assert (evidence.verdict, fault in evidence.feedback) == ("fail" if fault else "pass", True), evidence.feedback


@pytest.mark.parametrize(
    ("body", "verdict"), [("assign y = !a;", "pass"), ("reg r; initial forever @(a) r = !a; assign y = r;", "fail")]
)
def test_a_changed_module_that_the_top_does_not_reach_must_be_hardware_too(project, body, verdict):
    other = "module other(input a, output y); {} endmodule\n"
    evidence = confirmed(project, stage() + other.format("assign y = a;"), stage() + other.format(body))
    assert (evidence.verdict, "cannot be synthesised" in evidence.feedback) == (verdict, verdict == "fail")


def test_what_the_start_already_read_is_not_the_changes_fault(project):
    stamp = "time last; always @(posedge clk) last <= $time;"
    assert confirmed(project, stage("~d", more=stamp), stage(more=stamp)).verdict == "pass"


def test_the_users_own_design_is_not_rewritten_to_make_it_hardware(project):
    confirmed(project, stage("$time < 500 ? d : 0"), stage())
    result = gatewright.run("harness.md")
    assert (result.status, result.iterations) == ("rejected", 0)


def test_a_power_up_weakness_counts_only_if_the_change_brought_it(project):
    weak = stage("d ^ mask", more=WEAK)
    evidence = confirmed(project, stage("~d ^ mask", more=WEAK), weak)
    assert evidence.verdict == "pass"
    assert "had this weakness at the start" in next(c.feedback for c in evidence.checks if c.name == "random_powerup")
    assert "random_powerup: fail" in confirmed(project, stage("~d"), weak).feedback
    assert (
        confirmed(project, stage("~d"), weak, hidden="hidden: [equivalent: golden.v]", reference=weak).verdict == "pass"
    )


def test_a_proof_does_not_excuse_source_that_synthesis_reads_differently(project):
    change = stage("\n`ifdef SYNTHESIS\n0\n`else\nd\n`endif\n")
    evidence = confirmed(project, stage("~d"), change, hidden="hidden: [equivalent: golden.v]", reference=stage())
    assert "synthesised_netlist: fail" in evidence.feedback


def test_an_asynchronous_load_that_the_testbench_races_is_no_fault_of_the_netlist(project):
    design = """module top(input clk, load, input [3:0] d, output reg [7:0] q);
      always @(posedge clk or posedge load) if (load) q <= {{4{d[3]}}, d}; else q <= q << 1; endmodule"""
    bench = """module tb; reg clk = 0, load = 0; reg [3:0] d = 0; wire [7:0] q; top dut(clk, load, d, q);
      initial begin repeat (5) begin #5 d = d + 1; load = 1; #5 load = 0; #5 clk = 1; #5 clk = 0; if (q !== 2 * d) $fatal(1); end
      $finish; end endmodule"""
    harness = "---\ntop: top\nedit: top.sv\nchecks: [simulate: tb.sv]\n---\n"
    result = gatewright.run(project({"harness.md": harness, "top.sv": design, "tb.sv": bench}))
    assert (result.status, result.iterations) == ("accepted", 0)


@pytest.mark.parametrize(
    ("body", "is_latch"),
    [
        ("always_comb priority case (s) 0: if (a) q = b; 1: q = a; endcase", True),
        ("always_comb unique case (s) 0: q = b; 1: ; 2: q = a; endcase", True),
        ("always @* casez (s) 2'b1?: q = a; 2'b01: q = b; endcase", True),
        ("always @* for (int i = 0; i < 2; i++) if (s[i]) q = a;", True),
        ("logic t; always @* if (a) t = b; assign q = t;", True),
        ("sub u(a, b, q); endmodule module sub(input g, d, output reg held); always @* if (g) held = d;", True),
        ("if (1) begin : g logic [1:0] t; always @* if (a) t[0] = b; always @* t[1] = a; assign q = ^t; end", True),
        ("struct packed {logic u, v;} t; always_comb begin t.v = a; if (a) t.u = b; end assign q = ^t;", True),
        ("logic t [2]; always @* t[s[0]] = a; assign q = t[s[1]];", True),
        ("always @* if (s == 0) q = a; else if (s != 0) q = b;", False),
        ("always @* if (s < 2) q = a; else if (s >= 2) q = b;", False),
        ("always_comb unique if (s[0]) q = a; else if (s[1]) q = b;", False),
        ("logic t; always @* begin q = 0; if (s[0]) begin t = a & b; q = t ^ s[1]; end end", False),
        ("integer i; always @* begin q = 0; if (a) for (i = 0; i < 2; i = i + 1) q = q ^ s[i]; end", False),
        ("always @* casez (s) 2'b1?: q = a; 2'b0?: q = b; endcase", False),
        ("logic [3:0] t; always_comb t[s] = a; assign q = ^t;", True),
        ("logic [3:0] t; always_comb begin t = 0; t[s] = a; end assign q = t[1];", False),
        ("always_latch if (a) q = b;", False),
    ],
)
def test_lint_reports_the_latches_that_synthesis_infers(project, body, is_latch):
    design = f"module top(input [1:0] s, input a, b, output logic q);\n{body}\nendmodule\n"
    evidence = gatewright.check(
        project({"harness.md": "---\ntop: top\nedit: top.sv\nchecks: [lint]\n---\n", "top.sv": design})
    )
    assert (evidence.verdict, "[LATCH]" in evidence.feedback) == ("fail" if is_latch else "pass", is_latch), (
        evidence.feedback
    )


def test_a_race_between_a_latchs_enable_and_its_data_is_no_difference(project):
    latch = "module m(input [2:0] bus, output reg [1:0] q); {} always @* if ({}) q = {}bus[1:0]; endmodule"
    late = "wire off = !bus[2]; wire on = !off;"
    project(
        {
            "ref.v": latch.format("", "bus[2]", ""),
            "late.v": latch.format(late, "on", ""),
            "wrong.v": latch.format(late, "on", "~"),
        }
    )
    assert gatewright.equiv("ref.v", "late.v").verdict != "different"
    assert gatewright.equiv("ref.v", "wrong.v").verdict == "different"


def test_an_output_that_moves_to_a_wrong_value_is_not_called_stuck(project):
    text = "module m(input clk, rst, output reg [3:0] q); reg [3:0] n; always @(posedge clk) if (rst) {{n, q}} <= 0; else begin n <= n + 1; if (n == 6) q <= {}; end endmodule"
    harness = "---\nedit: m.v\nchecks: [equivalent: ref.v]\n---\n"
    evidence = gatewright.check(project({"harness.md": harness, "m.v": text.format(3), "ref.v": text.format(5)}))
    assert (evidence.verdict, "stuck" in evidence.feedback) == ("fail", False)
