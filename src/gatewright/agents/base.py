"""The agent interface: the `Turn` that the loop gives an agent, and the `Proposal` that it returns."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from ..gate import Evidence, Finding
from ..models import Client, Journal, Limit, Purse
from ..pack import Pack
from ..sim import Waves
from ..tools import Files
from ..trace import Attempt, Worktree

MAX_EDIT_BYTES = 16 << 20


class AgentOptions(Struct, frozen=True):
    """A run's options. They are stored in its trace, so they hold no key, and a new field needs a default."""

    agent: str = ""
    """`repair`, `model`, `command` or `stimulus`. Empty: with a model, repair first and then the model."""
    model: str = ""
    base_url: str = ""
    command: str = ""
    """For the `command` agent: a preset's name or a command line."""
    branches: int = 1
    effort: str = ""
    """The model's reasoning effort. Empty: the default."""

    def client(self, journal: Journal, limit: Limit | Purse) -> Client:
        return Client(self.model, self.base_url, journal, limit, self.effort)


class Allowance(Struct, frozen=True):
    """What is left of the budget."""

    tokens: int
    seconds: float | None = None
    cost: float | None = None
    attempts: int | None = None
    """Counting the current attempt."""


class Visible(Protocol):
    """The visible checks, and no way to the hidden ones. A candidate is all of the editable files."""

    @property
    def names(self) -> list[str]: ...

    def evaluate(self, candidate: Files, *, explain: bool = True) -> Evidence: ...

    def screen(self, candidate: Files, failing: Collection[str]) -> Evidence: ...

    def waves(self, name: str, candidate: Files) -> Waves | None: ...

    def failure_waves(self, finding: Finding, candidate: Files) -> Waves | None: ...


class Turn(Struct, frozen=True):
    pack: Pack
    """Without the private files and the hidden checks."""
    worktree: Worktree
    """At the best attempt so far. What the agent leaves in it is its attempt."""
    gate: Visible
    evidence: Evidence
    """The checks' results on the worktree as the agent receives it."""
    feedback: str
    """For the agent: what became of its last attempt, and what is wrong with the worktree or could be better."""
    history: Sequence[Attempt]
    """This branch's attempts, oldest first, without their hidden evidence."""
    start: int
    """The attempt that the worktree is at. 0 is the user's own files."""
    stalled: bool
    """The last attempt repeated an earlier one, or several in a row were no better: start afresh."""
    journal: Journal
    """This branch's record of model requests. Append each paid reply before acting on it."""
    allowance: Allowance
    purse: Purse
    """The budget that all branches pay from. It closes when the run ends."""
    branch: int = 0
    last: Files | None = None
    """The editable files of this branch's last attempt."""
    root: Path | None = None
    """The user's project on disk, which a program that edits must be kept out of."""
    outcome: str = ""
    """The first part of `feedback`: what became of the last attempt, if the worktree does not continue from it."""
    has_hidden_test: bool = False
    """Whether a hidden check will judge the behaviour of an attempt that passes."""


class Alternative(Struct, frozen=True):
    """Other editable files that pass the visible checks."""

    summary: str
    files: Files
    doubt: str
    """How it differs from the proposal, and what it loses."""


class GaveUp(Struct, frozen=True):
    """An agent has nothing more to try, and something to tell the user."""

    reason: str


class Proposal(Struct, frozen=True):
    summary: str
    """One line, for the commit."""
    agent: str = ""
    """Who made it, where that is not the agent's own name."""
    conflict: bool = False
    """The specification and the gate disagree, as `summary` says. This ends the run."""
    notes: tuple[str, ...] = ()
    """For the result, if this attempt is the one that is accepted."""
    doubt: str = ""
    """Why passing the visible checks is not enough. Unless a hidden check confirms it, the run ends unconfirmed."""
    alternatives: tuple[Alternative, ...] = ()
    """What the user is then offered beside it."""


class Agent(Protocol):
    name: str

    def propose(self, turn: Turn) -> Proposal | GaveUp | None:
        """Edit the worktree. None if there is nothing more to try, or the budget is spent."""
