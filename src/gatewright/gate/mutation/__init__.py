"""Mutation scoring: how many small faults in a design its tests would catch."""

from .packs import gate_score
from .scoring import Counts, Fate, Mutant, listed, score
from .testers import Table, Testbench, Tester

__all__ = ["Counts", "Fate", "Mutant", "Table", "Testbench", "Tester", "gate_score", "listed", "score"]
