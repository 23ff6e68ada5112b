"""The kinds of check that a harness can name: their options, defaults and validation. `gate.checks` runs them."""

from typing import get_args

from .base import Check, CheckDesign, Count, Role, Seconds
from .cocotb import Cocotb
from .formal import Equivalent, Holdout, Prove
from .mutation import Mutation
from .quality import Coverage, Synthesize
from .simulation import Command, Lint, Simulate
from .vectors import Vectors

AnyCheck = (
    Lint | Simulate | Vectors | Cocotb | Command | Equivalent | Prove | Holdout | Coverage | Mutation | Synthesize
)
KINDS: dict[str, type[Check]] = {kind.__name__.lower(): kind for kind in get_args(AnyCheck)}

__all__ = [
    "KINDS",
    "AnyCheck",
    "Check",
    "CheckDesign",
    "Cocotb",
    "Command",
    "Count",
    "Coverage",
    "Equivalent",
    "Holdout",
    "Lint",
    "Mutation",
    "Prove",
    "Role",
    "Seconds",
    "Simulate",
    "Synthesize",
    "Vectors",
]  # fmt: skip
