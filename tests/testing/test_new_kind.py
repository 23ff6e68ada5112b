"""A new kind of test is one class with one method. It gets mutation scoring, holdout and feedback with no other edit."""

import types

import pytest
from msgspec import structs

import gatewright
from gatewright import sim, testing
from gatewright.gate import Gate, tests
from gatewright.pack import Check
from gatewright.testing.findings import failed, passed

INPUTS = sim.Waves({"a": ["0", "0", "1", "1"], "b": ["0", "1", "0", "1"]}, expected={"y": ["0", "0", "0", "1"]})
DESIGN = "module top(input a, b, output y);\n{}\nendmodule\n"


class TruthTable(testing.Test):
    def run(self, design):
        return failed("It is no AND gate.") if any(sim.replay(design, INPUTS).mismatches()) else passed()


class RecordedTruthTable(TruthTable):
    def record(self, design):
        return sim.replay(design, INPUTS)


class Truth(Check, frozen=True, kw_only=True):
    is_test = True


@pytest.fixture
def gate_with(project, monkeypatch):
    def gate(body, more="", kind=TruthTable):
        module, own = types.SimpleNamespace(tests=lambda check, trial: [kind()]), tests.module_of
        monkeypatch.setattr(tests, "module_of", lambda check: module if check.kind == "truth" else own(check))
        harness = f"---\ntop: top\nedit: top.sv\nchecks: [vectors: t.csv{more}]\nhidden: [holdout: netlist]\n---\n"
        files = {"harness.md": harness, "top.sv": DESIGN.format(body), "t.csv": "a,b,y\n0,0,0\n"}
        pack = gatewright.compile_harness(project(files))
        checks = (Truth(name="vectors"), *pack.evaluator.checks[1:])
        pack = structs.replace(pack, evaluator=structs.replace(pack.evaluator, checks=checks, automatic=()))
        return Gate(pack, cached=False), pack.start

    return gate


def test_it_is_scored_by_mutation(gate_with):
    gate, design = gate_with("assign y = a & b;", ", mutation: {}")
    evidence = gate.evaluate(design)
    assert (evidence.verdict, evidence.metric("mutation.score")) == ("pass", 100), evidence.feedback
    assert evidence.metric("mutation.killed") > 1


def test_it_is_held_out(gate_with):
    gate, design = gate_with("`ifdef SYNTHESIS\nassign y = a;\n`else\nassign y = a & b;\n`endif")
    assert gate.evaluate(design).verdict == "pass"
    assert "Synthesised, with SYNTHESIS defined" in gate.confirm(design).feedback
    gate, design = gate_with("assign y = a & b;")
    assert gate.confirm(design).verdict == "pass"


def test_its_design_is_sealed(gate_with):
    gate, design = gate_with('assign y = a & b; initial $system("true");')
    assert gate.evaluate(design).checks[0].cause is testing.Cause.REFUSED


def test_a_failure_shows_its_first_mismatch_if_it_can_be_recorded(gate_with):
    gate, design = gate_with("assign y = a;", kind=RecordedTruthTable)
    feedback = gate.evaluate(design).feedback
    assert "first at sample 2 on `y`" in feedback and "Driven at top.sv:2" in feedback
