"""A run as training data, in JSON Lines. No row holds a private file, a hidden check's text, or a key."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from ..gate import Evidence
from ..tools import redact_for_publishing
from ..trace import Attempt, Decision, Trace

Row = dict[str, Any]


def _files(trace: Trace, attempt: Attempt) -> dict[str, str]:
    return {path: data.decode(errors="replace") for path, data in trace.candidate(attempt).items()}


def _evidence(evidence: Evidence) -> Row:
    checks = [{"name": check.name, "verdict": check.verdict, "metrics": check.metrics} for check in evidence.checks]
    return {"verdict": evidence.verdict, "checks": checks, "feedback": evidence.feedback}


def _state(trace: Trace, attempt: Attempt) -> Row:
    return {"goal": trace.pack.policy.goal, "files": _files(trace, attempt), "evidence": _evidence(attempt.evidence)}


def transitions(trace: Trace) -> Iterator[Row]:
    """A row for each of an agent's attempts."""
    for attempt in (attempt for attempt in trace.attempts if attempt.agent):
        parent = trace.attempts[attempt.parent]
        yield {
            "attempt": attempt.number,
            "state": _state(trace, parent),
            "action": {"agent": attempt.agent, "summary": attempt.summary, "diff": trace.diff(attempt, parent)},
            "evidence": _evidence(attempt.evidence) | {"hidden": attempt.hidden and attempt.hidden.verdict},
            "reward": attempt.reward,
            "decision": attempt.decision,
        }


def conversations(trace: Trace) -> Iterator[Row]:
    """A row for each conversation of the agents. Bootstrap's are left out, since they write the private files."""
    found: dict[tuple[int, str], list[Row]] = defaultdict(list)
    for spending in (paid for paid in trace.journal if paid.branch >= 0):
        found[spending.branch, spending.entry.conversation] += [
            {"role": said.role, "content": said.text} for said in spending.entry.messages
        ]
    for (branch, name), messages in found.items():
        if messages:
            yield {
                "branch": branch,
                "conversation": name,
                "status": trace.result and trace.result.status,
                "messages": messages,
            }


def pairs(trace: Trace) -> Iterator[Row]:
    """A row for each rejected attempt, beside the next that was accepted, or else the last."""
    accepted = [attempt for attempt in trace.attempts if attempt.decision == Decision.ACCEPTED]
    for attempt in (attempt for attempt in trace.attempts if accepted and attempt.decision == Decision.REJECTED):
        chosen = next((later for later in accepted if later.number > attempt.number), accepted[-1])
        rejected = _files(trace, attempt)
        if rejected != (files := _files(trace, chosen)):
            why = attempt.reason or attempt.evidence.feedback
            yield {
                "state": _state(trace, trace.attempts[attempt.parent]),
                "accepted": files,
                "rejected": rejected,
                "reason": why,
            }


KINDS: dict[str, Callable[[Trace], Iterator[Row]]] = {
    rows.__name__: rows for rows in (transitions, conversations, pairs)
}


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return redact_for_publishing(value) if isinstance(value, str) else value


def lines(trace: Trace, kind: str) -> Iterator[str]:
    for row in KINDS[kind](trace):
        yield msgspec.json.encode(_redacted(msgspec.to_builtins({"run": trace.run, **row}))).decode()
