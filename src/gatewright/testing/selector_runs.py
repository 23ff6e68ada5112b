"""Mutants under a Verilog testbench: running them from one build."""

from collections.abc import Sequence

from msgspec import structs

from ..hdl import RESERVED, Design, Source
from ..hdl.edits.selectors import SELECT, Guarded
from ..hdl.simulation_only import has_combinational_block
from ..netlist.variants import Choice, Variants
from ..sim import Simulator, build
from ..sim.batch import Setup, rerun, run_each
from ..tools import Outcome, Stop, cores, in_parallel

# Every guard slows every run, so Icarus, which compiles in an instant, is given a few at a time.
_BATCH = {Simulator.ICARUS: 48, Simulator.VERILATOR: 1000}
_SELECTOR = f"""\
function bit [WIDTH-1:0] {RESERVED}chosen();
  bit [WIDTH-1:0] {RESERVED}bits;
  if (!$value$plusargs("{SELECT}=%h", {RESERVED}bits)) {RESERVED}bits = 0;
  return {RESERVED}bits;
endfunction
bit [WIDTH-1:0] {SELECT} = {RESERVED}chosen();
"""


def under_testbench(
    variants: Variants, setup: Setup, choices: Sequence[Choice], timed: Setup | None = None
) -> list[Outcome | None]:
    """How the testbench ends with each variant in place of the design. None for one that does not compile.

    Icarus can hang on combinational blocks that read each other. That is no kill, so Verilator's run then stands.
    A variant that gets to the timer of `timed` has no such loop, and has only left the testbench waiting.
    """
    outcomes = _in_one_simulator(variants, setup, choices)
    hung = [place for place, outcome in enumerate(outcomes) if outcome and outcome.stopped == Stop.TIME]
    if setup.simulator != Simulator.ICARUS or not hung or not has_combinational_block(variants.design):
        return outcomes
    if timed:
        ends = _in_one_simulator(variants, timed, [choices[place] for place in hung])
        hung = [place for place, end in zip(hung, ends, strict=True) if not end or end.stopped]
    if hung:
        other = structs.replace(setup, simulator=Simulator.VERILATOR)
        again = _in_one_simulator(variants, other, [choices[place] for place in hung])
        for place, outcome in zip(hung, again, strict=True):
            outcomes[place] = outcome if outcome and outcome.ok else outcomes[place]
    return outcomes


def _in_one_simulator(variants: Variants, setup: Setup, choices: Sequence[Choice]) -> list[Outcome | None]:
    def apart(batch: Sequence[Choice]) -> dict[Choice, Outcome | None]:
        designs = {choice: design for choice in batch if isinstance(design := variants.variant(choice), Design)}
        return dict(zip(designs, run_each(setup, list(designs.values())), strict=True))

    def together(batch: Sequence[Choice]) -> dict[Choice, Outcome | None]:
        if len(batch) < 3 or not variants.selects(batch[0]):
            return apart(batch)
        bits = {number: bit for bit, number in enumerate(sorted({number for choice in batch for number in choice}))}
        edits = {bit: variants.edits[number] for number, bit in bits.items()}
        design = Guarded(variants.design, edits, variants.sealer).sealed()
        if isinstance(design, Design):
            selector = Source(f"{SELECT}.sv", _SELECTOR.replace("WIDTH", str(len(bits))).encode())
            design = structs.replace(design, sources=(selector, *design.sources))
            with build(setup.bench, design, setup.simulator) as built:
                if built.ok:
                    settings = [[f"+{SELECT}={sum(1 << bits[number] for number in choice):x}"] for choice in batch]
                    return dict(zip(batch, rerun(setup, built, settings), strict=True))
        return together(batch[: len(batch) // 2]) | together(batch[len(batch) // 2 :])

    batches = []
    for is_guarded in (True, False):
        group = [choice for choice in dict.fromkeys(choices) if variants.selects(choice) == is_guarded]
        # Runs of one build share a folder and cannot overlap, so each core gets batches of its own.
        count = -(-len(group) // (_BATCH[setup.simulator] * cores())) * cores()
        batches += [batch for start in range(count) if (batch := group[start::count])]
    found = {choice: outcome for outcomes in in_parallel(together, batches) for choice, outcome in outcomes.items()}
    return [found.get(choice) for choice in choices]
