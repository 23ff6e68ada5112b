"""Formal verification: transition systems, miters and the engines that decide them."""

from .equivalence import Comparison, Equivalence, compare, observe, port_difference

__all__ = ["Comparison", "Equivalence", "compare", "observe", "port_difference"]
