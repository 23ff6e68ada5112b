"""The report on a run: its checks, its diff, the first mismatch, and progress by attempt."""

import itertools
from collections.abc import Iterator, Sequence

from ..gate import Evidence, Finding, Verdict
from ..trace import Attempt, Decision, Status, Trace
from . import text
from .account import account_blocks
from .charts import Chart, Series, chart
from .page import Block, Case, Page, Section, Text, TextTable, listings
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
    if result and result.change:
        sections.append(Section("What the change does", list(account_blocks(result.change))))
    failing = (
        (attempt, finding) for attempt in (best, *attempts) for _, finding in _findings(attempt) if finding.waves
    )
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
    details: list[Block] = (
        [f"The first {left_out} attempts are left out. `gatewright show` has them."] if left_out else []
    )
    sections.append(Section("Attempts", details + [_attempt(trace, attempt) for attempt in attempts[left_out:]]))
    outcome = (
        "pass" if status == Status.ACCEPTED else "error" if status in ("error", "unconfirmed") or not result else "fail"
    )
    cases = [
        Case("run", trace.setup.harness, outcome, result.reason if result else status, result.seconds if result else 0)
    ]
    cases += [
        Case(
            group,
            check.name,
            "skipped" if check.skipped else "error" if check.verdict == Verdict.UNKNOWN else check.verdict,
            check.feedback,
            check.seconds,
        )
        for group, check in _findings(best)
    ]
    return Page(
        title=f"{trace.pack.evaluator.top or trace.setup.harness}: run {trace.run}",
        verdict=status.capitalize(),
        tone=outcome,
        facts=[("Harness", trace.setup.harness), *(text.facts(result) if result else ())],
        notes=[note for note in (result.reason, *result.notes) if note] if result else [],
        sections=sections,
        cases=cases,
    )


def _findings(attempt: Attempt) -> list[tuple[str, Finding]]:
    groups = (("visible", attempt.evidence), ("hidden", attempt.hidden or Evidence(Verdict.PASS)))
    return [(group, check) for group, evidence in groups for check in evidence.checks]


def _checks(attempt: Attempt) -> TextTable:
    rows = [
        (
            check.name,
            group,
            check.outcome,
            text.metrics(check),
            check.feedback.partition("\n")[0],
            f"{check.seconds:.2f} s",
        )
        for group, check in _findings(attempt)
    ]
    return TextTable(("Check", "Kind", "Verdict", "Metrics", "Detail", "Time"), rows)


def _attempt(trace: Trace, attempt: Attempt) -> Section:
    cost = f"{text.tokens(attempt.usage)}, {attempt.seconds:.1f} s"
    about = f"{attempt.commit[:7]}, by {attempt.agent or 'no agent'}, {cost}. {attempt.reason}"
    diff = trace.diff(attempt, trace.attempts[attempt.parent])
    feedback = "\n".join(
        evidence.feedback for evidence in (attempt.evidence, attempt.hidden) if evidence and evidence.feedback
    )
    texts = (Text(diff, is_diff=True), Text(feedback))
    blocks: list[Block] = [about, _checks(attempt), *(block for block in texts if block.text)]
    return Section(
        f"{attempt.number}. {attempt.decision}: {attempt.summary}", blocks, folded=True, tone=attempt.decision
    )


def _by_decision(attempts: Sequence[Attempt], points: Sequence[tuple[float | None, float | None]]) -> list[Series]:
    known = [
        (attempt.decision, (x, y))
        for attempt, (x, y) in zip(attempts, points, strict=True)
        if x is not None and y is not None
    ]
    return [Series(name, "dots", [point for decision, point in known if decision == name], name) for name in Decision]


def _charts(trace: Trace) -> Iterator[Chart]:
    attempts = trace.attempts
    scores = [round(100 * attempt.evidence.score / (len(attempt.evidence.checks) or 1), 1) for attempt in attempts]
    best = Series("best so far", "steps", list(enumerate(itertools.accumulate(scores, max))))
    yield chart(
        "Convergence", "attempt", "nearness to passing, %", [best, *_by_decision(attempts, list(enumerate(scores)))]
    )
    if any(attempt.usage.total for attempt in attempts):
        layers = {
            "output": [attempt.usage.total for attempt in attempts],
            "fresh": [attempt.usage.input for attempt in attempts],
            "cached": [attempt.usage.cached for attempt in attempts],
        }
        yield chart(
            "Tokens",
            "attempt",
            "tokens",
            [Series(name, "bars", list(enumerate(totals)), name) for name, totals in layers.items()],
        )
    measured = dict.fromkeys(
        f"{check.name}.{name}" for attempt in attempts for check in attempt.evidence.checks for name in check.metrics
    )
    objectives = [objective.metric for objective in trace.pack.acceptance.objectives]
    for metric in dict.fromkeys([*objectives, *(name for name in measured if name.endswith(".line"))]):
        points = [(attempt.number, attempt.evidence.metric(metric)) for attempt in attempts]
        yield chart(metric, "attempt", metric, _by_decision(attempts, points), from_zero=False)
    for area in (name for name in measured if name.endswith(".area")):
        if speed := next((name for name in (area[:-4] + "delay", area[:-4] + "depth") if name in measured), None):
            pairs = [(attempt.evidence.metric(speed), attempt.evidence.metric(area)) for attempt in attempts]
            yield chart(
                f"Area against {speed.rpartition('.')[2]}", speed, area, _by_decision(attempts, pairs), from_zero=False
            )
