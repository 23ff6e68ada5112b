import dataclasses
import time

from gatewright.hdl import Design, interface, seal
from gatewright.hdl.plain_ports import with_values
from gatewright.mutation import Counts, Fate, GeneratedMutants, GivenMutants, MutationRun, mutations
from gatewright.sim import Waves, replay
from gatewright.testing import Finding, Test, Verdict

TEXT = "module gate(input a, input b, output y); assign y = a & b; endmodule\n"
GATE = seal(Design.of(TEXT, "gate"))


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class OneVector(Test):
    """A new kind of test, which defines nothing but `run`."""

    a: str
    b: str
    y: str
    otherwise: Verdict = Verdict.FAIL

    def run(self, design):
        seen = replay(design, Waves({"a": [self.a], "b": [self.b]}))
        return Finding(verdict=Verdict.PASS if list(seen.outputs["y"]) == [self.y] else self.otherwise)


def generated():
    return MutationRun(GeneratedMutants(GATE, mutations(GATE)))


def test_a_new_kind_of_test_is_scored_and_survivors_come_with_an_input():
    run = generated()
    run.kill(OneVector(a="1", b="1", y="1"))
    run.classify(20)
    survivor = next(mutant for mutant in run.results().values() if "a | b" in mutant.after)
    assert survivor.fate == Fate.SURVIVED and any(survivor.exposure.mismatches())
    assert run.counts.killed and not run.counts.unknown
    for a, b in ("00", "01", "10"):
        run.kill(OneVector(a=a, b=b, y="0"))
    assert run.counts.score == 100


def test_a_mutant_with_no_verdict_is_neither_killed_nor_a_survivor():
    late, unsure = generated(), generated()
    late.kill(OneVector(a="1", b="1", y="1"), deadline=time.monotonic())
    late.classify(20)
    assert late.counts.unknown == late.counts.total > 0
    unsure.kill(OneVector(a="1", b="1", y="1", otherwise=Verdict.UNKNOWN))
    unsure.classify(20)
    assert unsure.counts.unknown and not unsure.counts.killed


def test_given_designs_meet_the_same_fates():
    bodies = {"nand": "~(a & b)", "or": "a | b", "same": "~(~a | ~b)", "typo": "a & nothing()"}
    designs = {name: Design.of(TEXT.replace("a & b", body), "gate") for name, body in bodies.items()}
    run = MutationRun(GivenMutants(Design.of(TEXT, "gate"), designs))
    run.kill(OneVector(a="1", b="1", y="1"))
    run.classify(20)
    fates = {mutant.path: mutant.fate for mutant in run.results().values()}
    assert fates == {"nand": Fate.KILLED, "or": Fate.SURVIVED, "same": Fate.EQUIVALENT}
    assert run.counts == Counts(total=3, killed=1, equivalent=1, survived=1)


def test_a_proof_uses_the_parameters_of_an_interface_port():
    text = """interface link #(parameter W = 2, GAIN = 0); logic [W-1:0] a, y; modport own(input a, output y); endinterface
module block(link.own bus);
  assign bus.y = bus.GAIN ? bus.a + 2'd1 : bus.a;
endmodule
"""
    design = seal(Design.of(text, "block", "block.sv"))

    def proved(view):
        edits = mutations(view, ["block.sv"])
        found = GeneratedMutants(view, edits).compare(range(len(edits)), 20)
        return {edits[number].diff(view)[1] for number in found if found[number].verdict == "equivalent"}

    assert not proved(design)
    assert proved(with_values(design, (("bus.GAIN", "0"),))) > proved(with_values(design, (("bus.GAIN", "3"),)))
    assert [port.width for port in interface(with_values(design, (("bus.W", "5"),))).inputs] == [5]
