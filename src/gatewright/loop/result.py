"""The final result of a run: its status, its best attempt, and what the verdict rests on."""

from collections.abc import Callable
from typing import Any

from ..agents.harm import compiled_versions
from ..agents.turns import differences
from ..formal.account import Account, account
from ..gate import Verdict
from ..hdl import Design, is_verilog
from ..hdl.queries import modules_outside_top
from ..hdl.scanning import units
from ..pack import Pack
from ..tools import Files, OutOfTimeError, ToolError, in_parallel, time_limit
from ..trace import Attempt, Decision, Result, Status
from .session import Session

_SCORING_SECONDS = 3


def conclude(session: Session, fault: str = "", *, score: bool = False) -> Result:
    """The result as the run stands. It is stored, unless a fault stopped the run and `resume` could go on."""
    trace, state, pack = session.trace, session.state, session.pack
    status, reason = (Status.ERROR, fault) if fault else state.ending or (Status.EXHAUSTED, _why_exhausted(session))
    judged = next((attempt for attempt in reversed(trace.attempts) if attempt.hidden), None)
    if state.pareto_front and not fault:
        status, reason = Status.ACCEPTED, ""
    elif status == Status.EXHAUSTED and judged and judged.hidden and judged.hidden.verdict == Verdict.FAIL:
        status, reason = Status.REJECTED, f"A design passed the visible checks, but failed a hidden one. {reason}"
    advice: tuple[str, ...] = (f"Nothing is lost: go on with `gatewright resume {trace.run}`.",) if fault else ()
    if not trace.attempts:
        return Result(
            run=trace.run, status=status, reason=reason, tokens=session.spent, notes=advice, trace=trace.prefix
        )
    candidates = [attempt for attempt in trace.attempts if attempt.decision == Decision.UNCONFIRMED]
    if state.pareto_front:
        best = state.pareto_front[-1]
    elif candidates and not fault:
        best, advice = candidates[0], _choices(session, candidates)
    else:
        best = judged if judged and status != Status.EXHAUSTED else state.best
    accepted = status == Status.ACCEPTED
    confirmed = best.hidden and (pack.evaluator.hidden or best.hidden.verdict == Verdict.FAIL)
    first = next(
        attempt
        for attempt in reversed(trace.attempts)
        if attempt.content == trace.attempts[0].content and not attempt.agent
    )
    mutation_score, change = _measured(session, best) if accepted and score else (None, None)
    result = Result(
        run=trace.run,
        status=status,
        reason=reason,
        commit=best.commit if accepted else None,
        branch=trace.branch if state.pareto_front else None,
        iterations=state.iterations,
        hidden=best.hidden.verdict.value if best.hidden and confirmed else "none",
        disclosed=len(state.disclosed),
        tokens=session.spent,
        seconds=round(session.elapsed, 3),
        attempt=best.number,
        front=tuple(attempt.number for attempt in state.pareto_front) if pack.acceptance.objectives else (),
        candidates=tuple(attempt.number for attempt in candidates),
        objectives={
            objective.metric: (first.evidence.metric(objective.metric), best.evidence.metric(objective.metric))
            for objective in pack.acceptance.objectives
        },
        checks=best.evidence.brief,
        hidden_checks=best.hidden.brief if best.hidden else (),
        mutation_score=mutation_score,
        change=change,
        notes=(*pack.notes, *best.notes, *(_caveats(session, best) if accepted else advice)),
        diff=trace.diff(best),
        trace=trace.prefix,
    )
    if status != Status.ERROR:
        trace.finish(result)
    return result


def _measured(session: Session, best: Attempt) -> tuple[float | None, Account | None]:
    """Side by side, as each mostly waits for tools."""
    jobs: list[Callable[[Session, Attempt], Any]] = [_mutation_score, _change]
    score, change = in_parallel(lambda job: job(session, best), jobs, jobs=2)
    return score, change


def _change(session: Session, best: Attempt) -> Account | None:
    pack, candidate = session.pack, session.trace.candidate(best)
    if pack.edits_testbench or candidate == pack.start:
        return None
    try:
        with session.within_budget(), time_limit(_SCORING_SECONDS):
            versions = compiled_versions(pack, candidate)
            if not versions or not _is_all_under_top(pack, candidate, versions):
                return None
            return account(*versions, _SCORING_SECONDS)
    except (OutOfTimeError, ToolError):  # the run is accepted without it
        return None


def _is_all_under_top(pack: Pack, candidate: Files, versions: tuple[Design, Design]) -> bool:
    """An account compares one top, so it would call a change to any other module harmless."""
    changed = [path for path, data in candidate.items() if data != pack.start.get(path) and is_verilog(path)]
    if any(units(candidate[path]) and path not in versions[1].files for path in changed):
        return False
    before, after = map(modules_outside_top, versions)
    return all(before[name] == after[name] for name in before.keys() & after.keys())


def _mutation_score(session: Session, best: Attempt) -> float | None:
    from ..gate.mutation_score import gate_score

    try:
        with session.within_budget():
            return gate_score(session.pack, session.trace.candidate(best), _SCORING_SECONDS)
    except OutOfTimeError:
        return None


def _why_exhausted(session: Session) -> str:
    spent = [name for name, share in session.budget_used().items() if share >= 1]
    if spent:
        return f"The budget of {spent[0]} is spent. {session.last_words}".strip()
    return session.purse.refusal or session.last_words or "The agent has nothing more to try."


def _choices(session: Session, candidates: list[Attempt]) -> tuple[str, ...]:
    """A rival that the run went on to reject is shown too, since it is the reason for the doubt."""
    notes, first = [], candidates[0].number
    for attempt in session.trace.attempts[first + 1 :]:
        if attempt.decision == Decision.UNCONFIRMED:
            remarks = [attempt.reason]
        elif attempt.doubt and not attempt.agent and attempt.parent == candidates[0].parent:
            remarks = [attempt.doubt, f"It cannot be applied. {attempt.reason}"]
        else:
            continue
        changed = [
            f"  {line}" for line in differences(session.pack.start, session.trace.candidate(attempt)).split("\n")
        ]
        notes.append("\n".join([f"Attempt {attempt.number} passes too:", *changed[1:], *remarks, ""]))
    return (*notes, f"Add a test that settles it, or take one as it is: `gatewright apply --attempt {first}`.")


def _caveats(session: Session, best: Attempt) -> list[str]:
    automatic = {check.name for check in session.pack.evaluator.automatic}
    hidden = best.hidden.checks if best.hidden else ()
    notes = [
        f"{finding.name}: {finding.feedback.splitlines()[0]}"
        for finding in hidden
        if finding.name in automatic and finding.verdict == Verdict.PASS and finding.feedback
    ]
    if not session.pack.evaluator.hidden:
        notes.append("No hidden check confirmed this: the harness names none, and automatic ones can only reject.")
    if session.trace.candidate(best) == session.pack.start:
        notes.append("Nothing was changed: the files as they were are the best that passed.")
    return notes
