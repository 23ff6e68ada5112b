"""`mutation`: whether the tests would catch a fault in the design."""

import dataclasses
import time
from collections.abc import Sequence

from msgspec import structs

from ... import hdl
from ...hdl import Design, Source
from ...hdl.versions import with_variant
from ...mutation import Fate, GeneratedMutants, GivenMutants, MutationRun, text
from ...pack import Mutation, Pack, Simulate, key, predicate
from ...testing import Cause, Finding, Test, Verdict, merged_bench
from ...testing.findings import failed, faulty
from ...tools import InputError
from ..mutation_score import mutations_of, passing_design
from ..tests import tests_of, visible_tests
from ..trial import Trial

_USUAL_MINIMUM = 90
_PROOF_SECONDS = 30


def run(check: Mutation, trial: Trial) -> Finding:
    deadline, pack = time.monotonic() + check.timeout, trial.pack
    tests = _scored_tests(check, trial)
    if isinstance(tests, Finding):
        return tests
    tests = [test.limited(check.timeout / 2) for test in tests]  # a hang is then explained before the time is up
    design = passing_design(tests, trial)
    if isinstance(design, Finding) and design.cause is Cause.NEVER_FAILS:  # the mutants will say how weak it is
        tests = [dataclasses.replace(test, control=False) for test in tests]
        design = passing_design(tests, trial)
    if isinstance(design, Finding):
        return design
    if check.has_bugs:
        bugs = _bugs(check, trial, tests)
        mutation = MutationRun(GivenMutants(design, bugs, sealed=True), tests)
        if mutation.counts.total < len(bugs):
            return failed("The testbench does not compile with every buggy design. Use only the design's ports.")
        mutation.mark(mutation.alive, Fate.SURVIVED)  # every given bug must be caught: none is excused as equivalent
    else:
        edits = mutations_of(design, trial)
        edits = (edits[_half(check, pack)] if len(edits) > 1 else edits)[: check.limit]
        mutation = MutationRun(GeneratedMutants(design, edits), tests, deadline)
        mutation.classify(max(_PROOF_SECONDS, check.timeout / 10), deadline)
    finding = _reported(mutation, design, _minimum(check, pack))
    return structs.replace(finding, timed_out=time.monotonic() > deadline)


def _scored_tests(check: Mutation, trial: Trial) -> list[Test] | Finding:
    """The testbench of this or a visible `mutation` check, else the visible tests, else a testbench being written."""
    visible = trial.pack.evaluator.checks
    if own := next((other for other in (check, *visible) if other.kind == check.kind and other.files), None):
        options = {name: getattr(own, name) for name in ("files", "pass_", "fail", "top", "simulator", "plusargs")}
        return tests_of(Simulate(**options), trial)
    tests = visible_tests(trial)
    if isinstance(tests, Finding):
        return tests
    if tests:
        return [test for _, test in tests]
    if graded := next((other for other in visible if other.verifies_testbench and other.files), None):
        return tests_of(Simulate(files=graded.files), trial)
    return faulty("There are no tests to score. Give `mutation` a testbench, or add a check that runs a test.")


def _reported(mutation: MutationRun, design: Design, least: float) -> Finding:
    counts, found = mutation.counts, list(mutation.results().values())
    if not counts.total:
        return Finding(verdict=Verdict.UNKNOWN, feedback="The design has no mutants, so nothing measures its tests.")
    percent = 100 if counts.score is None else counts.score
    verdict = counts.verdict(least)
    lines = [text.summary(counts) if verdict == Verdict.PASS else f"{text.summary(counts)} It needs {least:g}%."]
    if counts.survived or counts.unknown:
        lines += ["The tests still pass with:", text.missed(found, hdl.interface(design), most=10, exposed=2)]
    return Finding(
        verdict=verdict,
        metrics={"score": percent, **structs.asdict(counts)},
        feedback="\n".join(lines),
        score=0.1 + 0.9 * percent / 100,
        marks=text.marks(found),
    )


def _half(check: Mutation, pack: Pack) -> slice:
    """With a visible and a hidden check, each has its own half of the mutants."""
    groups = (pack.evaluator.checks, pack.evaluator.hidden)
    if all(any(isinstance(other, Mutation) and not other.has_bugs for other in group) for group in groups):
        return slice(int(check in pack.evaluator.hidden), None, 2)
    return slice(None)


def _minimum(check: Mutation, pack: Pack) -> float:
    if check.min is not None:
        return check.min
    if any(name == key(check.name) and metric for name, metric in predicate(pack.acceptance.predicate).uses):
        return 0  # `accept` sets the bar
    return 100 if check.has_bugs else _USUAL_MINIMUM


def _bugs(check: Mutation, trial: Trial, tests: Sequence[Test]) -> dict[str, Design]:
    """The buggy designs that the harness gives, sealed, by their file or macro."""
    right = trial.design
    designs = {path: with_variant(right, Source(path, trial.pack.files[path])) for path in check.variants}
    for define in check.defines:
        name, _, value = define.partition("=")
        designs[define] = structs.replace(right, defines=tuple((dict(right.defines) | {name: value or "1"}).items()))
        if hdl.expand(designs[define]) == hdl.expand(right):
            raise InputError(f'The macro "{name}" changes nothing in the design, so no test could catch it.')
    for name, design in designs.items():
        sealed = hdl.seal(design, merged_bench(tests), trusted=frozenset(design.files).difference(trial.candidate))
        faults = sealed.reasons if isinstance(sealed, hdl.Refusal) else hdl.errors(sealed)
        if faults or isinstance(sealed, hdl.Refusal):
            raise InputError(f"The buggy design {name} does not compile.\n{trial.describe(faults)}")
        designs[name] = sealed
    return designs
