"""What checks find."""

import enum

from msgspec import Struct, structs

from ..pack import key
from ..sim import Waves, vcd

NOT_RUN = "Not run."


class Verdict(enum.StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"
    """Undecided within the check's limit, or not run."""
    ERROR = "error"
    """The harness or a tool is at fault, not the design."""


class Mark(Struct, frozen=True):
    """Something to show on a line of source, such as a line not covered or a mutant that survives."""

    path: str
    line: int
    text: str


class Finding(Struct, frozen=True, kw_only=True):
    """One check's result. It is stored in traces, so a new field needs a default."""

    name: str = ""
    verdict: Verdict
    metrics: dict[str, float] = {}
    feedback: str = ""
    """Short, and quoting no private file. The gate puts the name and verdict in front."""
    score: float = 0
    """From 0 to 1: how near a failing design is to passing."""
    unbuilt: bool = False
    """The design was refused or did not compile, so no predicate can accept it."""
    skipped: bool = False
    timed_out: bool = False
    waves: Waves | None = None
    """A few steps around the first mismatch, to draw."""
    counterexample: Waves | None = None
    """From power-up, with `expected`. That of a hidden check may be disclosed."""
    marks: tuple[Mark, ...] = ()
    artifacts: dict[str, str] = {}
    """Files for the user, by name."""
    tool: str = ""
    seeds: tuple[int, ...] = ()
    seconds: float = 0

    @property
    def outcome(self) -> str:
        """The verdict in a word or two. A check that does not apply says why in its feedback."""
        return self.verdict if not self.skipped else "not run" if self.feedback == NOT_RUN else "inconclusive"

    def __str__(self) -> str:
        return f"{self.name}: {self.verdict}. {self.feedback}".rstrip()


class Evidence(Struct, frozen=True):
    verdict: Verdict
    checks: tuple[Finding, ...] = ()
    feedback: str = ""

    @property
    def brief(self) -> tuple[Finding, ...]:
        """The findings without their waves and files."""
        return tuple(structs.replace(each, waves=None, counterexample=None, artifacts={}) for each in self.checks)

    @property
    def artifacts(self) -> dict[str, bytes]:
        """The checks' files, and the waves at each first mismatch, as `check/file`."""
        found = {f"{each.name}/{name}": text for each in self.checks for name, text in each.artifacts.items()}
        found |= {f"{each.name}/mismatch.vcd": vcd(each.waves) for each in self.checks if each.waves}
        return {name: text.encode() for name, text in found.items()}

    @property
    def passes(self) -> int:
        return sum(each.verdict == Verdict.PASS for each in self.checks)

    @property
    def score(self) -> float:
        """Orders designs by how near they are to passing."""
        return sum(1 if each.verdict == Verdict.PASS else 0.99 * each.score for each in self.checks)

    def metric(self, name: str) -> float | None:
        """The value of `check.metric`, if it was measured."""
        values = (
            value
            for each in self.checks
            for own, value in each.metrics.items()
            if key(f"{each.name}.{own}") == key(name)
        )
        return next(values, None)


def passed(feedback: str = "", **metrics: float) -> Finding:
    return Finding(verdict=Verdict.PASS, feedback=feedback, metrics=metrics)


def failed(feedback: str, **metrics: float) -> Finding:
    return Finding(verdict=Verdict.FAIL, feedback=feedback, metrics=metrics)


def unbuilt(feedback: str) -> Finding:
    return Finding(verdict=Verdict.FAIL, feedback=feedback, unbuilt=True)


def faulty(feedback: str) -> Finding:
    """The harness or a tool is at fault."""
    return Finding(verdict=Verdict.ERROR, feedback=feedback)


def nearness(mismatches: float, samples: float) -> float:
    """A score for a design that runs but fails. With no count of samples, fewer mismatches are still better."""
    return 0.1 + 0.9 * (1 - mismatches / samples if 0 < mismatches <= samples else 1 / (2 + mismatches))
