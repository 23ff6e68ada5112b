"""AutoEval: whether a testbench runs, passes the right design, and judges wrong ones as a trusted judge does."""

import functools
import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, structs

from ... import hdl
from ...formal import Comparison, Equivalence, compare
from ...hdl import Design, Refusal
from ...hdl.edits import Edit
from ...hdl.versions import as_used, emptied
from ...netlist.variants import Variants
from ...pack import Simulate
from ...testing.findings import Verdict
from ...testing.hybrid import Pair
from ...testing.testers import Caught
from ...tools import InputError
from .. import Fate, Mutant, Testbench, listed, score, text
from ..scoring import fate_of

AGREEMENT = 0.8
"""The share of verdicts that must agree, for Eval2 and Eval2b."""
_PASSED, _NOTHING = "(?i)all test cases passed", "(?!)"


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
        self._golden, self._mutants, self._designs = golden, mutants, designs
        self._testbench, self._limit, self._seconds = testbench, limit, seconds
        self._judged: dict[Design, Caught] = {}
        self._compared: dict[Design, Comparison | None] = {}

    def evaluate(self, candidate: Candidate, *, settle: bool = False) -> Evaluation:
        """With `settle`, each given mutant that it passes is compared formally, to fill in `mutants`."""
        tester = self._tester(candidate)
        if isinstance(tester, str):
            return Evaluation(False, False, tester)
        if tester.finding.verdict != Verdict.PASS:
            return Evaluation(tester.runs(emptied(tester.design)), False, tester.finding.feedback)
        on_designs = self._agreement(self._designs, _catches(tester, self._designs)) if self._designs else None
        if self._mutants is None:
            on_mutants, found = self._generated(tester)
            return Evaluation(True, True, "", on_mutants, on_designs, found)
        caught = _catches(tester, self._mutants)
        found = self._fates(self._mutants, caught) if settle else ()
        return Evaluation(True, True, "", self._agreement(self._mutants, caught), on_designs, found)

    def _tester(self, candidate: Candidate) -> Testbench | str:
        bench, top = candidate.source, self._golden.top
        if faults := hdl.parse(bench).errors:
            return f"The testbench does not compile.\n{Refusal(faults)}"
        found = hdl.names(bench)
        if top in found.modules:
            return f"The testbench defines `{top}` itself, so it would not test the golden design."
        if not found.instantiated.intersection(hdl.names(self._golden).modules):
            others = sorted(found.instantiated.difference(found.modules))
            fix = f" If its `{others[0]}` is that design, say `--top {others[0]}`." if others else ""
            return f"The testbench does not instantiate `{top}`.{fix}"
        design = hdl.seal(self._golden, bench)
        if isinstance(design, Refusal):
            raise InputError(f"The golden design cannot be used.\n{design}")
        if candidate.checker is None:
            return Testbench(bench, as_used(design, bench), _by_its_own_word(candidate.check, bench))
        return Pair(bench, candidate.checker, as_used(design, bench), candidate.check)

    @functools.cached_property
    def _judge(self) -> Testbench | None:
        judge = self._tester(self._testbench) if self._testbench else None
        if isinstance(judge, str) or (judge and judge.finding.verdict != Verdict.PASS):
            why = judge if isinstance(judge, str) else judge.finding.feedback
            raise InputError(f"The golden testbench does not pass the golden design. {why}")
        return judge

    def _agreement(self, designs: Mapping[str, Design], caught: Mapping[str, Caught]) -> Agreement:
        """A design that does not compile fails on both sides, and so agrees, as in the published figures."""
        wanted: dict[str, bool | None] = {}
        if self._judge:
            new = {name: design for name, design in designs.items() if design not in self._judged}
            self._judged |= {new[name]: each for name, each in _catches(self._judge, new).items()}
            wanted = {name: self._judged[design] is not False for name, design in designs.items()}
        else:
            known = {Equivalence.EQUIVALENT: False, Equivalence.DIFFERENT: True}
            for name, comparison in self._comparisons(designs).items():
                wanted[name] = comparison is None or caught[name] is None or known.get(comparison.verdict)
        return _tally((name, (caught[name] is not False, wanted[name])) for name in designs)

    def _comparisons(self, designs: Mapping[str, Design]) -> dict[str, Comparison | None]:
        """None for a design that does not compile."""
        deadline, golden = time.monotonic() + self._seconds, hdl.seal(self._golden)
        new = [design for design in designs.values() if design not in self._compared]
        for place, design in enumerate(new):
            sealed, seconds = hdl.seal(design), max(1, (deadline - time.monotonic()) / (len(new) - place) ** 0.5)
            if isinstance(golden, Design) and isinstance(sealed, Design) and not hdl.errors(sealed):
                self._compared[design] = compare(golden, sealed, seconds=seconds)
        return {name: self._compared.get(design) for name, design in designs.items()}

    def _fates(self, designs: Mapping[str, Design], caught: Mapping[str, Caught]) -> tuple[Mutant, ...]:
        passed = self._comparisons({name: design for name, design in designs.items() if caught[name] is False})
        return tuple(
            Mutant(fate_of(found), name, exposure=found.counterexample)
            if (found := passed.get(name))
            else Mutant(Fate.KILLED if caught[name] else Fate.UNKNOWN, name)
            for name in designs
            if caught[name] is not None
        )

    def _generated(self, tester: Testbench) -> tuple[Agreement, tuple[Mutant, ...]]:
        edits = listed(tester.design)[: self._limit]
        found = score(tester.design, edits, [tester], proof_seconds=self._seconds)
        wanted: dict[Edit, bool | None] = {
            edit: None if each.fate == Fate.UNKNOWN else each.fate != Fate.EQUIVALENT for edit, each in found.items()
        }
        if judge := self._judge:
            # Sealing for another testbench can move the text, but leaves the same edits in the same order.
            variants = Variants(judge.design, listed(judge.design)[: self._limit], sealer=None)
            killed = judge.kills(variants, range(len(edits)), math.inf)
            wanted = {edit: killed[number] is not False for number, edit in enumerate(edits)}
        names = map(text.name, found.values())
        verdicts = [(each.fate == Fate.KILLED, wanted[edit]) for edit, each in found.items()]
        return _tally(zip(names, verdicts, strict=True)), tuple(found.values())


def _tally(verdicts: Iterable[tuple[str, tuple[bool, bool | None]]]) -> Agreement:
    """From each design's name, whether the testbench fails it, and whether the judge does."""
    rows = list(verdicts)
    return Agreement(
        len(rows),
        tuple(name for name, (given, wanted) in rows if wanted is not None and given != wanted),
        tuple(name for name, (_, wanted) in rows if wanted is None),
    )


def _catches(tester: Testbench, designs: Mapping[str, Design]) -> dict[str, Caught]:
    sealed = {name: one for name, each in designs.items() if isinstance(one := hdl.seal(each, tester.bench), Design)}
    return dict.fromkeys(designs) | dict(zip(sealed, tester.catches(list(sealed.values())), strict=True))


def _by_its_own_word(check: Simulate, bench: Design) -> Simulate:
    """It is the testbench's verdict that is graded, so a complaint does not make up for a wrong line of success."""
    is_autoeval_s = not check.fail and any(re.search(_PASSED, each) for each in hdl.names(bench).strings)
    pattern = check.pass_ or _PASSED * is_autoeval_s
    return structs.replace(check, pass_=pattern, fail=check.fail or _NOTHING) if pattern else check
