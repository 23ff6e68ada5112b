"""Mutation scoring: how many small faults in a design its tests would catch."""

from ..testing.testers import Table, Testbench, Tester
from .scoring import Counts, Fate, Mutant, listed, score

__all__ = ["Counts", "Fate", "Mutant", "Table", "Testbench", "Tester", "listed", "score"]
