"""The verdict on a pair of designs."""

import enum

from msgspec import Struct

from ..hdl.scope import Scope
from ..sim import Waves
from .engine import Method


class Equivalence(enum.StrEnum):
    EQUIVALENT = "equivalent"
    DIFFERENT = "different"
    UNKNOWN = "unknown"


class Comparison(Struct, frozen=True):
    verdict: Equivalence
    method: Method = Method.NONE
    counterexample: Waves | None = None
    """From power-up to the first difference: the reference's outputs as `expected`, the candidate's as `outputs`.

    Designs that are different have one, unless their ports differ.
    """
    depth: int = 0
    """In steps: the counter-example's length, or how far from power-up there is surely no difference."""
    reason: str = ""
    """Why the verdict is unknown, or how the ports differ. It does not quote the reference, so any agent may see it."""
    detail: str = ""
    """Lines to follow `reason`, which may quote either design."""
    scope: Scope = Scope()
    """With black boxes, the counter-example has a column `instance/pin` for each of their pins."""
