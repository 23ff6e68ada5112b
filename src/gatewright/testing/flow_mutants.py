"""Fast ways to run a project's own flow on many mutants. The flow itself gives each verdict that is not certain.

One run of the original shows its parameters, its stimulus and how long each test takes. After that, a mutant that the
stimulus cannot expose is not run, nor one that does what it did before an edit. The rest share a build. Each starts at
the first test that exposes it, and ends at its first failure.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec import structs

from .. import hdl
from ..hdl import Design
from ..hdl.edits import Edit
from ..hdl.stuck_outputs import StuckOutput
from ..netlist.variants import Variants
from ..tools import OutOfTimeError, check_deadline, cores, in_parallel, time_limit
from .exchange import exchange
from .exposure import Exposure, departures, with_exposures
from .findings import Finding, Verdict, passed
from .flow_original import OriginalRun
from .shared_builds import run_from_shared_builds
from .test import NOT_COMPILED, Earlier, Report

_NETLIST_SHARE = 0.1
_FEWEST_REPLAYS = 3
_RUNS_PER_CORE = 32
"""After so many, the mutants that passed are reported together."""


class FlowMutants(OriginalRun):
    def run(
        self,
        variants: Variants,
        numbers: Sequence[int],
        deadline: float,
        report: Report,
        earlier: Earlier = lambda _: None,
    ) -> None:
        """Those that the monotonic `deadline` cuts off are not reported."""
        if not self.passes:  # then a failure would say nothing of a mutant
            return
        modelled = self._as_instantiated(variants)
        steps = self._departures(modelled, numbers, deadline)
        if self.sees_only_ports:
            steps |= {number: None for number in numbers if self._is_stuck_anyway(variants.edits[number])}
            steps |= self._replayed_departures(variants, [own for own in numbers if own not in steps], deadline)
            for number in (number for number, step in steps.items() if step is None):
                report(number, Exposure().on(passed()))
            numbers = [number for number in numbers if steps.get(number, 0) is not None]
        waiting = dict.fromkeys(sorted(numbers, key=lambda number: steps.get(number) or 0))
        passes: dict[int, Finding] = {}

        def settle(number: int, finding: Finding) -> None:
            waiting.pop(number, None)
            own = Exposure.of(finding)
            if finding.verdict != Verdict.PASS or number not in steps:
                report(number, finding)
            elif own and own.outputs and (step := steps[number]) is not None:
                report(number, Exposure(own.outputs, step).on(finding))
            else:
                passes[number] = finding

        def report_passes() -> None:
            for number, finding in with_exposures(modelled, self.stimulus, passes).items():
                report(number, finding)
            passes.clear()

        def run_alone(number: int) -> None:
            if time.monotonic() < deadline:
                settle(number, self._built_alone(variants, number))

        def reuse(number: int) -> None:
            if time.monotonic() < deadline and (finding := self._still_holding(variants, number, earlier(number))):
                settle(number, finding)

        later = {}
        if self.depends_only_on_recording:
            in_parallel(reuse, list(waiting))
            later = {number: tests for number in waiting if (tests := self.tests_before(steps.get(number) or 0))}
        run_from_shared_builds(self, variants, list(waiting), later, deadline, settle)
        report_passes()
        rest, size = list(waiting), _RUNS_PER_CORE * cores()
        for start in range(0, len(rest), size):
            in_parallel(run_alone, rest[start : start + size])
            report_passes()

    def _is_stuck_anyway(self, edit: Edit) -> bool:
        if not isinstance(edit, StuckOutput) or not self.stimulus or edit.module != self.design.top:
            return False
        return set("".join(self.stimulus.outputs[edit.port])) == {str(edit.level)}

    def _as_instantiated(self, variants: Variants) -> Variants:
        """The same edits, for a netlist that has the parameters of the one instance."""
        if not self.stimulus or not self.parameter_sets:
            return variants
        design = structs.replace(variants.design, parameters=self.parameter_sets[0])
        return Variants(design, variants.edits, hdl.expand)

    def _departures(self, variants: Variants, numbers: Sequence[int], deadline: float) -> dict[int, int | None]:
        """The netlist is given up after a small share of the time that the runs would take."""
        if self.stimulus and self.parameter_sets and any(variants.selects((number,)) for number in numbers):
            seconds = min(10 + _NETLIST_SHARE * len(numbers) * self.seconds / cores(), deadline - time.monotonic())
            with suppress(OutOfTimeError), time_limit(seconds):
                return departures(variants, self.stimulus, numbers)
            check_deadline()
        return {}

    def _replayed_departures(
        self, variants: Variants, numbers: Sequence[int], deadline: float
    ) -> dict[int, int | None]:
        """For mutants that have no lane, as with a large memory. A replay costs far less than cocotb's own run."""
        recording = self.recording
        numbers = [number for number in numbers if not isinstance(variants.edits[number], StuckOutput)]
        if len(numbers) < _FEWEST_REPLAYS or not recording or not self.depends_only_on_recording:
            return {}
        if self.departure(recording, variants, ()) is not None:
            return {}

        def departure(number: int) -> int | None:
            return self.departure(recording, variants, (number,)) if time.monotonic() < deadline else 0

        return {
            number: step for number, step in zip(numbers, in_parallel(departure, numbers), strict=True) if step != 0
        }

    def _still_holding(self, variants: Variants, number: int, finding: Finding | None) -> Finding | None:
        """A finding from before an edit, if the mutant still answers the inputs of that run with the same outputs."""
        log = self.port_log_in(finding) if finding else ""
        if not finding or not self.is_run_of(variants, number, log):
            return None
        return self.with_exposure(finding, log) if finding.verdict == Verdict.PASS else finding

    def _built_alone(self, variants: Variants, number: int) -> Finding:
        design = variants.variant((number,))
        if not isinstance(design, Design) or (hdl.errors(design) and not hdl.errors(variants.design)):
            return NOT_COMPILED
        with exchange() as shared:
            shared.fill(self.limits)
            flow = self.flow.limited(10 + 10 * self.seconds).talking_through(shared.folder)
            return self.judged(flow.observe(self.with_cycle_limit(design, shared)), shared)
