"""Mutation scoring: how many small faults in a design its tests would catch."""

from .mutants import GeneratedMutants, GivenMutants, Mutants, mutations
from .results import Counts, Fate, Mutant
from .run import MutationRun

__all__ = ["Counts", "Fate", "GeneratedMutants", "GivenMutants", "Mutant", "Mutants", "MutationRun", "mutations"]
