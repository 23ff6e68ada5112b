"""Solves a job's model as gates, with ABC: BMC of many goals at once, k-induction, and PDR."""

import copy
import itertools
import re
import threading
import time
from collections.abc import Sequence

from ...netlist.logic import FALSE, TRUE
from ...tools import Limits, ToolError, program, run, scratch, seconds_left
from ..abc import Pdr, aiger
from ..liveness import lasso
from ..transition_system import TransitionSystem, Witness
from .blasting import Blasted
from .btor import Model, Property, Trace
from .solver import Found, Solver

_LONGEST = 1e6
"""Seconds, where there is no deadline."""


class BitLevel(Solver):
    def __init__(self, model: Model, roots: Sequence[int]) -> None:
        super().__init__(model)
        self._blasted = blasted = Blasted(model, roots)
        self._system, self._logic = blasted.system, blasted.system.logic
        self._lawful = self._system.ever(blasted.assumed ^ 1) ^ 1
        # ABC's Glucose crashes on an output that is set with no input's help, so each also needs this one.
        (self._asked,) = self._system.free["asked"] = [self._logic.variable()]
        self._lock = threading.Lock()
        """Threads share the logic, and add to it."""
        self._exported: dict[tuple[int, ...], bytes] = {}
        self._firsts: dict[int, int] = {}

    def _bit(self, node: int) -> int:
        return self._blasted.words[node][0]

    def _first(self, goals: Sequence[int]) -> int:
        """Set in the first step that sets a goal. So each goal, while clear, is a lemma for the others."""
        logic, system, assumed = self._logic, self._system, self._blasted.assumed
        with self._lock:
            reached = logic.some(map(self._bit, goals))
            if reached not in self._firsts:
                is_over = logic.variable()
                system.registers[is_over] = logic.some([is_over, reached, assumed ^ 1])
                self._firsts[reached] = logic.every([is_over ^ 1, assumed, reached, self._asked])
            return self._firsts[reached]

    def _abc(self, outputs: Sequence[int], commands: str) -> tuple[str, str]:
        """What ABC printed, and what it wrote to witness.txt."""
        with self._lock:
            if (key := tuple(outputs)) not in self._exported:
                self._exported[key] = aiger(self._system, outputs)
        with scratch({"system.aig": self._exported[key]}) as folder:
            script = f"read_aiger system.aig; scleanup; addflop; {commands}"
            limits = Limits(seconds=min(seconds_left(), _LONGEST) + 1)
            outcome = run([program("yosys-abc"), "-s", "-q", script], folder, limits=limits)
            if outcome.status and not outcome.stopped:
                raise ToolError(f"ABC ended with status {outcome.status}. {outcome.err[-200:]}".strip())
            witness = folder / "witness.txt"
            return outcome.out, witness.read_text() if witness.exists() else ""

    def reach(self, goals: Sequence[int], steps: int, *, every: bool = False) -> Found:
        if every:
            with self._lock:
                outputs = [self._logic.every([self._lawful, self._bit(goal), self._asked]) for goal in goals]
        else:
            outputs = [self._first(goals)]
        if all(output == FALSE for output in outputs):
            return Found(depth=steps)
        # It stops by itself just before the deadline, so that what it found is not lost.
        started, seconds = time.monotonic(), max(1, int(min(seconds_left(), _LONGEST) - 1))
        log, text = self._abc(outputs, f"bmc3 -g -a -x -F {steps} -T {seconds}; write_cex -a witness.txt")
        traces: dict[int, Trace] = {}
        for output, rows in re.findall(r"CEX for output (\d+)\n#\n([01\n]*)", text):
            trace = self._blasted.trace(self._witness(rows))
            traces |= dict.fromkeys([goals[int(output)]] if every else goals, trace)
        solved = re.search(r"All (\d+) outputs are found|are SAT \((\d+) out", log)
        if solved and int(solved[1] or solved[2]) != text.count("CEX for output"):
            raise ToolError("ABC found a witness, but did not write it.")
        searched = re.search(r"(?:No output asserted in|are SAT .* after) (\d+) frames", log)
        is_exhausted = "reachable states are visited" in log or "Explored all reachable states" in log
        depth = steps if is_exhausted else int(searched[1]) if searched else 0
        if time.monotonic() - started >= seconds:  # it may count the step that it did not finish
            depth = max(0, min(depth, steps) - 1)
        return Found(traces, depth)

    def _witness(self, text: str) -> Witness:
        """A row for the registers, and then one for each step."""
        variables = self._system.variables
        return [set(itertools.compress(variables, map("1".__eq__, row))) for row in text.split("\n")[1:-1]]

    def is_inductive(self, goals: Sequence[int], steps: int) -> bool:
        if (first := self._first(goals)) == FALSE:
            return True
        log, _ = self._abc([first], f"frames -F {steps + 1}; comb; cone -O {steps}; &get; &glucose2")
        return "UNSATISFIABLE" in log

    def unbounded(self, goals: Sequence[int]) -> Found:
        """A proof, or a witness of any length."""
        proved, witness = self._pdr(self._first(goals))
        return Found(dict.fromkeys(goals, self._blasted.trace(witness)) if witness else {}, proved=proved)

    def _pdr(self, bad: int) -> tuple[bool, Witness | None]:
        with self._lock:
            system: TransitionSystem = copy.copy(self._system)
        system.bad = bad
        answer = Pdr(system).run(time.monotonic() + min(seconds_left(), _LONGEST))
        return answer.proved, answer.witness

    def never_met(self, live: Property, fair: Sequence[Property], rounds: int = 0) -> Found:
        """A fair run in which an `s_eventually` waits for ever, or a proof that there is none.

        With `rounds`, only a proof is sought: that no wait outlasts so many rounds of the fairness assumptions.
        """
        system, logic = self._system, self._logic

        def waiting(own: Property) -> int:
            waited = logic.variable()
            system.registers[waited] = logic.both(logic.either(waited, self._bit(own.node)), self._bit(own.met) ^ 1)
            return system.registers[waited]

        with self._lock:
            stuck, fairness = logic.both(self._lawful, waiting(live)), [waiting(own) ^ 1 for own in fair]
            guess = system.free.setdefault("loop", [logic.variable()])[0]
            bad = self._outlasts(stuck, fairness, rounds) if rounds else lasso(system, guess, stuck, fairness).closes
        proved, witness = self._pdr(bad)
        if rounds or not witness:
            return Found(proved=proved)
        start = next(step for step, chosen in enumerate(witness) if guess in chosen)
        return Found({live.node: Trace(self._blasted.trace(witness[:-1]).steps, start)})

    def _outlasts(self, stuck: int, fairness: Sequence[int], rounds: int) -> int:
        """Set once `stuck` has lasted for this many rounds. A round ends when each of `fairness` has been set."""
        logic, registers = self._logic, self._system.registers
        earlier = [logic.variable() for _ in fairness]
        seen = list(map(logic.either, earlier, fairness))
        ends, counted = logic.every(seen), TRUE
        registers |= {register: logic.both(now, ends ^ 1) for register, now in zip(earlier, seen, strict=True)}
        for _ in range(rounds):  # in unary, which suits PDR's clauses
            count = logic.variable()
            registers[count] = logic.both(stuck, logic.either(count, logic.both(ends, counted)))
            counted = count
        return counted
