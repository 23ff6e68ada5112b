"""The check that scores a testbench by the mutants that it kills."""

from typing import Annotated, ClassVar

from msgspec import Meta, field

from ...sim import Simulator
from .base import Check, Pattern, Seconds
from .simulation import Simulate


class Mutation(Check, frozen=True, kw_only=True):
    """`files` are a testbench, run as by `simulate`. With none, the visible tests are scored."""

    pass_: Pattern = field(default="", name="pass")
    fail: Pattern = ""
    top: str = ""
    simulator: Simulator | None = None
    plusargs: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    """Buggy versions, in place of generated mutants. Each file stands in for the modules that it defines."""
    defines: tuple[str, ...] = ()
    """Macros that each turn on a bug in the design, as `NAME` or `NAME=value`. The testbench never sees them."""
    min: Annotated[float, Meta(ge=0, le=100)] | None = None
    """The score that passes."""
    limit: Annotated[int, Meta(ge=1)] = 2000
    """With more generated mutants than this, a fixed sample is scored."""
    timeout: Seconds = 300

    needs_primary: ClassVar[bool] = False
    path_fields: ClassVar[tuple[str, ...]] = ("files", "variants")
    metrics: ClassVar[tuple[str, ...]] = ("score", "total", "killed", "equivalent", "survived", "unknown")
    cost: ClassVar[int] = 4
    runs_testbench: ClassVar[bool] = True
    verifies_testbench: ClassVar[bool] = True

    @property
    def least_mutation_score(self) -> float:
        return self.min or 0

    def as_test(self) -> Check:
        shared = ("name", "files", "design", "parameters", "pass_", "fail", "top", "simulator", "plusargs")
        return Simulate(**{name: getattr(self, name) for name in shared}) if self.files else self

    @property
    def has_bugs(self) -> bool:
        return bool(self.variants or self.defines)
