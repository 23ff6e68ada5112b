"""Running a test on a design, and reading its verdict.

The kinds of `Test` are in `verilog`, `vectors`, `hybrid`, `cocotb.test` and `command`, and are imported when needed.
"""

from .findings import Cause, Finding, Mark, Verdict
from .test import Test, merged_bench, seal_for_all

__all__ = ["Cause", "Finding", "Mark", "Test", "Verdict", "merged_bench", "seal_for_all"]
