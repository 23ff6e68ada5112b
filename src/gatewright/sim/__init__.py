"""Icarus and Verilator: building and running a testbench, and the waves on a design's ports."""

from .building import Build, Simulator, build, simulator_for, simulators_to_try
from .recording import record
from .replaying import Failure, replay, stopped_early
from .waves import Column, Waves, matches, show, vcd

__all__ = [
    "Build", "Column", "Failure", "Simulator", "Waves", "build", "matches", "record", "replay", "show",
    "simulator_for", "simulators_to_try", "stopped_early", "vcd",
]  # fmt: skip
