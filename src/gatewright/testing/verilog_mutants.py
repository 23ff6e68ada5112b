"""Fast ways to run a Verilog testbench on many mutants: bit-parallel lanes, one build with selectors, early stops."""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from msgspec import structs

from .. import hdl
from ..hdl import RESERVED, Design, Direction, Source, escaped
from ..hdl.edits import apply
from ..hdl.log_patterns import failures_in
from ..netlist.variants import Choice, Variants
from ..sim import Simulator, Waves
from ..sim.batch import Run, Setup
from ..sim.recording import MAX_RECORDED_STEPS
from ..tools import Outcome, OutOfTimeError, cores, time_limit
from .exposure import unchanged
from .findings import Finding, Verdict, failed, passed
from .readers import VerdictReader
from .selector_runs import under_testbench

Rerun = Callable[[Design, Sequence[int]], Sequence[Outcome | None]]
"""Runs another testbench on some of the designs that were just run, given by their places."""

_Item = TypeVar("_Item")
_ENDED_AT = re.compile(r"\$(?:finish|stop) called at (\d+) \((\d+\w?s)\)")
_LONG_SECONDS = 0.1
_PREVIEW, _OVERDUE, _PATIENCE = 0.02, 4, 50
"""As multiples of the simulated time that the reference took."""
_RUNS_BETWEEN_DEADLINE_CHECKS = 96
_KILLED, _SURVIVED = failed("An output differs."), passed()


class _Testbench(Protocol):
    """What these fast paths need of a `VerilogTestbench`."""

    @property
    def code(self) -> bytes: ...
    @property
    def seconds(self) -> float: ...
    @property
    def has_patterns(self) -> bool: ...
    def bench_for(self, design: Design) -> Design: ...
    def reader(self, bench: Design) -> VerdictReader: ...
    def judge(self, bench: Design, runs: Sequence[Outcome | None], rerun: Rerun) -> list[Finding]: ...
    def baseline_run(self, reference: Design) -> tuple[Finding, Run | None]: ...
    def setup_after(self, reference: Design) -> Setup: ...
    def run_batch(self, setup: Setup, designs: Sequence[Design]) -> list[Finding]: ...
    def record(self, design: Design) -> Waves | None: ...
    def own_table(self, design: Design) -> Waves | None: ...


def run_mutants(test: _Testbench, variants: Variants, numbers: Sequence[int], deadline: float) -> dict[int, Finding]:
    reference = variants.design
    setup, bench = test.setup_after(reference), test.bench_for(reference)
    # A mutant that leaves the testbench waiting is stopped by simulated time, far sooner than by the clock.
    timed = _with_timer(test, reference, _PATIENCE, "$fatal") or setup
    simulate = functools.partial(under_testbench, variants, timed=_with_timer(test, reference, _OVERDUE, "$finish"))

    def judged(chosen: Setup, choices: Sequence[Choice]) -> list[Finding]:
        def rerun(instrumented: Design, places: Sequence[int]) -> list[Outcome | None]:
            return simulate(structs.replace(setup, bench=instrumented, output=""), [choices[place] for place in places])

        return test.judge(bench, simulate(chosen, choices), rerun)

    findings: dict[int, Finding] = {}
    if setup.simulator == Simulator.ICARUS:
        # This needs a netlist, which may take far longer to build than the mutants take to simulate.
        with contextlib.suppress(OutOfTimeError), time_limit(min(test.seconds, deadline - time.monotonic())):
            findings = _without_simulation(test, variants, numbers)
    rest = [number for number in numbers if number not in findings]
    most = _RUNS_BETWEEN_DEADLINE_CHECKS * cores() * (10 if setup.simulator == Simulator.VERILATOR else 1)
    while rest and (left := deadline - time.monotonic()) > 0:
        size = max(cores(), int(min(most, left * cores() / test.baseline_run(reference)[0].seconds)))
        batch, rest = rest[:size], rest[size:]
        choices: list[Choice] = [(), *((number,) for number in batch)]
        control, *found = with_preview(test, reference, timed, simulate, judged, (), choices)
        if control.verdict != Verdict.PASS:  # the testbench notices the selector or the timer, so it must see neither
            found = test.run_batch(setup, [apply(reference, [variants.edits[number]]) for number in batch])
        findings.update(zip(batch, found, strict=True))
    return findings


def with_preview(
    test: _Testbench,
    reference: Design,
    setup: Setup,
    simulate: Callable[[Setup, Sequence[_Item]], Sequence[Outcome | None]],
    judged: Callable[[Setup, Sequence[_Item]], list[Finding]],
    control: _Item,
    items: Sequence[_Item],
) -> list[Finding]:
    """`judged`, but a long testbench that counts its errors in a `final` block is first run for a short time.

    `control` is the item that stands for the reference, which must pass the short run too.
    """
    findings: dict[int, Finding] = {}
    is_worthwhile = re.search(rb"\bfinal\b", test.code) and test.baseline_run(reference)[0].seconds > _LONG_SECONDS
    if is_worthwhile and (short := _with_timer(test, reference, _PREVIEW, "$finish")):
        reader = test.reader(test.bench_for(reference))
        first, *runs = simulate(short, [control, *items])
        if first and reader.read(first, test.seconds).verdict == Verdict.PASS:
            for place, run in enumerate(runs):
                counted_errors = run and any(map(failures_in, run.out.splitlines()))
                if run and counted_errors and (finding := reader.read(run, test.seconds)).verdict != Verdict.PASS:
                    findings[place] = structs.replace(finding, log=None)
    rest = [place for place in range(len(items)) if place not in findings]
    findings.update(zip(rest, judged(setup, [items[place] for place in rest]), strict=True))
    return [findings[place] for place in range(len(items))]


def in_lanes(variants: Variants, waves: Waves, numbers: Sequence[int]) -> dict[int, Finding]:
    """The verdicts that bit-parallel simulation settles. None if the netlist finds the reference itself wrong."""
    if not variants.in_lanes((), waves.clocks):
        return {}
    modelled = [number for number in numbers if variants.in_lanes((number,), waves.clocks)]
    original, *steps = variants.first_mismatches(waves, [(), *((number,) for number in modelled)])
    if original is not None:
        return {}
    killed = {number: _KILLED for number, step in zip(modelled, steps, strict=True) if step is not None}
    return killed if _has_assertions(variants.design) else dict.fromkeys(modelled, _SURVIVED) | killed


def _without_simulation(test: _Testbench, variants: Variants, numbers: Sequence[int]) -> dict[int, Finding]:
    """The verdicts that follow from the testbench's own table, or from outputs that a mutant leaves as they are."""
    design = variants.design
    interface, bench = hdl.interface(design), test.bench_for(design)
    if interface is None:
        return {}
    if not test.has_patterns and (table := test.own_table(design)):
        return in_lanes(variants, table, numbers)
    places = hdl.placements(bench, design)
    has_inout = any(port.direction == Direction.INOUT for port in interface.ports)
    if len(places) != 1 or has_inout or _has_assertions(design):
        return {}
    # Only a testbench that sees nothing but the ports is sure to miss what does not reach them.
    inside = "|".join(map(re.escape, [re.sub(r".*\.|\[.*", "", places[0].path), *hdl.names(design).modules]))
    if re.search(rf"\bbind\b|\b(?:{inside})\s*(?:\[[^]]*\]\s*)?\.".encode(), test.code):
        return {}
    seen = test.record(design)
    if seen is None or len(seen) >= MAX_RECORDED_STEPS:
        return {}
    return dict.fromkeys(unchanged(variants, seen, numbers), _SURVIVED)


def _with_timer(test: _Testbench, reference: Design, multiple: float, task: str) -> Setup | None:
    """With a timer that calls a system task after a multiple of the simulated time that the reference took."""
    setup, run = test.setup_after(reference), test.baseline_run(reference)[1]
    ended = _ENDED_AT.search(run.out) if run else None
    if not ended or setup.bench.parameters:
        return None
    top, timer = escaped(setup.bench.top), f"{RESERVED}timer"
    ticks, unit = int(multiple * int(ended[1])) + 1, ended[2]
    text = f"`timescale {unit}/{unit}\nmodule {timer}; {top} {top}(); initial #(64'd{ticks}) {task}; endmodule\n"
    sources = (*setup.bench.sources, Source(f"{timer}.sv", text.encode()))
    return structs.replace(setup, bench=structs.replace(setup.bench, sources=sources, top=timer))


def _has_assertions(design: Design) -> bool:
    """Whether a design can fail a test with no wrong output."""
    return any(re.search(rb"\$(error|fatal)\b|\bassert\b", data) for data in design.files.values())
