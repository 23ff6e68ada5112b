"""The base class of checks: the options that all have, and what each kind declares about itself."""

import enum
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Protocol, Self

from msgspec import UNSET, Meta, Struct, UnsetType

from ...hdl import Design, Interface
from ...tools import InputError, suggest

Seconds = Annotated[float, Meta(gt=0, title="time")]
"""Written in a harness as `90`, `90s`, `10m` or `2h`."""
Pattern = Annotated[str, Meta(title="pattern")]
"""A regular expression, searched for in each line."""
Count = Annotated[int, Meta(ge=0)]
ParameterSets = Annotated[tuple[dict[str, str], ...], Meta(title="parameters")]
"""Written in a harness as one set, `{DEPTH: 8}`, or a list of them."""


class Role(enum.Enum):
    """What a check's `files` are to the design."""

    BENCH = enum.auto()
    """Compiled or read beside the design: a testbench, a table, assertions. A design file among them is taken out."""
    REFERENCE = enum.auto()
    """Another version of the design. It may be the starting design itself, of which the pack keeps a copy."""
    PYTHON = enum.auto()
    """Python tests, with what they import or read, and any Verilog wrapper."""
    FLOW = enum.auto()
    """All that a flow which compiles for itself needs, the design too. With none listed, it gets the whole project."""


class Start(Protocol):
    """The files as they are before any change, against which a check is validated."""

    design: Design
    goal: str
    clocks: tuple[str, ...]
    """Those that the harness names."""

    def interface(self) -> Interface | None:
        """The design's ports or, while it is unwritten, a reference's."""

    def fixed_file(self, path: str) -> bytes | None:
        """The content of a check's file. None if the agent writes it."""

    def bench(self, paths: Sequence[str]) -> Design:
        """A check's files as a testbench."""

    def error(self, about: str, message: str) -> InputError:
        """An error at the harness's line that has the key or value `about`."""


class CheckDesign(Struct, frozen=True):
    """The design of one check, where it is not the harness's. Includes and defines are added to the harness's."""

    top: str = ""
    sources: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    defines: dict[str, str] = {}


class Check(Struct, frozen=True, kw_only=True, tag_field="kind", tag=str.lower):
    """A subclass's name is the check's kind, and its fields are the keys that a harness may give it.

    Stored packs must keep opening, so a new field needs a default.
    """

    name: str = ""
    files: tuple[str, ...] = ()
    timeout: Seconds = 60
    runs: Count | None = None
    """How many times a run may pay for this check."""
    proxy: str = ""
    """The metric of a cheaper check that picks the candidates for those runs. Lower is better, unless after a `-`."""
    design: CheckDesign | UnsetType = UNSET
    parameters: ParameterSets | UnsetType = UNSET
    """Each is laid over each of the harness's sets."""

    primary: ClassVar[str] = "files"
    """The field that the value after the kind fills."""
    needs_primary: ClassVar[bool] = True
    path_fields: ClassVar[tuple[str, ...]] = ("files",)
    """The fields that name files. They are resolved, and the files are frozen in the pack."""
    metrics: ClassVar[tuple[str, ...]] = ()
    cost: ClassVar[int] = 0
    """Checks run in order of cost. Those of cost 0 all run, and the others only while the design can still pass."""
    role: ClassVar[Role] = Role.BENCH
    is_test: ClassVar[bool] = False
    """Whether it drives the design and judges its behaviour, so that it can be scored by mutants or varied."""
    is_formal: ClassVar[bool] = False
    """Whether it judges the design's behaviour by a proof."""
    runs_testbench: ClassVar[bool] = False
    """Whether its `files` are a self-checking Verilog testbench."""
    verifies_testbench: ClassVar[bool] = False
    """Whether it grades a testbench, so that `edit` may name one."""
    from_prose: ClassVar[bool] = False
    """Whether a model may infer it from a harness's prose."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def paths(self) -> tuple[str, ...]:
        values = (getattr(self, field) for field in self.path_fields)
        return tuple(path for value in values for path in ((value,) if isinstance(value, str) else value) if path)

    @property
    def reruns_tests(self) -> bool:
        """Whether it has no test of its own, and runs the visible ones again."""
        return self.verifies_testbench and not self.files

    @property
    def outside_access(self) -> tuple[str, ...]:
        """What it may reach beyond the sandbox, in words for the user."""
        return ()

    @property
    def is_repeatable(self) -> bool:
        """Whether its result depends on the pack and the candidate alone, and so may be cached."""
        return True

    @property
    def command(self) -> str:
        """The shell command that it runs, if any."""
        return ""

    @property
    def least_mutation_score(self) -> float:
        """The percentage that it asks of the tests."""
        return 0

    @property
    def variations(self) -> tuple[str, ...]:
        """The other conditions under which it runs the visible tests."""
        return ()

    def as_test(self) -> "Check":
        """The check that runs its testbench, if it has one only to grade it."""
        return self

    def with_links(self, links: Callable[[], dict[str, str]]) -> Self:
        """The check with the project's symbolic links, if it may reach files through them."""
        return self

    def has_metric(self, metric: str) -> bool:
        return metric in self.metrics

    def metric_hint(self, metric: str) -> str:
        """The likely fix for a metric that it does not have."""
        return suggest(metric, self.metrics)

    def relative_to(self, folder: Path) -> Self:
        """The check with any paths that are not frozen in the pack made absolute."""
        return self

    def settled(self, start: Start) -> Self:
        """The check with the defaults that the starting files give, so that no candidate can change them.

        Raises InputError if it does not fit those files.
        """
        return self
