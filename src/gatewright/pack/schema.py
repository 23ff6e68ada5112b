"""The pack: everything that a run depends on, frozen. Its paths are relative to the project's root."""

import posixpath
import re
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, structs

from ..project import glob_pattern, is_glob
from ..tools import Files, InputError, digest
from .kinds import AnyCheck, Check, Count, Seconds

VERSION = 1


class Budget(Struct, frozen=True):
    iterations: Count = 20
    tokens: Count = 1_000_000
    time: Seconds | None = None
    cost: Annotated[float, Meta(ge=0)] | None = None
    """In US dollars."""


class Policy(Struct, frozen=True):
    """What the agent is asked to do, and what it may spend."""

    goal: str = ""
    read: tuple[str, ...] = ()
    budget: Budget = Budget()
    review: Literal["rules", "model"] = "rules"
    disclose: int = 0


class Evaluator(Struct, frozen=True):
    """How the design is built and checked."""

    top: str
    sources: tuple[str, ...] = ()
    """The design's files in compile order, editable ones and headers included."""
    includes: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    parameters: tuple[tuple[str, str], ...] = ()
    data: tuple[str, ...] = ()
    clocks: tuple[str, ...] = ()
    resets: tuple[str, ...] = ()
    """Each is a port's name, after a `!` if it is active low."""
    checks: tuple[AnyCheck, ...] = ()
    hidden: tuple[AnyCheck, ...] = ()
    automatic: tuple[AnyCheck, ...] = ()
    """Hidden checks that the harness did not ask for. They can reject a design, but do not confirm it."""
    given: tuple[str, ...] | UnsetType = UNSET
    """Which of `clocks` and `resets` the user gave. The others were inferred from the starting design."""
    grants: tuple[str, ...] | UnsetType = UNSET
    """What the starting design does and may go on doing: see `hdl.grants`."""
    parameter_sets: tuple[tuple[tuple[str, str], ...], ...] | UnsetType = UNSET
    """All the harness's sets, where it has several. `parameters` is the first."""
    parameter_uses: tuple[tuple[str, tuple[tuple[str, str], ...]], ...] | UnsetType = UNSET
    """A module of the design and the values that it is given, for each instance elsewhere in the repository."""


class Objective(Struct, frozen=True):
    metric: str
    """`check.metric`"""
    maximize: bool = False


class Acceptance(Struct, frozen=True):
    predicate: str
    objectives: tuple[Objective, ...] = ()
    preserve: bool = False
    """Hold every candidate to equivalence with the first design that passes all checks."""


class Artifacts(Struct, frozen=True):
    """What may be changed and committed, and what no agent sees."""

    edit: tuple[str, ...] = ()
    """Paths and globs."""
    private: tuple[str, ...] = ()


class Skill(Struct, frozen=True):
    name: str
    text: str


class Pack(Struct, frozen=True):
    harness: str
    policy: Policy
    evaluator: Evaluator
    acceptance: Acceptance
    artifacts: Artifacts
    skills: tuple[Skill, ...] = ()
    notes: tuple[str, ...] = ()
    """Caveats about the checks, shown with the result."""
    files: dict[str, bytes] = {}
    """The pack's own copy of every file that it names, as it was at the start."""
    version: int = VERSION

    @property
    def hash(self) -> str:
        """The same before and after it is stored, which turns a default of 60 into 60.0."""
        return digest(Pack.from_json(self.to_json(), self.files))

    @property
    def folder(self) -> str:
        """The harness's folder. Empty at the root."""
        return posixpath.dirname(self.harness)

    @property
    def start(self) -> dict[str, bytes]:
        """The first candidate: the editable files as they were."""
        return {path: data for path, data in self.files.items() if self.may_edit(path)}

    @property
    def all_checks(self) -> tuple[Check, ...]:
        return (*self.evaluator.checks, *self.evaluator.hidden, *self.evaluator.automatic)

    @property
    def edits_testbench(self) -> bool:
        """Whether the agent writes the testbench, with the design fixed."""
        return any(self.is_testbench(path) for check in self.all_checks for path in check.paths)

    def is_testbench(self, path: str) -> bool:
        """Whether a check's file is one that the agent writes."""
        return path in self.artifacts.edit and path not in self.evaluator.sources

    def may_edit(self, path: str) -> bool:
        if path in self.artifacts.edit:
            return True
        if not any(glob_pattern(pattern).fullmatch(path) for pattern in self.artifacts.edit if is_glob(pattern)):
            return False
        # A glob admits new files, but none that the pack holds for another purpose.
        held = path in self.files or path in self.artifacts.private or path == self.harness
        return not held and not re.search(r"(?i)(^|/)\.(git|\./)", path)

    def public(self) -> "Pack":
        """The pack as an agent may see it: without the private files or the hidden checks."""
        private = set(self.artifacts.private)
        files = {path: data for path, data in self.files.items() if path not in private}
        return structs.replace(self, files=files, evaluator=structs.replace(self.evaluator, hidden=(), automatic=()))

    def to_json(self) -> bytes:
        """All but the files' contents."""
        return msgspec.json.format(msgspec.json.encode(structs.replace(self, files={})))

    @staticmethod
    def from_json(data: bytes, files: Files) -> "Pack":
        if (version := msgspec.json.decode(data)["version"]) > VERSION:
            raise InputError(f"This pack has format version {version}. Upgrade Gatewright to open it.")
        return structs.replace(msgspec.json.decode(data, type=Pack), files=dict(files))
