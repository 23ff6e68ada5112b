"""Starting a run, going on with one, and applying its result."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from ..agents import AgentOptions, check_options
from ..loop import AgentFactory, Watcher, apply_attempt, evolve, new_trace
from ..tools import InputError
from ..trace import Decision, Result, Status, Trace
from .harnesses import StrPath


def run(
    harness: StrPath,
    *,
    agent: str | AgentFactory = "",
    model: str = "",
    base_url: str = "",
    effort: str = "",
    command: str = "",
    branches: int = 1,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    watch: Watcher | None = None,
) -> Result:
    """Evolve the editable files until the gate passes or a budget is spent. The user's checkout is not changed.

    `agent` is a name, or a function that makes an `Agent`. `watch` is told of each attempt.
    """
    name, factory = (agent, None) if isinstance(agent, str) else ("", agent)
    options = check_options(AgentOptions(name, model, base_url, command, branches, effort))
    return evolve(new_trace(Path(harness), options, clocks=clocks, resets=resets), factory, watch, score=True)


def resume(
    run: str | None = None, *, folder: StrPath = ".", agent: AgentFactory | None = None, watch: Watcher | None = None
) -> Result:
    """Go on with a run, by default the latest, under its own options. A finished run gives its result."""
    return evolve(Trace.open(Path(folder), run), agent, watch, score=True)


def apply(run: str | None = None, *, folder: StrPath = ".", attempt: int | None = None) -> Result:
    """Write a run's accepted files into the checkout. `attempt` chooses another, or an unconfirmed one."""
    trace = Trace.open(Path(folder), run)
    result = trace.result
    if result and result.candidates and attempt is None:
        numbers = ", ".join(map(str, result.candidates))
        raise InputError(f"The run {trace.run} ended as unconfirmed. Choose with --attempt, from {numbers}.")
    if result is None or not (result.status == Status.ACCEPTED or result.candidates):
        state = f"ended as {result.status}" if result else "has not finished"
        raise InputError(
            f"The run {trace.run} {state}, so there is nothing to apply. `gatewright show` has its best attempt."
        )
    chosen = trace.attempt(result.attempt if attempt is None else attempt)
    if chosen.decision not in (Decision.ACCEPTED, Decision.UNCONFIRMED):
        raise InputError(f"Attempt {chosen.number} was not accepted, so it cannot be applied.")
    written = apply_attempt(trace, chosen)
    note = f"Applied to {', '.join(written)}." if written else "The checkout already has these files."
    return structs.replace(
        result, attempt=chosen.number, commit=chosen.commit, diff=trace.diff(chosen), notes=(*result.notes, note)
    )
