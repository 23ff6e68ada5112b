"""A run in progress: it gives agents their turns, and checks and records their attempts. It is thread-safe."""

import functools
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

import msgspec
from msgspec import structs

from ..agents import AgentOptions, Allowance, GaveUp, Proposal, Turn
from ..agents.harm import judge_behaviour, untested_change
from ..gate import Evidence, Gate, Verdict
from ..models import Entry, Limit, Purse, Usage
from ..sim import Waves
from ..testing import Cause
from ..tools import Files, OutOfTimeError, check_deadline, digest, time_limit, versions, with_overrun
from ..trace import Attempt, Decision, Status, Trace
from . import feedback, review
from .gates import VisibleGate, gate_of
from .reward import reward
from .state import RunState

Watcher = Callable[[Attempt], None]
_log = logging.getLogger(__name__)
_NOT_EVALUATED = Evidence(Verdict.FAIL)


class BranchJournal:
    """One branch's entries in the trace. Bootstrap's are those of branch -1."""

    def __init__(self, trace: Trace, branch: int) -> None:
        self._trace, self._branch = trace, branch

    def append(self, entry: Entry) -> None:
        self._trace.spend(self._branch, entry)

    def entries(self) -> Sequence[Entry]:
        return [spending.entry for spending in self._trace.journal if spending.branch == self._branch]


class Session:
    def __init__(self, trace: Trace, watch: Watcher | None = None) -> None:
        self.trace, self.pack, self.state = trace, trace.pack, RunState(trace.pack)
        self.options = msgspec.convert(trace.setup.options, AgentOptions)
        self._watch, self._lock = watch, threading.RLock()
        self.last_words = ""
        """What the agent said when it gave up."""
        self._expensive_lock = threading.Lock()
        self._in_flight: dict[int, float] = {}
        self._gate = functools.lru_cache(4)(lambda count, held: gate_of(trace, self.state.disclosed[:count], held))
        self._files: dict[int, Files] = {}
        for attempt in trace.attempts:
            self.state.add(attempt)
        self._last: dict[int, Files] = {
            branch: trace.candidate(own[-1]) for branch, own in self.state.by_branch.items()
        }
        self._began = time.monotonic() - max((attempt.elapsed for attempt in trace.attempts), default=0)
        self._spent, self._counted = Usage(), 0
        budget = self.pack.policy.budget
        limit = Limit(budget.tokens, budget.cost, None if budget.time is None else budget.time - self.elapsed)
        self.purse = Purse(lambda: [spending.entry for spending in trace.journal], limit)

    def begin(self) -> None:
        """Judge the user's own files, or, after a stop on a broken tool, the attempt that it broke on."""
        last = self.trace.attempts[-1] if self.trace.attempts else None
        if last is None:
            self._judge(self.pack.start, self._draft("The files as they were"))
        elif _is_broken(last) and not self.state.pareto_front:
            self._judge(self.trace.candidate(last), self._draft(last.summary, last))
        self.run_expensive_checks()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def within_budget(self) -> AbstractContextManager[None]:
        """Holds a block to the budget of time. What is paid for must be saved outside it."""
        seconds = self.pack.policy.budget.time
        return time_limit(math.inf if seconds is None else with_overrun(seconds) - self.elapsed)

    @property
    def spent(self) -> Usage:
        with self._lock:
            fresh = self.trace.journal[self._counted :]
            self._spent = sum((spending.entry.usage for spending in fresh), self._spent)
            self._counted += len(fresh)
            return self._spent

    def budget_used(self) -> dict[str, float]:
        """How much of each budget is spent, from 0 to 1."""
        budget, spent = self.pack.policy.budget, self.spent
        used = {
            "iterations": self.state.iterations + len(self._in_flight),
            "tokens": spent.charged,
            "time": self.elapsed,
            "cost": spent.cost,
        }
        limits = {name: getattr(budget, name) for name in used if name in ("iterations", "time") or spent.requests}
        shares = {name: used[name] / limit if limit else 1.0 for name, limit in limits.items() if limit is not None}
        return shares | ({"runs": 1.0} if self.state.runs_left <= 0 else {})

    def turn(self, branch: int = 0) -> Turn | None:
        """The next turn, or None if the run has ended or a budget is spent."""
        state, budget = self.state, self.pack.policy.budget
        with self._lock:
            self._in_flight.pop(branch, None)
            if state.ending or max(self.budget_used().values()) >= 1:
                return None
            self._in_flight[branch] = time.monotonic()
            if self.options.model or self.options.command:
                self.trace.reserve()
            start, (gate, disclosures, _) = state.best, self._current_gate()
            history, stalled, spent = state.by_branch[branch][-50:], state.is_stalled(branch), self.spent
            files = self._files.get(start.number) or self.trace.candidate(start)
            self._files = {start.number: files}
        evidence = start.evidence
        if start.disclosures != disclosures or not evidence.checks:
            try:
                with self.within_budget():
                    evidence = gate.evaluate(files)
            except OutOfTimeError:
                check_deadline()
                self._in_flight.pop(branch, None)
                return None
        allowance = Allowance(
            budget.tokens - spent.charged,
            None if budget.time is None else budget.time - self.elapsed,
            None if budget.cost is None else budget.cost - spent.cost,
            budget.iterations - state.iterations - len(self._in_flight) + 1,
        )
        aside = feedback.set_aside(history[-1], start) if history and history[-1] is not start else ""
        return Turn(
            pack=self.pack.public(),
            worktree=self.trace.worktree(files),
            gate=VisibleGate(gate),
            evidence=evidence,
            feedback=feedback.for_next_turn(self.pack, start, evidence, aside),
            outcome=aside,
            history=[structs.replace(attempt, hidden=None) for attempt in history],
            start=start.number,
            stalled=stalled,
            journal=BranchJournal(self.trace, branch),
            allowance=allowance,
            purse=self.purse,
            branch=branch,
            last=self._last.get(branch),
            root=self.trace.repository.root,
            has_hidden_test=judge_behaviour(self.pack.evaluator.hidden),
        )

    def submit(self, turn: Turn, proposal: Proposal | GaveUp | None, agent: str) -> Attempt | None:
        """Judge and record what the agent left in the turn's worktree. None gives the turn back unused."""
        try:
            if not isinstance(proposal, Proposal):
                self.last_words = proposal.reason if proposal else ""
                return None
            draft = self._draft(proposal.summary, self.trace.attempts[turn.start])
            draft = structs.replace(draft, agent=proposal.agent or agent, branch=turn.branch, notes=proposal.notes)
            draft = structs.replace(draft, doubt=proposal.doubt)
            changes, candidate = turn.worktree.changes(), turn.worktree.candidate
            if proposal.conflict:
                return self._record(structs.replace(draft, decision=Decision.CONFLICT), candidate)
            if reason := review.objection(self.pack, changes):
                strays = {
                    path: data
                    for path, data in changes.items()
                    if path not in candidate and path not in self.pack.artifacts.private
                }
                return self._record(structs.replace(draft, reason=reason), candidate, strays)
            attempt = self._judge(candidate, draft)
            for other in proposal.alternatives if attempt.decision == Decision.UNCONFIRMED else ():
                self._judge(other.files, structs.replace(draft, agent="", summary=other.summary, doubt=other.doubt))
            return attempt
        finally:
            self._in_flight.pop(turn.branch, None)

    def run_expensive_checks(self, final: bool = False) -> None:
        """Run the expensive checks on the waiting attempts that are due. While one branch does, the others go on."""
        while self.state.waiting and self._expensive_lock.acquire(blocking=final):
            try:
                with self._lock:
                    due = self.state.next_for_expensive_checks(
                        1 if final else min(0.999, max(self.budget_used().values()))
                    )
                if due is None or self.state.ending:
                    return
                self._judge(
                    self.trace.candidate(due),
                    self._draft(due.summary, due),
                    [check.name for check in self.state.expensive_checks],
                )
            finally:
                self._expensive_lock.release()

    def _current_gate(self) -> tuple[Gate, int, int | None]:
        with self._lock:
            disclosures, held_to = len(self.state.disclosed), self.state.held_to
            return self._gate(disclosures, held_to), disclosures, held_to

    def _draft(self, summary: str, parent: Attempt | None = None) -> Attempt:
        notes = parent.notes if parent else ()
        return Attempt(
            number=0,
            parent=parent.number if parent else 0,
            summary=summary,
            decision=Decision.REJECTED,
            evidence=_NOT_EVALUATED,
            notes=notes,
            doubt=parent.doubt if parent else "",
        )

    def _judge(self, candidate: Files, attempt: Attempt, expensive: Sequence[str] = ()) -> Attempt:
        """An attempt that the budget of time cuts short is kept, and is not accepted."""
        try:
            return self._checked(candidate, attempt, expensive)
        except OutOfTimeError:
            check_deadline()  # a campaign's limit only pauses the run
            reason = "The budget of time ran out before its checks had finished."
            return self._record(structs.replace(attempt, evidence=Evidence(Verdict.UNKNOWN), reason=reason), candidate)

    def _checked(self, candidate: Files, attempt: Attempt, expensive: Sequence[str]) -> Attempt:
        """Visible checks, then whether it is an improvement, then the review, then the hidden checks."""
        gate, disclosures, held_to = self._current_gate()
        # The last run of an expensive check is due when the budget ends.
        limit = nullcontext if expensive else self.within_budget
        with limit():
            evidence = gate.evaluate(candidate, expensive=expensive)
        attempt = structs.replace(attempt, evidence=evidence, disclosures=disclosures, held_to=held_to)
        undecided = [check for check in evidence.checks if check.verdict == Verdict.UNKNOWN]
        waits = (
            evidence.verdict in (Verdict.PASS, Verdict.UNKNOWN)
            and undecided
            and all(check.skipped for check in undecided)
            and not expensive
        )
        earlier = self.state.seen.get(digest(dict(candidate))) if attempt.agent else None
        if earlier is not None:
            attempt = structs.replace(attempt, reason=f"It is the same as {feedback.attempt_name(earlier)}.")
        elif waits:
            attempt = structs.replace(attempt, decision=Decision.WAITING)
        elif evidence.verdict == Verdict.PASS:
            is_alternative = bool(attempt.doubt) and not attempt.agent and self.state.ending is not None
            reason = "" if is_alternative else self._why_no_improvement(evidence)
            reason = reason or self._model_objection(candidate, attempt)
            with limit():
                hidden = None if reason else gate.confirm(candidate)
                check_deadline()  # an automatic check that was cut short would not count against it
                doubt = "" if reason else self._doubt(candidate, attempt)
            if hidden and hidden.verdict != Verdict.PASS:
                reason = "It passes the visible checks, but the hidden ones do not confirm it."
            # Nobody asked for the user's own simulation model to be rewritten as hardware.
            is_own_model = hidden and hidden.checks[-1].cause is Cause.REFUSED and candidate == self.pack.start
            with self._lock:  # another branch may have got there first
                disclosed = None if is_own_model else self._disclosure(hidden)
                reason = reason or ("" if is_alternative else self._why_no_improvement(evidence))
                decision = Decision.REJECTED if reason else Decision.UNCONFIRMED if doubt else Decision.ACCEPTED
                reason = reason or doubt
                attempt = structs.replace(attempt, decision=decision, reason=reason, hidden=hidden, disclosed=disclosed)
                return self._record(attempt, candidate)
        return self._record(attempt, candidate)

    def _doubt(self, candidate: Files, attempt: Attempt) -> str:
        """Why an attempt cannot be accepted even if it passes every check."""
        if judge_behaviour(self.pack.evaluator.hidden):
            return ""
        return untested_change(self.pack, candidate) or attempt.doubt

    def _why_no_improvement(self, evidence: Evidence) -> str:
        if self.state.ending:
            return "The run had ended."
        if unmeasured := [
            objective.metric
            for objective in self.pack.acceptance.objectives
            if evidence.metric(objective.metric) is None
        ]:
            return f"{unmeasured[0]} could not be measured."
        return "" if self.state.improves(evidence) else "It passes, but is no better than the best so far."

    def _model_objection(self, candidate: Files, attempt: Attempt) -> str:
        if self.pack.policy.review != "model" or candidate == self.pack.start:
            return ""
        from ..agents.review import objection

        journal = BranchJournal(self.trace, attempt.branch)
        return objection(self.pack.public(), candidate, self.options, journal, self.purse)

    def _disclosure(self, hidden: Evidence | None) -> Waves | str | None:
        if not hidden or hidden.verdict != Verdict.FAIL or len(self.state.disclosed) >= self.pack.policy.disclose:
            return None
        finding = hidden.checks[-1]
        is_automatic = any(check.name == finding.name for check in self.pack.evaluator.automatic)
        return finding.name if is_automatic else finding.counterexample

    def _record(self, attempt: Attempt, candidate: Files, strays: Mapping[str, bytes | None] | None = None) -> Attempt:
        with self._lock:
            earlier = self.state.by_branch[attempt.branch][-1:]
            since = earlier[0].number if earlier else -1
            mine = (
                spending
                for spending in self.trace.journal
                if spending.branch == attempt.branch and spending.after > since
            )
            usage = sum((spending.entry.usage for spending in mine), Usage()) if attempt.agent else Usage()
            began = self._in_flight.pop(attempt.branch, None) if attempt.agent else None
            seconds = round(
                time.monotonic() - began if began else sum(check.seconds for check in attempt.evidence.checks), 3
            )
            content = digest(dict(candidate), *([dict(strays)] if strays else []))
            attempt = structs.replace(
                attempt, usage=usage, seconds=seconds, elapsed=round(self.elapsed, 3), content=content, tools=versions()
            )
            before = (self.trace.attempts[attempt.parent] if self.trace.attempts else attempt).evidence
            attempt = structs.replace(attempt, reward=reward(self.pack, attempt, before))
            attempt = self.trace.record(attempt, candidate, strays)
            self._files[attempt.number] = candidate
            if attempt.agent:
                self._last[attempt.branch] = candidate
            self.state.add(attempt)
            if _is_broken(attempt) and not self.state.pareto_front and (not attempt.agent or attempt.hidden):
                self.state.ending = Status.ERROR, (attempt.hidden or attempt.evidence).feedback
            if self.state.ending:
                self.purse.closed.set()
        _log.info("attempt %d, %s: %s", attempt.number, attempt.agent or "no agent", attempt.decision)
        if self._watch:
            self._watch(attempt)
        return attempt


def _is_broken(attempt: Attempt) -> bool:
    return (attempt.hidden or attempt.evidence).verdict == Verdict.ERROR
