import random

import pytest

import gatewright
from tests.support import BROKEN, counter_project

DESIGN = """\
module delay(input clk, input rst_n, input [3:0] a, output reg [3:0] y);
  reg [3:0] held;
  always @(posedge clk) begin
    held <= a;
    {}
  end
endmodule
"""


def feedback(project, statement):
    """The table is that of two registers in a row, the second with a reset."""
    values = random.Random(1).choices(range(16), k=24)
    rows = [
        f"{int(n not in (0, 12, 13))},{a},{'x' if n == 0 else 0 if n in (1, 13, 14) else values[n - 2]}"
        for n, a in enumerate(values)
    ]
    files = {"delay.sv": DESIGN.format(statement), "t.csv": "\n".join(["rst_n,a,y", *rows])}
    return gatewright.check(
        project(files | {"harness.md": "---\nedit: delay.sv\nchecks: [vectors: t.csv]\n---\n"})
    ).feedback


def test_the_whole_report(project):
    assert feedback(project, "y <= rst_n ? a : 0;") == (
        "vectors: fail. 18 of 23 samples differ, first at cycle 2 on `y`.\n"
        "cycle  rst_n   a   y  expected\n"
        "    0      0   2   x         x\n"
        "    1      1  13   0         0\n"
        "    2      1  12  13         2   <\n"
        "    3      1   4  12        13\n"
        "`y` is right but one cycle early. Driven at delay.sv:3-6."
    )


@pytest.mark.parametrize(
    ("statement", "pattern"),
    [
        ("y <= rst_n ? held : 0;", ""),
        ("y <= rst_n ? ~held : 0;", "`y` is inverted."),
        ("y <= rst_n ? held : 'x;", "`y` is X wherever it is wrong."),
        ("y <= rst_n ? held : 5;", "`y` is wrong only during reset"),
        ("y <= 0;", "`y` is stuck at 0."),
        ("y <= rst_n ? held + 1 : 0;", "Where wrong, `y` is off by +1."),
        ("y <= rst_n ? {held[0], held[1], held[2], held[3]} : 0;", "The bits of `y` are in reverse order."),
        ("y <= rst_n ? {held[3:1], held[3]} : 0;", "`y` is wrong only in bit 0."),
    ],
)
def test_patterns(project, statement, pattern):
    said = feedback(project, statement)
    assert pattern in said
    assert bool(said) == bool(pattern)


def test_inputs_that_change_on_both_edges_get_a_row_each(project):
    files = counter_project(BROKEN)
    files["tb/tb.sv"] = files["tb/tb.sv"].replace("  always #5", "  always @(posedge clk) en <= !en;\n  always #5")
    assert "cycle  clk  rst  en" in gatewright.check(project(files)).feedback


def test_an_x_before_the_first_edge_does_not_hide_the_real_fault(project):
    files = {"delay.sv": DESIGN.format("y <= a;"), "t.csv": "rst_n,a,y\n1,1,0\n1,2,1\n1,3,9\n"}
    said = gatewright.check(
        project(files | {"harness.md": "---\nedit: delay.sv\nchecks: [vectors: t.csv]\n---\n"})
    ).feedback
    assert "first at cycle 2 on `y`" in said
    assert "`y` is also X before the first clock edge." in said
