"""The checks that lint, simulate or run a command."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Self

from msgspec import field, structs

from ... import hdl
from ...sim import Simulator
from ...tools import nearest, suggest
from .base import Check, Pattern, Role, Seconds, Start


class Lint(Check, frozen=True, kw_only=True):
    strict: bool = False
    """Fail on style warnings too."""
    allow: tuple[str, ...] = ()
    """Verilator's names of the warnings that do not fail, or `all`."""

    needs_primary: ClassVar[bool] = False
    metrics: ClassVar[tuple[str, ...]] = ("errors", "warnings")
    from_prose: ClassVar[bool] = True


class Simulate(Check, frozen=True, kw_only=True):
    pass_: Pattern = field(default="", name="pass")
    fail: Pattern = ""
    top: str = ""
    simulator: Simulator | None = None
    plusargs: tuple[str, ...] = ()
    control: bool = True
    """Whether a pass counts only once the test has been seen to fail on corrupted outputs."""
    timeout: Seconds = 30

    metrics: ClassVar[tuple[str, ...]] = ("mismatches", "samples")
    is_test: ClassVar[bool] = True
    runs_testbench: ClassVar[bool] = True
    from_prose: ClassVar[bool] = True

    def settled(self, start: Start) -> Self:
        """With the testbench's top module named. The testbench must instantiate the design."""
        if any(start.fixed_file(path) is None for path in self.files):
            return self
        bench, design, top = start.bench(self.files), start.design, start.design.top
        found, design_modules = hdl.names(bench), hdl.names(design).modules
        if top in found.modules:
            raise start.error(
                self.kind, f"the testbench's files define `{top}` themselves, so the design would not be tested."
            )
        if not hdl.syntax_errors(bench) and not found.instantiated & {top, *design_modules}:
            undefined = found.instantiated - set(found.modules)
            meant = nearest(top, undefined)
            fix = f' Is `top` "{meant}"?' if meant else suggest(top, undefined)
            raise start.error(self.kind, f"the testbench does not instantiate `{top}`, so it would test nothing.{fix}")
        if self.top and self.top not in found.modules:
            raise start.error(self.top, f'the testbench has no module "{self.top}".{suggest(self.top, found.modules)}')
        roots = hdl.roots(bench)
        if not self.top and len(roots) > 1:
            design_or_stub = design if top in design_modules else hdl.Design.of(f"module {top}; endmodule", top)
            driving = hdl.driving_roots(bench, design_or_stub)
            if len(driving) != 1:
                choices = " or ".join(driving or roots)
                raise start.error(self.kind, f"the testbench's top could be {choices}. Name it with `top:`.")
            roots = tuple(driving)
        return structs.replace(self, top=self.top or "".join(roots[:1]))


class Command(Check, frozen=True, kw_only=True):
    run: str = ""
    pass_: Pattern = field(default="", name="pass")
    fail: Pattern = ""
    prints: str = ""
    """Lines that its standard output must hold, in this order."""
    simulates: bool = False
    """Whether it is an error for the command to end without running a simulation."""
    mounts: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """`NAME=value`, or `NAME` to pass on the user's own value, which is then never stored."""
    network: bool = False
    requires: tuple[str, ...] = ()
    """Python packages, or files that list them. By default, the project's own list, if the flow needs one."""
    python: str = ""
    """The user's own Python environment, in place of one that is installed."""
    links: dict[str, str] = {}  # noqa: RUF012
    """The targets of the project's symbolic links. They are filled in when the harness is compiled."""
    measure: dict[str, Pattern] = {}  # noqa: RUF012 (msgspec copies it)
    """Metrics, each the first group of a pattern's last match."""
    control: bool = True
    """Whether a pass counts only once the test has been seen to fail on corrupted outputs."""
    timeout: Seconds = 600
    simulation_timeout: Seconds | None = None
    """The processor time for one simulation, without its build."""

    primary: ClassVar[str] = "run"
    cost: ClassVar[int] = 5
    role: ClassVar[Role] = Role.FLOW
    from_prose: ClassVar[bool] = True
    is_test: ClassVar[bool] = True

    @property
    def outside_access(self) -> tuple[str, ...]:
        variables = (f"${name}" for name in self.env if "=" not in name)
        return (*self.mounts, *filter(None, [self.python]), *variables, *(["the network"] if self.network else []))

    @property
    def is_repeatable(self) -> bool:
        return not (self.mounts or self.network or self.env or self.python)

    @property
    def command(self) -> str:
        return self.run

    def with_links(self, links: Callable[[], dict[str, str]]) -> Self:
        """A pack holds each file under one name, and a command may reach it through any link."""
        return structs.replace(self, links=links())

    def has_metric(self, metric: str) -> bool:
        return metric in self.measure

    def metric_hint(self, metric: str) -> str:
        return suggest(metric, self.measure)

    def relative_to(self, folder: Path) -> Self:
        def absolute(name: str) -> str:
            return name if name[:1] in "~$/" else str(folder / name)

        return structs.replace(self, mounts=tuple(map(absolute, self.mounts)), python=absolute(self.python))
