"""Checks, verdicts and feedback."""

from ..testing.findings import Evidence, Finding, Mark, Verdict
from .gate import Gate
from .trial import Trial

__all__ = ["Evidence", "Finding", "Gate", "Mark", "Trial", "Verdict"]
