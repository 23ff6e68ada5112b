"""Runs an agent on one sample of a task, in a folder of its own, and summarises the run as a result row."""

from pathlib import Path

from msgspec import structs

from ..agents import Agent, GaveUp, Proposal, Turn, create_agent
from ..gate import Verdict
from ..loop import AgentFactory, evolve, new_trace
from ..models import Unusable
from ..tools import InputError
from ..trace import Repository, Result, Status, Trace
from ..trace.trace import runs
from .catalogue import run_folder
from .ledger import Halted, Ledger, Metered
from .records import Plan, Row, scored
from .scoring import confirmed, visible
from .task import Task


def run_sample(plan: Plan, task: Task, sample: int, ledger: Ledger, factory: AgentFactory | None) -> Row:
    """Begin the run, or go on with it. Raises Paused when the campaign's budget ends."""
    name = run_folder(task, sample)
    trace = _trace(plan, task, plan.out / name)

    def agent() -> Agent:
        return _Budgeted(factory() if factory else create_agent(plan.options, trace.pack), ledger, name)

    return structs.replace(_row(trace, evolve(trace, agent)), run=name)


def _trace(plan: Plan, task: Task, folder: Path) -> Trace:
    folder.mkdir(parents=True, exist_ok=True)
    pack = task.pack()
    if plan.iterations is not None:
        budget = structs.replace(pack.policy.budget, iterations=plan.iterations)
        pack = structs.replace(pack, policy=structs.replace(pack.policy, budget=budget))
    if runs(Repository.at(folder)) and (trace := Trace.open(folder)).setup.pack:
        if trace.pack.files != pack.files:
            raise InputError(f"{folder}: the task has changed since this run began. Remove the folder to run it anew.")
        return trace
    return new_trace(task.write(folder), plan.options, pack)


class _Budgeted:
    def __init__(self, agent: Agent, ledger: Ledger, run: str) -> None:
        self.name, self._agent, self._ledger, self._run = agent.name, agent, ledger, run
        self._journal: Metered | None = None

    def propose(self, turn: Turn) -> Proposal | GaveUp | None:
        self._ledger.check()
        self._journal = self._journal or Metered(turn.journal, self._ledger, f"{self._run}#{turn.branch}")
        try:
            return self._agent.propose(structs.replace(turn, journal=self._journal))
        except Unusable as error:
            raise Halted(error) from None


def _row(trace: Trace, result: Result) -> Row:
    """Iteration 0 is the agent's first attempt, as in HORIZON. Files that pass as they are count there too."""
    attempts = trace.attempts
    passing = next((attempt for attempt in attempts if attempt.evidence.verdict == Verdict.PASS), None)
    if passing:
        judged = attempts[result.attempt] if attempts[result.attempt].hidden else passing
        row = confirmed(visible(judged.evidence), judged.hidden)
        row = structs.replace(
            row, passed_at=max(0, sum(bool(attempt.agent) for attempt in attempts[: passing.number + 1]) - 1)
        )
    elif result.status == Status.ERROR:
        row = scored(Verdict.ERROR, result.reason)
    else:
        row = visible(attempts[result.attempt].evidence)
        row = structs.replace(row, detail=f"{result.reason} {row.detail}".strip())
    spent = [attempt.usage.total for attempt in attempts if attempt.agent]
    if rest := result.tokens.total - sum(spent):  # a last turn that gave no attempt
        spent.append(rest)
    return structs.replace(row, status=result.status, spent=tuple(spent), tokens=result.tokens)
