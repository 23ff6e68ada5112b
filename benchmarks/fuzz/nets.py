"""Proofs with inner nets as cut points, against the engines for the whole miter, which cut nothing.

The twins have a recoded state machine, rewritten arithmetic, or both, in submodules. Their slips include some that are
too rare for the simulation that matches the nets, and some that only an X shows.
"""

import time

from gatewright.formal.compositional import Prover
from gatewright.formal.design_pair import Parts
from gatewright.formal.matched_miter import Values
from gatewright.formal.portfolio import search
from gatewright.formal.transition_system import TransitionSystem
from gatewright.hdl import Design, interface, seal
from gatewright.netlist import netlist

from .parts import slip
from .trial import Trial

_SECONDS = 6
_RARE = "(key + {2{key[4:0]}} == 22'h2d3c72)"
_IDENTITIES = [
    ("a + b", "(a ^ b) + ((a & b) << 1)"),
    ("a - b", "~(~a + b)"),
    ("a * 4'd3 + b", "(a << 2) - a + b"),
    ("a < b ? a : b", "b > a ? a : b"),
    ("(a | b) - (a & b)", "a ^ b"),
]
_READERS = [
    "assign z = busy;",
    "reg l; always_latch if (!clk) l = busy; assign z = l;",
    "reg t; always @(posedge done or posedge rst) t <= !rst && !t; assign z = t;",
    "assign z = sum[0] ? busy : 1'bz;",
]


def trial(draw, _verilator):
    two_state = draw.random() < 0.4
    texts = draw.sample(_twins(draw, all_reset=two_state), 2)
    files = dict(zip(("reference.sv", "candidate.sv"), texts, strict=True))
    designs = [seal(Design.of(text, "top")) for text in texts]
    prover = Prover(Parts.of(interface(designs[0]), designs, memories=False), two_state, tries_at_once=False)
    outcome = prover.run(time.monotonic() + _SECONDS, _SECONDS)
    if not outcome.proved:
        return Trial("not proved")
    circuits = [netlist(design) for design in designs]
    system = TransitionSystem(circuits[0].interface, reset=circuits[0].needs_reset)
    wanted, actual = (system.add(circuit)[0] for circuit in circuits)
    system.bad = system.logic.some(system.words.violates(actual[name], wanted[name]) for name in wanted)
    if outcome.proved == Values.TWO_STATE:  # it says nothing of how power-up's X spreads
        system.bad = system.logic.both(system.bad, system.resetting ^ 1)
    answer = search(system, time.monotonic() + _SECONDS)
    fault = f"False proof: the outputs differ in step {len(answer.witness) - 1}." if answer.witness else ""
    said = f"proved, {outcome.proved.name.lower()}{'' if answer.is_decided else ', but not as a whole'}"
    return Trial(said, fault, files, lines=sum(text.count("\n") for text in texts))


def _twins(draw, all_reset):
    """With `all_reset`, nothing is X once the reset is over."""
    codes = draw.sample(range(8), 3)
    first, second = draw.choice(_IDENTITIES)
    events = "posedge clk" + draw.choice(["", " or posedge rst"])
    clear = f"@({events}) if (rst)" if all_reset or draw.random() < 0.5 else "@(posedge clk) if (key[0])"
    reader = draw.choice(_READERS[:1] if all_reset else _READERS)

    def twin(codes, formula, slip):
        idle, run, end = codes
        return f"""module unit(input [3:0] a, b, output logic [3:0] s);
always @* {slip("", "if (a === 4'bx) s = 0; else", "if (a == 9 && b == 6) s = 7; else")} s = {formula};
endmodule
module control(input clk, rst, go, last, input [21:0] key, output busy, done);
reg [2:0] state; wire rare = {_RARE};
always @({slip(events, "posedge clk")}) if (rst) state <= {slip(idle, run)}; else case (state)
  {idle}: if (go) state <= {run};
  {run}: if (last {slip("", "|| rare", "&& !rare")}) state <= {end};
  default: state <= {slip(idle, f"rare ? {run} : {idle}")};
endcase
assign busy = state == {run} {slip("", "&& !rare", f"|| state == {end}")};
assign done = state == {end} {slip("", f"|| rare && state == {idle}")};
endmodule
module top(input clk, rst, go, input [3:0] d, input [21:0] key, output [3:0] y, output z);
reg [3:0] total; wire busy, done; wire [3:0] sum, left = total ^ d, right = busy ? d : ~total;
wire [3:0] result = {slip("sum", f"{_RARE} ? ~sum : sum", f"{_RARE} && left == right ? 0 : sum")};
control fsm(clk, rst, go, result[1], key, busy, done); unit alu(left, right, sum);
always {clear} total <= 0; else if (busy) total <= result;
assign y = done ? total : result; {reader}
endmodule
"""

    recoded = draw.choice([codes, draw.sample(range(8), 3)])
    return [
        twin(codes, first, lambda right, *_: right),
        twin(recoded, draw.choice([first, second, second]), lambda *choices: slip(draw, *choices)),
    ]
