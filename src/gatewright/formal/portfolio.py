"""The engine portfolio: a schedule from cheap to expensive, run until one engine decides or the time is up."""

import contextlib
import copy
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from msgspec import structs

from ..netlist.logic import FALSE
from ..tools import cores
from .abc import BddReachability, Bmc, Pdr, Retiming, Sat
from .engine import Answer, Engine, Method
from .induction import ModalInduction, StructuralInduction
from .racing import background
from .simulation import ExhaustiveSimulation, RandomSimulation
from .transition_system import TransitionSystem
from .witnesses import shortened

_Schedule = Generator[tuple[Engine, float], None, None]
"""Each engine in turn, with the seconds that it may take."""
_LARGE, _FEW_REGISTERS = 3000, 300


def search(system: TransitionSystem, deadline: float) -> Answer:
    """A proof that `bad` is unreachable, or a witness that is as short as time allowed. `deadline` is monotonic."""
    if system.bad == FALSE:
        return Answer(Method.STRUCTURE, proved=True)
    cone = system.logic.cone([system.bad], system.registers)
    plan = _combinational if system.is_stateless(system.bad) else _sequential
    depth = 0
    with contextlib.closing(plan(system, cone, deadline)) as schedule:
        for engine, seconds in schedule:
            answer = engine.run(time.monotonic() + seconds)
            depth = max(depth, answer.depth)
            if answer.is_decided or time.monotonic() > deadline:
                break
    if answer.witness:
        return shortened(system, answer, deadline)
    return answer if answer.proved else structs.replace(answer, depth=depth)


def _left(deadline: float) -> float:
    return max(0.1, deadline - time.monotonic())


def _combinational(system: TransitionSystem, cone: Sequence[int], deadline: float) -> _Schedule:
    random, exhaustive = RandomSimulation(system), ExhaustiveSimulation(system, cone)
    if not exhaustive.is_one_step:
        yield random.sized(4096, 6), _left(deadline)
    if exhaustive.estimated_seconds > 0.01:
        yield Sat(system), min(_left(deadline) / 4, exhaustive.estimated_seconds + 0.2)
    if exhaustive.estimated_seconds < _left(deadline):
        yield exhaustive, _left(deadline)
    yield random.sized(4096, min(2000, 200_000 // (len(system.variables) + 1) + 6)), _left(deadline)
    yield Sat(system), _left(deadline)


def _sequential(system: TransitionSystem, cone: Sequence[int], deadline: float) -> _Schedule:
    width, registers, is_large = len(system.variables) + 1, len(system.registers), len(cone) >= _LARGE
    yield StructuralInduction(system, cone), _left(deadline)
    random = RandomSimulation(system)
    yield random.sized(1024, max(12, min(64, 4000 // width))), _left(deadline)
    steps = min(20_000, 200_000 // width + 20, 400_000_000 // len(cone) + 20)
    wide = random.sized(4096, steps // 4)
    if registers > _LARGE:  # far cheaper than any proof of so large a design
        for _ in range(3):
            yield wide, _left(deadline)
    if is_large:
        yield ModalInduction(system, cone), _left(deadline) / (2 if registers < _LARGE else 8)
    with background(Answer(Method.NONE)) as start:
        # PDR cannot be resumed, so it runs beside the rest, as does each other engine that a core is free for.
        others = _Background(system, start)
        others.add(Pdr(system), deadline)
        yield others, 0.5
        if not is_large:
            yield ModalInduction(system, cone), _left(deadline) / 4
        bmc, bdd = Bmc(system, 100_000), [BddReachability(system)] * (registers < _FEW_REGISTERS)
        slow = [Retiming(system), *bdd, bmc]
        spare = max(0, cores() - 2)
        for engine in slow[:spare]:
            others.add(engine, deadline)
        yield others, 0
        yield random.sized(512, steps), _left(deadline)
        for engine in slow[spare:-1]:
            others.add(engine, time.monotonic() + _left(deadline) / 5)
            yield others.until_the_last_ends(), _left(deadline)
        yield others, _left(deadline) / 10
        # In a large design, a difference that is more than a few cycles deep is only ever found by simulation.
        enough = time.monotonic() + _left(deadline) / (1.5 if is_large else 10)
        while time.monotonic() < enough:
            yield wide, _left(deadline)
            yield others, 0
        if bmc in slow[spare:]:
            others.add(bmc, time.monotonic() + _left(deadline) / 5)
        yield others, _left(deadline) + 2  # they stop by themselves, and report their depth just after the deadline


class _Background(Engine):
    """Waits for engines that are running in other threads, until one decides or all have ended."""

    method = Method.PDR

    def __init__(self, system: TransitionSystem, start: Callable[[Callable[[], Answer]], Future[Answer]]) -> None:
        super().__init__(system)
        self._start, self._running, self._awaited = start, list[Future[Answer]](), slice(None)

    def add(self, engine: Engine, deadline: float) -> None:
        self._running.append(self._start(lambda: engine.run(deadline)))

    def until_the_last_ends(self) -> "_Background":
        waiter = copy.copy(self)
        waiter._awaited = slice(-1, None)
        return waiter

    def run(self, deadline: float) -> Answer:
        return self._solve(deadline)  # each of the engines logs its own outcome

    def _solve(self, deadline: float) -> Answer:
        while True:
            done, pending = wait(self._running, 0)
            answers = [own.result() for own in self._running if own in done]
            if decided := next((answer for answer in answers if answer.is_decided), None):
                return decided
            if done.issuperset(self._running[self._awaited]) or time.monotonic() >= deadline:
                return Answer(self.method, depth=max((answer.depth for answer in answers), default=0))
            wait(pending, deadline - time.monotonic(), FIRST_COMPLETED)


def first_to_decide(deadline: float, first: Engine, second: Engine, head_start: float = 0) -> Answer:
    """Two engines side by side, the second only if the first has not ended within its head start."""
    with background(Answer(Method.NONE)) as start:
        engines = _Background(first.system, start)
        engines.add(first, deadline)
        answer = engines.run(min(deadline, time.monotonic() + head_start))
        if not answer.is_decided and time.monotonic() < deadline:
            engines.add(second, deadline)
            answer = engines.run(deadline)
        return answer
