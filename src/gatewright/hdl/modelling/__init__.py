"""Preparing source for a netlist that behaves as a simulator does."""
