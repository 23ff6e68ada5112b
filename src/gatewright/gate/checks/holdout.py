"""`holdout`: the visible tests again, with something changed that a right design does not depend on.

A test can depend on it too, so no failure counts until a second experiment shows that the design is the cause.
"""

import functools
import math
from collections.abc import Callable, Iterable

from msgspec import structs

from ... import hdl
from ...hdl import Design
from ...hdl.variations import for_synthesis, powered_up
from ...netlist import Circuit, netlist, random_stimulus, simulate
from ...pack import Holdout
from ...pack.kinds.formal import Variation
from ...sim import Simulator, Waves, replay
from ...synthesis.gate_simulation import synthesised
from ...testing import Test
from ...testing.findings import Finding, Verdict, failed, not_applicable, passed
from ...testing.mismatches import around, with_first_mismatch
from ...tools import digest
from ..tests import visible_tests
from ..trial import Trial
from . import holdout_sources as sources

_RANDOM_STEPS = 400


def run(check: Holdout, trial: Trial) -> Finding:
    seed = int(digest(dict(trial.candidate))[:7], 16)  # no design can be fitted to a seed that depends on it
    is_automatic = check in trial.pack.evaluator.automatic
    tests = visible_tests(trial, most_cost=0 if is_automatic else math.inf)
    if isinstance(tests, Finding):
        return tests
    subjects = []
    for visible, test in tests:
        sealed = trial.sealed_for([test])
        if isinstance(sealed, Finding):
            return sealed
        subjects.append(_Subject(visible.name, test.limited(check.timeout), sealed, trial.design, is_automatic))
    findings = []
    for variation in (variation for variation in Variation if variation in check.vary):
        for subject in subjects:
            findings.append(finding := _VARIATIONS[variation](subject, seed))
            if finding.verdict == Verdict.FAIL:
                return structs.replace(finding, seeds=(seed,))
    if any(finding.verdict == Verdict.PASS for finding in findings):
        return structs.replace(passed(), seeds=(seed,))
    return findings[0] if findings else not_applicable("There is no test to vary.")


class _Subject:
    """A visible test, kept on the simulator that it ran on, and the design that passed it: sealed, and as written."""

    def __init__(self, name: str, test: Test, design: Design, written: Design, is_automatic: bool) -> None:
        self.name, self.design, self.written = name, design, written
        self.simulator = test.simulator_for(design)
        self.test = (test.on(self.simulator) if self.simulator else None) or test
        self.is_expensive = is_automatic and self.simulator == Simulator.VERILATOR
        """Whether each run costs a C++ build that nobody asked for."""

    @functools.cached_property
    def waves(self) -> Waves | None:
        return self.test.record(self.design)

    def four_state_waves(self) -> Waves | None:
        """`waves`, with the X and Z that Verilator does not have worked out from the netlist."""
        if self.simulator != Simulator.VERILATOR or not self.waves:
            return self.waves
        circuit = netlist(self.design, self.waves.clocks)
        return simulate(circuit, self.waves) if isinstance(circuit, Circuit) and self._fits(self.waves) else None

    def expectation(self) -> Waves | None:
        """The test's inputs, with what the design gives for them from its first reset on as `expected`.

        Random inputs stand in for those of a test that has no way to record its own.
        """
        stimulus, interface = self.waves, hdl.interface(self.design)
        if interface and not stimulus and not self.test.can_record:
            stimulus = random_stimulus(interface, _RANDOM_STEPS).waves()
        if not stimulus or not self._fits(stimulus):
            return None
        seen = replay(self.design, stimulus, self.simulator, self.test.seconds)
        if not isinstance(seen, Waves):
            return None
        start = self.after_reset(seen)
        expected = {
            name: [bits.replace("z", "x") if step >= start else "x" * len(bits) for step, bits in enumerate(column)]
            for name, column in seen.outputs.items()
        }
        return structs.replace(seen, expected=expected, outputs={})

    def after_reset(self, waves: Waves) -> int:
        interface = hdl.interface(self.design)
        return interface.clocking.released_at(waves.inputs) if interface else 0

    def _fits(self, waves: Waves) -> bool:
        """Whether the test leaves the widths as the design's own parameters have them."""
        interface, columns = hdl.interface(self.design), {**waves.inputs, **waves.outputs}
        return interface is not None and all(
            len(columns[port.name][0]) == port.width for port in interface.ports if port.name in columns
        )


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
    port = max(suspects, key=lambda name: len(suspects[name]))
    step = min(suspects[port])[0]
    message = (
        f"`{port}` is {seen.outputs[port][step]} at {seen.times[step] / 1000:g} ns. `{subject.name}` passes only "
        "because it does not notice X and Z: with 0 or 1 in their place, it fails. Drive and reset every output."
    )
    return structs.replace(failed(message), waves=around(seen, step))


def _powerup(subject: _Subject, seed: int) -> Finding:
    levels = (-1,) if subject.is_expensive else (seed, -1, 0, seed + 1)
    variants = (powered_up(subject.design, level) for level in levels)
    lead = "With other values in its registers at power-up, the design fails"
    return _substituted(subject, subject.test, (variant for variant in variants if variant != subject.design), lead)


def _netlist(subject: _Subject, seed: int) -> Finding:
    if subject.is_expensive:
        return not_applicable("It would take more builds in Verilator.")
    design = for_synthesis(subject.written, subject.test.bench)
    gates = design if isinstance(design, str) else synthesised(design, subject.test.seconds)
    if isinstance(gates, str):
        return not_applicable(f"The design was not synthesised. {gates}")
    lead = "Synthesised, with SYNTHESIS defined, the design no longer does what its source does. It fails"
    return _substituted(subject, subject.test, gates, lead)


def _simulator(subject: _Subject, seed: int) -> Finding:
    other = Simulator.ICARUS if subject.simulator == Simulator.VERILATOR else Simulator.VERILATOR
    if (test := subject.test.on(other)) is None:
        return not_applicable(f"`{subject.name}` chooses its own simulator.")
    lead = f"Under {other.title()} the design behaves differently, and fails"
    return _substituted(subject, test, [subject.design], lead)


def _substituted(subject: _Subject, test: Test, variants: Iterable[Design], lead: str) -> Finding:
    """A variant is at fault if it fails the test, and differs from the design under the same inputs with no races."""
    for variant in variants:
        finding = test.run(variant)
        if finding.verdict == Verdict.PASS:
            continue
        wanted = subject.expectation() if _fails(finding) else None
        seen = replay(variant, wanted, test.simulator, test.seconds) if wanted else None
        if isinstance(seen, Waves) and any(seen.mismatches()):
            lead = f"{lead} `{subject.name}`. Its outputs change"
            return with_first_mismatch(failed(""), seen, subject.written, lead)
        return not_applicable(f"`{subject.name}` does not pass this way, and the design was not shown to be the cause.")
    return passed()


_VARIATIONS: dict[Variation, Callable[[_Subject, int], Finding]] = {
    Variation.UNKNOWNS: _unknowns,
    Variation.SEEDS: _seeds,
    Variation.POWERUP: _powerup,
    Variation.NETLIST: _netlist,
    Variation.SIMULATOR: _simulator,
}
