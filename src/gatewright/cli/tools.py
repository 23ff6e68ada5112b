"""`tools`."""

from argparse import ArgumentParser, Namespace

from ..api.tools import install_tools
from .output import Exit, show


def tools_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def tools(arguments: Namespace) -> Exit:
    found = install_tools()
    lines = [f"{each.name:<10} {each.version:<7} {each.path}" for each in found.tools]
    show(arguments, found, "\n".join([*lines, f"{'sandbox':<10} {found.sandbox}"]))
    return Exit.SUCCESS
