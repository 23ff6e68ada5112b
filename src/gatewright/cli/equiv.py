"""The `equiv` command, which checks two designs for equivalence."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..api import equivalence as api
from ..formal import Equivalence
from ..tools import with_overrun
from .designs import comparison_arguments, design_arguments, design_options, pairs, repeated
from .output import Exit, progress, show
from .supervisor import killed_after

_EXITS = {Equivalence.EQUIVALENT: Exit.SUCCESS, Equivalence.DIFFERENT: Exit.FELL_SHORT}


def equiv_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help='a file or folder; its X is "don\'t care"')
    parser.add_argument("candidate", type=Path, metavar="CANDIDATE", help="a file or folder")
    parser.add_argument(
        "--top", default="", metavar="MODULE", help="the module to compare, where it is not the one root"
    )
    design_arguments(parser)
    repeated(parser, "--parameter", "NAME=VALUE", "a parameter of the top modules")
    repeated(parser, "--assume", "EXPRESSION", "what always holds of the ports")
    comparison_arguments(parser)
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="default: 60")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="where to save a counter-example; default: .gatewright/equiv"
    )


def equiv(arguments: Namespace) -> Exit:
    with progress("Comparing"), killed_after(with_overrun(arguments.timeout) + 0.7):
        found = api.equiv(
            arguments.reference,
            arguments.candidate,
            top=arguments.top,
            **design_options(arguments),
            parameters=pairs(arguments.parameter),
            assume=arguments.assume or (),
            compare=arguments.compare,
            handshakes=arguments.handshake or (),
            seconds=arguments.timeout,
            out=arguments.out or api.DEFAULT_OUT,
        )
    saved = f"\nSaved {' and '.join(map(str, found.files))}." if found.files else ""
    show(arguments, found, f"{found.verdict}. {found.feedback}{saved}")
    return _EXITS.get(found.verdict, Exit.UNDECIDED)
