"""Running a Verilog testbench under Verilator, for line, branch, toggle and assertion coverage."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design
from ..hdl.sva.vacuity import Assertion, with_vacuity_covers
from ..sim import Simulator, build
from ..sim.batch import run_built
from .coverage_points import Point, read_points
from .findings import Cause, Finding, Verdict, failed, faulty, unbuilt
from .readers import LogReader, VerdictReader, cut_short
from .verilog import VerilogTestbench, compile_error

# A `unique case` would be asserted on the zeros that Verilator has where other simulators start with X.
_FLAGS = ("--coverage-line", "--coverage-toggle", "--coverage-user", "--coverage-underscore", "--no-assert-case")
_BROKEN = re.compile(r"(?m)^(?:\[\d+\] )?%Error: (.+?):(\d+): Assertion failed.*(?:assertion|'assert') failed")


class Measurement(Struct, frozen=True):
    hits: Counter[Point]
    assertions: list[Assertion]


class _Stimulus(VerilogTestbench):
    """For coverage, a testbench need have no way to fail."""

    def reader(self, bench: Design) -> VerdictReader:
        return LogReader(self.pass_, self.fail, bench, must_check=False)


def measure(test: VerilogTestbench, design: Design, needs_pass: bool, plusargs: Sequence[str]) -> Measurement | Finding:
    if hdl.syntax_errors(test.bench):
        return unbuilt("The testbench does not compile.", Cause.BENCH_COMPILE_ERROR)
    instrumented, inner = with_vacuity_covers(design, "design")
    bench, own = with_vacuity_covers(hdl.expand(test.bench), "bench")
    stimulus = _Stimulus(
        bench=bench,
        simulator=Simulator.VERILATOR,
        seconds=test.seconds,
        pass_=test.pass_,
        fail=test.fail,
        plusargs=(*test.plusargs, *plusargs, "+verilator+seed+1"),
    )
    setup = stimulus.setup(design)
    with build(setup.bench, instrumented, Simulator.VERILATOR, flags=_FLAGS) as built:
        if not built.ok:
            return compile_error(built)
        run = run_built(setup, built)
        database = built.folder / "coverage.dat"
        text = database.read_bytes().decode("latin-1") if database.exists() else None
    if early := cut_short(run, test.seconds):
        hint = " The testbench must call $finish." if run.stopped else ""
        return structs.replace(early, feedback=early.feedback + hint)
    if broken := _BROKEN.search(run.out):
        paths = (path for path in (*bench.files, *design.files) if posixpath.basename(path) == broken[1])
        return failed(f"{next(paths, broken[1])}:{broken[2]}: this assertion fails.")
    if needs_pass or not run.ok:
        (finding,) = stimulus.judge_designs(setup, [design], [run])
        if finding.cause is Cause.WRONG_BEHAVIOUR:
            return failed(f"The testbench fails under Verilator.\n{finding.feedback}")
        if finding.verdict != Verdict.PASS:
            return finding
    if text is None:
        return faulty("Verilator wrote no coverage data.")
    hits = read_points(text)
    # Only those of the design's assertions that are in use, as one in a generate branch may not be.
    present = {point.name for point in hits}
    in_use = [assertion for assertion in inner if assertion.label in present or assertion.constant]
    return Measurement(hits, [*in_use, *own])
