"""A design's edits, compiled once behind selectors: run in bit lanes, under a testbench, or through the prover."""

from .guards import FREE, SELECT
from .settle import survivors
from .testbench import unchanged, under_testbench
from .variants import Choice, Variants, in_parallel

__all__ = ["FREE", "SELECT", "Choice", "Variants", "in_parallel", "survivors", "unchanged", "under_testbench"]
