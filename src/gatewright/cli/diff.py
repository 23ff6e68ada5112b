"""The `diff` command, which reviews what a change does to behaviour."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..api import changes as api
from ..formal import Equivalence
from ..report.change import diff_text
from .designs import clocking_arguments, clocking_options, pairs, repeated
from .output import Exit, progress, show

_EXITS = {Equivalence.EQUIVALENT: Exit.SUCCESS, Equivalence.DIFFERENT: Exit.FELL_SHORT}


def diff_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "revision",
        nargs="?",
        default="HEAD",
        metavar="REV",
        help="what to compare the checkout with (default: HEAD), or A..B, or A...B",
    )
    parser.add_argument("later", nargs="?", metavar="REV", help="a second revision, in place of the checkout")
    parser.add_argument("--staged", "--cached", action="store_true", help="git's index, in place of the checkout")
    repeated(parser, "--path", "PATH", "only this file, folder or glob. Paths may also follow `--`")
    repeated(parser, "--out", "FILE", "a report: .html, .md, .xml for JUnit, or .txt")
    parser.add_argument("--harness", type=Path, metavar="FILE", help="default: harness.md, if there is one")
    parser.add_argument("--no-tests", action="store_true", help="do not run the harness's tests on the changed lines")
    repeated(parser, "--include", "DIR", "a folder of headers")
    repeated(parser, "--define", "NAME[=VALUE]", "a macro")
    clocking_arguments(parser)
    parser.add_argument("--timeout", type=float, default=20, metavar="SECONDS", help="for each comparison; default: 20")


def diff(arguments: Namespace) -> Exit:
    with progress("Comparing") as tell:
        found = api.diff(
            f"{arguments.revision}..{arguments.later}" if arguments.later else arguments.revision,
            staged=arguments.staged,
            paths=arguments.path or (),
            out=arguments.out or (),
            harness=arguments.harness,
            tests=not arguments.no_tests,
            includes=arguments.include or (),
            defines=pairs(arguments.define),
            **clocking_options(arguments),
            seconds=arguments.timeout,
            watch=tell,
        )
    show(arguments, found, diff_text(found))
    return _EXITS.get(found.verdict, Exit.UNDECIDED)
