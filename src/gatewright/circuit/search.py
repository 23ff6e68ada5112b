"""Deciding a problem, from cheap to dear: random lanes, every input if they are few, then induction and PDR."""

import time
from collections.abc import Iterator

from msgspec import structs

from . import prover
from .lanes import Machine
from .logic import FALSE, TRUE
from .problem import Problem, Trace
from .prover import Answer
from .simulate import members
from .stimulus import RESET_STEPS, random_stimulus

_RANDOM, _EXHAUSTIVE = "random simulation", "exhaustive simulation"
_LANE_BITS, _STEP_BITS = 12, 12
_GATE_LANES_A_SECOND = 1e11
"""What one core does at the least, to judge whether every input can be tried."""


def search(problem: Problem, deadline: float, seed: int = 0) -> Answer:
    """A proof, or a trace that ends as the flag is raised and is as short as time allowed. `deadline` is monotonic."""
    if problem.flag == FALSE:
        return Answer("structure", proved=True)
    depth = 0
    for answer in _attempts(problem, deadline, seed):
        if answer.trace:
            return _shortened(problem, answer, deadline)
        depth = max(depth, answer.depth)
        if answer.proved:
            return answer
        if time.monotonic() > deadline:
            break
    return structs.replace(answer, depth=depth)


def _attempts(problem: Problem, deadline: float, seed: int) -> Iterator[Answer]:
    def left() -> float:
        return max(0.1, deadline - time.monotonic())

    cone = problem.logic.cone([problem.flag], problem.registers)
    width = len(problem.variables) + 1
    if problem.is_stateless(problem.flag):
        support = [2 * node for node in cone if problem.logic.gates[node] is None]
        cost = (1 << min(len(support), 99)) * len(cone) / _GATE_LANES_A_SECOND
        if len(support) > _LANE_BITS:
            yield _random(problem, 4096, 6, seed)
        if cost > 0.01:
            yield prover.prove(problem, min(left() / 4, cost + 0.2))
        if cost < left():
            yield _exhaustive(problem, support, deadline)
        yield _random(problem, 4096, min(2000, 200_000 // width + 6), seed + 1)
        yield prover.prove(problem, left())
        return
    yield _random(problem, 1024, max(12, min(64, 4000 // width)), seed)
    if len(cone) > 20_000:  # the prover will take a while, so a longer look comes first
        yield _random(problem, 1024, min(2000, 100_000 // width + 20), seed + 1)
    yield prover.prove(problem, min(left() / 3, 1 + len(cone) / 3000))
    yield _random(problem, 512, min(20_000, 200_000 // width + 20, 400_000_000 // len(cone) + 20), seed + 2)
    yield prover.bounded(problem, 100_000, left() / 4)
    yield prover.prove(problem, left())


class _Lanes:
    """Random values for a problem's variables, and the lanes in which they set a literal."""

    def __init__(self, problem: Problem, literal: int, lanes: int, steps: int, seed: int) -> None:
        stimulus = random_stimulus(problem.interface, steps, lanes, seed)
        clocks = {problem.free[name][0]: levels for name, levels in stimulus.clocks.items()}
        varied = {problem.released[name]: column for name, column in stimulus.released.items()}
        for name, bits in stimulus.inputs.items():
            varied |= zip(problem.free[name], bits, strict=True)
        for reset in problem.interface.resets:  # the problem forces it if it must, so some lanes can start without
            column, some = varied[problem.free[reset.name][0]], (1 << lanes // 4) - 1 << lanes // 2
            varied[problem.free[reset.name][0]] = [
                *(each ^ some for each in column[:RESET_STEPS]),
                *column[RESET_STEPS:],
            ]
        machine = Machine(
            problem.logic, problem.registers, [literal], shared=[*clocks], varied=[*varied], clocks=[*clocks]
        )
        (self.raised,) = machine.run(lanes, steps, shared=list(clocks.values()), varied=list(varied.values()))
        self._clocks, self._varied = clocks, varied

    def at(self, step: int, mask: int) -> set[int]:
        """The variables that are set in the first of these lanes."""
        found = {each for each, column in self._varied.items() if column[step] & mask & -mask}
        return found | {each for each, levels in self._clocks.items() if levels[step]}


def random_trace(problem: Problem, allowed: int, steps: int) -> Trace:
    """Random steps that each set `allowed`, a literal of the inputs alone. There may be fewer than were asked for."""
    lanes = _Lanes(problem, allowed, 1 if allowed == TRUE else 4096, steps, 0)
    return [lanes.at(step, mask) for step, mask in enumerate(lanes.raised) if mask]


def _random(problem: Problem, lanes: int, steps: int, seed: int) -> Answer:
    tried = _Lanes(problem, problem.flag, lanes, steps, seed)
    for last, mask in enumerate(tried.raised):
        if mask:
            return Answer(_RANDOM, trace=[tried.at(step, mask) for step in range(last + 1)])
    return Answer(_RANDOM)


def _exhaustive(problem: Problem, support: list[int], deadline: float) -> Answer:
    """Some variables count across the lanes, some along the steps, and the rest from one run to the next."""
    across, along = support[:_LANE_BITS], support[_LANE_BITS : _LANE_BITS + _STEP_BITS]
    beyond = support[len(across) + len(along) :]
    lanes, steps = 1 << len(across), 1 << len(along)
    full = (1 << lanes) - 1
    patterns = [full // ((1 << (1 << place)) + 1) << (1 << place) for place in range(len(across))]
    counter = [bytes(step >> place & 1 for step in range(steps)) for place in range(len(along))]
    machine = Machine(problem.logic, {}, [problem.flag], shared=along, fixed=across + beyond)
    for turn in range(1 << len(beyond)):
        if turn and time.monotonic() > deadline:
            return Answer(_EXHAUSTIVE)
        levels = [full * (turn >> place & 1) for place in range(len(beyond))]
        for step, mask in enumerate(machine.run(lanes, steps, shared=counter, fixed=patterns + levels)[0]):
            if mask:
                number = next(members(mask)) + lanes * (step + steps * turn)
                return Answer(_EXHAUSTIVE, trace=[{support[place] for place in members(number)}])
    return Answer(_EXHAUSTIVE, proved=True)


def _shortened(problem: Problem, answer: Answer, deadline: float) -> Answer:
    assert answer.trace
    trace = answer.trace[-1:] if problem.is_stateless(problem.flag) else answer.trace
    if len(trace) > 2 and answer.method != prover.BOUNDED:
        shorter = prover.bounded(problem, len(trace) - 1, min(3, deadline - time.monotonic()))
        trace = shorter.trace or _cut(problem, trace, deadline) if shorter.depth < len(trace) - 1 else trace
    return Answer(answer.method, trace=trace, depth=len(trace))


def _cut(problem: Problem, trace: Trace, deadline: float) -> Trace:
    """Where the prover cannot reach: leave out runs of whole cycles, a different run in each lane, while that helps."""
    variables = problem.variables
    machine = Machine(problem.logic, problem.registers, [problem.flag], varied=variables)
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
