"""One trial of `prove`: random properties of a random design that has no inputs, and so has just one trace.

Icarus gives the trace, and the standard's definitions give each property's truth on it, which the verdict must equal.
"""

import re
from collections import namedtuple

from gatewright import hdl
from gatewright.formal.properties import Truth, prove
from gatewright.hdl import Design
from gatewright.sim import Simulator, Waves, replay
from gatewright.sim.building import build

from . import sva_semantics as sva
from .trial import Trial

_Row = namedtuple("_Row", "a b c rst d")
_PROPERTIES, _VERILATOR_BATCH, _PAST = 8, 60, 2
_UNSUPPORTED = (
    "",
    "assert property (@(posedge clk) accept_on(a) b);\n",
    "always @(posedge clk) assert ($countbits(d, '1) < 2);\n",
    "final assert (a);\n",
)
"""None of these may change the verdict on another property."""


def _design(draw):
    """The text without its `endmodule`, the cycles until all that `$past` sees repeats, and the period."""
    start, period = draw.randrange(5), draw.randint(1, 5)
    length = start + period
    lines = [
        "module top(input clk, output a_out, b_out, c_out, rst_out, output [1:0] d_out);",
        f"reg [3:0] t = 0; wire [3:0] next = t == {length - 1} ? {start} : t + 1; always @(posedge clk) t <= next;",
    ]
    for name, width, chance in (("a", 1, 0.5), ("b", 1, 0.8), ("c", 1, draw.random()), ("rst", 1, 0.2), ("d", 2, 0.5)):
        bits = "".join(str(int(draw.random() < chance)) for _ in range(width * length))
        lines.append(
            f"wire [31:0] {name}_all = 'b{bits}; reg [{width - 1}:0] {name} = 'b{bits[-width:]}; "
            f"always @(posedge clk) {name} <= {name}_all >> next * {width}; assign {name}_out = {name};"
        )
    return "\n".join([*lines, ""]), length + _PAST, period


def _trace(text, cycles, period):
    seen = replay(Design.of(text + "endmodule\n", "top"), Waves({"clk": "01" * cycles}, ("clk",)), Simulator.ICARUS)
    columns = ([int(value, 2) for value in seen.outputs[f"{name}_out"][::2]] for name in _Row._fields)
    return sva.Word(tuple(map(_Row, *columns)), period)


def _legal_property(draw, text):
    """slang refuses some sequences that match nothing, or only the empty word."""
    while True:
        rule = sva.with_local(draw) if draw.random() < 0.15 else sva.temporal(draw, draw.randrange(4))
        rule = sva.disabled(rule, draw.random() < 0.5) if draw.random() < 0.3 else rule
        if not hdl.errors(Design.of(f"{text}{_statement('assert', 0, rule)}endmodule", "top")):
            return rule


def _statement(verb, number, rule):
    return f"property p{number}; logic [1:0] v; @(posedge clk) {rule.text}; endproperty {verb} property (p{number});\n"


def _is_true(rule, word):
    return all(rule(word, at) for at in range(len(word.rows)))


def _verdicts(text, statements):
    design = hdl.seal(Design.of(f"{text}{statements}endmodule\n", "top"))
    return [result.truth for result in prove(design, seconds=90, vacuity=False).results]


def trial(draw, verilator):
    text, cycles, period = _design(draw)
    word = _trace(text, cycles, period)
    rules = [_legal_property(draw, text) for _ in range(_PROPERTIES)]
    asserted = "".join(_statement("assert", number, rule) for number, rule in enumerate(rules))
    asserted += draw.choice(_UNSUPPORTED)
    # What is always false fails if, and only if, the one trace meets the assumption for ever.
    assumed = _statement("assume", 0, rules[0]) + "assert property (@(posedge clk) s_eventually t == 15);\n"
    files = {"asserted.sv": f"{text}{asserted}endmodule\n", "assumed.sv": f"{text}{assumed}endmodule\n"}
    found = [*_verdicts(text, asserted)[:_PROPERTIES], _verdicts(text, assumed)[-1]]
    wanted = [*(_is_true(rule, word) for rule in rules), not _is_true(rules[0], word)]
    names = [*(f"p{number}" for number in range(_PROPERTIES)), "the assumption"]
    faults = [
        f"{name}: {truth}, but by the standard it is {is_true}"
        for name, truth, is_true in zip(names, found, wanted, strict=True)
        if truth is not Truth.UNKNOWN and (truth is Truth.PROVED) != is_true
    ]
    if verilator:
        faults += _against_verilator(draw, text, cycles, files)
    outcome = "some unknown" if Truth.UNKNOWN in found else f"{len(found)} properties decided"
    return Trial(outcome, "; ".join(faults), files, 2 * cycles, files["asserted.sv"].count("\n"))


def _against_verilator(draw, text, cycles, files):
    """One build for a batch of implications with fixed delays, which is what Verilator is reliable for.

    It missed a failure of `b` in `a |=> b ##2 c`. Its `$past` starts at 0, so the first two cycles are left out.
    """
    statements = []
    for number in range(_VERILATOR_BATCH):
        first, second = (sva.condition(draw).text for _ in range(2))
        claim = draw.choice([second, f"##{draw.randint(1, 3)} {second}"])
        rule = f"@(posedge clk) warm[1] && {first} {draw.choice(['|->', '|=>'])} {claim}"
        statements.append(f'assert property ({rule}) else $display("failed {number}.");\n')
    text += "reg [1:0] warm = 0; always @(posedge clk) warm <= {warm[0], 1'b1};\n"
    files["verilator.sv"] = f"{text}{''.join(statements)}endmodule\n"
    clock = f"initial begin repeat ({4 * cycles + 16}) #5 clk = !clk; $finish; end"
    bench = f"module bench; reg clk = 0; top dut(.clk); {clock} endmodule"
    with build(
        Design.of(bench, "bench", "bench.sv"), Design.of(files["verilator.sv"], "top"), Simulator.VERILATOR
    ) as built:
        if not built.ok:
            return [f"Verilator does not build the batch: {built.log[:400]}"]
        failed = set(map(int, re.findall(r"failed (\d+)\.", built.run().out)))
    return [
        f"line {number + 1} of the batch: {truth}, but Verilator disagrees"
        for number, truth in enumerate(_verdicts(text, "".join(statements)))
        if (truth is Truth.REFUTED) != (number in failed)
    ]
