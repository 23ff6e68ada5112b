import os
import subprocess

import pytest

import gatewright
from gatewright.hdl import Design, seal
from gatewright.testbench.emit import why_it_fails
from gatewright.testbench.transactions import systemverilog
from gatewright.testbench.transactions.cocotb import cocotb_files, cocotb_test, why_cocotb_fails
from gatewright.testbench.transactions.writing import _passing_plan, _test
from gatewright.testing.cocotb import environment
from gatewright.tools import InputError
from tests.streams import ONE, TWO, apb, axi_lite, manager, wishbone


def test_it_passes_another_latency_and_fails_a_wrong_transfer(tmp_path):
    (tmp_path / "a.sv").write_text(ONE)
    written = gatewright.write_testbench(out=tmp_path / "tb", reference=tmp_path / "a.sv", compare="transactions")
    source = written.files[0].read_bytes()
    assert written.trusted and written.mutants.killed and not written.mutants.survived, written
    assert source.count(b"\n") < 250
    assert why_it_fails(source, Design.of(TWO, "block")) == ""
    assert "expected" in why_it_fails(source, Design.of(TWO.replace("8'd1", "8'd2"), "block"))
    assert "stalled" in why_it_fails(source, Design.of(TWO.replace("!full || out_ready", "0"), "block"))


def test_the_cocotb_form_gives_the_same_stimulus_and_catches_a_wrong_transfer(tmp_path):
    (tmp_path / "a.sv").write_text(ONE)
    written = gatewright.write_testbench(
        out=tmp_path / "tb", reference=tmp_path / "a.sv", compare="transactions", language="cocotb"
    )
    files = {path.name: path.read_bytes() for path in written.files}
    assert written.trusted and {"test_transactions.py", "testbench.sv", "Makefile"} < files.keys()
    assert "expected" in why_cocotb_fails(files, Design.of(TWO.replace("8'd1", "8'd2"), "block"))
    design, plan = seal(Design.of(TWO, "block")), _passing_plan(Design.of(ONE, "block"), ())
    ours, theirs = cocotb_test(files, design).run_and_record(design)[1], _test(plan).record(design)

    def offers(waves):
        steps = range(1, len(waves))
        edges = [step for step in steps if list(waves.inputs["clk"][step - 1 : step + 1]) == ["0", "1"]]
        return [{name: column[step] for name, column in waves.inputs.items()} for step in edges]

    assert len(offers(ours)) > 2000 and offers(ours) == offers(theirs)
    with pytest.raises(InputError, match="Add --compare transactions"):
        gatewright.write_testbench(out=tmp_path / "tb", reference=tmp_path / "a.sv", language="cocotb")


@pytest.mark.parametrize(
    ("protocol", "old", "new", "said"),
    [
        ("apb", "penable && pready", "penable", "changed before its answer"),
        ("wishbone", "answer = wb_dat_i", "answer = wb_dat_i | 1", "expected"),
        ("pipelined", "taken = !wb_stall_i", "taken = 1", "valid fell"),
        ("axi", "taken = arready", "taken = 1", "valid fell"),
    ],
)
def test_a_manager_is_answered(protocol, old, new, said):
    source = systemverilog.testbench_source(_passing_plan(Design.of(manager(protocol), "block"), ()))
    assert why_it_fails(source, Design.of(manager(protocol, pause=1), "block")) == ""
    assert said in why_it_fails(source, Design.of(manager(protocol).replace(old, new), "block"))


STRICT = wishbone("0").replace("wb_stb_i &&", "wb_cyc_i && wb_stb_i &&")
TIMES_OUT = "reg [6:0] waited; always @(posedge clk) waited <= rst || out_ready ? 0 : waited + 1; assign in_ready"


@pytest.mark.parametrize(
    ("reference", "wrong"),
    [
        (apb("1"), apb("1").replace("if (psel && penable", "if (penable")),
        (STRICT, wishbone("0")),
        (STRICT, STRICT.replace("wb_cyc_i && wb_stb_i &&", "wb_cyc_i &&")),
        (axi_lite(), axi_lite().replace("if (arready) rdata", "rdata")),
        (ONE, ONE.replace("assign in_ready", TIMES_OUT).replace("if (rst)", "if (rst || &waited)")),
    ],
    ids=["ignores psel", "ignores cyc", "ignores stb", "read data follows a write", "gives up in a long stall"],
)
def test_it_fails_a_design_that_needs_a_quiet_bus_or_short_stalls(reference, wrong):
    source = systemverilog.testbench_source(_passing_plan(Design.of(reference, "block"), ()))
    assert "FAIL" in why_it_fails(source, Design.of(wrong, "block"))


def test_the_cocotb_makefile_builds_each_design_that_it_is_given(tmp_path):
    files = cocotb_files(_passing_plan(Design.of(ONE, "block"), ()))
    for name, data in (files | {"right.sv": TWO.encode(), "wrong.sv": TWO.replace("8'd1", "8'd2").encode()}).items():
        (tmp_path / name).write_bytes(data)
    env = os.environ | environment.setting(environment.python_for("2.0.1"), 0)[1]
    for design, passes in (("right.sv", True), ("wrong.sv", False)):
        done = subprocess.run(["make", f"DESIGN={design}", "ROUNDS=1"], cwd=tmp_path, env=env, capture_output=True)
        assert (done.returncode == 0) == passes, done.stdout


LATCH = "module m(input g, d, output reg q); wire late; assign {} late = g; always @* if (late) q = d; endmodule"
LOAD = """module m(input clk, load, d, e, output reg q); wire late; assign {} late = d;
  always @(posedge clk or posedge load) if (load) q <= late; else q <= e; endmodule"""


@pytest.mark.parametrize("design", [LATCH, LOAD], ids=["latch", "load"])
def test_a_table_does_not_race_a_gate_with_its_data(tmp_path, design):
    plain = design.format("").replace("(late)", "(g)").replace("<= late", "<= d")
    (tmp_path / "a.sv").write_text(plain)
    written = gatewright.write_testbench(out=tmp_path / "tb", reference=tmp_path / "a.sv")
    assert why_it_fails(written.files[0].read_bytes(), Design.of(design.format("#1"), "m")) == ""


def test_drafts_vote_and_a_rare_value_gets_a_directed_case(tmp_path):
    def rare(text):
        return text.replace("[7:0]", "[23:0]").replace("+ 8'd1", "== 24'h5a1234")

    drafts = [tmp_path / name for name in ("a.sv", "b.sv")]
    for path, text in zip(drafts, (ONE, TWO), strict=True):
        path.write_text(rare(text))
    written = gatewright.write_testbench(out=tmp_path / "tb", drafts=drafts, top="block", compare="transactions")
    assert written.trusted and written.votes.passing == 2
    assert "// Directed" in written.files[0].read_text() and not written.mutants.survived
