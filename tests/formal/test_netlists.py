"""RTL against netlists of library cells, through the files that a user has."""

import gatewright
from gatewright.tools.yosys import yosys

TOGGLE = """module top(input clk, rst, t, output reg q);
  always @(posedge clk or posedge rst) if (rst) q <= 0; else q <= q ^ t;
endmodule"""


def verdict(folder, netlist, library_name="", library=""):
    for name, text in (("rtl.v", TOGGLE), ("net.v", netlist), (library_name or "unused", library)):
        (folder / name).write_text(text)
    sources = [folder / library_name] if library_name else []
    return gatewright.equiv(folder / "rtl.v", folder / "net.v", sources=sources)


def test_the_cells_of_yosys_need_no_library(tmp_path):
    script = ["synth -top top", "write_verilog -noattr -noexpr net.v"]
    result = yosys("top", [TOGGLE.encode()], script, read_options="", outputs=["net.v"], files={}, seconds=120)
    netlist = result.outputs["net.v"].decode()
    assert verdict(tmp_path, netlist).verdict == "equivalent"
    assert verdict(tmp_path, netlist.replace("$_XOR_", "$_OR_")).verdict == "different"


SEQUENCED = """module top(input clk, rst, go, stop, input [31:0] d, output reg [31:0] sum, output done);
  reg [1:0] state;
  always @(posedge clk)
    if (rst) state <= 0; else case (state) 0: if (go) state <= 1; 1: if (stop) state <= 2; default: state <= 0; endcase
  always @(posedge clk) if (rst) sum <= 0; else if (state == 1) sum <= sum + d;
  assign done = state == 2;
endmodule"""


def test_a_state_that_synthesis_recoded_under_its_own_name_is_proved_in_parts(tmp_path):
    script = ["synth -top top", "write_verilog -noattr -noexpr net.v"]
    result = yosys("top", [SEQUENCED.encode()], script, read_options="", outputs=["net.v"], files={}, seconds=120)
    assert b"[2:0] state" in result.outputs["net.v"]
    (tmp_path / "rtl.v").write_text(SEQUENCED)
    (tmp_path / "net.v").write_bytes(result.outputs["net.v"])
    found = gatewright.equiv(tmp_path / "rtl.v", tmp_path / "net.v")
    assert (found.verdict, found.scope.two_state) == ("equivalent", True), found.feedback


LIBERTY = """library(tiny) {
  cell(XOR2) { pin(A) { direction: input; } pin(B) { direction: input; } pin(Y) { direction: output; function: "A^B"; } }
  cell(DFFR) { ff(IQ, IQN) { clocked_on: "CK"; next_state: "D"; clear: "R"; }
    pin(CK) { direction: input; } pin(D) { direction: input; } pin(R) { direction: input; }
    pin(Q) { direction: output; function: "IQ"; } }
}"""


def test_a_liberty_file_gives_the_cells(tmp_path):
    netlist = """module top(input clk, rst, t, output q); wire d;
      XOR2 g(.A(q), .B(t), .Y(d)); DFFR f(.CK(clk), .D(d), .R(rst), .Q(q)); endmodule"""
    assert verdict(tmp_path, netlist, "tiny.lib", LIBERTY).verdict == "equivalent"
    assert verdict(tmp_path, netlist.replace(".A(q)", ".A(t)"), "tiny.lib", LIBERTY).verdict == "different"


POWERED = """primitive udp_flop(q, d, c, r, notifier, vdd, vss); output q; reg q; input d, c, r, notifier, vdd, vss;
  table
    * b 0 ? 1 0 : ? : -;  ? (?0) 0 ? 1 0 : ? : -;  ? b (?0) ? 1 0 : ? : -;  ? ? 1 ? 1 0 : ? : 0;
    0 r ? ? 1 0 : ? : 0;  1 r 0 ? 1 0 : ? : 1;     ? ? ? * ? ? : ? : x;
  endtable
endprimitive
`celldefine
module DFFR(output Q, input CK, D, R, inout VDD, VSS); reg notifier; wire late_CK, late_D;
  udp_flop flop(Q, late_D, late_CK, R, notifier, VDD, VSS);
  specify $setuphold(posedge CK, D, 0, 0, notifier, , , late_CK, late_D); endspecify
endmodule
`ifndef NO_SPARES
module SPARE(output Y); assign #5 Y = 0; endmodule
`endif NO_SPARES
module XOR2(output Y, input A, B); xor (Y, A, B); endmodule
`endcelldefine
"""


def test_a_library_with_power_pins_timing_checks_and_faults_in_unused_cells(tmp_path):
    netlist = """module top(input clk, rst, t, output q, inout VDD, VSS); wire d;
      XOR2 g(.A(q), .B(t), .Y(d)); DFFR f(.CK(clk), .D(d), .R(rst), .Q(q), .VDD(VDD), .VSS(VSS)); endmodule"""
    found = verdict(tmp_path, netlist, "cells.v", POWERED)
    assert (found.verdict, found.scope.assumptions) == ("equivalent", ("VDD == 1", "VSS == 0")), found.feedback


STRUCTURED = """typedef struct { logic [1:0] a, b; } pair;
module top(input pair in, output logic [1:0] y); assign y = in.a & in.b; endmodule
"""


def test_a_counter_example_brings_the_wrapper_of_a_top_with_a_structure(tmp_path):
    (tmp_path / "a.sv").write_text(STRUCTURED)
    (tmp_path / "b.sv").write_text(STRUCTURED.replace("&", "|"))
    found = gatewright.equiv(tmp_path / "a.sv", tmp_path / "b.sv", out=tmp_path / "out")
    assert "in_a" in found.feedback
    assert "module top_with_plain_ports" in (tmp_path / "out" / "counterexample.sv").read_text()
