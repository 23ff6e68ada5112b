"""Liveness as safety: an endless run is a path to a state, and a loop from there back to the same state."""

from collections.abc import Sequence
from typing import NamedTuple

from .transition_system import TransitionSystem


class Lasso(NamedTuple):
    closes: int
    """Set in the step after the loop's last."""
    in_loop: int


def lasso(system: TransitionSystem, guess: int, throughout: int, recurring: Sequence[int]) -> Lasso:
    """A loop in which `throughout` is always set, and each of `recurring` at some time.

    `guess` is a free input, which chooses where the loop starts. A constraint on the run belongs in `throughout`.
    """
    logic, registers = system.logic, system.registers
    state = [2 * node for node in logic.cone([throughout, *recurring], registers) if 2 * node in registers]
    in_loop = system.ever(guess)
    has_looped = system.before(in_loop)
    conditions = [has_looped, system.before(system.ever(logic.both(in_loop, throughout ^ 1))) ^ 1]
    conditions += [system.before(system.ever(logic.both(in_loop, literal))) for literal in recurring]
    for register in state:
        saved = logic.variable()
        registers[saved] = logic.mux(has_looped, saved, register)
        conditions.append(logic.differ(saved, register) ^ 1)
    return Lasso(logic.every(conditions), in_loop)
