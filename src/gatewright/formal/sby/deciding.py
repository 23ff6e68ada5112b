"""Decides each property of a task's model in the task's mode, with a portfolio of BMC, k-induction and PDR."""

import contextlib
import functools
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, as_completed, wait

from msgspec import Struct

from ...tools import OutOfTimeError, ToolError, seconds_left, time_limit
from ..racing import background
from .bit_level import BitLevel
from .btor import Kind, Model, Node, Property, Trace
from .jobs import Mode, Task
from .replay import Replayer, Values
from .results import Outcome
from .solver import Found, Solver

_MOST_MEMORY_BITS = 16_384
"""A model with more is only solved as words."""
_DEEP_ADDRESS_BITS = 8
"""A search of a few steps touches few words of a memory this deep, so it is far faster on words than on gates."""
_AFTER_A_FAILURE = 3
"""The least seconds for the other assertions, once a task is known to fail."""
_ROUNDS = (4, 24, 80, 320)
_PDR_BESIDE_BMC = 5
"""Seconds. A proof ends a deep search early, but is not what the task asks for."""


class Decision(Struct, frozen=True):
    outcome: Outcome
    depth: int = 0
    """In steps: the length of the run that shows it, or how far from power-up there surely is none."""
    steps: Sequence[Values] = ()
    loop: int | None = None


class ContradictionError(Exception):
    """No run keeps the assumptions for as many steps as its argument."""


def decide(task: Task, model: Model) -> dict[Property, Decision]:
    """Under the ambient deadline, which should leave a moment for the results. Raises ContradictionError."""
    if task.mode is Mode.PREP or not model.properties:
        return {}
    decider = _Decider(task, model)
    with contextlib.suppress(OutOfTimeError):
        {Mode.COVER: decider.covers, Mode.LIVE: decider.liveness}.get(task.mode, decider.assertions)()
    return decider.decisions


def _first_to_decide(solver: BitLevel, live: Property, fair: Sequence[Property]) -> Found:
    """A search for an endless wait, beside proofs of ever larger bounds on the wait, which are often far easier."""

    def bounded_wait() -> Found:
        proofs = (solver.never_met(live, fair, rounds) for rounds in _ROUNDS)
        return next((found for found in proofs if found.proved), Found())

    with background(Found()) as start:
        results = (
            own.result() for own in as_completed([start(bounded_wait), start(lambda: solver.never_met(live, fair))])
        )
        return next((found for found in results if found.proved or found.traces), Found())


class _Decider:
    def __init__(self, task: Task, model: Model) -> None:
        self._task, self._model, self._started = task, model, time.monotonic()
        kind = {Mode.COVER: Kind.COVER, Mode.LIVE: Kind.LIVE}.get(task.mode, Kind.ASSERT)
        self._goals = {own: own.node for own in model.properties if own.kind is kind}
        self.decisions = dict.fromkeys(self._goals, Decision(Outcome.UNKNOWN))
        self._appended = task.append if task.mode is Mode.COVER and task.append_assume else 0
        if task.skip and task.mode is not Mode.LIVE:
            started = model.from_step(task.skip)
            self._goals = {own: model.add("and", goal, started) for own, goal in self._goals.items()}
        for _ in range(self._appended):
            self._goals = {own: model.delayed(goal) for own, goal in self._goals.items()}
        self._uses_induction = all(line.startswith("smtbmc") for line in task.engines)
        # Only `smtbmc` requires that the assumptions can be kept for the whole depth.
        checks_all = not task.engines or any(own.startswith("smtbmc") and "nopresat" not in own for own in task.engines)
        self._lawful_steps = task.depth if checks_all else 1
        self._last = model.from_step(self._lawful_steps - 1)
        waits = (node for own in model.properties if own.met for node in (own.node, own.met))
        self._roots = [*self._goals.values(), self._last, *waits]

    @functools.cached_property
    def _memories(self) -> list[Node]:
        model = self._model
        nodes = [model.nodes[number] for number in model.cone([*model.assumptions, *self._roots])]
        return [node for node in nodes if node.address and node.operator == "state"]

    @property
    def _fits_in_gates(self) -> bool:
        return sum(memory.width << memory.address for memory in self._memories) <= _MOST_MEMORY_BITS

    @functools.cached_property
    def _solver(self) -> Solver:
        if self._fits_in_gates and all(memory.address < _DEEP_ADDRESS_BITS for memory in self._memories):
            return BitLevel(self._model, self._roots)
        from .word_level import WordLevel

        return WordLevel(self._model)

    @functools.cached_property
    def _gates(self) -> BitLevel:
        return self._solver if isinstance(self._solver, BitLevel) else BitLevel(self._model, self._roots)

    @functools.cached_property
    def _replayer(self) -> Replayer:
        return Replayer(self._model)

    def _replayed(self, trace: Trace, goals: Sequence[int]) -> list[Values]:
        steps = self._replayer.run(trace)
        is_lawful = all(values[node] for values in steps for node in self._model.assumptions)
        if not steps or not is_lawful or (goals and not any(steps[-1][goal] for goal in goals)):
            raise ToolError("A solver's witness does not replay on the model.")
        return steps

    def covers(self) -> None:
        depth, goals = self._task.depth, list(dict.fromkeys(self._goals.values()))
        found = self._solver.reach(goals, depth + self._appended, every=True) if goals else Found()
        searched = max(0, found.depth - self._appended)
        for own, goal in self._goals.items():
            if goal not in found.traces:
                self.decisions[own] = Decision(Outcome.UNREACHED if searched >= depth else Outcome.UNKNOWN, searched)
                continue
            steps = self._replayed(found.traces[goal], [goal])
            self.decisions[own] = Decision(Outcome.COVERED, len(steps) - self._appended, steps)
            for assertion in (other for other in self._model.properties if other.kind is Kind.ASSERT):
                for step in [step for step, values in enumerate(steps) if values[assertion.node]][:1]:
                    self.decisions.setdefault(assertion, Decision(Outcome.REFUTED, step + 1, steps[: step + 1]))

    def liveness(self) -> None:
        solver = BitLevel(self._model, self._roots)
        fair = [own for own in self._model.properties if own.kind is Kind.FAIR]
        for place, own in enumerate(self._goals):
            with contextlib.suppress(OutOfTimeError), time_limit(seconds_left() / (len(self._goals) - place)):
                found = _first_to_decide(solver, own, fair)
                for trace in found.traces.values():
                    steps = self._replayed(trace, ())
                    self.decisions[own] = Decision(Outcome.REFUTED, len(steps), steps, trace.loop)
                if found.proved:
                    self.decisions[own] = Decision(Outcome.PROVED)

    def assertions(self) -> None:
        if self._round():
            with time_limit(max(_AFTER_A_FAILURE, time.monotonic() - self._started)):
                while self._round():
                    pass
            return
        passed, self.decisions = self.decisions, dict.fromkeys(self._goals, Decision(Outcome.UNKNOWN))
        possible = self._solver.reach([self._last], self._lawful_steps) if self._model.assumptions else None
        if possible is None or possible.traces:
            self.decisions = passed
        elif possible.depth >= self._lawful_steps:
            raise ContradictionError(self._lawful_steps)
        else:
            self.decisions |= {own: was for own, was in passed.items() if was.outcome is Outcome.UNKNOWN}

    def _round(self) -> bool:
        """Decide the assertions that have not failed, together. Whether any of them fails."""
        pending = {own: goal for own, goal in self._goals.items() if not self.decisions[own].steps}
        if not pending:
            return False
        goals = list(dict.fromkeys(pending.values()))
        found = self._race(goals)
        for trace in list(found.traces.values())[:1]:
            steps = self._replayed(trace, goals)
            for own, goal in pending.items():
                if steps[-1][goal]:
                    self.decisions[own] = Decision(Outcome.REFUTED, len(steps), steps)
            return True
        is_bounded = self._task.mode is Mode.BMC and found.depth >= self._task.depth
        outcome = Outcome.PROVED if found.proved else Outcome.BOUNDED if is_bounded else Outcome.UNKNOWN
        self.decisions |= dict.fromkeys(pending, Decision(outcome, 0 if found.proved else found.depth))
        return False

    def _race(self, goals: Sequence[int]) -> Found:
        solver, is_proof = self._solver, self._task.mode is Mode.PROVE
        depth = self._task.depth + (self._task.skip if is_proof else 0)

        def unbounded() -> Found:
            with time_limit(seconds_left() if is_proof else _PDR_BESIDE_BMC):
                return self._gates.unbounded(goals) if self._fits_in_gates else Found()

        with background(Found()) as start:
            base = start(lambda: solver.reach(goals, depth))
            step = start(lambda: Found(proved=is_proof and solver.is_inductive(goals, depth)))
            running, pdr, searched = {base, step}, None, 0
            # PDR would only take a core from a job that was written for induction, so there it starts late.
            patience = min(seconds_left() / 3, 600) if self._uses_induction else 0
            late = time.monotonic() + (patience if is_proof else 1)
            while running or not pdr:
                has_failed = is_proof and step not in running and not step.result().proved
                if not pdr and (has_failed or not running or time.monotonic() >= late):
                    running.add(pdr := start(unbounded))
                done, running = wait(running, None if pdr else late - time.monotonic(), FIRST_COMPLETED)
                if base in done:
                    searched = base.result().depth
                    if base.result().traces or not is_proof:
                        return base.result()
                if searched >= depth and step not in running and step.result().proved:
                    return Found(proved=True)
                if pdr in done and pdr.result().proved:
                    return pdr.result()
            # The base case's witness is the shortest, so one from PDR counts only where there is none.
            return Found(pdr.result().traces, searched)
