"""The netlist against Icarus, bit for bit, on generated designs and on constructs that are easy to get wrong."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from gatewright.hdl import Design, seal
from gatewright.netlist import Unmodelled, first_mismatches, lanes, mismatches, netlist, random_stimulus, simulate
from gatewright.sim import Simulator, replay

PORTS = "input clk, rst, input [3:0] a, input signed [4:0] b, input [1:0] c"
BINARY = "+ - / % & | ^ ~^ << >> >>> == != === !== && ||".split()  # noqa: SIM905


def expression(draw, names, depth):
    name = draw.choice(names)
    if not depth:
        return draw.choice([name, name, name, f"{name}[1:0]", f"{name}[c]", f"4'd{draw.randrange(16)}", "-3'sd2"])
    x, y, z = (expression(draw, names, draw.randrange(depth)) for _ in range(3))
    unary = draw.choice(["~", "-", "!", "&", "|", "^", "~^", "$signed", "$unsigned"])
    forms = [f"({x} {draw.choice(BINARY)} {y})"] * 4 + [f"({unary}({x}))", f"({x} ? {y} : {z})", f"{{{x}, {y}}}"]
    # Icarus folds an order test that a constant decides, even of X, where the standard gives X.
    # Yosys narrows a product whose top bits must be zero, even of X. So neither is given an X.
    return draw.choice([*forms, "(a * b)", f"({name} {draw.choice(['<', '<=', '>', '>='])} {draw.choice(names)})"])


def statement(draw, names, target, operator, depth):
    def inner():
        return statement(draw, names, target, operator, depth - 1)

    if not depth:
        return f"{target}{draw.choice(['', '', '[2:1]'])} {operator} {expression(draw, names, 2)};"
    subject, kind = f"{draw.choice(names)}[1:0]", draw.choice(["case", "casez", "casex"])
    return draw.choice(
        [
            lambda: f"begin if ({expression(draw, names, 1)}) {inner()} else {inner()} end",
            lambda: f"begin {inner()} if ({expression(draw, names, 1)}) {inner()} end",
            lambda: (
                f"{kind} ({subject}) 2'b01: {inner()} 2'b{'10' if kind == 'case' else '1?'}: {inner()} default: {inner()} endcase"
            ),
        ]
    )()


def generated(draw):
    """Registers on either edge, some reset and some X for long, and logic over them."""
    names, lines = ["a", "b", "r0", "r1", "r2"], []
    for name in names[2:]:
        edge, body = draw.choice(["posedge", "negedge"]), statement(draw, names, name, "<=", 2)
        reset = draw.choice(["", "", " or posedge rst"])
        guard = f"if (rst) {name} <= {draw.randrange(16)}; else " * (bool(reset) or draw.random() < 0.6)
        lines.append(f"always @({edge} clk{reset}) {guard}{body}")
    lines += [
        f"always @* begin y = a; {statement(draw, names, 'y', '=', 2)} end",
        f"assign z = {expression(draw, names, 3)};",
    ]
    outputs = f"output reg [3:0] r0{draw.choice(['', ' = 5'])}, r1, output reg signed [4:0] r2, output reg [5:0] y, output [7:0] z"
    return "\n".join([f"module top({PORTS}, {outputs});", *lines, "endmodule"])


def agrees(text, seed=0):
    design = seal(Design.of(text, "top"))
    circuit = netlist(design)
    assert not isinstance(circuit, Unmodelled), circuit.reason
    waves = random_stimulus(circuit.interface, 60, seed=seed).waves()
    assert simulate(circuit, waves).outputs == replay(design, waves, Simulator.ICARUS).outputs, text


@settings(max_examples=60, deadline=None, derandomize=True, database=None, phases=["generate"])
@given(st.integers(0, 2**32))
def test_generated_designs_run_as_in_icarus(seed):
    agrees(generated(random.Random(seed)), seed)


CONSTRUCTS = {
    "a ripple counter": "reg [3:0] r = 0; always @(posedge clk) r[0] <= !r[0]; assign q = r;"
    "for (genvar i = 1; i < 4; i++) always @(negedge r[i-1]) r[i] <= !r[i];",
    "a gated clock": "reg e; always @* if (!clk) e = c[0]; wire g = clk & e; always @(posedge g) q <= a;",
    "set and reset": "wire s = &c; always @(posedge clk, posedge rst, posedge s) if (rst) q <= 0; else if (s) q <= 15; else q <= a;",
    "the wrong reset edge": "always @(posedge clk or negedge rst) if (rst) q <= 0; else q <= q + 1;",
    "a memory read out of range": "reg [3:0] m [1:5]; always @(posedge clk) m[a[2:0]] <= b; assign q = m[b[2:0]];",
    "part-selects": "reg [7:0] r; always @(posedge clk) r[a[2:0] +: 2] <= c; assign q = r[b[2:0] -: 4];",
    "a registered tri-state": "always @(posedge clk) q <= c[0] ? a : 'z;",
    "a full case with no default": "reg [1:0] s; always @(posedge clk) s <= c; always @* case (s) 0, 1: q = a; 2, 3: q = 0; endcase",
    "a block that sleeps": "reg [1:0] s = 0; always @(posedge clk) s <= c; always @* case (s) 0: q = 1; default: q = 2; endcase",
    "two-state variables": "reg [3:0] u; bit [3:0] t; always @(posedge clk) begin if (&c) u <= a; t <= u; end assign q = t;",
    "cross-coupled gates": "wire n, p; assign p = !(c[0] & n); assign n = !(p & (c[1] | !c[0])); assign q = {n, p};",
    "both kinds of assignment": "always @(posedge clk) if (rst) q <= 0; else begin q[3] = a[0]; q[2:0] = {3{q[3]}}; end",
    "Z from a function": "function [3:0] f(input e, input [3:0] v); f = e ? v : 4'bz; endfunction assign q = f(c[0], a);",
    "Z into a port": "pass u({a[0], 3'bz1z}, q); endmodule module pass(input [3:0] i, output [3:0] o); assign o = i;",
    "powers": "assign q = a ** c;",
}


@pytest.mark.parametrize("name", CONSTRUCTS)
def test_a_construct_runs_as_in_icarus(name):
    agrees(f"module top({PORTS}, output logic [3:0] q);\n{CONSTRUCTS[name]}\nendmodule")


@pytest.mark.parametrize("is_native", [False, True])
def test_each_lane_has_its_own_constants(monkeypatch, is_native):
    monkeypatch.setattr(
        lanes.Machine,
        "_interpret" if is_native else "_execute",
        getattr(lanes.Machine, "_execute" if is_native else "_interpret"),
    )
    text = """module top(input clk, input [10:0] stop, output reg [8:0] q = 0);
      always @(posedge clk) if (q + 1 != stop) q <= q + 1;
    endmodule"""
    circuit = netlist(seal(Design.of(text, "top")), constants=("stop",))
    waves = simulate(circuit, random_stimulus(circuit.interface, 600).waves(), {"stop": 0})
    waves, chosen = structs.replace(waves, expected=waves.outputs), [{"stop": stop} for stop in range(1100)]
    assert first_mismatches(circuit, waves, chosen) == [
        2 * stop - 1 if 0 < stop <= 300 else None for stop in range(1100)
    ]
    assert mismatches(circuit, waves, chosen)[5] == 0b1110
