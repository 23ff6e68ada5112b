"""A self-checking Verilog testbench as a `Test`."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from msgspec import structs

from .. import hdl, sim
from ..hdl import RESERVED, Design
from ..hdl.corruption import FLAG, LATE_STEP, MODE, Corruption, corrupted, late_step
from ..hdl.instrument import unfinished_wait, with_verdicts_echoed, with_wait_markers
from ..hdl.scanning import code
from ..hdl.variations import reseeded
from ..pack import Simulate
from ..sim import Simulator, Waves
from ..sim.batch import Run, Setup, run_built, run_each
from ..sim.batch import rerun as rerun_built
from ..tools import Outcome, cores, in_parallel
from ..tools.excerpt import excerpt
from .control import RunCorrupted, controlled, settled
from .findings import Cause, Finding, Verdict, unbuilt
from .lesson import Lesson
from .mismatches import around, ports_before, step_of_report, with_first_mismatch
from .readers import LogReader, VerdictReader, compile_error, reached_its_end, still_waiting
from .test import NOT_COMPILED, Test, contested_port

if TYPE_CHECKING:
    from ..netlist.variants import Variants
    from .coverage import Measurement
    from .verilog_mutants import Rerun

_ENDS = re.compile(rb"\$(finish|stop|fatal|exit)|\b(disable|program|break|wait)\b")
_FREE_RUNNING_CLOCK = re.compile(rb"\b(forever|always)\s*(begin\s*)?#")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class VerilogTestbench(Test):
    """However it is simulated (alone, in a batch, behind selectors or for coverage), `judge` gives the verdict."""

    pass_: str = ""
    fail: str = ""
    plusargs: tuple[str, ...] = ()
    must_check: bool = True
    """Whether it is at fault if it has no way to fail. Stimulus for coverage need have none."""

    output: ClassVar[str] = ""
    """A file that the testbench writes, which is read in place of what it prints."""

    @classmethod
    def of(cls, bench: Design, check: Simulate) -> Self:
        """With a check's options. Its `files` are not used."""
        return cls(
            name=check.name,
            bench=bench,
            simulator=check.simulator,
            seconds=check.timeout,
            pass_=check.pass_,
            fail=check.fail,
            plusargs=check.plusargs,
            control=check.control,
        )

    @functools.cached_property
    def code(self) -> bytes:
        """The testbench's text, without comments."""
        return b" ".join([*map(code, self.bench.files.values()), repr(self.bench.defines).encode()])

    @property
    def has_patterns(self) -> bool:
        return bool(self.pass_ or self.fail)

    def reader(self, bench: Design) -> VerdictReader:
        return LogReader(self.pass_, self.fail, bench, self.must_check and not self.control)

    def bench_for(self, design: Design) -> Design:
        """With its top named. Of several roots, it is one that drives the design."""
        if self.bench.top:
            return self.bench
        roots = hdl.roots(self.bench)
        driving = hdl.driving_roots(self.bench, design) if len(roots) > 1 else []
        return structs.replace(self.bench, top=next(iter([*driving, *roots]), ""))

    def setup(self, design: Design) -> Setup:
        bench = self.bench_for(design)
        never_ends = _FREE_RUNNING_CLOCK.search(self.code) and not _ENDS.search(self.code)
        seconds = min(self.seconds, 1) if never_ends else self.seconds
        simulator = self.simulator or Simulator.ICARUS
        return Setup(
            bench if self.output else with_verdicts_echoed(bench), simulator, self.plusargs, seconds, self.output
        )

    def judge(self, bench: Design, runs: Sequence[Outcome | None], rerun: "Rerun") -> list[Finding]:
        """The verdicts on runs of `bench` on versions of the reference, by what its negative control taught."""
        return [self._settled(finding) for finding in self._read(bench, runs, rerun)]

    def _settled(self, finding: Finding) -> Finding:
        return settled(finding, self.bench, self._lessons[-1] if self._lessons else None)

    @functools.cached_property
    def _lessons(self) -> list[Lesson]:
        return []

    def _read(self, bench: Design, runs: Sequence[Outcome | None], rerun: "Rerun") -> list[Finding]:
        """The explicit readers' findings, with the logs. None stands for a design that did not compile.

        A test that never got as far as its checks has not failed. So wherever something other than the test may have
        ended the simulation, a second run finds out whether the test was still waiting for the design.
        """
        reader = self.reader(bench)
        findings = in_parallel(lambda run: reader.read(run, self.seconds) if run else NOT_COMPILED, runs)
        doubtful = [
            place
            for place, run in enumerate(runs)
            if run and findings[place].verdict == Verdict.PASS and not reached_its_end(run, bench)
        ]
        if doubtful and (instrumented := _with_waits_logged(bench)):
            for place, run in zip(doubtful, rerun(instrumented, doubtful), strict=True):
                if run and run.ok and (line := unfinished_wait(run.out)):
                    findings[place] = still_waiting(line)
        return findings

    def judge_designs(self, setup: Setup, designs: Sequence[Design], runs: Sequence[Run | None]) -> list[Finding]:
        """As `judge`, for whole designs. Unlike mutants, they may drive what is the testbench's to drive."""
        return [self._settled(finding) for finding in self._read_designs(setup, designs, runs)]

    def _read_designs(self, setup: Setup, designs: Sequence[Design], runs: Sequence[Run | None]) -> list[Finding]:
        def rerun(bench: Design, places: Sequence[int]) -> Sequence[Run | None]:
            return _run_in_batches(structs.replace(setup, bench=bench, output=""), [designs[place] for place in places])

        bench = self.bench_for(designs[0])
        findings = self._read(bench, runs, rerun)
        for place, run in enumerate(runs):
            # In a batch, only a pass is worth the elaboration.
            if run and (len(runs) == 1 or findings[place].verdict == Verdict.PASS):
                findings[place] = _driven_stimulus(bench, designs[place], run) or findings[place]
        return [structs.replace(finding, tool=setup.simulator.value) for finding in findings]

    def run(self, design: Design) -> Finding:
        return self._run(design)[0]

    @property
    def identity(self) -> object:
        return super().identity, self.pass_, self.fail, self.plusargs

    def observe(self, design: Design) -> Finding:
        return self._observe(design)[0]

    @contextlib.contextmanager
    def corruptions(self, design: Design, seconds: float) -> Iterator[RunCorrupted | None]:
        """From one build, whose plusargs choose the corruption."""
        setup = self.setup(design)
        for arrays in (True, False):
            switched = corrupted(design, None, arrays)
            with sim.build(setup.bench, switched, self.simulator_for(design)) as built:
                if built.ok:
                    limit = min(setup.seconds, 1 + 5 * seconds)
                    own = structs.replace(setup, simulator=built.simulator, seconds=limit)
                    yield functools.partial(self._run_corruption, own, built, switched, [])
                    return
        yield None

    def _run_corruption(
        self, setup: Setup, built: sim.Build, design: Design, printed: list[str], corruption: Corruption, choice: int
    ) -> Finding:
        """`printed` gathers the output of each run, which tells a later one how long the test is."""
        plusargs = (f"+{MODE}={int(corruption)}", f"+{LATE_STEP}={late_step(printed) + choice}", f"+{FLAG}={choice}")
        (outcome,) = rerun_built(setup, built, [plusargs])
        printed += [outcome.out] if outcome and outcome.ok and corruption < Corruption.LATE else []

        def rerun(bench: Design, places: Sequence[int]) -> Sequence[Run | None]:
            return run_each(structs.replace(setup, bench=bench, plusargs=(*setup.plusargs, *plusargs)), [design])

        return self._read(self.bench_for(design), [outcome], rerun)[0]

    def _run(self, design: Design) -> tuple[Finding, Run | None]:
        finding, run = self._observe(design)
        return self.concluded(design, finding, run.seconds if run else 0), run

    def _observe(self, design: Design) -> tuple[Finding, Run | None]:
        setup = self.setup(design)
        with sim.build(setup.bench, design, self.simulator) as built:
            if not built.ok:
                return compile_error(built), None
            setup = structs.replace(setup, simulator=built.simulator)
            run = run_built(setup, built)
        return self._read_designs(setup, [design], [run])[0], run

    def run_with_feedback(self, design: Design) -> Finding:
        finding, run = self._run(design)
        if not run or finding.cause is not Cause.WRONG_BEHAVIOUR:
            return finding
        seen = self._replay_own_table(design) or self.on(run.simulator).record(design)
        if seen and any(seen.mismatches()):
            finding = with_first_mismatch(finding, seen, design)
        elif seen and (step := step_of_report(finding.feedback, seen, self.bench)) is not None:
            shown = ports_before(seen, step, design)
            finding = structs.replace(finding, feedback=f"{finding.feedback}\n{shown}", waves=around(seen, step))
        if run.stderr:
            printed = excerpt(run.err.splitlines(), 4, 2)
            finding = structs.replace(finding, feedback=f"{finding.feedback}\nThe design printed:\n{printed}")
        return finding

    def record(self, design: Design) -> Waves | None:
        return sim.record(self.bench, design, self.simulator, self.plusargs, self.seconds)

    def record_for_replay(self, design: Design) -> Waves | None:
        table = self._replay_own_table(design)
        return table or sim.record(self.bench, design, self.simulator, self.plusargs, self.seconds, to_replay=True)

    def own_table(self, design: Design) -> Waves | None:
        """The inputs and expected values of a testbench that Gatewright wrote."""
        sources = [source for source in self.bench.sources if not source.path.startswith(RESERVED)]
        if len(sources) != 1 or b"_rows[0]" not in sources[0].data or not (interface := hdl.interface(design)):
            return None
        from .table_testbench import table_of

        return table_of(sources[0].data, interface)

    def _replay_own_table(self, design: Design) -> Waves | None:
        """Such a testbench stops at its first mismatch, but its table has every expected value."""
        table = self.own_table(design)
        seen = sim.replay(design, table, self.simulator, self.seconds) if table else None
        return seen if isinstance(seen, Waves) else None

    def baseline(self, reference: Design) -> Finding:
        return self.baseline_run(reference)[0]

    def baseline_run(self, reference: Design) -> tuple[Finding, Run | None]:
        if reference not in self._baseline_runs:
            # A batch of one takes one launch of the sandbox, and its time limit is in processor time.
            setup = self.setup(reference)
            run = run_each(setup, [reference])[0] if setup.simulator == Simulator.ICARUS else None
            finding, run = (self._read_designs(setup, [reference], [run])[0], run) if run else self._observe(reference)
            if self.control and run:
                finding, lesson = controlled(self, reference, finding, run.seconds)
                self._lessons.extend([lesson] if lesson else [])
            else:
                finding = settled(finding, self.bench, None)
            if not run:
                faults = hdl.errors(hdl.together(setup.bench, reference))
                said = excerpt([str(structs.replace(fault, excerpt="")) for fault in faults]) or finding.feedback
                finding = structs.replace(finding, feedback=f"The testbench does not compile with the design.\n{said}")
            self._baseline_runs[reference] = structs.replace(finding, seconds=run.seconds if run else 1), run
        return self._baseline_runs[reference]

    @functools.cached_property
    def _baseline_runs(self) -> dict[Design, tuple[Finding, Run | None]]:
        return {}

    def setup_after(self, reference: Design) -> Setup:
        """For versions of a reference: its simulator, and a time limit in proportion to the time that it took."""
        setup, (finding, run) = self.setup(reference), self.baseline_run(reference)
        seconds = min(setup.seconds, 1 + 10 * finding.seconds)
        return structs.replace(setup, simulator=run.simulator if run else setup.simulator, seconds=seconds)

    def run_batch(self, setup: Setup, designs: Sequence[Design]) -> list[Finding]:
        return self.judge_designs(setup, designs, _run_in_batches(setup, designs)) if designs else []

    def run_many(self, designs: Sequence[Design], reference: Design) -> list[Finding]:
        from .verilog_mutants import with_preview

        setup = self.setup_after(reference)
        findings = with_preview(self, reference, setup, _run_in_batches, self.run_batch, reference, designs)
        may_fall_back = self.simulator is None and setup.simulator == Simulator.ICARUS
        return [
            self.run(design) if may_fall_back and finding.cause is Cause.COMPILE_ERROR else finding
            for design, finding in zip(designs, findings, strict=True)
        ]

    def run_variants(self, variants: "Variants", numbers: Sequence[int], deadline: float) -> dict[int, Finding]:
        from .verilog_mutants import run_mutants

        return run_mutants(self, variants, numbers, deadline)

    def can_run(self, design: Design, reference: Design) -> bool:
        """Whether it compiles with a design and can end. It need not pass, and may wait for that design for ever."""
        (run,) = run_each(structs.replace(self.setup_after(reference), seconds=1), [design])
        first = self.baseline_run(reference)[1]
        return run is not None and (not run.stopped or (first is not None and not first.stopped))

    def simulator_for(self, design: Design) -> Simulator:
        return self.simulator or sim.simulator_for(self.bench, design)

    def on(self, simulator: Simulator) -> Self:
        return dataclasses.replace(self, simulator=simulator)

    def with_seed(self, seed: int) -> Self | None:
        is_random = any(b"random" in data for data in self.bench.files.values())
        return dataclasses.replace(self, bench=reseeded(self.bench, seed)) if is_random else None

    def coverage(self, design: Design, *, needs_pass: bool, plusargs: Sequence[str] = ()) -> "Measurement | Finding":
        from ..hdl.sva.vacuity import with_vacuity_covers
        from .coverage import measure

        if hdl.syntax_errors(self.bench):
            return unbuilt("The testbench does not compile.", Cause.BENCH_COMPILE_ERROR)
        bench, assertions = with_vacuity_covers(hdl.expand(self.bench), "bench")
        plusargs = (*self.plusargs, *plusargs, "+verilator+seed+1")
        test = dataclasses.replace(self.on(Simulator.VERILATOR), bench=bench, plusargs=plusargs, must_check=False)
        setup = test.setup(design)
        return measure(setup, design, assertions, lambda run: test.judge_designs(setup, [design], [run])[0], needs_pass)


@functools.lru_cache(maxsize=8)
def _with_waits_logged(bench: Design) -> Design | None:
    return with_wait_markers(bench)


def _run_in_batches(setup: Setup, designs: Sequence[Design]) -> list[Run | None]:
    size = max(4, -(-len(designs) // cores()))
    batches = [designs[start : start + size] for start in range(0, len(designs), size)]
    return [run for runs in in_parallel(functools.partial(run_each, setup), batches) for run in runs]


def _driven_stimulus(bench: Design, design: Design, run: Run) -> Finding | None:
    """The finding that the design drives a signal that is the testbench's to drive, if it does."""
    if contested := contested_port(bench, design):
        return contested
    has_switches = any(b"tran" in data for data in design.files.values())  # Icarus warns of all other drivers
    if (has_switches or run.simulator != Simulator.ICARUS) and (driven := hdl.driven_inputs(design)):
        return unbuilt(str(driven[0]))
    interface = hdl.interface(design)
    inputs = {port.name for port in interface.ports if port.direction == hdl.Direction.INPUT} if interface else set()
    for path, name in re.findall(r"(?m)^(.+?):\d+: warning: input port (\S+) is coerced to inout", run.compile_log):
        if path in bench.files and name in inputs:
            return unbuilt(f"The design drives its own input `{name}`.", names=[name])
    return None
