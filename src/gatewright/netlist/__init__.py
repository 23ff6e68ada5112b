"""Netlists: four-state lowering and bit-parallel simulation."""

from .circuit import Circuit, Unmodelled, netlist
from .simulation import Setting, first_mismatches, members, mismatches, simulate
from .stimulus import Stimulus, random_stimulus

__all__ = [
    "Circuit", "Setting", "Stimulus", "Unmodelled", "first_mismatches", "members", "mismatches", "netlist",
    "random_stimulus", "simulate",
]  # fmt: skip
