"""The record of a run in git: a commit for each attempt, with its evidence in a note."""

from .records import Attempt, Decision, Result, Reward, Setup, Status
from .repository import Repository
from .trace import Trace, runs
from .worktree import Worktree

__all__ = [
    "Attempt", "Decision", "Repository", "Result", "Reward", "Setup", "Status", "Trace", "Worktree", "runs",
]  # fmt: skip
