"""The retiming engine against random simulation and BMC of the miter that it abstracts, with clocks that are free.

`equiv` only comes to this engine late, so here it is called directly. The twins are general designs, or pipelines whose
registers are moved across their logic, sometimes wrongly.
"""

import time

from gatewright.formal.abc import Bmc, Retiming
from gatewright.formal.simulation import RandomSimulation
from gatewright.formal.transition_system import TransitionSystem
from gatewright.hdl import Design, seal
from gatewright.netlist import Unmodelled, netlist

from .designs import Generator
from .parts import slip
from .trial import Trial

_SECONDS, _BMC_STEPS = 4, 14


def trial(draw, _verilator):
    kind = draw.choice(["general", "pipeline", "pipeline"])
    texts = draw.sample(_pipelines(draw) if kind == "pipeline" else Generator(draw).twins(), 2)
    files = dict(zip(("reference.sv", "candidate.sv"), texts, strict=True))
    circuits = [netlist(seal(Design.of(text, "top"))) for text in texts]
    if any(isinstance(circuit, Unmodelled) for circuit in circuits):
        return Trial(f"{kind}, not modelled")
    system = TransitionSystem(circuits[0].interface, reset=circuits[0].needs_reset)
    wanted, actual = (system.add(circuit)[0] for circuit in circuits)
    system.bad = system.logic.some(system.words.violates(actual[name], wanted[name]) for name in wanted)
    if not Retiming(system).run(time.monotonic() + _SECONDS).proved:
        return Trial(f"{kind}, not proved")
    engines = RandomSimulation(system).sized(512, 200), Bmc(system, _BMC_STEPS)
    witnesses = (engine.run(time.monotonic() + _SECONDS).witness for engine in engines)
    fault = next((f"False proof: the outputs differ in step {len(own) - 1}." for own in witnesses if own), "")
    return Trial(f"{kind}, proved", fault, files, 200, sum(text.count("\n") for text in texts))


def _pipelines(draw):
    """Two registers before an operator, and the same two after it."""
    operator, edge = draw.choice("+*&^"), draw.choice(["posedge", "negedge"])
    reset, start = draw.choice(["none", "synchronous", "asynchronous"]), draw.choice(["", " = 0"])

    def twin(first, second, output):
        events = f"{slip(draw, edge, 'posedge', 'negedge')} clk"
        own_reset = slip(draw, reset, "none", "synchronous", "asynchronous")
        events += " or posedge rst" if own_reset == "asynchronous" else ""
        clear = "" if own_reset == "none" else f"if (rst) begin p <= {slip(draw, 0, 9)}; q <= 0; end else"
        return (
            "module top(input clk, rst, input [2:0] a, b, output [2:0] y);\n"
            f"reg [5:0] p{slip(draw, start, '', ' = 9')}, q{start};\n"
            f"always @({events}) {clear} begin p <= {first}; q <= {second}; end\n"
            f"assign y = {output}{slip(draw, '', ' ^ (clk && a == 5)', ' ^ (!clk && rst)')};\nendmodule\n"
        )

    return [
        twin("{b, a}", "p", f"(q[2:0] {operator} q[5:3])"),
        twin(f"a {slip(draw, operator, '|')} b", slip(draw, "p", "p == 6 && a == 1 ? 0 : p"), slip(draw, "q", "p")),
    ]
