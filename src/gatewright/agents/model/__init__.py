"""The agent that asks a language model."""

from ..base import Agent, AgentOptions
from .agent import ModelAgent

__all__ = ["create"]


def create(options: AgentOptions) -> Agent:
    return ModelAgent(options)
