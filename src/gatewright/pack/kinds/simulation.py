"""The checks that lint, simulate or run a command."""

from typing import ClassVar

from msgspec import field

from ...sim import Simulator
from .base import Check, Pattern, Role, Seconds


class Lint(Check, frozen=True, kw_only=True):
    strict: bool = False
    """Fail on style warnings too."""
    allow: tuple[str, ...] = ()
    """Verilator's names of the warnings that do not fail, or `all`."""

    needs_primary: ClassVar[bool] = False
    metrics: ClassVar[tuple[str, ...]] = ("errors", "warnings")


class Simulate(Check, frozen=True, kw_only=True):
    pass_: Pattern = field(default="", name="pass")
    fail: Pattern = ""
    top: str = ""
    simulator: Simulator | None = None
    plusargs: tuple[str, ...] = ()
    timeout: Seconds = 30

    metrics: ClassVar[tuple[str, ...]] = ("mismatches", "samples")
    is_test: ClassVar[bool] = True
    runs_testbench: ClassVar[bool] = True


class Vectors(Check, frozen=True, kw_only=True):
    outputs: tuple[str, ...] = ()
    """The columns that are expected values, so that a design cannot turn one into an input."""
    inputs: tuple[str, ...] = ()
    simulator: Simulator | None = None
    timeout: Seconds = 30

    metrics: ClassVar[tuple[str, ...]] = ("mismatches", "samples")
    is_test: ClassVar[bool] = True


class Command(Check, frozen=True, kw_only=True):
    run: str = ""
    pass_: Pattern = field(default="", name="pass")
    fail: Pattern = ""
    mounts: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """`NAME=value`, or `NAME` to pass on the user's own value, which is then never stored."""
    network: bool = False
    measure: dict[str, Pattern] = {}  # noqa: RUF012 (msgspec copies it)
    """Metrics, each the first group of a pattern's last match."""
    timeout: Seconds = 600

    primary: ClassVar[str] = "run"
    cost: ClassVar[int] = 5
    role: ClassVar[Role] = Role.FLOW
    is_test: ClassVar[bool] = True

    @property
    def outside_access(self) -> tuple[str, ...]:
        variables = (f"${name}" for name in self.env if "=" not in name)
        return (*self.mounts, *variables, *(["the network"] if self.network else []))

    @property
    def is_repeatable(self) -> bool:
        return not (self.mounts or self.network or self.env)

    @property
    def command(self) -> str:
        return self.run

    def has_metric(self, metric: str) -> bool:
        return metric in self.measure
