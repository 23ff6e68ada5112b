"""Verification as the artifact: what an agent's testbench may do, and whether its assertions say anything."""

from .assertions import Assertion, watched
from .guard import screen

__all__ = ["Assertion", "screen", "watched"]
