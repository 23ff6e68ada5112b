"""`mutation`: whether the tests would catch a fault in the design."""

import time
from collections.abc import Iterator

from msgspec import structs

from ... import hdl
from ...hdl import Design, Source
from ...hdl.versions import with_variant
from ...mutation import Counts, Fate, Mutant, text
from ...pack import Mutation, Pack, key, predicate
from ...testing.findings import Finding, Verdict, failed
from ...tools import InputError
from ..mutation_score import Tested, mutants_of, scored, scored_checks, tested
from ..trial import Trial

_USUAL_MINIMUM = 90
_PROOF_SECONDS = 30


def run(check: Mutation, trial: Trial) -> Finding:
    deadline, pack = time.monotonic() + check.timeout, trial.pack
    tests = tested(scored_checks(pack, check), trial)
    if isinstance(tests, Finding):
        return tests
    if check.has_bugs:
        found = _given(check, trial, tests)
        if isinstance(found, Finding):
            return found
    else:
        edits = mutants_of(tests.design, trial)
        edits = (edits[_half(check, pack)] if len(edits) > 1 else edits)[: check.limit]
        found = scored(tests, edits, pack, max(_PROOF_SECONDS, check.timeout / 10), deadline)
    counts, least = Counts.of(found), _minimum(check, pack)
    if not counts.total:
        return Finding(verdict=Verdict.UNKNOWN, feedback="The design has no mutants, so nothing measures its tests.")
    percent = 100 if counts.score is None else counts.score
    at_best = structs.replace(counts, killed=counts.killed + counts.unknown).score or 0
    verdict = Verdict.PASS if percent >= least else Verdict.UNKNOWN if at_best >= least else Verdict.FAIL
    lines = [text.summary(counts) + f" It needs {least:g}%." * (verdict != Verdict.PASS)]
    if counts.survived or counts.unknown:
        lines += ["The tests still pass with:", text.missed(found, hdl.interface(tests.design), most=10, exposed=2)]
    return Finding(
        verdict=verdict,
        metrics={"score": percent, **structs.asdict(counts)},
        feedback="\n".join(lines),
        score=0.1 + 0.9 * percent / 100,
        marks=text.marks(found),
        timed_out=time.monotonic() > deadline,
    )


def _half(check: Mutation, pack: Pack) -> slice:
    """With a visible and a hidden check, each has its own half of the mutants."""
    groups = (pack.evaluator.checks, pack.evaluator.hidden)
    if all(any(isinstance(each, Mutation) and not each.has_bugs for each in group) for group in groups):
        return slice(int(check in pack.evaluator.hidden), None, 2)
    return slice(None)


def _minimum(check: Mutation, pack: Pack) -> float:
    if check.min is not None:
        return check.min
    if any(name == key(check.name) and metric for name, metric in predicate(pack.acceptance.predicate).uses):
        return 0  # `accept` sets the bar
    return 100 if check.has_bugs else _USUAL_MINIMUM


def _given(check: Mutation, trial: Trial, tests: Tested) -> list[Mutant] | Finding:
    """Every bug that the harness gives must be caught, so none is excused as equivalent."""
    bugs = dict(_bugs(check, trial, tests))
    alive = list(bugs)
    for tester in tests.testers:
        caught = dict(zip(alive, tester.catches([bugs[name] for name in alive]), strict=True))
        if None in caught.values():
            return failed("The testbench does not compile with every buggy design. Use only the design's ports.")
        alive = [name for name in alive if not caught[name]]
    return [Mutant(Fate.SURVIVED if name in alive else Fate.KILLED, name) for name in bugs]


def _bugs(check: Mutation, trial: Trial, tests: Tested) -> Iterator[tuple[str, Design]]:
    right = trial.design
    designs = {path: with_variant(right, Source(path, trial.pack.files[path])) for path in check.variants}
    for define in check.defines:
        name, _, value = define.partition("=")
        designs[define] = structs.replace(right, defines=tuple((dict(right.defines) | {name: value or "1"}).items()))
        if hdl.expand(designs[define]) == hdl.expand(right):
            raise InputError(f'The macro "{name}" changes nothing in the design, so no test could catch it.')
    for name, design in designs.items():
        sealed = hdl.seal(design, tests.benches, trusted=frozenset(design.files).difference(trial.candidate))
        faults = sealed.reasons if isinstance(sealed, hdl.Refusal) else hdl.errors(sealed)
        if faults or isinstance(sealed, hdl.Refusal):
            raise InputError(f"The buggy design {name} does not compile.\n{trial.describe(faults)}")
        yield name, sealed
