"""Evidence, attempts and results for a terminal."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec
import yaml

from ..gate import Evidence, Finding, Verdict
from ..models import Usage
from ..pack import Pack
from ..trace import Attempt, Result, Status


def metrics(finding: Finding) -> str:
    return ", ".join(f"{name} {value:.10g}" for name, value in finding.metrics.items())


def evidence(found: Evidence) -> str:
    """A line for each check that has nothing to report, then the feedback, then the verdict."""
    quiet = [each for each in found.checks if str(each) not in found.feedback]
    details = (each.feedback if each.outcome == "inconclusive" else metrics(each) for each in quiet)
    lines = [
        f"{each.name}: {each.outcome}" + f" ({text})" * bool(text) for each, text in zip(quiet, details, strict=True)
    ]
    return "\n".join(filter(None, [*lines, found.feedback, f"Verdict: {found.verdict}"]))


def verdicts(findings: Sequence[Finding]) -> str:
    return ", ".join(f"{each.name} {each.outcome}" for each in findings)


def tokens(usage: Usage) -> str:
    if not usage.requests and not usage.total:
        return "no tokens"
    parts = [f"{usage.input - usage.cached:,} fresh", f"{usage.cached:,} cached", f"{usage.output:,} output"]
    parts += [f"${usage.cost:.4f}"] * bool(usage.cost) + ["price unknown"] * bool(usage.unpriced)
    return f"{usage.total:,} tokens ({', '.join(parts)})"


def line(attempt: Attempt) -> str:
    hidden = f"; hidden: {verdicts(attempt.hidden.checks)}" if attempt.hidden else ""
    detail = f"{verdicts(attempt.evidence.checks)}{hidden}" or attempt.reason
    summary = " ".join(attempt.summary.split())[:100]
    head = f"{attempt.number:>3}  {attempt.commit[:7]}  {attempt.decision:<8}  {attempt.agent or '-':<7}"
    return f"{head} {summary}  [{detail}]"


def attempt(shown: Attempt, diff: str) -> str:
    hidden = f"Hidden checks:\n{evidence(shown.hidden)}" if shown.hidden else ""
    cost = f"{tokens(shown.usage)}, {shown.seconds:.1f} s"
    return "\n".join(filter(None, [line(shown), shown.reason, diff.rstrip(), evidence(shown.evidence), hidden, cost]))


def facts(shown: Result) -> list[tuple[str, str]]:
    """What a result rests on."""
    rows = [("Visible checks", verdicts(shown.checks)), ("Hidden checks", verdicts(shown.hidden_checks) or "none ran")]
    rows += [
        ("Disclosed", f"{shown.disclosed} hidden failure{'s' * (shown.disclosed > 1)} became visible tests")
    ] * bool(shown.disclosed)
    rows += [
        (name, f"{'not measured' if old is None else f'{old:.10g}'} -> {new:.10g}")
        for name, (old, new) in shown.objectives.items()
        if new is not None
    ]
    rows += [("Pareto front", f"attempts {', '.join(map(str, shown.front))}")] * (len(shown.front) > 1)
    iterations = f"{shown.iterations} iteration{'s' * (shown.iterations != 1)}"
    if shown.mutation_score is not None:
        rows.append(("Gate strength", f"the visible checks kill {shown.mutation_score:.0f}% of this design's mutants"))
    rows.append(
        (
            "Cost",
            f"{iterations}, {tokens(shown.tokens)}, {shown.seconds:.1f} s",
        )
    )
    rows += [("Branch", f"{shown.branch} at {(shown.commit or '')[:7]}")] * bool(shown.commit)
    return [*rows, ("Trace", shown.trace)]


def result(shown: Result) -> str:
    accepted = shown.status == Status.ACCEPTED
    faults = [
        str(each)
        for each in (*shown.checks, *shown.hidden_checks)
        if each.verdict != Verdict.PASS and not each.skipped and not accepted
    ]
    faults = [each for each in faults if each not in shown.reason]
    rows = [f"  {name + ':':<16}{value}" for name, value in facts(shown) if value]
    advice = "`gatewright apply` brings it into your checkout." if accepted and shown.diff else ""
    blocks = [
        shown.diff.rstrip(),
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
            return {key: pruned(each) for key, each in value.items() if each not in ("", [], {}, None)}
        return [pruned(each) for each in value] if isinstance(value, list) else value

    return yaml.safe_dump(
        pruned(outlined), sort_keys=False, allow_unicode=True, default_flow_style=None, width=120
    ).rstrip()
