"""`holdout`: the visible tests again, with something changed that a right design does not depend on.

A testbench can depend on it too, so no failure counts until a second experiment has laid it at the design's door.
"""

from collections.abc import Callable, Iterator

from msgspec import structs

from ...hdl import Design
from ...hdl.variations import for_synthesis, powered_up, reseeded
from ...pack import Holdout, Simulate, Vectors
from ...pack.kinds.formal import Variation
from ...sim import Failure, Simulator, Waves, replay
from ...testing.findings import Finding, Verdict, failed, passed
from ...testing.mismatches import around, describe
from ...tools import digest
from ..trial import Trial
from . import holdout_sources as sources
from .holdout_test import Test, after_reset


def run(check: Holdout, trial: Trial) -> Finding:
    seed = int(digest(dict(trial.candidate))[:7], 16)  # no design can be fitted to a seed that depends on it
    is_automatic = check in trial.pack.evaluator.automatic
    visible = (each for each in trial.pack.evaluator.checks if isinstance(each, Simulate | Vectors))
    tests = [Test(each, trial, check.timeout, is_automatic) for each in visible]
    findings = []
    for variation in (each for each in Variation if each in check.vary):
        for test in tests:
            findings.append(finding := test.refusal or _VARIATIONS[variation](test, seed))
            if finding.verdict == Verdict.FAIL:
                return structs.replace(finding, seeds=(seed,))
    if any(each.verdict == Verdict.PASS for each in findings):
        return structs.replace(passed(), seeds=(seed,))
    return findings[0] if findings else _undecided("There is no `simulate` or `vectors` check to vary.")


def _undecided(why: str) -> Finding:
    return Finding(verdict=Verdict.UNKNOWN, feedback=why, skipped=True)


def _fails(finding: Finding) -> bool:
    return finding.verdict == Verdict.FAIL and not finding.timed_out and not finding.unbuilt


def _blamed(lead: str, seen: Waves, test: Test) -> Finding:
    step = next(seen.mismatches())[0]
    return structs.replace(
        failed(f"{lead}, {describe(seen, test.trial.design)}"),
        waves=around(seen, step),
        counterexample=structs.replace(seen.window(0, step + 1), outputs={}),
    )


def _seeds(test: Test, seed: int) -> Finding:
    if not test.bench or not any(b"random" in data for data in test.bench.files.values()):
        return _undecided(f"`{test.name}` draws no random numbers.")
    for turn in range(1 if test.is_dear else 3):
        bench = reseeded(test.bench, seed + 7919 * turn)
        finding = test.run(test.design, bench=bench)
        if finding.verdict == Verdict.PASS:
            continue
        lead = f"`{test.name}` fails under other random seeds"
        seen = test.record(bench) if _fails(finding) else None
        if seen and any(seen.mismatches()):
            return _blamed(lead, seen, test)
        # If the old outputs, played back blind, still pass, the testbench's expectations do not follow its stimulus.
        tape = sources.tape(test.design, test.waves) if seen and not seen.expected and test.waves else None
        if tape and test.run(tape).verdict == Verdict.PASS and _fails(test.run(tape, bench=bench)):
            return structs.replace(finding, feedback=f"{lead}.\n{finding.feedback}")
        return _undecided(f"`{test.name}` itself does not bear other seeds.")
    return passed()


def _unknowns(test: Test, seed: int) -> Finding:
    """`if (out != expected)` never fires on an X or a Z, and Verilator has neither."""
    seen = test.four_state_waves() if test.bench else None
    if seen is None:
        return _undecided(f"The design's outputs under `{test.name}` could not be watched.")
    suspects = sources.suspect_unknowns(seen, after_reset(seen, test.design))
    if not suspects:
        return passed()

    def verdict(unknown: str, floating: str) -> Finding:
        tape = sources.tape(test.design, sources.resolved(seen, suspects, unknown, floating))
        return test.run(tape, simulator=Simulator.ICARUS) if tape else _undecided("")

    levels = [verdict(level, level) for level in "01"]
    if not any(map(_fails, levels)):
        return passed()
    # A testbench that cannot tell X from Z does not expect either. It is blind to both.
    is_two_state = seen is not test.waves and any(each.verdict == Verdict.PASS for each in levels)
    if not is_two_state and verdict("z", "x").verdict != Verdict.PASS:
        return _undecided(f"`{test.name}` expects an X or a Z.")
    port, step = max(((name, min(bits)[0]) for name, bits in suspects.items()), key=lambda each: len(suspects[each[0]]))
    return structs.replace(
        failed(
            f"`{port}` is {seen.outputs[port][step]} at {seen.times[step] / 1000:g} ns. `{test.name}` passes only "
            "because it does not notice X and Z: with 0 or 1 in their place, it fails. Drive and reset every output."
        ),
        waves=around(seen, step),
    )


def _powerup(test: Test, seed: int) -> Finding:
    levels = (-1,) if test.is_dear else (seed, -1, 0, seed + 1)
    variants = (powered_up(test.design, level) for level in levels)
    lead = "With other values in its registers at power-up, the design fails"
    return _substituted(test, (each for each in variants if each != test.design), lead)


def _netlist(test: Test, seed: int) -> Finding:
    if test.is_dear:
        return _undecided("It would take more builds in Verilator.")
    design = for_synthesis(test.trial.design, test.bench)
    gates = design if isinstance(design, str) else sources.synthesised(design, test.seconds)
    if isinstance(gates, str):
        return _undecided(f"The design was not synthesised. {gates}")
    lead = "Synthesised, with SYNTHESIS defined, the design no longer does what its source does. It fails"
    return _substituted(test, iter(gates), lead)


def _simulator(test: Test, seed: int) -> Finding:
    other = Simulator.ICARUS if test.simulator == Simulator.VERILATOR else Simulator.VERILATOR
    return _substituted(
        test, iter([test.design]), f"Under {other.title()} the design behaves differently, and fails", other
    )


def _substituted(test: Test, variants: Iterator[Design], lead: str, simulator: Simulator | None = None) -> Finding:
    """A variant is at fault if it fails the test, and differs from the design under the same inputs with no races."""
    for variant in variants:
        finding = test.run(variant, simulator=simulator)
        if finding.verdict == Verdict.PASS:
            continue
        wanted = test.replayed() if _fails(finding) else None
        seen = wanted and replay(variant, wanted, simulator or test.simulator, test.seconds)
        if seen and not isinstance(seen, Failure) and any(seen.mismatches()):
            return _blamed(f"{lead} `{test.name}`. Its outputs change", seen, test)
        return _undecided(f"`{test.name}` does not pass this way, and the design was not shown to be the cause.")
    return passed()


_VARIATIONS: dict[Variation, Callable[[Test, int], Finding]] = {
    Variation.UNKNOWNS: _unknowns,
    Variation.SEEDS: _seeds,
    Variation.POWERUP: _powerup,
    Variation.NETLIST: _netlist,
    Variation.SIMULATOR: _simulator,
}
