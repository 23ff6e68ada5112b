"""The model's `signals` tool: probes any signal of the design, cycle by cycle, under a visible check's stimulus."""

from collections.abc import Sequence

from msgspec import structs

from ... import hdl
from ...gate import Finding, Trial, Verdict
from ...hdl.queries import signal_width
from ...pack import with_parameters
from ...sim import Failure
from ...sim.probing import probe
from ...testing.mismatches import cycles, table
from ...tools import InputError
from ..base import Turn

_MOST_CYCLES = 64
_MOST_SIGNALS = 8


def signal_table(turn: Turn, names: Sequence[str], first: int, last: int | None) -> str:
    """Under the first check that fails, or else the first that has waves. Raises InputError, worded for the model."""
    candidate = turn.worktree.candidate
    findings = sorted(turn.gate.evaluate(candidate).checks, key=lambda finding: finding.verdict != Verdict.FAIL)
    waves = next(
        filter(None, (turn.gate.waves(finding.name, candidate) or finding.counterexample for finding in findings)), None
    )
    pack = turn.pack if waves is None or waves.parameters is None else with_parameters(turn.pack, waves.parameters)
    sealed = Trial(pack, candidate).sealed()
    if waves is None or isinstance(sealed, Finding) or not (interface := hdl.interface(sealed)):
        raise InputError("There are no waves: the design does not compile, or no visible check simulates it.")
    sampled = cycles(waves, interface)
    if not 0 <= first < len(sampled):
        raise InputError(f"The cycles are 0 to {len(sampled) - 1}.")
    end = min(len(sampled), first + _MOST_CYCLES, first + 12 if last is None else max(first, last) + 1)
    wanted = [name for name in dict.fromkeys(names) if name not in waves.inputs][:_MOST_SIGNALS]
    if unseen := [name for name in wanted if name not in waves.outputs]:
        widths = {name: signal_width(sealed, name) for name in unseen}
        watched = probe(sealed, waves.window(0, sampled[end - 1] + 1), widths)
        if isinstance(watched, Failure):
            raise InputError(f"These signals could not be simulated. {watched.message[:300]}")
        waves = structs.replace(waves, outputs={**watched, **waves.outputs})
    asked = {name: column for name, column in waves.inputs.items() if name in names}
    waves = structs.replace(waves, inputs=asked | dict(waves.inputs))
    rows = table(waves, [*enumerate(sampled)][first:end], wanted, label="cycle" if waves.clocks else "sample")
    return rows + (f"\n[cut at {_MOST_CYCLES} rows]" if end <= min(last or 0, len(sampled) - 1) else "")
