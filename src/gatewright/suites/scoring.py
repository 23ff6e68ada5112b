"""Scores a recorded answer with its task's checks."""

import re
from collections.abc import Iterable

from msgspec import structs

from ..gate import Evidence, Finding, Gate, Verdict
from .answers import candidate
from .records import Row, scored
from .task import Task
from .testbench_task import stopping_at_first_mismatch

_DETAIL = 600
_PRINTS = re.compile(rb"\$f?(display|write|strobe|monitor|info)")


class Scorer:
    def __init__(self, task: Task, hidden: bool) -> None:
        pack = stopping_at_first_mismatch(task).pack()
        # The campaign's own store already keeps each result.
        self._gate, self._start = Gate(pack, cached=False), pack.start
        self._hidden, self._weak = hidden, task.weak

    def __call__(self, answer: dict[str, bytes]) -> Row:
        files = candidate(self._start, answer)
        row = visible(self._gate.evaluate(files, explain=False))
        # What a design prints is dropped. Where nothing else is checked either, that must not turn a forgery to a pass.
        suspect = self._weak and any(map(_PRINTS.search, answer.values()))
        if row.verdict != Verdict.PASS or not (self._hidden or suspect):
            return row
        hidden = self._gate.confirm(files, explain=False)
        if suspect and hidden and hidden.verdict == Verdict.FAIL:
            reason = (
                "It prints a report of its own, the testbench checks too little, and it differs from the reference."
            )
            return structs.replace(row, verdict=Verdict.FAIL, detail=reason)
        return confirmed(row, hidden) if self._hidden else row


def visible(evidence: Evidence) -> Row:
    checks = evidence.checks
    return structs.replace(
        scored(evidence.verdict, "" if evidence.verdict == Verdict.PASS else evidence.feedback[:_DETAIL]),
        unbuilt=evidence.unbuilt,
        coverage=_coverage(checks),
        seeds=tuple(dict.fromkeys(seed for check in checks for seed in check.seeds)),
    )


def confirmed(row: Row, hidden: Evidence | None) -> Row:
    """The row with the hidden verdict beside its own. A loose specification admits more than one right design."""
    if hidden is None:
        return row
    lead = "It differs from the reference. " if hidden.verdict == Verdict.FAIL else ""
    return structs.replace(row, hidden=hidden.verdict, detail=(lead + hidden.feedback)[:_DETAIL])


def _coverage(checks: Iterable[Finding]) -> float | None:
    return next(
        (check.metrics[name] for check in checks for name in ("overall", "line") if name in check.metrics), None
    )
