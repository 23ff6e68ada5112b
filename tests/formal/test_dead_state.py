import time

from gatewright import hdl
from gatewright.formal.dead_state import DeadState
from gatewright.formal.variant_miter import Miter
from gatewright.formal.variant_search import VariantSimulation
from gatewright.hdl.edits import mutants
from gatewright.netlist.variants import Variants

MULTIPLIER = """module multiply(input clk, rst, start, input [2:0] a, b, output reg [5:0] product);
  reg busy; reg [2:0] left; reg [5:0] sum, step;
  always @(posedge clk)
    if (rst) begin
      busy <= 0; product <= 0;
      sum <= 0;
    end else if (!busy) begin
      if (start) begin busy <= 1; left <= a; step <= b; sum <= 0; end
    end else if (left == 0) begin busy <= 0; product <= sum; end
    else begin sum <= sum + (left[0] ? step : 0); step <= step << 1; left <= left >> 1; end
endmodule
"""


def test_a_register_that_is_dead_while_idle_may_differ_and_no_other():
    design = hdl.seal(hdl.Design.of(MULTIPLIER, "multiply"))
    edits = mutants(design)
    circuit = Variants(design, edits, None).circuit(("clk",))
    miter, simulation = (Miter(circuit, hdl.interface(design), reset=True) for _ in range(2))
    selectors = [miter.system.logic.variable() for _ in edits]
    miter.system.bad, _ = miter.beside(selectors)
    induction, deadline = DeadState(miter.system, miter.twins, selectors), time.monotonic() + 60
    assert induction.split_by(5, deadline)
    proved = {bit for bit in range(len(edits)) if induction.proves(bit, deadline)}
    assert {bit for bit, edit in enumerate(edits) if edit.line == 6} <= proved
    (simulation := VariantSimulation(simulation, 64)).run(200, 1)
    assert len(simulation.witnesses) > 20 and proved.isdisjoint(simulation.witnesses)
