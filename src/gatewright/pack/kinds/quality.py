"""The checks that measure coverage and quality of results."""

from typing import ClassVar

from .base import Check


class Coverage(Check, frozen=True, kw_only=True):
    needs_primary: ClassVar[bool] = False
    cost: ClassVar[int] = 3
    verifies_testbench: ClassVar[bool] = True


class Synthesize(Check, frozen=True, kw_only=True):
    needs_primary: ClassVar[bool] = False
    cost: ClassVar[int] = 1
