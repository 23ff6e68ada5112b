import pytest

from gatewright import InputError
from gatewright.hdl import Design
from gatewright.sim import Simulator
from gatewright.testbench import from_drafts, from_reference
from tests.testbench.support import ASYNCHRONOUS, LATE_WRAP, RESTYLED, RIGHT, counter, verdict


def reference(text, top="m"):
    made = from_reference(Design.of(text, top), seconds=120)
    return made.files["testbench.sv"], made.report


def drafted(*texts):
    made = from_drafts({f"d{index}": Design.of(text, "counter") for index, text in enumerate(texts)}, seconds=120)
    return made.files["testbench.sv"], made.report


def fails(testbench, text):
    return verdict(testbench, text).startswith("FAIL")


def test_a_reference_tells_the_kinds_of_reset_and_edge_apart_in_both_simulators():
    testbench, report = reference(ASYNCHRONOUS, "counter")
    assert report.trusted and report.mutants.killed + report.mutants.equivalent == report.mutants.total
    assert verdict(testbench, ASYNCHRONOUS, Simulator.VERILATOR) == "PASS"
    assert fails(testbench, RIGHT) and fails(testbench, counter(events="negedge clk or posedge rst"))
    assert fails(reference(RIGHT, "counter")[0], ASYNCHRONOUS)


def test_the_prover_finds_what_random_inputs_do_not_and_only_that_is_kept():
    lock = "module m(input [31:0] key, output open); assign open = key == 32'hdeadbeef; endmodule"
    testbench, report = reference(lock)
    assert fails(testbench, lock.replace("key == 32'hdeadbeef", "0"))
    assert (report.mutants.survived, report.mutants.unknown) == (0, 0)
    assert 1 <= sum(each.steps for each in report.scenarios if "corner case of" in each.name) <= 3


@pytest.mark.parametrize("drive", ["assign", "always @(posedge clk)"])
def test_no_bit_of_a_port_can_be_stuck(drive):
    text = """module m(input clk, input [23:0] a, input [7:0] d, output logic [7:0] hit, q);
      for (genvar i = 0; i < 8; i++) DRIVE hit[i] = a == 24'h1a3c01 * (i + 1);
      DRIVE q = a == 24'hbeef77 ? d : 0;
    endmodule""".replace("DRIVE", drive)
    testbench, report = reference(text)
    assert not report.notes
    for bit in range(8):
        assert fails(testbench, text.replace("(i + 1)", f"(i + 1) && i != {bit}"))
        assert fails(testbench, text.replace("? d", f"? d & ~{1 << bit}"))
        assert fails(testbench, text.replace("? d", f"? d | {1 << bit}"))


def test_a_deep_counter_is_run_to_its_end_in_a_short_table():
    text = """module m(input clk, input reset, output reg [13:0] q);
      always @(posedge clk) q <= reset ? 0 : q + 1;
    endmodule"""
    testbench, report = reference(text)
    assert fails(testbench, text.replace("q + 1", "(q + 1) & 8191"))
    assert report.steps > 16_000 and testbench.count(b"\n") < 4000


def test_x_is_dont_care_and_z_is_checked():
    text = (
        "module m(input [1:0] s, output y); assign y = s == 0 ? 1'b1 : s == 1 ? 1'bz : s == 2 ? 1'b0 : 1'bx; endmodule"
    )
    testbench, _ = reference(text)
    assert [verdict(testbench, text.replace("1'bx", each)) for each in ("1'b0", "1'b1")] == ["PASS", "PASS"]
    assert fails(testbench, text.replace("1'bz", "1'b0")) and fails(testbench, text.replace("1'b0", "1'bx"))


def test_what_only_a_simulators_x_makes_known_is_not_checked():
    text = """module m(input clk, input load, input d, output reg q);
      reg [3:0] held;
      always @(posedge clk) begin
        if (load && d) held <= 0; else if (load) held <= 4'b0110; else held <= held << 1;
        if (held[3]) q <= 1; else q <= 0;
      end
    endmodule"""
    testbench, _ = reference(text)
    assert verdict(testbench, text.replace("held;", "held = 15;")) == "PASS"
    assert fails(testbench, text.replace("held[3]", "held[2]"))


def test_a_design_with_no_netlist_goes_to_the_simulator():
    text = """module m(input [3:0] a, output reg [3:0] y);
      real r;
      always @* begin r = a * 0.5; y = $rtoi(r) + 1; end
    endmodule"""
    testbench, report = reference(text)
    assert report.trusted and "no netlist" in report.notes[0] and report.mutants.killed
    assert fails(testbench, text.replace("+ 1", "+ 2"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("module m(input a); endmodule", "has no outputs"),
        ("module m(output y); assign y = missing; endmodule", "design.sv:1: .*missing"),
        ("module m(output real y); endmodule", "`y` of `m` is not made of bits"),
    ],
)
def test_a_reference_that_cannot_serve_is_named(text, message):
    with pytest.raises(InputError, match=message):
        reference(text)


def test_drafts_are_grouped_by_behaviour_and_broken_ones_have_no_vote():
    hangs = RIGHT.replace("endmodule", "wire a = q === 3 && !b; wire b = a;\nendmodule")
    narrow = RIGHT.replace("[3:0]", "[2:0]")
    testbench, report = drafted(LATE_WRAP, "module counter(", RIGHT, narrow, RESTYLED, hangs)
    assert (report.votes.drafts, report.votes.usable, report.votes.behaviours, report.votes.passing) == (6, 3, 2, 2)
    assert report.trusted and not report.ambiguities
    assert sorted(note.split()[0] for note in report.notes) == ["d1", "d3", "d5"]
    assert verdict(testbench, RIGHT) == "PASS" and fails(testbench, LATE_WRAP)


def test_two_plausible_readings_both_pass_and_are_a_question_with_the_shortest_input():
    testbench, report = drafted(RIGHT, ASYNCHRONOUS, RESTYLED, ASYNCHRONOUS, RIGHT, LATE_WRAP)
    (ambiguity,) = report.ambiguities
    assert ambiguity.question == "After these inputs, is `q` 1 (A), or 0 (B) as 2 drafts give?"
    assert (ambiguity.drafts, ambiguity.steps) == (("d1", "d3"), 4)
    assert (verdict(testbench, RIGHT), verdict(testbench, ASYNCHRONOUS)) == ("PASS", "PASS")
    assert fails(testbench, LATE_WRAP)


def test_a_draft_that_only_deep_stimulus_shows_wrong_does_not_lead():
    def lock(key):
        return f"module counter(input [31:0] key, output open); assign open = key == 32'h{key}; endmodule"

    testbench, report = drafted(lock("deadbeef"), lock("c0ffee11"), lock("c0ffee11"))
    assert report.votes.passing == 2
    assert verdict(testbench, lock("c0ffee11")) == "PASS" and fails(testbench, lock("deadbeef"))


def test_drafts_with_nothing_in_common_are_not_trusted():
    _, report = drafted(RIGHT, LATE_WRAP)
    assert not report.trusted and "No two drafts behave alike" in report.notes[-1]
    with pytest.raises(InputError, match="None of the drafts runs"):
        drafted("module counter(")


def test_slow_drafts_get_the_start_of_every_scenario(monkeypatch):
    drafts = {name: Design.of(RIGHT, "counter") for name in "ab"}
    whole = from_drafts(drafts, seconds=0).report
    monkeypatch.setattr("gatewright.testbench.from_designs._LEAST_PASS", 0)
    cut = from_drafts(drafts, seconds=0).report
    assert cut.trusted and cut.steps < whole.steps / 2
    assert "the stimulus was cut" in cut.notes[-1]
