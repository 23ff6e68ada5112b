"""Small edits to a design's source. They are mutants of a correct design, and candidate repairs of a faulty one."""

from .compile_errors import compile_fixes
from .drivers import bit_names, replace_drivers
from .edit import Edit, Kind, apply, compatible
from .literals import Hole, holes
from .space import mutants, repairs, repairs_at

__all__ = [
    "Edit", "Hole", "Kind", "apply", "bit_names", "compatible", "compile_fixes", "holes", "mutants", "repairs",
    "repairs_at", "replace_drivers",
]  # fmt: skip
