"""Verification as the artifact: what an agent's testbench may do, and whether its assertions say anything."""

from ...hdl.sva.vacuity import Assertion, watched
from .guard import screen

__all__ = ["Assertion", "screen", "watched"]
