"""A harness's visible tests and assertions, each with the design that it is scored on."""

import dataclasses
from collections.abc import Iterator

from msgspec import json, structs

from .. import hdl
from ..hdl import Design
from ..hdl.scope import ParameterSet, describe_parameters
from ..hdl.versions import as_instantiated
from ..mutation.earlier_verdicts import EarlierVerdicts
from ..mutation.harness_mutants import ScoredTest
from ..pack import Check, Pack, Prove, Role, needed_by, parameter_sets, with_parameters
from ..testing import Cause, Finding, Test, Verdict, cache
from ..testing.findings import failed, not_applicable, passed
from ..tools import digest, step
from .checks.prove import with_assertions
from .parameter_sets import with_flow_defaults
from .proof_test import ProofTest
from .tests import tests_of
from .trial import Trial


def scored_tests(pack: Pack) -> tuple[list[ScoredTest], list[Finding]]:
    """Those that pass the design, the cheapest first. Also the finding of each that fails it or cannot be scored."""
    found: list[ScoredTest | Finding] = []
    for check in sorted((check.as_test() for check in pack.evaluator.checks), key=lambda check: check.cost):
        if not (check.is_test or check.is_formal) or check.role is Role.REFERENCE:
            continue
        trial = Trial(pack, pack.start, explain=False).narrowed(check)
        sets = parameter_sets(trial.pack, check)
        for values in sets:
            name = f"{check.name} with {describe_parameters(values)}" if values and len(sets) > 1 else check.name
            own = Trial(needed_by(with_parameters(trial.pack, values, check), check), trial.candidate, explain=False)
            with step(check.name):
                found += (structs.replace(one, name=name) for one in _scored(check, with_flow_defaults(check, own)))
    return [one for one in found if isinstance(one, ScoredTest)], [one for one in found if isinstance(one, Finding)]


def _scored(check: Check, trial: Trial) -> Iterator[ScoredTest | Finding]:
    if check.runs is not None:
        yield not_applicable("It has a budget of `runs`.")
    elif getattr(check, "job", ""):
        yield not_applicable("A SymbiYosys job reads its own sources.")
    elif isinstance(check, Prove):
        proof = ProofTest(name=check.name, seconds=check.timeout, assume=check.assume)
        yield _with_design(check, proof, trial, with_assertions(check, trial), trial.sealed())
    elif isinstance(tests := tests_of(check, trial), Finding):
        yield tests
    else:
        for test in tests:
            design = trial.sealed_for([test]) if test.needs_top else not_applicable("It has no module under test.")
            if isinstance(design, Design) and test.bench.files and not test.compiles_design:
                design = as_instantiated(design, test.bench)
            yield _with_design(check, test, trial, design, design)


def _with_design(
    check: Check, test: Test, trial: Trial, design: Design | Finding, logic: Design | Finding
) -> ScoredTest | Finding:
    """The test is run on the design, unless the cache has that run."""
    if isinstance(design, Finding):
        return design
    if isinstance(logic, Finding):
        return logic
    pack = trial.pack
    others = {path: data for path, data in pack.files.items() if path not in trial.design.files}
    files = digest("grade", pack.evaluator, pack.folder, check, test.name, others)
    key = digest(files, design)
    reference = cache.load(key) if check.is_repeatable else None
    if reference is None:
        reference = _reference_run(test, design, trial)
        if check.is_repeatable and reference.verdict == Verdict.PASS:
            cache.save(key, reference)
    if reference.verdict != Verdict.PASS:
        return reference
    sets, control, keys = json.decode(
        reference.artifacts["run"], type=tuple[list[ParameterSet] | None, bool, list[str]]
    )
    test = test if control == test.control else dataclasses.replace(test, control=control)
    paths = tuple(path for path in logic.files if path in trial.candidate) or tuple(logic.files)
    name = digest(pack.folder, check, test.name, design.top, design.parameters)
    earlier = EarlierVerdicts(name, design, keys or [files]) if check.is_repeatable else None
    return ScoredTest(check.name, test, design, logic, paths, sets, key, earlier)


def _reference_run(test: Test, design: Design, trial: Trial) -> Finding:
    """A pass holds the parameters that the test uses, whether it has a negative control, and its `keys`."""
    finding = test.reference_run(design)
    if finding.cause is Cause.NEVER_FAILS:  # the mutants will say how weak it is
        test = dataclasses.replace(test, control=False)
        finding = test.reference_run(design)
    finding = trial.attribute(test, design, finding)
    if finding.verdict != Verdict.PASS:
        return finding
    if test.compiles_design and not finding.tool:
        return not_applicable("It runs no simulation.")
    if hdl.interface(design) is None:
        return failed("The design does not elaborate.")
    run = json.encode((test.parameter_sets(design), test.control, test.keys(design))).decode()
    return structs.replace(passed(), artifacts={"run": run})
