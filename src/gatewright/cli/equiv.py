"""`equiv`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..api import equivalence as api
from ..circuit import Equivalence
from .output import Exit, progress, show

_EXITS = {Equivalence.EQUIVALENT: Exit.SUCCESS, Equivalence.DIFFERENT: Exit.FELL_SHORT}


def equiv_arguments(parser: ArgumentParser) -> None:
    def repeated(flag: str, metavar: str, text: str) -> None:
        parser.add_argument(flag, action="append", metavar=metavar, help=f"{text}; may be repeated")

    parser.add_argument("reference", type=Path, metavar="REFERENCE", help='a file or folder; its X is "don\'t care"')
    parser.add_argument("candidate", type=Path, metavar="CANDIDATE", help="a file or folder")
    parser.add_argument(
        "--top", default="", metavar="MODULE", help="the module to compare, where it is not the one root"
    )
    repeated("--source", "FILE", "a package or submodule that both use")
    repeated("--include", "DIR", "a folder of headers")
    repeated("--parameter", "NAME=VALUE", "a parameter of the top modules")
    repeated("--define", "NAME[=VALUE]", "a macro")
    repeated("--clock", "PORT", "a clock, in place of those that are found")
    repeated("--reset", "[!]PORT", "a reset, after ! if active low, in place of those that are found")
    repeated("--assume", "EXPRESSION", "what always holds of the inputs")
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="default: 60")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="where to save a counter-example; default: .gatewright/equiv"
    )


def equiv(arguments: Namespace) -> Exit:
    def pairs(words: list[str] | None) -> dict[str, str]:
        return {name: value or "1" for name, _, value in (word.partition("=") for word in words or ())}

    with progress("Comparing"):
        found = api.equiv(
            arguments.reference,
            arguments.candidate,
            top=arguments.top,
            sources=arguments.source or (),
            includes=arguments.include or (),
            parameters=pairs(arguments.parameter),
            defines=pairs(arguments.define),
            clocks=arguments.clock,
            resets=arguments.reset,
            assume=arguments.assume or (),
            seconds=arguments.timeout,
            out=arguments.out or api.DEFAULT_OUT,
        )
    saved = f"\nSaved {' and '.join(map(str, found.files))}." * bool(found.files)
    show(arguments, found, f"{found.verdict}. {found.feedback}{saved}")
    return _EXITS.get(found.verdict, Exit.UNDECIDED)
