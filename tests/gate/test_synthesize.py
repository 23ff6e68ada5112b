import re

import pytest

import gatewright
from gatewright import InputError, Verdict

MAC = """\
module add(input [7:0] a, b, output [7:0] y);
  assign y = a + b;
endmodule
module mac(input clk, rst, en, input [7:0] a, b, output reg [7:0] q, output reg held);
  wire [7:0] sum;
  add adder(a, b, sum);
  always @(posedge clk or posedge rst)
    if (rst) q <= 1;
    else if (en)
      q <= sum * q;
  always @* if (en) held = a[0];
endmodule
"""
PRODUCT = "module mac(input [3:0] a, b, output [7:0] y);\n{}\nendmodule\n"


def library(timed=True):
    def table(kind, value):
        rows = f'"{value}, {2 * value}", "{1.1 * value}, {2.1 * value}"'
        return f"{kind}(t) {{ values({rows}); }}"

    def gate(name, area, pins, function, sense):
        tables = " ".join(
            table(kind, 0.05) for kind in ("cell_rise", "cell_fall", "rise_transition", "fall_transition")
        )
        arcs = " ".join(f'timing() {{ related_pin: "{pin}"; timing_sense: {sense}_unate; {tables} }}' for pin in pins)
        inputs = " ".join(f"pin({pin}) {{ direction: input; capacitance: 0.001; }}" for pin in pins)
        output = f'pin(Y) {{ direction: output; function: "{function}"; {arcs * timed} }}'
        return f"cell({name}) {{ area: {area}; {inputs} {output} }}"

    return f"""library(small) {{
  time_unit: "1ns"; capacitive_load_unit(1, pf);
  lu_table_template(t) {{ variable_1: input_net_transition; variable_2: total_output_net_capacitance;
    index_1("0.01, 1"); index_2("0.001, 0.1"); }}
  {gate("BUF", 6, "A", "A", "positive")}
  {gate("INV", 3, "A", "!A", "negative")}
  {gate("NAND", 4, "AB", "!(A&B)", "negative")}
  {gate("NOR", 5, "AB", "!(A|B)", "negative")}
  cell(DFF) {{ area: 100; ff(IQ, IQN) {{ clocked_on: "C"; next_state: "D"; }}
    pin(C) {{ direction: input; clock: true; }} pin(D) {{ direction: input; }}
    pin(Q) {{ direction: output; function: "IQ"; }} }}
}}
"""


@pytest.fixture
def measure(project):
    def run(design, options="{}", more="", **files):
        harness = f"---\ntop: mac\nedit: [rtl/mac.sv]\nchecks:\n  - synthesize: {options}\n{more}---\n"
        files = {name.replace("_", "."): text for name, text in files.items()}
        return gatewright.check(project({"harness.md": harness, "rtl/mac.sv": design, **files})).checks[0]

    return run


def test_figures_blocks_and_path_by_source_line(measure):
    found = measure(MAC)
    assert found.verdict == Verdict.PASS
    assert (found.metrics["flops"], found.metrics["latches"]) == (8, 1)
    assert "delay" not in found.metrics and "generic estimate" in found.feedback
    assert re.search(r"Largest blocks: `mac` \d+% \(rtl/mac.sv:4\), `add` \d+% \(rtl/mac.sv:1\)", found.feedback)
    assert re.search(r"optimisation:\n +\d+%  rtl/mac.sv:10  q <= sum \* q;", found.feedback)
    assert f"{found.metrics['depth']:g} gates from" in found.feedback
    assert "to `q`, through rtl/mac.sv:2 > rtl/mac.sv:10" in found.feedback


def test_a_nand_is_the_unit_of_area(measure):
    found = measure("module mac(input a, b, output y); assign y = ~(a & b); endmodule")
    assert found.metrics == {"area": 1, "cells": 1, "flops": 0, "latches": 0, "depth": 1}
    assert "Cells: 1 NAND (1 each)." in found.feedback


@pytest.mark.parametrize("timed", [True, False])
def test_a_library_gives_its_own_area_and_delay(measure, timed):
    design = "module mac(input clk, a, b, output reg y); always @(posedge clk) y <= ~(a & b); endmodule"
    found = measure(design, "{liberty: cells.lib}", cells_lib="\ufeff" + library(timed).replace("\n", "\r\n"))
    assert found.metrics.pop("delay", 0) == pytest.approx(0.05 * timed, abs=0.01)
    assert found.metrics == {"area": 104, "cells": 2, "flops": 1, "latches": 0, "depth": 1}
    assert "generic" not in found.feedback


def test_a_cell_that_the_library_lacks_is_not_free(measure):
    found = measure(
        "module mac(input en, d, output reg y); always @* if (en) y = d; endmodule", "cells.lib", cells_lib=library()
    )
    assert found.verdict == Verdict.FAIL and "area" not in found.metrics
    assert "latch" in found.feedback.lower()


def test_mistakes_about_the_library_are_named(measure):
    found = measure(MAC, "cells.lib", cells_lib="not a library")
    assert found.verdict == Verdict.ERROR and "cells.lib: this is not a Liberty file" in found.feedback
    with pytest.raises(InputError, match="delay"):
        measure(MAC, more="minimize: synthesize.delay\n")


@pytest.mark.parametrize(
    "design",
    [
        PRODUCT.format("product p(a, b, y);")
        + "(* blackbox *) "
        + PRODUCT.format("assign y = a * b;").replace("mac", "product"),
        PRODUCT.format("// synthesis translate_off\nassign y = a * b;\n// synthesis translate_on"),
        PRODUCT.format("`ifdef SYNTHESIS\nassign y = 0;\n`else\nassign y = a * b;\n`endif"),
    ],
)
def test_nothing_hides_logic_from_synthesis(measure, design):
    assert measure(design).metrics["area"] == pytest.approx(
        measure(PRODUCT.format("assign y = a * b;")).metrics["area"], rel=0.1
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            "reg t; always @(posedge a[0]) t <= ~t; assign y = t !== 0 && t !== 1 ? a * b : 0;",
            "differ from the simulated design on `y`",
        ),
        ("wire [7:0] kept = a[0] ? b : kept; assign y = kept;", "combinational loop"),
        ("assign y = a + b; assign y = a - b;", "more than one driver"),
        ("reg tick = 0; always #5 tick = ~tick; assign y = tick;", "rtl/mac.sv:2: this block is timed by delays alone"),
    ],
)
def test_what_only_a_simulator_can_do_has_no_area(measure, body, cause):
    found = measure(PRODUCT.format(body))
    assert found.verdict == Verdict.FAIL and not found.metrics
    assert cause in found.feedback


def test_an_asynchronous_load_is_no_mismatch(measure):
    design = """module mac(input clk, rst, input [3:0] a, output reg [3:0] q);
      always @(posedge clk or posedge rst) if (rst) q <= #1 a; else q <= #1 q + 1; endmodule"""
    assert measure(design).verdict == Verdict.PASS


@pytest.mark.parametrize("clocked", ["else y <= {y[3:0], kept};", "else begin : run y <= {y[3:0], kept}; end"])
def test_a_register_that_only_its_reset_assigns_is_kept(measure, clocked):
    design = f"""module mac(input clk, rst, input [3:0] a, output reg [7:0] y);
  reg [3:0] kept;
  always @(posedge clk or posedge rst) if (rst) begin kept <= a; y <= 0; end {clocked}
endmodule
"""
    finding = measure(design)
    assert (finding.verdict, finding.metrics["flops"], finding.metrics["latches"]) == (Verdict.PASS, 8, 4)
