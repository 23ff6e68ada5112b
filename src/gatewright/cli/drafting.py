"""The `init` command, which drafts a harness."""

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..api import drafting as api
from ..bootstrap.draft import Draft, DraftedTest
from .designs import clocking_arguments, clocking_options
from .output import Exit, progress, show

_MOST_LEFT_OUT = 15


def init_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path",
        type=Path,
        nargs="?",
        default=Path("harness.md"),
        metavar="PATH",
        help="the harness to write, or a folder or file to narrow it to; default: harness.md",
    )
    parser.add_argument("--top", default="", help="the module to work on, where there are several")
    parser.add_argument(
        "--time", type=float, default=api.SECONDS, metavar="SECONDS", help="for trying tests; default: %(default)g"
    )
    clocking_arguments(parser)


def init(arguments: Namespace) -> Exit:
    with progress("Trying the project's tests") as say:
        drafted = api.draft_harness(
            arguments.path,
            top=arguments.top,
            seconds=arguments.time,
            on_test=lambda test: say(_row(test)),
            **clocking_options(arguments),
        )
    show(arguments, drafted, _text(drafted))
    return Exit.SUCCESS


def _row(test: DraftedTest) -> str:
    seconds = f"{test.seconds:.1f} s" if test.seconds else ""
    return f"  {test.outcome:<10} {seconds:>7}  {textwrap.shorten(test.test, 100, placeholder=' ...')}"


def _text(drafted: Draft) -> str:
    left_out = [test for test in drafted.tests if not test.check]
    tables = {"In the harness:": [test for test in drafted.tests if test.check], "Left out:": left_out[:_MOST_LEFT_OUT]}
    lines = []
    for title, tests in tables.items():
        lines += [title] if tests else []
        for test in tests:
            lines += [_row(test), *([f"{'':22}{test.note}"] if test.note else [])]
    if len(left_out) > _MOST_LEFT_OUT:
        lines.append(f"  ... and {len(left_out) - _MOST_LEFT_OUT} more, which --json lists.")
    path = drafted.harness
    return "\n".join(
        [*lines, *drafted.notes, f"Wrote {path}. Write the goal in it, then run `gatewright check {path}`."]
    )
