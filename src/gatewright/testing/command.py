"""The user's own shell command as a `Test`: a make target, a script, a commercial simulator."""

import contextlib
import dataclasses
import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Self

from msgspec import structs

from ..hdl import Design, Refusal, Source
from ..hdl.instrument import unfinished_wait, with_waits_logged_to
from ..hdl.scope import ParameterSet
from ..pack import Command
from ..sim import Waves
from ..sim.flow_probe import FlowProbe
from ..tools import Files
from .control import RunCorrupted, each_built_alone
from .findings import Finding, Verdict
from .flow import FlowTest, Resealable
from .flows import FlowRecord
from .flows.placing import unsettled_macro
from .flows.run import PORT_LOGS, prepared_flow
from .flows.simulation_limit import SimulationLimit
from .readers import still_waiting

_THIS_PROCESS = uuid.uuid4().hex


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class CommandTest(FlowTest):
    """Its findings name, as their `tool`, the simulators that the command ran. That is empty if it ran none."""

    options: Command
    editable: tuple[str, ...] = ()
    """Files whose absence is the candidate's fault, and not the environment's."""
    plusargs: tuple[str, ...] = ()
    simulation_limit: SimulationLimit | None = None

    hides_build_failures: ClassVar[bool] = True

    def seal(
        self, design: Design, *, trusted: frozenset[str] = frozenset(), messages: bool = False
    ) -> Design | Refusal:
        sealed = super().seal(design, trusted=trusted)
        if isinstance(sealed, Refusal):
            return sealed
        return Resealable.of_sealed(sealed, design, trusted)

    def with_plusargs(self, plusargs: Sequence[str]) -> Self:
        """The same test, with these added to each simulation that the command starts."""
        return dataclasses.replace(self, plusargs=(*self.plusargs, *plusargs))

    def run_flow(self, design: Design) -> Finding:
        finding = _provisional(self._watch(design))
        # A timer may have ended the simulation, so a second run shows whether the test was still waiting.
        if finding.verdict == Verdict.PASS and finding.log and not finding.log.reached_end and self._waits_logged:
            place = unfinished_wait(self._watch(design, instrumented=self._waits_logged).port_log)
            return structs.replace(still_waiting(place), tool=finding.tool) if place else finding
        return finding

    @functools.cached_property
    def _waits_logged(self) -> Files:
        changed = with_waits_logged_to(f"{PORT_LOGS}/waits", self.bench) if self.bench.sources else {}
        return {path: data for path, data in changed.items() if path in self.checkout.files}

    @property
    def identity(self) -> object:
        # What lies outside the sandbox may have changed by the next time that Gatewright starts.
        return super().identity, self.options, self.plusargs, "" if self.options.is_repeatable else _THIS_PROCESS

    def corruptions(self, design: Design, seconds: float) -> contextlib.AbstractContextManager[RunCorrupted | None]:
        """The run with the corruption switched off comes first, and shows how long a simulation should take."""
        limit = SimulationLimit()
        test = dataclasses.replace(self.limited(10 + 5 * seconds), simulation_limit=limit)

        def run(corrupted: Design) -> Finding:
            finding = test.observe(corrupted)
            if finding.verdict == Verdict.PASS:
                limit.enforce()
            return finding

        return each_built_alone(design, run, self.hides_build_failures)

    def has_simulated(self, finding: Finding) -> bool:
        return bool(finding.tool)

    def run_and_record(self, design: Design) -> tuple[Finding, Waves | None]:
        if (probe := FlowProbe.of(design)) is None:
            return self.run_flow(design), None
        record = self._watch(probe.watched, probe.source(f"{PORT_LOGS}/"))
        return record.finding, probe.waves(record.port_log)

    def record(self, design: Design) -> Waves | None:
        return self.run_and_record(design)[1] if FlowProbe.of(design) else None

    def record_for_replay(self, design: Design) -> None:
        """None, since the flow may compile the design under macros of its own, and write to more than its ports."""

    def parameter_sets(self, reference: Design) -> Sequence[ParameterSet] | None:
        """Not known if the flow sets a macro of its own, since a proof would then be about another design."""
        return None if unsettled_macro(self.checkout, self.options.run) else super().parameter_sets(reference)

    @contextlib.contextmanager
    def kept_build(self, design: Design) -> Iterator[Callable[[float], Finding]]:
        with self._prepared(design, keeps_build=True) as start:
            yield lambda seconds: _provisional(start(seconds))

    def _watch(self, design: Design, probe: Source | None = None, instrumented: Files | None = None) -> FlowRecord:
        with self._prepared(design, probe, instrumented) as start:
            return start(self.seconds)

    def _prepared(
        self, design: Design, probe: Source | None = None, instrumented: Files | None = None, keeps_build: bool = False
    ) -> contextlib.AbstractContextManager[Callable[[float], FlowRecord]]:
        return prepared_flow(
            self.options,
            self.checkout,
            design,
            bench=self.bench,
            editable=self.editable,
            plusargs=self.plusargs,
            probe=probe,
            instrumented=instrumented,
            exchange=self.exchange,
            keeps_build=keeps_build,
            limit=self.simulation_limit,
        )


def _provisional(record: FlowRecord) -> Finding:
    return record.provisional if record.simulated and record.provisional else record.finding
