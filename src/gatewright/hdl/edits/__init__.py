"""The small source edits that a design admits: mutants of a right design, and repairs of a wrong one."""

from .edit import Edit, Form, Kind, Site, apply, compatible
from .literals import Hole, holes
from .mend import mends
from .redrive import bit_names, redriven
from .space import mutants, repairs, repairs_at

__all__ = [
    "Edit", "Form", "Hole", "Kind", "Site", "apply", "bit_names", "compatible", "holes", "mends", "mutants", "redriven",
    "repairs", "repairs_at",
]  # fmt: skip
