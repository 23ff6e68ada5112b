"""The verdict on a task, and on each of its properties."""

import enum
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from ...sim import Waves


class Outcome(enum.StrEnum):
    """Of one property, the worst first."""

    REFUTED = "refuted"
    VACUOUS = "vacuous"
    UNREACHABLE = "unreachable"
    UNREACHED = "unreached"
    """A cover that no run of the task's depth reaches."""
    UNKNOWN = "unknown"
    BOUNDED = "bounded"
    """An assertion that no run of the task's depth fails. That is no proof."""
    PROVED = "proved"
    COVERED = "covered"


class Status(enum.StrEnum):
    """Of one task."""

    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"
    ERROR = "error"


class PropertyVerdict(Struct, frozen=True):
    name: str
    """Its instance and label, where it has them."""
    place: str
    """`path:line`"""
    verdict: Outcome
    depth: int = 0
    """In steps: the length of its witness, or how far from power-up there surely is none."""
    reason: str = ""
    waves: Waves | None = None
    shown: tuple[str, ...] = ()
    """The signals in the waves that it reads."""
    cycle: int = 0
    """That in which its witness fails it or covers it."""
    loop: int | None = None
    """For a witness that never ends, the cycle from which it repeats."""
    waveform: str = ""
    """The VCD file, where the waves were saved."""

    def __str__(self) -> str:
        return f"{self.place} ({self.name})" if self.name else self.place


class TaskVerdict(Struct, frozen=True, kw_only=True):
    name: str
    mode: str
    verdict: Status
    as_expected: bool = False
    """Whether the task's `expect` allows that verdict."""
    bounded: bool = False
    """The verdict is only about the task's first `depth` steps."""
    depth: int = 0
    feedback: str = ""
    properties: tuple[PropertyVerdict, ...] = ()
    elaborated: tuple[str, ...] = ()
    """The files that its model was built from, by the names that the script uses."""

    @property
    def headline(self) -> str:
        verdict = f"bounded {self.verdict}" if self.bounded else self.verdict
        remark = ""
        if self.as_expected != (self.verdict is Status.PASS):
            remark = ", as the job expects" if self.as_expected else ", which the job does not expect"
        return f"{self.name or self.mode}: {verdict}{remark}."


def overall(tasks: Sequence[TaskVerdict]) -> Status:
    """A pass if every task ended as expected. One that passes where it should not is a failure."""
    unexpected = {
        Status.FAIL if task.verdict is Status.PASS else task.verdict for task in tasks if not task.as_expected
    }
    return next((status for status in (Status.FAIL, Status.ERROR, Status.UNKNOWN) if status in unexpected), Status.PASS)


def status_of(properties: Sequence[PropertyVerdict]) -> Status:
    outcomes = {own.verdict for own in properties}
    if outcomes & {Outcome.REFUTED, Outcome.VACUOUS, Outcome.UNREACHABLE, Outcome.UNREACHED}:
        return Status.FAIL
    return Status.UNKNOWN if Outcome.UNKNOWN in outcomes else Status.PASS


def tally(properties: Sequence[PropertyVerdict]) -> str:
    counts = Counter(own.verdict for own in properties)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome])
