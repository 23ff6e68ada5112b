"""The result of a test or a check: its verdict, the typed cause of a failure, and feedback for a person."""

import enum
from collections.abc import Iterable

from msgspec import Struct, structs

from ..hdl.scope import ParameterSet, Scope
from ..sim import Waves

NOT_RUN = "Not run."


class Verdict(enum.StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"
    """Undecided within the check's limit, or not run."""
    ERROR = "error"
    """The harness or a tool is at fault, not the design."""


class Cause(enum.StrEnum):
    """Why a finding is no pass. Code branches on this, and never on the feedback."""

    NONE = ""
    WRONG_BEHAVIOUR = "wrong behaviour"
    """The test ran, and reported a failure or was left waiting for the design."""
    TIMEOUT = "timeout"
    ENDED_BY_DESIGN = "ended by design"
    REFUSED = "refused"
    """The source does what a design, or an agent's testbench, may not."""
    COMPILE_ERROR = "compile error"
    BENCH_COMPILE_ERROR = "bench compile error"
    """A testbench and a design do not compile together. Either may be at fault."""
    PORT_MISMATCH = "port mismatch"
    BAD_TESTBENCH = "bad testbench"
    """It could not judge any design: it never ends, or has no way to fail."""
    NEVER_FAILS = "never fails"
    """The test still passes when the design's outputs are corrupted."""
    ENVIRONMENT = "environment"
    """The harness or a tool."""
    NOT_RUN = "not run"
    NOT_APPLICABLE = "not applicable"


class Control(enum.StrEnum):
    """Whether a test's negative control stands behind a finding."""

    NONE = ""
    RUN = "run"
    EXCUSED = "excused"


class Log(Struct, frozen=True):
    """What a run printed and how it ended, for the negative control to compare with other runs."""

    lines: tuple[str, ...] = ()
    """Empty where explicit readers alone give the verdict."""
    is_stalled: bool = False
    has_ending: bool = False
    """The simulator reported a $finish."""
    reached_end: bool = False
    """That $finish is the test's own last one."""
    lacks_success: bool = False
    """The testbench has a message of success, and printed none."""
    said_everything: bool = False
    """Each of its messages of success can come only once, and did."""
    is_testbench_alone: bool = False
    """Only a testbench printed it, and the user gave no pattern."""


class Mark(Struct, frozen=True):
    """Something to show on a line of source, such as a line not covered or a mutant that survives."""

    path: str
    line: int
    text: str


class Finding(Struct, frozen=True, kw_only=True):
    """One check's result. It is stored in traces, so a new field needs a default."""

    name: str = ""
    verdict: Verdict
    cause: Cause = Cause.NONE
    names: tuple[str, ...] = ()
    """The ports or modules that keep the design from fitting the check."""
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
    control: Control = Control.NONE
    log: Log | None = None
    """Only between a reader and the negative control. No `Test.run` returns one."""
    tool: str = ""
    seeds: tuple[int, ...] = ()
    seconds: float = 0
    scope: Scope = Scope()
    """What a formal verdict covers."""
    parameters: ParameterSet | None = None
    """The set that it is about, where a harness has others."""

    def __post_init__(self) -> None:
        if self.skipped and self.cause is Cause.NONE:  # stored before findings had a cause
            structs.force_setattr(self, "cause", Cause.NOT_RUN if self.feedback == NOT_RUN else Cause.NOT_APPLICABLE)

    @property
    def outcome(self) -> str:
        """The verdict in a word or two. A check that does not apply says why in its feedback."""
        return {Cause.NOT_RUN: "not run", Cause.NOT_APPLICABLE: "inconclusive"}.get(self.cause, self.verdict)

    def __str__(self) -> str:
        said = f"{self.name}: {self.verdict}. {self.feedback}".rstrip()
        return f"{said}\n{self.scope}".rstrip()


def passed(feedback: str = "", **metrics: float) -> Finding:
    return Finding(verdict=Verdict.PASS, feedback=feedback, metrics=metrics)


def failed(feedback: str, **metrics: float) -> Finding:
    return Finding(verdict=Verdict.FAIL, cause=Cause.WRONG_BEHAVIOUR, feedback=feedback, metrics=metrics)


def timed_out(feedback: str) -> Finding:
    return Finding(verdict=Verdict.FAIL, cause=Cause.TIMEOUT, feedback=feedback, timed_out=True)


def unbuilt(feedback: str, cause: Cause = Cause.REFUSED, names: Iterable[str] = ()) -> Finding:
    return Finding(verdict=Verdict.FAIL, cause=cause, names=tuple(names), feedback=feedback, unbuilt=True)


def faulty(feedback: str, cause: Cause = Cause.ENVIRONMENT) -> Finding:
    """The harness or a tool is at fault."""
    return Finding(verdict=Verdict.ERROR, cause=cause, feedback=feedback)


def not_applicable(feedback: str) -> Finding:
    return Finding(verdict=Verdict.UNKNOWN, cause=Cause.NOT_APPLICABLE, feedback=feedback, skipped=True)


def nearness(mismatches: float, samples: float) -> float:
    """A score for a design that runs but fails. With no count of samples, fewer mismatches are still better."""
    return 0.1 + 0.9 * (1 - mismatches / samples if 0 < mismatches <= samples else 1 / (2 + mismatches))
