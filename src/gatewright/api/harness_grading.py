"""`grade HARNESS`: the mutation score of a harness's own tests, of any kind."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path

from ..bootstrap import Incomplete, compile_pack
from ..gate.scored_tests import scored_tests
from ..mutation import Fate, MutationRun
from ..mutation.harness_grade import HarnessGrade, graded, not_graded
from ..mutation.harness_mutants import HarnessMutants, Progress
from ..pack import Pack, read_harness
from ..testing import Finding
from ..tools import InputError, ToolError, cache_dir, cores
from .harnesses import StrPath, compile_harness

_POLL_SECONDS = 1


def grade_harness(
    harness: StrPath = "harness.md",
    *,
    limit: int = 2000,
    minimum: float | None = None,
    proof_seconds: float = 30,
    cluster: str = "",
    jobs: int | None = None,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> HarnessGrade:
    """Score the visible tests and assertions together, on at most `limit` mutants of the editable files.

    `minimum` is the score that passes: by default the `min` of the harness's `mutation` check, or else 0. Verdicts are
    cached, so a call that was stopped goes on where it was. `cluster` and `jobs` are as for `bench`.
    """
    if not (0 < proof_seconds < 1e6 and limit > 0 and (jobs is None or jobs > 0)):
        raise InputError("The mutants, jobs and proof time must be more than 0, and the time under a million seconds.")
    if minimum is not None and not 0 <= minimum <= 100:
        raise InputError(f"The minimum score is a percentage from 0 to 100, not {minimum:g}.")
    try:
        pack = compile_pack(read_harness(Path(harness)).with_clocking(clocks, resets), visible_only=True)
    except Incomplete:
        pack = compile_harness(harness, clocks=clocks, resets=resets)  # which says what is missing
    progress = progress or (lambda *_: None)
    progress("the design as it is", 0, 1)
    tests, others = scored_tests(pack)
    if problems := [finding for finding in others if not finding.skipped]:
        return not_graded(problems)
    left_out = {finding.name: finding.feedback for finding in others}
    if not tests:
        reasons = "".join(f"\n{name}: {why}" for name, why in left_out.items())
        raise InputError(f"{harness}: there are no tests to score. Add a test, or a `prove` check.{reasons}")
    mutants = HarnessMutants(tests, limit, progress)
    if cluster:
        _run_on_cluster(mutants, pack, limit, cluster, jobs or cores(), progress)
    if minimum is None:
        minimum = max((check.least_mutation_score for check in pack.evaluator.checks), default=0)
    return graded(mutants, minimum, proof_seconds, left_out)


def _run_on_cluster(mutants: HarnessMutants, pack: Pack, limit: int, where: str, jobs: int, progress: Progress) -> None:
    """The tests run on the workers, each on a share of the mutants. The proofs stay here."""
    from ..suites.pools import cluster

    if not (numbers := mutants.untested()):
        return
    with cluster(where, jobs, cache_dir()) as (executor, width, has_workers):
        count = min(len(numbers), width())
        running = {executor.submit(_run_share, pack, limit, numbers[start::count]) for start in range(count)}
        while running:
            progress("shares on the cluster", count - len(running), count)
            done, running = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
            for future in done:
                mutants.add(future.result())
            has_workers()


def _run_share(pack: Pack, limit: int, numbers: Sequence[int]) -> dict[str, Finding]:
    tests, others = scored_tests(pack)
    if problems := [finding for finding in others if not finding.skipped]:
        raise ToolError(f"On a worker of the cluster, {problems[0]}")
    mutants = HarnessMutants(tests, limit)
    run = MutationRun(mutants)
    run.mark(set(mutants.numbers) - set(numbers), Fate.KILLED)  # they are for other workers
    for scored in tests:
        run.kill(scored.test)
    return mutants.verdicts
