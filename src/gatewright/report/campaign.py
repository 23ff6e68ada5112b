"""A benchmark campaign's pass rates, as terminal text and as a report."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from ..gate import Verdict
from ..suites import Row, Scores, Summary, TaskScore, read_results
from ..tools import InputError, read_bytes
from . import text
from .charts import Series, chart
from .page import Block, Case, Page, Section, TextTable

_MAX_TASKS, _MAX_NAMED = 500, 5
_Cells = dict[str, object]


def campaign_text(summary: Summary, folder: Path) -> str:
    lines = [f"{summary.suite}: {summary.source}"]
    for table in _tables(summary):
        columns = list(zip(table.header, *table.rows, strict=True))
        widths = [max(map(len, column)) for column in columns]
        rows = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in (table.header, *table.rows))
        lines += ["", *map("  ".join, rows)]
    lines += ["", *(f"{name}: {value}" for name, value in _facts(summary)), *_notes(summary)]
    return "\n".join([*lines, f"Each verdict and its reason is in {folder / 'results.jsonl'}."])


def campaign_page(folder: Path) -> Page:
    try:
        summary = msgspec.json.decode(read_bytes(folder / "summary.json"), type=Summary)
    except (InputError, msgspec.DecodeError) as error:
        raise InputError(f"{folder}: this is not the folder of a `gatewright bench` campaign. {error}") from error
    total = summary.total
    sections = [Section("Scores", _tables(summary))]
    if charts := list(_charts(total)):
        sections.append(Section("Progress", charts))
    sections.append(Section("Tasks", _tasks(summary.tasks, total.confirmed is not None)))
    is_sound = not (total.errors or summary.pending)
    return Page(
        title=f"{summary.suite}: campaign",
        verdict=f"{total.passed:,} of {total.samples:,} pass",
        tone="error" if not is_sound else "pass" if total.passed == total.samples else "fail",
        facts=[("Scored", summary.source), *_facts(summary)],
        notes=_notes(summary),
        sections=sections,
        cases=[_case(summary.suite, row) for row in read_results(folder)],
    )


def _tables(summary: Summary) -> list[TextTable]:
    """The pass rates, and for an agent HORIZON's table."""
    parts = [*summary.groups, summary.total] if len(summary.groups) > 1 else [summary.total]
    kinds = (_rates, _iterations) if summary.total.by_iteration else (_rates,)
    return [_table([cells(part) for part in parts]) for cells in kinds]


def _rates(scores: Scores) -> _Cells:
    cells: _Cells = {"": scores.name, "tasks": scores.tasks, "samples": scores.samples, "pass": scores.passed}
    cells |= {"fail": scores.failed, "unknown": scores.unknown or None, "error": scores.errors or None}
    cells |= {
        f"pass@{rate_at.k}": f"{rate_at.value:.1%} ({rate_at.low:.0%}-{rate_at.high:.0%})" for rate_at in scores.pass_at
    }
    cells |= {f"Eval{level}": _percent(rate) for level, rate in enumerate(scores.autoeval or ())}
    differs = scores.pass_at and _percent(scores.unaffected) != _percent(scores.pass_at[0].value)
    compared = scores.confirmed is not None
    return cells | {
        "without errata": _percent(scores.unaffected) if differs else None,
        "hidden": _percent(scores.confirmed),
        "differs from the reference": scores.differs if compared else None,
        "undecided": scores.undecided or None,
        "coverage": None if scores.coverage is None else f"{scores.coverage:.1f}%",
    }


def _iterations(scores: Scores) -> _Cells:
    return {
        "": scores.name,
        "iteration 0": _percent(next(iter(scores.by_iteration), None)),
        "best": _percent(max(scores.by_iteration, default=None)),
        "last iteration": scores.last_iteration,
        "tokens to best": f"{scores.tokens_to_best:,}",
        "cached": _percent(scores.cached_share),
    }


def _facts(summary: Summary) -> list[tuple[str, str]]:
    rates = summary.total.by_iteration
    gains = ", ".join(f"{rate:.1%} at {at}" for at, rate in enumerate(rates) if rate not in rates[:at])
    spent = text.tokens(summary.total.tokens) if summary.total.tokens.total else ""
    facts = {"Best so far, by iteration": gains, "Spent": spent, "Time": f"{summary.seconds:.1f} s"}
    return [(name, value) for name, value in facts.items() if value]


def _notes(summary: Summary) -> list[str]:
    broken = [task.task_id for task in summary.tasks if task.errors]
    more = f" and {len(broken) - _MAX_NAMED} more" if len(broken) > _MAX_NAMED else ""
    return [*summary.notes, *([f"Errors in {', '.join(broken[:_MAX_NAMED])}{more}."] if broken else [])]


def _charts(total: Scores) -> Iterator[Block]:
    if total.by_iteration:
        points = [(at, 100 * rate) for at, rate in enumerate(total.by_iteration)]
        series = [Series("best so far", "steps", points), Series("", "dots", points)]
        yield chart("Pass rate", "iteration", "percent", series)
    if len(total.pass_at) > 1:
        yield chart("pass@k", "k", "percent", [Series("pass@k", "dots", [(x.k, 100 * x.value) for x in total.pass_at])])


def _tasks(tasks: Sequence[TaskScore], compared: bool) -> list[Block]:
    """Those that need a look come first."""
    shown = sorted(tasks, key=lambda task: (not task.errors, task.passed / task.samples))[:_MAX_TASKS]
    rows: list[_Cells] = [
        {
            "task": task.task_id,
            "samples": task.samples,
            "pass": task.passed,
            "hidden": task.confirmed if compared else None,
            "error": task.errors or None,
            "errata": " ".join(task.errata) or None,
        }
        for task in shown
    ]
    rest = [f"{len(tasks) - len(shown)} more tasks are in summary.json."] if len(tasks) > len(shown) else []
    return [*([_table(rows)] if rows else []), *rest]


def _case(suite: str, row: Row) -> Case:
    verdict = "skipped" if row.pending else "error" if row.verdict == Verdict.UNKNOWN else row.verdict.value
    return Case(row.group or suite, f"{row.task_id} #{row.sample}", verdict, row.detail, row.seconds)


def _percent(rate: float | None) -> str | None:
    return None if rate is None else f"{rate:.1%}"


def _table(rows: Sequence[_Cells]) -> TextTable:
    """Without the columns that are empty."""
    names = dict.fromkeys(name for row in reversed(rows) for name in row)
    header = [name for name in names if any(row.get(name) is not None for row in rows)]
    return TextTable(header, [["-" if row.get(name) is None else str(row[name]) for name in header] for row in rows])
