"""AutoEval: grading a testbench against a golden design."""

from .autoeval import AGREEMENT, Agreement, AutoEval, Candidate, Evaluation, pass_at_k

__all__ = ["AGREEMENT", "Agreement", "AutoEval", "Candidate", "Evaluation", "pass_at_k"]
