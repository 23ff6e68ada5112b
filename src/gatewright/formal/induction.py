"""Proofs by registers that stay equal, for the two cases in which ABC is slow to find them."""

import random
import time
from collections.abc import Mapping, Sequence

from ..hdl import Interface
from ..netlist.lanes import Machine
from ..netlist.logic import FALSE, TRUE, Copy
from . import abc
from .abc import Answer
from .transition_system import TransitionSystem

_LANES = 16_384
_MAX_QUESTIONS = 8


def by_structure(problem: TransitionSystem) -> Answer:
    """Registers are equal if their logic has the same shape, over registers that are equal. That settles copies."""
    logic, registers = problem.logic, problem.registers
    cone = logic.cone([problem.bad], registers)
    gates = [(2 * node, gate) for node in cone if (gate := logic.gates[node])]
    classes, count = {2 * node: 0 for node in cone if 2 * node in registers}, 0
    shape = list(range(2 * len(logic.gates)))
    while count != (count := len(set(classes.values()))):
        shapes: dict[tuple[int, int, int], int] = {}
        for register, number in classes.items():
            shape[register], shape[register + 1] = ~(2 * number + 1), ~(2 * number)
        for literal, (select, high, low) in gates:
            a, b, c, flip = shape[select], shape[high], shape[low], 0
            if high ^ low == 1:  # exclusive or
                a, b, c, flip = min(a, b) & ~1, max(a, b) & ~1, TRUE, (a ^ b) & 1
            elif low == FALSE and b < a:
                a, b = b, a
            shape[literal] = number = shapes.setdefault((a, b, c), len(shape) + 2 * len(shapes)) ^ flip
            shape[literal + 1] = number ^ 1
        split: dict[tuple[int, int], int] = {}
        classes = {each: split.setdefault((old, shape[registers[each]]), len(split)) for each, old in classes.items()}
    first: dict[int, int] = {}
    merged = Copy(logic, {each: first.setdefault(number, each) for each, number in classes.items()})
    return Answer("induction", proved=merged(problem.bad) == FALSE)


def by_modes(problem: TransitionSystem, seen: Mapping[int, int], samples: int, deadline: float) -> Answer:
    """Two designs often differ while the reference's registers are X, and agree bit for bit once they are not.

    So equalities are guessed for each of those two modes apart, and weakened until one step keeps them all. `seen` has
    each register's values in so many reachable states, a bit for each, with power-up among them.
    """
    logic, everywhere = problem.logic, (1 << samples) - 1

    def known(one: int, zero: int) -> int:
        return seen.get(one, 0) | seen.get(zero, 0)

    rails = [pair for pair in problem.unset if 2 * known(*pair).bit_count() > samples]
    warm, mask = logic.every([logic.either(*pair) for pair in rails]), everywhere
    for pair in rails:
        mask &= known(*pair)
    guess = _Guess(problem, warm, seen, (everywhere ^ mask, mask))
    questions = 0
    while time.monotonic() < deadline and questions < _MAX_QUESTIONS:
        step = _Step(guess)
        values, lanes = {each: guess.random.getrandbits(_LANES) for each in step.problem.variables}, _LANES
        if not step.weaken(values, lanes):
            questions += 1
            answer = abc.prove(step.problem, deadline - time.monotonic()) if step.problem.bad else Answer("", True)
            if not answer.trace:
                return Answer("induction", answer.proved)
            # The lanes near a counter-example break much else that is wrongly guessed.
            rare = {
                each: value & guess.random.getrandbits(_LANES) & guess.random.getrandbits(_LANES) & ~1
                for each, value in values.items()
            }
            step.weaken(
                {each: flips ^ ((1 << lanes) - 1) * (each in answer.trace[0]) for each, flips in rare.items()}, lanes
            )
        if step.is_hopeless:
            break
    return Answer("induction")


class _Guess:
    """For each mode, what each register is taken to equal: a constant, another register or its inverse, or itself."""

    def __init__(self, problem: TransitionSystem, warm: int, seen: Mapping[int, int], masks: Sequence[int]) -> None:
        self.problem, self.warm, self.random = problem, warm, random.Random(0)
        self.registers = list(seen)
        self.equals: list[dict[int, int] | None] = [None, None]
        """None for a mode that has not been seen, which is then taken never to come."""
        for mode, mask in enumerate(masks):
            self.admit(mode, seen, mask)

    def admit(self, mode: int, values: Mapping[int, int], mask: int) -> None:
        """Give up whatever these states contradict."""
        if not mask:
            return
        old = self.equals[mode] or {each: int(values[each] & mask & -mask != 0) for each in self.registers}
        first: dict[tuple[int, int], int] = {(FALSE, 0): FALSE}
        self.equals[mode] = {
            each: first.setdefault((literal & ~1, (values[each] ^ -(literal & 1)) & mask), each ^ (literal & 1))
            ^ (literal & 1)
            for each, literal in old.items()
        }


class _Step:
    """A problem with no registers: whether a state that fits a guess raises the flag, or leads to one that does not."""

    def __init__(self, guess: _Guess) -> None:
        source, self._guess, self.is_hopeless = guess.problem, guess, False
        self.problem = TransitionSystem(Interface("", ()), reset=False)
        logic = self.problem.logic
        free = {each: logic.variable() for each in (*source.variables, *guess.registers)}
        self.problem.free = {"": list(free.values())}
        self._outcomes = []
        for mode, equals in enumerate(guess.equals):
            if equals is not None:
                state = {each: free.get(literal & ~1, FALSE) ^ (literal & 1) for each, literal in equals.items()}
                now = Copy(source.logic, free | state, logic)
                following = {each: now(source.registers[each]) for each in guess.registers}
                applies, warm = now(guess.warm) ^ mode ^ 1, Copy(source.logic, following, logic)(guess.warm)
                cold_fault, warm_fault = (self._breaks(each, following) for each in guess.equals)
                raised, broken = (
                    logic.both(applies, now(source.bad)),
                    logic.both(applies, logic.mux(warm, warm_fault, cold_fault)),
                )
                self._outcomes += [raised, broken, warm, *following.values()]
                self.problem.bad = logic.some([self.problem.bad, raised, broken])

    def _breaks(self, equals: Mapping[int, int] | None, state: Mapping[int, int]) -> int:
        logic, pairs = self.problem.logic, (equals or {}).items()
        faults = [logic.differ(state[each], state.get(literal & ~1, FALSE) ^ (literal & 1)) for each, literal in pairs]
        return TRUE if equals is None else logic.some(faults)

    def weaken(self, values: Mapping[int, int], lanes: int) -> bool:
        """Weaken the guess by the steps that these values make. Whether any of them went against it."""
        machine = Machine(self.problem.logic, {}, self._outcomes, fixed=list(values))
        results = [column[0] for column in machine.run(lanes, 1, fixed=list(values.values()))]
        size, against = 3 + len(self._guess.registers), False
        for start in range(0, len(results), size):
            raised, broken, warm, *state = results[start : start + size]
            for mode, mask in enumerate((broken & ~warm, broken & warm)):
                self._guess.admit(mode, dict(zip(self._guess.registers, state, strict=True)), mask)
            self.is_hopeless |= bool(raised)  # a weaker guess allows that state too
            against |= bool(raised or broken)
        return against
