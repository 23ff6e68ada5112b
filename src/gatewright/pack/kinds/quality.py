"""The checks that measure coverage and quality of results."""

from typing import Annotated, ClassVar

from msgspec import Meta, field

from .base import Check, Pattern, Seconds

Percent = Annotated[float, Meta(ge=0, le=100)]


class Coverage(Check, frozen=True, kw_only=True):
    """With no `files`, it merges the coverage of the visible `simulate` and `vectors` checks."""

    pass_: Pattern = field(default="", name="pass")
    fail: Pattern = ""
    top: str = ""
    plusargs: tuple[str, ...] = ()
    line: Percent | None = None
    """This and the next five are the least figures that pass."""
    branch: Percent | None = None
    toggle: Percent | None = None
    overall: Percent | None = None
    cover: Percent | None = None
    assertions: Percent | None = None
    timeout: Seconds = 30

    needs_primary: ClassVar[bool] = False
    metrics: ClassVar[tuple[str, ...]] = ("line", "branch", "toggle", "overall", "cover", "assertions")
    cost: ClassVar[int] = 3
    runs_testbench: ClassVar[bool] = True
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

    def metric_hint(self, metric: str) -> str:
        return " It needs a `liberty` file." if metric == "delay" else super().metric_hint(metric)
