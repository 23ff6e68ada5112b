"""AutoEval: grading a testbench against a golden design."""

from .evaluation import AGREEMENT, AutoEval, Candidate, Evaluation, pass_at_k
from .result import Grade, graded

__all__ = ["AGREEMENT", "AutoEval", "Candidate", "Evaluation", "Grade", "graded", "pass_at_k"]
