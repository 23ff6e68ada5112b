import pytest

import gatewright
from gatewright.pack import Pack
from tests.support import BENCH, BROKEN, COUNTER, MODEL, commit_all, counter_project

SOC = {
    "rtl/top.sv": '`include "defs.svh"\nmodule top #(parameter W = 2) (input clock, reset_n, output logic [W-1:0] y);\n'
    "  wire [7:0] r; rom rom(r);\n"
    "  always @(posedge clock or negedge reset_n) if (!reset_n) y <= 0; else y <= r + pkg::K + `BASE + `EXTRA;\nendmodule\n",
    "rtl/lib/rom.v": 'module rom(output [7:0] r); reg [7:0] m [0:0]; initial $readmemh("../data/rom.hex", m); '
    "assign r = m[0]; endmodule\n",
    "rtl/z_pkg.sv": "package pkg; localparam K = 2; endpackage\n",
    "inc/defs.svh": "`define BASE 10\n",
    "data/rom.hex": "20\n",
    "sim/tb.sv": "module tb; parameter W = 2; reg clock = 0, reset_n = 1; wire [W-1:0] y; top #(W) dut(.*);\n"
    '  initial begin #1 clock = 1; #1 if (y === 144) $display("PASS"); else $display("FAIL %d", y); $finish; end\nendmodule\n',
}


def test_everything_is_found_from_the_repository(project):
    pack = gatewright.compile_harness(project(counter_project() | {"harness.md": "Mend the counter."}))
    evaluator = pack.evaluator
    assert (evaluator.top, pack.artifacts.edit) == ("counter", ("rtl/counter.sv",))
    assert [(check.files, check.top) for check in evaluator.checks] == [(("tb/tb.sv", "tb/model.sv"), "tb")]
    assert (evaluator.clocks, evaluator.resets) == (("clk",), ("rst",))


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize(
    "keys",
    [
        "edit: ../rtl/top.sv\ndefines: {EXTRA: 100}",
        "edit: ['../rtl/**/*.*v']\nincludes: ../inc\ndefines: [EXTRA=100]\nchecks: [simulate: tb.sv]",
        "edit: ..\\rtl\\top.sv\nsources: files.f\nchecks: [simulate: [../rtl/top.sv, tb.sv]]",
    ],
)
def test_globs_lists_includes_defines_parameters_and_data(project, keys, in_git):
    listing = "\ufeff// sources\r\n+incdir+../inc +define+EXTRA=100\r\n-sv -F more.f\r\n\r\ntb.sv # the bench\r\n"
    files = {"sim/files.f": listing, "sim/more.f": "../rtl/lib/rom.v\n-v ../rtl/z_pkg.sv\n"}
    root = project(SOC | files | {"sim/harness.md": f"---\n{keys}\nparameters: {{W: 8}}\n---\n"}).parent
    if in_git:
        commit_all()
    evidence = gatewright.check(root / "sim/harness.md")
    assert evidence.verdict == "pass", evidence.feedback
    assert gatewright.compile_harness(root / "sim/harness.md").evaluator.resets == ("!reset_n",)


WHOLE = {
    "rtl/pkg.sv": "package p; localparam K = 1; endpackage",
    "rtl/sub.sv": "module sub(input a, output y); assign y = a; endmodule",
    "rtl/top.sv": "module top import p::*; (input a, output y); sub s(a & K[0], y); endmodule",
    "tb/tb.sv": "module tb; import p::*; reg a = K; wire y; top d(a, y);\n"
    'initial begin #1 if (y) $display("PASS"); else $display("FAIL"); $finish; end endmodule',
    "all.lst": "/*old.sv\nolder.sv*/\n-seed 7 -input run.tcl\nrtl/pkg.sv// first\nrtl/sub.sv \\\nrtl/top.sv\ntb/tb.sv\n",
}


@pytest.mark.parametrize(
    "keys",
    [
        "checks: [simulate: all.lst]",
        "top: top\nchecks: [simulate: all.lst]",
        "edit: rtl/top.sv\nchecks: [simulate: all.lst]",
        "edit: rtl/*.sv\nchecks: [simulate: [rtl/pkg.sv, tb/tb.sv]]",
        "edit: rtl/top.sv\nchecks: [simulate: tb/tb.sv]\nhidden: [simulate: all.lst]",
    ],
)
def test_a_check_may_list_the_whole_project(project, keys):
    evidence = gatewright.check(project(WHOLE | {"harness.md": f"---\n{keys}\n---\n"}))
    assert evidence.verdict == "pass", evidence.feedback
    assert set(gatewright.compile_harness("harness.md").evaluator.sources) == {"rtl/pkg.sv", "rtl/sub.sv", "rtl/top.sv"}


def test_a_model_that_the_testbench_uses_never_joins_the_design(project):
    files = counter_project("module counter(input clk, rst, en, output [3:0] q); model m(.*); endmodule")
    files["harness.md"] = files["harness.md"].replace("private: [tb/model.sv]", "")
    assert "belongs to the testbench" in gatewright.check(project(files)).feedback


@pytest.mark.parametrize(
    "build",
    [
        {"sim.f": "-define STEP=1\nrtl/counter.sv\ntb/tb.sv\n"},
        {
            "Makefile": "FLAGS = -g2012 -DSTEP=1\nsim:\n\tiverilog $(FLAGS) *.sv\nvcd:\n\tiverilog $(FLAGS) -DDUMP *.sv\n"
        },
    ],
)
def test_init_takes_the_defines_that_the_project_builds_with(project, build):
    files = counter_project(COUNTER.replace("+ 1", "+ `STEP")) | build
    del files["harness.md"]
    project(files)
    assert "defines: [STEP=1]\n" in gatewright.init().read_text()
    assert gatewright.check("harness.md").checks[0].metrics == {"mismatches": 0, "samples": 60}


def test_keys_in_a_fence_and_verilog_for_a_harness_are_refused(project):
    harness = project(counter_project() | {"harness.md": "# Counter\n```yaml\nhidden: [equivalent: gold.sv]\n```\n"})
    with pytest.raises(gatewright.InputError, match=r"harness\.md:3: the front matter needs a line of ---"):
        gatewright.check(harness)
    with pytest.raises(gatewright.InputError, match="a harness is Markdown"):
        gatewright.check("rtl/counter.sv")


def test_a_glob_never_makes_a_checks_file_editable(project):
    text = "---\nedit: ['**/*.sv']\nchecks: [simulate: [tb/tb.sv, tb/model.sv]]\nhidden: [equivalent: gold.sv]\n---\n"
    pack = gatewright.compile_harness(project(counter_project() | {"harness.md": text, "gold.sv": COUNTER}))
    paths = ["rtl/counter.sv", "rtl/new.sv", "tb/tb.sv", "tb/model.sv", "gold.sv", "../x.sv", ".git/x.sv"]
    for view in (pack, pack.public()):
        assert [path for path in paths if view.may_edit(path)] == ["rtl/counter.sv", "rtl/new.sv"]
    assert pack.artifacts.private == ("gold.sv",)
    assert "gold.sv" not in pack.public().files


def test_a_design_that_is_not_written_yet(project):
    files = {"harness.md": "---\nedit: rtl/new.sv\n---\n", "tb/tb.sv": BENCH, "tb/model.sv": MODEL}
    assert gatewright.compile_harness(project(files)).evaluator.top == "counter"
    assert "There is no design yet" in gatewright.check("harness.md").feedback


@pytest.mark.parametrize(
    ("keys", "editable", "files"),
    [
        ("edit: tb/tb.sv\nchecks: [coverage]", "tb/tb.sv", {"tb/tb.sv", "tb/model.sv"}),
        ("top: counter\nedit: tb/new.sv\nchecks: [mutation]", "tb/new.sv", {"tb/new.sv"}),
        ("top: counter\nedit: tb/model.sv\nchecks: [mutation: tb/tb.sv]", "tb/model.sv", {"tb/tb.sv", "tb/model.sv"}),
        ("edit: tb/tb.sv\nchecks: [coverage: [rtl/counter.sv, tb/tb.sv]]", "tb/tb.sv", {"tb/tb.sv", "tb/model.sv"}),
        (
            "edit: rtl/counter.sv\nchecks: [mutation: [tb/tb.sv, tb/model.sv]]",
            "rtl/counter.sv",
            {"tb/tb.sv", "tb/model.sv"},
        ),
    ],
)
def test_what_is_testbench_and_what_is_design(project, keys, editable, files):
    pack = gatewright.compile_harness(project(counter_project() | {"harness.md": f"---\n{keys}\n---\n"}))
    assert (pack.evaluator.top, pack.evaluator.sources, pack.artifacts.edit) == (
        "counter",
        ("rtl/counter.sv",),
        (editable,),
    )
    assert (set(pack.evaluator.checks[0].files), pack.edits_testbench) == (files, editable.startswith("tb/"))


def test_the_pack_is_hashed_and_round_trips(project):
    pack = gatewright.compile_harness(project(counter_project()))
    assert Pack.from_json(pack.to_json(), pack.files) == pack
    assert gatewright.compile_harness("harness.md").hash == pack.hash
    assert gatewright.compile_harness(project(counter_project(BROKEN))).hash != pack.hash


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("sources: rtl/countr.sv", 'harness.md:2: there is no file "rtl/countr.sv". Did you mean "rtl/counter.sv"?'),
        ("sources: [src/*.sv]", 'harness.md:2: no file matches "src/*.sv"'),
        ("edit: RTL/Counter.sv", 'Did you mean "counter.sv"?'),
        ("edit: rtl/counter.sv\ntop: countr", 'harness.md:3: there is no module "countr". Did you mean "counter"?'),
        ("accept: simulat", 'harness.md:2: there is no visible check "simulat". Did you mean "simulate"?'),
        ("accept: simulate.mismatch < 1", 'has no metric "mismatch". Did you mean "mismatches"?'),
        ("accept: simulate and", "it is not an expression"),
        ("parameters: {WIDTH: 3}", 'harness.md:2: `counter` has no parameter "WIDTH"'),
        ("clock: clck", 'has no input "clck". Did you mean "clk"?'),
        ("edit: rtl/counter.sv\nprivate: rtl/counter.sv", "is private, so it cannot be part of the design"),
        ("edit: [rtl/counter.sv, tb/tb.sv]\nchecks: [simulate: tb/tb.sv]", "checks the design, so it cannot be edited"),
        ("edit: rtl/counter.sv\nchecks: [simulate: tb/model.sv]", "the testbench does not instantiate `counter`"),
        ("edit: harness.md", "cannot be edited"),
        ("sources: bad.f", 'bad.f:2: there is no file "rtl/nope.sv"'),
        ("edit: empty.f", 'harness.md:2: "empty.f" lists no file.'),
        ("top: model\nprivate: tb/tb.sv", "the harness has no checks"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(project, keys, message):
    lists = {"bad.f": "\nrtl/nope.sv\n", "empty.f": ""}
    harness = project(counter_project() | lists | {"harness.md": f"---\n{keys}\n---\n"})
    with pytest.raises(gatewright.InputError) as raised:
        gatewright.run(harness)
    assert message in str(raised.value)
    assert not (harness.parent / ".gatewright").exists()


def test_init_drafts_a_harness_that_works(project):
    files = counter_project()
    del files["harness.md"]
    project(files)
    assert gatewright.check(gatewright.init()).checks[0].metrics["samples"] == 60
    with pytest.raises(gatewright.InputError, match="already exists"):
        gatewright.init()


def test_a_reference_uses_the_modules_beside_it(project):
    top = "module top(input a, output y); sub sub(a, y); endmodule"
    sub = "module sub(input a, output y); assign y = {}a; endmodule"
    files = {"rtl/top.sv": top, "rtl/sub.sv": sub.format("!"), "golden/top.sv": top, "golden/sub.sv": sub.format("")}
    harness = project(files | {"harness.md": "---\nedit: rtl/\nchecks: [equivalent: golden/top.sv]\n---\n"})
    assert gatewright.check(harness).verdict == "fail"
    assert gatewright.equiv("golden/top.sv", "rtl/top.sv").verdict == "different"


@pytest.mark.parametrize("name", ["rtl", "rtl/", "rtl/*.sv"])
def test_a_folder_may_be_both_editable_and_among_a_checks_files(project, name):
    text = f"---\nedit: {name}\nchecks: [simulate: [tb, {name}]]\n---\n"
    evaluator = gatewright.compile_harness(project(counter_project() | {"harness.md": text})).evaluator
    assert evaluator.sources == ("rtl/counter.sv",)
    assert evaluator.checks[0].files == ("tb/model.sv", "tb/tb.sv")
