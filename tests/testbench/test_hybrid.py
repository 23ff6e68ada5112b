import pytest

from gatewright.hdl import Design, interface
from gatewright.sim import Waves
from gatewright.testbench import find_header, hybrid
from tests.testbench.support import HEADER, RIGHT

FACE = interface(Design.of("module m(input clk, input other, input [3:0] a, output [3:0] y); endmodule", "m"))
WAVES = Waves({"clk": list("0101"), "other": list("0101"), "a": ["0001", "0010", "0011", "0100"]}, ("clk", "other"))


def expected(*lines):
    found = hybrid.expected("class Model:\n" + "".join(f"    {line}\n" for line in lines), FACE, WAVES)
    return found.message if isinstance(found, hybrid.Fault) else found.expected["y"]


def test_an_edge_sees_the_inputs_before_it_and_only_bits_that_power_up_decides_are_x():
    assert expected(
        "def __init__(self): self.q = unknown(4)",
        "def posedge_clk(self, i): self.q = self.q << 2 | i.a",
        "def outputs(self, i): return dict(y=self.q)",
    ) == ["xxxx", "xx01", "xx01", "0111"]


def test_edges_at_one_moment_do_not_race():
    assert expected(
        "p, q = 1, 2",
        "def posedge_clk(self, i): self.p = self.q",
        "def posedge_other(self, i): self.q = self.p",
        "def outputs(self, i): return dict(y=self.p << 2 | self.q)",
    ) == ["0110", "1001", "1001", "0110"]


def test_x_and_z_stay_x_and_z():
    line = "def outputs(self, i): return dict(y=[None, 'z', '1xZ0', -1][i.a - 1])"
    assert expected(line) == ["xxxx", "zzzz", "1xz0", "1111"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["def outputs(self, i): return {}"], "must give a dictionary of: y"),
        (["def outputs(self, i): return dict(y=0.5)"], "`y` is 0.5"),
        (["def posedge_clock(self, i): pass"], "`posedge_clock` would never be called"),
        (["def outputs(self, i) return 1"], "line 2: def outputs(self, i) return 1\nSyntaxError"),
        (["import os; os._exit(0)"], "no result"),
    ],
)
def test_a_fault_is_put_in_words_for_the_model(lines, message):
    assert message in expected(*lines)


def test_model_written_code_cannot_reach_the_users_files(tmp_path):
    (tmp_path / "golden.sv").write_text("secret")
    message = expected(f"open({str(tmp_path / 'golden.sv')!r}).read()")
    assert "FileNotFoundError" in message or "PermissionError" in message


def test_endless_stimulus_is_cut_and_an_unknown_port_is_named():
    code = "def s():\n    while True: yield dict(a=1)"
    assert hybrid.scenarios(code, {"s": "s"}, FACE)["s"].steps == 2 * hybrid.MOST_CYCLES
    assert "sets 'b'" in hybrid.scenarios(code.replace("a=", "b="), {"s": "s"}, FACE).message


@pytest.mark.parametrize(
    "text",
    [
        HEADER,
        f"The module is `{HEADER}`, and this module counts; it wraps.",
        f"Build on this:\nmodule part(input a, output y); assign y = a; endmodule\n\n{HEADER}\n  // here\nendmodule",
        "```\nmodule counter(clk, rst, // clears; at once\n en, q);\ninput clk, rst, en;\noutput [3:0] q;\n```",
        "module counter #(parameter W = 4) (input clk, rst, en, output [W-1:0] q);",
    ],
)
def test_a_header_is_found_as_people_write_it(text):
    face = find_header(text).interface
    assert (face.top, [port.width for port in face.ports]) == ("counter", [1, 1, 1, 4])


def test_a_whole_module_is_the_header_only_if_it_is_named():
    assert find_header(RIGHT) is None
    assert find_header(RIGHT, "counter").text == HEADER
