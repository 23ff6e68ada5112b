"""The check that runs cocotb tests."""

from typing import ClassVar

from .base import Check


class Cocotb(Check, frozen=True, kw_only=True):
    cost: ClassVar[int] = 1
