"""The options that several commands share: the files of a design, and its clocks and resets."""

from argparse import ArgumentParser, Namespace
from typing import Any


def repeated(parser: ArgumentParser, flag: str, metavar: str, text: str) -> None:
    parser.add_argument(flag, action="append", metavar=metavar, help=f"{text}; may be repeated")


def pairs(words: list[str] | None) -> dict[str, str]:
    return {name: value or "1" for name, _, value in (word.partition("=") for word in words or ())}


def clocking_arguments(parser: ArgumentParser) -> None:
    repeated(parser, "--clock", "PORT", "a clock, in place of those that are found")
    repeated(parser, "--reset", "[!]PORT", "a reset, after ! if active low, in place of those that are found")


def clocking_options(arguments: Namespace) -> dict[str, Any]:
    return {"clocks": arguments.clock, "resets": arguments.reset}


def design_arguments(parser: ArgumentParser) -> None:
    repeated(parser, "--source", "FILE", "a package or submodule, where it is not found in the repository")
    repeated(parser, "--include", "DIR", "a folder of headers")
    repeated(parser, "--define", "NAME[=VALUE]", "a macro")
    clocking_arguments(parser)


def design_options(arguments: Namespace) -> dict[str, Any]:
    files = {"sources": arguments.source or (), "includes": arguments.include or ()}
    return {**files, "defines": pairs(arguments.define), **clocking_options(arguments)}


def comparison_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--compare",
        choices=("cycles", "transactions"),
        default="cycles",
        help="every output in every cycle (the default), or only the transfers on each handshake",
    )
    repeated(parser, "--handshake", "PORTS", 'one that names do not show, as "valid=push ready=!full data=a,b"')
