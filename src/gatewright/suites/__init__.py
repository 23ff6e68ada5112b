"""A public suite as harnesses, and campaigns over them."""

from .answers import answered, candidate
from .catalogue import SUITES, load
from .task import Task

__all__ = ["SUITES", "Task", "answered", "candidate", "load"]
