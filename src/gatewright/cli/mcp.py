"""The `mcp` command, which serves Gatewright to an outside agent."""

from argparse import Namespace

from .model_options import model_arguments
from .output import Exit

mcp_arguments = model_arguments


def mcp(arguments: Namespace) -> Exit:
    from ..agents import AgentOptions, check_options
    from ..server import serve

    check_options(AgentOptions(model=arguments.model, base_url=arguments.base_url, effort=arguments.effort))
    serve(arguments.model, arguments.base_url, arguments.effort)
    return Exit.SUCCESS
