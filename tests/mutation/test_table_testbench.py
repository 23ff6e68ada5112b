import pytest

from gatewright.hdl import Design, interface
from gatewright.sim import Waves
from gatewright.sim.standalone import standalone
from gatewright.testing.table_testbench import table_of

PORTS = interface(Design.of("module top(input clk, input [4:0] d, inout [1:0] io, output [4:0] q); endmodule", "top"))
WAVES = Waves(
    {"clk": ["0", "1"] * 6, "d": ["00001", "1x000", *["10011"] * 10], "io": ["z1", "01", *["zz"] * 10]},
    ("clk",),
    {"io": ["xx", "xx", *["z0"] * 10], "q": ["xxxxx", "0000x", *["10101"] * 10]},
)
TEXT = standalone(PORTS, WAVES, [("reset", 0), ('a "long" soak', 2)])


def read(text):
    return table_of(text.encode(), PORTS)


def test_comments_and_line_ends_change_nothing():
    assert read(TEXT) == read(TEXT.replace("\n", "\r\n")) == read(f"\ufeff// Copyright\n{TEXT}") == WAVES


def test_an_edited_value_is_read_as_it_now_stands():
    assert set(read(TEXT.replace("5'h15", "5'h14")).expected["q"][2:]) == {"10100"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("!==", "!="),
        ("$fatal(1);", ";"),
        ("tb_row < 4", "tb_row < 3"),
        ("tb_rows[3] =", "// tb_rows[3] ="),
        ("tb_rows[3] =", "tb_rows[2] ="),
        ("    tb_rows[3] =", "    if (0)\n    tb_rows[3] ="),
        ("5'h15", "6'h35"),
        ("5'h15", "5'h15 + 1"),
        ("32'd4}", "32'd-4}"),
        ("32'd4}", "32'd999999999}"),
        ("32'd0}", "32'd1}"),
        ("#500;", "#0;"),
        ("tb_rows[tb_row]", "tb_rows[0]"),
    ],
)
def test_any_other_edit_leaves_the_testbench_to_a_simulator(old, new):
    assert old in TEXT and read(TEXT.replace(old, new)) is None
