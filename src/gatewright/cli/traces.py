"""The commands that work on recorded runs: `log`, `show`, `replay`, `report`, `export` and `clean`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..api import traces as api
from ..report import text
from ..report.export import KINDS
from ..tools import write_output
from ..trace import Result
from . import output
from .output import Exit
from .runs import run_argument


def log_arguments(parser: ArgumentParser) -> None:
    run_argument(parser)
    parser.add_argument("--runs", action="store_true", help="list the runs instead")


def log(arguments: Namespace) -> Exit:
    if arguments.runs:
        names = api.list_runs()
        output.show(arguments, {"runs": names}, "\n".join(names))
    else:
        found = api.log(arguments.run)
        state = found.result.status if found.result else "not finished"
        output.show(arguments, found, "\n".join([f"{found.run}: {state}", *map(text.line, found.attempts)]))
    return Exit.SUCCESS


def show_arguments(parser: ArgumentParser) -> None:
    run_argument(parser)
    parser.add_argument("--attempt", type=int, metavar="N", help="one attempt, by its number in the log")


def show(arguments: Namespace) -> Exit:
    found = api.show(arguments.run, attempt=arguments.attempt)
    output.show(
        arguments, found, text.result(found) if isinstance(found, Result) else text.attempt(found.attempt, found.diff)
    )
    return Exit.SUCCESS


def replay_arguments(parser: ArgumentParser) -> None:
    show_arguments(parser)
    parser.add_argument("--grant", action="store_true", help="give its commands the rights that its harness did")


def replay(arguments: Namespace) -> Exit:
    with output.progress("Replaying"):
        found = api.replay(arguments.run, attempt=arguments.attempt, grant=arguments.grant)
    lines = [f"{replayed.attempt:>3}  {'; '.join(replayed.differences) or 'matches'}" for replayed in found.attempts]
    output.show(arguments, found, "\n".join([*lines, f"The evidence {'matches' if found.matches else 'differs'}."]))
    return Exit.SUCCESS if found.matches else Exit.FELL_SHORT


def report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "subject", nargs="?", metavar="RUN|DIR|FILE", help="a run, a campaign's folder, or the output of `grade --json`"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: report.html, .md or .xml in .gatewright/")
    parser.add_argument("--format", choices=("html", "markdown", "junit"), help="default: by the ending of --out")


def report(arguments: Namespace) -> Exit:
    from ..api.reports import write_report

    path = write_report(arguments.subject, out=arguments.out, format=arguments.format)
    output.show(arguments, {"report": path}, str(path))
    return Exit.SUCCESS


def export_arguments(parser: ArgumentParser) -> None:
    run_argument(parser)
    parser.add_argument("--kind", choices=KINDS, default="transitions")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")


def export(arguments: Namespace) -> Exit:
    rows = [f"{line}\n".encode() for line in api.export(arguments.run, kind=arguments.kind)]
    if arguments.out is None:
        sys.stdout.buffer.writelines(rows)
    else:
        write_output(arguments.out, b"".join(rows), b'{"run":')
        output.show(arguments, {"out": arguments.out, "rows": len(rows)}, f"Wrote {len(rows)} rows to {arguments.out}.")
    return Exit.SUCCESS


def clean_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--trace", metavar="RUN", help="remove this run's trace and branch, and nothing else")


def clean(arguments: Namespace) -> Exit:
    removed = api.clean(trace=arguments.trace)
    output.show(
        arguments, {"removed": removed}, "\n".join(f"Removed {path}" for path in removed) or "Nothing to remove."
    )
    return Exit.SUCCESS
