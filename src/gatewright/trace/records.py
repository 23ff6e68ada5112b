"""What a trace stores. Every later release must open these, so a new field needs a default."""

import enum
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ..formal.account import Account
from ..gate import Evidence, Finding
from ..models import Usage
from ..sim import Waves
from ..tools import InputError

VERSION = 1
_Record = TypeVar("_Record")


class Decision(enum.StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    WAITING = "waiting"
    """Nothing is wrong with it so far, and an expensive check has yet to run on it."""
    CONFLICT = "conflict"
    UNCONFIRMED = "unconfirmed"
    """It passes every check, and they are not enough to accept it. The user may apply it."""


class Status(enum.StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    UNCONFIRMED = "unconfirmed"
    EXHAUSTED = "exhausted"
    CONFLICT = "conflict"
    ERROR = "error"


class Reward(Struct, frozen=True):
    """HORIZON's vector. The first three are changes from the attempt that this one started from."""

    passes: int = 0
    coverage: float = 0
    quality: float = 0
    """The relative gain in the objectives."""
    tokens: int = 0
    """Negative, as is `seconds`."""
    seconds: float = 0


class Attempt(Struct, frozen=True, kw_only=True):
    """The note on an attempt's commit."""

    version: int = VERSION
    number: int
    """0 is the user's own files."""
    parent: int = 0
    branch: int = 0
    agent: str = ""
    """Empty where no agent made it: the start, or an earlier attempt given to an expensive check."""
    summary: str = ""
    decision: Decision
    reason: str = ""
    """Why it was not accepted, where the evidence does not say."""
    evidence: Evidence
    hidden: Evidence | None = None
    disclosed: Waves | str | None = None
    """What became visible after its hidden failure: a counter-example, or an automatic check by name."""
    disclosures: int = 0
    """How many had been made when it was evaluated."""
    held_to: int | None = None
    """The attempt that it had to be equivalent to."""
    reward: Reward = Reward()
    usage: Usage = Usage()
    seconds: float = 0
    elapsed: float = 0
    """Of the whole run, at its end."""
    notes: tuple[str, ...] = ()
    doubt: str = ""
    """Why passing the visible checks would not be enough."""
    content: str = ""
    """A hash of the editable files."""
    paths: tuple[str, ...] = ()
    """The editable files that it has."""
    tools: dict[str, str] = {}
    commit: str = ""
    """Filled in when the note is read."""


class Setup(Struct, frozen=True, kw_only=True):
    """How a run began."""

    version: int = VERSION
    run: str
    started: str
    harness: str
    options: dict[str, Any] = {}
    base: str = ""
    """The commit of the user's files as they were."""
    pack: str = ""
    """The pack's hash."""
    crlf: tuple[str, ...] = ()
    """The editable files that git stores with LF and checks out with CRLF."""
    filtered: bool = False
    """Whether its files were stored through git's clean filters."""
    branch: str = ""
    """Its name, if that is not gatewright/RUN."""


class Result(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    run: str
    status: Status
    reason: str = ""
    commit: str | None = None
    branch: str | None = None
    iterations: int = 0
    hidden: str = "none"
    """The verdict of the harness's hidden checks, `fail` if an automatic one failed, or `none`."""
    disclosed: int = 0
    tokens: Usage = Usage()
    seconds: float = 0
    attempt: int = 0
    """The best."""
    front: tuple[int, ...] = ()
    """With objectives, the accepted attempts that no other beats in all of them."""
    candidates: tuple[int, ...] = ()
    """Of an unconfirmed run, the attempts that pass and may be applied, the likeliest first."""
    objectives: dict[str, tuple[float | None, float | None]] = {}
    """Each objective at the start and in the best attempt."""
    checks: tuple[Finding, ...] = ()
    hidden_checks: tuple[Finding, ...] = ()
    mutation_score: float | None = None
    change: Account | None = None
    """What the accepted change does to the top module, if the starting design compiled and a few seconds settled it."""
    notes: tuple[str, ...] = ()
    diff: str = ""
    trace: str = ""


def encode(record: Struct) -> bytes:
    return msgspec.json.encode(record) + b"\n"


def decode(data: bytes, kind: type[_Record]) -> _Record:
    if (version := msgspec.json.decode(data, type=_Versioned).version) > VERSION:
        raise InputError(f"This trace has format version {version}. Upgrade Gatewright to open it.")
    return msgspec.json.decode(data, type=kind)


class _Versioned(Struct):
    version: int = VERSION
