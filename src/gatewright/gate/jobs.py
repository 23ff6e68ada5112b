"""A job is one check of one candidate, for one parameter set: what is cached, and what is run in parallel."""

import logging
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from ..hdl.scope import ParameterSet
from ..testing import cache
from ..testing.findings import Finding, Verdict, faulty
from ..testing.screening import is_screening
from ..tools import InputError, ToolError, cores, in_parallel, step
from .trial import Trial

_log = logging.getLogger(__name__)
_LEAST_FREE_BYTES = 16 << 20
_MAX_COUNTEREXAMPLE = 20_000


class Job(Struct, frozen=True):
    name: str
    trial: Trial
    work: Callable[[Trial], Finding]
    key: str
    """The hash of all that the finding depends on. Empty if it is not to be cached."""
    parameters: ParameterSet | None = None
    """Its set, unless that is the harness's only one."""
    can_share: bool = False
    """Whether it may run beside others. A proof uses every core, and a licensed tool may have one seat."""

    def cached(self) -> Finding | None:
        """A pass, or a failure that was explained, serves whether or not an explanation is wanted."""
        keys = (f"{self.key} {explain}" for explain in dict.fromkeys((self.trial.explain, True)))
        found = next(filter(None, map(cache.load, keys)), None) if self.key else None
        if found:
            _log.info("check %s: %s, from the cache", self.name, found.verdict)
        return found and self._labelled(found)

    def run(self) -> Finding:
        _log.info("check %s: started", self.name)
        started = time.monotonic()
        try:
            with step(self.name):
                finding = self.work(self.trial)
        except InputError as error:
            finding = faulty(str(error))
        if finding.verdict != Verdict.PASS and shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_FREE_BYTES:
            raise ToolError(f"The disk that holds {tempfile.gettempdir()} is full, so no verdict can be trusted.")
        metrics = {metric: float(value) for metric, value in finding.metrics.items()}  # as they come from the cache
        finding = structs.replace(finding, metrics=metrics, seconds=round(time.monotonic() - started, 4))
        _log.info("check %s: %s in %.2f s", self.name, finding.verdict, finding.seconds)
        if finding.counterexample and len(finding.counterexample) > _MAX_COUNTEREXAMPLE:
            finding = structs.replace(finding, counterexample=None)
        is_lasting = finding.verdict == Verdict.PASS or (finding.verdict == Verdict.FAIL and not is_screening())
        if self.key and is_lasting and not finding.timed_out:
            cache.save(f"{self.key} {self.trial.explain or finding.verdict == Verdict.PASS}", finding)
        return self._labelled(finding)

    def _labelled(self, finding: Finding) -> Finding:
        waves = finding.counterexample and structs.replace(finding.counterexample, parameters=self.parameters)
        return structs.replace(finding, name=self.name, parameters=self.parameters, counterexample=waves)


def run_jobs(
    jobs: Sequence[Job], side_by_side: bool = False, on_done: Callable[[Job], None] = lambda _: None
) -> list[Finding]:
    """The findings, in the order of the jobs. One that timed out beside others is run again alone."""

    def run(job: Job) -> Finding:
        finding = job.run()
        on_done(job)
        return finding

    found = {place: finding for place, job in enumerate(jobs) if (finding := job.cached())}
    for place in found:
        on_done(jobs[place])
    shared = [place for place, job in enumerate(jobs) if place not in found and job.can_share]
    if side_by_side and len(shared) > 1 and cores() > 1:
        findings = in_parallel(lambda place: run(jobs[place]), shared)
        found |= {place: finding for place, finding in zip(shared, findings, strict=True) if not finding.timed_out}
    return [found.get(place) or run(job) for place, job in enumerate(jobs)]
