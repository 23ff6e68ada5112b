"""Which changed lines a harness's tests do not pin down, found by mutating only those lines."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from ..gate.mutation_score import passing_design
from ..gate.parameter_sets import with_flow_defaults
from ..gate.tests import visible_tests
from ..gate.trial import Trial
from ..mutation import Counts, Fate, GeneratedMutants, Mutant, MutationRun, mutations
from ..pack import Pack, parameter_sets, with_parameters
from ..testing import Finding
from ..tools import OutOfTimeError, check_deadline, time_limit, with_overrun
from .records import Pinning

_STRENGTH = (Fate.EQUIVALENT, Fate.SURVIVED, Fate.UNKNOWN, Fate.KILLED)
"""Under several designs or parameter sets, a mutant's fate is the last of these that it meets."""
_Key = tuple[str, int, str, str]


def pinning(pack: Pack, lines: Mapping[str, Collection[int]], seconds: float) -> Pinning:
    """`lines` are by file, as the pack has them."""
    found: dict[_Key, Mutant] = {}
    notes: list[str] = []
    tested: set[str] = set()
    deadline = time.monotonic() + seconds
    try:
        with time_limit(with_overrun(seconds)):
            for trial in _trials(pack):
                if paths := lines.keys() & {source.path for source in trial.design.sources}:
                    tested |= paths
                    notes += _run(trial, {path: lines[path] for path in paths}, found, deadline)
    except OutOfTimeError:
        check_deadline()
        return Pinning(pack.harness, notes=(f"The tests did not finish in {seconds:g} s.",))
    notes += [
        f"{path}: not mutated, as it is no source of a design that is tested." for path in lines if path not in tested
    ]
    survivors = [found[key] for key in sorted(found) if found[key].fate == Fate.SURVIVED]
    counts = Counts.of([mutant.fate for mutant in found.values()])
    return Pinning(pack.harness, counts, tuple(survivors), tuple(dict.fromkeys(notes)))


def _trials(pack: Pack) -> Iterator[Trial]:
    """One for each design that is tested, under each of its parameter sets."""
    groups = defaultdict(list)
    for check in (check for check in pack.evaluator.checks if check.is_test):
        for values in parameter_sets(pack, check):
            groups[repr(check.design), values].append(check)
    for (_, values), checks in groups.items():
        narrowed = Trial(pack, pack.start, explain=False).narrowed(checks[0])
        trial = Trial(with_parameters(narrowed.pack, values), narrowed.candidate, explain=False)
        for check in checks:
            trial = with_flow_defaults(check, trial)
        yield trial


def _run(trial: Trial, lines: Mapping[str, Collection[int]], found: dict[_Key, Mutant], deadline: float) -> list[str]:
    """Adds to `found`, and gives the reason if it cannot."""
    visible = visible_tests(trial)
    if isinstance(visible, Finding):
        return [visible.feedback]
    if not visible:
        return ["The harness has no test that can be run again."]
    tests = [test for _, test in visible]
    design = passing_design(tests, trial)
    if isinstance(design, Finding):
        return [design.feedback.partition("\n")[0]]
    killed = {key for key, mutant in found.items() if mutant.fate == Fate.KILLED}
    edits = [edit for edit in mutations(design, list(lines)) if edit.line in lines.get(edit.path, ())]
    edits = [edit for edit in edits if (edit.path, edit.line, *edit.diff(design)) not in killed]
    run = MutationRun(GeneratedMutants(design, edits), tests, deadline)
    run.classify(max(1, (deadline - time.monotonic()) / 4), deadline)
    for mutant in run.results().values():
        key = mutant.path, mutant.line, mutant.before, mutant.after
        found[key] = max(mutant, found.get(key, mutant), key=lambda either: _STRENGTH.index(either.fate))
    return []
