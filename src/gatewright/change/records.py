"""What `diff` finds."""

import enum
from collections.abc import Iterable

from msgspec import Struct, field

from ..formal import Equivalence
from ..formal.account import Account
from ..mutation import Counts, Mutant

_SEVERITY = (Equivalence.EQUIVALENT, Equivalence.UNKNOWN, Equivalence.DIFFERENT)


class Presence(enum.StrEnum):
    CHANGED = "changed"
    ADDED = "added"
    REMOVED = "removed"


class ModuleDiff(Account, frozen=True, kw_only=True):
    """One module, under one set of parameter values."""

    name: str
    path: str
    parameters: dict[str, str] = field(default_factory=dict)
    overrides: dict[str, str] = field(default_factory=dict)
    """Those of its parameters that are not at their defaults."""
    presence: Presence = Presence.CHANGED
    attributes: tuple[str, ...] = ()
    """A sentence for each attribute, such as `ASYNC_REG`, that was added or removed. No proof reads them."""


class Pinning(Struct, frozen=True):
    """How well a harness's tests pin down the changed lines."""

    harness: str
    mutants: Counts = Counts()
    survivors: tuple[Mutant, ...] = ()
    """The mutants of changed lines that behave differently and pass every test."""
    notes: tuple[str, ...] = ()
    """What was not measured, and why."""


class Diff(Struct, frozen=True, kw_only=True):
    verdict: Equivalence
    before: str = ""
    after: str = ""
    modules: tuple[ModuleDiff, ...] = ()
    not_compared: tuple[str, ...] = ()
    """Changes outside those modules that no comparison covers. Any of them rules out `equivalent`."""
    testbenches: tuple[str, ...] = ()
    """The changed modules that have no ports and that nothing instantiates. They are not compared."""
    left_out: tuple[str, ...] = ()
    """The changed files that are outside the paths that were asked about."""
    changed_lines: dict[str, tuple[int, ...]] = {}
    """By file, the lines whose code was added or edited."""
    tests: Pinning | None = None

    @property
    def module_verdicts(self) -> list[ModuleDiff]:
        """For each module, the entry that decides its verdict."""
        worst_last = sorted(self.modules, key=lambda module: _SEVERITY.index(module.verdict))
        return list({(module.path, module.name): module for module in worst_last}.values())


def overall(verdicts: Iterable[Equivalence]) -> Equivalence:
    return max(verdicts, key=_SEVERITY.index, default=Equivalence.EQUIVALENT)
