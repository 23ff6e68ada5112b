"""Compiling the terms of `hdl.sva` to automata in a transition system."""
