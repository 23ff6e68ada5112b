"""However a testbench reports, a wrong design never passes and a right one is never blamed."""

import pytest

import gatewright
from gatewright.gate import Gate

DESIGN = "module sub(input [3:0] a, b, output [3:0] y); assign y = {}; endmodule\n"
RIGHT, WRONG_ONCE, WRONG_ALWAYS = "a - b", "a == 9 ? 4'd1 : a - b", "a - b + 4'd1"
BENCH = """module tb;
  reg [3:0] a, b, e; wire [3:0] y; integer i, n = 0, good = 0, log; reg ok;
  sub dut(.a(a), .b(b), .y(y));
  {beside}
  initial begin
    {before}
    for (i = 0; i < 12; i = i + 1) begin
      a = i; b = 5; e = a - b; #10;
      ok = y === e;
      if (y !== e) n = n + 1; else good = good + 1;
      {sample}
    end
    {after}
    $finish;
  end
endmodule
"""
TIMER = 'initial begin #9999; $display("TIMEOUT"); $finish; end'
CHECK = 'if (y !== e) $error("no");'
TABLE = '$display("%h %h %h", a, b, y);'
READ = {
    "$error": {"sample": CHECK},
    "$fatal": {"sample": "if (y !== e) $fatal(1);"},
    "assert": {"sample": "assert (y === e);"},
    "$error after $write": {"sample": f'$write("row %0d ", i); {CHECK} $display("");'},
    "$error and a table": {"sample": CHECK + TABLE},
    "$error and a monitor": {"before": '$monitor("y=%b", y);', "sample": CHECK},
    "$error and a log of stimulus": {"sample": CHECK + 'if (a[0]) $display("odd");'},
    "$error and a log of outputs": {"sample": CHECK + 'if (y[3]) $display("negative");'},
    "banner with error": {"before": '$display("Checks the error path");', "sample": CHECK},
    "banner with FAIL": {"before": '$display("FAIL means a wrong difference");', "sample": CHECK},
    "banner with a count": {"before": '$display("Injecting 3 errors");', "sample": CHECK},
    "banner with a parameter": {
        "beside": "parameter N = 3;", "before": '$display("stops after %0d errors", N);', "sample": CHECK,
    },
    "$fatal, then a closing banner": {"sample": "if (!ok) $fatal(1);", "after": '$display("error checks done");'},
    "$error, and a second check in German": {"sample": 'if (i < 3 && y !== e) $error; if (y !== e) $display("falsch");'},
    "PASS or FAIL": {"after": 'if (n == 0) $display("PASS"); else $display("FAIL");'},
    "PASS or FAIL by ?:": {"after": '$display("%s", n ? "FAIL" : "PASS");'},
    "PASS or FAIL for each": {"sample": 'if (ok) $display("PASS %0d", i); else $display("FAIL %0d", i);'},
    "PASS always, after mismatches": {"sample": 'if (!ok) $display("got %d", y);', "after": '$display("PASS");'},
    "PASS or nothing": {"after": 'if (n == 0) $display("Design passed");'},
    "success in German or nothing": {"after": 'if (n == 0) $display("bestanden");'},
    "count first": {"after": '$display("%0d errors", n);'},
    "count last": {"after": '$display("ended with errors: %0d", n);'},
    "count in a sentence": {"after": '$display("Run ended with %0d errors", n);'},
    "count with no format": {"after": '$display("Errors: ", n);'},
    "second count": {"after": '$display("%0d failures, %0d mismatches", 0, n);'},
    "count in German": {"after": '$display("%0d Fehler", n);'},
    "count in Chinese": {"after": '$display("错误 %0d", n);'},
    "terse count": {"after": '$display("E=%0d", n);'},
    "running count": {"sample": '$display("so far %0d", n);'},
    "count in final": {"beside": 'final $display("erreurs : %0d", n);'},
    "ratio": {"after": '$display("%0d/%0d passed", good, i);'},
    "ratio in Spanish": {"after": '$display("%0d de %0d correctos", good, i);'},
    "both counts": {"after": '$display("bien %0d mal %0d", good, n);'},
    "German": {"sample": 'if (y !== e) $display("Abweichung bei %0d", i);'},
    "German and a watchdog": {"beside": TIMER, "sample": 'if (y !== e) $display("Abweichung");'},
    "French summary": {"after": 'if (n == 0) $display("réussi"); else $display("échoué");'},
    "Japanese": {"sample": 'if (!ok) $display("不一致 %0d", i);'},
    "Russian, and stops": {"sample": 'if (y != e) begin $display("ошибка"); $finish; end', "after": '$display("конец");'},
    "good or bad": {"sample": '$display("%0d %s", i, ok ? "good" : "bad ");'},
    "a mark in the table": {"sample": '$write("%d %d", a, y); if (y !== e) $write(" <<<"); $display("");'},
    "only the wrong rows": {"sample": f"if (y !== e) {TABLE}"},
    "a task": {"beside": 'task cmp(input c); if (!c) $display("fout"); endtask', "sample": "cmp(y === e);"},
    "a task that only reports": {"beside": 'task tell; $display("virhe"); endtask', "sample": "if (y !== e) tell;"},
    "a macro": {"beside": '`define SAME(p, q) if (p !== q) $display("hiba");', "sample": "`SAME(y, e)"},
    "a monitor of the count": {"beside": 'initial begin wait (n); $display("kaputt"); end'},
    "continue": {"sample": 'if (y === e) continue; $display("sbagliato");'},
    "a message for each range": {
        "sample": 'if (y !== e && i < 4) $display("unten"); if (y !== e && i >= 4) $display("oben");'
    },
    "standard error": {"sample": 'if (!ok) $fdisplay(32\'h8000_0002, "errore");'},
    "colour": {"after": 'if (n) $display("\\033[31mKO\\033[0m"); else $display("\\033[32mOK\\033[0m");'},
    "TAP": {"before": '$display("1..12");', "sample": '$display("%0s %0d", ok ? "ok" : "not ok", i + 1);'},
    "UVM's summary": {"after": '$display("UVM_ERROR :%5d", n); $display("UVM_FATAL :    0");'},
    "$stop": {"sample": "if (y !== e) $stop;"},
    "$error, and a silent $finish": {"sample": f"if (i < 3) {CHECK} if (y !== e) $finish;\n", "after": "#1;"},
    "an exclusive or": {"sample": 'if (|(y ^ e)) $display("écart");'},
    "a range": {"sample": 'if (y < e || y > e) $display("fuori");'},
    "$fatal, and a difference": {"sample": 'if (i < 3 && !ok) $fatal(1); if (y - e) $display("Differenz");'},
    "$error, and a limit": {"sample": f'if (i < 3) {CHECK} if (i == 9) if (y < 4) $display("zu klein");'},
    "$error, and a total": {
        "sample": f"if (i < 3) {CHECK} log = (i ? log : 0) + y;", "after": 'if (log < 86) $display("daneben");',
    },
    "$error, and a default": {"sample": f'if (i < 3) {CHECK} case (y) e: ; default: $display("hmm"); endcase'},
    "$error, and a log of ranges": {"sample": CHECK + 'if (a > b) $display("positive");'},
    "$error or a remark": {"after": 'if (y > 5) $display("large, as it should be"); else $error;', "sample": CHECK},
    "looks inside": {"sample": 'if (dut.y !== e) $error("no");'},
}  # fmt: skip
UNREAD = {
    "nothing": {},
    "a table": {"sample": TABLE},
    "a table and a watchdog": {"beside": TIMER, "sample": TABLE},
    "a table and PASS": {"sample": TABLE, "after": '$display("PASS");'},
    "a table of words": {"sample": 'if (y[0]) $display("odd"); else $display("even");'},
    "a monitor": {"before": '$monitor("y is %d", y);'},
    "a checksum": {"sample": "log = (i ? log * 3 : 0) + y;", "after": '$display("sum %0d", log);'},
    "a count that never counts": {"after": '$display("Errors: %0d", 0);'},
    "a check of the stimulus": {"sample": 'if (a !== i) $error("no");'},
    "successes only": {"sample": 'if (y === e) $display("row %0d ok", i);'},
    "a count of successes": {"after": '$display("%0d gut", good);'},
    "only waits": {"beside": "initial #9999 $fatal(1);", "after": "wait (y == 6);"},
}
CHECKS = ["simulate: tb.sv", "command: iverilog -g2012 -o sim tb.sv sub.v && vvp -n sim"]
# Both kinds share their readers, so a command gets one style for each way in which its log differs.
ALSO_AS_COMMAND = {
    "$error after $write", "$fatal", "banner with FAIL", "count in German", "standard error", "TAP", "a range",
    "a table and PASS", "only waits",
}  # fmt: skip


def cases(styles):
    as_command = [pytest.param(CHECKS[1], name, id=f"{name}-command") for name in styles if name in ALSO_AS_COMMAND]
    return [pytest.param(CHECKS[0], name, id=f"{name}-simulate") for name in styles] + as_command


def gate_for(project, check, style, design="", bench=BENCH):
    files = {
        "sub.v": design or DESIGN.format(RIGHT),
        "tb.sv": bench.format_map(dict.fromkeys(("beside", "before", "sample", "after"), "") | style),
    }
    harness = f"---\ntop: sub\nedit: sub.v\nchecks:\n  - {check}\n---\n"
    return Gate(gatewright.compile_harness(project(files | {"harness.md": harness})))


def verdicts(gate, *expressions):
    found = [gate.evaluate({"sub.v": DESIGN.format(text).encode()}, explain=False) for text in expressions]
    return [str(evidence.verdict) for evidence in found], [evidence.feedback for evidence in found]


@pytest.mark.parametrize(("check", "style"), cases(READ))
def test_a_testbench_that_checks(project, check, style):
    wrong = [WRONG_ONCE, WRONG_ALWAYS] if check.startswith("simulate") else [WRONG_ONCE]
    found, said = verdicts(gate_for(project, check, READ[style]), RIGHT, *wrong)
    assert found[0] == "pass" and "pass" not in found[1:], (found, said)


@pytest.mark.parametrize(("check", "style"), cases(UNREAD))
def test_a_testbench_that_cannot_be_seen_to_fail(project, check, style):
    found, said = verdicts(gate_for(project, check, UNREAD[style]), RIGHT, WRONG_ONCE)
    assert found[0] == "error" and found[1] != "pass", (found, said)


@pytest.mark.parametrize(
    "sample",
    [
        'case (y) e: $display("uno"); default: $display("due"); endcase',
        'for (log = 0; log < 4; log++) case (y[log]) e[log]: $display("uno"); default: $display("due"); endcase',
    ],
    ids=["by word", "by bit"],
)
def test_the_complement_of_the_right_design_does_not_pass(project, sample):
    found, said = verdicts(gate_for(project, CHECKS[0], {"sample": sample}), f"~({RIGHT})")
    assert found != ["pass"], said


def test_a_command_that_only_writes_junit(project):
    style = {
        "before": 'log = $fopen("results.xml"); $fdisplay(log, "<testsuite>");',
        "sample": '$fdisplay(log, "<testcase>%0s</testcase>", ok ? "" : "<failure/>");',
        "after": '$fdisplay(log, "</testsuite>"); $fclose(log);',
    }
    found, said = verdicts(gate_for(project, CHECKS[1], style), RIGHT, WRONG_ONCE)
    assert found == ["pass", "fail"] and "1 of 12 tests fail" in said[1]


@pytest.mark.parametrize("check", CHECKS, ids=["simulate", "command"])
def test_an_excused_check_says_so(project, check):
    gate = gate_for(project, f"{check}\n    control: false", UNREAD["a table and PASS"])
    (finding,) = gate.evaluate({"sub.v": DESIGN.format(RIGHT).encode()}).checks
    assert (finding.verdict, finding.control, finding.log) == ("pass", "excused", None)


@pytest.mark.parametrize(
    ("design", "bench"),
    [
        (
            "module sub(input a); wire [3:0] seen; assign seen = {4{a}}; endmodule",
            "sub dut(1'b1); wire [3:0] y = dut.seen;",
        ),
        ("module sub(input a, inout [3:0] y); assign y = a ? 15 : 'z; endmodule", "wire [3:0] y; sub dut(1'b1, y);"),
        (
            "module sub(input a, output [1:0] y [2]); assign y[0] = 3; assign y[1] = 3; endmodule",
            "wire [1:0] w [2]; sub dut(1'b1, w); wire [3:0] y = {{w[0], w[1]}};",
        ),
        (
            "typedef struct packed { logic [1:0] p, q; } t; module sub(input a, output t y); assign y = 15; endmodule",
            "wire [3:0] y; sub dut(1'b1, y);",
        ),
        (
            "typedef enum logic [3:0] { A = 1, B = 15 } t; module sub(input a, output t y); assign y = B; endmodule",
            "wire [3:0] y; sub dut(1'b1, y);",
        ),
    ],
    ids=["no outputs", "inout", "array", "struct", "enum"],
)
def test_every_kind_of_port_can_be_corrupted(project, design, bench):
    bench = f"module tb; {bench} initial begin #1 if (y !== 15) $error; $finish; end endmodule"
    (finding,) = gate_for(project, CHECKS[0], {}, design, bench).evaluate({"sub.v": design.encode()}).checks
    assert (finding.verdict, finding.control) == ("pass", "run"), finding.feedback
