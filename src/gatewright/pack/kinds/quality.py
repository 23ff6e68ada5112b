"""The checks that measure coverage and quality of results."""

from typing import ClassVar

from .base import Check, Seconds


class Coverage(Check, frozen=True, kw_only=True):
    needs_primary: ClassVar[bool] = False
    cost: ClassVar[int] = 3
    verifies_testbench: ClassVar[bool] = True


class Synthesize(Check, frozen=True, kw_only=True):
    liberty: tuple[str, ...] = ()
    """The cell library. Without one, `area` is a generic estimate and there is no `delay`."""
    timeout: Seconds = 600

    primary: ClassVar[str] = "liberty"
    needs_primary: ClassVar[bool] = False
    path_fields: ClassVar[tuple[str, ...]] = ("files", "liberty")
    metrics: ClassVar[tuple[str, ...]] = ("area", "cells", "flops", "latches", "depth")
    cost: ClassVar[int] = 1

    def has_metric(self, metric: str) -> bool:
        return metric in self.metrics or (metric == "delay" and bool(self.liberty))
