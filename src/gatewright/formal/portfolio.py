"""Deciding a problem, from cheap to dear: random lanes, every input if they are few, then induction and PDR."""

import contextlib
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from msgspec import structs

from ..netlist.lanes import Machine
from ..netlist.logic import FALSE, TRUE
from ..netlist.simulation import members
from ..netlist.stimulus import RESET_STEPS, random_stimulus
from . import abc, induction
from .abc import Answer
from .transition_system import Trace, TransitionSystem

_RANDOM, _EXHAUSTIVE = "random simulation", "exhaustive simulation"
_LANE_BITS, _STEP_BITS = 12, 12
_SMALL, _FEW_REGISTERS = 3000, 300
_GATE_LANES_A_SECOND = 1e11
"""What one core does at the least, to judge whether every input can be tried."""


def search(problem: TransitionSystem, deadline: float) -> Answer:
    """A proof, or a trace that ends as the flag is raised and is as short as time allowed. `deadline` is monotonic."""
    if problem.bad == FALSE:
        return Answer("structure", proved=True)
    depth = 0
    with contextlib.closing(_attempts(problem, deadline)) as attempts:
        for answer in attempts:
            depth = max(depth, answer.depth)
            if answer.trace or answer.proved or time.monotonic() > deadline:
                break
    if answer.trace:
        return _shortened(problem, answer, deadline)
    return answer if answer.proved else structs.replace(answer, depth=depth)


def _attempts(problem: TransitionSystem, deadline: float) -> Generator[Answer, None, None]:
    def left() -> float:
        return max(0.1, deadline - time.monotonic())

    cone = problem.logic.cone([problem.bad], problem.registers)
    lanes, width = _Random(problem, [problem.bad]), len(problem.variables) + 1
    if problem.is_stateless(problem.bad):
        support = [2 * node for node in cone if problem.logic.gates[node] is None]
        cost = (1 << min(len(support), 99)) * len(cone) / _GATE_LANES_A_SECOND
        if len(support) > _LANE_BITS:
            yield lanes.attempt(4096, 6)
        if cost > 0.01:
            yield abc.prove(problem, min(left() / 4, cost + 0.2))
        if cost < left():
            yield _exhaustive(problem, support, deadline)
        yield lanes.attempt(4096, min(2000, 200_000 // width + 6))
        yield abc.prove(problem, left())
        return
    yield induction.by_structure(problem)
    yield lanes.attempt(1024, max(12, min(64, 4000 // width)))
    steps = min(20_000, 200_000 // width + 20, 400_000_000 // len(cone) + 20)
    for _ in range(3 if len(problem.registers) > _SMALL else 0):  # far cheaper than any proof of so large a design
        yield lanes.attempt(4096, steps // 4)
    if len(cone) >= _SMALL:
        yield _by_modes(problem, cone, time.monotonic() + left() / (2 if len(problem.registers) < _SMALL else 8))
    cancel = threading.Event()
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as leaving:
        leaving.callback(cancel.set)
        proof = pool.submit(abc.prove, problem, left(), cancel)  # PDR cannot be resumed, so it runs beside the rest

        proof.add_done_callback(lambda _: cancel.set())

        def awaited(seconds: float) -> Answer:
            return proof.result() if wait([proof], seconds).done else Answer(_RANDOM)

        yield awaited(0.5)
        if len(cone) < _SMALL:
            yield _by_modes(problem, cone, time.monotonic() + left() / 4)
        yield awaited(0)
        yield lanes.attempt(512, steps)
        if len(problem.registers) < _FEW_REGISTERS:
            yield abc.reachable(problem, left() / 5, cancel)
        yield awaited(left() / 10)
        # In a large design, a difference that is more than a few cycles deep is only ever found by simulation.
        enough = time.monotonic() + left() / (10 if len(cone) < _SMALL else 1.5)
        while time.monotonic() < enough:
            yield lanes.attempt(4096, steps // 4)
            yield awaited(0)
        yield abc.bounded(problem, 100_000, left() / 5)
        yield proof.result()


def _by_modes(problem: TransitionSystem, cone: list[int], deadline: float) -> Answer:
    registers, lanes, steps = [2 * node for node in cone if 2 * node in problem.registers], 64, 32
    columns = _Random(problem, registers).run(lanes, steps)
    seen = {
        each: sum(mask << lanes * step for step, mask in enumerate(column))
        for each, column in zip(registers, columns, strict=True)
    }
    return induction.by_modes(problem, seen, lanes * steps, deadline)


class _Random:
    """Random values for a problem's variables, and the lanes in which they set each of some literals."""

    def __init__(self, problem: TransitionSystem, literals: list[int]) -> None:
        self._problem, self._seed = problem, 0
        self._clocks = {problem.free[clock.name][0]: b"" for clock in problem.interface.clocks}
        self._varied: dict[int, Sequence[int]] = {each: () for each in problem.variables if each not in self._clocks}
        clocks = list(self._clocks)
        self._machine = Machine(
            problem.logic, problem.registers, literals, shared=clocks, varied=[*self._varied], clocks=clocks
        )

    def run(self, lanes: int, steps: int) -> list[list[int]]:
        """With new values each time."""
        problem, varied = self._problem, self._varied
        stimulus, self._seed = (
            random_stimulus(problem.interface, steps, lanes, self._seed, problem.fields),
            self._seed + 1,
        )
        self._clocks |= {problem.free[name][0]: levels for name, levels in stimulus.clocks.items()}
        varied |= {problem.released[name]: column for name, column in stimulus.released.items()}
        for name, bits in stimulus.inputs.items():
            varied |= zip(problem.free[name], bits, strict=True)
        for reset in problem.interface.resets:  # the problem forces it if it must, so some lanes can start without
            column, some = varied[problem.free[reset.name][0]], (1 << lanes // 4) - 1 << lanes // 2
            varied[problem.free[reset.name][0]] = [
                *(each ^ some for each in column[:RESET_STEPS]),
                *column[RESET_STEPS:],
            ]
        return self._machine.run(lanes, steps, shared=list(self._clocks.values()), varied=list(varied.values()))

    def at(self, step: int, mask: int) -> set[int]:
        """The variables that the last run set, in the first of these lanes."""
        found = {each for each, column in self._varied.items() if column[step] & mask & -mask}
        return found | {each for each, levels in self._clocks.items() if levels[step]}

    def attempt(self, lanes: int, steps: int) -> Answer:
        for last, mask in enumerate(self.run(lanes, steps)[0]):
            if mask:
                return Answer(_RANDOM, trace=[self.at(step, mask) for step in range(last + 1)])
        return Answer(_RANDOM)


def random_trace(problem: TransitionSystem, allowed: int, steps: int) -> Trace:
    """Random steps that each set `allowed`, a literal of the inputs alone. There may be fewer than were asked for."""
    lanes = _Random(problem, [allowed])
    return [
        lanes.at(step, mask) for step, mask in enumerate(lanes.run(1 if allowed == TRUE else 4096, steps)[0]) if mask
    ]


def _exhaustive(problem: TransitionSystem, support: list[int], deadline: float) -> Answer:
    """Some variables count across the lanes, some along the steps, and the rest from one run to the next."""
    across, along = support[:_LANE_BITS], support[_LANE_BITS : _LANE_BITS + _STEP_BITS]
    beyond = support[len(across) + len(along) :]
    lanes, steps = 1 << len(across), 1 << len(along)
    full = (1 << lanes) - 1
    patterns = [full // ((1 << (1 << place)) + 1) << (1 << place) for place in range(len(across))]
    counter = [bytes(step >> place & 1 for step in range(steps)) for place in range(len(along))]
    machine = Machine(problem.logic, {}, [problem.bad], shared=along, fixed=across + beyond)
    for turn in range(1 << len(beyond)):
        if turn and time.monotonic() > deadline:
            return Answer(_EXHAUSTIVE)
        levels = [full * (turn >> place & 1) for place in range(len(beyond))]
        for step, mask in enumerate(machine.run(lanes, steps, shared=counter, fixed=patterns + levels)[0]):
            if mask:
                number = next(members(mask)) + lanes * (step + steps * turn)
                return Answer(_EXHAUSTIVE, trace=[{support[place] for place in members(number)}])
    return Answer(_EXHAUSTIVE, proved=True)


def _shortened(problem: TransitionSystem, answer: Answer, deadline: float) -> Answer:
    assert answer.trace
    trace = answer.trace[-1:] if problem.is_stateless(problem.bad) else answer.trace
    if len(trace) > 2 and answer.method != abc.BOUNDED:
        shorter = abc.bounded(problem, len(trace) - 1, min(3, deadline - time.monotonic()))
        trace = shorter.trace or _cut(problem, trace, deadline) if shorter.depth < len(trace) - 1 else trace
    return Answer(answer.method, trace=trace, depth=len(trace))


def _cut(problem: TransitionSystem, trace: Trace, deadline: float) -> Trace:
    """Where the prover cannot reach: leave out runs of whole cycles, a different run in each lane, while that helps."""
    variables = problem.variables
    machine = Machine(problem.logic, problem.registers, [problem.bad], varied=variables)
    deadline = min(deadline, time.monotonic() + 3)
    while time.monotonic() < deadline:
        steps = len(trace)
        sizes = [size for size in dict.fromkeys(2 * (steps >> shift) for shift in range(2, 20)) if size]
        cuts = [(start, size) for size in sizes for start in range(0, steps - size, max(1, (steps - size) // 48))]
        columns = {each: [0] * steps for each in variables}
        for size in sizes:
            starts, kept, moved = {}, 0, 0
            for lane, cut in enumerate(cuts):
                if cut[1] == size:
                    starts[cut[0]], kept = 1 << lane, kept | 1 << lane
            for step in range(steps - size):
                moved |= starts.get(step, 0)
                for each in trace[step]:
                    columns[each][step] |= kept & ~moved
                for each in trace[step + size]:
                    columns[each][step] |= moved
        (raised,) = machine.run(len(cuts), steps - 1, varied=list(columns.values()))
        last = next((step for step, mask in enumerate(raised) if mask), None)
        if last is None:
            break
        start, size = cuts[next(members(raised[last]))]
        trace = [*trace[:start], *trace[start + size :], *[set[int]()] * size][: last + 1]
    return trace
