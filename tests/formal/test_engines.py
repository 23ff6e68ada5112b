"""Every engine gives a true answer, or none, through the one interface."""

import time

import pytest

from gatewright.formal.abc import BddReachability, Bmc, FastBmc, Pdr, Retiming, Sat
from gatewright.formal.induction import ModalInduction, StructuralInduction
from gatewright.formal.simulation import ExhaustiveSimulation, RandomSimulation
from gatewright.formal.transition_system import TransitionSystem
from gatewright.hdl import Design, seal
from gatewright.netlist import netlist

COMBINATIONAL = "assign bad = a + b != b + a || {fault} && a == 9;"
SEQUENTIAL = """logic [3:0] x = 0, y = 0;
always @(posedge clk) begin x <= x + a; y <= {fault} && y == 9 ? 0 : y + a; end
assign bad = x !== y;"""
ENGINES = {  # the design, whether it proves, whether it refutes
    RandomSimulation: (SEQUENTIAL, False, True),
    ExhaustiveSimulation: (COMBINATIONAL, True, True),
    Sat: (COMBINATIONAL, True, True),
    StructuralInduction: (SEQUENTIAL, True, False),
    ModalInduction: (SEQUENTIAL, True, False),
    Bmc: (SEQUENTIAL, False, True),
    FastBmc: (SEQUENTIAL, False, True),
    Retiming: (SEQUENTIAL, True, False),
    Pdr: (SEQUENTIAL, True, True),
    BddReachability: (SEQUENTIAL, True, True),
}


@pytest.mark.parametrize("fault", [0, 1])
@pytest.mark.parametrize("kind", ENGINES, ids=lambda kind: kind.__name__)
def test_an_engine_proves_what_is_safe_and_gives_a_witness_of_what_is_not(kind, fault):
    body, proves, refutes = ENGINES[kind]
    source = f"module m(input clk, input [3:0] a, b, output bad); {body.format(fault=fault)} endmodule"
    circuit = netlist(seal(Design.of(source, "m")))
    system = TransitionSystem(circuit.interface, reset=False)
    system.bad = system.add(circuit)[0]["bad"][0][0]
    cone = system.logic.cone([system.bad], system.registers)
    options = {
        Bmc: [8],
        FastBmc: [8],
        ExhaustiveSimulation: [cone],
        StructuralInduction: [cone],
        ModalInduction: [cone],
    }
    answer = kind(system, *options.get(kind, [])).run(time.monotonic() + 20)
    assert answer.method is kind.method
    assert not (fault and answer.proved)
    assert answer.proved or fault or not proves
    assert bool(answer.witness) == bool(fault and refutes)
    if answer.witness:
        assert system.watch([system.bad], answer.witness)[0][-1]
