"""What a proof may rest on: admitted constructs, black boxes, resets with evidence, and directives."""

import pytest

from benchmarks.fuzz.__main__ import run_trial
from gatewright.formal import Equivalence, compare
from gatewright.hdl import Design, Source, seal
from gatewright.hdl.modelling.stale_reads import stale_read
from gatewright.netlist import Unmodelled, netlist, simulate
from gatewright.sim import Waves

PORTS = "input clk, rst, en, input [3:0] a, b, output logic [3:0] q"


def module(body, ports=PORTS, before=""):
    inside, _, beside = body.partition("endmodule")
    return seal(Design.of(f"{before}module top({ports});\n{inside}\nendmodule\n{beside}", "top"))


def function(body, declarations="reg [3:0] t; integer i;"):
    return f"function [3:0] f(input [3:0] v); {declarations} begin {body} end endfunction assign q = f(a);"


REFUSED = {
    "assign q = a + $time;": "`$time`",
    "wand [3:0] w; assign w = a; assign w = b; assign q = w;": "a `wand` net",
    "real r; always @* begin r = a; q = r; end": "`r`, which is not made of",
    "always @(posedge clk) begin @(negedge clk) q <= a; end": "a wait for an event",
    "always @(posedge clk) q <= @(negedge clk) a;": "a wait for an event",
    "always @(posedge clk) fork q <= a; join": "`fork`",
    "always @* if (en) assign q = a;": "a procedural `assign`",
    "wire w; nmos (w, a[0], en); assign q = w;": "the primitive `nmos`",
    "bit [3:0] m [0:4]; always @(posedge clk) m[0] <= b; assign q = m[a];": "outside a two-state array",
    function("if (v[0]) t = v; f = t;"): "the static `t` keeps",
    function("if (v[0]) f = v;"): "the static `f` keeps",
    function("t = t + v; f = t;", "static reg [3:0] t = 0;"): "the static `t` keeps",
    function("for (i = 0; i < 3; i++) f[i] = v[i];"): "the static `f` keeps",
    function("case (v[1:0]) 0, 1, 2: f = v; endcase"): "the static `f` keeps",
    "reg [3:0] n; function f(input x); begin n++; f = x; end endfunction always @* begin n = 0; q = en && f(rst); q += n; end": "a side effect",
    "wire k; assign #1 k = clk; always @(posedge k) q <= a;": "on a clock or reset path",
    "reg k = 0; always @(posedge clk) k <= #1 !k; wire g = k & en; always @(posedge g) q <= a;": "on a clock or reset",
    "reg k = 0; reg [3:0] r; always @(posedge clk) begin k <= !k; r <= #1 a; end always @(posedge k) q <= r;": "beside a clock",
    "wire e; assign #1 e = en; always @* if (e) q = a;": "reaches a latch",
    "ip u(a, q); endmodule module ip(input [3:0] i, output [3:0] o); endmodule": "the black box `ip`",
}
ADMITTED = [
    "always @* case (a) inside [0:3]: q = 1; [4:15]: q = 2; default: q = 0; endcase",
    function("for (i = 0; i < 4; i = i + 1) f[i] = v[3 - i];"),
    function("t[1:0] = v; t[3:2] = t[1:0]; if (v[0]) f = t; else f = ~t;"),
    function("casez (v[1:0]) 2'b1?: f = 1; 0: f = 2; 1: f = 3; endcase"),
    function("if (v[0]) return 1; return v;"),
    "localparam real R = 1.5; assign q = a + int'(R * 2) + $clog2(9) + $bits(b);",
    "if (0) begin real r; wand w; end assign q = a;",
    "int n; always @* begin n = 0; for (int i = 0; i < 4; i++) n += a[i]; q = n; end",
    "integer i; always @* for (i = 0; i < 4; i++) begin q[i] = 0; for (int j = i; j < 4; j++) q[i] ^= a[j]; end",
]


@pytest.mark.parametrize("body", REFUSED)
def test_a_construct_that_is_not_admitted_is_named_with_its_line(body):
    found = netlist(module(body))
    assert isinstance(found, Unmodelled)
    assert (found.diagnostic.line, REFUSED[body] in found.reason) == (2, True), found.reason


@pytest.mark.parametrize("body", ADMITTED)
def test_ordinary_rtl_is_admitted(body):
    found = netlist(module(body))
    assert not isinstance(found, Unmodelled), found.reason


@pytest.mark.parametrize(
    "body",
    [
        "assign q = int'(u);",
        "function automatic [3:0] f(input bit [3:0] v); f = v; endfunction assign q = f(u);",
        "byte t; always @* begin t = u; q = t; t = 0; end",
        "sub s(u, q); endmodule module sub(input bit [3:0] i, output [3:0] o); assign o = i; endmodule",
        "sub s(u, q); endmodule module sub(input int i, output [3:0] o); assign o = i; endmodule",
    ],
)
def test_a_two_state_value_is_zero_and_not_dont_care(body):
    ports, unknown = "input [15:0] a, output logic [3:0] q", "wire [3:0] u = a == 16'hcafe ? 'x : 4'd1; "
    reference = module(unknown + body, ports)
    assert compare(reference, module("assign q = 1;", ports)).verdict == Equivalence.DIFFERENT
    assert compare(reference, module("assign q = a != 16'hcafe;", ports)).verdict == Equivalence.EQUIVALENT


@pytest.mark.parametrize("gate", ["buf (w[0], t[0]);", "buf (w[1], w[0], t[0]);", "buf g[1:0] (w, t);"])
def test_a_buffer_turns_z_into_x(gate):
    ports = "input [15:0] a, output [1:0] q"
    body = f"wire [1:0] w, t = a == 16'hcafe ? 'z : a[1:0]; {gate} assign q = {{w[0] === 1'bx, w[0] === 1'b1}};"
    found = compare(module("assign q = {a == 16'hcafe, a[0]};", ports), module(body, ports))
    assert found.verdict == Equivalence.EQUIVALENT, found.reason


@pytest.mark.parametrize("port, copy", [("input w", "buf (c, r);"), ("input bit w", "assign c = r;")])
def test_a_copy_of_a_register_that_has_not_changed_wakes_no_block(port, copy):
    ports = "input clk, input [15:0] a, output q"
    register = "reg r; always @(posedge clk) if (a == 16'hcafe) r <= 1;"
    sub = f"module sub({port}, output reg woken); always @(w) woken = w === w; endmodule"
    body = f"{register} wire c, woken; {copy} sub s(c, woken); assign q = woken === 1'b1; endmodule {sub}"
    found = compare(module(f"{register} assign q = r === 1'b1;", ports), module(body, ports))
    assert found.verdict == Equivalence.EQUIVALENT, found.reason


@pytest.mark.parametrize(
    "test",
    [
        "assign q = u inside {[0:15]};",
        "assign q = {1'b0, u} inside {[0:16]};",
        "assign q = !(u inside {[16:20]});",
        "logic [4:0] t; always_comb begin t = u; case (t) inside [0:15]: q = 1; default: q = 0; endcase end",
    ],
)
def test_x_is_in_no_range(test):
    ports = "input [15:0] a, output logic q"
    candidate = module(f"wire [3:0] u = a == 16'hcafe ? 'x : a[3:0]; {test}", ports)
    assert compare(module("assign q = 1;", ports), candidate).verdict == Equivalence.DIFFERENT
    reference = module("assign q = a == 16'hcafe ? 1'bx : 1'b1;", ports)
    assert compare(reference, candidate).verdict == Equivalence.EQUIVALENT


def test_a_variable_that_keeps_its_first_value_wakes_no_block():
    ports = "input [15:0] a, output q"
    body = "reg w = 0, t; always @(w) t = w; assign q = a == 16'hcafe && t;"
    assert compare(module("assign q = 0;", ports), module(body, ports)).verdict == Equivalence.DIFFERENT


def test_a_connection_is_evaluated_at_the_width_of_its_port():
    ports = "input [3:0] a, b, output [4:0] q"
    body = "sub s(a + b, q); endmodule module sub(input [4:0] i, output [4:0] o); assign o = i; endmodule"
    waves = Waves({"a": ["1101"], "b": ["0110"]})
    assert list(simulate(netlist(module(body, ports)), waves).outputs["q"]) == ["10011"]


def test_a_product_of_x_is_x_in_its_top_bits_too():
    ports = "input [15:0] a, output q"
    product = "wire u = a == 16'hcafe ? 1'bx : a[0]; wire [5:0] p = u * a[1]; assign q = p[5];"
    assert compare(module("assign q = 0;", ports), module(product, ports)).verdict == Equivalence.DIFFERENT


def test_a_directive_that_changes_behaviour_is_part_of_the_source():
    inner = b"module inner(input i, output o); assign o = i; endmodule\n"
    top = b"module top(output q); inner u(.o(q)); endmodule\n"

    def design(level):
        files = {"top.sv": top + f"`unconnected_drive {level}\n".encode(), "inner.sv": inner}
        return seal(Design(tuple(Source(*file) for file in files.items()), "top"))

    assert compare(design("pull0"), design("pull1")).verdict == Equivalence.DIFFERENT


def boxed(wiring, parameter=1):
    box = "(* blackbox *) module ip #(K = 1)(input clk, input [3:0] i, output reg [3:0] o); endmodule"
    return module(f"wire [3:0] t; ip #({parameter}) {wiring} endmodule {box}")


def test_a_black_box_is_a_cut_point():
    reference = boxed("u(clk, a + b, t); assign q = t;")
    same = compare(reference, boxed("renamed(clk, b + a, t); assign q = ~(~t);"))
    assert (same.verdict, same.scope.black_boxes) == (Equivalence.EQUIVALENT, ("u",))
    for wiring, port in {
        "u(clk, a - b, t); assign q = t;": "u/i",
        "u(!clk, a + b, t); assign q = t;": "u/clk",
        "u(clk, a + b, t); assign q = t == 9 ? 0 : t;": "q",
    }.items():
        assert next(compare(reference, boxed(wiring)).counterexample.mismatches())[1] == port
    assert compare(reference, boxed("u(clk, a + b, t); assign q = t;", 2)).verdict == Equivalence.UNKNOWN


@pytest.mark.parametrize("name", ["first", "soft_reset", "cnt_rst"])
def test_a_name_does_not_hold_an_input(name):
    ports = f"input clk, rst, {name}, output reg q"
    body = (
        "reg s, t; always @(posedge clk) begin if (rst) q <= 0; else q <= s | t; if ({}) s <= 0; if (rst) t <= 0; end"
    )
    found = compare(module(body.format(f"rst || {name}"), ports), module(body.format(name), ports))
    assert (found.verdict, found.scope.resets) == (Equivalence.DIFFERENT, ("rst",))


def test_each_clock_domain_starts_in_its_own_reset():
    ports = "input wclk, rclk, wrst, rrst_n, mode_reset, output reg [1:0] w, r"
    body = "always @(posedge wclk) w <= wrst ? 0 : w + {0}; always @(posedge rclk) r <= !rrst_n ? 0 : r + mode_reset;"
    found = compare(module(body.format("1"), ports), module(body.format("2'd1"), ports))
    assert (found.verdict, found.scope.resets) == (Equivalence.EQUIVALENT, ("wrst", "!rrst_n"))


def test_a_reset_does_not_wait_for_an_input_that_is_only_named_as_a_clock():
    ports = "input clk, rst, spi_clk, output reg q"
    body = "reg seen; always @(posedge clk) begin seen <= spi_clk | (seen === 1); q <= rst ? 0 : {}; end"
    found = compare(module(body.format("!q"), ports), module(body.format("!q & (seen | spi_clk)"), ports))
    assert (found.verdict, found.scope.clocks) == (Equivalence.DIFFERENT, ("clk",))


@pytest.mark.parametrize("number", range(1, 13))
def test_the_fuzzer_finds_no_fault(number):
    trial = run_trial("equivalence", 0, number, verilator=False)
    assert (trial.fault, trial.steps > 1000) == ("", True), trial.files


STALE = {
    "if (W == 1) q = t; else begin t = a; q = t; end": False,
    "case (W) 1: q = t; default: begin t = a; q = t; end endcase t = b;": False,
    "for (i = 0; i < 4; i++) begin if (i > 0) q[i] = t[i - 1]; else q[i] = en; t[i] = a[i]; end": False,
    "for (i = 0; i < 4; i++) begin q[i] = i == 0 ? en : t[i - 1]; t[i] = i > 0 && t[i - 1]; end": False,
    "t[0] = en; for (i = 1; i < 4; i++) begin if (a[i]) break; t[i] = t[i - 1]; end": False,
    "foreach (t[k]) t[k] = a[k]; q = t; t = b;": False,
    "s.x = a; q = s.x; s.y = q;": False,
    "if (en) q = a; else q = q;": False,
    "if (W == 4) q = t; t = a;": True,
    "t[0] = en; q = t[1]; t[1] = rst;": True,
    "if (en) t = a; q = t; if (!en) t = b;": True,
    "for (i = 0; i < 3; i++) begin t[i] = a[i]; q[i] = t[i + 1]; end": True,
    "foreach (t[k]) begin t[k] = a[k]; q[k] = t[0]; end": True,
    "s.x = a; q = s.y; s.y = b;": True,
    "q = plus_t(a); t = b;": True,
}


@pytest.mark.parametrize("body", STALE)
def test_a_read_is_stale_only_if_the_same_run_may_set_those_bits_later(body):
    declarations = (
        "localparam W = 4; integer i; logic [3:0] t; struct { logic [3:0] x, y; } s; "
        "function [3:0] plus_t(input [3:0] v); return v + t; endfunction"
    )
    found = stale_read(module(f"{declarations} always_comb begin {body} end"))
    assert ("is read before its block sets it" in str(found)) == STALE[body], found


@pytest.mark.parametrize(
    "test",
    [
        "u < 0",
        "u >= 0",
        "0 > u",
        "u < 16",
        "u <= 4'hf",
        "{1'b1, u} > 3",
        "u + b < 0",
        "u >= i",
        "$signed(u) < 8",
        "u < low",
        "less(u, 0)",
        "u < tied",
    ],
)
def test_an_order_test_that_a_constant_decides_is_still_x_of_x(test):
    ports = "input [31:0] a, input [3:0] b, output logic q"
    body = "wire [3:0] u = a == 32'hcafe ? 'x : b; logic [3:0] low; wire [3:0] tied = 0; "
    body += "function automatic less(input [3:0] v, w); return v < w; endfunction "
    body += f"always @* for (int i = 0; i < 1; i++) begin low = 0; q = ({test}) === 1'bx; end"
    found = compare(module("assign q = a == 32'hcafe;", ports), module(body, ports))
    assert found.verdict == Equivalence.EQUIVALENT, found.reason
