"""Proofs over matched registers against Icarus. `equiv` keeps them for large designs, so here they are called directly.

The twins are general designs, memories and their banks, or user-defined primitives and flip-flops.
"""

import time

from gatewright.formal.compositional import Prover
from gatewright.formal.design_pair import Parts
from gatewright.formal.matched_miter import Values
from gatewright.hdl import Design, errors, interface, seal
from gatewright.hdl.modelling.constructs import UnmodelledError
from gatewright.hdl.modelling.stale_reads import stale_read
from gatewright.sim import Failure, Simulator, replay

from .designs import Generator
from .equivalence import first_difference, runs_from_reset
from .trial import Trial

_SECONDS = 4


def trial(draw, _verilator):
    kind = draw.choice(["four-state", "four-state", "two-state", "banks", "banks", "primitives"])
    if kind in ("banks", "primitives"):
        texts = _banks(draw) if kind == "banks" else _primitives(draw)
    else:
        texts = Generator(draw, two_state=kind == "two-state").twins()
    texts = draw.sample(texts, 2)
    files = dict(zip(("reference.sv", "candidate.sv"), texts, strict=True))
    designs = [seal(Design.of(text, "top")) for text in texts]
    if faults := errors(designs[0]) or errors(designs[1]):
        return Trial("illegal", f"The generator wrote illegal source: {faults[0]}", files)
    try:
        parts = Parts.of(interface(designs[0]), designs, memories=kind == "banks" or draw.random() < 0.5)
        prover = Prover(parts, two_state=kind == "two-state", tries_at_once=draw.random() < 0.5)
        outcome = prover.run(time.monotonic() + _SECONDS, _SECONDS)
    except UnmodelledError:
        return Trial(f"{kind}, not modelled")
    if not outcome.proved or any(map(stale_read, designs)):
        return Trial(f"{kind}, not proved")
    steps, lines = 0, sum(text.count("\n") for text in texts)
    for waves in runs_from_reset(draw, designs[0]):
        wanted, actual = (replay(design, waves, Simulator.ICARUS) for design in designs)
        if isinstance(wanted, Failure) or isinstance(actual, Failure):
            return Trial("refused by Icarus")
        steps += 2 * len(waves)
        if outcome.proved == Values.TWO_STATE:  # it says nothing of how power-up's X spreads
            wanted, actual = (seen.window(4, len(waves)) for seen in (wanted, actual))
        if said := first_difference(wanted.outputs, actual.outputs):
            return Trial(f"{kind}, proved", f"False proof: in Icarus, {said}.", files, steps, lines)
    return Trial(f"{kind}, proved", "", files, steps, lines)


def slip(draw, right, *wrong):
    """Seldom one of the wrong choices."""
    return draw.choice(wrong) if draw.random() < 0.04 else right


def _banks(draw):
    """A memory with two write ports, and the same split by an address bit and by columns."""
    header = "module top(input clk, rst, we, again, input [2:0] a, b, input [3:0] d, output [3:0] y);\n"
    low, high = draw.choice([(0, 7), (0, 7), (0, 5), (2, 7)])
    edge, is_registered = draw.choice(["posedge", "negedge"]), draw.random() < 0.5
    start = draw.choice(["", "", "4'b0110"])
    whole = f"{header}reg [3:0] m [{low}:{high}]; reg [3:0] q;\n"
    whole += f"initial m[4] = {start};\n" if start else ""
    whole += f"always @({edge} clk) begin if (we) m[a] <= d; if (again) m[b] <= ~d; q <= m[b]; end\n"
    whole += f"assign y = {'q' if is_registered else 'm[b]'};\nendmodule\n"
    split = f"{header}reg chosen; always @({edge} clk) chosen <= {slip(draw, 'b[0]', 'a[0]')};\n"
    for bank in range(2):
        for half, columns in enumerate(("1:0", "3:2")):
            name, first, last = f"m{bank}{half}", low // 2, slip(draw, high // 2, 2, 3)
            writes = [
                f"if (we && a[0] == {slip(draw, bank, 1)}) {name}[a[2:1]] <= d[{slip(draw, columns, '2:1')}];",
                f"if (again && b[0] == {bank}) {name}[{slip(draw, 'b[2:1]', 'b[1:0]')}] <= ~d[{columns}];",
            ]
            order = slip(draw, writes, writes[::-1])
            split += f"reg [1:0] {name} [{first}:{last}], q{bank}{half}; wire [1:0] r{bank}{half} = {name}[b[2:1]];\n"
            if start and not bank:
                split += f"initial {name}[2] = {slip(draw, 1 if half else 2, 0)};\n"
            split += f"always @({slip(draw, edge, 'negedge')} clk) begin {' '.join(order)} "
            split += f"q{bank}{half} <= {name}[b[2:1]]; end\n"
    output = "chosen ? {q11, q10} : {q01, q00}" if is_registered else "b[0] ? {r11, r10} : {r01, r00}"
    return [whole, f"{split}assign y = {output};\nendmodule\n"]


def _primitives(draw):
    """A random truth table before a flip-flop with an asynchronous reset, as tables and as behaviour."""
    header = "module top(input clk, rst, a, b, output y);\n"
    truth, level, rises = draw.getrandbits(8), draw.randrange(2), draw.random() < 0.5
    rows = [f"{' '.join(f'{row:03b}')} : {slip(draw, truth >> row & 1, 0, 'x')};" for row in range(8)]
    edge, other = ("(01)", "(?0)") if slip(draw, rises, not rises) else ("f", "(?1)")
    tables = (
        f"primitive cell(o, p, q, r); output o; input p, q, r; table {' '.join(rows)} endtable endprimitive\n"
        "primitive flop(q, d, c, r); output q; reg q; input d, c, r; table\n"
        f"* b 0 : ? : -; ? {other} 0 : ? : -; ? b (?0) : ? : {slip(draw, '-', 0, 1)}; ? ? 1 : ? : {level};\n"
        f"0 {edge} 0 : ? : 0; 1 {edge} 0 : ? : {slip(draw, 1, '-')}; endtable endprimitive\n"
        f"{header}wire d; cell (d, a, b, y); flop state(y, d, clk, rst);\nendmodule\n"
    )
    behaviour = (
        f"{header}reg q; wire [7:0] truth = {truth}; assign y = q;\n"
        f"always @({'posedge' if rises else 'negedge'} clk or posedge rst) q <= rst ? {level} : truth[{{a, b, q}}];\n"
        "endmodule\n"
    )
    return [tables.replace("cell", "lookup"), behaviour]
