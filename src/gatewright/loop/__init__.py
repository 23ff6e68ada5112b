"""The loop of a run: an agent proposes a change, the gate checks it, and it is committed or rejected."""

from .apply import apply_attempt
from .main_loop import AgentFactory, evolve, new_trace, opened
from .replay import Replayed, replay_attempt
from .result import conclude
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
