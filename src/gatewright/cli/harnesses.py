"""The commands that read a harness: `check` and `pack`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import msgspec

from ..api import harnesses as api
from ..gate import Verdict
from ..report import text
from .designs import clocking_arguments, clocking_options
from .model_options import model_arguments
from .output import Exit, counting, show

_EXITS = {Verdict.PASS: Exit.SUCCESS, Verdict.FAIL: Exit.FELL_SHORT}


def harness_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "harness", type=Path, nargs="?", default=Path("harness.md"), metavar="HARNESS", help="default: harness.md"
    )
    clocking_arguments(parser)


def check_arguments(parser: ArgumentParser) -> None:
    harness_arguments(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="a folder for JUnit, Markdown and the waves of failures, or one .xml or .md report",
    )


def check(arguments: Namespace) -> Exit:
    with counting() as count:
        evidence = api.check(arguments.harness, out=arguments.out, progress=count, **clocking_options(arguments))
    show(arguments, msgspec.structs.replace(evidence, checks=evidence.brief), text.evidence(evidence))
    return _EXITS.get(evidence.verdict, Exit.UNDECIDED)


def pack_arguments(parser: ArgumentParser) -> None:
    harness_arguments(parser)
    model_arguments(parser)


def pack(arguments: Namespace) -> Exit:
    compiled = api.compile_harness(
        arguments.harness,
        model=arguments.model,
        base_url=arguments.base_url,
        effort=arguments.effort,
        **clocking_options(arguments),
    )
    outline = text.outline(compiled)
    show(arguments, outline, text.pack(outline))
    return Exit.SUCCESS
