"""`diff` on repositories of a few small modules."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import gatewright
from gatewright.formal.by_output import by_output
from gatewright.hdl import Design, seal
from gatewright.report.change import diff_text
from gatewright.tools import InputError
from tests import support

COUNTER = """\
module counter #(parameter W = 4) (input clk, input rst, input en, output reg [W-1:0] n, output odd);
  assign odd = en;
  always @(posedge clk)
    if (rst) n <= 0;
    else if (en) n <= n + 1;
endmodule
"""
GATE = "module gate(input a, input b, output y);\n  assign y = a & b;\nendmodule\n"


def git(*arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *who, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def commit(project):
    git("init", "-q")

    def write_and_commit(files):
        project(files)
        git("add", "-A")
        git("commit", "-qm", "A change")

    return write_and_commit


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def verdicts(found):
    return [(module.name, module.overrides, module.verdict) for module in found.modules]


def test_a_changed_output_gets_its_shortest_input_and_the_others_a_proof(commit, cli):
    commit({"rtl/counter.v": COUNTER, "rtl/gate.v": GATE})
    edit("rtl/counter.v", "if (rst) n <= 0;\n    else if (en)", "if (en)")
    index = Path(".git/index").read_bytes()
    done = cli("diff", "--json", *(f"--out=../report.{ending}" for ending in ("md", "html", "xml")))
    assert (done.returncode, done.json["verdict"]) == (1, "different")
    (module,) = done.json["modules"]
    assert (module["name"], module["parameters"], module["unchanged"]) == ("counter", {"W": "4"}, ["odd"])
    (difference,) = module["differences"]
    assert (difference["outputs"], difference["waves"]["inputs"]["clk"]) == (["n"], ["0", "1"])
    assert "`n`: no longer reset by `rst`." in Path("../report.md").read_text()
    assert 'aria-label="Waveform"' in Path("../report.html").read_text()
    assert ElementTree.parse("../report.xml").find("testsuite").get("failures") == "1"
    assert Path(".git/index").read_bytes() == index
    assert git("status", "--porcelain", "--ignored") == " M rtl/counter.v\n"


def test_comments_spacing_and_moves_change_no_module(commit, project):
    commit({"counter.v": COUNTER})
    Path("counter.v").unlink()
    project({"new place/cöunter.v": b"\xef\xbb\xbf// caf\xe9\r\n" + COUNTER.replace("\n", " \r\n").encode()})
    found = gatewright.diff()
    assert (found.verdict, found.modules) == ("equivalent", ())


def test_ranges_ignore_the_checkout(commit, project):
    commit({"gate.v": GATE})
    commit({"gate.v": GATE.replace("a & b", "~(~a | ~b)")})
    project({"gate.v": "broken"})
    for revision in ("HEAD~..HEAD", "HEAD~..", "HEAD~...HEAD"):
        assert verdicts(gatewright.diff(revision)) == [("gate", {}, "equivalent")]


def test_values_that_reach_a_module_through_its_parents_are_compared(commit):
    ports = "(input clk, input rst, input en, output [7:0] n)"
    commit(
        {
            "counter.v": COUNTER,
            "mid.v": f"module mid #(parameter N = 4) {ports}; counter #(.W(N)) c(clk, rst, en, n[N-1:0], ); endmodule",
            "top.v": f"module top {ports}; mid #(.N(3 + 3)) m(clk, rst, en, n); endmodule",
        }
    )
    edit("counter.v", "n + 1", "(n + 1) & 15")
    assert verdicts(gatewright.diff()) == [("counter", {}, "equivalent"), ("counter", {"W": "6"}, "different")]


@pytest.mark.parametrize(
    ("shared", "text", "lead", "use"),
    [
        ("k.svh", "`define K 2'd1\n`define OTHER 0\n", '`include "k.svh"\n', "`K"),
        ("k.defs", "`define K 2'd1\n", '`include "k.defs"\n', "`K"),
        ("defines.v", "`define K 2'd1\n", "", "`K"),
        ("k.sv", "package k; localparam J = 2'd1; localparam K = J; localparam L = 0; endpackage", "", "k::K"),
    ],
)
def test_a_change_to_shared_code_reaches_the_modules_that_use_it(commit, shared, text, lead, use):
    user = f"{lead}module user(input [1:0] a, output [1:0] y); assign y = a + {use}; endmodule"
    commit({shared: text, "user.sv": user, "gate.sv": lead + GATE.replace("a & b", "a & b" if lead else "a")})
    edit(shared, "2'd1", "2'b01")
    found = gatewright.diff()
    assert (found.verdict, verdicts(found)) == ("equivalent", [("user", {}, "equivalent")])
    edit(shared, "2'b01", "2'd2")
    assert verdicts(gatewright.diff()) == [("user", {}, "different")]


HIDDEN = """\
`include "h.vh"
module m #(parameter FAST = 0) (input a, input b, output y, output z);
`ifdef ASIC
  wire unused = b;
  assign y = a ^ b;
`else
  assign y = a & b;
`endif
  if (FAST) assign z = `QUICK; else assign z = a | b; // synthesis translate_on
endmodule
"""
HEADER = "`ifdef FPGA\n`define QUICK 1'b0\n`else\n`define QUICK ~a\n`endif\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "named"),
    [
        ("m.v", "a ^ b", "a + 1", "m.v:5"),
        ("m.v", "  wire unused = b;\n", "", "m.v:4 (before)"),
        ("m.v", "ASIC", "SILICON", "m.v:3"),
        ("m.v", "translate_on", "translate_off", "m.v:9"),
        ("m.v", "a & b;", "a & b", "m.v:7"),
        ("h.vh", "1'b0", "1'b1", "h.vh:2"),
        ("h.vh", "~a", "~b", "h.vh:4"),
        ("core.vhd", "old", "new", "core.vhd"),
    ],
)
def test_a_change_that_no_proof_read_is_undecided_and_named(commit, path, old, new, named):
    commit({"m.v": HIDDEN, "h.vh": HEADER, "core.vhd": "old"})
    edit(path, old, new)
    edit("m.v", "a | b", "b | a")
    found = gatewright.diff()
    assert found.verdict == "unknown"
    assert named in diff_text(found)


def test_a_define_brings_a_branch_into_the_comparison(commit, cli):
    commit({"m.v": HIDDEN, "h.vh": HEADER})
    edit("m.v", "a ^ b", "b ^ a")
    assert [cli("diff", *options).returncode for options in ((), ("--define", "ASIC"))] == [3, 0]


def test_an_output_that_was_x_has_changed(commit):
    commit({"gate.v": GATE.replace("a & b", "a ? b : 1'bx")})
    edit("gate.v", "1'bx", "1'b0")
    assert "`y` differs: it was x, and is 0." in diff_text(gatewright.diff())


def test_reordered_ports_bring_in_the_parents(commit):
    top = "module top(input p, input q, output y); gate g(p, q, y); endmodule"
    commit({"gate.v": GATE.replace("& b", "& ~b"), "top.v": top})
    edit("gate.v", "input a, input b", "input b, input a")
    assert verdicts(gatewright.diff()) == [("gate", {}, "equivalent"), ("top", {}, "different")]


def test_a_renamed_parameter_keeps_its_values(commit):
    top = "module top(input c, input r, input e, output [5:0] n); counter #(.W(6)) u(c, r, e, n, ); endmodule"
    commit({"counter.v": COUNTER, "top.v": top})
    edit("counter.v", "W", "Width")
    assert gatewright.diff().verdict == "unknown"
    edit("top.v", ".W(", ".Width(")
    assert gatewright.diff().verdict == "equivalent"


def test_a_parent_that_looks_inside_is_compared(commit):
    top = "module top(input p, output y, output z); gate g(.a(p), .b(p), .y(y)); assign z = g.inner; endmodule"
    commit({"gate.v": GATE.replace("  assign", "  wire inner = a;\n  assign"), "top.v": top})
    edit("gate.v", "inner = a", "inner = ~a")
    assert verdicts(gatewright.diff()) == [("gate", {}, "equivalent"), ("top", {}, "different")]


def test_data_that_a_parent_names_is_not_passed_over_and_c_headers_are(commit):
    rom = 'module rom #(parameter F = "") (input a, output y); reg m [0:1]; initial $readmemh(F, m); assign y = m[a];'
    top = 'module top(input a, output y); rom #(.F("boot.hex")) r(.a(a), .y(y)); endmodule'
    commit({"rom.v": f"{rom} endmodule", "top.v": top, "boot.hex": "1\n0\n", "boot.h": "#define N 1\n"})
    edit("boot.h", "1", "2")
    assert gatewright.diff().verdict == "equivalent"
    edit("boot.hex", "0", "1")
    assert gatewright.diff().not_compared == ("boot.hex: no module that was compared loads this.",)


def test_changed_data_reaches_the_module_that_reads_it(commit):
    rom = 'module rom(input a, output [3:0] y); reg [3:0] m [0:1]; initial $readmemh("rom.hex", m); assign y = m[a];'
    commit({"rom.v": f"{rom} endmodule", "rom.hex": "1\n2\n"})
    edit("rom.hex", "2", "3")
    assert verdicts(gatewright.diff()) == [("rom", {}, "different")]


def test_modules_and_ports_that_come_and_go_are_said_plainly(commit, project):
    commit({"gate.v": GATE, "counter.v": COUNTER, "tb.v": "module tb; initial $finish; endmodule"})
    Path("counter.v").unlink()
    project({"new.v": GATE.replace("gate", "fresh"), "tb.v": "module tb; initial #1 $finish; endmodule"})
    edit("gate.v", "output y);", "input c, output y, output z);\n  assign z = c;")
    text = diff_text(gatewright.diff())
    for said in ("counter, counter.v: removed", "fresh, new.v: added", "The input `c` was added."):
        assert said in text
    assert "Proved unchanged: `y`." in text
    assert "Testbenches that changed: tb." in text


def test_only_changed_lines_are_mutated(commit):
    design = "module gate(input a, input b, output y, output z, output w);\n{}endmodule\n"
    commit(
        {
            "gate.v": design.format("assign y = a & b;\nassign z = a | b | b;\nassign w = a ^ b;\n"),
            "harness.md": "---\ntop: gate\nedit: [gate.v]\nchecks:\n  - simulate: [tb.v]\n---\n",
            "tb.v": """module tb; reg a, b; wire y, z, w; integer i; gate g(a, b, y, z, w);
              initial begin
                for (i = 0; i < 4; i = i + 1) begin {a, b} = i; #1 if (y !== (a & b)) $fatal(1, "wrong"); end
                $display("PASS"); $finish;
              end endmodule""",
        }
    )
    edit("gate.v", "y = a & b;\nassign z = a | b | b", "y = b & a;\nassign z = a | b")
    found = gatewright.diff()
    assert found.verdict == "equivalent"
    assert found.tests.mutants.killed
    assert {(mutant.path, mutant.line) for mutant in found.tests.survivors} == {("gate.v", 3)}


def test_bad_input_is_named(commit, cli):
    commit({"gate.v": GATE})
    for arguments, said in ((["nope"], 'no commit "nope"'), (["--out", "gate.v"], "end the name in .html")):
        done = cli("diff", *arguments)
        assert (done.returncode, said in done.stderr) == (2, True)


def test_a_run_carries_the_account_of_its_change(project, monkeypatch):
    monkeypatch.setattr("gatewright.loop.result._SCORING_SECONDS", 60)
    harness = project(support.counter_project(support.BROKEN))
    result = gatewright.run(harness, agent=support.Scripted(support.COUNTER))
    assert (result.change.verdict, result.change.differences[0].outputs) == ("different", ("q",))
    assert gatewright.resume().change.losses == ()
    assert "`q` differs at cycle 2: it was 15, and is 1." in gatewright.write_report(out="run.md").read_text()


MODES = """\
module modes #(parameter MODE = 0, KEY = 0) (input a, b, output y);
  if (MODE == 7) assign y = a & b;
  else if (KEY * 3 == 300) assign y = a ^ b;
  else assign y = a;
endmodule
"""


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("a & b", "b & a", [({}, "equivalent"), ({"MODE": "7"}, "equivalent")]),
        ("a & b", "a | b", [({}, "equivalent"), ({"MODE": "7"}, "different")]),
        ("a ^ b", "b ^ a", [({}, "unknown")]),
    ],
)
def test_a_changed_branch_that_no_instance_takes_is_compared_at_a_value_that_does(commit, old, new, wanted):
    commit({"modes.sv": MODES})
    edit("modes.sv", old, new)
    assert [entry[1:] for entry in verdicts(gatewright.diff())] == wanted


def test_a_parameter_that_is_replaced_by_its_default_is_a_difference(commit, cli):
    commit({"sign.v": "module sign #(parameter W = 8) (input [W-1:0] a, output y);\n  assign y = a[W-1];\nendmodule\n"})
    edit("sign.v", "a[W-1];", "a[7];")
    found = gatewright.diff()
    assert verdicts(found) == [("sign", {}, "equivalent"), ("sign", {"W": "16"}, "different")]
    assert "Scope: parameters (W=8)." in diff_text(found)
    commit({})
    assert cli("diff", "HEAD~", "HEAD", "--json").json["verdict"] == "different"


def test_a_deep_difference_is_shown_when_the_proofs_have_no_time():
    text = """module timer(input clk, input rst, output done, output busy);
      reg [5:0] n;
      always @(posedge clk) n <= rst ? 0 : n + 1;
      assign done = n == %d, busy = !done;
    endmodule"""
    found = by_output(*(seal(Design.of(text % limit, "timer")) for limit in (40, 41)), seconds=0)
    assert [difference.outputs for difference in found.differences] == [("done", "busy")]


def test_paths_limit_the_review_and_what_they_leave_out_is_named(commit, cli):
    header = "`define OP &\n"
    gate = '`include "op.vh"\n' + GATE.replace("&", "`OP")
    commit({"rtl/counter.v": COUNTER, "lib/gate.v": gate, "include/op.vh": header})
    edit("rtl/counter.v", "n + 1", "1 + n")
    edit("include/op.vh", "&", "|")
    done = cli("diff", "HEAD", "--json", "--", "rtl")
    assert (done.returncode, done.json["left_out"]) == (0, ["include/op.vh"])
    assert [module["name"] for module in done.json["modules"]] == ["counter"]
    for path in ("*.vh", "lib/gate.v"):  # the changed header, and the unchanged module that it changes
        assert verdicts(gatewright.diff(paths=[path])) == [("gate", {}, "different")]
    with pytest.raises(InputError, match='No file on either side matches "rlt"'):
        gatewright.diff(paths=["rlt"])


def test_the_staged_files_are_compared_and_not_the_checkout(commit):
    commit({"gate.v": GATE})
    edit("gate.v", "a & b", "b & a")
    git("add", "gate.v")
    edit("gate.v", "b & a", "b | a")
    index = Path(".git/index").read_bytes()
    assert verdicts(gatewright.diff(staged=True)) == [("gate", {}, "equivalent")]
    assert Path(".git/index").read_bytes() == index
    with pytest.raises(InputError, match="one revision"):
        gatewright.diff("HEAD..HEAD", staged=True)


@pytest.mark.parametrize(
    ("removed", "verdict", "said"),
    [
        ('(* ASYNC_REG = "TRUE" *)', "equivalent", 'The attribute `ASYNC_REG="TRUE"` was removed from `second`.'),
        ("(* parallel_case *)", "unknown", "The attribute `parallel_case` was removed from `case`."),
        ("/* synthesis preserve */", "unknown", "sync.v:3"),
    ],
)
def test_an_attribute_that_goes_is_reported(commit, removed, verdict, said):
    design = """module sync(input clk, input d, output q);
      (* ASYNC_REG = "TRUE" *) reg first, second;
      reg third /* synthesis preserve */;
      always @(posedge clk) (* parallel_case *) case (d) 0, 1: {first, second, third} <= {d, first, second}; endcase
      assign q = third;
    endmodule"""
    commit({"sync.v": design})
    edit("sync.v", removed, "")
    found = gatewright.diff()
    assert found.verdict == verdict and said in diff_text(found)


WRAPPER = """\
module wrapper #(parameter W = 2) (input clk, input [W-1:0] a, b, output [W:0] y);
  wire [W:0] synced;
  assign synced[W] = a[0];
  for (genvar i = 0; i < W; i++) begin : lane
    vendor_sync #(.STAGES(2)) sync (.clk, .d(a[i] & b[i]), .q(synced[i]), .spare());
  end
  assign y = ~synced;
endmodule
"""


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("a[i] & b[i]", "b[i] & a[i]", "equivalent"),
        ("a[i] & b[i]", "a[i] | b[i]", "different"),
        ("~synced", "~synced ^ 1'b1", "different"),
        ("STAGES(2)", "STAGES(3)", "unknown"),
        ("vendor_sync", "other_sync", "unknown"),
        ("synced[W] = a[0]", "synced = a[0]", "unknown"),
    ],
)
def test_a_module_with_no_source_is_a_black_box(commit, old, new, verdict):
    commit({"wrapper.sv": WRAPPER})
    edit("wrapper.sv", old, new)
    found = gatewright.diff()
    assert found.verdict == verdict
    assert verdict == "unknown" or found.modules[0].scope.black_boxes == ("lane[0].sync", "lane[1].sync")


def test_a_pin_on_a_net_that_it_may_drive_too_is_not_taken_for_an_input(commit):
    pad = "wire w = en ? a : 1'bz;\nvendor_pad pad (.io(w));\nassign y = en | w;"
    commit({"top.sv": f"module top(input en, a, output y);\n{pad}\nendmodule\n"})
    edit("top.sv", "en | w", "en | ~w")
    (module,) = gatewright.diff().modules
    assert module.verdict == "unknown" and "vendor_pad" in module.reason


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [("= a;", "= ~(~a);", "equivalent"), ("= a;", "= ~a;", "different"), ("= a[", "= ~a[", "unknown")],
)
def test_a_branch_that_is_illegal_where_the_parameters_rule_it_out_does_not_stop_the_proof(commit, old, new, verdict):
    choice = "always @* begin\n  if (WIDE > NARROW) y = a[WIDE-1:NARROW];\n  else y = a;\nend"
    header = "module top #(parameter WIDE = 2, NARROW = 2) (input [3:0] a, output reg [3:0] y);"
    commit({"top.v": f"{header}\n{choice}\nendmodule\n"})
    edit("top.v", old, new)
    (module,) = gatewright.diff().modules
    assert module.verdict == verdict


def test_a_branch_that_only_rejects_parameters_leaves_nothing_undecided(commit):
    commit({"counter.sv": COUNTER})
    edit("counter.sv", "endmodule", 'if (W > 64) begin : wide\n  $error("too wide");\nend\nendmodule')
    assert gatewright.diff().verdict == "equivalent"
