"""Builds the `Test` objects that a harness's check stands for, and runs them on a candidate."""

import importlib
import math
import time
from collections import Counter
from types import ModuleType

from msgspec import structs

from ..pack import Check
from ..sim import Waves
from ..testing import Finding, Test, Verdict
from ..testing.findings import Cause
from ..tools import OutOfTimeError, check_deadline, time_limit, with_overrun
from .simulators import cross_checked
from .trial import Trial

_LIMITED_PER_SIMULATION = ("holdout", "coverage")
"""As for a test, their `timeout` is that of one simulation."""


def module_of(check: Check) -> ModuleType:
    return importlib.import_module(f".checks.{check.kind}", __package__)


def tests_of(check: Check, trial: Trial) -> list[Test] | Finding:
    """The tests of a check that `is_test`, or the finding that the candidate's files cannot be one."""
    tests: list[Test] | Finding = module_of(check).tests(check, trial)
    return tests


def visible_tests(trial: Trial, most_cost: float = float("inf")) -> list[tuple[Check, Test]] | Finding:
    """The tests that other checks may run again, the cheapest first.

    A flow that has a budget of `runs`, or that reaches outside the sandbox, is run only as its own check.
    """
    found = []
    for check in trial.pack.evaluator.checks:
        is_reserved = check.outside_access or (check.cost and check.runs is not None)
        if check.is_test and check.cost <= most_cost and not is_reserved:
            tests = tests_of(check, trial)
            if isinstance(tests, Finding):
                return tests
            found += [(check, test) for test in tests if test.needs_top]
    return sorted(found, key=lambda pair: (pair[0].cost, pair[0].runs_testbench))


def run_test(test: Test, trial: Trial) -> Finding:
    sealed = trial.sealed_for([test], messages=trial.explain)
    if isinstance(sealed, Finding):
        return sealed

    def run(chosen: Test) -> Finding:
        return chosen.run_with_feedback(sealed) if trial.explain else chosen.run(sealed)

    return trial.attribute(test, sealed, cross_checked(test, sealed, run))


def _run_in_time(check: Check, trial: Trial) -> Finding:
    try:
        with time_limit(math.inf if check.kind in _LIMITED_PER_SIMULATION else with_overrun(check.timeout)):
            own: Finding = module_of(check).run(check, trial)
            check_deadline()  # or what was cut short inside it could be cached
    except OutOfTimeError:
        check_deadline()  # the limit that was reached may be the caller's
        feedback = f"It was not decided in {check.timeout:g} s. Raise its `timeout`."
        return Finding(verdict=Verdict.UNKNOWN, cause=Cause.TIMEOUT, feedback=feedback, timed_out=True)
    return own


def run_check(check: Check, trial: Trial) -> Finding:
    """A check that is a test passes if all its tests do. Any other has a `run` of its own."""
    if not check.is_test:
        return _run_in_time(check, trial)
    tests = tests_of(check, trial)
    if isinstance(tests, Finding):
        return tests
    totals: Counter[str] = Counter()
    for test in tests:
        started = time.monotonic()
        finding = run_test(test, trial)
        if finding.verdict == Verdict.FAIL and trial.explain and test.compiles_design:
            from .flow_feedback import explained

            finding = explained(check, test, trial, finding, time.monotonic() - started)
        if finding.verdict != Verdict.PASS:
            where = f"In {test.name}: " if len(tests) > 1 else ""
            return structs.replace(finding, feedback=where + finding.feedback)
        totals.update(finding.metrics)
    return structs.replace(finding, metrics=dict(totals))


def record_test(test: Test, trial: Trial) -> Waves | None:
    sealed = trial.sealed_for([test])
    return None if isinstance(sealed, Finding) else test.record_for_replay(sealed)


def record_check(check: Check, trial: Trial) -> Waves | None:
    """The waves of the first test that has a mismatch, or else of the last. Any other check may have `waves`."""
    seen: Waves | None = None
    if not check.is_test:
        return module_of(check).waves(check, trial) if hasattr(module_of(check), "waves") else seen
    tests = tests_of(check, trial)
    for test in () if isinstance(tests, Finding) else tests:
        seen = record_test(test, trial)
        if seen is None or any(seen.mismatches()):
            break
    return seen
