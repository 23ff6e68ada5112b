"""The check that scores a testbench by the mutants that it kills."""

from typing import ClassVar

from .base import Check


class Mutation(Check, frozen=True, kw_only=True):
    needs_primary: ClassVar[bool] = False
    cost: ClassVar[int] = 4
    verifies_testbench: ClassVar[bool] = True
