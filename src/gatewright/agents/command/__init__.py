"""The agent that runs another program, such as a headless coding agent, as the editor."""

from ..base import Agent, AgentOptions
from .agent import CommandAgent

__all__ = ["create"]


def create(options: AgentOptions) -> Agent:
    return CommandAgent(options.command)
