"""The mutation score of a harness's tests, whatever their kind: for the `mutation` check, and for a run's report."""

import time
from collections.abc import Sequence

from msgspec import structs

from ..hdl import Design
from ..hdl.edits import Edit
from ..hdl.versions import as_instantiated
from ..mutation import GeneratedMutants, MutationRun, mutations
from ..pack import Pack
from ..sim import Simulator
from ..testing import Finding, Test, Verdict
from ..tools import Files, InputError
from .tests import visible_tests
from .trial import Trial

_MUTANTS_A_SECOND = 100


def passing_design(tests: Sequence[Test], trial: Trial) -> Design | Finding:
    """The candidate, sealed. The finding instead if it fails a test, since a mutation score would then mean nothing."""
    design = trial.sealed_for(tests)
    if isinstance(design, Finding):
        return design
    if len(tests) == 1 and tests[0].bench.files:
        design = as_instantiated(design, tests[0].bench)
    for test in tests:
        finding = trial.attribute(test, design, test.baseline(design))
        if finding.verdict != Verdict.PASS:
            said = finding.feedback if finding.unbuilt else f"The tests must first pass the design. {finding.feedback}"
            return structs.replace(finding, feedback=said, metrics={}, score=finding.score / 10, counterexample=None)
    return design


def mutations_of(design: Design, trial: Trial) -> list[Edit]:
    """Of the editable part of the design, or of all of it if none is."""
    return mutations(design, [path for path in design.files if path in trial.candidate] or None)


def gate_score(pack: Pack, candidate: Files, seconds: float) -> float | None:
    """The percentage of the candidate's mutants that the visible tests kill, if about `seconds` settle it."""
    try:
        return _quick_score(Trial(pack, candidate, explain=False), seconds)
    except InputError:
        return None


def _quick_score(trial: Trial, seconds: float) -> float | None:
    deadline, run_limit = time.monotonic() + seconds, max(1, seconds / 4)
    visible = visible_tests(trial)
    # Verilator's builds alone would take too long.
    if isinstance(visible, Finding) or not visible or any(test.simulator == Simulator.VERILATOR for _, test in visible):
        return None
    tests = [(test.on(Simulator.ICARUS) or test).limited(run_limit) for _, test in visible]
    design = trial.sealed_for(tests)
    if isinstance(design, Finding) or len(mutations_of(design, trial)) > _MUTANTS_A_SECOND * seconds:
        return None
    design = passing_design(tests, trial)
    if isinstance(design, Finding) or time.monotonic() > deadline:
        return None
    # So near the limit, a mutant could time out by chance, and would count as killed.
    if any(test.baseline(design).seconds > run_limit / 2 for test in tests):
        return None
    run = MutationRun(GeneratedMutants(design, mutations_of(design, trial)), tests, deadline)
    run.classify(seconds, deadline)
    return None if run.counts.unknown else run.counts.score
