"""The agent that needs no model: it searches small edits for those that make the visible checks pass."""

import textwrap
from functools import partial

from ...gate import Verdict
from ..base import AgentOptions, Proposal, Turn
from .oracle import Draft, Oracle
from .rivals import doubts
from .search import Search

__all__ = ["SECONDS", "Repair", "attempt", "create"]

SECONDS = 30.0
"""The longest search, unless the harness has a time budget."""


class Repair:
    name = "repair"

    def propose(self, turn: Turn) -> Proposal | None:
        return attempt(turn, SECONDS if turn.allowance.seconds is None else turn.allowance.seconds)


def create(options: AgentOptions) -> Repair:
    return Repair()


def attempt(turn: Turn, seconds: float) -> Proposal | None:
    """Search from the worktree as it is now, for about `seconds`. It is written only if the visible checks then pass."""
    oracle = Oracle(turn, min(seconds, turn.allowance.seconds or seconds))
    files = turn.worktree.candidate
    start = Draft(oracle.design(files))
    evidence = oracle.evaluate(start.design) if turn.worktree.changes() else turn.evidence
    if evidence.verdict != Verdict.FAIL:
        return None
    search = Search(oracle)
    # A repair that a hidden check refuted may have been the wrong one, or only the first of two.
    is_own = files != turn.pack.start and all(each.agent == Repair.name for each in turn.history)
    if is_own and turn.history and not turn.worktree.changes():
        search.later(0.1, partial(search.judge, Draft(oracle.design(turn.pack.start)), 0.1))
        start = Draft(start.design, cost=3)
    search.later(start.cost / 2, partial(search.judge, start, start.cost / 2, evidence))
    found = search.run()
    if found is None:
        return None
    for path, data in oracle.files(found.design).items():
        turn.worktree.write(path, data)
    return Proposal(_summary(found), Repair.name, notes=doubts(oracle, found, search.passing))


def _summary(draft: Draft) -> str:
    places = dict.fromkeys(f"{edit.kind} at {edit.path}:{edit.line}" for edit, _ in draft.trail)
    return textwrap.shorten(f"Repair {', '.join(places)}", 120, placeholder=" ...")
