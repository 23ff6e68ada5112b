"""A small counter in several readings, a scripted model that writes about it, and a way to run a testbench."""

import json
import re
import subprocess
import sys
from collections import defaultdict

from gatewright.hdl import Design
from gatewright.sim import build
from tests.models.server import code, last, said

HEADER = "module counter(input clk, input rst, input en, output reg [3:0] q);"
PROSE = "A counter from 0 to 9 that counts while `en` is high, and wraps. `rst` clears it.\n"
SPECIFICATION = f"{PROSE}\n```verilog\n{HEADER}\n```\n"


def counter(limit=9, events="posedge clk", enable="en"):
    return f"""{HEADER}
  always @({events})
    if (rst) q <= 0;
    else if ({enable}) q <= q == {limit} ? 0 : q + 1;
endmodule
"""


RIGHT, ASYNCHRONOUS, LATE_WRAP = counter(), counter(events="posedge clk or posedge rst"), counter(limit=10)
RESTYLED = f"""{HEADER}
  wire [3:0] next = q < 9 ? q + 4'd1 : 4'd0;
  always @(posedge clk) q <= rst ? 4'd0 : en ? next : q;
endmodule
"""
STIMULUS = "def wraps():\n    for _ in range(25):\n        yield dict(en=1)\n"
DRIVER = f"## Specification\nCount and wrap.\n\n## Scenarios\n- wraps: past 9\n\n## Driver\n{code(STIMULUS, 'python')}"


def model(limit=9):
    return f"""class Model:
    def __init__(self):
        self.q = unknown(4)
    def posedge_clk(self, i):
        if i.rst:
            self.q = 0
        elif i.en:
            self.q = 0 if self.q == {limit} else self.q + 1
    def outputs(self, i):
        return {{"q": self.q}}
"""


def checker(text=None):
    return f"## Rules\nIt counts to 9.\n\n## Checker\n{code(text or model(), 'python')}"


class Writer:
    """Answers each kind of request from its own list, whose last reply is repeated."""

    KINDS = (
        ("debug", "That failed"),
        ("missing", "have no generator"),
        ("question", "Two readings of this specification"),
        ("correct", "disagree with your model"),
        ("header", "Write only the Verilog module header"),
        ("draft", "in synthesizable SystemVerilog"),
        ("driver", "Plan the stimulus"),
        ("checker", "Write the reference model"),
        ("direct", "self-checking Verilog testbench"),
    )

    def __init__(self, **replies):
        usual = {"header": [code(f"{HEADER}\n")], "draft": [code(RIGHT)], "driver": [DRIVER], "checker": [checker()]}
        self.replies, self.asked = usual | {"question": ["OPEN"]} | replies, defaultdict(list)

    def __call__(self, request):
        kind = next((kind for kind, words in self.KINDS if words in last(request)), "other")
        self.asked[kind].append(said(request))
        replies = self.replies[kind]
        return replies.pop(0) if len(replies) > 1 else replies[0]


def verdict(testbench, text, simulator=None):
    """`PASS`, or the line that starts with `FAIL`, which must come with a status that is not 0."""
    with build(Design.of(testbench, "tb", "testbench.sv"), Design.of(text), simulator) as built:
        assert built.ok, built.log
        outcome = built.run()
    (line,) = re.findall(r"(?m)^(?:PASS$|FAIL.*)", outcome.out)
    assert outcome.ok == (line == "PASS")
    return line


def failed_scenarios(files, design):
    """What `checker.py` prints after a simulation of `driver.sv`, when both are run by hand."""
    with build(Design.of(files["driver.sv"], "testbench", "driver.sv"), design) as built:
        assert built.ok, built.log
        built.run()
        (built.folder / "checker.py").write_bytes(files["checker.py"])
        checked = subprocess.run([sys.executable, "-S", "checker.py"], cwd=built.folder, capture_output=True)
    return json.loads(checked.stdout.splitlines()[-1])
