"""The small source edits that a design admits: mutants of a right design, and repairs of a wrong one."""

from .edit import Edit, Form, Kind, Site, apply, compatible
from .space import mutants, repairs

__all__ = ["Edit", "Form", "Kind", "Site", "apply", "compatible", "mutants", "repairs"]
