"""Starting or resuming a run, and giving agents turns until the gate passes or a budget is spent."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import msgspec

from ..agents import Agent, AgentOptions, create_agent
from ..bootstrap import bootstrap
from ..pack import Pack, read_harness
from ..tools import OutOfTimeError, ToolError, check_deadline, stop_all
from ..trace import Result, Status, Trace
from .result import conclude
from .session import BranchJournal, Session, Watcher

AgentFactory = Callable[[], Agent]
"""Called once for each branch."""
_WITHOUT_MODEL = ("repair", "stimulus")


def evolve(
    trace: Trace, agent: AgentFactory | None = None, watch: Watcher | None = None, *, score: bool = False
) -> Result:
    """Go on with a run, new or stopped, to its end. With `score`, the result has its gate's mutation score."""
    if trace.result:
        return trace.result
    with opened(trace, watch) as session:
        if trace.result:
            return trace.result
        try:
            session.begin()
            if not session.state.ending:
                _run_branches(session, agent or (lambda: create_agent(session.options, session.pack)))
            session.run_expensive_checks(final=True)
        except (ToolError, OSError) as error:
            return conclude(session, str(error))
        return conclude(session, score=score)


def _run_branch(session: Session, agent: Agent, number: int) -> None:
    while turn := session.turn(number):
        try:
            # A model's client keeps to the budget itself, and saves each reply.
            with session.within_budget() if agent.name in _WITHOUT_MODEL else nullcontext():
                proposal = agent.propose(turn)
        except OutOfTimeError:
            check_deadline()  # a campaign's limit only pauses the run
            proposal = None
        if not session.submit(turn, proposal, agent.name):
            return
        session.run_expensive_checks()


def _run_branches(session: Session, create: AgentFactory) -> None:
    first = create()
    # The agents that need no model are deterministic, and already use every core.
    count = 1 if first.name in _WITHOUT_MODEL else session.options.branches
    if count == 1:
        return _run_branch(session, first, 0)
    with ThreadPoolExecutor(count) as pool:
        branches = [pool.submit(_run_branch, session, create() if number else first, number) for number in range(count)]
        try:
            faults = [fault for branch in branches if (fault := branch.exception())]
        except KeyboardInterrupt:
            session.state.ending = Status.ERROR, "Interrupted."
            stop_all()
            raise
    if faults and not (session.state.ending and isinstance(faults[0], ToolError)):
        raise faults[0]


def new_trace(
    harness: Path,
    options: AgentOptions,
    pack: Pack | None = None,
    *,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
) -> Trace:
    """The trace for a new run. Mistakes in the harness are raised before anything is stored."""
    written = read_harness(harness).with_clocking(clocks, resets)
    if written.settings.review == "model" and not options.model:
        raise written.error("review", "`review: model` needs a model. Give --model.")
    project = written.project()
    overrides = {key: list(names) for key, names in (("clocks", clocks), ("resets", resets)) if names}
    stored = msgspec.to_builtins(options) | overrides
    trace = Trace.new(project.root, project.inside(project.home / harness.name), stored)
    trace.freeze(pack or bootstrap(written, options, BranchJournal(trace, -1)))
    return trace


@contextmanager
def opened(trace: Trace, watch: Watcher | None = None) -> Iterator[Session]:
    """A session that no other process can have at the same time."""
    with trace.held():
        if not trace.setup.pack:  # it stopped while a model was bootstrapping it
            options = msgspec.convert(trace.setup.options, AgentOptions)
            harness = read_harness(trace.repository.root / trace.setup.harness)
            harness = harness.with_clocking(trace.setup.options.get("clocks"), trace.setup.options.get("resets"))
            trace.freeze(bootstrap(harness, options, BranchJournal(trace, -1)))
        yield Session(trace, watch)
