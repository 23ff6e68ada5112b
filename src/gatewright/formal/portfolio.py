"""The engine portfolio: a schedule from cheap to expensive, run until one engine decides or the time is up."""

import contextlib
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context

from msgspec import structs

from ..netlist.logic import FALSE
from .abc import BddReachability, Bmc, Pdr, Sat
from .engine import Answer, Engine, Method
from .induction import ModalInduction, StructuralInduction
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
            if answer.witness or answer.proved or time.monotonic() > deadline:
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
    cancel = threading.Event()
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as leaving:
        leaving.callback(cancel.set)
        # PDR cannot be resumed, so it runs beside the rest.
        running = pool.submit(copy_context().run, Pdr(system, cancel).run, time.monotonic() + _left(deadline))
        running.add_done_callback(lambda _: cancel.set())
        pdr = _BackgroundPdr(system, running)
        yield pdr, 0.5
        if not is_large:
            yield ModalInduction(system, cone), _left(deadline) / 4
        yield pdr, 0
        yield random.sized(512, steps), _left(deadline)
        if registers < _FEW_REGISTERS:
            yield BddReachability(system, cancel), _left(deadline) / 5
        yield pdr, _left(deadline) / 10
        # In a large design, a difference that is more than a few cycles deep is only ever found by simulation.
        enough = time.monotonic() + _left(deadline) / (1.5 if is_large else 10)
        while time.monotonic() < enough:
            yield wide, _left(deadline)
            yield pdr, 0
        yield Bmc(system, 100_000), _left(deadline) / 5
        yield pdr, _left(deadline) + 2  # it stops by itself, and reports its depth just after the deadline


class _BackgroundPdr(Engine):
    """Waits for PDR that is running in another thread."""

    method = Method.PDR

    def __init__(self, system: TransitionSystem, running: Future[Answer]) -> None:
        super().__init__(system)
        self._running = running

    def _solve(self, deadline: float) -> Answer:
        is_done = wait([self._running], max(0, deadline - time.monotonic())).done
        return self._running.result() if is_done else Answer(self.method)
