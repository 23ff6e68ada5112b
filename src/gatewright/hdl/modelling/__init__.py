"""Preparing source for Yosys, so that the netlist behaves as the source does in a simulator."""
