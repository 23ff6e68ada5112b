"""Clocks and resets: the evidence for each, and the user's overrides in every command that drives a design."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec import UNSET, structs

import gatewright
from gatewright.hdl import Basis, Design, interface
from gatewright.pack import Pack, design_of

MIXED = Design.of(
    """module m(input tick, spare_clk, clear, rst_n, go, output logic q);
    always @(negedge tick or posedge clear) if (clear) q <= 0; else q <= rst_n & go;
    endmodule""",
    "m",
)
# Nothing shows that `go` is a reset.
TOGGLE = """module toggle(input tick, go, output logic q = 0);
  always @(posedge tick) q <= go ? 1'b0 : ~q;
endmodule
"""
HARNESS = "---\ntop: toggle\nedit: [toggle.sv]\n{keys}checks:\n  - equivalent: golden/toggle.sv\n---\nToggle.\n"


def evidence(design):
    clocking = interface(design).clocking
    return {clock.name: clock.evidence for clock in clocking.clocks} | {
        str(reset): reset.evidence for reset in clocking.resets
    }


def command(*words):
    return subprocess.run([Path(sys.executable).with_name("gatewright"), *words], capture_output=True, text=True)


@pytest.fixture
def toggles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("golden").mkdir()
    Path("golden/toggle.sv").write_text(TOGGLE)
    # This one does not toggle until it has been reset.
    Path("toggle.sv").write_text(
        """module toggle(input tick, go, output logic q = 0);
  logic was_reset = 0;
  always @(posedge tick) begin was_reset <= was_reset | go; q <= go ? 1'b0 : was_reset & ~q; end
endmodule
"""
    )
    Path("harness.md").write_text(HARNESS.format(keys=""))


def test_each_clock_and_reset_has_its_evidence():
    assert evidence(MIXED) == {
        "tick": Basis.EDGE,
        "spare_clk": Basis.NAME,
        "clear": Basis.ASYNCHRONOUS,
        "!rst_n": Basis.NAME,
    }


def test_what_is_given_replaces_what_is_inferred_and_keeps_how_it_is_used():
    given = MIXED.with_clocking(["tick"], ["clear", "!go"])
    assert evidence(given) == dict.fromkeys(["tick", "clear", "!go"], Basis.GIVEN)
    assert interface(given).clocks[0].falling
    assert [reset.asynchronous for reset in interface(given).resets] == [True, False]


def test_a_pack_that_does_not_say_what_was_given_adds_only_what_inference_misses(toggles):
    found = structs.replace(MIXED, recorded_clocks=("spare_clk",), recorded_resets=("clear", "!rst_n"))
    assert interface(found) == interface(MIXED)
    pack = gatewright.compile_harness("harness.md", resets=["go"])
    old = structs.replace(pack, evaluator=structs.replace(pack.evaluator, given=UNSET))
    opened = Pack.from_json(old.to_json(), old.files)
    assert b"given" not in opened.to_json()  # so that its hash is what it was
    assert evidence(design_of(opened, opened.start)) == {"tick": Basis.EDGE, "go": Basis.PACK}


@pytest.mark.parametrize("words", [("equiv", "golden/toggle.sv", "toggle.sv"), ("check",)])
def test_a_given_reset_starts_the_proof(toggles, words):
    assert command(*words).returncode == 1
    assert command(*words, "--clock", "tick", "--reset", "go").returncode == 0


def test_the_options_replace_the_keys_of_a_harness(toggles):
    Path("harness.md").write_text(HARNESS.format(keys='reset: "!go"\n'))
    assert gatewright.check("harness.md").verdict == "fail"
    assert gatewright.check("harness.md", resets=["go"]).verdict == "pass"
    assert command("pack", "--json").stdout != command("pack", "--json", "--reset", "go").stdout
    done = command("run", "--reset", "go", "--json")
    assert (json.loads(done.stdout)["status"], json.loads(done.stdout)["attempt"]) == ("accepted", 0)


def test_init_writes_them_into_the_harness(toggles):
    Path("golden/toggle.sv").unlink()
    assert command("init", "new.md", "--clock", "tick", "--reset", "!go").returncode == 0
    Path("new.md").write_text(Path("new.md").read_text().replace("\nchecks:\n", "\nchecks: [lint]\n"))
    evaluator = gatewright.compile_harness("new.md").evaluator
    assert (evaluator.clocks, evaluator.resets) == (("tick",), ("!go",))


def test_a_testbench_starts_with_the_given_reset_and_is_graded_under_it(toggles):
    written = command("testbench", "--reference", "golden/toggle.sv", "--out", "tb", "--reset", "go", "--timeout", "20")
    assert written.returncode == 0, written.stderr
    grade = {"testbench": "tb/testbench.sv", "golden": "golden/toggle.sv", "mutants": ["toggle.sv"]}
    assert not gatewright.grade(**grade).passes
    assert gatewright.grade(**grade, resets=["go"]).passes


@pytest.mark.parametrize(
    "words",
    [
        ("equiv", "golden/toggle.sv", "toggle.sv"),
        ("testbench", "--reference", "toggle.sv", "--out", "tb"),
        ("testbench", "--drafts", "toggle.sv", "golden/toggle.sv", "--out", "tb"),
        ("grade", "bench.sv", "--golden", "toggle.sv"),
        ("check",),
        ("pack",),
        ("run",),
        ("init", "new.md", "--top", "toggle"),
    ],
    ids=lambda words: " ".join(words[:2]),
)
def test_a_name_that_is_no_input_is_refused(toggles, words):
    Path("bench.sv").write_text("module bench; toggle dut(); initial $finish; endmodule\n")
    done = command(*words, "--clock", "tock")
    assert done.returncode == 2
    assert 'Did you mean "tick"?' in done.stderr
