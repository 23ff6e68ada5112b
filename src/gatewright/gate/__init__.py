"""Checks, verdicts and feedback."""

from ..testing import Cause, Finding, Mark, Verdict
from .evidence import Evidence
from .gate import Gate
from .trial import Trial

__all__ = ["Cause", "Evidence", "Finding", "Gate", "Mark", "Trial", "Verdict"]
