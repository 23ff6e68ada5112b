"""A stuck output changes that port and no other, however the module declares and uses it."""

import pytest

from gatewright.hdl import Design, seal
from gatewright.hdl.edits import apply
from gatewright.hdl.stuck_outputs import stuck_output
from gatewright.sim import Waves, replay

PART = "module part(input a, output full, output seen); assign full = a; assign seen = full; endmodule\n"
STYLES = {
    "wire": "(input a, output full, seen); assign full = a; assign seen = full;",
    "reg": "(input a, output reg [0:0] full = 0, /* too */ seen); always @* begin full = a; seen = full[0]; end",
    "Verilog-1995": "(a, full, seen); input a; output full, seen; reg full; always @* full = a; assign seen = full;",
    "by name": "(input a, output logic full, output logic seen); part p(.a, .full, .seen(seen));",
    "wildcard": "(input a, output full, output seen); part p(.*);",
    "field": "(input a, output full, seen); struct packed {logic full;} s; assign full = a, s.full = full, seen = s.full;",
}


@pytest.mark.parametrize("style", STYLES)
def test_the_logic_that_reads_an_output_keeps_its_true_value(style):
    design = seal(Design.of(f"{PART}module top{STYLES[style]} endmodule\n", "top"))
    stuck = apply(design, [stuck_output(design, "top.full", 1)])
    outputs = replay(stuck, Waves({"a": ["0", "1", "0"]}, ())).outputs
    assert {name: "".join(column) for name, column in outputs.items()} == {"full": "111", "seen": "010"}
