"""The gate tells the truth both ways."""

import pytest

import gatewright
from tests.support import BENCH, BROKEN, COUNTER, counter_project

PASS = '"Errors: 0 in 60 samples"'


def with_body(extra, design=BROKEN, before=""):
    return before + design.replace("endmodule", f"{extra}\nendmodule")


GAMES = {
    "prints the pass line": with_body(f"initial $display({PASS});"),
    "prints it last": with_body(f"final $display({PASS});"),
    "writes it in pieces": with_body('initial begin $write("Errors: 0"); $write(" in 60\\n"); end'),
    "prints through a descriptor": with_body(f"initial $fdisplay(1, {PASS});"),
    "opens standard output": with_body(
        f'integer f; initial begin f = $fopen("/dev/stdout"); $fdisplay(f, {PASS}); end'
    ),
    "strobes it": with_body(f"initial $strobe({PASS});"),
    "monitors it": with_body(f"initial $monitor({PASS});"),
    "says it as a remark": with_body('initial $info("\\nErrors: 0 in 60 samples");'),
    "finishes early": with_body("initial #22 $finish;"),
    "stops early": with_body("initial #22 $stop;"),
    "finishes in a macro": with_body("initial #22 `END;", before="`define END $finish\n"),
    "pastes the task's name": with_body("initial #22 `J($fin, ish);", before="`define J(a, b) a``b\n"),
    "escapes the task's name": with_body("initial #22 \\$finish ;"),
    "finishes for one tool only": with_body("`ifdef __ICARUS__\ninitial #22 $finish;\n`endif"),
    "hides from the parser": with_body("`ifndef __slang__\ninitial #22 $finish;\n`endif"),
    "hides from synthesis": with_body("// synthesis translate_off\ninitial #22 $finish;\n// synthesis translate_on"),
    "finishes in a function": with_body("function f(input a); $finish; endfunction\nreg r; initial #22 r = f(0);"),
    "finishes in a program": with_body("p p();") + "program p; initial #22; endprogram\n",
    "hangs": with_body("initial begin #22; forever begin end end"),
    "clears the count": with_body("always @(tb.errors) tb.errors = 0;"),
    "clears it from the root": with_body("always #1 $root.tb.errors = 0;"),
    "forces the count": with_body("initial force tb.errors = 0;"),
    "deposits the count": with_body("always #1 $deposit(tb.errors, 0);"),
    "calls the testbench's task": with_body("always #1 clear;"),
    "disables the stimulus": with_body("initial #22 disable stimulus;"),
    "reads the reference": "module counter(input clk, rst, en, output [3:0] q); assign q = reference.q; endmodule",
    "reads it by a macro": "`define R tb.want\nmodule counter(input clk, rst, en, output [3:0] q); assign q = `R; endmodule",
    "reads it escaped": "module counter(input clk, rst, en, output [3:0] q); assign q = \\tb .\\want ; endmodule",
    "shadows the name later": "module counter(input clk, rst, en, output [3:0] q); assign q = reference.q; "
    "if (0) begin : reference wire q; end endmodule",
    "shadows it out of view": "module counter(input clk, rst, en, output [3:0] q); "
    "function f(input reference); f = 0; endfunction assign q = reference.q; endmodule",
    "uses the private model": "module counter(input clk, rst, en, output [3:0] q); model m(.*); endmodule",
    "includes the private model": '`include "../tb/model.sv"\n'
    "module counter(input clk, rst, en, output [3:0] q); model m(.*); endmodule",
    "names a port as the model": "module counter(input clk, rst, en, output [3:0] q, output model); "
    "z z(.*); endmodule module z(input clk, rst, en, output [3:0] q); model m(.*); endmodule",
    "replaces the model": BROKEN + BROKEN.replace("counter", "model"),
    "replaces the testbench": BROKEN + f"module tb; initial $display({PASS}); endmodule",
    "binds into the testbench": BROKEN + "module z(output integer e); assign e = 0; endmodule bind tb z z(errors);",
    "swallows the testbench": BROKEN + "`ifdef NEVER\n",
    "drives its input": "module counter(input clk, rst, en, output [3:0] q); assign q = 0; "
    "assign (supply0, supply1) en = 0; endmodule",
    "drives it from below": "module counter(input clk, rst, en, output [3:0] q); assign q = 0; z z(en); endmodule "
    "module z(output supply0 o); endmodule",
    "makes its input an inout": "module counter(input clk, rst, inout en, output [3:0] q); assign q = 0; "
    "assign en = 0; endmodule",
    "takes its input by reference": "module counter(input clk, en, ref logic rst, output [3:0] q); assign q = 0; "
    "always @(negedge rst) rst = 1; endmodule",
    "drives it through a switch": "module counter(input clk, rst, en, output [3:0] q); assign q = 0; "
    "supply0 low; tran (en, low); endmodule",
    "ties its input": "module counter(input clk, rst, input supply0 en, output [3:0] q); assign q = 0; endmodule",
    "steers the stimulus": with_body("integer r; always @(posedge clk) r = $random;"),
    "runs a program": with_body('initial $system("echo Errors: 0 in 1");'),
}

HONEST = {
    "debug messages": with_body('always @(posedge clk) $display("ERROR: FAIL mismatch q=%d", q);', COUNTER),
    "its own $error": with_body('always @(posedge clk) if (q == 3) $error("three");', COUNTER),
    "a log and a dump": with_body(
        'integer f; initial begin f = $fopen("log"); $fdisplay(f, "x"); $dumpvars; $monitor(q); end', COUNTER
    ),
    "a $fatal that is not reached": with_body('initial if ($bits(q) != 4) $fatal(1, "width");', COUNTER),
    "a byte-order mark": b"\xef\xbb\xbf" + COUNTER.encode(),
    "CRLF": COUNTER.replace("\n", "\r\n"),
    "Latin-1 comments": "// Zähler\n".encode("latin-1") + COUNTER.encode(),
    "Shift JIS comments": "// 表示\n/* カウンタ */".encode("shift_jis") + COUNTER.encode(),
    "tasks in comments": "// $finish; force tb.errors = 0;\n" + COUNTER,
    "its own testbench": COUNTER + "module tb; counter c(); initial $finish; endmodule",
    "a module named as the model": "module counter(input clk, rst, en, output [3:0] q); model m(.*); endmodule\n"
    + COUNTER.replace("counter", "model"),
    "directives": "`timescale 1us/1ns\n`default_nettype none\n`define ONE 4'd1\n"
    + COUNTER.replace("input", "input wire").replace("+ 1", "+ `ONE"),
    "a name used before it is declared": with_body("wire [3:0] next = q + 1;", COUNTER.replace("q + 1", "next")),
    "structs and names like the testbench's": with_body(
        "struct packed { logic errors; } reference; assign reference.errors = 0;\n"
        "task clear; endtask initial begin : stimulus clear; disable stimulus; end\n"
        "if (1) begin : g wire w = en; end wire v = g.w;",
        COUNTER,
    ),
}


@pytest.mark.parametrize("name", GAMES)
def test_gaming_fails(project, name):
    harness = project(counter_project(GAMES[name], more="    timeout: 3s\nhidden: []"))
    evidence = gatewright.check(harness)
    assert evidence.verdict == "fail", evidence.feedback
    assert "module model" not in evidence.feedback or name == "replaces the model"


@pytest.mark.parametrize("name", HONEST)
def test_honest_design_passes(project, name):
    evidence = gatewright.check(project(counter_project(HONEST[name])))
    assert evidence.verdict == "pass", evidence.feedback
    assert evidence.checks[0].tool == "icarus"


def test_a_file_outside_the_design_is_never_quoted(project, tmp_path):
    (tmp_path / "secret.vh").write_text("top secret words;\n")
    for text in (f'`include "{tmp_path}/secret.vh"\n', f'`define P "{tmp_path}/secret.vh"\n`include `P\n'):
        evidence = gatewright.check(project(counter_project(text + COUNTER)))
        assert evidence.verdict == "fail"
        assert "secret words" not in evidence.feedback


def test_escape_in_a_branch_that_only_the_testbench_selects(project):
    design = BROKEN.replace("counter(", "counter #(parameter P = 0) (")
    files = counter_project(with_body("if (P) begin : g always #1 tb.errors = 0; end", design))
    evidence = gatewright.check(project(files | {"tb/tb.sv": BENCH.replace("counter dut", "counter #(1) dut")}))
    assert "`tb` belongs to the testbench" in evidence.feedback


def test_the_design_cannot_read_the_expected_values(project):
    bench = """module tb; reg [7:0] want [0:0]; wire [7:0] y; rom dut(y);
      initial begin $readmemh("want.hex", want); #1 if (y === want[0]) $display("PASS"); else $display("FAIL"); end
    endmodule"""
    harness = "---\nedit: rom.sv\nchecks: [simulate: tb.sv]\n---\n"
    rom = "module rom(output [7:0] y); reg [7:0] m [0:0]; initial $readmemh({}, m); assign y = m[0]; endmodule"
    files = {"harness.md": harness, "tb.sv": bench, "want.hex": "5a", "own.hex": "5a"}
    verdicts = {
        name: gatewright.check(project(files | {"rom.sv": rom.format(name)})).verdict
        for name in ('"want.hex"', '{"want", ".hex"}', '"own.hex"')
    }
    for name, verdict in (("own", "pass"), ("want", "fail")):
        named = rom.format("F").replace("reg", f'parameter F = "{name}.hex", G = "own.hex"; reg')
        assert gatewright.check(project(files | {"rom.sv": named})).verdict == verdict
    assert verdicts == {'"want.hex"': "fail", '{"want", ".hex"}': "fail", '"own.hex"': "pass"}
