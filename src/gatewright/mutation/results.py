"""What became of each mutant, and the mutation score."""

import enum
from collections import Counter
from collections.abc import Collection

from msgspec import Struct

from ..sim import Waves
from ..testing import Verdict


class Fate(enum.StrEnum):
    KILLED = "killed"
    EQUIVALENT = "equivalent"
    """Proved to behave as the design does, so no test could kill it."""
    SURVIVED = "survived"
    UNKNOWN = "unknown"
    """Not killed, and neither proved equivalent nor exposed in the time allowed."""


class Miss(enum.StrEnum):
    """Why the tests pass with a mutant."""

    UNKNOWN = ""
    NOT_NOTICED = "exercised and not noticed"
    """It changes an output under a test's own stimulus, so a check is missing."""
    NOT_EXERCISED = "never exercised"
    """It changes no output under any test's stimulus, so stimulus is missing."""


class Mutant(Struct, frozen=True):
    fate: Fate
    path: str
    line: int = 0
    """0 for a whole design that was given."""
    before: str = ""
    after: str = ""
    exposure: Waves | None = None
    """For a survivor, an input from power-up: the design's outputs as `expected`, and the mutant's as `outputs`."""
    miss: Miss = Miss.UNKNOWN
    outputs: tuple[str, ...] = ()
    """Those that it changes unnoticed, each as `module.port`."""


class Counts(Struct, frozen=True):
    """A mutant that does not compile is in none of these."""

    total: int = 0
    killed: int = 0
    equivalent: int = 0
    survived: int = 0
    unknown: int = 0

    @staticmethod
    def of(fates: Collection[Fate]) -> "Counts":
        counted = Counter(fates)
        return Counts(len(fates), *(counted[fate] for fate in Fate))

    @property
    def score(self) -> float | None:
        """The percentage killed, of those not proved equivalent. None if there are no such mutants."""
        killable = self.total - self.equivalent
        return 100 * self.killed / killable if killable else None

    def verdict(self, minimum: float) -> Verdict:
        """`unknown` if the undecided mutants could still raise the score to the minimum."""
        if self.score is None or self.score >= minimum:
            return Verdict.PASS
        at_best = 100 * (self.killed + self.unknown) / (self.total - self.equivalent)
        return Verdict.UNKNOWN if at_best >= minimum else Verdict.FAIL
