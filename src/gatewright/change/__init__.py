"""What a change to a repository does to the behaviour of its modules."""

from .records import Diff, ModuleDiff, Pinning, Presence
from .review import review
from .trees import Settings, Tree

__all__ = ["Diff", "ModuleDiff", "Pinning", "Presence", "Settings", "Tree", "review"]
