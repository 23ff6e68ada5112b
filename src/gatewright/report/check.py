"""The evidence of one `check` as a page."""

from ..gate import Evidence, Verdict
from . import text
from .page import Case, Page, Section, Text, TextTable


def check_page(harness: str, evidence: Evidence) -> Page:
    """The first case is the verdict, which also fails where every check passes and the predicate does not hold."""
    checks = evidence.checks
    rows = [(check.name, check.outcome, text.metrics(check), f"{check.seconds:.2f}") for check in checks]
    sections = [Section("Checks", [TextTable(("Check", "Result", "Metrics", "Seconds"), rows)])]
    sections += [
        Section(check.name, [Text(str(check))])
        for check in checks
        if not check.skipped and (check.verdict != Verdict.PASS or str(check.scope))
    ]
    cases = [Case("check", harness, _for_junit(evidence.verdict), evidence.feedback)]
    cases += [
        Case(
            "checks",
            check.name,
            "skipped" if check.skipped else _for_junit(check.verdict),
            check.feedback,
            check.seconds,
        )
        for check in checks
    ]
    is_unexplained = evidence.verdict != Verdict.PASS and evidence.passes == len(checks)
    return Page(
        title=harness,
        verdict=evidence.verdict.capitalize(),
        tone=evidence.verdict,
        facts=[("Passed", f"{evidence.passes} of {len(checks)} checks")],
        notes=[evidence.feedback] if is_unexplained else [],
        sections=sections,
        cases=cases,
    )


def _for_junit(verdict: Verdict) -> str:
    return Verdict.ERROR if verdict == Verdict.UNKNOWN else verdict
