"""Automatic repair with no model: searches small source edits for ones that make the visible checks pass."""

import textwrap
import time
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial

from ...gate import Verdict
from ...hdl.edits import Kind
from ...tools import Files
from ..base import AgentOptions, Alternative, GaveUp, Proposal, Turn
from .localise import Localiser
from .oracle import Draft, Oracle
from .search import Search
from .selection import Choice
from .weights import MOST_EDITS

__all__ = ["SECONDS", "Repair", "attempt", "create"]

SECONDS = 30.0
"""The longest search, unless the harness has a time budget or slow tests."""
_RUNS_OF_SLOW_TESTS, _MOST_SECONDS = 25, 600


class Repair:
    name = "repair"

    def propose(self, turn: Turn) -> Proposal | GaveUp | None:
        failing = sum(finding.seconds for finding in turn.evidence.checks if finding.verdict == Verdict.FAIL)
        usual = max(SECONDS, min(_MOST_SECONDS, _RUNS_OF_SLOW_TESTS * failing))
        search = _search_from(turn, usual if turn.allowance.seconds is None else turn.allowance.seconds)
        if search is None:
            return None
        choice = search.run()
        return _proposed(turn, search.oracle, choice) if choice else _gave_up(turn, search)


def create(options: AgentOptions) -> Repair:
    return Repair()


def attempt(turn: Turn, seconds: float, clock: Callable[[], float] = time.monotonic) -> Proposal | None:
    """Search from the worktree as it is now, for about `seconds`. It is written only if the visible checks pass."""
    search = _search_from(turn, seconds, clock)
    choice = search.run() if search else None
    return _proposed(turn, search.oracle, choice) if search and choice else None


def _search_from(turn: Turn, seconds: float, clock: Callable[[], float] = time.monotonic) -> Search | None:
    """None if the worktree fails no check."""
    oracle = Oracle(turn, min(seconds, turn.allowance.seconds or seconds), clock)
    files = turn.worktree.candidate
    start = Draft(oracle.design(files))
    evidence = oracle.evaluate(start.design) if turn.worktree.changes() else turn.evidence
    if evidence.verdict != Verdict.FAIL:
        return None
    search = Search(oracle, Localiser(oracle, start.design, evidence))
    if turn.history and all(past.agent == Repair.name for past in turn.history) and not turn.worktree.changes():
        # A repair that a hidden check refuted may have been the first of two, or the wrong one.
        places = _changed_places(turn.pack.start, files)
        start = Draft(start.design, cost=2 * places, edits=min(places, MOST_EDITS - 1))
        search.schedule(0, partial(search.judge, Draft(oracle.design(turn.pack.start)), 0))
    if not evidence.unbuilt:
        search.try_reverts(start)
    search.schedule(0, partial(search.judge, start, start.cost / 2, evidence))
    return search


def _gave_up(turn: Turn, search: Search) -> GaveUp:
    reason = "Repair tried all of its edits, and none passes."
    if search.is_cut_short:
        reason = "Repair ran out of time, with edits left to try. `budget: {time: 5m}` in the harness gives it more."
    design = search.oracle.design(turn.worktree.candidate)
    lines = search.localiser.report(design, search.first_failure, search.first_recording)
    return GaveUp("\n  ".join([f"{reason} The most suspect lines:", *lines]) if lines else reason)


def _proposed(turn: Turn, oracle: Oracle, choice: Choice) -> Proposal:
    best = choice.best.draft
    for path, data in oracle.files(best.design).items():
        turn.worktree.write(path, data)
    is_refitted = any(edit.kind == Kind.LOGIC for edit, _ in best.trail)
    refitted = "No small edit passes, so the logic was derived again from the tests' expected values. Check those."
    others = tuple(
        Alternative(
            _summary(other.draft), oracle.files(other.draft.design), f"{other.separation}\n{other.harm}".strip()
        )
        for other in choice.others
    )
    notes = (refitted,) if is_refitted else ()
    return Proposal(_summary(best), Repair.name, notes=notes, doubt=choice.doubt, alternatives=others)


def _summary(draft: Draft) -> str:
    places = dict.fromkeys(f"{edit.kind} at {edit.path}:{edit.line}" for edit, _ in draft.trail)
    return textwrap.shorten(f"Repair {', '.join(places)}", 120, placeholder=" ...")


def _changed_places(before: Files, after: Files) -> int:
    matchers = (SequenceMatcher(None, before.get(path, b"").splitlines(), after[path].splitlines()) for path in after)
    return sum(tag != "equal" for matcher in matchers for tag, *_ in matcher.get_opcodes())
