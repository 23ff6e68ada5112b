"""Equivalence by transaction: the same transfers in the same order, whatever the latency and the buffering."""
