"""Running a Verilog testbench under Verilator, for line, branch, toggle and assertion coverage."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from ..hdl import Design
from ..hdl.sva.vacuity import Assertion, with_vacuity_covers
from ..sim import Simulator, build
from ..sim.batch import Run, Setup, run_built
from .coverage_points import Point, read_points
from .findings import Cause, Finding, Verdict, failed, faulty
from .readers import compile_error, cut_short

# A `unique case` would be asserted on the zeros that Verilator has where other simulators start with X.
_FLAGS = ("--coverage-line", "--coverage-toggle", "--coverage-user", "--coverage-underscore", "--no-assert-case")
_BROKEN = re.compile(r"(?m)^(?:\[\d+\] )?%Error: (.+?):(\d+): Assertion failed.*(?:assertion|'assert') failed")


class Measurement(Struct, frozen=True):
    hits: Counter[Point]
    assertions: list[Assertion]


def measure(
    setup: Setup, design: Design, own: Sequence[Assertion], judge: Callable[[Run], Finding], needs_pass: bool
) -> Measurement | Finding:
    """`own` are the testbench's assertions, and `judge` gives its verdict on a run."""
    instrumented, inner = with_vacuity_covers(design, "design")
    with build(setup.bench, instrumented, Simulator.VERILATOR, flags=_FLAGS) as built:
        if not built.ok:
            return compile_error(built)
        run = run_built(setup, built)
        database = built.folder / "coverage.dat"
        text = database.read_bytes().decode("latin-1") if database.exists() else None
    if early := cut_short(run, setup.seconds):
        hint = " The testbench must call $finish." if run.stopped else ""
        return structs.replace(early, feedback=early.feedback + hint)
    if broken := _BROKEN.search(run.out):
        paths = (path for path in (*setup.bench.files, *design.files) if posixpath.basename(path) == broken[1])
        return failed(f"{next(paths, broken[1])}:{broken[2]}: this assertion fails.")
    if needs_pass or not run.ok:
        finding = judge(run)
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
