"""Deciding many reachability goals in one transition system, each with its own answer."""

import time
from collections.abc import Sequence

from ..netlist.logic import FALSE
from ..tools import OutOfTimeError, time_limit
from .abc import Bmc
from .engine import Answer, Method
from .portfolio import search
from .simulation import RandomSimulator
from .transition_system import TransitionSystem

_JOINT_SHARE = 0.6
_LIKELY_STEPS, _AFTER_BMC_SHARE = 48, 0.7
_GRACE_SECONDS = 1
_RANDOM_WORK = 5_000_000
"""Gates times steps, where drawing an input costs as much as 100 gates."""


def reach(system: TransitionSystem, goals: Sequence[int], deadline: float, is_likely: bool = False) -> list[Answer]:
    """For each literal: a proof that it is never set, a witness whose last step sets it, or neither.

    They are tried together, since each may be the lemma that another needs, and one witness often reaches many. If
    that stalls they are tried one by one. `is_likely` says that witnesses are expected, as for covers, so BMC
    goes first.
    """
    answers = {FALSE: Answer(Method.STRUCTURE, proved=True)}
    depth = 0
    while pending := [goal for goal in dict.fromkeys(goals) if goal not in answers]:
        answer = _search(system, pending, deadline, _JOINT_SHARE if pending[1:] else 1, is_likely)
        if answer.witness:
            for goal, column in zip(pending, system.watch(pending, answer.witness), strict=True):
                if any(column):
                    steps = column.index(1) + 1
                    answers[goal] = Answer(answer.method, witness=answer.witness[:steps], depth=steps)
            if not answers.keys().isdisjoint(pending):
                continue
        elif answer.proved or not pending[1:]:
            answers |= dict.fromkeys(pending, answer)
            continue
        depth = 0 if answer.witness else answer.depth
        for place, goal in enumerate(pending):
            own = _search(system, [goal], deadline, 1 / (len(pending) - place), is_likely)
            answers[goal] = own if own.proved or own.witness else Answer(own.method, depth=max(depth, own.depth))
    return [answers[goal] for goal in goals]


def seen_at_random(system: TransitionSystem, goals: Sequence[int]) -> set[int]:
    """The goals that a short random simulation reaches."""
    columns = RandomSimulator(system, list(goals)).run(256, 48) if goals else []
    return {goal for goal, column in zip(goals, columns, strict=True) if any(column)}


def witnesses_at_random(system: TransitionSystem, goals: Sequence[int]) -> dict[int, Answer]:
    """For the goals that one long random simulation reaches, the shortest of its runs that does."""
    if not goals:
        return {}
    simulator, found = RandomSimulator(system, list(goals)), {}
    size = len(system.logic.cone(goals, system.registers)) + 100 * len(system.variables) + 1
    for goal, column in zip(
        goals, simulator.run(256, max(_LIKELY_STEPS, min(1000, _RANDOM_WORK // size))), strict=True
    ):
        if (last := next((step for step, lanes in enumerate(column) if lanes), None)) is not None:
            witness = [simulator.at(step, column[last]) for step in range(last + 1)]
            found[goal] = Answer(Method.RANDOM, witness=witness, depth=len(witness))
    return found


def _search(system: TransitionSystem, goals: Sequence[int], deadline: float, share: float, is_likely: bool) -> Answer:
    seconds = (deadline - time.monotonic()) * share
    if seconds <= 0:
        return Answer(Method.NONE)
    system.bad = system.logic.some(goals)
    try:
        with time_limit(seconds + _GRACE_SECONDS):
            end = time.monotonic() + seconds
            if is_likely and (answer := Bmc(system, _LIKELY_STEPS).run(end - seconds * _AFTER_BMC_SHARE)).witness:
                return answer
            return search(system, end)
    except OutOfTimeError:
        return Answer(Method.NONE)
