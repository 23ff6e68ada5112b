"""The user's own shell command as a `Test`: a make target, a script, a commercial simulator."""

import contextlib
import dataclasses
import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Self

from msgspec import UNSET, structs

from .. import hdl
from ..hdl import Design, Refusal, Source
from ..hdl.instrument import unfinished_wait, with_waits_logged_to
from ..hdl.monitors import FAILED
from ..hdl.scope import ParameterSet
from ..hdl.versions import without_behaviour
from ..pack import Command
from ..project import Compilation
from ..sim import Waves
from ..sim.flow_probe import FlowProbe
from ..tools import Files, digest
from . import cache
from .control import RunCorrupted, each_built_alone, settled
from .exchange import TIME_LIMITS, exchange
from .expected_log import first_missing
from .findings import Cause, Control, Finding, Log, Verdict, failed, faulty, passed
from .flow import FlowTest, Resealable
from .flows import FlowRecord
from .flows.other_benches import with_other_benches
from .flows.placing import unsettled_macro
from .flows.run import PORT_LOGS, prepared_flow
from .flows.simulation_limit import SimulationLimit
from .flows.unused_files import unused_modules
from .readers import still_waiting
from .screening import is_screening

_THIS_PROCESS = uuid.uuid4().hex
_BUILD_SECONDS, _HANG_SECONDS = 120, 2
_PRINTS_ANYWAY = "The lines under `prints` were not seen to depend on the design: with its logic removed, {}."


@dataclasses.dataclass
class _Seen:
    """What the runs of a test, and of its copies, have shown of the command."""

    sources: set[str] = dataclasses.field(default_factory=set)
    macro_values: set[str] = dataclasses.field(default_factory=set)
    simulations: SimulationLimit = dataclasses.field(default_factory=SimulationLimit)
    uses_cocotb: bool = False
    was_built: bool = False
    """Whether every compile of the latest run succeeded."""
    last_build: Compilation | None = None


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class CommandTest(FlowTest):
    """Its findings name, as their `tool`, the simulators that the command ran. That is empty if it ran none."""

    options: Command
    editable: tuple[str, ...] = ()
    """Files whose absence is the candidate's fault, and not the environment's."""
    plusargs: tuple[str, ...] = ()
    simulation_limit: SimulationLimit | None = None
    stops_at_failure: bool = False
    """Whether cocotb ends at the first test that fails."""
    seen: _Seen = dataclasses.field(default_factory=_Seen)

    sets_own_macros: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.seen.simulations.seconds = SimulationLimit.of(self.options).seconds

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
        if is_screening() and not (self.exchange or self.simulation_limit):
            return self._screened(design)
        if self.stops_at_failure and not self.exchange:
            with exchange() as shared:
                shared.fill({TIME_LIMITS: ""})
                finding = self.talking_through(shared.folder).run_flow(design)
                has_failed = shared.read(FAILED) is not None
            return structs.replace(failed("A test failed."), tool=finding.tool) if has_failed else finding
        # A timer may have ended the simulation, so a run that logs the waits shows whether the test was still waiting.
        record = None
        if self._noted("logs waits") and self._waits_logged:
            record = self._watch(design, instrumented=self._waits_logged)
        finding = _provisional(record if record and record.simulated else self._watch(design))
        if finding.verdict == Verdict.PASS and finding.log and not finding.log.reached_end and self._waits_logged:
            record = record or self._watch(design, instrumented=self._waits_logged)
            if place := unfinished_wait(record.port_log):
                return structs.replace(still_waiting(place), tool=finding.tool)
            if _provisional(record).verdict == Verdict.PASS:
                self._note("logs waits", 1)
        return finding

    def _screened(self, design: Design) -> Finding:
        """A simulation is stopped at the limit that the negative control found, if the test has ever passed."""
        limit = SimulationLimit(int(self._noted("simulation limit")))
        hasty = dataclasses.replace(self, simulation_limit=limit, stops_at_failure=True)
        return hasty.run_flow(design)

    def _note(self, name: str, value: float) -> None:
        """Keep what a run showed about how best to run this command. No verdict rests on it."""
        cache.save(self._note_key(name), passed(value=value))

    def _noted(self, name: str) -> float:
        found = cache.load(self._note_key(name))
        return found.metrics["value"] if found else 0

    def _note_key(self, name: str) -> str:
        return digest(name, self.options.run, self.checkout.folder, self.checkout.start.top)

    @functools.cached_property
    def _waits_logged(self) -> Files:
        changed = with_waits_logged_to(f"{PORT_LOGS}/waits", self.bench) if self.bench.sources else {}
        return {path: data for path, data in changed.items() if path in self.checkout.files}

    @property
    def whole_bench(self) -> Design:
        return with_other_benches(self.bench, self.checkout, self.seen.sources)

    @property
    def identity(self) -> object:
        """The same for a check that `init` tries alone, and for that check among others in the harness."""
        options = structs.replace(self.options, name="", timeout=1, simulation_timeout=None, design=UNSET)
        ignored = {
            *self.checkout.design_paths,
            *unused_modules(self.checkout, self.seen.sources, self.seen.macro_values),
        }
        files = {path: data for path, data in self.checkout.files.items() if path not in ignored}
        # What lies outside the sandbox may have changed by the next time that Gatewright starts.
        process = "" if self.options.is_repeatable else _THIS_PROCESS
        return options, files, self.checkout.folder, self.checkout.start.top, self.plusargs, process

    def concluded(self, design: Design, finding: Finding, seconds: float) -> Finding:
        """Gatewright itself compares the lines under `prints`, so their control is only that they need the design."""
        if not self.options.prints or not self.control:
            # Where cocotb's log has nothing to explain, the first failure tells the control all that it needs.
            is_quiet = self.seen.uses_cocotb and finding.log == Log()
            test = dataclasses.replace(self, stops_at_failure=is_quiet)
            return FlowTest.concluded(
                test, design, structs.replace(finding, log=None) if is_quiet else finding, seconds
            )
        finding = settled(finding, self.whole_bench, None)
        if finding.verdict != Verdict.PASS:
            return finding
        if not cache.load(key := digest("expected log", self.identity)):
            dead = self._impatient(seconds)._watch(without_behaviour(design))
            if not dead.simulated or not first_missing(self.options.prints, dead.printed):
                why = "they are still printed" if dead.simulated else "the simulation did not start"
                return faulty(_PRINTS_ANYWAY.format(why), Cause.NEVER_FAILS)
            cache.save(key, passed())
        return structs.replace(finding, control=Control.RUN)

    def corruptions(self, design: Design, seconds: float) -> contextlib.AbstractContextManager[RunCorrupted | None]:
        """A failure is the test's own if all compiles succeed, and a simulator gives a status that is otherwise 0."""
        has_failed = False

        def run(corrupted: Design) -> Finding:
            nonlocal has_failed
            test = self._impatient(seconds)
            finding = test.observe(corrupted)
            has_failed = bool(test.simulation_limit and test.simulation_limit.failures) and self.seen.was_built
            return finding

        is_usually_zero = not self.seen.simulations.failures
        return each_built_alone(design, run, lambda: has_failed and is_usually_zero)

    def _impatient(self, seconds: float) -> Self:
        """For a broken design, after a pass that took `seconds` and showed how long a simulation should take."""
        limit = self.seen.simulations.far_longer
        self._note("simulation limit", limit)
        return dataclasses.replace(self.limited(10 + 5 * seconds), simulation_limit=SimulationLimit(limit))

    def stopped_early(self) -> Self:
        """The limit is on the simulation, since the build before it may take any time."""
        return dataclasses.replace(self.limited(_BUILD_SECONDS), simulation_limit=SimulationLimit(_HANG_SECONDS))

    @property
    def has_patterns(self) -> bool:
        return bool(self.options.pass_ or self.options.fail)

    def has_simulated(self, finding: Finding) -> bool:
        return bool(finding.tool)

    def as_last_driven(self, design: Design) -> Design:
        build, files = self.seen.last_build, self.checkout.files
        if not build or design.top in hdl.names(design).instantiated:  # then another top may well hold it
            return design
        compiled = {path for path in (*build.sources, *build.libraries) if path in files}
        bench = Design(tuple(Source(path, files[path]) for path in sorted(compiled - design.files.keys())))
        driven = {*build.tops, *hdl.names(bench).instantiated}
        tops = [name for name in hdl.names(design).modules if name in driven]
        return structs.replace(design, top=tops[0], parameters=()) if tops and design.top not in tops else design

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
            record = start(self.seconds)
        if not probe:
            self.seen.sources.update(
                path for build in record.compilations for path in (*build.sources, *build.libraries)
            )
            values = (value.strip('"') for build in record.compilations for value in build.defines.values())
            self.seen.macro_values.update(values)
            self.seen.uses_cocotb |= record.uses_cocotb
            self.seen.was_built = record.was_built
            self.seen.last_build = next((build for build in reversed(record.compilations) if build.sources), None)
        return record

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
            limit=self.simulation_limit or self.seen.simulations,
        )


def _provisional(record: FlowRecord) -> Finding:
    return record.provisional if record.simulated and record.provisional else record.finding
