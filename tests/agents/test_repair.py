import itertools
import random
import subprocess
from unittest import mock

import pytest

import gatewright
from gatewright import Status
from gatewright.agents import Proposal
from gatewright.agents.repair import attempt
from gatewright.agents.repair.history import new_lines
from gatewright.agents.repair.propose import formal_spans
from gatewright.agents.repair.rank import ranked
from gatewright.agents.repair.reported_values import reported_values
from gatewright.agents.repair.search import Search
from gatewright.gate import Gate
from gatewright.hdl import Design, seal
from gatewright.hdl.edits import repairs
from gatewright.loop.session import Session
from gatewright.netlist.variants import Variants
from gatewright.sim import Waves
from gatewright.tools import InputError, OutOfTimeError, cores
from tests.support import BENCH, COUNTER, counter_project

HARNESS = """\
---
edit: [top.sv]
checks:
  - vectors: table.csv
{more}
---
Repair it.
"""


class Patient:
    """The agent with a limit of its own, which a busy machine does not reach."""

    name = "repair"

    def __init__(self, seconds=300):
        self.seconds = seconds

    def propose(self, turn):
        return attempt(turn, self.seconds)


@pytest.fixture
def repair(project):
    def run(files, agent=Patient):
        harness = project(files)
        result = gatewright.run(harness, agent=agent)
        if result.status == Status.ACCEPTED:
            gatewright.apply()
        return result, lambda path="top.sv": (harness.parent / path).read_bytes().decode("latin-1")

    return run


def table(columns, rows):
    return "\n".join([columns, *(",".join(map(str, row)) for row in rows)])


def with_table(design, columns, rows, more="hidden: []", **files):
    return {"harness.md": HARNESS.format(more=more), "top.sv": design, "table.csv": table(columns, rows), **files}


def test_two_bugs_are_repaired_and_every_other_byte_is_kept(repair):
    right = ("// compteur à quatre bits\n" + COUNTER).replace("\n", "\r\n")
    wrong = right.replace("q + 1", "q - 1").replace("(en)", "(!en)")
    result, read = repair(counter_project(wrong.encode("latin-1")))
    assert result.status == Status.ACCEPTED and read("rtl/counter.sv") == right


def test_the_agent_is_the_default_without_a_model(repair):
    result, read = repair(counter_project(COUNTER.replace("q + 1", "q - 1")), agent="")
    assert result.status == Status.ACCEPTED and read("rtl/counter.sv") == COUNTER


def test_a_compile_error_and_then_a_bug(repair):
    wrong = COUNTER.replace("output reg", "output").replace("q <= 0;", "q <= 1")
    result, read = repair(counter_project(wrong))
    assert result.status == Status.ACCEPTED and read("rtl/counter.sv") == COUNTER


def test_a_testbench_that_gives_only_a_count(repair):
    bench = BENCH.replace("wire [3:0] q, want;", "wire [3:0] q; reg [3:0] want;")
    model = "model reference(.clk(clk), .rst(rst), .en(enable), .q(want));"
    bench = bench.replace(model, "always @(posedge clk) want <= rst ? 0 : want + enable;")
    assert "reference" not in bench
    result, read = repair(counter_project(COUNTER.replace("q + 1", "q + 2")) | {"tb/tb.sv": bench})
    assert result.status == Status.ACCEPTED and read("rtl/counter.sv") == COUNTER


def test_a_testbench_that_races_the_clock(repair):
    bench = BENCH.replace("en = $random;\n", "@(posedge clk) en = $random;\n").replace("(enable)", "(en)")
    result, read = repair(counter_project(COUNTER.replace("q + 1", "q + 3")) | {"tb/tb.sv": bench})
    assert result.status == Status.ACCEPTED and read("rtl/counter.sv") == COUNTER


def test_the_solver_finds_a_wide_constant(repair):
    design = "module top(input [31:0] d, output [31:0] y);\n  localparam KEY = 32'h1234_5678;\n"
    design += "  assign y = (d ^ KEY) + 32'd7;\nendmodule\n"
    values = [random.Random(seed).getrandbits(32) for seed in range(30)]
    result, read = repair(with_table(design, "d,y", [(d, ((d ^ 0xEDB88320) + 7) % 2**32) for d in values]))
    assert result.status == Status.ACCEPTED and read() == design.replace("1234_5678", "edb8_8320")


SECONDS = """\
module top(input clk, input rst, output reg [5:0] s);
  always @(posedge clk)
    if (rst) s <= 0;
    else if (s == 59) s <= 1;
    else s <= s + 1;
endmodule
"""


def test_the_repair_is_the_one_an_engineer_would_write(repair):
    rows = [(1, "x"), (0, 0), *((0, step % 60 + 1) for step in range(130))]
    result, read = repair(with_table(SECONDS, "rst,s", rows))
    assert result.status == Status.ACCEPTED and read() == SECONDS.replace("59", "60")


GATE = "module top(input a, input b, output y);\n  assign y = a & b;\nendmodule\n"
PARTIAL = [(0, 0, 0), (0, 1, 1), (1, 0, 1)]


def test_a_repair_with_a_rival_is_unconfirmed_and_either_can_be_applied(repair):
    result, read = repair(with_table(GATE, "a,b,y", PARTIAL))
    assert result.status == Status.UNCONFIRMED and "do not settle" in result.reason and result.candidates == (1, 2)
    rival, advice = result.notes[-2:]
    header, row = rival.strip().splitlines()[-2:]
    assert header.split() == ["sample", "a", "b", "first", "this"] and row.split()[1:3] == ["1", "1"]
    assert "+  assign y = a ^ b;" in rival and "gatewright apply --attempt 1" in advice
    with pytest.raises(InputError, match="Choose with --attempt, from 1, 2"):
        gatewright.apply()
    gatewright.apply(attempt=2)
    assert read() == GATE.replace("&", "^")


READY = "module top(input full, stall, busy, output ready);\n  assign ready = !busy && !stall && full;\nendmodule\n"


def test_a_repair_that_loses_an_input_is_passed_over(repair):
    result, _ = repair(
        with_table(
            READY, "full,stall,busy,ready", [(0, 0, 0, 1), (0, 1, 0, 0), (0, 0, 1, 0), (1, 1, 0, 0), (1, 0, 1, 0)]
        )
    )
    assert "+  assign ready = !busy && !stall && !full;" in result.diff


def test_a_repair_that_loses_something_is_never_accepted_on_the_visible_tests_alone(repair):
    rows = [(full, stall, busy, int(not stall and not busy)) for full in (0, 1) for stall in (0, 1) for busy in (0, 1)]
    result, read = repair(with_table(READY, "full,stall,busy,ready", rows))
    assert result.status == Status.UNCONFIRMED and "`ready`: no longer dependent on `full`" in result.reason
    assert read() == READY
    more = "hidden:\n  - equivalent: golden.sv"
    right = READY.replace(" && full", "")
    result, read = repair(with_table(READY, "full,stall,busy,ready", rows, more) | {"golden.sv": right})
    assert result.status == Status.ACCEPTED and read() == right


LINT_ONLY = "---\nedit: [top.sv]\nchecks: [lint]\n---\nMake it clean.\n"


def test_lint_alone_admits_only_a_change_that_preserves_behaviour(repair):
    wide = "module top(input [3:0] a, output [3:0] y);\n  assign y = a + 5'd1;\nendmodule\n"

    class Editor:
        name = "editor"

        def __init__(self, literal):
            self.literal = literal

        def propose(self, turn):
            turn.worktree.write("top.sv", wide.replace("5'd1", self.literal).encode())
            return Proposal("Narrow the literal")

    files = {"harness.md": LINT_ONLY, "top.sv": wide}
    assert repair(files, lambda: Editor("4'd1"))[0].status == Status.ACCEPTED
    result, _ = repair(files, lambda: Editor("4'd2"))
    assert result.status == Status.UNCONFIRMED and "No check tests behaviour" in result.reason


@pytest.mark.parametrize("operator", "|^")
def test_a_disclosed_counterexample_settles_it(repair, operator):
    more = "hidden:\n  - equivalent: golden.sv\ndisclose: 1"
    right = GATE.replace("&", operator)
    result, read = repair(with_table(GATE, "a,b,y", PARTIAL, more) | {"golden.sv": right})
    assert result.status == Status.ACCEPTED and read() == right


MAP = """\
module top(input [3:0] x, output reg f);
  always @(*)
    case (x)
      4'd0, 4'd3, 4'd5, 4'd6, 4'd9: f = 1;
      default: f = 0;
    endcase
endmodule
"""


def test_a_whole_truth_table_gives_the_logic_again(repair):
    result, read = repair(with_table(MAP, "x,f", [(x, int(x >= 12 or x % 4 == 3)) for x in range(16)]))
    assert result.status == Status.ACCEPTED and "assign f = (x[1] & x[0]) | (x[3] & x[2]);" in read()
    assert any("derived again" in note for note in result.notes)


def test_a_sample_of_a_table_is_not_learnt_by_heart(repair):
    design = "module top(input [7:0] x, output f);\n  assign f = x[0];\nendmodule\n"
    generator = random.Random(0)
    rows = [(x, generator.getrandbits(1)) for x in generator.sample(range(256), 40)]
    result, read = repair(with_table(design, "x,f", rows), agent=lambda: Patient(4))
    assert result.status == Status.EXHAUSTED and read() == design


def test_with_no_repair_it_names_the_suspect_lines_and_says_whether_time_ran_out(repair):
    design = "module top(input [7:0] x, output f, g);\n  assign g = x[1];\n  assign f = x[0];\nendmodule\n"
    generator = random.Random(0)
    rows = [(x, generator.getrandbits(1), x >> 1 & 1) for x in generator.sample(range(256), 40)]
    with mock.patch("gatewright.agents.repair.SECONDS", 2):
        result, _ = repair(with_table(design, "x,f,g", rows), agent="")
    assert result.status == Status.EXHAUSTED and "ran out of time" in result.reason
    assert result.reason.splitlines()[1:] == ["  top.sv:3: assign f = x[0];  (behind the first wrong value)"]


STAGE = """\
module top(input in_valid, enable, out_valid, out_ready, flush, output take);
  assign take = in_valid && enable;
endmodule
"""


@pytest.mark.parametrize("term", ["!out_valid || out_ready", "!out_valid || out_ready || flush"])
def test_a_missing_term_is_synthesised(repair, term):
    right = STAGE.replace("&& enable", f"&& enable && ({term})")
    rows = [
        (
            valid,
            enable,
            held,
            ready,
            flush,
            int(valid and enable and (not held or ready or (flush and "flush" in term))),
        )
        for valid, enable, held, ready, flush in itertools.product((0, 1), repeat=5)
    ]
    clocked = STAGE.replace("output take", "input [7:0] wide, output take")  # too many inputs for a truth table
    result, read = repair(
        with_table(clocked, "in_valid,enable,out_valid,out_ready,flush,take,wide", [(*row, 0) for row in rows])
    )
    assert result.status == Status.ACCEPTED and read().splitlines()[1] == right.splitlines()[1]


def test_one_edit_is_made_to_all_its_twins(repair):
    lanes = "".join(f"  assign y[{lane}] = d[{lane}] ^ (a & b);\n" for lane in range(5))
    design = f"module top(input [15:0] d, input a, b, c, output [5:0] y);\n{lanes}  assign y[5] = b;\nendmodule\n"
    generator = random.Random(1)
    inputs = [(generator.getrandbits(16), *bits) for bits in itertools.product((0, 1), repeat=3) for _ in range(4)]
    rows = [(d, a, b, c, (d ^ -(a & c)) & 31 | b << 5) for d, a, b, c in inputs]
    result, read = repair(with_table(design, "d,a,b,c,y", rows))
    assert result.status == Status.ACCEPTED and read() == design.replace("a & b", "a & c")


def test_uncommitted_lines_and_those_of_the_latest_commit_are_told_apart():
    versions = [b"a\nB\nc\nd\n", b"a\nb\nc\nd\n", b"z\nb\nc\nd\n"]
    assert new_lines(b"a\nB\nc\nD\n", versions) == {"uncommitted": {4}, "latest commit": {2}, "recent commit": {1}}


def test_an_if_that_lost_its_statement_gets_one(repair):
    design = """\
module top(input clk, load, input [3:0] d, output reg [3:0] held, last);
  always @(posedge clk) begin
    if (load)
      held <= d;
    last <= d;
  end
endmodule
"""
    rows = [(1, 3, "x", "x"), (0, 5, 3, 3), (0, 9, 3, 5), (1, 6, 3, 9), (0, 1, 6, 6), (0, 0, 6, 1)]
    result, read = repair(with_table(design.replace("      held <= d;\n", ""), "load,d,held,last", rows))
    assert result.status == Status.UNCONFIRMED and "`last`: no longer dependent on `load`" in result.reason
    gatewright.apply(attempt=result.attempt)
    assert read().split() == design.split()


@pytest.mark.parametrize("check", ["equivalent: golden.sv", "vectors: table.csv"])
def test_a_port_that_is_too_narrow_for_a_check_is_widened(repair, check):
    right = "module top(input [3:0] a, output [3:0] y);\n  assign y = ~a;\nendmodule\n"
    result, read = repair(
        {
            "harness.md": f"---\nedit: [top.sv]\nchecks:\n  - {check}\nhidden: []\n---\nRepair it.\n",
            "top.sv": right.replace("output [3:0]", "output [2:0]"),
            "golden.sv": right,
            "table.csv": table("a,y", [(a, 15 - a) for a in range(16)]),
        }
    )
    assert result.status == Status.ACCEPTED
    assert read() == right


def test_a_small_uncommitted_change_is_undone_when_no_edit_would_find_it(project):
    right = "module top(input [7:0] a, b, output [7:0] y);\n  assign y = {a[2:0], b[7:3]} - (b ^ a);\nendmodule\n"
    pairs = [divmod(random.Random(seed).getrandbits(16), 256) for seed in range(40)]
    harness = project(with_table(right, "a,b,y", [(a, b, ((a << 5 | b >> 3) - (a ^ b)) % 256) for a, b in pairs]))
    for command in ("init -q", "add .", "-c user.name=me -c user.email=me@example.invalid commit -qm Start"):
        subprocess.run(["git", *command.split()], check=True)
    (harness.parent / "top.sv").write_text("// New.\n" + right.replace("{a[2:0], b[7:3]} - (b ^ a)", "a * b"))
    assert gatewright.run(harness, agent=Patient).status == Status.ACCEPTED
    gatewright.apply()
    assert (harness.parent / "top.sv").read_text() == "// New.\n" + right


def test_dropping_a_term_is_a_loss_even_if_its_signal_is_read_elsewhere(repair):
    design = "module top(input s, a, b, input [15:0] wide, output reg y);\n  always @(*)\n"
    design += "    if (s) y = a && b;\n    else y = b;\nendmodule\n"
    rows = [(s, a, b, 0, a if s else b) for s, a, b in itertools.product((0, 1), repeat=3)]
    result, _ = repair(with_table(design, "s,a,b,wide,y", rows))
    assert result.status == Status.UNCONFIRMED and "top.sv:3 no longer has `b`" in result.reason


MIXER = """\
module top(input clk, input [7:0] a, b, c, output reg [7:0] y);
  wire [7:0] low = (a & b) | (c >> 1), high = (a << 2) + (b | c);
  always @(posedge clk) y <= (low ^ high) + b;
endmodule
"""
MIXER_TEST = """\
import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

@cocotb.test()
async def mixes(dut):
    cocotb.start_soon(Clock(dut.clk, 10, unit="ns").start())
    await FallingEdge(dut.clk)
    for step in range(1, 40):
        dut.a.value, dut.b.value, dut.c.value = a, b, c = step * 77 % 256, step * 151 % 256, step * 213 % 256
        await FallingEdge(dut.clk)
        assert int(dut.y.value) == (((a & b | c >> 1) ^ ((a << 2) + (b | c))) + b) % 256
"""


def test_under_cocotb_the_value_in_the_assertion_finds_the_repair_in_a_few_runs(repair):
    harness = "---\nedit: [top.sv]\nchecks:\n  - cocotb: [test_top.py]\nhidden:\n  - equivalent: golden.sv\n---\nMix."
    files = {"harness.md": harness, "top.sv": MIXER.replace("+ b;", "- b;"), "golden.sv": MIXER}
    with mock.patch.object(Gate, "screen", autospec=True, side_effect=Gate.screen) as screen:
        result, read = repair(files | {"test_top.py": MIXER_TEST})
    assert result.status == Status.ACCEPTED and read() == MIXER
    assert screen.call_count <= 2 * cores() + 1


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("AssertionError: assert 18 == 52", 52),
        ("assert 52 == 18", 52),
        ("assert 18 == ((300 + (1 << 3)) % 256)", 52),
        ("assert 18 == len('a')", None),
        ("assert LogicArray('00010010', Range(7, 'downto', 0)) == 52", 52),
        ("ERROR: vector 7: got 12, expected 34", 0x34),
        ("Expected: 0x34\nGot:      0x12", 0x34),
        ("y=8'h12 exp=8'h34", 0x34),
        ("got 99, expected 34", None),
        ("3 errors", None),
    ],
)
def test_a_failure_message_gives_the_expected_value(message, wanted):
    seen = Waves({}, outputs={"y": [f"{value:08b}" for value in (1, 0x12, 3)], "done": ["0"] * 3})
    found = reported_values(message, seen, 2)
    assert (found and found.expected) == (wanted and {"y": ["x" * 8, f"{wanted:08b}", "x" * 8]})


def test_code_that_only_proofs_read_is_told_from_the_design():
    data = b"a\n`ifdef FORMAL\nb\n`ifdef X\nc\n`endif\n`else\nd\n`endif\n`ifndef FORMAL\ne\n`endif\n"
    assert [data[start:end] for start, end in formal_spans(data)] == [b"\nb\n`ifdef X\nc\n`endif\n"]


def test_the_edit_that_makes_a_line_like_its_sibling_comes_first():
    text = "module top(input push, pop, full, empty, output write, read);\n"
    text += "  assign write = push & ~full;\n  assign read = pop & empty;\nendmodule\n"
    design = Design.of(text, "top")
    best = next(edit for edit in ranked(design, repairs(design, ceiling=3)) if edit.line == 3)
    assert best.diff(design)[1] == "assign read = pop & ~empty;"


def test_an_edit_that_spoils_a_function_leaves_the_other_edits_in_lanes():
    text = """\
module top(input [3:0] a, b, output y);
  function top_bit;
    input [3:0] x;
    begin
      top_bit = x[3];
    end
  endfunction
  assign y = top_bit(a) & b[0];
endmodule
"""
    design = Design.of(text, "top")
    edits = repairs(design, ceiling=3.5)
    variants = Variants(design, edits, seal)
    in_lanes = {edit.diff(design)[1] for number, edit in enumerate(edits) if variants.in_lanes((number,), ())}
    assert "assign y = top_bit(a) | b[0];" in in_lanes


def test_the_value_in_a_fatal_message_names_the_suspect_line(project):
    design = "module top(input [3:0] a, output [3:0] y, output z);\n  assign y = a;\n  assign z = a[1];\nendmodule\n"
    bench = """module tb; reg [3:0] a = 0; wire [3:0] y; wire z; top dut(a, y, z);
      initial begin #1 a = 6; #1 if (y !== 9) $fatal(1, "got %0d, expected 9", y); $finish; end
    endmodule"""
    harness = "---\nedit: top.sv\nchecks:\n  - simulate: tb.sv\n---\n"
    with mock.patch("gatewright.agents.repair.black_box_search.BlackBoxSearch.begin"):  # no edit is tried
        result = gatewright.run(project({"harness.md": harness, "top.sv": design, "tb.sv": bench}))
    assert "top.sv:2: assign y = a;  (behind the first wrong value" in result.reason
    assert "top.sv:3" not in result.reason


def test_the_search_for_rivals_leaves_time_to_check_the_repair(project):
    design = "module top(input a, input b, output y);\n  assign y = a & b;\nendmodule\n"
    files = {"top.sv": design, "table.csv": table("a,b,y", [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 1)])}
    now, keep = [0.0], Search._keep

    def keep_then_work_for_ever(search, draft):
        def work():
            now[0] += 1
            search.schedule(-1, work)

        keep(search, draft)
        search.schedule(-1, work)

    class Clocked(Patient):
        def propose(self, turn):
            return attempt(turn, 20, lambda: now[0])

    with mock.patch.object(Search, "_keep", keep_then_work_for_ever):
        harness = project({"harness.md": HARNESS.format(more="budget: {time: 5m}"), **files})
        assert gatewright.run(harness, agent=Clocked).status == Status.ACCEPTED
    assert now[0] == 10


def test_a_rival_whose_checks_were_cut_short_is_still_shown(repair):
    checked = Session._checked

    def out_of_time_for_rivals(session, candidate, attempt, expensive):
        if attempt.doubt and not attempt.agent:
            raise OutOfTimeError
        return checked(session, candidate, attempt, expensive)

    with mock.patch.object(Session, "_checked", out_of_time_for_rivals):
        result, _ = repair(with_table(GATE, "a,b,y", PARTIAL))
    assert (result.status, result.candidates) == (Status.UNCONFIRMED, (1,))
    assert "+  assign y = a ^ b;" in result.notes[-2] and "It cannot be applied. The budget" in result.notes[-2]


@pytest.mark.parametrize(("repeats", "status"), [(1, Status.UNCONFIRMED), (3, Status.ACCEPTED)])
def test_two_edits_are_not_trusted_on_the_evidence_of_two_wrong_values(repair, repeats, status):
    design = (
        "module top(input clk, a, b, output reg x, y);\n"
        "  always @(posedge clk) begin\n    x <= a | b;\n    y <= a < b;\n  end\nendmodule\n"
    )
    inputs = [(0, 0), (0, 1), (1, 0), (1, 1), (1, 0)] * repeats
    held = [("x", "x")] + [(a ^ b, int(a <= b)) for a, b in inputs]
    result, _ = repair(with_table(design, "a,b,x,y", [(*row, *last) for row, last in zip(inputs, held, strict=False)]))
    assert result.status == status
