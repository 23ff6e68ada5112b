"""Netlists: many-lane four-state simulation, equivalence and proofs."""

from .circuits import Circuit, Unmodelled, netlist
from .comparison import Comparison, Equivalence, compare, observe, port_difference
from .simulation import Setting, first_mismatches, members, mismatches, simulate
from .stimulus import Stimulus, random_stimulus

__all__ = [
    "Circuit", "Comparison", "Equivalence", "Setting", "Stimulus", "Unmodelled", "compare", "first_mismatches",
    "members", "mismatches", "netlist", "observe", "port_difference", "random_stimulus", "simulate",
]  # fmt: skip
