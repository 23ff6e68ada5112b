"""Public benchmark suites: adapters that turn their tasks into harnesses, and campaigns that score them."""

from .answers import answered, candidate
from .campaign import Progress, read_results, run_campaign
from .catalogue import SUITES, Written, load, write_tasks
from .records import REFERENCE, START, CampaignBudget, PassAt, Plan, Row, Scores, Summary, TaskScore
from .task import Task

__all__ = [
    "REFERENCE",
    "START",
    "SUITES",
    "CampaignBudget",
    "PassAt",
    "Plan",
    "Progress",
    "Row",
    "Scores",
    "Summary",
    "Task",
    "TaskScore",
    "Written",
    "answered",
    "candidate",
    "load",
    "read_results",
    "run_campaign",
    "write_tasks",
]  # fmt: skip
