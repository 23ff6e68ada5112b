import pytest

from gatewright.hdl import Design, interface
from gatewright.sim import Simulator, Waves, build
from gatewright.sim.standalone import standalone

DESIGN = """module top(input clk, rst_n, en, output reg [7:0] tb_row, inout pad, output [1:0] pair [0:1]);
  always @(posedge clk or negedge rst_n) if (!rst_n) tb_row <= 0; else tb_row <= tb_row + en;
  assign pad = en ? 1'b1 : 1'bz;
  assign pair[0] = {en, pad}, pair[1] = 1;
endmodule"""
WAVES = Waves(
    {
        "clk": ["0", "1"] * 102,
        "rst_n": ["0"] + ["1"] * 203,
        "en": ["0"] * 2 + ["1"] * 202,
        "pad": ["z", "0"] + ["z"] * 202,
    },
    ("clk",),
    {
        "tb_row": ["00000000", *["xxxxxxxx"] * 202, f"x{101:07b}"],
        "pad": ["z", "0"] + ["1"] * 202,
        "pair": ["0x01", "0001"] + ["1101"] * 202,
    },
)


def ran(text, simulator):
    bench = standalone(interface(Design.of(DESIGN, "top")), WAVES, [("reset", 0), ('the "long" 100% `soak', 2)])
    assert bench.count("_rows[") < 12  # the cycles that repeat take no rows
    with build(Design.of(bench, "tb", "tb.sv"), Design.of(text, "top"), simulator) as built:
        assert built.ok, built.log
        return built.run()


@pytest.mark.parametrize("simulator", Simulator)
def test_it_passes_the_design_and_names_the_scenario_that_fails(simulator):
    right, wrong = ran(DESIGN, simulator), ran(DESIGN.replace("+ en", "+ 2 * en"), simulator)
    assert (right.ok, right.out.splitlines()[0]) == (True, "PASS")
    assert not wrong.ok
    assert wrong.out.startswith("FAIL the ?long? 100% ?soak, step 203: tb_row is 11001010, expected 01100101")


@pytest.mark.parametrize(("old", "new"), [("tb_row <= 0", "tb_row <= 'x"), ("1'bz", "1'b0")])
def test_an_x_or_a_missing_z_fails(old, new):
    assert ran(DESIGN.replace(old, new), Simulator.ICARUS).out.startswith("FAIL reset, step 0")
