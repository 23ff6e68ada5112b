import random

import pytest

from gatewright.hdl import Design, Source, errors, syntax_errors
from gatewright.hdl.edits import Kind, apply, compatible, compile_fixes, holes, mutants, repairs

RICH = """\
`define LAST 4'd9
module half(input [3:0] a, b, output [3:0] y);
  assign y = (a + b) >> 1;
endmodule

module top #(parameter W = 8, FAST = 0) (
  input clk, input rst_n, input go, input [W-1:0] data,
  output reg [W-1:0] shifted, output busy, output reg [1:0] code, output [3:0] mean
);
  typedef enum logic [1:0] {IDLE, RUN, DONE} state_t;
  state_t state, next;
  reg [3:0] count;  // counts café visits
  reg [3:0] memory [0:3];
  integer i;
  half unit(.a(count), .b(memory[code]), .y(mean));
  assign busy = state != IDLE && !go;
  generate if (FAST) begin : fast
    wire unused = go ^ clk;
  end endgenerate

  always @(*) begin
    next = state;
    case (state)
      IDLE: if (go) next = RUN;  // start
      RUN: next = count == `LAST ? DONE : RUN;
      default: next = IDLE;
    endcase
    casez (data[2:0])
      3'b1??: code = 2'd2;
      3'b01?, 3'b001: code = 2'd1;
      default: code = 2'd0;
    endcase
  end

  always @(posedge clk or negedge rst_n)
    if (!rst_n) begin
      state <= IDLE;
      count <= 0;
      for (i = 0; i < 4; i = i + 1) memory[i] <= 4'h0;
    end else begin
      state <= next;
`ifdef WRAP
      count <= count + 1;
`else
      if (state == RUN) count <= count + 4'd1;
      else if (go) count <= 0;
`endif
      shifted <= {shifted[W-2:0], data[0] & go};
      memory[code] <= data[3:0];
    end
endmodule
"""
SAVED = {
    "plain": RICH.encode(),
    "crlf": RICH.replace("\n", "\r\n").encode(),
    "marked": b"\xef\xbb\xbf" + RICH.encode(),
    "latin-1": RICH.encode("latin-1"),
    "tabs": RICH.replace("  ", "\t").encode(),
}


def module(body, ports="input clk, rst, a, b, input [7:0] d, output reg y, output reg [7:0] q"):
    return Design.of(f"module top({ports});\n{body}\nendmodule\n", "top")


def words(design):
    return design.sources[0].text.split()


@pytest.mark.parametrize("form", SAVED)
def test_edits_compile_and_keep_the_bytes_around_them(form):
    data = SAVED[form]
    design = Design.of(data, "top")
    for edit in random.Random(form).sample(repairs(design, ceiling=7), 150):
        edited = apply(design, [edit])
        new = edited.sources[0].data
        assert new != data and not errors(edited), edit.describe(design)
        assert new.startswith(data[: edit.changes[0][0]]) and new.endswith(data[edit.changes[-1][1] :])
        assert new.count(b"\r\n") == (new.count(b"\n") if form == "crlf" else 0), edit.describe(design)
        assert "\n" not in edit.describe(design)


def test_how_a_file_was_saved_does_not_change_its_mutants():
    designs = [Design.of(data, "top") for data in SAVED.values()]
    listed = [[(edit.kind, edit.line, edit.cost) for edit in mutants(design)] for design in designs]
    assert len(listed[0]) > 30 and all(each == listed[0] for each in listed)


def test_a_site_holds_its_edit():
    design = Design.of(RICH, "top")
    data = design.sources[0].data
    sited = [edit for edit in repairs(design, ceiling=7) if edit.site]
    assert {edit.site.form.value for edit in sited} == {"value", "condition", "statement"}
    for edit in sited:
        for start, end in ((edit.site.start, edit.site.end), *([edit.inner] if edit.inner else [])):
            assert data[:start] + edit.within(data, start, end) + data[end:] == apply(design, [edit]).sources[0].data


def test_compatible_edits_apply_in_any_order():
    design, generator = Design.of(RICH, "top"), random.Random(1)
    listed = mutants(design)
    groups = [group for _ in range(60) if compatible(group := generator.sample(listed, 3))]
    assert 20 < len(groups) < 60
    for group in groups:
        assert apply(design, group) == apply(design, group[::-1])
        assert not syntax_errors(apply(design, group))


def test_most_mutants_can_be_undone():
    design = Design.of(RICH, "top")
    chosen = [edit for edit in mutants(design) if edit.kind not in (Kind.STATEMENT, Kind.TERM)]
    for edit in random.Random(2).sample(chosen, 15):
        mutant = apply(design, [edit])
        undone = (apply(mutant, [each]) for each in repairs(mutant, ceiling=4.5) if each.line == edit.line)
        assert any(words(each) == words(design) for each in undone), edit.describe(design)


def test_a_dropped_line_is_shown_alone():
    design = module("always @(posedge clk) begin  // load\n  y <= a;\n  q <= d;\nend")
    dropped = [edit.describe(design) for edit in mutants(design) if edit.kind == Kind.STATEMENT]
    assert dropped == ["design.sv:3: y <= a;  ->  (nothing)", "design.sv:4: q <= d;  ->  (nothing)"]


def test_mutants_are_only_in_code_that_is_used():
    design = Design.of(RICH + "module spare(input a, output y); assign y = ~a; endmodule\n", "top")
    lines = {edit.diff(design)[0] for edit in mutants(design)}
    assert all(edit.site for edit in mutants(design))
    assert "assign y = (a + b) >> 1;" in lines and "RUN: next = count == `LAST ? DONE : RUN;" in lines
    assert not any("unused" in line or "spare" in line or line == "count <= count + 1;" for line in lines)


def test_a_check_in_the_design_is_never_weakened():
    design = module('always @(posedge clk) begin\n  y <= a;\n  if (a && b) $fatal(1, "both");\nend')
    assert all(b"if (a && b) $fatal" in apply(design, [edit]).sources[0].data for edit in repairs(design, ceiling=6))


def test_only_the_named_files_are_edited():
    top = Source("top.sv", b'module top(input a, b, output y, z);\n`include "x.svh"\nleaf u(a, y);\nendmodule\n')
    leaf = Source("leaf.sv", b"module leaf(input a, output y); assign y = ~a; endmodule\n")
    design = Design((top, leaf), "top", (Source("x.svh", b"assign z = a & b;\n"),))
    assert {edit.path for edit in repairs(design, ["leaf.sv"])} == {"leaf.sv"}
    assert {edit.path for edit in repairs(design, ["top.sv"])} == {"top.sv"}


def test_code_that_cannot_reach_a_wrong_output_is_left_alone():
    design = module("reg t;\nalways @(posedge clk) t <= a & b;\nalways @* y = ~t;\nalways @(posedge clk) q <= d + 1;")
    assert {edit.line for edit in repairs(design, wrong=["y"]) if edit.site} == {3, 4}


def test_no_edit_closes_a_combinational_loop():
    design = module("wire t = a & b;\nwire u = t | rst;\nalways @* y = u;")
    values = [edit.diff(design)[1].partition("=")[2] for edit in repairs(design) if edit.line == 2 and edit.site]
    assert len(values) > 10 and not any(name in value.replace("rst", "") for value in values for name in "tuy")


FLOP = "always @(posedge clk) "


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("always @* y = a | b;", "always @* y = a & b;"),
        ("always @* y = a & b;", "always @* y = a & b & !rst;".replace("!", "~")),
        ("always @* y = d == 8'h5A;", "always @* y = d == 8'h5B;"),
        ("always @* y = a | b;", "always @* y = a & ~b;"),
        ("always @* y = d == 1'b1;", "always @* y = d[1] == 1'b1;"),
        ("always @* begin\ny = a;\ny = b;\nq = 0;\nend", "always @* begin\ny = a;\nend"),
        (FLOP + "begin\nq <= d;\nif (a) y <= b;\nend", FLOP + "begin\nif (a) begin q <= d; y <= b; end\nend"),
        ("always @* y = d[3];", "always @* y = d[6];"),
        ("always @* q = a ? d : 8'd0;", "always @* q = a ? 8'd0 : d;"),
        ("always @* q = d >> 1;", "always @* q = $signed(d) >>> 1;"),
        ("always @(a) y = a ^ b;", "always @(*) y = a ^ b;"),
        (FLOP + "q <= {a, q[7:1]};", FLOP + "q <= {q[6:0], a};"),
        (FLOP + "q <= d;", "always @(negedge clk) q <= d;"),
        (FLOP + "q <= d;", FLOP + "if (a) q <= d;"),
        (FLOP + "q <= d;", FLOP + "if (rst) q <= 8'd0; else q <= d;"),
        (FLOP + "y <= a;", "always @(*) y = a;"),
        ("always @* y = a;", FLOP + "y <= a;"),
        (FLOP + "begin y = a; q = y; end", FLOP + "begin y <= a; q <= y; end"),
        (FLOP + "if (rst) y <= 0; else y <= a;", "always @(posedge clk or posedge rst) if (rst) y <= 0; else y <= a;"),
        ("always @(posedge clk, posedge rst) if (rst) y <= 0; else y <= a;", FLOP + "if (rst) y <= 0; else y <= a;"),
        (FLOP + "if (a) y <= 1;", FLOP + "if (a) y <= 1;\nelse y <= 1'b0;"),
        ("reg t; " + FLOP + "t <= ~t;", "reg t = 1'b0; " + FLOP + "t <= ~t;"),
        ("reg [6:0] t; always @* t = d;", "reg [7:0] t; always @* t = d;"),
        (
            FLOP + "if (rst) begin y <= 0; end else begin y <= a; q <= d; end",
            FLOP + "if (rst) begin y <= 0; q <= 8'd0; end else begin y <= a; q <= d; end",
        ),
    ],
)
def test_a_common_mistake_is_one_edit_from_right(wrong, right):
    design = module(wrong)
    assert module(right) in {apply(design, [edit]) for edit in repairs(design, ceiling=7)}


def test_a_hole_keeps_the_style_of_its_literal():
    design = module("localparam KEY = 8'b0001_0011;\nalways @* y = d == KEY;\nalways @* q = d ^ KEY;")
    (hole,) = holes(design, "free")
    assert (hole.width, hole.value, len(hole.uses)) == (8, 19, 2)
    assert hole.filled(0xA5).diff(design)[1] == "localparam KEY = 8'b1010_0101;"


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("always @* y = a", "always @* y = a;"),
        ("wire t;\nalways @* t = a;", "reg t;\nalways @* t = a;"),
        ("reg count;\nalways @* y = cuont;", "reg count;\nalways @* y = count;"),
        ("always @* for (k = 0; k < 8; k++) q[k] = a;", "integer k;\nalways @* for (k = 0; k < 8; k++) q[k] = a;"),
        ("typedef enum reg {A, B, C} t;", "typedef enum logic [1:0] {A, B, C} t;"),
        ("always @* begin y = a; integer k; end", "integer k;\nalways @* begin y = a; end"),
        ("reg y;", ""),
        (
            "wire tick_in, ticks;\nalways @(posedge tick_in) y <= a;\nalways @(posedge tick) q <= d;",
            "wire tick_in, ticks;\nalways @(posedge tick_in) y <= a;\nalways @(posedge tick_in) q <= d;",
        ),
        ("always @* q = d[2*a+1:2*a];", "always @* q = d[2*a +: 2];"),
        (
            "always @* begin\n  if (a) begin\n    y = 1;\n  q = d;\nend",
            "always @* begin\n  if (a) begin\n    y = 1;\n  end\n  q = d;\nend",
        ),
    ],
)
def test_the_likeliest_cure_for_a_compile_error(wrong, right):
    design = module(wrong)
    cured = (apply(design, [edit]) for edit in compile_fixes(design))
    assert words(next(each for each in cured if not errors(each))) == words(module(right))
