"""Induction over register correspondence: by structure for near copies, and by simulation where state starts as X."""

import random
import time
from collections.abc import Mapping, Sequence

from ..hdl import Interface
from ..netlist.lanes import Machine
from ..netlist.logic import FALSE, TRUE, Copy
from .abc import Sat
from .engine import Answer, Engine, Method
from .simulation import RandomSimulator
from .transition_system import TransitionSystem

_LANES = 16_384
_MAX_QUESTIONS = 8


class _Induction(Engine):
    """`cone` is the cone of influence of `bad`. These engines can only prove."""

    method = Method.INDUCTION

    def __init__(self, system: TransitionSystem, cone: Sequence[int]) -> None:
        super().__init__(system)
        self._cone = cone


class StructuralInduction(_Induction):
    """Registers are equal if their logic has the same shape, over registers that are equal. That settles copies."""

    def _solve(self, deadline: float) -> Answer:
        return Answer(self.method, proved=_is_safe_by_structure(self.system, self._cone))


class ModalInduction(_Induction):
    """Two designs often differ while the reference's registers are X, and agree bit for bit once they are not.

    So equalities are guessed by simulation for each of those two modes, and weakened until they are inductive.
    """

    def _solve(self, deadline: float) -> Answer:
        registers = [2 * node for node in self._cone if 2 * node in self.system.registers]
        lanes, steps = 64, 32
        columns = RandomSimulator(self.system, registers).run(lanes, steps)
        seen = {
            register: sum(mask << lanes * step for step, mask in enumerate(column))
            for register, column in zip(registers, columns, strict=True)
        }
        return Answer(self.method, proved=_is_safe_by_modes(self.system, seen, lanes * steps, deadline))


def _is_safe_by_structure(system: TransitionSystem, cone: Sequence[int]) -> bool:
    logic, registers = system.logic, system.registers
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
        classes = {
            register: split.setdefault((old, shape[registers[register]]), len(split))
            for register, old in classes.items()
        }
    first: dict[int, int] = {}
    merged = Copy(logic, {register: first.setdefault(number, register) for register, number in classes.items()})
    return merged(system.bad) == FALSE


def _is_safe_by_modes(system: TransitionSystem, seen: Mapping[int, int], samples: int, deadline: float) -> bool:
    """`seen` has each register's values in `samples` reachable states, a bit for each, with power-up among them."""
    logic, everywhere = system.logic, (1 << samples) - 1

    def known(one: int, zero: int) -> int:
        return seen.get(one, 0) | seen.get(zero, 0)

    rails = [pair for pair in system.unset if 2 * known(*pair).bit_count() > samples]
    warm, mask = logic.every([logic.some(rail for rail in pair if rail in seen) for pair in rails]), everywhere
    for pair in rails:
        mask &= known(*pair)
    guess = _Guess(system, warm, seen, (everywhere ^ mask, mask))
    questions = 0
    while time.monotonic() < deadline and questions < _MAX_QUESTIONS:
        step = _Step(guess)
        values, lanes = {variable: guess.random.getrandbits(_LANES) for variable in step.system.variables}, _LANES
        if not step.weaken(values, lanes):
            questions += 1
            if step.system.bad == FALSE:
                return True
            answer = Sat(step.system).run(deadline)
            if not answer.witness:
                return answer.proved
            # The lanes near a counter-example break much else that is wrongly guessed.
            rare = {
                variable: value & guess.random.getrandbits(_LANES) & guess.random.getrandbits(_LANES) & ~1
                for variable, value in values.items()
            }
            step.weaken(
                {
                    variable: flips ^ ((1 << lanes) - 1) * (variable in answer.witness[0])
                    for variable, flips in rare.items()
                },
                lanes,
            )
        if step.is_hopeless:
            break
    return False


class _Guess:
    """For each mode, what each register is taken to equal: a constant, another register or its inverse, or itself."""

    def __init__(self, system: TransitionSystem, warm: int, seen: Mapping[int, int], masks: Sequence[int]) -> None:
        self.system, self.warm, self.random = system, warm, random.Random(0)
        self.registers = list(seen)
        self.equals: list[dict[int, int] | None] = [None, None]
        """None for a mode that has not been seen, which is then taken never to come."""
        for mode, mask in enumerate(masks):
            self.admit(mode, seen, mask)

    def admit(self, mode: int, values: Mapping[int, int], mask: int) -> None:
        """Give up whatever these states contradict."""
        if not mask:
            return
        old = self.equals[mode] or {register: int(values[register] & mask & -mask != 0) for register in self.registers}
        first: dict[tuple[int, int], int] = {(FALSE, 0): FALSE}
        self.equals[mode] = {
            register: first.setdefault(
                (literal & ~1, (values[register] ^ -(literal & 1)) & mask), register ^ (literal & 1)
            )
            ^ (literal & 1)
            for register, literal in old.items()
        }


class _Step:
    """The inductive step, with no registers: a state that fits the guess is bad, or leads to one that does not fit."""

    def __init__(self, guess: _Guess) -> None:
        source, self._guess, self.is_hopeless = guess.system, guess, False
        self.system = TransitionSystem(Interface("", ()), reset=False)
        logic = self.system.logic
        free = {variable: logic.variable() for variable in (*source.variables, *guess.registers)}
        self.system.free = {"": list(free.values())}
        self._outcomes = []
        for mode, equals in enumerate(guess.equals):
            if equals is not None:
                state = {
                    register: free.get(literal & ~1, FALSE) ^ (literal & 1) for register, literal in equals.items()
                }
                now = Copy(source.logic, free | state, logic)
                following = {register: now(source.registers[register]) for register in guess.registers}
                applies, warm = now(guess.warm) ^ mode ^ 1, Copy(source.logic, following, logic)(guess.warm)
                cold_fault, warm_fault = (self._breaks(equalities, following) for equalities in guess.equals)
                raised, broken = (
                    logic.both(applies, now(source.bad)),
                    logic.both(applies, logic.mux(warm, warm_fault, cold_fault)),
                )
                self._outcomes += [raised, broken, warm, *following.values()]
                self.system.bad = logic.some([self.system.bad, raised, broken])

    def _breaks(self, equals: Mapping[int, int] | None, state: Mapping[int, int]) -> int:
        logic, pairs = self.system.logic, (equals or {}).items()
        faults = [
            logic.differ(state[register], state.get(literal & ~1, FALSE) ^ (literal & 1)) for register, literal in pairs
        ]
        return TRUE if equals is None else logic.some(faults)

    def weaken(self, values: Mapping[int, int], lanes: int) -> bool:
        """Weaken the guess by the steps that these values make. Whether any of them went against it."""
        machine = Machine(self.system.logic, {}, self._outcomes, fixed=list(values))
        results = [column[0] for column in machine.run(lanes, 1, fixed=list(values.values()))]
        size, against = 3 + len(self._guess.registers), False
        for start in range(0, len(results), size):
            raised, broken, warm, *state = results[start : start + size]
            for mode, mask in enumerate((broken & ~warm, broken & warm)):
                self._guess.admit(mode, dict(zip(self._guess.registers, state, strict=True)), mask)
            self.is_hopeless |= bool(raised)  # a weaker guess allows that state too
            against |= bool(raised or broken)
        return against
