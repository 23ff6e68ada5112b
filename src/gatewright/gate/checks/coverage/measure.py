"""Running one testbench under Verilator, for its coverage."""

import posixpath
import re
from collections import Counter

from msgspec import Struct, structs

from .... import hdl
from ....hdl import Design
from ....hdl.log_patterns import failures_in
from ....pack import Coverage
from ....sim import Simulator, build, stopped_early
from ....testing.findings import Finding, Verdict, failed, faulty
from ....testing.readers import judge
from ....tools import Outcome
from ....tools.excerpt import excerpt
from ...trial import Trial
from ...verification import Assertion, screen, watched
from .points import Point, read_points

# A `unique case` would be asserted on the zeros that Verilator has where other simulators start with X.
_FLAGS = ("--coverage-line", "--coverage-toggle", "--coverage-user", "--coverage-underscore", "--no-assert-case")
_BROKEN = re.compile(r"(?m)^(?:\[\d+\] )?%Error: (.+?):(\d+): Assertion failed.*(?:assertion|'assert') failed")


class Measurement(Struct, frozen=True):
    hits: Counter[Point]
    assertions: list[Assertion]


def measure(check: Coverage, bench: Design, trial: Trial, is_judged: bool) -> Measurement | Finding:
    """`is_judged`: another check reads this testbench's verdict, perhaps with four states, so here it need only end."""
    screened = screen(bench, trial)
    if isinstance(screened, Finding):
        return screened
    # A waiver is a comment. Only a design that no agent can edit keeps its own.
    sealed = trial.sealed(screened, comments=not any(path in trial.candidate for path in trial.design.files))
    if isinstance(sealed, Finding):
        return sealed
    if faults := hdl.parse(screened).errors:
        return faulty(f"The testbench does not compile.\n{trial.describe(faults)}")
    (design, inner), (outer, own) = watched(sealed, "design"), watched(hdl.expand(screened), "bench")
    with build(outer, design, Simulator.VERILATOR, flags=_FLAGS) as built:
        if not built.ok:
            return trial.blame(screened, sealed, built)
        outcome = built.run([*check.plusargs, "+verilator+seed+1"], check.timeout)
        record = built.folder / "coverage.dat"
        text = record.read_bytes().decode("latin-1") if record.exists() else None
    if fault := _fault(check, outcome, is_judged, [*outer.files, *design.files]):
        return fault
    if text is None:
        return faulty("Verilator wrote no coverage data.")
    hits = read_points(text)
    # Only those of the design's assertions that are in use, as one in a generate branch may not be.
    present = {point.name for point in hits}
    return Measurement(hits, [*(each for each in inner if each.label in present or each.constant), *own])


def _fault(check: Coverage, outcome: Outcome, is_judged: bool, paths: list[str]) -> Finding | None:
    if early := stopped_early(outcome, check.timeout):
        hint = " The testbench must call $finish." if outcome.stopped else ""
        return structs.replace(failed(early + hint), timed_out=outcome.stopped is not None)
    if broken := _BROKEN.search(outcome.out):
        path = next((each for each in paths if posixpath.basename(each) == broken[1]), broken[1])
        return failed(f"{path}:{broken[2]}: this assertion fails.")
    if is_judged and outcome.ok:
        return None
    # With no testbench given, `judge` does not ask that it has a way to fail, which mere stimulus has not.
    finding = judge(outcome, check.pass_, check.fail, check.timeout)
    counted = [] if check.pass_ or check.fail else [line for line in outcome.out.splitlines() if failures_in(line)]
    if finding.verdict == Verdict.FAIL or counted:
        return failed(f"The testbench fails under Verilator.\n{finding.feedback or excerpt(counted)}")
    return None if finding.verdict == Verdict.PASS else finding
