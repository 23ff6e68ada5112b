"""`coverage`: how much of the design its tests exercise, as Verilator counts it."""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence

from .... import hdl
from ....hdl import RESERVED
from ....hdl.sva.vacuity import Assertion
from ....pack import Coverage, Pack, Simulate, key, predicate
from ....testing import Test
from ....testing.coverage_points import Hits, Point, lcov, line_hits, percent
from ....testing.findings import Finding, Mark, Verdict, faulty
from ...tests import tests_of, visible_tests
from ...trial import Trial
from .gaps import Gap, Sort, describe, gaps_in

_DEFAULT_LINE = 90


def run(check: Coverage, trial: Trial) -> Finding:
    tests = _tests(check, trial)
    if isinstance(tests, Finding):
        return tests
    # A waiver is a comment. Only a design that no agent can edit keeps its own.
    keeps_waivers = not any(path in trial.candidate for path in trial.design.files)
    measured = []
    for test in tests:
        sealed = trial.sealed(test.bench, comments=keeps_waivers)
        if isinstance(sealed, Finding):
            return sealed
        found = test.coverage(sealed, needs_pass=bool(check.files), plusargs=check.plusargs)
        if isinstance(found, Finding):
            return trial.attribute(test, sealed, found)
        if found:
            measured.append(found)
    if not measured:
        return faulty("There is no testbench to measure. List its files after `coverage:`, or add a `simulate` check.")
    hits: Counter[Point] = Counter()
    for measurement in measured:
        hits.update(measurement.hits)
    return _report(check, trial, hits, [assertion for measurement in measured for assertion in measurement.assertions])


def _tests(check: Coverage, trial: Trial) -> list[Test] | Finding:
    """Its own testbench, or else the visible tests that Gatewright builds itself."""
    if check.files:
        own = Simulate(files=check.files, top=check.top, pass_=check.pass_, fail=check.fail, timeout=check.timeout)
        return tests_of(own, trial)
    visible = visible_tests(trial, most_cost=0)
    if isinstance(visible, Finding):
        return visible
    return [dataclasses.replace(test, seconds=max(check.timeout, test.seconds)) for _, test in visible]


def _report(check: Coverage, trial: Trial, hits: Hits, assertions: Sequence[Assertion]) -> Finding:
    design = trial.design
    unused = set(hdl.roots(design)) - {design.top}  # such as a model that only the testbench instantiates
    own = {point: count for point, count in hits.items() if point.path in design.files and point.module not in unused}
    covers = {point: count for point, count in hits.items() if point.kind == "user" and RESERVED not in point.name}
    # Easy ones of an agent's own must not thin out those that it was given.
    covers = {point: count for point, count in covers.items() if point.path not in trial.candidate} or covers
    reached = {(point.path, point.name) for point, count in hits.items() if count}
    idle = [
        assertion
        for assertion in dict.fromkeys(assertions)
        if assertion.constant or (assertion.path, assertion.label) not in reached
    ]
    figures = {
        "line": percent(line_hits(own).values()),
        "branch": percent(count for point, count in own.items() if point.is_branch),
        "toggle": percent(count for point, count in own.items() if point.kind == "toggle"),
    }
    if not (present := [value for value in figures.values() if value is not None]):
        return faulty(f"The testbench does not instantiate `{design.top}`, so there is nothing to measure.")
    metrics = {name: 100 if value is None else value for name, value in figures.items()}
    metrics["overall"] = math.floor(round(100 * sum(present) / len(present), 6)) / 100
    optional = {
        "cover": percent(covers.values()),
        "assertions": percent(assertion not in idle for assertion in set(assertions)),
    }
    metrics |= {name: value for name, value in optional.items() if value is not None}

    least = _least(check, trial.pack)
    short = [name for name, value in least.items() if metrics.get(name, 0) < value]
    is_lenient = "assertions" in (*least, *_named(check, trial.pack))
    # What a header holds stands in the file that includes it.
    written = [
        assertion for assertion in idle if assertion.path in trial.candidate or any(map(hdl.is_header, trial.candidate))
    ]
    vacuous = bool(written) and not is_lenient and trial.pack.edits_testbench
    lines = [", ".join(f"{name} {value:g}%" for name, value in metrics.items()) + "."]
    lines += [
        f"`{name}` must reach {least[name]:g}%{'' if name in metrics else ', and there is none yet'}." for name in short
    ]
    gaps = gaps_in(own, covers) + [
        Gap(Sort.VACUOUS, Mark(assertion.path, assertion.line, _vacuity(assertion))) for assertion in idle
    ]
    return Finding(
        verdict=Verdict.FAIL if short or vacuous else Verdict.PASS,
        metrics=metrics,
        feedback="\n".join([*lines, *describe(gaps, trial)]),
        score=min((min(1, metrics.get(name, 0) / value) for name, value in least.items() if value), default=1),
        unbuilt=vacuous,
        marks=tuple(gap.mark for gap in gaps[:500]),
        artifacts={f"{check.name}.lcov": lcov(own)},
        tool="verilator",
    )


def _vacuity(assertion: Assertion) -> str:
    return f"vacuous assertion: {'it claims nothing of any signal' if assertion.constant else 'it is never triggered'}"


def _named(check: Coverage, pack: Pack) -> list[str]:
    """This check's metrics that the predicate or an objective names."""
    objectives = (tuple(key(objective.metric).split(".", 1)) for objective in pack.acceptance.objectives)
    uses = (*predicate(pack.acceptance.predicate).uses, *objectives)
    return [metric for name, metric in uses if name == key(check.name) and metric]


def _least(check: Coverage, pack: Pack) -> dict[str, float]:
    """A testbench that an agent writes has a target even if the harness sets none, or doing nothing would pass."""
    given = {name: value for name in check.metrics if (value := getattr(check, name)) is not None}
    return given if given or _named(check, pack) or not pack.edits_testbench else {"line": _DEFAULT_LINE}
