"""A run that its caller drives one attempt at a time, as an agent does over MCP."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, structs

from ..agents import AgentOptions, Proposal, Turn, check_options
from ..agents.briefing import briefing
from ..agents.model.file_changes import encoded
from ..agents.turns import summary as summarised
from ..agents.turns import with_own_work
from ..gate import Finding, Verdict
from ..gate.inspection import Explanation, Inspection
from ..loop import Session, conclude, new_trace, opened
from ..project import Project, is_glob
from ..tools import InputError, read_bytes
from ..trace import Decision, Result, Status, Trace
from .harnesses import StrPath

AGENT = "mcp"
UNGUARDED = (
    "The agent ran outside Gatewright's sandbox, so the private files and hidden checks could not be guarded from it."
)
_INLINED_TOKENS = 6000


class Step(Struct, frozen=True, omit_defaults=True):
    run: str
    decision: Decision | None = None
    """What became of the attempt that was submitted."""
    feedback: str = ""
    """What to do next, while the run goes on."""
    result: Result | None = None
    """Once it has ended."""


def start(
    harness: StrPath,
    *,
    model: str = "",
    base_url: str = "",
    effort: str = "",
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
) -> Step:
    """Freeze the harness and judge the files as they are. The feedback is the whole task."""
    options = check_options(AgentOptions(model=model, base_url=base_url, effort=effort))
    with opened(new_trace(Path(harness), options, clocks=clocks, resets=resets)) as session:
        return _next(session, whole=True)


def feedback(run: str, *, folder: StrPath = ".") -> Step:
    """The whole task again, as it stands."""
    with opened(Trace.open(Path(folder), run)) as session:
        return _next(session, whole=True)


def submit(run: str, files: Mapping[str, str] | None = None, summary: str = "", *, folder: StrPath = ".") -> Step:
    """Judge an attempt: whole files by their path from the project's root, or else the checkout's editable files."""
    with opened(Trace.open(Path(folder), run)) as session:
        if not (turn := _turn(session)):
            return _next(session)
        root, given = session.trace.repository.root, turn.worktree.candidate
        for name, text in (files or {}).items():
            path = name.removeprefix(f"{root}/")
            turn.worktree.write(path, encoded(text, turn.worktree.read(path)))
        for path in () if files else _editable(session, turn):
            is_own = (root / path).is_file() and (root / path).resolve() == root / path
            turn.worktree.write(path, read_bytes(root / path) if is_own else None)
        proposal = Proposal(summary or summarised("", given, turn.worktree.candidate), notes=(UNGUARDED,))
        attempt = session.submit(turn, proposal, AGENT)
        session.run_expensive_checks()
        return structs.replace(_next(session), decision=attempt.decision if attempt else None)


def why(run: str, signal: str, cycle: int, *, folder: StrPath = ".") -> Explanation:
    """Why a signal has its value in the attempt that a run goes on from."""
    with opened(Trace.open(Path(folder), run)) as session:
        if not (turn := _turn(session)):
            raise InputError(f"The run {run} has ended.")
        return Inspection(turn.pack, turn.gate, turn.worktree.candidate).why(signal, cycle)


def finish(run: str, conflict: str = "", *, folder: StrPath = ".") -> Step:
    """End a run with its best attempt. `conflict` says how the specification and the checks disagree, if they do."""
    with opened(Trace.open(Path(folder), run)) as session:
        if conflict and (turn := _turn(session)):
            session.submit(turn, Proposal(conflict, conflict=True), AGENT)
        return _ended(session)


def _editable(session: Session, turn: Turn) -> set[str]:
    trace = session.trace
    project = Project(trace.repository.root / trace.setup.harness)
    return {
        path
        for path in (*project.paths, *turn.pack.artifacts.edit, *turn.worktree.candidate)
        if turn.pack.may_edit(path) and not is_glob(path)
    }


def _turn(session: Session) -> Turn | None:
    if session.trace.result:
        return None
    session.begin()
    turn = session.turn()
    return turn and with_own_work(structs.replace(turn, stalled=False), AGENT)


def _next(session: Session, whole: bool = False) -> Step:
    if not (turn := _turn(session)):
        return _ended(session)
    return Step(session.trace.run, feedback=briefing(turn, _INLINED_TOKENS) if whole else turn.feedback)


def _ended(session: Session) -> Step:
    """The result, with nothing of the hidden checks but their verdicts."""
    if not (result := session.trace.result):
        session.run_expensive_checks(final=True)
        result = conclude(session)
    hidden = tuple(Finding(name=check.name, verdict=check.verdict) for check in result.hidden_checks)
    is_hidden_fault = result.status == Status.ERROR and any(check.verdict == Verdict.ERROR for check in hidden)
    reason = "A hidden check could not run. `gatewright resume` says why." if is_hidden_fault else result.reason
    notes = tuple(dict.fromkeys((*result.notes, UNGUARDED)))
    return Step(result.run, result=structs.replace(result, hidden_checks=hidden, reason=reason, notes=notes))
