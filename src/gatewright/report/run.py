"""A run's report."""

import itertools
from collections.abc import Iterator, Sequence

from ..gate import Evidence, Finding, Verdict
from ..trace import Attempt, Decision, Status, Trace
from . import text
from .charts import Chart, Series, chart
from .page import Block, Case, Page, Section, Table, Text, listings
from .waveform import waveform

_MAX_DETAILED = 100


def run_page(trace: Trace) -> Page:
    result, attempts = trace.result, trace.attempts
    best = trace.attempt(result.attempt if result else len(attempts) - 1)
    status = result.status.value if result else "not finished"
    sections = [Section("What it rests on", [_checks(best)])]
    if diff := trace.diff(best):
        sections.append(
            Section("The change" if status == Status.ACCEPTED else "The best attempt", [Text(diff, is_diff=True)])
        )
    failing = ((each, finding) for each in (best, *attempts) for _, finding in _findings(each) if finding.waves)
    for attempt, finding in itertools.islice(failing, 1):
        assert finding.waves
        title = f"First mismatch: {finding.name}, " + (
            f"attempt {attempt.number}" if attempt.number else "the starting files"
        )
        sections.append(Section(title, [waveform(finding.waves), Text(finding.feedback)]))
    sections.append(Section("Progress", list(_charts(trace))))
    files = trace.pack.public().files | trace.candidate(best)
    if marked := listings((mark for _, finding in _findings(best) for mark in finding.marks), files):
        sections.append(Section("On the source", marked))
    left_out = max(0, len(attempts) - _MAX_DETAILED)
    details: list[Block] = [f"The first {left_out} attempts are left out. `gatewright show` has each."] * bool(left_out)
    sections.append(Section("Attempts", details + [_attempt(trace, each) for each in attempts[left_out:]]))
    outcome = (
        "pass" if status == Status.ACCEPTED else "error" if status in ("error", "unconfirmed") or not result else "fail"
    )
    cases = [
        Case("run", trace.setup.harness, outcome, result.reason if result else status, result.seconds if result else 0)
    ]
    cases += [
        Case(
            group,
            each.name,
            "skipped" if each.skipped else "error" if each.verdict == Verdict.UNKNOWN else each.verdict,
            each.feedback,
            each.seconds,
        )
        for group, each in _findings(best)
    ]
    return Page(
        title=f"{trace.pack.evaluator.top or trace.setup.harness}: run {trace.run}",
        verdict=status.capitalize(),
        tone=outcome,
        facts=[("Harness", trace.setup.harness), *(text.facts(result) if result else ())],
        notes=[each for each in (result.reason, *result.notes) if each] if result else [],
        sections=sections,
        cases=cases,
    )


def _findings(attempt: Attempt) -> list[tuple[str, Finding]]:
    groups = (("visible", attempt.evidence), ("hidden", attempt.hidden or Evidence(Verdict.PASS)))
    return [(group, each) for group, evidence in groups for each in evidence.checks]


def _checks(attempt: Attempt) -> Table:
    rows = [
        (
            each.name,
            group,
            each.outcome,
            text.metrics(each),
            each.feedback.partition("\n")[0],
            f"{each.seconds:.2f} s",
        )
        for group, each in _findings(attempt)
    ]
    return Table(("Check", "Kind", "Verdict", "Metrics", "Detail", "Time"), rows)


def _attempt(trace: Trace, attempt: Attempt) -> Section:
    cost = f"{text.tokens(attempt.usage)}, {attempt.seconds:.1f} s"
    about = f"{attempt.commit[:7]}, by {attempt.agent or 'no agent'}, {cost}. {attempt.reason}"
    diff = trace.diff(attempt, trace.attempts[attempt.parent])
    feedback = "\n".join(each.feedback for each in (attempt.evidence, attempt.hidden) if each and each.feedback)
    blocks: list[Block] = [
        about,
        _checks(attempt),
        *[Text(diff, is_diff=True)] * bool(diff),
        *[Text(feedback)] * bool(feedback),
    ]
    return Section(
        f"{attempt.number}. {attempt.decision}: {attempt.summary}", blocks, folded=True, tone=attempt.decision
    )


def _by_decision(attempts: Sequence[Attempt], points: Sequence[tuple[float | None, float | None]]) -> list[Series]:
    known = [
        (each.decision, (x, y))
        for each, (x, y) in zip(attempts, points, strict=True)
        if x is not None and y is not None
    ]
    return [Series(name, "dots", [point for decision, point in known if decision == name], name) for name in Decision]


def _charts(trace: Trace) -> Iterator[Chart]:
    attempts = trace.attempts
    scores = [round(100 * each.evidence.score / (len(each.evidence.checks) or 1), 1) for each in attempts]
    best = Series("best so far", "steps", list(enumerate(itertools.accumulate(scores, max))))
    yield chart(
        "Convergence", "attempt", "nearness to passing, %", [best, *_by_decision(attempts, list(enumerate(scores)))]
    )
    if any(each.usage.total for each in attempts):
        layers = {
            "output": [each.usage.total for each in attempts],
            "fresh": [each.usage.input for each in attempts],
            "cached": [each.usage.cached for each in attempts],
        }
        yield chart(
            "Tokens",
            "attempt",
            "tokens",
            [Series(name, "bars", list(enumerate(each)), name) for name, each in layers.items()],
        )
    measured = dict.fromkeys(
        f"{each.name}.{name}" for attempt in attempts for each in attempt.evidence.checks for name in each.metrics
    )
    objectives = [each.metric for each in trace.pack.acceptance.objectives]
    for metric in dict.fromkeys([*objectives, *(each for each in measured if each.endswith(".line"))]):
        points = [(each.number, each.evidence.metric(metric)) for each in attempts]
        yield chart(metric, "attempt", metric, _by_decision(attempts, points), from_zero=False)
    for area in (each for each in measured if each.endswith(".area")):
        if speed := next((each for each in (area[:-4] + "delay", area[:-4] + "depth") if each in measured), None):
            pairs = [(each.evidence.metric(speed), each.evidence.metric(area)) for each in attempts]
            yield chart(
                f"Area against {speed.rpartition('.')[2]}", speed, area, _by_decision(attempts, pairs), from_zero=False
            )
