"""The grade of a harness's own tests: what to add to them, and their mutation score."""

import math
from collections.abc import Sequence

from msgspec import Struct

from ..hdl import Source
from ..testing import Finding, Verdict
from . import text
from .harness_mutants import HarnessMutants
from .results import Counts, Fate, Miss, Mutant
from .run import MutationRun

_HEADINGS = {
    Miss.NOT_NOTICED: "Exercised and not noticed. An output changes under the tests' own stimulus, so add a check",
    Miss.NOT_EXERCISED: "Never exercised. No output changes under the tests' stimulus, so add stimulus",
    Miss.UNKNOWN: "Not killed",
}
_MOST_LINES, _MOST_TABLES = 15, 2


class HarnessGrade(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    """`fail` if a test fails the design or the score is under the minimum. `unknown` if undecided mutants decide it."""
    mutants: Counts = Counts()
    generated: int = 0
    """How many mutants there are, of which `mutants` may count a sample."""
    score: float | None = None
    """The percentage killed, of the mutants not proved equivalent."""
    unchecked_outputs: tuple[str, ...] = ()
    """As `module.port`. Every test passes with it stuck at 0, and stuck at 1."""
    survivors: tuple[Mutant, ...] = ()
    """Those not killed and not proved equivalent."""
    tests: tuple[str, ...] = ()
    left_out: dict[str, str] = {}
    """The checks that were not scored, each with the reason."""
    feedback: str = ""
    sources: dict[str, str] = {}
    """The text of each file that has a survivor."""


def not_graded(problems: Sequence[Finding]) -> HarnessGrade:
    """For tests that do not pass the design."""
    verdict = Verdict.FAIL if any(finding.verdict == Verdict.FAIL for finding in problems) else problems[0].verdict
    return HarnessGrade(
        verdict=verdict, feedback="\n".join(["The tests must first pass the design.", *map(str, problems)])
    )


def graded(mutants: HarnessMutants, minimum: float, proof_seconds: float, left_out: dict[str, str]) -> HarnessGrade:
    mutants.tries_stuck_outputs = True
    run = MutationRun(mutants, [scored.test for scored in mutants.tests], math.inf)
    run.classify(proof_seconds)
    survivors = tuple(mutant for mutant in run.results().values() if mutant.fate in (Fate.SURVIVED, Fate.UNKNOWN))
    suspects = dict.fromkeys(output for survivor in survivors for output in survivor.outputs)
    unchecked, counts = mutants.unchecked_outputs(suspects), run.counts
    lines = []
    if unchecked:
        lines += ["No test checks these outputs. Every test passes with each stuck at 0, and stuck at 1:"]
        lines += [*(f"  {output}" for output in unchecked), ""]
    for miss in _HEADINGS:
        lines += _group([survivor for survivor in survivors if survivor.miss is miss], mutants)
    lines += [f"Not scored: {name}. {why}" for name, why in left_out.items()]
    sample = f" That is a sample of {mutants.generated}." if len(mutants.numbers) < mutants.generated else ""
    verdict = counts.verdict(minimum) if counts.total else Verdict.UNKNOWN
    needs = f" It needs {minimum:g}%." if counts.total and verdict != Verdict.PASS else ""
    marked = {survivor.path for survivor in survivors}
    files = {path: data for scored in mutants.tests for path, data in scored.logic.files.items() if path in marked}
    return HarnessGrade(
        verdict=verdict,
        mutants=counts,
        generated=mutants.generated,
        score=counts.score,
        unchecked_outputs=tuple(unchecked),
        survivors=survivors,
        tests=tuple(dict.fromkeys(scored.name for scored in mutants.tests)),
        left_out=left_out,
        feedback="\n".join([*lines, f"Mutation score: {text.summary(counts)}{sample}{needs}"]),
        sources={path: Source(path, data).text for path, data in files.items()},
    )


def _group(survivors: Sequence[Mutant], mutants: HarnessMutants) -> list[str]:
    """One survivor for each source line, the lines with the most first, and the first few with their inputs."""
    by_line: dict[tuple[str, int], list[Mutant]] = {}
    for survivor in sorted(survivors, key=lambda survivor: survivor.exposure is None):
        by_line.setdefault((survivor.path, survivor.line), []).append(survivor)
    if not by_line:
        return []
    groups = sorted(by_line.values(), key=lambda group: (group[0].exposure is None, -len(group)))
    lines = [f"{_HEADINGS[survivors[0].miss]} ({len(survivors)}):"]
    for place, (first, *others) in enumerate(groups[:_MOST_LINES]):
        notes = [f"changes {', '.join(first.outputs)}"] if first.outputs else []
        notes += ["undecided"] if first.fate == Fate.UNKNOWN else []
        notes += [f"{len(others)} more on this line"] if others else []
        lines.append(f"  {text.name(first)}" + (f"  ({'; '.join(notes)})" if notes else ""))
        if first.exposure and place < _MOST_TABLES:
            table = text.exposure(
                first.exposure, mutants.interface_of([*first.exposure.inputs, *first.exposure.outputs])
            )
            lines += [f"      {line}" for line in table.splitlines()]
    if rest := groups[_MOST_LINES:]:
        lines.append(f"  ... and {sum(map(len, rest))} on other lines. --json and --report list them all.")
    return [*lines, ""]
