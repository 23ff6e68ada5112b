"""Verification as the artifact: what an agent's testbench may do, and whether its assertions say anything."""

from ...hdl.sva.vacuity import Assertion, with_vacuity_covers
from .guard import screen

__all__ = ["Assertion", "screen", "with_vacuity_covers"]
