import random

import pytest
from msgspec import structs

from gatewright.formal import Equivalence
from gatewright.formal.variant_equivalence import survivors
from gatewright.hdl import Design, interface, seal
from gatewright.hdl.edits import compatible, mutants, repairs
from gatewright.hdl.edits.selectors import FREE, SELECT
from gatewright.netlist import first_mismatches, random_stimulus
from gatewright.netlist.variants import Variants
from gatewright.sim import Waves, replay
from gatewright.sim.batch import Setup, run_each
from gatewright.testing.exposure import unchanged
from gatewright.testing.selector_runs import under_testbench
from tests.support import BENCH, COUNTER, MODEL

MIXED = """\
`define TOP 4'd9
module adder(a, b, sum);
  input [3:0] a, b;
  output [4:0] sum;
  assign sum = a + b;  // keeps its carry
endmodule
module mixed(input clk, input rst_n, input signed [3:0] a, input [3:0] b, output reg [3:0] q, output [4:0] sum,
             output signed [7:0] wide, output reg odd);
  adder add(a, q, sum);
  assign wide = a < 0 ? -a : a >>> 1;
  always @* case (b[1:0]) 0, 3: odd = ^q; default: odd = q[0] & b[3]; endcase
  always @(posedge clk or negedge rst_n)
    if (!rst_n) q <= 0;
    else begin
      // The next line can be dropped.
      q <= q + 1;
      if (q == `TOP || b > 12) q <= b /* load */ - 1;
    end
endmodule
"""
LOCK = """\
module lock(input clk, input rst, input [23:0] key, input a, output reg open, output y);
  reg [1:0] turn;
  reg spare;
  assign y = (a && turn == 1) | (a && turn == 2);
  always @(posedge clk) begin
    spare <= !a;
    turn <= rst || turn == 2 ? 0 : turn + 1;
    open <= !rst && key == 24'hC0FFEE;
  end
endmodule
"""


def expecting(design, steps=40):
    sealed = seal(design)
    seen = replay(sealed, random_stimulus(interface(sealed), steps).waves())
    return structs.replace(seen, expected=seen.outputs, outputs={})


def number_of(variants, text):
    return next(number for number, edit in enumerate(variants.edits) if text in edit.diff(variants.design)[1])


def test_lanes_give_the_simulators_results_for_one_edit_or_two():
    design = Design.of(MIXED, "mixed")
    edits, waves, rng = mutants(design), expecting(design), random.Random(0)
    variants = Variants(design, edits, seal)
    pairs = [(a, b) for a in range(len(edits)) for b in range(a) if compatible([edits[a], edits[b]])]
    nested = [pair for pair in pairs if not variants.selects(pair)]
    choices = [(), *((number,) for number in range(len(edits))), *rng.sample(pairs, 5), *rng.sample(nested, 5)]
    assert all(variants.in_lanes(choice, waves.clocks) for choice in choices)
    wanted = [variants.simulated(waves, choice) for choice in choices]
    assert variants.mismatches(waves, choices) == wanted
    assert variants.first_mismatches(waves, choices) == [
        f"{each:b}"[::-1].find("1") if each else None for each in wanted
    ]
    assert wanted[0] == 0 and sum(map(bool, wanted)) > len(edits) / 2


def test_edits_with_no_selector_go_to_the_simulator():
    design = Design.of(COUNTER.replace("posedge", "negedge"), "counter")
    variants = Variants(design, [edit for edit in repairs(design, ceiling=4) if edit.kind == "edge"], seal)
    waves, fix = expecting(Design.of(COUNTER, "counter")), number_of(variants, "posedge clk")
    assert not variants.in_lanes((fix,), waves.clocks)
    wrong, right = variants.first_mismatches(waves, [(), (fix,)])
    assert wrong is not None and right is None


def test_a_design_with_no_netlist_gives_the_same_results():
    plain, delayed = (
        Design.of(text, "counter")
        for text in (COUNTER, COUNTER.replace("clk)\n", "clk) begin #3;\n").replace("endm", "end endm"))
    )
    waves, slow = expecting(plain), Variants(delayed, mutants(delayed), seal)
    assert not slow.in_lanes((0,), waves.clocks)
    assert slow.first_mismatches(waves) == Variants(plain, mutants(plain), seal).first_mismatches(waves)


def test_an_edit_that_does_not_compile_spoils_no_other():
    design = Design.of(COUNTER, "counter")
    good, waves = mutants(design), expecting(design)
    edit = good[number_of(Variants(design, good, seal), "q + 2")]
    bad = structs.replace(edit, changes=((*edit.changes[0][:2], b"missing"),))
    variants = Variants(design, [*good, bad], seal)
    assert variants.first_mismatches(waves) == [*Variants(design, good, seal).first_mismatches(waves), 0]
    assert [variants.in_lanes((number,), waves.clocks) for number in range(len(good) + 1)] == [
        *[True] * len(good),
        False,
    ]


def test_a_free_literal_takes_a_value_in_each_lane():
    design = Design.of(COUNTER, "counter")
    edit = next(edit for edit in mutants(design) if "q + 2" in edit.diff(design)[1])
    hole = structs.replace(edit, changes=((*edit.changes[0][:2], f"{FREE}[3:0]".encode()),), inner=None)
    waves = expecting(Design.of(COUNTER.replace("q + 1", "q + 11"), "counter"))
    circuit = Variants(design, [hole], seal, free=4).circuit(waves.clocks)
    steps = first_mismatches(circuit, waves, [{SELECT: 1, FREE: value} for value in range(16)])
    assert [value for value, step in enumerate(steps) if step is None] == [11]


def test_one_compile_prints_what_separate_compiles_do():
    design = Design.of(COUNTER, "counter")
    variants, setup = Variants(design, mutants(design), seal), Setup(Design.of(BENCH + MODEL, "tb", "tb.sv"))
    choices = [(), *((number,) for number in range(len(variants.edits)))]
    together = [outcome.out for outcome in under_testbench(variants, setup, choices)]
    assert together == [outcome.out for outcome in run_each(setup, [variants.variant(each) for each in choices])]
    assert "Errors: 0 in 60" in together[0] and len(set(together)) > 3


def test_a_batch_reports_a_hang_and_a_compile_error_and_goes_on():
    hung = COUNTER.replace("endmodule", "reg spin; initial forever spin = !spin; endmodule")
    designs = [Design.of(text, "counter") for text in (hung, COUNTER.replace("q + 1", "nothing"), COUNTER)]
    stopped, broken, right = run_each(Setup(Design.of(BENCH + MODEL, "tb", "tb.sv"), seconds=1), designs)
    assert (stopped.stopped, stopped.out, broken) == ("time", "", None)
    assert right.ok and "Errors: 0 in 60" in right.out


def test_an_x_that_becomes_known_is_a_change():
    design = Design.of("module t(input a, output y); reg r; assign y = a ? r : 1'b0; endmodule", "t")
    variants = Variants(design, mutants(design), seal)
    seen = Waves({"a": ["1", "1"]}, outputs={"y": ["x", "x"]})
    same = unchanged(variants, seen, range(len(variants.edits)))
    assert number_of(variants, "r : 1'b1") in same and number_of(variants, "1'b0 : r") not in same
    assert not unchanged(variants, Waves({"a": ["0", "0"]}, outputs={"y": ["1", "1"]}), range(len(variants.edits)))


@pytest.fixture(scope="module")
def settled():
    design = seal(Design.of(LOCK, "lock"))
    variants = Variants(design, mutants(design), sealer=None)
    return variants, survivors(variants, range(len(variants.edits)), seconds=300)


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("spare <= a", Equivalence.EQUIVALENT),
        ("1) ^ (a", Equivalence.EQUIVALENT),
        ("turn - 1", Equivalence.DIFFERENT),
        ("24'hC0FFEF", Equivalence.DIFFERENT),
    ],
)
def test_survivors_are_proved_or_exposed(settled, text, verdict):
    variants, found = settled
    assert found[number_of(variants, text)].verdict == verdict


def test_a_simulator_agrees_with_every_counterexample(settled):
    variants, found = settled
    assert Equivalence.UNKNOWN not in {each.verdict for each in found}
    for number, each in enumerate(found):
        if each.verdict == Equivalence.DIFFERENT:
            assert variants.simulated(each.counterexample, (number,)) == 1 << len(each.counterexample) - 1


def test_with_no_time_nothing_hard_is_claimed(settled):
    variants, _ = settled
    (found,) = survivors(variants, [number_of(variants, "24'hC0FFEF")], seconds=0)
    assert found.verdict == Equivalence.UNKNOWN


def test_variants_of_a_design_with_a_large_memory_are_decided_without_a_netlist():
    source = """module ram(input clk, we, input [15:0] at, input [7:0] d, output reg [7:0] q);
      reg [7:0] words [0:65535], spare;
      always @(posedge clk) begin
        if (we) words[at] <= d;
        q <= we ? ~d : words[at];
        spare <= d + 8'd1;
      end
    endmodule"""
    design = seal(Design.of(source, "ram"))
    edits = [edit for edit in mutants(design) if edit.line in (5, 6)]
    found = survivors(Variants(design, edits, None), range(len(edits)), seconds=60)
    assert {(edit.line, own.verdict) for edit, own in zip(edits, found, strict=True)} == {
        (5, Equivalence.DIFFERENT),
        (6, Equivalence.EQUIVALENT),
    }
