"""Writing testbenches: from a trusted design, from drafts that agree, or with a model from a specification.

The model's routes are in `generate`, which is slow to import.
"""

from .emit import NAME, SECONDS
from .from_designs import from_drafts, from_reference
from .header import find_header
from .report import Report, Testbench

__all__ = ["NAME", "SECONDS", "Report", "Testbench", "find_header", "from_drafts", "from_reference"]
