import json
from pathlib import Path

import pytest

import gatewright
from tests.models.server import ModelServer, code
from tests.testbench.support import ASYNCHRONOUS, LATE_WRAP, PROSE, RESTYLED, RIGHT, SPECIFICATION, Writer, verdict


@pytest.fixture(autouse=True)
def _dummy_key(monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_API_KEY", "dummy")


def test_a_reference_with_a_package_an_include_and_a_parameter(project, cli):
    top = """`include "step.svh"
    module add #(parameter W = 2) (input [W-1:0] a, output [W-1:0] y); assign y = a + pkg::ONE + `STEP; endmodule"""
    package = "package pkg; localparam ONE = 1; endpackage"
    project({"rtl/add.sv": b"\xef\xbb\xbf" + top.encode(), "rtl/step.svh": "`define STEP 2\r\n", "pkg.sv": package})
    options = ("--source", "pkg.sv", "--parameter", "W=5", "--out", "my tb", "--json")
    done = cli("testbench", "--reference", "rtl/add.sv", *options)
    assert (done.returncode, done.json["files"][0], done.json["top"]) == (0, "my tb/testbench.sv", "add")
    plain = "module add #(parameter W = 2) (input [W-1:0] a, output [W-1:0] y); assign y = a + 3; endmodule"
    assert verdict(Path("my tb/testbench.sv").read_bytes(), plain) == "PASS"
    assert json.loads(Path("my tb/report.json").read_text())["mutants"] == done.json["mutants"]


def test_drafts_that_disagree_fall_short_and_say_where(project, cli):
    project({"a.sv": RIGHT, "b.sv": ASYNCHRONOUS, "c.sv": "not Verilog"})
    done = cli("testbench", "--drafts", "a.sv", "b.sv", "c.sv", "--out", "tb")
    assert done.returncode == 1
    assert "Left open: After these inputs, is `q`" in done.stdout and "c.sv has no vote" in done.stdout
    assert verdict(Path("tb/testbench.sv").read_bytes(), ASYNCHRONOUS) == "PASS"


def test_a_specification_gives_the_pair_and_the_conversations_and_grade_reads_the_folder(project):
    project({"spec.md": SPECIFICATION, "golden.sv": RESTYLED})
    with ModelServer(then=Writer()) as server:
        written = gatewright.write_testbench("spec.md", out="tb", model="m", base_url=server.url)
    names = {"testbench.sv", "driver.sv", "checker.py", "stimulus.py", "report.json", "conversations.md"}
    assert {path.name for path in written.files} == {path.name for path in Path("tb").glob("[!.]*")} == names
    assert "It counts to 9." in Path("tb/conversations.md").read_text()
    assert gatewright.grade("tb", golden="golden.sv").eval2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"specification": "spec.md"}, "Give a specification and --model"),
        ({"reference": "a.sv", "drafts": ["a.sv"]}, "Give one or the other"),
        ({"reference": "missing.sv"}, "missing.sv: No such file"),
        ({"reference": "a.sv", "top": "countr"}, 'Did you mean "counter"'),
        ({"reference": "a.sv", "parameters": {"W": "1"}}, 'has no parameter "W"'),
        ({"reference": "a.sv", "out": "a.sv"}, "--out takes a folder"),
        ({"reference": "testbench.sv", "out": "."}, "would be overwritten"),
    ],
)
def test_bad_input_is_named(project, options, message):
    project({"spec.md": SPECIFICATION, "a.sv": RIGHT, "testbench.sv": RIGHT})
    with pytest.raises(gatewright.InputError, match=message):
        gatewright.write_testbench(**{"out": "tb"} | options)


def test_a_specification_alone_becomes_a_gate_and_then_accepted_rtl(project):
    harness = project({"harness.md": PROSE})
    drafts = [code(f"// a draft\n{each}") for each in (RIGHT, ASYNCHRONOUS, ASYNCHRONOUS, RIGHT)]
    writer = Writer(draft=drafts, other=[code(LATE_WRAP), code(RESTYLED)])
    with ModelServer(then=writer) as server:
        result = gatewright.run(harness, agent="model", model="m", base_url=server.url)
    assert (result.status, result.hidden, result.iterations) == ("accepted", "pass", 2)
    notes = "\n".join(result.notes)
    assert "The gate is model-written" in notes and "mutants killed" in notes and "Ambiguous, and not checked" in notes
    designer = writer.asked["other"][-1]
    assert "module counter(input clk" in designer and "on `q`" in designer
    assert "Left open by the specification:\n\nEither reading passes." in designer
    assert not any(secret in designer for secret in ("class Model", "a draft", "tb_rows", "def wraps"))


def test_a_gate_that_no_draft_confirms_is_refused(project):
    harness = project({"harness.md": SPECIFICATION})
    writer = Writer(draft=["no"], debug=["no"], other=[code(RIGHT)])
    with ModelServer(then=writer) as server, pytest.raises(gatewright.InputError, match="no gate could be validated"):
        gatewright.compile_harness(harness, model="m", base_url=server.url)
