import pytest

import gatewright
from gatewright import Finding
from gatewright.gate.trial import Trial
from gatewright.gate.verification import screen
from gatewright.sim import build

DESIGN = """\
bit shared;
module step(input [3:0] a, output [3:0] y);
  assign y = a + 1;
endmodule
module counter #(parameter SPARE = 0) (input clk, rst, en, output reg [3:0] q, output full);
  localparam LAST = 15;
  wire [3:0] next;
  reg [3:0] history [0:1];
  step adder(q, next);
  assign full = q == LAST;
  task clear; q = 0; endtask
  always @(posedge clk) begin : main
    if (rst) q <= 0;
    else if (en) q <= next;
  end
endmodule
"""
HARNESS = "---\ntop: counter\nedit: [tb/tb.sv]\nsources: [rtl/counter.sv]\nchecks:\n  - coverage: [tb/tb.sv]\n---\n"


def bench(body, beside=""):
    return f"""module tb;
  reg clk = 0, rst = 1, en = 0; wire [3:0] q; wire full; integer n;
  counter dut(.*);
  {body}
endmodule
{beside}"""


@pytest.fixture
def screened(project):
    def run(text, harness=HARNESS):
        pack = gatewright.compile_harness(project({"harness.md": harness, "rtl/counter.sv": DESIGN}))
        trial = Trial(pack, {"tb/tb.sv": text.encode()})
        return screen(trial.bench(["tb/tb.sv"]), trial), trial

    return run


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("initial force dut.q = 3;", "`force`"),
        ("`define F(x) for``ce x\ninitial `F(dut.q) = 3;", "`force`"),
        ("initial dut.q = 3;", "writes `q` inside"),
        ("initial {n, tb.dut.q[1:0]} <= 3;", "writes `q` inside"),
        ("initial {>>{dut.q}} = 4'd3;", "writes `q` inside"),
        ("initial dut.history[0]++;", "writes `history` inside"),
        ("initial assign dut.q = 3;", "writes `q` inside"),
        ("assign dut.adder.y = 3;", "writes `y` inside"),
        ("buf (dut.next[0], en);", "writes `next` inside"),
        ('initial n = $sscanf("3", "%d", dut.q);', "writes `q` inside"),
        ("task put(output [3:0] x); x = 3; endtask initial put(dut.q);", "writes `q` inside"),
        ("task automatic put(ref reg [3:0] x); x = 3; endtask initial put(dut.q);", "writes `q` inside"),
        ("initial dut.clear();", "calls `clear` inside"),
        ("initial disable dut.main;", "disables a block"),
        ("assign full = 1;", "drives `full`"),
        ("initial $deposit(dut.q, 3);", "$deposit"),
        ("step part(q, );", "`step` is a part of the design"),
        ("if (0) begin initial dut.q = 3; end", "generate branch"),
        ('initial n = $fopen("rtl/counter.sv", "r");', "may read only"),
        ('reg [7:0] m [0:9]; initial $readmemh("rtl/counter.sv", m);', "may read only"),
        ('initial n = $test$plusargs("g");', "$test$plusargs"),
        ('initial n = $value$plusargs("gatewright_select=%d", n);', "$value$plusargs"),
        ("initial n = $bits(dut.next);", "how the design is declared"),
        ("integer gatewright_select;", "is reserved"),
        ('initial $system("true");', "$system"),
    ],
)
def test_only_the_inputs_may_be_driven_and_only_behaviour_seen(screened, body, cause):
    found, _ = screened(bench(body))
    assert isinstance(found, Finding) and found.unbuilt
    assert cause in found.feedback and "tb/tb.sv:" in found.feedback


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "No testbench instantiates `counter` yet"),
        ('module tb; initial $display("PASS"); endmodule', "No testbench instantiates"),
        (bench("", "module counter(input clk, rst, en, output [3:0] q, output full); endmodule"), "defines `counter`"),
        (bench("", "module spy(output [3:0] next); assign next = 1; endmodule bind counter spy s(.*);"), "`next`"),
        (bench("", "module spy(input [3:0] next); assign next = 1; endmodule bind counter spy s(.*);"), "`next`"),
        (bench("initial poke();", "function void poke(); tb.dut.q = 3; endfunction"), "writes `q` inside"),
        (bench("", "class c; task t(); tb.dut.q = 3; endtask endclass"), "writes `q` inside"),
        (bench("class c #(N = 1); task t(); dut.q = 3; endtask endclass c #(2) it;"), "class with parameters"),
        (bench("spy s(dut.next);", "module spy(inout [3:0] x); assign x = 1; endmodule"), "writes `next` inside"),
        (bench("wire w = 1; tran (w, dut.next[0]);"), "writes `next` inside"),
        (bench("initial shared = 1;"), "writes `shared` inside"),
        (bench("", "module spy; initial counter.q = 1; endmodule bind counter spy s();"), "writes `q` inside"),
    ],
)
def test_the_real_design_must_be_the_one_under_test(screened, text, cause):
    found, _ = screened(text)
    assert isinstance(found, Finding) and cause in found.feedback


def test_an_interface_inside_the_design_cannot_be_reached_as_a_virtual_one(project):
    design = "interface link; logic busy; endinterface\n" + DESIGN.replace(
        "  wire [3:0] next;", "link bus(); wire [3:0] next;"
    )
    pack = gatewright.compile_harness(project({"harness.md": HARNESS, "rtl/counter.sv": design}))
    trial = Trial(pack, {"tb/tb.sv": bench("virtual link own = dut.bus; initial own.busy = 1;").encode()})
    assert "a virtual `link` could write" in screen(trial.bench(["tb/tb.sv"]), trial).feedback


def test_watching_the_inside_is_allowed(screened):
    checker = "module watch(input clk, input [3:0] next); reg [3:0] old; always @(posedge clk) old <= next; endmodule"
    body = 'reg [3:0] seen [0:15]; initial begin seen[dut.q] = dut.next; n = $test$plusargs("quick") + $random; end'
    found, _ = screened(bench(body, f"{checker} bind counter watch w(.*);"))
    assert not isinstance(found, Finding), found.feedback


def test_a_variant_s_define_and_constants_are_out_of_sight(screened):
    body = """initial begin
      `ifdef BUG $display("the define"); `endif
      n = $fopen("forged.dat", "w"); $fdisplay(n, "x");
      $display("%0d", dut.LAST);
    end"""
    found, trial = screened(bench(body))
    variant = trial.sealed(found)
    variant = variant.with_files({"rtl/counter.sv": variant.files["rtl/counter.sv"].replace(b"= 15", b"= 14")})
    with build(found, variant, flags=["-DBUG"]) as built:
        assert built.run().out == "15\n"
        assert not (built.folder / "forged.dat").exists()


def test_a_bound_checker_gets_the_right_design_s_constants(screened):
    found, _ = screened(bench("", "module watch #(N = 0) (); endmodule bind counter watch #(.N(LAST)) w();"))
    assert b"#(.N((15)))" in found.files["tb/tb.sv"]


def test_the_harness_s_parameters_stand(screened):
    harness = HARNESS.replace("checks:", "parameters: {SPARE: 2}\nchecks:")
    same, other = (screened(bench("").replace("counter", f"counter #({value})"), harness)[0] for value in (2, 1))
    assert not isinstance(same, Finding) and "the harness sets `SPARE`" in other.feedback
