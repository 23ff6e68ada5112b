"""Evidence, attempts and results for a terminal."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import yaml

from ..gate import Cause, Evidence, Finding, Verdict
from ..pack import Pack
from ..testing.findings import Control

if TYPE_CHECKING:  # `check` needs neither
    from ..models import Usage
    from ..trace import Attempt, Result


def metrics(finding: Finding) -> str:
    return ", ".join(f"{name} {value:.10g}" for name, value in finding.metrics.items())


def evidence(found: Evidence) -> str:
    """A line for each check that has nothing to report, then the feedback, then the verdict."""
    lines = []
    for check in found.checks:
        if str(check) not in found.feedback:
            detail = check.feedback if check.cause is Cause.NOT_APPLICABLE else metrics(check)
            lines.append(f"{check.name}: {check.outcome} ({detail})" if detail else f"{check.name}: {check.outcome}")
            lines.append(str(check.scope))
            if check.control is Control.EXCUSED and check.verdict == Verdict.PASS:
                lines.append("  Excused from the negative control: this test has not been seen to fail.")
    return "\n".join(filter(None, [*lines, found.feedback, f"Verdict: {found.verdict}"]))


def verdicts(findings: Sequence[Finding]) -> str:
    return ", ".join(f"{finding.name} {finding.outcome}" for finding in findings)


def tokens(usage: "Usage") -> str:
    if not usage.requests and not usage.total:
        return "no tokens"
    parts = [f"{usage.input - usage.cached:,} fresh", f"{usage.cached:,} cached", f"{usage.output:,} output"]
    if usage.cost:
        parts.append(f"${usage.cost:.4f}")
    if usage.unpriced:
        parts.append("price unknown")
    return f"{usage.total:,} tokens ({', '.join(parts)})"


def line(attempt: "Attempt") -> str:
    hidden = f"; hidden: {verdicts(attempt.hidden.checks)}" if attempt.hidden else ""
    detail = f"{verdicts(attempt.evidence.checks)}{hidden}" or attempt.reason
    summary = " ".join(attempt.summary.split())[:100]
    head = f"{attempt.number:>3}  {attempt.commit[:7]}  {attempt.decision:<8}  {attempt.agent or '-':<7}"
    return f"{head} {summary}  [{detail}]"


def attempt(shown: "Attempt", diff: str) -> str:
    hidden = f"Hidden checks:\n{evidence(shown.hidden)}" if shown.hidden else ""
    cost = f"{tokens(shown.usage)}, {shown.seconds:.1f} s"
    return "\n".join(filter(None, [line(shown), shown.reason, diff.rstrip(), evidence(shown.evidence), hidden, cost]))


def facts(shown: "Result") -> list[tuple[str, str]]:
    """What a result rests on."""
    rows = [("Visible checks", verdicts(shown.checks)), ("Hidden checks", verdicts(shown.hidden_checks) or "none ran")]
    if shown.disclosed:
        rows.append(("Disclosed", f"{_counted(shown.disclosed, 'hidden failure')} became visible tests"))
    for name, (old, new) in shown.objectives.items():
        if new is not None:
            rows.append((name, f"{'not measured' if old is None else f'{old:.10g}'} -> {new:.10g}"))
    if len(shown.front) > 1:
        rows.append(("Pareto front", f"attempts {', '.join(map(str, shown.front))}"))
    if shown.mutation_score is not None:
        rows.append(("Gate strength", f"the visible checks kill {shown.mutation_score:.0f}% of this design's mutants"))
    rows.append(("Cost", f"{_counted(shown.iterations, 'iteration')}, {tokens(shown.tokens)}, {shown.seconds:.1f} s"))
    if shown.commit:
        rows.append(("Branch", f"{shown.branch} at {shown.commit[:7]}"))
    return [*rows, ("Trace", shown.trace)]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def result(shown: "Result") -> str:
    from ..trace import Status
    from .account import account_text

    accepted = shown.status == Status.ACCEPTED
    faults = [
        str(check)
        for check in (*shown.checks, *shown.hidden_checks)
        if check.verdict != Verdict.PASS and not check.skipped and not accepted
    ]
    faults = [fault for fault in faults if fault not in shown.reason]
    rows = [f"  {name + ':':<16}{value}" for name, value in facts(shown) if value]
    advice = "`gatewright apply` brings it into your checkout." if accepted and shown.diff else ""
    blocks = [
        shown.diff.rstrip(),
        f"What the change does:\n{account_text(shown.change, with_tables=False)}" if shown.change else "",
        "\n".join(faults),
        "\n".join([f"{shown.status.title()}. {shown.reason}".strip(), *rows]),
    ]
    return "\n\n".join(filter(None, [*blocks, "\n".join([*shown.notes, advice]).strip()]))


def outline(shown: Pack) -> dict[str, Any]:
    """A pack as plain data, with each file's hash in place of its content."""
    hashes = {path: hashlib.sha256(data).hexdigest() for path, data in shown.files.items()}
    return {"hash": shown.hash, **msgspec.json.decode(shown.to_json()), "files": hashes}


def pack(outlined: dict[str, Any]) -> str:
    def pruned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: pruned(item) for key, item in value.items() if item not in ("", [], {}, None)}
        return [pruned(item) for item in value] if isinstance(value, list) else value

    return yaml.safe_dump(
        pruned(outlined), sort_keys=False, allow_unicode=True, default_flow_style=None, width=120
    ).rstrip()
