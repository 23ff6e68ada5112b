"""`Test`: the one way to run a test of any kind on a design.

A kind of test is a subclass that defines `run`. Mutation scoring, holdout and feedback are built on that method. Any
other override is a faster or more informative way to the same verdicts.
"""

import abc
import dataclasses
import functools
import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, ClassVar, Self

from msgspec import structs

from .. import hdl
from ..hdl import Design, Refusal
from ..hdl.parameter_values import instance_values
from ..hdl.scope import ParameterSet
from ..sim import Simulator, Waves
from ..sim.recording import MAX_RECORDED_STEPS
from ..tools import cores, in_parallel
from .findings import Cause, Control, Finding, Verdict, unbuilt
from .mismatches import with_first_mismatch
from .resealing import Resealable

if TYPE_CHECKING:
    from ..netlist.variants import Variants
    from .control import RunCorrupted
    from .coverage import Measurement

NOT_COMPILED = unbuilt("It does not compile.", Cause.COMPILE_ERROR)
Report = Callable[[int, Finding], None]
"""Takes a variant's number and finding. It may be called from any thread."""
Earlier = Callable[[int], Finding | None]
"""Gives what the test reported of a variant before the design was edited."""
TESTS_RUN = "tests_run"
"""The metric of a variant's failure that says how many of a test's parts had been started."""
_VARIANTS_PER_REPORT = 1000


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Test(abc.ABC):
    """Every method but `seal` takes a sealed design. A `reference` is a design that the test is known to pass."""

    name: str = ""
    bench: Design = dataclasses.field(default=Design(()))
    """The test's own Verilog, which is compiled with the design."""
    simulator: Simulator | None = None
    seconds: float = 60
    """The time limit of one run."""

    control: bool = False
    """Whether a pass needs the negative control. A test whose comparisons Gatewright wrote does not."""

    compiles_design: ClassVar[bool] = False
    """Whether a flow of its own compiles the design. It may need the comments, and may not notice an exit status."""
    sets_own_macros: ClassVar[bool] = False
    """Whether it seals the design again under the macros of whichever simulator its flow starts."""
    may_miss_unknowns: ClassVar[bool] = True
    """Whether an X or a Z on an output could get past its comparisons."""
    __test__: ClassVar[bool] = False  # for pytest, which collects classes by name

    @abc.abstractmethod
    def run(self, design: Design) -> Finding:
        """The verdict on one design."""

    @property
    def identity(self) -> object:
        """All that a verdict depends on, except the design."""
        return type(self).__qualname__, self.bench, self.simulator

    def observe(self, design: Design) -> Finding:
        """As `run`, by the explicit readers alone, and with the log."""
        return dataclasses.replace(self, control=False).run(design)

    def corruptions(self, design: Design, seconds: float) -> "AbstractContextManager[RunCorrupted | None]":
        """A way to run each corruption of a design that took `seconds`. It gives None if they cannot be built."""
        from .control import each_built_alone

        return each_built_alone(design, self.limited(10 + 5 * seconds).observe, lambda: True)

    def concluded(self, design: Design, finding: Finding, seconds: float) -> Finding:
        """The verdict on an observed run that took `seconds`, after the negative control if the test needs one."""
        from .control import controlled, settled

        if self.control:
            return controlled(self, design, finding, seconds)[0]
        return structs.replace(settled(finding, self.whole_bench, None), control=Control.EXCUSED)

    @property
    def whole_bench(self) -> Design:
        """All the testbenches that its runs so far have simulated, which may be more than the top's."""
        return self.bench

    @property
    def needs_top(self) -> bool:
        """Whether the files under test are a design with a top module, and not a testbench or a script."""
        return True

    def seal(
        self, design: Design, *, trusted: frozenset[str] = frozenset(), messages: bool = False
    ) -> Design | Refusal:
        """The design made unable to interfere with this test. The options are those of `hdl.seal`."""
        own_flow = self.compiles_design
        return hdl.seal(design, self.bench, trusted=trusted, messages=messages, comments=own_flow, may_end=not own_flow)

    @property
    def can_record(self) -> bool:
        return type(self).record is not Test.record

    def record(self, design: Design) -> Waves | None:
        """The design's ports under this test, with expected values where it has them. None if they cannot be seen."""
        return None

    def record_for_replay(self, design: Design) -> Waves | None:
        """As `record`, with the steps in an order that gives the same outputs when the inputs are replayed."""
        return self.record(design)

    def record_failure(self, design: Design) -> Waves | None:
        """As `record`, even where that is slow, or has the parameters that the test chose."""
        return self.record(design)

    def run_with_feedback(self, design: Design) -> Finding:
        """As `run`, and a failure shows the first mismatch. That may cost a second simulation."""
        finding = self.run(design)
        seen = self.record(design) if finding.cause is Cause.WRONG_BEHAVIOUR else None
        return with_first_mismatch(finding, seen, design) if seen and any(seen.mismatches()) else finding

    def baseline(self, reference: Design) -> Finding:
        """The verdict on the design that others will be compared with, and the time that it took. It is run once."""
        if reference not in self._baselines:
            started = time.monotonic()
            self._baselines[reference] = structs.replace(self.run(reference), seconds=time.monotonic() - started)
        return self._baselines[reference]

    def run_many(self, designs: Sequence[Design], reference: Design) -> list[Finding]:
        """The verdict on each design. One that takes far longer than the reference is stopped."""
        test = self.limited(10 + 10 * self.baseline(reference).seconds)
        # A flow that fails for want of a build has not noticed a fault.
        is_legal = not hdl.errors(reference)
        broken = {design for design in designs if is_legal and hdl.errors(design)}
        return in_parallel(lambda design: NOT_COMPILED if design in broken else test.run(design), designs)

    def run_variants(self, variants: "Variants", numbers: Sequence[int], deadline: float) -> dict[int, Finding]:
        """The verdicts on single edits of a reference. Those that the monotonic `deadline` cut off are left out."""
        findings: dict[int, Finding] = {}
        size = 2 * cores()
        for start in range(0, len(numbers), size):
            if time.monotonic() >= deadline:
                break
            chosen = {number: variants.variant((number,)) for number in numbers[start : start + size]}
            designs = {number: design for number, design in chosen.items() if isinstance(design, Design)}
            findings |= dict.fromkeys(chosen, NOT_COMPILED)
            findings.update(zip(designs, self.run_many(list(designs.values()), variants.design), strict=True))
        return findings

    def report_variants(self, variants: "Variants", numbers: Sequence[int], report: Report, earlier: Earlier) -> None:
        """As `run_variants`, with each finding reported once it is known, and with `Exposure`s on those that pass."""
        from .exposure import with_exposures

        size = _VARIANTS_PER_REPORT if type(self).run_variants is not Test.run_variants else 2 * cores()
        passes = {}
        for start in range(0, len(numbers), size):
            for number, finding in self.run_variants(variants, numbers[start : start + size], math.inf).items():
                if finding.verdict == Verdict.PASS and self.can_record:
                    passes[number] = finding
                else:
                    report(number, finding)
        seen = self.stimulus(variants.design) if passes else None
        for number, finding in with_exposures(variants, seen, passes).items():
            report(number, finding)

    def reference_run(self, reference: Design) -> Finding:
        """As `baseline`, for a design whose mutants will be run."""
        return self.baseline(reference)

    def keys(self, reference: Design) -> Sequence[str]:
        """Hashes of all that a verdict depends on but the design, if that is known to be less than the check's files.

        The first is for a whole run. Any others are for a run that has failed in its first part, its second, and so on.
        """
        return ()

    def stimulus(self, reference: Design) -> Waves | None:
        """All that the test does to the design, as `record` gives it. None if that would be only a part."""
        if reference not in self._stimuli:
            is_whole = not self.bench.sources or len(hdl.placements(self.bench, reference)) == 1
            seen = self.record(reference) if is_whole else None
            self._stimuli[reference] = seen if seen and len(seen) < MAX_RECORDED_STEPS else None
        return self._stimuli[reference]

    def parameter_sets(self, reference: Design) -> Sequence[ParameterSet] | None:
        """The values that the test gives the design's instances, over its defaults. None if they are not known."""
        if not self.bench.sources:
            return [()]
        return instance_values(hdl.together(self.bench, reference)).get(reference.top) or [()]

    def limited(self, seconds: float) -> Self:
        """The same test, with at most this time for a run."""
        return dataclasses.replace(self, seconds=min(self.seconds, seconds))

    def simulator_for(self, design: Design) -> Simulator | None:
        """The simulator that runs this design. None if that is not Gatewright's to choose."""
        return self.simulator

    def on(self, simulator: Simulator) -> Self | None:
        """The same test on a given simulator. None if that is not Gatewright's to choose."""
        return None

    def with_seed(self, seed: int) -> Self | None:
        """The same test with other random numbers. None if it draws none, or its seed cannot be set."""
        return None

    def coverage(
        self, design: Design, *, needs_pass: bool, plusargs: Sequence[str] = ()
    ) -> "Measurement | Finding | None":
        """What the test exercises, or why its run does not count. None if that cannot be measured.

        Without `needs_pass`, another check reads the verdict, perhaps with four states, so here the test need only end.
        """
        return None

    @functools.cached_property
    def _baselines(self) -> dict[Design, Finding]:
        return {}

    @functools.cached_property
    def _stimuli(self) -> dict[Design, Waves | None]:
        return {}


def merged_bench(tests: Sequence[Test]) -> Design:
    """The Verilog of all the tests, to seal one design against."""
    benches = [test.bench for test in tests if test.bench.files] or [Design(())]
    parts = {
        part: tuple({file.path: file for bench in benches for file in getattr(bench, part)}.values())
        for part in ("sources", "headers", "data")
    }
    return structs.replace(benches[0], **parts)


def seal_for_all(tests: Sequence[Test], design: Design, *, trusted: frozenset[str], messages: bool) -> Design | Refusal:
    """One sealed design that all the tests can run, unless any of them refuses it."""
    for test in tests:
        sealed = test.seal(design, trusted=trusted, messages=messages)
        if isinstance(sealed, Refusal) or len(tests) == 1:
            return sealed
    own_flow = any(test.compiles_design for test in tests)
    sealed = hdl.seal(design, merged_bench(tests), trusted=trusted, comments=own_flow, may_end=not own_flow)
    return Resealable.of_sealed(sealed, design, trusted) if own_flow and isinstance(sealed, Design) else sealed


def contested_port(bench: Design, design: Design) -> Finding | None:
    """The finding that a port which the testbench drives is not an input, if there is one."""
    interface = hdl.interface(design)
    contested = hdl.contested_ports(bench, interface) if interface else ()
    if not contested:
        return None
    return unbuilt(f"The testbench drives `{contested[0]}`, so it must be an input.", names=contested[:1])


def with_inputs_undriven(sealed: Design | Refusal) -> Design | Refusal:
    """Refuse a design that drives its own inputs, which would change the stimulus."""
    driven = hdl.driven_inputs(sealed) if isinstance(sealed, Design) else ()
    return Refusal(driven) if driven else sealed
