"""Induction for variants whose registers differ from the original's only while nothing will read them.

A datapath's working registers are often dead while its controller is idle. So the states are split into modes by the
few registers with the widest fan-out. An invariant of the original is found once for each mode. Each variant then
starts with all its registers equal to the original's, and gives that up mode by mode until what is left is inductive.
Simulation finds what to give up, and SAT has the last word.
"""

import functools
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..hdl import Interface
from ..netlist.logic import FALSE, TRUE, Copy, Logic
from .abc import Sat
from .transition_system import TransitionSystem

_Mode = tuple[int, ...]
"""The value of each register that tells modes apart."""
_Samples = Callable[[int], int]
"""Each variable's value in many lanes."""
_LANES = 1024
_ALL = (1 << _LANES) - 1
_MOST_MODES, _MOST_ALIKE = 32, 12


class _UndecidedError(Exception):
    pass


class LocalSat(Sat):
    """Without SAT sweeping first. Two sides that differ by one edit share their datapath, and sweeping it is slow."""

    def _commands(self, seconds: float) -> str:
        return "iprove"


class DeadState:
    """`system.bad` says that a variant's outputs are wrong. `twins` maps its registers to the original's."""

    def __init__(self, system: TransitionSystem, twins: Mapping[int, int], selectors: Sequence[int]) -> None:
        self._source, self._selectors = system, selectors
        live = {2 * node for node in system.logic.cone([system.bad], system.registers)}
        self._twins = {twin: register for twin, register in twins.items() if twin in live}
        cone = system.logic.cone([system.bad, *self._twins.values()], system.registers)
        self._registers = [2 * node for node in cone if 2 * node in system.registers and 2 * node not in twins]
        self._random, self._logic = random.Random(0), Logic()
        self._free = {own: self._logic.variable() for own in (*system.variables, *self._registers, *self._twins)}
        self._keys: list[int] = []
        self._equals: dict[_Mode, dict[int, int]] = {}
        """In each mode, what each register of the original equals: a constant, a register or its inverse, or itself."""
        self._next: dict[_Mode, dict[int, int]] = {}
        self._unedited_steps: dict[_Mode, tuple[Copy, dict[int, int]]] = {}
        self._readers: dict[int, set[int]] = defaultdict(set)
        for node in cone:
            for literal in system.logic.gates[node] or ():
                self._readers[literal >> 1].add(node)

    def split_by(self, count: int, deadline: float) -> bool:
        """Find the original's invariant, with modes from so many registers. False if there are too many, or no time."""
        self._keys, self._next, self._unedited_steps = self._controller(count), {}, {}
        self._equals = {(0,) * len(self._keys): dict.fromkeys(self._registers, FALSE)}
        stale = set(self._equals)
        try:
            while True:
                while stale:
                    if len(self._equals) > _MOST_MODES or time.monotonic() > deadline:
                        return False
                    now = self._copy(mode := stale.pop(), {})
                    self._next[mode] = {own: now(self._source.registers[own]) for own in self._registers}
                    stale |= self._admit(mode, self._drawn())
                faults = {mode: self._leaves_invariant(mode) for mode in self._equals}
                if (samples := self._refuting(list(faults.values()), deadline)) is None:
                    return True
                for mode in (mode for mode, fault in faults.items() if fault != FALSE):
                    stale |= self._admit(mode, samples)
        except _UndecidedError:
            return False

    def proves(self, bit: int, deadline: float) -> bool:
        """Whether the variant with this selector never has a wrong output. `split_by` must have succeeded."""
        dead: dict[_Mode, set[int]] = {mode: set() for mode in self._equals}
        steps: dict[_Mode, tuple[int, dict[int, int]]] = {}
        stale = set(self._equals)
        try:
            while True:
                while stale:
                    mode = stale.pop()
                    steps[mode] = self._variant_step(bit, mode, dead[mode])
                    stale |= self._give_up(mode, *steps[mode], dead, self._drawn(), deadline)
                faults = [self._variant_fault(mode, *steps[mode], dead) for mode in steps]
                if (samples := self._refuting(faults, deadline)) is None:
                    return True
                for mode in steps:
                    stale |= self._give_up(mode, *steps[mode], dead, samples, deadline)
        except _UndecidedError:
            return False

    def _controller(self, count: int) -> list[int]:
        """The original's registers that the most others read. One that cannot hold its value is left out."""
        logic, following = self._source.logic, self._source.registers
        readers: dict[int, int] = {}
        for place, register in enumerate(self._registers):
            readers[following[register] >> 1] = readers.get(following[register] >> 1, 0) | 1 << place
        for node in reversed(logic.cone(following[register] for register in self._registers)):
            for literal in logic.gates[node] or ():
                readers[literal >> 1] = readers.get(literal >> 1, 0) | readers[node]
        looping = [own for place, own in enumerate(self._registers) if readers.get(own >> 1, 0) >> place & 1]
        counts = {register: readers[register >> 1].bit_count() for register in looping}
        # The bits of a wide word that is compared, such as a limit, all have as many readers, and are no controller.
        alike = Counter(counts.values())
        ranked = sorted(looping, key=lambda register: (alike[counts[register]] > _MOST_ALIKE, -counts[register]))
        places = {register: 1 << place for place, register in enumerate(self._registers)}
        chosen: list[int] = []
        for register in ranked[:count]:
            # What feeds it comes with it if that is little, as the valid bits of a pipeline's earlier stages are.
            feeding = [register]
            for fed in feeding:
                if len(feeding) <= count:
                    feeding += [own for own in looping if readers[own >> 1] & places[fed] and own not in feeding]
            chosen += feeding if len({*chosen, *feeding}) <= count else [register]
        return list(dict.fromkeys(chosen))[:count]

    def _copy(self, mode: _Mode, more: Mapping[int, int]) -> Copy:
        values = self._free | {register: self._value(mode, register) for register in self._registers} | dict(more)
        return Copy(self._source.logic, values, self._logic)

    def _value(self, mode: _Mode, register: int) -> int:
        literal = self._equals[mode][register]
        return self._free.get(literal & ~1, FALSE) ^ (literal & 1)

    def _drawn(self) -> _Samples:
        """A quarter of the lanes lean to 0, and a quarter to 1, so that wide comparisons hold at times."""
        bits, quarter = self._random.getrandbits, (1 << _LANES // 4) - 1
        return lambda _: bits(_LANES) & ~(self._often() & quarter) | self._often() & quarter << _LANES // 4

    def _often(self) -> int:
        return self._random.getrandbits(_LANES) | self._random.getrandbits(_LANES)

    def _refuting(self, faults: Sequence[int], deadline: float) -> _Samples | None:
        """Values that set a fault in the first lane, and lie near those in the others. None if there are none."""
        step = TransitionSystem(Interface("", ()), reset=False)
        step.logic, step.bad = self._logic, self._logic.some(faults)
        if step.bad == FALSE:
            return None
        step.free = {"": [2 * node for node in self._logic.cone([step.bad]) if self._logic.gates[node] is None]}
        for engine, share in ((LocalSat, 0.25), (Sat, 1)):  # an edit ahead of an adder does need sweeping
            if (left := deadline - time.monotonic()) > 0:
                answer = engine(step).run(time.monotonic() + share * left)
                if answer.proved:
                    return None
                if answer.witness:
                    return functools.partial(self._near, answer.witness[0])
        raise _UndecidedError

    def _near(self, ones: set[int], variable: int) -> int:
        return (_ALL if variable in ones else 0) ^ (_ALL & ~self._often() & ~self._often() & ~1)

    def _admit(self, mode: _Mode, samples: _Samples) -> set[_Mode]:
        """Weaken the invariant by the steps that these values make from a mode. Returns the modes that changed."""
        following = self._next[mode]
        values = dict(zip(following, self._logic.evaluate(list(following.values()), samples), strict=True))
        changed, left = set(), _ALL
        while left:
            lane = left & -left
            reached, mask = tuple(int(values[key] & lane != 0) for key in self._keys), left
            for key, level in zip(self._keys, reached, strict=True):
                mask &= values[key] if level else ~values[key]
            left ^= mask
            old = self._equals.get(reached) or {own: int(values[own] & lane != 0) for own in self._registers}
            first = {(FALSE, 0): FALSE}
            new = {
                own: first.setdefault((literal & ~1, (values[own] ^ -(literal & 1)) & mask), own ^ (literal & 1))
                ^ (literal & 1)
                for own, literal in old.items()
            }
            if new != self._equals.get(reached):
                self._equals[reached] = new
                changed.add(reached)
        return changed

    def _reaches(self, mode: _Mode, other: _Mode) -> int:
        return self._logic.every(
            self._next[mode][key] ^ level ^ 1 for key, level in zip(self._keys, other, strict=True)
        )

    def _leaves_invariant(self, mode: _Mode) -> int:
        logic, following, fits = self._logic, self._next[mode], []
        for other, equals in self._equals.items():
            if self._reaches(mode, other) != FALSE:
                pairs = ((following[own], following.get(to & ~1, FALSE) ^ (to & 1)) for own, to in equals.items())
                fits.append(logic.some(logic.differ(*pair) for pair in pairs) ^ 1)
        return logic.some(fits) ^ 1

    def _variant_step(self, bit: int, mode: _Mode, dead: set[int]) -> tuple[int, dict[int, int]]:
        """Whether an output is wrong, and for each register that may then differ, whether it does.

        Only the fan-out of the selector and of the dead registers is built anew.
        """
        source, (unedited, apart) = self._source, self._unedited(mode)
        changed = {self._selectors[bit]: TRUE} | {twin: self._free[twin] for twin in dead}
        reached, pending = {own >> 1 for own in changed}, [own >> 1 for own in changed]
        while pending:
            new = self._readers[pending.pop()] - reached
            reached |= new
            pending += new
        border = {literal >> 1 for node in reached for literal in source.logic.gates[node] or ()} - reached
        now = Copy(source.logic, {2 * node: unedited(2 * node) for node in border} | changed, self._logic)
        edited = [twin for twin in self._twins if source.registers[twin] >> 1 in reached]
        wrong = (now if source.bad >> 1 in reached else unedited)(source.bad)
        return wrong, {twin: own for twin, own in (apart | self._apart(mode, now, edited)).items() if own != FALSE}

    def _unedited(self, mode: _Mode) -> tuple[Copy, dict[int, int]]:
        """The variant's side with no selector set and with the original's state, and where that looks different."""
        if mode not in self._unedited_steps:
            state = {twin: self._value(mode, register) for twin, register in self._twins.items()}
            now = self._copy(mode, dict.fromkeys(self._selectors, FALSE) | state)
            self._unedited_steps[mode] = now, self._apart(mode, now, self._twins)
        return self._unedited_steps[mode]

    def _apart(self, mode: _Mode, now: Copy, twins: Iterable[int]) -> dict[int, int]:
        following, wanted = self._source.registers, self._next[mode]
        return {twin: self._logic.differ(now(following[twin]), wanted[self._twins[twin]]) for twin in twins}

    def _give_up(
        self,
        mode: _Mode,
        wrong: int,
        apart: Mapping[int, int],
        dead: Mapping[_Mode, set[int]],
        samples: _Samples,
        deadline: float,
    ) -> set[_Mode]:
        """Add to `dead` the registers that these values drive apart. Returns the modes that changed."""
        literals = [wrong, *(self._reaches(mode, other) for other in dead), *apart.values()]
        is_wrong, *values = self._logic.evaluate(literals, samples)
        if is_wrong & _ALL or time.monotonic() > deadline:
            raise _UndecidedError  # with more that is dead, it would be wrong too
        changed = set()
        for other, lanes in zip(dead, values, strict=False):
            found = {twin for twin, own in zip(apart, values[len(dead) :], strict=True) if own & lanes & _ALL}
            if not found <= dead[other]:
                dead[other].update(found)
                changed.add(other)
        return changed

    def _variant_fault(self, mode: _Mode, wrong: int, apart: Mapping[int, int], dead: Mapping[_Mode, set[int]]) -> int:
        logic, faults = self._logic, [wrong]
        for other, ignored in dead.items():
            if (reaches := self._reaches(mode, other)) != FALSE:
                faults.append(logic.both(reaches, logic.some(apart[twin] for twin in apart if twin not in ignored)))
        return logic.some(faults)
