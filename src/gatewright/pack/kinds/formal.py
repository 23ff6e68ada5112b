"""The checks that prove, and those that hold out a variation of a visible check."""

from typing import ClassVar

from .base import Check


class Equivalent(Check, frozen=True, kw_only=True):
    cost: ClassVar[int] = 2


class Prove(Check, frozen=True, kw_only=True):
    needs_primary: ClassVar[bool] = False
    cost: ClassVar[int] = 2


class Holdout(Check, frozen=True, kw_only=True):
    needs_primary: ClassVar[bool] = False
    cost: ClassVar[int] = 3
