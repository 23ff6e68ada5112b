"""The agents that edit a design: repair search, stimulus search, a language model, or an outside program.

Each is a module of its own name, with `create(options) -> Agent`.
"""

import importlib

from ..models import check_model
from ..pack import Pack
from ..tools import InputError, suggest
from .base import Agent, AgentOptions, Allowance, Alternative, GaveUp, Proposal, Turn, Visible

__all__ = [
    "AGENTS",
    "Agent",
    "AgentOptions",
    "Allowance",
    "Alternative",
    "GaveUp",
    "Proposal",
    "Turn",
    "Visible",
    "check_options",
    "create_agent",
]

AGENTS = ("repair", "model", "command", "stimulus")


def check_options(options: AgentOptions) -> AgentOptions:
    """Raises InputError if the options contradict each other."""
    if options.agent and options.agent not in AGENTS:
        raise InputError(f'unknown agent "{options.agent}".{suggest(options.agent, AGENTS)}')
    if not options.model and (options.agent == "model" or options.base_url or options.effort):
        raise InputError("Name the model with --model, such as anthropic:NAME, or NAME with --base-url.")
    if options.agent == "command" and not options.command:
        raise InputError("--agent command needs --command: claude, codex, gemini or a command line.")
    if options.model:
        check_model(options.model, options.base_url, options.effort)
    if options.branches < 1:
        raise InputError("--branches must be at least 1.")
    return options


def create_agent(options: AgentOptions, pack: Pack) -> Agent:
    without_model = "stimulus" if pack.edits_testbench else "repair"
    name = options.agent or ("command" if options.command else "model" if options.model else without_model)
    agent: Agent = importlib.import_module(f".{name}", __package__).create(options)
    return agent
