"""`bench`."""

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..api import campaigns as api
from ..pack import read_harness
from ..suites import SUITES, Progress, Summary, Table
from ..tools import InputError
from .output import Exit, show
from .runs import agent_arguments

_OPTIONS = (
    "answers", "only", "hidden", "agent", "model", "base_url", "command", "branches", "samples", "iterations",
    "tokens", "cost", "seconds", "jobs", "requests", "cluster",
)  # fmt: skip


def bench_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("suite", metavar="SUITE", help=", ".join(SUITES))
    add("path", metavar="PATH", help="the suite's folder or data file, as published")
    add("--out", required=True, metavar="DIR", help="the campaign's folder; give it again to go on after a stop")
    add("--answers", metavar="FILE", help="score JSON Lines rows {task_id, answer}, a folder, reference or start")
    add("--only", action="append", default=[], metavar="GLOB", help="the tasks to take; may be repeated")
    add("--hidden", action="store_true", help="compare recorded answers that pass with the reference too")
    add("--write", action="store_true", help="only write each task as a folder with a harness")
    agent_arguments(parser)
    add("--samples", type=int, default=1, metavar="N", help="runs of the agent on each task")
    add("--iterations", type=int, metavar="N", help="attempts in each run (default: 20)")
    add("--tokens", type=_amount("tokens"), metavar="N", help="for the whole campaign, such as 5M")
    add("--cost", type=_amount("cost"), metavar="USD", help="for the whole campaign")
    add("--time", type=_amount("time"), dest="seconds", metavar="TIME", help="for this start, such as 2h")
    add("--jobs", type=int, metavar="N", help="simulations at once, or batch jobs on a farm (default: the cores)")
    add("--requests", type=int, default=16, metavar="N", help="runs that may wait for the model at once")
    add("--cluster", default="", metavar="WHERE", help="a Dask scheduler's address, or lsf, slurm or sge")


def bench(arguments: Namespace) -> Exit:
    places = arguments.suite, arguments.path, arguments.out
    if arguments.write:
        written = api.write_suite(*places, only=arguments.only)
        faults = [f"{name}: {fault}" for name, fault in written.faults.items()]
        show(
            arguments, written, "\n".join([*faults, f"Tasks written below {arguments.out}: {len(written.harnesses)}."])
        )
        return Exit.UNDECIDED if faults else Exit.SUCCESS
    with _bar(arguments.suite) as progress:
        summary = api.bench(*places, **{name: getattr(arguments, name) for name in _OPTIONS}, progress=progress)
    show(arguments, summary, _text(summary, Path(arguments.out)))
    return Exit.UNDECIDED if summary.total.errors or summary.pending else Exit.SUCCESS


def _amount(name: str) -> Callable[[str], object]:
    """Reads a number as a harness's budget does."""

    def read(text: str) -> object:
        try:
            front = f"---\nbudget:\n  {name}: {json.dumps(text)}\n---\n"
            return getattr(read_harness(Path(), front).settings.budget, name)
        except InputError as error:
            raise ArgumentTypeError(str(error).partition(": ")[2]) from None

    return read


@contextmanager
def _bar(title: str) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title if title in SUITES else "", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _text(summary: Summary, out: Path) -> str:
    total = summary.total
    tables = [*summary.groups, total] if len(summary.groups) > 1 else [total]
    lines = [f"{summary.suite}: {summary.source}", "", *_aligned([_scores(each) for each in tables])]
    if total.by_iteration:
        lines += ["", *_aligned([_iterations(each) for each in tables])]
        gains = [(at, rate) for at, rate in enumerate(total.by_iteration) if rate not in total.by_iteration[:at]]
        lines += ["", f"Best so far, by iteration: {', '.join(f'{at}: {rate:.1%}' for at, rate in gains)}"]
    if total.tokens.total:
        price = "" if total.tokens.unpriced else f", ${total.tokens.cost:.2f}"
        lines += [f"Spent in all: {total.tokens.total:,} tokens in {total.tokens.requests:,} requests{price}."]
    broken = [each.task_id for each in summary.tasks if each.errors]
    more = f" and {len(broken) - 5} more" if len(broken) > 5 else ""
    lines += ["", *summary.notes, *([f"Errors in {', '.join(broken[:5])}{more}."] if broken else [])]
    return "\n".join([*lines, f"Each verdict and its reason is in {out / 'results.jsonl'}."])


def _scores(table: Table) -> dict[str, object]:
    cells: dict[str, object] = {"": table.name, "tasks": table.tasks, "samples": table.samples, "pass": table.passed}
    cells |= {"fail": table.failed, "unknown": table.unknown or None, "error": table.errors or None}
    cells |= {f"pass@{each.k}": f"{each.value:.1%} ({each.low:.0%}-{each.high:.0%})" for each in table.pass_at}
    cells |= {f"Eval{level}": _percent(rate) for level, rate in enumerate(table.autoeval or ())}
    if table.pass_at and table.unaffected != table.pass_at[0].value:
        cells["without errata"] = _percent(table.unaffected)
    if table.confirmed is not None:
        cells |= {"hidden": _percent(table.confirmed), "differs from the reference": table.differs}
        cells["undecided"] = table.undecided or None
    return cells | {"coverage": None if table.coverage is None else f"{table.coverage:.1f}%"}


def _iterations(table: Table) -> dict[str, object]:
    return {
        "": table.name,
        "iteration 0": _percent(table.by_iteration[0] if table.by_iteration else None),
        "best": _percent(max(table.by_iteration, default=None)),
        "last iteration": table.last_iteration,
        "tokens to best": f"{table.tokens_to_best:,}",
        "cached": _percent(table.cached_share),
    }


def _percent(rate: float | None) -> str | None:
    return None if rate is None else f"{rate:.1%}"


def _aligned(rows: list[dict[str, object]]) -> list[str]:
    """A table without the columns that are empty."""
    names = dict.fromkeys(name for row in reversed(rows) for name in row)
    columns = [[name, *("-" if row.get(name) is None else str(row[name]) for row in rows)] for name in names]
    columns = [column for column in columns if set(column[1:]) != {"-"}]
    padded = [
        [(cell.rjust if column[0] else cell.ljust)(max(map(len, column))) for cell in column] for column in columns
    ]
    return ["  ".join(cells) for cells in zip(*padded, strict=True)]
