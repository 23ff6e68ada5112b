"""`check`, `grade`, the `mutation` check, holdout and coverage give one verdict on a testbench and a design."""

import pytest

import gatewright
from gatewright import hdl
from gatewright.gate import Gate, Trial
from gatewright.gate.checks import holdout
from gatewright.hdl import Design
from gatewright.hdl.edits import mutants
from gatewright.netlist.variants import Variants
from gatewright.pack import Holdout
from gatewright.testing.verilog import VerilogTestbench

DESIGN = "module top(input a, output y); {} endmodule\n"
DESIGNS = {
    "right": "assign y = a;",
    "stuck at 0": "assign y = 1'b0;",
    "stuck at 1": "assign y = 1'b1;",
    "inverted": "assign y = ~a;",
}
BENCH = "module tb;\n  reg a = 0; wire y; integer errors = 0;\n  top dut(.a(a), .y(y));\n{}\nendmodule\n"
STYLES = {
    "waits, beside a timer": (
        'initial begin #1 a = 1; #1 wait (y); if (!y) $error("low"); end\ninitial #1000 $finish;',
        {"stuck at 0", "inverted"},
    ),
    "waits, with no timer": (
        'initial begin #1 a = 1; #1 wait (y); $display("PASS"); $finish; end',
        {"stuck at 0", "inverted"},
    ),
    "calls $fatal": (
        "initial begin #1 if (y !== 0) $fatal(1); a = 1; #1 if (y !== 1) $fatal(1); $finish; end",
        {"stuck at 0", "stuck at 1", "inverted"},
    ),
    "counts errors": (
        'initial begin #1 if (y !== 0) errors++; #1 $display("Errors: %0d in 1 samples", errors); $finish; end',
        {"stuck at 1", "inverted"},
    ),
    "logs to a file": (
        'integer log;\ninitial begin log = $fopen("log.txt", "w"); a = 1;\n'
        '#1 if (y !== 1) $fdisplay(log, "FAIL"); else $fdisplay(log, "PASS"); $finish; end',
        {"stuck at 0", "inverted"},
    ),
}
HARNESS = "---\ntop: top\nedit: top.sv\nchecks:\n  - {}\n---\n"


@pytest.fixture
def pack_for(project):
    def compiled(style, check, variant=""):
        files = {"top.sv": DESIGN.format(DESIGNS["right"]), "tb.sv": BENCH.format(STYLES[style][0])}
        files |= {"variant.sv": DESIGN.format(DESIGNS[variant])} if variant else {}
        return gatewright.compile_harness(project(files | {"harness.md": HARNESS.format(check)}))

    return compiled


def failing(pack, names=DESIGNS):
    found = {name: Gate(pack).evaluate({"top.sv": DESIGN.format(DESIGNS[name]).encode()}) for name in names}
    assert {evidence.verdict for evidence in found.values()} <= {"pass", "fail"}, found
    return {name for name, evidence in found.items() if evidence.verdict == "fail"}


@pytest.mark.parametrize("style", STYLES)
def test_check(pack_for, style):
    assert failing(pack_for(style, "simulate: tb.sv")) == STYLES[style][1]


@pytest.mark.parametrize("style", STYLES)
def test_grade(pack_for, style):
    killed = set()
    for name in DESIGNS:
        pack_for(style, "simulate: tb.sv", name)
        if gatewright.grade("tb.sv", "top.sv", mutants=["variant.sv"]).mutants.killed:
            killed.add(name)
    assert killed == STYLES[style][1]


@pytest.mark.parametrize("style", STYLES)
def test_the_mutation_check(pack_for, style):
    packs = {name: pack_for(style, "mutation: tb.sv\n    variants: [variant.sv]", name) for name in DESIGNS}
    killed = {name for name, pack in packs.items() if Gate(pack).evaluate(pack.start).metric("mutation.killed")}
    assert killed == STYLES[style][1]


@pytest.mark.parametrize("style", STYLES)
def test_holdout(pack_for, style):
    """Each design is what synthesis makes of a source that simulates rightly."""
    pack, rejected = pack_for(style, "simulate: tb.sv"), set()
    for name, body in DESIGNS.items():
        source = DESIGN.format(f"\n`ifdef SYNTHESIS\n{body}\n`else\n{DESIGNS['right']}\n`endif\n")
        finding = holdout.run(Holdout(vary=("netlist",)), Trial(pack, {"top.sv": source.encode()}))
        assert finding.verdict in ("pass", "fail"), finding
        rejected |= {name} if finding.verdict == "fail" else set()
    assert rejected == STYLES[style][1]


@pytest.mark.parametrize("style", STYLES)
def test_coverage(pack_for, style):
    """Each pair costs a C++ build, so the designs are one that every style passes and one that tells them apart."""
    names = {"right", "stuck at 0"}
    assert failing(pack_for(style, "coverage: tb.sv"), names) == STYLES[style][1] & names


@pytest.mark.parametrize("style", STYLES)
def test_mutants_behind_selectors_get_the_verdicts_that_they_get_alone(style):
    test = VerilogTestbench(bench=Design.of(BENCH.format(STYLES[style][0]), "tb", "tb.sv"))
    design = hdl.seal(Design.of(DESIGN.format("wire b = a | 1'b0; assign y = a & b;"), "top", "top.sv"), test.bench)
    variants = Variants(design, mutants(design), sealer=None)
    numbers = range(len(variants.edits))
    together = test.run_variants(variants, numbers, float("inf"))
    alone = [test.run(variants.variant((number,))).verdict for number in numbers]
    assert [together[number].verdict for number in numbers] == alone
    assert set(alone) == {"pass", "fail"}
