"""`holdout`: the visible tests again, with something changed that a right design does not depend on.

A test can depend on it too, so no failure counts until a second experiment shows that the design is the cause.
"""

import functools
import math
from collections.abc import Callable, Iterable

from msgspec import structs

from ... import hdl
from ...hdl import Design
from ...hdl.variations import powered_up
from ...netlist import Circuit, netlist, random_stimulus, simulate
from ...pack import Holdout
from ...pack.kinds.formal import Variation
from ...sim import Simulator, Waves, replay
from ...sim.races import is_stimulus_race
from ...testing import Test
from ...testing.findings import Finding, Verdict, failed, not_applicable, passed
from ...testing.mismatches import around, with_first_mismatch
from ...tools import digest
from ..tests import visible_tests
from ..trial import Trial
from . import holdout_sources as sources
from .holdout_blame import Blame, Variants, gates_of

_RANDOM_STEPS = 400


def run(check: Holdout, trial: Trial) -> Finding:
    seed = int(digest(dict(trial.candidate))[:7], 16)  # no design can be fitted to a seed that depends on it
    is_automatic = check in trial.pack.evaluator.automatic
    tests = visible_tests(trial, most_cost=0 if is_automatic else math.inf)
    if isinstance(tests, Finding):
        return tests
    blame, subjects = Blame(trial, is_automatic, check.timeout), []
    for visible, test in tests:
        sealed = trial.sealed_for([test])
        if isinstance(sealed, Finding):
            return sealed
        subjects.append(_Subject(visible.name, test, check.timeout, sealed, trial.design, blame))
    findings = []
    for variation in (variation for variation in Variation if variation in check.vary):
        if variation is Variation.NETLIST and (screened := blame.not_hardware()):
            if not screened.skipped:
                return screened
            findings.append(screened)
            continue
        if variation is Variation.NETLIST and is_automatic and not subjects:  # it confirms nothing
            findings.append(passed())
        for subject in subjects:
            findings.append(finding := _VARIATIONS[variation](subject, seed))
            if finding.verdict == Verdict.FAIL:
                return structs.replace(finding, seeds=(seed,))
    if any(finding.verdict == Verdict.PASS for finding in findings):
        notes = (finding.feedback for finding in findings if finding.verdict == Verdict.PASS and finding.feedback)
        return structs.replace(passed(next(notes, "")), seeds=(seed,))
    return findings[0] if findings else not_applicable("There is no test to vary.")


class _Subject:
    """A visible test, kept on the simulator that it ran on, and the design that passed it: sealed, and as written."""

    def __init__(self, name: str, test: Test, seconds: float, design: Design, written: Design, blame: Blame) -> None:
        self.name, self.seconds, self.design, self.written, self.blame = name, seconds, design, written, blame
        test = test.limited(seconds)
        self.simulator = test.simulator_for(design)
        self.test = (test.on(self.simulator) if self.simulator else None) or test
        self.is_expensive = blame.is_automatic and self.simulator == Simulator.VERILATOR
        """Whether each run costs a C++ build that nobody asked for."""

    @functools.cached_property
    def waves(self) -> Waves | None:
        return self.test.record(self.design)

    def four_state_waves(self) -> Waves | None:
        """`waves`, with the X and Z that Verilator does not have worked out from the netlist."""
        if self.simulator != Simulator.VERILATOR or not self.waves:
            return self.waves
        circuit = netlist(self.design, self.waves.clocks)
        fits = sources.fits(self.design, self.waves)
        return simulate(circuit, self.waves) if isinstance(circuit, Circuit) and fits else None

    def expectation(self) -> Waves | None:
        """The test's inputs, with what the design gives for them from its first reset on as `expected`.

        Random inputs stand in for those of a test that has no way to record its own.
        """
        stimulus, interface = self.waves, hdl.interface(self.design)
        if interface and not stimulus and not self.test.can_record:
            stimulus = random_stimulus(interface, _RANDOM_STEPS).waves()
        return sources.expectation(self.design, stimulus, self.simulator, self.test.seconds) if stimulus else None

    def after_reset(self, waves: Waves) -> int:
        interface = hdl.interface(self.design)
        return interface.clocking.released_at(waves.inputs) if interface else 0


def _fails(finding: Finding) -> bool:
    return finding.verdict == Verdict.FAIL and not finding.timed_out and not finding.unbuilt


def _seeds(subject: _Subject, seed: int) -> Finding:
    for turn in range(1 if subject.is_expensive else 3):
        reseeded = subject.test.with_seed(seed + 7919 * turn)
        if reseeded is None:
            return not_applicable(f"`{subject.name}` draws no random numbers whose seed can be set.")
        finding = reseeded.run(subject.design)
        if finding.verdict == Verdict.PASS:
            continue
        lead = f"`{subject.name}` fails under other random seeds"
        seen = reseeded.record(subject.design) if _fails(finding) else None
        if seen and any(seen.mismatches()):
            return with_first_mismatch(failed(""), seen, subject.written, lead)
        # If the old outputs, played back blind, still pass, the test's expectations do not follow its stimulus.
        tape = sources.tape(subject.design, subject.waves) if seen and not seen.expected and subject.waves else None
        if tape and subject.test.run(tape).verdict == Verdict.PASS and _fails(reseeded.run(tape)):
            return structs.replace(finding, feedback=f"{lead}.\n{finding.feedback}")
        return not_applicable(f"`{subject.name}` itself does not bear other seeds.")
    return passed()


def _unknowns(subject: _Subject, seed: int) -> Finding:
    """`if (out != expected)` never fires on an X or a Z, and Verilator has neither."""
    seen = subject.four_state_waves() if subject.test.may_miss_unknowns else None
    if seen is None:
        return not_applicable(f"The design's outputs under `{subject.name}` could not be watched.")
    suspects = sources.suspect_unknowns(seen, subject.after_reset(seen))
    if not suspects:
        return passed()
    four_state = subject.test.on(Simulator.ICARUS) or subject.test

    def verdict(unknown: str, floating: str) -> Finding:
        tape = sources.tape(subject.design, sources.resolved(seen, suspects, unknown, floating))
        return four_state.run(tape) if tape else not_applicable("")

    levels = [verdict(level, level) for level in "01"]
    if not any(map(_fails, levels)):
        return passed()
    # A test that cannot tell X from Z does not expect either. It is blind to both.
    is_two_state = seen is not subject.waves and any(level.verdict == Verdict.PASS for level in levels)
    if not is_two_state and verdict("z", "x").verdict != Verdict.PASS:
        return not_applicable(f"`{subject.name}` expects an X or a Z.")
    if subject.blame.had_unknowns(seen, suspects):
        return passed(f"`{subject.name}` does not notice an X or a Z that the design had at the start too.")
    port = max(suspects, key=lambda name: len(suspects[name]))
    step = min(suspects[port])[0]
    message = (
        f"`{port}` is {seen.outputs[port][step]} at {seen.times[step] / 1000:g} ns. `{subject.name}` passes only "
        "because it does not notice X and Z: with 0 or 1 in their place, it fails. Drive and reset every output."
    )
    return structs.replace(failed(message), waves=around(seen, step))


def _powerup(subject: _Subject, seed: int) -> Finding:
    def variants(sealed: Design, written: Design) -> Iterable[Design]:
        levels = (-1,) if subject.is_expensive else (seed, -1, 0, seed + 1)
        return (variant for level in levels if (variant := powered_up(sealed, level)) != sealed)

    lead = "With other values in its registers at power-up, the design fails"
    return _substituted(subject, subject.test, variants, lead)


def _netlist(subject: _Subject, seed: int) -> Finding:
    def variants(sealed: Design, written: Design) -> Iterable[Design]:
        gates = gates_of(written, subject.seconds)
        return gates if isinstance(gates, list) else ()

    if subject.is_expensive and not subject.blame.is_other_hardware():
        return not_applicable("It would take more builds in Verilator.")
    lead = "Synthesised, with SYNTHESIS defined, the design no longer does what its source does. It fails"
    return _substituted(subject, subject.test, variants, lead, is_netlist=True)


def _simulator(subject: _Subject, seed: int) -> Finding:
    other = Simulator.ICARUS if subject.simulator == Simulator.VERILATOR else Simulator.VERILATOR
    if (test := subject.test.on(other)) is None:
        return not_applicable(f"`{subject.name}` chooses its own simulator.")
    lead = f"Under {other.title()} the design behaves differently, and fails"
    return _substituted(subject, test, lambda sealed, written: [sealed], lead)


def _substituted(subject: _Subject, test: Test, variants: Variants, lead: str, is_netlist: bool = False) -> Finding:
    """A variant is at fault if it fails the test, and differs from the design under the same inputs with no races."""
    result = passed()
    for variant in variants(subject.design, subject.written):
        finding = test.run(variant)
        if finding.verdict == Verdict.PASS:
            continue
        wanted = subject.expectation() if _fails(finding) else None
        seen = replay(variant, wanted, test.simulator, test.seconds) if wanted else None
        if not isinstance(seen, Waves) or not _differs(subject, test, variant, seen):
            message = f"`{subject.name}` does not pass this way, and the design was not shown to be the cause."
            result = not_applicable(message)
            continue
        fault = with_first_mismatch(failed(""), seen, subject.written, f"{lead} `{subject.name}`. Its outputs change")
        excuse = subject.blame.excuse({port for _, port in seen.mismatches()}, seen, variants, is_netlist)
        if not excuse:
            return fault
        result = passed(f"{excuse}, so this is only a note. {fault.feedback}")
    return result


def _differs(subject: _Subject, test: Test, variant: Design, seen: Waves) -> bool:
    """Whether a replay of the variant has a mismatch that is no race between inputs that change together."""

    def compare(stimulus: Waves) -> Waves | None:
        wanted = sources.expectation(subject.design, stimulus, subject.simulator, test.seconds)
        again = replay(variant, wanted, test.simulator, test.seconds) if wanted else None
        return again if isinstance(again, Waves) else None

    steps = [step for step, _ in seen.mismatches()]
    return any(not is_stimulus_race(seen, step, compare) for step in dict.fromkeys(steps[:1] + steps[-1:]))


_VARIATIONS: dict[Variation, Callable[[_Subject, int], Finding]] = {
    Variation.UNKNOWNS: _unknowns,
    Variation.SEEDS: _seeds,
    Variation.POWERUP: _powerup,
    Variation.NETLIST: _netlist,
    Variation.SIMULATOR: _simulator,
}
