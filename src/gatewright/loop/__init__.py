"""Propose, evaluate, review, commit or reject."""

from .apply import apply_attempt
from .conclusion import conclude
from .evolution import AgentFactory, evolve, new_trace, opened
from .replay import Replayed, replay_attempt
from .session import Session, Watcher

__all__ = [
    "AgentFactory",
    "Replayed",
    "Session",
    "Watcher",
    "apply_attempt",
    "conclude",
    "evolve",
    "new_trace",
    "opened",
    "replay_attempt",
]
