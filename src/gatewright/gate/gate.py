"""Running a pack's checks on a candidate, cheapest first, and deciding by the predicate."""

import copy
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial

from msgspec import structs

from ..pack import AnyCheck, Check, Pack, key, needed_by, parameter_sets, predicate, with_parameters
from ..sim import Waves
from ..testing import Test
from ..testing.findings import NOT_RUN, Cause, Finding, Verdict
from ..testing.screening import screening
from ..tools import Files, digest
from .evidence import Evidence
from .jobs import Job, run_jobs
from .parameter_sets import combinations, merged, run_with_parameters, with_flow_defaults
from .tests import record_check, record_test, run_test, tests_of
from .trial import Trial

_DECIDED = (Verdict.PASS, Verdict.FAIL)
_NOT_RUN = Finding(verdict=Verdict.UNKNOWN, cause=Cause.NOT_RUN, feedback=NOT_RUN, skipped=True)
_BySet = Mapping[str, Sequence[Finding]]
"""By a check's name, its finding for each parameter set."""


class Gate:
    """`tests` are disclosed counter-examples. They, and the `extra` checks, must pass whatever the predicate says."""

    def __init__(
        self, pack: Pack, tests: Sequence[Waves] = (), extra: Sequence[AnyCheck] = (), cached: bool = True
    ) -> None:
        self._pack, self._cached = pack, cached
        self._tests = {f"disclosed_{number}": test for number, test in enumerate(tests, 1)}
        self._checks = sorted((*pack.evaluator.checks, *extra), key=lambda check: (check.runs is not None, check.cost))
        self._required = [*self._tests, *(check.name for check in extra)]

    @property
    def names(self) -> list[str]:
        """The visible checks, in the order in which they run."""
        return [*self._tests, *(check.name for check in self._checks)]

    def evaluate(
        self,
        candidate: Files,
        *,
        explain: bool = True,
        expensive: Collection[str] = (),
        side_by_side: bool = False,
        on_done: Callable[[Job], None] = lambda _: None,
    ) -> Evidence:
        """The visible checks. One that has a budget of `runs` is run only if `expensive` names it.

        With `side_by_side`, checks of the same cost start together, and the test of each design runs even after a
        failure. More may then be reported, but the verdict is the one that running them in turn gives.
        """
        trial = Trial(self._pack, candidate, explain)
        in_turn = run_jobs([self._disclosed_job(name, trial) for name in self._tests])
        findings, by_set = list(in_turn), dict[str, Sequence[Finding]]()

        def is_due(check: Check) -> bool:
            hopeless = (check.cost or check.runs is not None) and self._holds(in_turn, by_set) is False
            return not hopeless and (check.runs is None or check.name in expensive)

        def stage_of(check: Check) -> object:
            return check.cost if side_by_side and _can_share(check) else check.name

        for _, group in itertools.groupby(self._checks, stage_of):
            stage = list(group)
            started = [
                check for check in stage if is_due(check) or (side_by_side and check.design and _can_share(check))
            ]
            jobs = [job for check in started for job in self._jobs(check, trial)]
            results = run_jobs(jobs, side_by_side, on_done)
            for check in stage:
                own = [finding for finding in results if finding.name == check.name]
                not_run = structs.replace(_NOT_RUN, name=check.name)
                findings.append(self._merged(own) if own else not_run)
                in_turn.append(findings[-1] if is_due(check) else not_run)
                by_set[key(check.name)] = own
        holds = self._holds(in_turn, by_set)
        verdict = Verdict.PASS if holds else Verdict.UNKNOWN if holds is None else Verdict.FAIL
        if any(finding.verdict == Verdict.ERROR for finding in in_turn) and not any(
            finding.unbuilt for finding in in_turn
        ):
            verdict = Verdict.ERROR
        return Evidence(verdict, tuple(findings), self._feedback(findings, holds))

    def screen(self, candidate: Files, failing: Collection[str]) -> Evidence:
        """As `evaluate` with no explanation, for a search. A pass is as good, and a failure may come sooner.

        Of the slow checks, those named in `failing` go first. A flow stops at its first failure, and soon if it hangs.
        """
        gate = copy.copy(self)
        gate._checks = sorted(
            self._checks,
            key=lambda check: (check.runs is not None, check.cost, bool(check.cost) and check.name not in failing),
        )
        with screening():
            return gate.evaluate(candidate, explain=False)

    def confirm(self, candidate: Files, *, explain: bool = True) -> Evidence | None:
        """The hidden checks, up to the first that fails. None if there are none. Its text is not for agents."""
        trial, evaluator = Trial(self._pack, candidate, explain), self._pack.evaluator
        findings, counted = [], []
        for check in sorted((*evaluator.hidden, *evaluator.automatic), key=lambda check: check.cost):
            if check.design and check in evaluator.automatic and trial.narrowed(check).is_start:
                continue
            findings.append(finding := self._merged(run_jobs(self._jobs(check, trial))))
            if check in evaluator.hidden or not finding.skipped:
                counted.append(finding.verdict)
            if finding.verdict == Verdict.FAIL:
                break
        verdict = next(
            (worst for worst in (Verdict.FAIL, Verdict.ERROR, Verdict.UNKNOWN) if worst in counted), Verdict.PASS
        )
        feedback = "\n".join(str(finding) for finding in findings if finding.verdict == verdict != Verdict.PASS)
        return Evidence(verdict, tuple(findings), feedback) if findings else None

    def waves(self, name: str, candidate: Files) -> Waves | None:
        """A visible check's stimulus, the design's outputs, and the expected ones where the check knows them.

        They are for the first parameter set that fails, or else the first of all.
        """
        trial = Trial(self._pack, candidate, explain=False)
        if name in self._tests:
            job = self._disclosed_job(name, trial)
            seen = record_test(_disclosed(self._tests[name]), job.trial)
        elif check := next((check for check in self._checks if check.name == name), None):
            jobs = self._jobs(check, trial)
            failing = (job for job in jobs if run_jobs([job])[0].verdict == Verdict.FAIL)
            job = next(failing, jobs[0]) if jobs[1:] else jobs[0]
            seen = record_check(check, with_flow_defaults(check, Trial(job.trial.pack, job.trial.candidate)))
        else:
            return None
        return seen if seen is None else structs.replace(seen, parameters=job.parameters)

    def failure_waves(self, finding: Finding, candidate: Files) -> Waves | None:
        """The design's ports during the whole of a visible test that it failed. This runs the test again."""
        check = next((check for check in self._checks if check.name == finding.name), None)
        if not check or finding.verdict != Verdict.FAIL or finding.unbuilt or finding.timed_out:
            return None
        if not check.is_test or check.runs is not None:
            return None
        jobs = self._jobs(check, Trial(self._pack, candidate))
        trial = with_flow_defaults(check, next(job.trial for job in jobs if job.parameters == finding.parameters))
        tests = tests_of(check, trial)
        if isinstance(tests, Finding) or len(tests) > 1:
            return record_check(check, trial)
        sealed = trial.sealed_for(tests)
        seen = None if isinstance(sealed, Finding) else tests[0].record_failure(sealed)
        return seen and structs.replace(seen, parameters=seen.parameters or finding.parameters)

    def _jobs(self, check: Check, trial: Trial) -> list[Job]:
        """One for each parameter set, with only the files on which the check depends."""
        trial = trial.narrowed(check)
        sets = parameter_sets(trial.pack, check)
        is_plain = sets == (trial.pack.evaluator.parameters,)
        jobs = []
        for values in sets:
            own = Trial(needed_by(with_parameters(trial.pack, values, check), check), trial.candidate, trial.explain)
            hashed = self._key(own, check) if check.is_repeatable else ""
            work = partial(run_with_parameters, check)
            jobs.append(Job(check.name, own, work, hashed, None if is_plain else values, _can_share(check)))
        return jobs

    def _disclosed_job(self, name: str, trial: Trial) -> Job:
        waves = self._tests[name]
        pack = trial.pack if waves.parameters is None else with_parameters(trial.pack, waves.parameters)
        own = Trial(needed_by(pack, None), trial.candidate, trial.explain)
        return Job(name, own, lambda trial: run_test(_disclosed(waves), trial), self._key(own, waves), waves.parameters)

    def _key(self, trial: Trial, test: Check | Waves) -> str:
        if not self._cached:
            return ""
        hashes = {path: self._hashes[path] for path in trial.pack.files}
        return digest(structs.replace(trial.pack, files={}), hashes, test, dict(trial.candidate))

    @cached_property
    def _hashes(self) -> dict[str, str]:
        return {path: digest(data) for path, data in self._pack.files.items()}

    def _merged(self, findings: Sequence[Finding]) -> Finding:
        objectives = self._pack.acceptance.objectives
        return merged(findings, [key(objective.metric) for objective in objectives if objective.maximize])

    def _holds(self, findings: Sequence[Finding], by_set: _BySet) -> bool | None:
        """The predicate must hold with the metrics of every parameter set."""
        decided = {
            key(finding.name): finding.verdict == Verdict.PASS for finding in findings if finding.verdict in _DECIDED
        }
        required = [decided.get(key(name)) for name in self._required]
        if False in required or any(finding.unbuilt for finding in findings):
            return False
        accept = predicate(self._pack.acceptance.predicate)
        measured = {name: by_set[name] for name, metric in accept.uses if metric and by_set.get(name)}
        outcomes = {accept.holds(decided, partial(_metric, chosen)) for chosen in combinations(measured.values())}
        holds = False if False in outcomes else None if None in outcomes else True
        return None if holds and None in required else holds

    def _feedback(self, findings: Sequence[Finding], holds: bool | None) -> str:
        """What is wrong, each thing once. Where nothing is, what the checks have to say of the metrics that matter."""
        shown = {
            finding.feedback: finding
            for finding in reversed(findings)
            if finding.verdict != Verdict.PASS and not finding.skipped
        }
        lines = [str(finding) for finding in findings if shown.get(finding.feedback) is finding]
        accept = self._pack.acceptance
        used = [f"{name}.{metric}" for name, metric in predicate(accept.predicate).uses if metric]
        measured = {
            name.partition(".")[0] for name in (*used, *(key(objective.metric) for objective in accept.objectives))
        }
        lines += [
            str(finding) for finding in findings if finding.verdict == Verdict.PASS and key(finding.name) in measured
        ]
        if holds is False and (used or not shown):
            evidence = Evidence(Verdict.FAIL, tuple(findings))
            values = [f"{name} is {value:g}" for name in used if (value := evidence.metric(name)) is not None]
            lines.append(f"`{accept.predicate}` does not hold" + (f": {', '.join(values)}." if values else "."))
        return "\n".join(lines)


def _metric(findings: tuple[Finding, ...], check: str, metric: str) -> float | None:
    return Evidence(Verdict.UNKNOWN, findings).metric(f"{check}.{metric}")


def _can_share(check: Check) -> bool:
    return (check.is_test or not check.cost) and check.runs is None and not check.outside_access


def _disclosed(counterexample: Waves) -> Test:
    from ..testing.vectors import WaveTest  # a `check` that is answered from the cache needs no kind of test

    return WaveTest(waves=counterexample)
