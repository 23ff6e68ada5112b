"""The `bench` command, which scores an agent or recorded answers on a public suite."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..api import campaigns as api
from ..pack import read_harness
from ..report.campaign import campaign_text
from ..suites import SUITES, Progress
from ..tools import InputError
from .output import Exit, is_interactive, show
from .runs import agent_arguments

_OPTIONS = (
    "answers", "only", "hidden", "agent", "model", "base_url", "effort", "command", "branches", "samples",
    "iterations", "tokens", "cost", "seconds", "jobs", "requests", "cluster", "direct",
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
    add("--direct", action="store_true", help="for autoeval: one prompt for each testbench, as the baseline")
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
    show(arguments, summary, campaign_text(summary, Path(arguments.out)))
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
    if not is_interactive():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title if title in SUITES else "", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
