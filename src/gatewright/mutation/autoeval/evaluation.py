"""AutoEval: whether a testbench runs, passes the right design, and judges wrong ones as a trusted judge does."""

import dataclasses
import functools
import math
import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, structs

from ... import hdl
from ...formal import Equivalence
from ...hdl import Design, Refusal
from ...hdl.versions import without_behaviour
from ...pack import Simulate
from ...testing import Cause, Verdict
from ...testing.hybrid import HybridTestbench
from ...testing.verilog import VerilogTestbench
from ...tools import InputError
from .. import Counts, Fate, GeneratedMutants, GivenMutants, Mutant, MutationRun, mutations, text
from ..mutants import sealed_for

AGREEMENT = 0.8
"""The share of verdicts that must agree, for Eval2 and Eval2b."""
_PASSED, _NOTHING = "(?i)all test cases passed", "(?!)"
_SHOULD_FAIL = {Fate.KILLED: True, Fate.SURVIVED: True, Fate.EQUIVALENT: False, Fate.UNKNOWN: None}


class Candidate(Struct, frozen=True):
    """A testbench, and how to read its verdict."""

    source: Design
    check: Simulate = Simulate()
    """Its `pass` and `fail` patterns, simulator and time limit."""
    checker: bytes | None = None
    """With AutoBench's Python checker, `source` is its driver."""


class Agreement(Struct, frozen=True):
    total: int
    differing: tuple[str, ...]
    """The designs on which the testbench's verdict is not the judge's."""
    undecided: tuple[str, ...] = ()
    """Those on which the judge has none. They count against the testbench."""

    @property
    def share(self) -> float:
        return (self.total - len(self.differing) - len(self.undecided)) / self.total if self.total else 1


class Evaluation(Struct, frozen=True):
    eval0: bool
    eval1: bool
    feedback: str = ""
    """Why Eval1 failed."""
    on_mutants: Agreement | None = None
    on_designs: Agreement | None = None
    mutants: tuple[Mutant, ...] = ()

    @property
    def counts(self) -> Counts:
        return Counts.of([mutant.fate for mutant in self.mutants])

    @property
    def agreement(self) -> float:
        return self.on_mutants.share if self.on_mutants else 0

    @property
    def eval2(self) -> bool:
        return self.agreement >= AGREEMENT


def pass_at_k(problems: Iterable[Sequence[bool]], k: int) -> float | None:
    """The unbiased chance that one of k samples passes, averaged over problems. None if one has fewer than k."""
    counts = [(len(samples), sum(samples)) for samples in problems]
    if not counts or any(n < k for n, _ in counts):
        return None
    return sum(1 - math.comb(n - c, k) / math.comb(n, k) for n, c in counts) / len(counts)


class AutoEval:
    """One problem, against which any number of testbenches can be graded. The judge's verdicts are found once.

    `golden` has its top named. With no `mutants` they are generated, at most `limit`. `designs` are for Eval2b. The
    judge is `testbench`, or else formal equivalence, which has `seconds` for each set of designs.
    """

    def __init__(
        self,
        golden: Design,
        *,
        mutants: Mapping[str, Design] | None = None,
        designs: Mapping[str, Design] | None = None,
        testbench: Candidate | None = None,
        limit: int | None = None,
        seconds: float = 30,
    ) -> None:
        self._golden, self._testbench, self._limit, self._seconds = golden, testbench, limit, seconds
        self._mutants = None if mutants is None else GivenMutants(golden, mutants)
        self._designs = GivenMutants(golden, designs) if designs else None
        self._passed_by_judge: dict[GivenMutants, list[int]] = {}

    def evaluate(self, candidate: Candidate, *, settle: bool = False) -> Evaluation:
        """With `settle`, each given mutant that it passes is compared formally, to fill in `mutants`."""
        test = self._test(candidate)
        if isinstance(test, str):
            return Evaluation(False, False, test)
        golden = sealed_for(test, self._golden)
        baseline = test.baseline(golden)
        if baseline.cause is Cause.NEVER_FAILS:  # Eval1 asks only that it passes, and the mutants show the rest
            test = dataclasses.replace(test, control=False)
            baseline = test.baseline(golden)
        if baseline.verdict != Verdict.PASS:
            return Evaluation(test.can_run(without_behaviour(golden), golden), False, baseline.feedback)
        on_designs = self._on_given(self._designs, MutationRun(self._designs, [test])) if self._designs else None
        run = MutationRun(self._mutants or self._generated(test), [test])
        if self._mutants is None:
            run.classify(self._seconds)
            on_mutants = self._on_generated(run)
        else:
            on_mutants = self._on_given(self._mutants, run)
            if not settle:
                return Evaluation(True, True, "", on_mutants, on_designs)
            run.classify(self._seconds)
        return Evaluation(True, True, "", on_mutants, on_designs, tuple(run.results().values()))

    def _test(self, candidate: Candidate) -> VerilogTestbench | str:
        """The candidate as a test, or why it cannot test the golden design."""
        bench, top = candidate.source, self._golden.top
        if faults := hdl.syntax_errors(bench):
            return f"The testbench does not compile.\n{Refusal(faults)}"
        found = hdl.names(bench)
        if top in found.modules:
            return f"The testbench defines `{top}` itself, so it would not test the golden design."
        if not found.instantiated.intersection(hdl.names(self._golden).modules):
            others = sorted(found.instantiated.difference(found.modules))
            fix = f" If its `{others[0]}` is that design, say `--top {others[0]}`." if others else ""
            return f"The testbench does not instantiate `{top}`.{fix}"
        if candidate.checker is None:
            return VerilogTestbench.of(bench, _judged_by_success_line(candidate.check, bench))
        check = candidate.check
        return HybridTestbench(bench=bench, checker=candidate.checker, simulator=check.simulator, seconds=check.timeout)

    @functools.cached_property
    def _judge(self) -> VerilogTestbench | None:
        """The golden testbench, if there is one."""
        if self._testbench is None:
            return None
        judge = self._test(
            structs.replace(self._testbench, check=structs.replace(self._testbench.check, control=False))
        )
        if isinstance(judge, str):
            raise InputError(f"The golden testbench does not pass the golden design. {judge}")
        baseline = judge.baseline(sealed_for(judge, self._golden))
        if baseline.verdict != Verdict.PASS:
            raise InputError(f"The golden testbench does not pass the golden design. {baseline.feedback}")
        return judge

    def _generated(self, test: VerilogTestbench) -> GeneratedMutants:
        """Sealing for another testbench can move the text, but leaves the same edits in the same order."""
        golden = sealed_for(test, self._golden)
        return GeneratedMutants(golden, mutations(golden)[: self._limit])

    def _on_given(self, designs: GivenMutants, run: MutationRun) -> Agreement:
        """A design that does not compile fails on both sides, and so agrees, as in the published figures."""
        should_fail: dict[int, bool | None] = dict.fromkeys(designs.numbers, True)
        if self._judge:
            if designs not in self._passed_by_judge:
                self._passed_by_judge[designs] = MutationRun(designs, [self._judge]).alive
            should_fail.update(dict.fromkeys(self._passed_by_judge[designs], False))
        else:
            differs = {Equivalence.EQUIVALENT: False, Equivalence.DIFFERENT: True}
            for number, comparison in designs.compare(list(run.fates), self._seconds).items():
                should_fail[number] = differs.get(comparison.verdict)
        passed = set(run.alive)
        return _tally((name, number not in passed, should_fail[number]) for number, name in enumerate(designs.names))

    def _on_generated(self, run: MutationRun) -> Agreement:
        should_fail = {number: _SHOULD_FAIL[fate] for number, fate in run.fates.items()}
        if self._judge:
            passed = set(MutationRun(self._generated(self._judge), [self._judge]).alive)
            should_fail = {number: number not in passed for number in run.fates}
        return _tally(
            (text.name(mutant), mutant.fate == Fate.KILLED, should_fail[number])
            for number, mutant in run.results().items()
        )


def _tally(verdicts: Iterable[tuple[str, bool, bool | None]]) -> Agreement:
    """From each design's name, whether the testbench fails it, and whether the judge does."""
    rows = list(verdicts)
    return Agreement(
        len(rows),
        tuple(name for name, given, wanted in rows if wanted is not None and given != wanted),
        tuple(name for name, _, wanted in rows if wanted is None),
    )


def _judged_by_success_line(check: Simulate, bench: Design) -> Simulate:
    """It is the testbench's own verdict that is graded: if it prints its line of success, it has passed the design."""
    pattern = check.pass_
    if not (pattern or check.fail) and any(re.search(_PASSED, string) for string in hdl.names(bench).strings):
        pattern = _PASSED
    return structs.replace(check, pass_=pattern, fail=check.fail or _NOTHING, control=False) if pattern else check
