"""A public suite as harnesses, and campaigns over them."""

from .answers import answered, candidate
from .campaign import Progress, read_results, run_campaign
from .catalogue import SUITES, Written, load, write_tasks
from .records import REFERENCE, START, Allowed, PassAt, Plan, Row, Summary, Table, TaskScore
from .task import Task

__all__ = [
    "REFERENCE", "START", "SUITES", "Allowed", "PassAt", "Plan", "Progress", "Row", "Summary", "Table", "Task",
    "TaskScore", "Written", "answered", "candidate", "load", "read_results", "run_campaign", "write_tasks",
]  # fmt: skip
