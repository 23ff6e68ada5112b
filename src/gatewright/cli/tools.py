"""The `tools` command, which installs and lists the EDA tools."""

from argparse import ArgumentParser, Namespace

from ..api.tools import install_tools
from .output import Exit, show


def tools_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def tools(arguments: Namespace) -> Exit:
    found = install_tools()
    lines = [f"{tool.name:<10} {tool.version:<7} {tool.path}" for tool in found.tools]
    show(arguments, found, "\n".join([*lines, f"{'sandbox':<10} {found.sandbox}"]))
    return Exit.SUCCESS
