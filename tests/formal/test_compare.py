import re
from pathlib import Path

import pytest
import pythondata_cpu_picorv32

from gatewright import InputError, hdl
from gatewright.formal import Equivalence, compare
from gatewright.hdl import Design, seal
from gatewright.sim import replay

PORTS = "input clk, clk2, rst, en, input [3:0] a, b, output logic [3:0] q"


def module(body, ports=PORTS):
    inside, _, beside = body.partition("endmodule")
    return seal(Design.of(f"module top({ports});\n{inside}\nendmodule\n{beside}", "top"))


def flop(events, body):
    return f"always @({events}) {body}"


COUNT = "if (rst) q <= 0; else if (en) q <= q + 1;"
BINARY = """reg [1:0] s;
always @(posedge clk) if (rst) s <= 0; else case (s) 0: s <= en; 1: s <= en ? 2 : 0; 2: s <= en ? 2 : 0; default: s <= 0;
endcase
assign q = s == 2;"""
ONE_HOT = """reg [2:0] s;
always @(posedge clk) s <= rst ? 1 : {en & (s[1] | s[2]), en & s[0], !en};
assign q = s[2];"""
MEMORY = "reg [3:0] m [0:7]; always @(posedge clk) if (en) m[a[2:0]] <= b; assign q = m[b[2:0]];"
SAME = {
    "state encodings": (BINARY, ONE_HOT),
    "a hierarchy with parameters": (
        "assign q = a + 4'd3;",
        "add #(3) u(a, q); endmodule module add #(N = 1)(input [3:0] i, output [3:0] o); assign o = i + N; endmodule",
    ),
    "an inverted asynchronous reset": (
        flop("posedge clk or posedge rst", COUNT),
        "wire n = !rst;" + flop("posedge clk or negedge n", COUNT.replace("(rst)", "(!n)")),
    ),
    "no reset": (
        "reg [3:0] r; always @(posedge clk) {q, r} <= {r, a};",
        "reg [3:0] r; always @(posedge clk) {q, r} <= {~r, ~a};",
    ),
    "an initial value where the reference has none": (
        flop("posedge clk", COUNT),
        "initial q = 9;" + flop("posedge clk", COUNT),
    ),
    "both edges": (
        flop("posedge clk or negedge clk", "q <= a;"),
        "reg [3:0] p, n; always @(posedge clk) p <= a; always @(negedge clk) n <= a; assign q = clk ? p : n;",
    ),
    "two clocks": (
        "reg [3:0] r; always @(posedge clk) r <= a; always @(posedge clk2) q <= r;",
        "reg [3:0] r; always @(posedge clk) r <= ~a; always @(posedge clk2) q <= ~r;",
    ),
    "a latch": ("always @* if (en) q = a;", "assign q = en ? a : q;"),
    "a memory": (MEMORY, MEMORY.replace("<= b", "<= ~b").replace("q = m", "q = ~m").replace("0:7", "7:0")),
    "tri-states": ("assign q = en ? a : 'z;", "always @* if (!en) q = 4'bzzzz; else q = a;"),
    "don't care": ("assign q = en ? a : 'x;", "assign q = a;"),
    "a unit delay": (flop("posedge clk", "q <= a;"), flop("posedge clk", "q <= #1 a;")),
    "a named unit delay": (flop("posedge clk", "q <= a;"), "parameter TP = 1;" + flop("posedge clk", "q <= #TP a;")),
    "a delay before an assertion": (
        "assign q = a;",
        "assign q = a; always @(posedge clk) begin #10; if (!rst) same: assert (q == a) else $error; end",
    ),
    "a supply net": ("assign q = a;", "supply1 [3:0] high; assign q = a & high;"),
    "a guarded edge": (flop("posedge clk", "if (en) q <= a;"), flop("posedge clk iff en", "q <= a;")),
    "a chain through one vector": ("assign q = {^a, ^a[2:0], ^a[1:0], a[0]};", "assign q = a ^ {q[2:0], 1'b0};"),
    "source that Icarus refuses": ("assign q = a == 1 || a == 4 || a == 5;", "assign q = a inside {1, [4:5]};"),
}
DIFFERENT = {
    "synchronous and asynchronous reset": (flop("posedge clk or posedge rst", COUNT), flop("posedge clk", COUNT), 1),
    "the other edge": (flop("posedge clk", "q <= a;"), flop("negedge clk", "q <= a;"), 2),
    "the other clock": (flop("posedge clk", "q <= a;"), flop("posedge clk2", "q <= a;"), 2),
    "initial values": ("initial q = 1;" + flop("posedge clk", COUNT), "initial q = 2;" + flop("posedge clk", COUNT), 1),
    "a lost initial value": ("initial q = 0;" + flop("posedge clk", COUNT), flop("posedge clk", COUNT), 1),
    "X in the candidate": ("assign q = a;", "assign q = a == 7 ? 'x : a;", 1),
    "Z in the candidate": ("assign q = en ? a : 0;", "assign q = en ? a : 'z;", 1),
    "a driver where there must be none": ("assign q = en ? a : 'z;", "assign q = a;", 1),
    "an undriven output": ("assign q = 0;", "", 1),
    "a block that never wakes": ("assign q = 0;", "always @* q = 0;", 1),
    "an incomplete event list": ("assign q = a & b;", "always @(a) q = a & b;", 2),
    "a latch for a flip-flop": (flop("posedge clk", "q <= a;"), "always @* if (clk) q = a;", 2),
    "a test for X": ("assign q = a;", "reg u; assign q = u === 1'bx ? ~a : a;", 1),
    "two drivers": ("assign q = a;", "wire [3:0] w = a; assign w = en ? b : 'z; assign q = w;", 1),
    "translate_off": (
        "assign q = a;",
        "always @* begin q = a;\n// synopsys translate_off\nq = b;\n// synopsys translate_on\nend",
        1,
    ),
    "full_case": ("assign q = en ? a : b;", "always @* (* full_case *) case (en) 1: q = a; endcase", 1),
    "a read before the write": ("assign q = a;", "reg [3:0] t; always @* begin q = t; t = a; end", 1),
    "a late count": (flop("posedge clk", COUNT), flop("posedge clk", COUNT.replace("q + 1", "q == 9 ? 0 : q + 1")), 22),
}


@pytest.mark.parametrize("name", SAME)
def test_designs_that_behave_alike_are_proved(name):
    found = compare(*map(module, SAME[name]))
    assert (found.verdict, found.reason) == (Equivalence.EQUIVALENT, "")


@pytest.mark.parametrize("name", DIFFERENT)
def test_a_difference_comes_with_a_shortest_trace_that_replays(name):
    *bodies, steps = DIFFERENT[name]
    reference, candidate = map(module, bodies)
    found = compare(reference, candidate)
    assert (found.verdict, found.depth) == (Equivalence.DIFFERENT, steps)
    assert not any(replay(reference, found.counterexample).mismatches())
    assert {step for step, _ in replay(candidate, found.counterexample).mismatches()} == {steps - 1}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("always @(posedge clk) q <= #20 a;", "design.sv:2: a netlist cannot model this delay"),
        ("always @(posedge clk) q <= a; reg t; always @(posedge clk) #20 if (en) begin end else t <= 1;", "this delay"),
        ("always @(posedge clk) q <= a; reg t; always @(posedge clk) #20 if (t++) begin end", "this delay"),
        ("always @(posedge clk) q <= a; always @(posedge clk) if (a == 3 && b == 5) q <= a;", "more than one block"),
        (
            "always @(posedge clk) begin q <= a; if (a == 3 && b == 5 && en && rst && q == 1) $finish; end",
            "$fatal",
        ),
        ("wire (weak0, weak1) [3:0] w = a; always @(posedge clk) q <= w;", "drive strengths"),
        ("wire w; pullup (w); always @(posedge clk) q <= a & {4{w}};", "`pullup`"),
    ],
)
def test_what_a_netlist_cannot_show_is_never_proved(body, reason):
    found = compare(module("always @(posedge clk) q <= a;"), module(body))
    assert found.verdict == Equivalence.UNKNOWN
    assert reason in found.reason


@pytest.mark.parametrize(
    "body",
    [
        "reg t; always @* begin q = a == 32'hcafe ? t : b; t = b; end",
        "function f(input [31:0] x); f = x == 32'hcafe && b; endfunction wire w = f(a); assign q = a == 32'hcafe ? w : b;",
    ],
)
def test_a_stale_value_that_seldom_shows_is_not_proved(body):
    ports = "input [31:0] a, input b, output logic q"
    found = compare(module("assign q = b;", ports), module(body, ports))
    assert found.verdict == Equivalence.UNKNOWN
    assert "so a simulator" in found.reason


def test_a_race_between_blocks_is_not_proved():
    ports, stage = "input clk, input [31:0] a, output reg q", "reg r = 0; always @(posedge clk) q <= r; "
    pair = (module(f"{stage} always @(posedge clk) r {each} a == 32'hcafe;", ports) for each in ("<=", "="))
    found = compare(*pair)
    assert found.verdict != Equivalence.EQUIVALENT
    assert found.verdict == Equivalence.DIFFERENT or "races with the blocking assignment to `r`" in found.reason


def test_the_same_tokens_are_equivalent_even_with_no_netlist():
    racing = "always @(posedge clk) q <= a; always @(posedge clk) if (en) q <= {};"
    reference = module(racing.format("b & &a"))
    found = compare(reference, module("// A copy\r\n" + racing.replace(" <= ", "<=\n\t").format("b & & a")))
    assert (found.verdict, found.method) == (Equivalence.EQUIVALENT, "identical source")
    assert compare(reference, module(racing.format("b &&a"))).verdict == Equivalence.DIFFERENT


def test_assertions_are_not_behaviour():
    checked = "assign q = a; always @* assert (a != 3); assert property (@(posedge clk) a |=> b);"
    assert compare(module("assign q = a;"), module(checked)).verdict == Equivalence.EQUIVALENT
    acting = "always @* begin q = a; assert (a != 3) else q = 0; end"
    assert compare(module("assign q = a;"), module(acting)).verdict == Equivalence.DIFFERENT


def test_a_loop_that_rarely_oscillates_is_not_proved():
    ports = "input [31:0] a, output q"
    found = compare(module("assign q = 1;", ports), module("assign q = a == 32'hcafe ? !q : 1;", ports))
    assert found.verdict != Equivalence.EQUIVALENT


def test_rewritten_logic_around_registers_that_start_as_x_is_proved():
    ports = "input clk, load, input [63:0] data, output reg [63:0] q"
    rule = "always @(posedge clk) if (load) q <= data; else for (int i = 0; i < 64; i++) {}"
    near = "2'(q[(i + 63) % 64]) + q[i] + q[(i + 1) % 64]"
    bodies = (f"q[i] <= {near} == 2'd1;", f"case ({near}) 2'd1: q[i] <= 1; default: q[i] <= 0; endcase")
    assert compare(*(module(rule.format(each), ports) for each in bodies)).verdict == Equivalence.EQUIVALENT


def test_a_long_count_up_equals_a_count_down():
    head = "reg [8:0] n; always @(posedge clk) "
    up = head + "n <= rst || n == 399 ? 0 : n + 1; assign q = n == 399;"
    down = head + "n <= rst || n == 0 ? 399 : n - 1; assign q = n == 0;"
    assert compare(module(up), module(down), seconds=300).verdict == Equivalence.EQUIVALENT


def test_a_reference_that_is_always_x_proves_nothing():
    found = compare(module("always @(posedge clk) q <= q + 1;"), module("assign q = 0;"))
    assert found.verdict == Equivalence.UNKNOWN
    assert "always X" in found.reason


def test_one_input_in_billions_is_found():
    ports = "input [31:0] a, b, output [31:0] q"
    found = compare(module("assign q = a + b;", ports), module("assign q = a + b + (a == 32'hdeadbeef);", ports))
    assert found.counterexample.inputs["a"] == [f"{0xDEADBEEF:b}"]


def test_a_multiplier_identity_is_proved_by_trying_every_input():
    ports = "input [6:0] a, input [5:0] b, c, output [13:0] q"
    found = compare(module("assign q = a * b + a * c;", ports), module("assign q = a * (b + c);", ports))
    assert (found.verdict, found.method) == (Equivalence.EQUIVALENT, "exhaustive simulation")


def test_a_difference_out_of_reach_is_unknown_with_the_depth_searched():
    counter = "reg [39:0] n = 0; always @(posedge clk) n <= rst ? 0 : n + 1; assign q = n[39] ? {} : 0;"
    found = compare(module(counter.format(0)), module(counter.format(1)), seconds=3)
    assert found.verdict == Equivalence.UNKNOWN
    assert "Neither a proof nor a difference" in found.reason


def test_an_inout_port_is_driven_from_both_sides():
    ports = "input en, a, inout pad, output q"
    reference = module("assign pad = en ? a : 1'bz; assign q = pad;", ports)
    inner = "io u(pad, en, a, q); endmodule module io(inout p, input e, a, output q); bufif1 (p, a, e); assign q = p; endmodule"
    assert compare(reference, module(inner, ports)).verdict == Equivalence.EQUIVALENT
    assert (
        compare(reference, module("assign pad = en ? a : 1'bz; assign q = a;", ports)).verdict == Equivalence.DIFFERENT
    )


def test_a_reset_is_found_whatever_its_name_says_and_can_be_named():
    low = [module(body.replace("(rst)", "(!rst)").replace("rst ?", "!rst ?")) for body in (BINARY, ONE_HOT)]
    assert compare(*low).verdict == Equivalence.EQUIVALENT
    odd = [module(body.replace("rst", "go"), PORTS.replace("rst", "go")) for body in (BINARY, ONE_HOT)]
    assert compare(*odd).verdict == Equivalence.DIFFERENT
    assert compare(odd[0].with_clocking(None, ["go"]), odd[1]).verdict == Equivalence.EQUIVALENT
    with pytest.raises(InputError, match=r'no one-bit input "og".*"go"|Choose from'):
        hdl.check_clocking(odd[0].with_clocking(None, ["og"]))


def test_assumptions_narrow_the_inputs_and_cannot_be_empty():
    pair = module("assign q = a % 10;"), module("assign q = a;")
    assert compare(*pair, assume=["a < 10"]).verdict == Equivalence.EQUIVALENT
    assert compare(*pair, assume=["a < 11"]).counterexample.inputs["a"] == ["1010"]
    with pytest.raises(InputError, match="No input meets the assumptions"):
        compare(*pair, assume=["a < 3", "a > 5"])
    with pytest.raises(InputError, match="not a Verilog expression over the ports"):
        compare(*pair, assume=["c < 3"])


def test_delays_in_a_slow_time_unit_are_no_difference():
    text = f"`timescale 1us/1ns\nmodule top({PORTS}); always @(posedge clk) q <= #1 a; endmodule"
    found = compare(module("always @(posedge clk) q <= a;"), seal(Design.of(text, "top")))
    assert found.verdict == Equivalence.EQUIVALENT


def test_a_port_that_is_not_made_of_bits_is_named():
    found = compare(*(module(f"assign q = {each};", "input real r, output q") for each in ("r > 1", "1 < r")))
    assert (found.verdict, "`r` is not made of bits" in found.reason) == (Equivalence.UNKNOWN, True)


def test_other_ports_are_a_difference():
    found = compare(module("assign q = a;"), module("assign q = a;", PORTS.replace("logic [3:0]", "[4:0]")))
    assert (found.verdict, found.reason) == (Equivalence.DIFFERENT, "`q` is 5 bits wide, and must be 4.")


@pytest.mark.parametrize(
    "bug",
    [
        ("<= current_pc + my_decoded_imm_j", "<= current_pc - my_decoded_imm_j"),
        pytest.param(
            ("my_alu_out = my_reg_op1 ^ my_reg_op2", "my_alu_out = my_reg_op1 | my_reg_op2"), marks=pytest.mark.slow
        ),
    ],
)
def test_picorv32_equals_a_renamed_copy_and_not_one_with_a_bug(bug):
    text = Path(pythondata_cpu_picorv32.data_location, "picorv32.v").read_text()
    renamed = re.sub(r"\b(reg_\w+|cpu_state\w*|instr_\w+|decoded_\w+|alu_\w+)\b", r"my_\1", text).replace("\t", "  ")
    broken = renamed.replace(*bug)
    assert text != renamed != broken
    original, renamed, broken = (seal(Design.of(each, "picorv32")) for each in (text, renamed, broken))
    assert compare(original, renamed, seconds=600).verdict == Equivalence.EQUIVALENT
    assert compare(original, broken, seconds=600).verdict == Equivalence.DIFFERENT
