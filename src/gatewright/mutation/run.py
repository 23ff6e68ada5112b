"""One mutation run: kill mutants with tests of any kind, then prove the rest equivalent or expose them."""

import math
import time
from collections.abc import Iterable

from ..formal import Equivalence
from ..sim import Waves
from ..testing import Cause, Test, Verdict
from ..tools import in_parallel
from .mutants import Mutants
from .results import Counts, Fate, Mutant


class MutationRun:
    """Tracks which mutants are alive. Every mutant's fate is `unknown` until a test or a proof decides it."""

    def __init__(self, mutants: Mutants, tests: Iterable[Test] = (), deadline: float = math.inf) -> None:
        """Starts by running `tests` in turn, each on the mutants that those before it left alive."""
        self.mutants = mutants
        self.fates = dict.fromkeys(mutants.numbers, Fate.UNKNOWN)
        """By number. A mutant that is found not to compile is dropped."""
        self._untested: set[int] = set()
        self._exposures: dict[int, Waves] = {}
        for test in tests:
            self.kill(test, deadline)

    @property
    def alive(self) -> list[int]:
        """The mutants that have passed every test so far, and are not proved equivalent."""
        return self._having(Fate.UNKNOWN, Fate.SURVIVED)

    @property
    def undecided(self) -> list[int]:
        """The live mutants for which there is no exposing input yet."""
        return self._having(Fate.UNKNOWN)

    @property
    def counts(self) -> Counts:
        return Counts.of(self.fates.values())

    def kill(self, test: Test, deadline: float = math.inf) -> None:
        """Run a test, which must pass the original, on the live mutants. `deadline` is monotonic.

        A mutant that the test has no time for, or that a tool fails on, stays `unknown`: no kill and no survivor.
        """
        alive = sorted({*self.alive, *self._untested})
        findings = self.mutants.run(test, alive, deadline) if alive else {}
        for number in alive:
            finding = findings.get(number)
            if finding is not None and finding.unbuilt:
                del self.fates[number]
                self._untested.discard(number)
            elif finding is None or finding.verdict == Verdict.UNKNOWN or finding.cause is Cause.ENVIRONMENT:
                self._untested.add(number)
            elif finding.verdict != Verdict.PASS:
                self.fates[number] = Fate.KILLED
                self._untested.discard(number)

    def mark(self, numbers: Iterable[int], fate: Fate) -> None:
        """For fates that the caller has established."""
        self.fates.update(dict.fromkeys(numbers, fate))

    def prove(self, seconds: float) -> dict[int, Waves]:
        """Compare the undecided mutants formally with the original. Returns a counter-example for each that differs."""
        counterexamples = {}
        for number, comparison in self.mutants.compare(self.undecided, seconds).items():
            if comparison.verdict == Equivalence.EQUIVALENT:
                self.fates[number] = Fate.EQUIVALENT
            elif comparison.verdict == Equivalence.DIFFERENT:
                self.fates[number] = Fate.SURVIVED
                if comparison.counterexample:
                    counterexamples[number] = comparison.counterexample
        return counterexamples

    def classify(self, proof_seconds: float, deadline: float = math.inf) -> None:
        """`prove`, and then count a mutant as a survivor only if a simulator confirms its counter-example."""
        started = time.monotonic()
        counterexamples = self.prove(min(proof_seconds, max(0, 0.7 * (deadline - started))))
        # Replaying a counter-example is sure progress, so it may go on after the proofs have stopped.
        deadline = min(deadline, started + 4 * proof_seconds)
        numbers = list(counterexamples)
        exposures = in_parallel(lambda number: self.mutants.confirm(number, counterexamples[number], deadline), numbers)
        for number, exposure in zip(numbers, exposures, strict=True):
            if exposure:
                self._exposures[number] = exposure
            else:
                self.fates[number] = Fate.UNKNOWN

    def results(self) -> dict[int, Mutant]:
        """Each mutant that compiles, by number, in source order."""
        return {
            number: self.mutants.describe(number, fate, self._exposures.get(number))
            for number, fate in self.fates.items()
        }

    def _having(self, *fates: Fate) -> list[int]:
        return sorted(number for number, fate in self.fates.items() if fate in fates and number not in self._untested)
