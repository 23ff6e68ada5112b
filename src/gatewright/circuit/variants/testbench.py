"""Running variants under a real testbench, many from each compile."""

from collections.abc import Sequence

from msgspec import structs

from ...hdl import RESERVED, Design, Source
from ...sim import Simulator, build
from ...tools import Outcome, cores
from .guards import SELECT, Guarded
from .variants import Choice, Variants, in_parallel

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
    variants: Variants,
    bench: Design,
    choices: Sequence[Choice],
    simulator: Simulator | None = None,
    plusargs: Sequence[str] = (),
    seconds: float = 60,
) -> list[Outcome | None]:
    """How the testbench ends with each variant in place of the design. None for one that does not compile."""

    def alone(choice: Choice) -> Outcome | None:
        design = variants.variant(choice)
        if not isinstance(design, Design):
            return None
        with build(bench, design, simulator) as built:
            return built.run(plusargs, seconds) if built.ok else None

    def together(batch: Sequence[Choice]) -> list[Outcome | None]:
        if len(batch) == 1:
            return [alone(batch[0])]
        bits = {number: bit for bit, number in enumerate(sorted({number for each in batch for number in each}))}
        edits = {bit: variants.edits[number] for number, bit in bits.items()}
        design = Guarded(variants.design, edits, variants.sealer).sealed()
        if isinstance(design, Design):
            selector = Source(f"{SELECT}.sv", _SELECTOR.replace("WIDTH", str(len(bits))).encode())
            design = structs.replace(design, sources=(selector, *design.sources))
            with build(bench, design, simulator or Simulator.ICARUS) as built:
                if built.ok:
                    settings = (sum(1 << bits[number] for number in each) for each in batch)
                    return [built.run([*plusargs, f"+{SELECT}={each:x}"], seconds) for each in settings]
        return together(batch[: len(batch) // 2]) + together(batch[len(batch) // 2 :])

    guarded = [choice for choice in choices if choice and variants.selects(choice)]
    batches = _batches(guarded, _BATCH[simulator or Simulator.ICARUS])
    batches += [[choice] for choice in set(choices).difference(guarded)]
    found = {
        choice: outcome
        for batch, outcomes in zip(batches, in_parallel(together, batches), strict=True)
        for choice, outcome in zip(batch, outcomes, strict=True)
    }
    return [found[choice] for choice in choices]


def _batches(choices: list[Choice], most: int) -> list[list[Choice]]:
    """Of even sizes, and as many for each core. Runs of one build share a folder, so they cannot overlap."""
    count = -(-len(choices) // (most * cores())) * cores()
    return [batch for start in range(count) if (batch := choices[start::count])]
