"""Proofs over matched registers, memories that stay whole, netlists, and ports that are not vectors."""

import time

import pytest

from benchmarks.fuzz.__main__ import run_trial
from gatewright.formal import Equivalence, compare
from gatewright.formal.compositional import Prover
from gatewright.formal.design_pair import Parts
from gatewright.formal.engine import Method
from gatewright.formal.unsettled import describe_unsettled
from gatewright.hdl import Design, driving_lines, interface, seal
from gatewright.hdl.plain_ports import with_plain_ports
from gatewright.tools.yosys import yosys

EQUIVALENT, DIFFERENT, UNKNOWN = Equivalence.EQUIVALENT, Equivalence.DIFFERENT, Equivalence.UNKNOWN


def compared(reference, candidate, seconds=120, assume=()):
    return compare(*(seal(Design.of(text, "top")) for text in (reference, candidate)), seconds=seconds, assume=assume)


def edited(text, old, new):
    assert old in text
    return text.replace(old, new)


MIXER = """module top(input clk, rst, start, input [103:0] key, output idle, output reg [103:0] digest);
  localparam [1:0] WAIT = 0, MIX = 1, EMIT = 2;
  reg [1:0] phase; reg [2:0] turn; reg [103:0] pool;
  assign idle = phase == WAIT;
  always @(posedge clk)
    if (rst) begin phase <= WAIT; turn <= 0; pool <= 0; digest <= 0; end
    else case (phase)
      WAIT: if (start) begin phase <= MIX; pool <= key; end
      MIX: begin pool <= {pool[95:0], pool[103:96] + pool[7:0]}; turn <= turn + 1; if (&turn) phase <= EMIT; end
      EMIT: begin digest <= digest ^ pool; phase <= WAIT; end
    endcase
endmodule"""


def test_logic_that_is_rewritten_between_the_same_registers_needs_no_reset():
    found = compared(MIXER, edited(MIXER, "digest ^ pool", "(digest | pool) & ~(digest & pool)"))
    assert (found.verdict, found.method, found.scope.resets, found.scope.two_state) == (
        EQUIVALENT,
        Method.PARTS,
        (),
        False,
    )


def test_states_that_are_recoded_beside_a_datapath_are_proved():
    found = compared(MIXER, edited(MIXER, "WAIT = 0, MIX = 1, EMIT = 2", "WAIT = 2, MIX = 3, EMIT = 1"))
    assert (found.verdict, found.method, found.scope.resets) == (EQUIVALENT, Method.PARTS, ("rst",))


SCRAMBLER = """module sum(input [7:0] a, b, output [7:0] s); assign s = a + b; endmodule
module top(input clk, pick, input [63:0] words, key, output reg [15:0] product, output reg [199:0] past);
  wire [7:0] left = pick ? words[7:0] : key[15:8] ^ words[63:56], right = words[31:24] & words[47:40], total;
  sum adder(left, right, total);
  always @(posedge clk) begin product <= {key[63:56], total} * words[15:0]; past <= {past, product}; end
endmodule"""
MULTIPLIER = """module times(input [23:0] a, b, output [23:0] p); assign p = a * b; endmodule
module top(input [23:0] x, y, output [23:0] z); wire [23:0] both; times unit(x, y, both); assign z = ~both; endmodule"""


def test_rewritten_arithmetic_is_cut_out_of_the_logic_around_it():
    found = compared(SCRAMBLER, edited(SCRAMBLER, "a + b", "(a * 8'd11 + b * 8'd11) * 8'd163"))
    assert (found.verdict, found.method, found.scope.two_state) == (EQUIVALENT, Method.PARTS, False)


def test_an_unknown_names_the_net_that_is_not_settled_and_its_instance():
    designs = [seal(Design.of(text, "top")) for text in (MULTIPLIER, edited(MULTIPLIER, "a * b", "(a + 1) * b - b"))]
    prover = Prover(Parts.of(interface(designs[0]), designs, memories=False), two_state=False, tries_at_once=False)
    said = describe_unsettled(prover.run(time.monotonic() + 1.5, 0).unsettled)
    assert said.startswith("Not settled: the net `unit.p`. It helps to compare the module that holds `unit` by itself")


def test_a_difference_too_rare_for_simulation_is_not_proved_away():
    found = compared(MIXER, edited(MIXER, "pool <= key;", "pool <= key ^ (key[39:0] == 40'h5a_c3_1e_77_09);"))
    assert (found.verdict, found.counterexample is not None) == (DIFFERENT, True)


RAM = """module top(input clk, write, input [15:0] at, from, input [31:0] data, output reg [31:0] word);
  reg [31:0] cells [0:65535];
  always @(posedge clk) begin if (write) cells[at] <= data; word <= cells[from]; end
endmodule"""
BANKS = """module top(input clk, write, input [15:0] at, from, input [31:0] data, output [31:0] word);
  reg [1:0] chosen; wire [31:0] words [0:3];
  always @(posedge clk) chosen <= from[1:0];
  for (genvar k = 0; k < 4; k++) begin : bank
    reg [31:0] cells [0:16383]; reg [31:0] held;
    always @(posedge clk) begin if (write && at[1:0] == k) cells[at[15:2]] <= data; held <= cells[from[15:2]]; end
    assign words[k] = held;
  end
  assign word = words[chosen];
endmodule"""
HALVES = """module top(input clk, write, input [15:0] at, from, input [31:0] data, output reg [31:0] word);
  reg [15:0] upper [0:65535], lower [0:65535];
  always @(posedge clk) if (write) begin upper[at] <= data[31:16]; lower[at] <= data[15:0]; end
  always @(posedge clk) word <= {upper[from], lower[from]};
endmodule"""


@pytest.mark.parametrize(("reference", "candidate"), [(RAM, BANKS), (RAM, HALVES), (BANKS, RAM)])
def test_a_large_memory_is_proved_equal_to_its_banks(reference, candidate):
    found = compared(reference, candidate)
    assert (found.verdict, found.scope.two_state) == (EQUIVALENT, False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("chosen <= from[1:0]", "chosen <= at[1:0]"),
        ("at[1:0] == k", "at[0] == k % 2"),
        ("cells[from[15:2]]", "cells[from[14:1]]"),
    ],
)
def test_a_fault_in_the_banks_is_shown(old, new):
    assert compared(RAM, edited(BANKS, old, new)).verdict == DIFFERENT


def test_a_memory_that_drops_one_write_is_shown():
    found = compared(RAM, edited(RAM, "if (write)", "if (write && {at, data} != 48'h1234_0bad_cafe)"))
    assert (found.verdict, f"{0x0BADCAFE:032b}" in found.counterexample.expected["word"]) == (DIFFERENT, True)


def test_a_memory_that_is_not_settled_is_named():
    late = edited(RAM, "always", "reg [39:0] age = 0; always @(posedge clk) age <= age + 1; always")
    found = compared(RAM, edited(late, "if (write)", "if (write && !age[39])"), seconds=4)
    assert (found.verdict, "the memory `cells`" in found.detail) == (UNKNOWN, True)


def test_a_memory_that_starts_otherwise_is_shown():
    reference = edited(RAM, "always", "initial cells[40000] = 7; always")
    assert compared(reference, edited(reference, "= 7", "= 6")).verdict == DIFFERENT


CORE = """module top(input clk, rst_n, run, input [1:0] op, rd, rs, input [55:0] imm, output logic [55:0] out);
  logic open, busy; logic [55:0] file [4]; logic unused = run & rst_n;
  always_latch if (!clk) open = run | busy;
  wire gated = clk & open;
  always_ff @(posedge gated or negedge rst_n)
    if (!rst_n) begin busy <= 0; out <= 0; end
    else begin busy <= op[0]; if (op == 2) out <= file[rs]; end
  always_ff @(posedge gated) if (op == 0) file[rd] <= imm; else if (op == 1) file[rd] <= file[rs] >> 1;
endmodule"""
RARE_FAULT = edited(CORE, "file[rs] >> 1", "file[rs] >> (file[rs][47:0] === 48'h7e57_c0de_0bad ? 2 : 1)")


def test_a_rare_wrong_value_is_followed_from_a_register_to_an_output_within_the_assumptions():
    found = compared(CORE, RARE_FAULT, assume=["rd == 2", "imm[55]"])
    assert (found.verdict, set(found.counterexample.inputs["rd"])) == (DIFFERENT, {"10"})


def test_a_clock_gate_whose_enable_comes_from_its_own_domain_has_a_netlist():
    small = edited(CORE, "55:0", "1:0")
    assert compared(small, edited(small, "run | busy", "run")).method == Method.RANDOM
    assert compared(small, edited(small, "run | busy", "busy || run")).verdict == EQUIVALENT


def test_a_pipeline_that_is_retimed_across_a_multiplier():
    top = "module top(input clk, input [11:0] a, b, output reg [23:0] y); reg [23:0] p, q; %s endmodule"
    late = top % "always @(posedge clk) begin p <= {b, a}; q <= p; y <= q[11:0] * q[23:12]; end"
    early = top % "always @(posedge clk) begin p <= a * b; q <= p; y <= q; end"
    assert compared(late, early).verdict == EQUIVALENT


DUAL_PORT = """module top(input clk_a, clk_b, we_a, we_b, input [2:0] a, b, input [4:0] in_a, in_b, output reg [4:0] y, z);
  reg [4:0] ram [8];
  always @(posedge clk_a) if (we_a) ram[a] <= in_a; else y <= ram[a];
  always @(posedge clk_b) if (we_b) ram[b] <= in_b; else z <= ram[b];
endmodule"""


def test_true_dual_port_memories():
    assert compared(DUAL_PORT, edited(DUAL_PORT, "ram", "table_")).verdict == EQUIVALENT
    assert compared(DUAL_PORT, edited(DUAL_PORT, "ram[b] <= in_b", "ram[b] <= in_a")).verdict == DIFFERENT


TIMER = """module top(input clk, rst, load, input [5:0] count, output done, output reg [5:0] left);
  reg [1:0] state;
  always @(posedge clk) if (rst) begin state <= 0; left <= 0; end else case (state)
    0: if (load) begin left <= count; state <= 1; end
    1: if (left > 2) left <= left - 3; else state <= 2;
    default: state <= 0;
  endcase
  assign done = state == 2;
endmodule"""


def synthesised(text):
    script = ["synth -top top", "write_verilog -noattr net.v"]
    result = yosys("top", [text.encode()], script, read_options="", outputs=["net.v"], files={}, seconds=120)
    return result.outputs["net.v"].decode()


def test_a_netlist_equals_its_source_and_no_other():
    assert compared(TIMER, synthesised(TIMER)).verdict == EQUIVALENT
    assert compared(TIMER, synthesised(edited(TIMER, "left > 2", "left > 3"))).verdict == DIFFERENT


CELLS = """
primitive flop(q, d, clock, clear); output q; reg q; input d, clock, clear;
  table
    *  b    0   : ? : - ;  ? (?0) 0 : ? : - ;  ? b (?0) : ? : - ;
    ?  ?    1   : ? : 0 ;  0 r    ? : ? : 0 ;  1 r 0    : ? : 1 ;
  endtable
endprimitive
primitive gate(output reg q, input d, open); table 0 1 : ? : 0; 1 1 : ? : 1; ? 0 : ? : -; endtable endprimitive
primitive vote(y, a, b, c); output y; input a, b, c;
  table 1 1 ? : 1; 1 ? 1 : 1; ? 1 1 : 1; 0 0 ? : 0; 0 ? 0 : 0; ? 0 0 : 0; endtable
endprimitive
module top(input clk, rst, a, b, output y, z); wire most;
  vote (most, a, b, y); flop state(y, most, clk, rst); gate late(z, a, clk);
endmodule"""
BEHAVIOUR = """module top(input clk, rst, a, b, output reg y, z);
  always @(posedge clk or posedge rst) if (rst) y <= 0; else y <= a & b | y & (a | b);
  always_latch if (clk) z = a;
endmodule"""


def test_user_defined_primitives():
    assert compared(BEHAVIOUR, CELLS).verdict == EQUIVALENT
    assert compared(BEHAVIOUR, edited(CELLS, "1 r 0 ", "1 r 0 : ? : 0; //")).verdict == DIFFERENT


BUS = """interface bus(input logic clk); logic valid; logic [3:0] data; modport sink(input clk, valid, data); endinterface
typedef struct { logic [3:0] total; logic odd [2]; } sums;
module top(input logic rst, bus.sink in, output sums out);
  always_ff @(posedge in.clk) if (rst) out.total <= 0; else if (in.valid) out.total <= out.total + in.data;
  assign out.odd[0] = in.data[0], out.odd[1] = ^in.data;
endmodule"""


def test_tops_with_interfaces_and_structures_as_ports():
    assert compared(BUS, edited(BUS, "out.total + in.data", "out.total - ~in.data - 1")).verdict == EQUIVALENT
    found = compared(BUS, edited(BUS, "^in.data", "|in.data"))
    assert (found.verdict, next(found.counterexample.mismatches())[1]) == (DIFFERENT, "out_odd_1")


def test_a_port_of_a_wrapper_is_driven_at_the_users_own_lines():
    assert driving_lines(with_plain_ports(Design.of(BUS, "top")), "out_odd_1") == (
        ("design.sv", 4, 4),
        ("design.sv", 5, 5),
    )


def test_a_loop_with_break():
    search = "module top(input [3:0] r, output logic [2:0] y); always_comb begin y = 4; %s end endmodule"
    first = search % "for (int i = 0; i < 4; i++) if (r[i]) begin y = i; break; end"
    assert compared(first, search % "for (int i = 3; i >= 0; i--) if (r[i]) y = i;").verdict == EQUIVALENT


@pytest.mark.parametrize("number", range(12))
def test_the_fuzzer_finds_no_false_proof(number):
    assert not run_trial("parts", 0, number, verilator=False).fault


@pytest.mark.parametrize("number", range(3))
def test_the_fuzzer_finds_no_false_proof_at_nets(number):
    assert not run_trial("nets", 0, number, verilator=False).fault


@pytest.mark.parametrize("number", range(4))
def test_the_fuzzer_finds_no_false_proof_by_retiming(number):
    assert not run_trial("retiming", 0, number, verilator=False).fault
