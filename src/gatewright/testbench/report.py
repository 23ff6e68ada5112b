"""The report on a generated testbench: its mutation score, the drafts' votes, and the questions left open."""

import enum

from msgspec import Struct

from ..models import Usage
from ..mutation import Counts


class Route(enum.StrEnum):
    REFERENCE = "reference"
    DRAFTS = "drafts"
    SPECIFICATION = "specification"
    DIRECT = "direct"


class Votes(Struct, frozen=True):
    drafts: int
    usable: int
    """Those that compile, run, and have the agreed ports."""
    behaviours: int
    passing: int
    """Those that pass the testbench."""

    def __str__(self) -> str:
        return f"{self.passing} of {self.drafts} drafts pass it ({self.usable} ran, in {self.behaviours} behaviours)"


class Ambiguity(Struct, frozen=True):
    """Two plausible readings of the specification. The testbench passes both."""

    question: str
    table: str
    """The inputs that separate them, and the outputs under each."""
    output: str
    steps: int
    """How long that input is."""
    drafts: tuple[str, ...]
    """Those that take the second reading."""


class Stage(Struct, frozen=True):
    name: str
    outcome: str


class Part(Struct, frozen=True):
    name: str
    steps: int


class Report(Struct, frozen=True):
    route: Route
    top: str
    trusted: bool
    """In a simulator it passed the reference, or a design that others agree with, and it is not mostly left open."""
    scenarios: tuple[Part, ...] = ()
    steps: int = 0
    samples: int = 0
    """The values of outputs that are compared."""
    mutants: Counts | None = None
    """Of the design that it was written from. One survives if it differs only where nothing is checked."""
    survivors: tuple[str, ...] = ()
    """The mutants that survived or are undecided, each as a one-line diff."""
    votes: Votes | None = None
    ambiguities: tuple[Ambiguity, ...] = ()
    stages: tuple[Stage, ...] = ()
    tokens: Usage = Usage()
    notes: tuple[str, ...] = ()


class Testbench(Struct, frozen=True):
    report: Report
    files: dict[str, bytes]
    """By name. `testbench.sv` is always one."""
