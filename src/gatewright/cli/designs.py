"""The options of the commands that take designs as files, with no harness."""

from argparse import ArgumentParser, Namespace
from typing import Any


def repeated(parser: ArgumentParser, flag: str, metavar: str, text: str) -> None:
    parser.add_argument(flag, action="append", metavar=metavar, help=f"{text}; may be repeated")


def pairs(words: list[str] | None) -> dict[str, str]:
    return {name: value or "1" for name, _, value in (word.partition("=") for word in words or ())}


def design_arguments(parser: ArgumentParser) -> None:
    repeated(parser, "--source", "FILE", "a package or submodule, where it is not found in the repository")
    repeated(parser, "--include", "DIR", "a folder of headers")
    repeated(parser, "--define", "NAME[=VALUE]", "a macro")


def design_options(arguments: Namespace) -> dict[str, Any]:
    return {"sources": arguments.source or (), "includes": arguments.include or (), "defines": pairs(arguments.define)}
