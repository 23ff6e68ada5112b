"""Netlists: four-state lowering and bit-parallel simulation."""

from .circuit import Circuit, Unmodelled, netlist
from .simulation import first_mismatches, members, mismatches, simulate
from .stimulus import random_stimulus

__all__ = [
    "Circuit",
    "Unmodelled",
    "first_mismatches",
    "members",
    "mismatches",
    "netlist",
    "random_stimulus",
    "simulate",
]
