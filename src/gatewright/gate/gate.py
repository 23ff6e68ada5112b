"""Running a pack's checks on a candidate, cheapest first, and deciding by the predicate."""

import logging
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial

from msgspec import structs

from ..pack import AnyCheck, Check, Pack, key, predicate
from ..sim import Waves
from ..testing import Test
from ..testing.findings import NOT_RUN, Cause, Finding, Verdict, faulty
from ..tools import Files, InputError, ToolError, digest, step
from . import cache
from .evidence import Evidence
from .tests import record_check, record_test, run_check, run_test
from .trial import Trial

_log = logging.getLogger(__name__)
_DECIDED = (Verdict.PASS, Verdict.FAIL)
_NOT_RUN = Finding(verdict=Verdict.UNKNOWN, cause=Cause.NOT_RUN, feedback=NOT_RUN, skipped=True)
_LEAST_FREE_BYTES = 16 << 20
_MAX_COUNTEREXAMPLE = 20_000


class Gate:
    """`tests` are disclosed counter-examples. They, and the `extra` checks, must pass whatever the predicate says."""

    def __init__(
        self, pack: Pack, tests: Sequence[Waves] = (), extra: Sequence[AnyCheck] = (), cached: bool = True
    ) -> None:
        self._pack, self._cached = pack, cached
        self._tests = {f"disclosed_{number}": test for number, test in enumerate(tests, 1)}
        self._checks = sorted((*pack.evaluator.checks, *extra), key=lambda check: (check.runs is not None, check.cost))
        self._required = [*self._tests, *(check.name for check in extra)]
        contents = {path: data for path, data in pack.files.items() if path != pack.harness}
        self._key = digest(pack.folder, pack.evaluator, pack.artifacts, contents)

    @property
    def names(self) -> list[str]:
        """The visible checks, in the order in which they run."""
        return [*self._tests, *(check.name for check in self._checks)]

    def evaluate(self, candidate: Files, *, explain: bool = True, expensive: Collection[str] = ()) -> Evidence:
        """The visible checks. One that has a budget of `runs` is run only if `expensive` names it."""
        trial = Trial(self._pack, candidate, explain)
        findings = [
            self._find(name, test, trial, partial(run_test, _disclosed(test), trial))
            for name, test in self._tests.items()
        ]
        for check in self._checks:
            hopeless = (check.cost or check.runs is not None) and self._holds(findings) is False
            if hopeless or (check.runs is not None and check.name not in expensive):
                findings.append(structs.replace(_NOT_RUN, name=check.name))
            else:
                findings.append(self._run(check, trial))
        holds = self._holds(findings)
        verdict = Verdict.PASS if holds else Verdict.UNKNOWN if holds is None else Verdict.FAIL
        if any(finding.verdict == Verdict.ERROR for finding in findings) and not any(
            finding.unbuilt for finding in findings
        ):
            verdict = Verdict.ERROR
        return Evidence(verdict, tuple(findings), self._feedback(findings, holds))

    def confirm(self, candidate: Files, *, explain: bool = True) -> Evidence | None:
        """The hidden checks, up to the first that fails. None if there are none. Its text is not for agents."""
        trial, evaluator = Trial(self._pack, candidate, explain), self._pack.evaluator
        findings, counted = [], []
        for check in sorted((*evaluator.hidden, *evaluator.automatic), key=lambda check: check.cost):
            if check.design and check in evaluator.automatic and trial.narrowed(check).is_start:
                continue
            findings.append(finding := self._run(check, trial))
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
        """A visible check's stimulus, the design's outputs, and the expected ones where the check knows them."""
        trial = Trial(self._pack, candidate)
        if name in self._tests:
            return record_test(_disclosed(self._tests[name]), trial)
        check = next((check for check in self._checks if check.name == name), None)
        return record_check(check, trial.narrowed(check)) if check else None

    def _run(self, check: Check, trial: Trial) -> Finding:
        trial = trial.narrowed(check)
        return self._find(check.name, check, trial, partial(run_check, check, trial), check.is_repeatable)

    def _find(self, name: str, what: object, trial: Trial, run: Callable[[], Finding], lasting: bool = True) -> Finding:
        keys = [
            digest(self._key, what, dict(trial.candidate), explain) for explain in dict.fromkeys((trial.explain, True))
        ]
        if self._cached and lasting and (found := next(filter(None, map(cache.load, keys)), None)):
            _log.info("check %s: %s, from the cache", name, found.verdict)
            return structs.replace(found, name=name)
        _log.info("check %s: started", name)
        started = time.monotonic()
        try:
            with step(name):
                finding = run()
        except InputError as error:
            finding = faulty(str(error))
        if finding.verdict != Verdict.PASS and shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_FREE_BYTES:
            raise ToolError(f"The disk that holds {tempfile.gettempdir()} is full, so no verdict can be trusted.")
        metrics = {metric: float(value) for metric, value in finding.metrics.items()}  # as they come from the cache
        finding = structs.replace(finding, name=name, metrics=metrics, seconds=round(time.monotonic() - started, 4))
        _log.info("check %s: %s in %.2f s", name, finding.verdict, finding.seconds)
        if finding.counterexample and len(finding.counterexample) > _MAX_COUNTEREXAMPLE:
            finding = structs.replace(finding, counterexample=None)
        if self._cached and lasting and finding.verdict in _DECIDED and not finding.timed_out:
            cache.save(keys[-1 if finding.verdict == Verdict.PASS else 0], finding)
        return finding

    def _holds(self, findings: Sequence[Finding]) -> bool | None:
        decided = {
            key(finding.name): finding.verdict == Verdict.PASS for finding in findings if finding.verdict in _DECIDED
        }
        required = [decided.get(key(name)) for name in self._required]
        if False in required or any(finding.unbuilt for finding in findings):
            return False
        evidence = Evidence(Verdict.UNKNOWN, tuple(findings))
        holds = predicate(self._pack.acceptance.predicate).holds(decided, lambda *name: evidence.metric(".".join(name)))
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


def _disclosed(counterexample: Waves) -> Test:
    from ..testing.vectors import WaveTest  # a `check` that is answered from the cache needs no kind of test

    return WaveTest(waves=counterexample)
