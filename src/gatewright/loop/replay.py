"""Evaluating attempts again, from git alone."""

from collections.abc import Iterator

from msgspec import Struct

from ..gate import Evidence, Verdict
from ..trace import Attempt, Trace
from .gates import gate_of


class Replayed(Struct, frozen=True):
    attempt: int
    matches: bool
    differences: tuple[str, ...] = ()


def replay_attempt(trace: Trace, attempt: Attempt) -> Replayed:
    """Run, with no cache, the checks that the attempt's note records, and compare verdicts and metrics."""
    disclosed = [attempt.disclosed for attempt in trace.attempts if attempt.disclosed is not None][
        : attempt.disclosures
    ]
    gate, candidate = gate_of(trace, disclosed, attempt.held_to, cached=False), trace.candidate(attempt)
    differences: list[str] = []
    if attempt.evidence.checks:  # otherwise the review rejected it before any check ran
        ran = [check.name for check in attempt.evidence.checks if not check.skipped]
        differences += _differences(attempt.evidence, gate.evaluate(candidate, explain=False, expensive=ran))
    if attempt.hidden:
        differences += _differences(attempt.hidden, gate.confirm(candidate, explain=False) or Evidence(Verdict.UNKNOWN))
    return Replayed(attempt.number, not differences, tuple(differences))


def _differences(then: Evidence, now: Evidence) -> Iterator[str]:
    if then.verdict != now.verdict:
        yield f"the verdict was {then.verdict}, and is now {now.verdict}"
    found = {check.name: check for check in now.checks}
    for old in (check for check in then.checks if not check.skipped):
        new = found.get(old.name)
        if new is None or new.verdict != old.verdict:
            yield f"{old.name} was {old.verdict}, and is now {new.verdict if new else 'not run'}"
        else:
            changed = (name for name, value in old.metrics.items() if new.metrics.get(name) != value)
            yield from (
                f"{old.name}.{name} was {old.metrics[name]}, and is now {new.metrics.get(name)}" for name in changed
            )
