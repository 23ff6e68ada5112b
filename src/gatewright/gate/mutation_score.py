"""Scoring the tests that a pack names."""

import time
from collections.abc import Sequence

from msgspec import Struct, structs

from ..hdl import Design
from ..hdl.edits import Edit
from ..hdl.versions import as_used
from ..mutation.scoring import Counts, Mutant, listed, score
from ..pack import Check, Mutation, Pack, Simulate, Vectors
from ..sim import Simulator
from ..testing.findings import Finding, Verdict, faulty
from ..testing.testers import Table, Testbench, Tester
from ..tools import Files, InputError
from .checks import vectors
from .trial import Trial
from .verification import screen

_MUTANTS_A_SECOND = 100


class Tested(Struct, frozen=True):
    """A sealed design, and tests that it passes."""

    design: Design
    testers: Sequence[Tester]
    benches: Design
    """All their sources, to seal other designs against."""


def scored_checks(pack: Pack, check: Mutation) -> list[Simulate | Vectors]:
    """The check's own testbench, else that of a visible check of its kind, else the visible simulations."""
    visible = pack.evaluator.checks
    if own := next((each for each in (check, *visible) if isinstance(each, Mutation) and each.files), None):
        options = {name: getattr(own, name) for name in ("files", "pass_", "fail", "top", "simulator", "plusargs")}
        return [Simulate(**options)]
    graded = [Simulate(files=each.files) for each in visible if each.verifies_testbench and each.files]
    return _simulations(visible) or [*graded[:1]]


def _simulations(checks: Sequence[Check]) -> list[Simulate | Vectors]:
    """Tables first: they decide many mutants at almost no cost."""
    return [each for kind in (Vectors, Simulate) for each in checks if isinstance(each, kind)]


def tested(checks: Sequence[Simulate | Vectors], trial: Trial) -> Tested | Finding:
    """The finding, if the candidate does not pass the checks. A mutation score would then mean nothing."""
    benches = {}
    for check in (each for each in checks if isinstance(each, Simulate)):
        if isinstance(bench := screen(trial.bench(check.files, check.top), trial), Finding):
            return bench
        benches[check] = bench
    together = _together(list(benches.values()))
    if isinstance(design := trial.sealed(together), Finding):
        return design
    design = as_used(design, together) if len(benches) == len(checks) == 1 else design
    testers: list[Tester] = []
    for each in checks:
        if isinstance(each, Simulate):
            testers.append(Testbench(benches[each], design, each))
            finding = testers[-1].finding
            if finding.verdict == Verdict.ERROR and any(map(trial.pack.is_testbench, each.files)):
                finding = structs.replace(finding, verdict=Verdict.FAIL)  # the fault is the agent's, not the harness's
        elif (finding := vectors.run(each, trial)).verdict == Verdict.PASS:
            tables = (vectors.expectation(each, trial, path) for path in each.files)
            testers += [
                Table(one, design, each.simulator, each.timeout) for one in tables if not isinstance(one, Finding)
            ]
        if finding.verdict != Verdict.PASS:
            said = finding.feedback if finding.unbuilt else f"The tests must first pass the design. {finding.feedback}"
            return structs.replace(finding, feedback=said, metrics={}, score=finding.score / 10, counterexample=None)
    if not testers:
        return faulty(
            "There are no tests to score. Give `mutation` a testbench, or add a `simulate` or `vectors` check."
        )
    return Tested(design, testers, together)


def _together(benches: Sequence[Design]) -> Design:
    if len(benches) == 1:
        return benches[0]
    whole = benches[0] if benches else Design(())
    parts = {
        name: tuple({one.path: one for each in benches for one in getattr(each, name)}.values())
        for name in ("sources", "headers", "data")
    }
    return structs.replace(whole, **parts)


def mutants_of(design: Design, trial: Trial) -> list[Edit]:
    """Of the editable part of the design, or of all of it if none is."""
    return listed(design, [path for path in design.files if path in trial.candidate] or None)


def scored(tests: Tested, edits: Sequence[Edit], pack: Pack, proof_seconds: float, deadline: float) -> list[Mutant]:
    """`score`, with the clocks and resets that the harness names."""
    found = score(tests.design, edits, tests.testers, proof_seconds=proof_seconds, deadline=deadline)
    return list(found.values())


def gate_score(pack: Pack, candidate: Files, seconds: float) -> float | None:
    """The percentage of the candidate's mutants that the visible simulations kill, if about `seconds` settle it."""
    deadline = time.monotonic() + seconds
    # Verilator's builds alone would take too long.
    quick = {"timeout": max(1, seconds / 4), "simulator": Simulator.ICARUS}
    checks, trial = _simulations(pack.evaluator.checks), Trial(pack, candidate, explain=False)
    design = trial.sealed() if checks and all(each.simulator != Simulator.VERILATOR for each in checks) else None
    if not isinstance(design, Design) or len(mutants_of(design, trial)) > _MUTANTS_A_SECOND * seconds:
        return None
    try:
        tests = tested([structs.replace(each, **quick) for each in checks], trial)
        if isinstance(tests, Finding) or time.monotonic() > deadline:
            return None
        counts = Counts.of(scored(tests, mutants_of(tests.design, trial), pack, seconds, deadline))
    except InputError:
        return None
    return None if counts.unknown else counts.score
