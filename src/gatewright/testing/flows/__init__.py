"""Running a project's own command in the sandbox, with stand-ins for the simulators on PATH.

A stand-in reports its command line and waits. Gatewright reads that line, seals the design under its macros, and
lets the real program run.
"""

from .run import FlowRecord, record_flow

__all__ = ["FlowRecord", "record_flow"]
