"""A campaign's options, and the records of its results.jsonl and summary.json."""

from pathlib import Path

from msgspec import Struct

from ..agents import AgentOptions
from ..gate import Verdict
from ..models import Usage
from ..trace import Status

REFERENCE, START = "reference", "start"


class CampaignBudget(Struct, frozen=True):
    """The budget of a whole campaign. Tokens and cost count over all its starts, and time from the latest."""

    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None


class Plan(Struct, frozen=True, kw_only=True):
    suite: str
    path: Path
    out: Path
    only: tuple[str, ...] = ()
    answers: Path | str | None = None
    """A file or folder of recorded answers, `reference`, `start`, or None to run an agent."""
    hidden: bool = False
    """Also run the hidden checks on recorded answers that pass. They always run on an agent's designs."""
    options: AgentOptions = AgentOptions()
    direct: bool = False
    """For autoeval: ask for each testbench in one prompt, as the paper's baseline does."""
    samples: int = 1
    iterations: int | None = None
    """For each run, in place of the harness's."""
    budget: CampaignBudget = CampaignBudget()
    jobs: int = 1
    requests: int = 16
    cluster: str = ""


class Row(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A line of results.jsonl: one answer, or one run of an agent."""

    task_id: str
    sample: int
    verdict: Verdict
    """Of the suite's own testbench."""
    hidden: Verdict | None = None
    """Of the comparison with the reference, where it ran. `fail` means "differs from the reference"."""
    detail: str = ""
    unbuilt: bool = False
    """The design was refused or did not compile."""
    pending: bool = False
    """The campaign stopped before this had a verdict."""
    group: str = ""
    errata: tuple[str, ...] = ()
    weak: bool = False
    unofficial: bool = False
    """Scored on open tools in place of the suite's commercial simulator."""
    coverage: float | None = None
    seeds: tuple[int, ...] = ()
    seconds: float = 0
    eval0: bool | None = None
    eval1: bool | None = None
    eval2: bool | None = None
    agreement: float | None = None
    status: Status | None = None
    passed_at: int | None = None
    """The first iteration, from 0, whose design passed."""
    spent: tuple[int, ...] = ()
    """The tokens of each iteration."""
    tokens: Usage | None = None
    run: str = ""
    """The run's folder, below the campaign's."""


def scored(verdict: Verdict, detail: str = "") -> Row:
    """A row with only a verdict. The campaign fills in its task and sample."""
    return Row(task_id="", sample=0, verdict=verdict, detail=detail)


class PassAt(Struct, frozen=True):
    k: int
    value: float
    low: float
    high: float
    """A 95% Wilson interval, with the tasks as the trials."""


class Scores(Struct, frozen=True, kw_only=True):
    """The scores of a group of tasks. Rates go from 0 to 1, and are means over tasks."""

    name: str
    tasks: int
    samples: int
    passed: int
    failed: int
    unknown: int
    """Pending ones included."""
    errors: int
    pass_at: tuple[PassAt, ...]
    unaffected: float | None
    """pass@1 on the tasks that have no errata."""
    confirmed: float | None
    """The rate of passing the hidden checks too. None where they did not run."""
    differs: int
    """Samples that pass, but differ from the reference."""
    undecided: int
    """Samples that pass, and whose comparison with the reference is undecided or met a fault."""
    by_iteration: tuple[float, ...]
    """The best-so-far pass rate, from iteration 0 to the last that raised it. Empty for recorded answers."""
    last_iteration: int | None
    tokens_to_best: int
    tokens: Usage
    cached_share: float | None
    coverage: float | None
    """In percent, where a check measures it."""
    autoeval: tuple[float, float, float] | None
    """pass@1 of Eval0, Eval1 and Eval2."""


class TaskScore(Struct, frozen=True):
    task_id: str
    group: str
    samples: int
    passed: int
    confirmed: int
    errors: int
    errata: tuple[str, ...]
    weak: bool


class Summary(Struct, frozen=True, kw_only=True):
    """summary.json. Later releases must read it, so a new field needs a default."""

    version: int = 1
    suite: str
    source: str
    """The answers that were scored, or the agent that was run."""
    pending: int
    """Samples that are left for the next start."""
    seconds: float
    """Of this start."""
    total: Scores
    groups: tuple[Scores, ...]
    """Empty for a suite that has no categories."""
    tasks: tuple[TaskScore, ...]
    unanswered: tuple[str, ...]
    notes: tuple[str, ...]
    tools: dict[str, str]
