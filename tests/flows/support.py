import json

import gatewright

RIGHT = "module invert(input [3:0] a, output [3:0] y);\n  assign y = ~a;\nendmodule\n"
WRONG = RIGHT.replace("~a", "a == 9 ? a : ~a")
BENCH = """module tb;
  reg [3:0] a; wire [3:0] y;
  invert dut(a, y);
  initial begin
    for (int value = 0; value < 16; value++) begin
      a = 4'(value);
      #1 if (y !== 4'(15 - a)) $fatal(1, "mismatch");
    end
    $finish;
  end
endmodule
"""


def harness(command, more=""):
    check = f"  - command: {json.dumps(command)}\n    {more}"
    return f"---\ntop: invert\nedit: rtl/invert.sv\nchecks:\n{check}\nhidden: []\n---\n"


def verdicts(project, command, files, more="", designs=(RIGHT, WRONG)):
    found = []
    for design in designs:
        evidence = gatewright.check(project(files | {"harness.md": harness(command, more), "rtl/invert.sv": design}))
        print(evidence.feedback)
        found.append(evidence.verdict)
    return found
