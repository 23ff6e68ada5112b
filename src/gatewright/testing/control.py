"""The negative control: a test's pass counts only once the test has been seen to fail on corrupted outputs."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Protocol

from msgspec import json, structs

from .. import hdl
from ..hdl import Design
from ..hdl.corruption import Corruption, corrupted, corruptible, flags
from ..hdl.messages import Guard, messages
from ..hdl.scanning import code
from ..hdl.versions import without_behaviour
from ..tools import digest
from ..tools.excerpt import excerpt
from . import cache
from .findings import Cause, Control, Finding, Verdict, faulty
from .lesson import Experiment, Lesson, Observation, by_wording, learn, reported
from .symptoms import Symptom, symptoms

Run = Callable[[Design], Finding]
"""A test's run as its explicit readers judge it, with the log."""
RunCorrupted = Callable[[Corruption, int], Finding]
"""The number is the `choice` of `corrupted`."""
_LATE_STEPS = 4
"""How many steps in a row are tried, since a test may not sample at every one."""
_MOST_FLAGS = 4

_NOT_BUILT = (
    "The test does not run with the design's outputs forced, so it could not be seen to fail. "
    "If it must count as it is, give the check `control: false`."
)


class Subject(Protocol):
    """What the control needs of a test."""

    @property
    def whole_bench(self) -> Design: ...
    @property
    def identity(self) -> object:
        """All that its verdict depends on, except the design."""

    def observe(self, design: Design) -> Finding: ...
    def corruptions(self, design: Design, seconds: float) -> contextlib.AbstractContextManager[RunCorrupted | None]:
        """A way to run each corruption of a design that took `seconds`. None if they cannot be built."""


def observed(finding: Finding, bench: Design) -> Observation:
    lines = finding.log.lines if finding.log else ()
    return Observation(finding, symptoms(lines, messages(bench) if lines and bench.files else ()))


def settled(finding: Finding, bench: Design, lesson: Lesson | None) -> Finding:
    """The verdict on a run by a lesson that another design's control taught, or with none by the log's wording."""
    if finding.verdict == Verdict.PASS:
        run = observed(finding, bench)
        finding = lesson.applied(run) if lesson else by_wording(run)
    if finding.verdict == Verdict.PASS and finding.log and finding.log.lacks_success:
        said = f"The testbench did not say that it passed.\n{excerpt(list(finding.log.lines), 4, 4)}".rstrip()
        finding = structs.replace(reported([], finding), feedback=said)
    return structs.replace(finding, log=None)


def controlled(test: Subject, design: Design, finding: Finding, seconds: float) -> tuple[Finding, Lesson | None]:
    """The verdict on a run that took `seconds`, and the lesson if the design passes.

    A lesson is cached by the test and its log. So it is reused only for a design that the test cannot tell from one
    whose own control was run.
    """
    if finding.verdict != Verdict.PASS or (finding.log and finding.log.lacks_success):
        return settled(finding, test.whole_bench, None), None
    key = digest("control", test.identity, finding.log)
    lesson: Lesson | Finding
    if (known := cache.load(key)) and "lesson" in known.artifacts:
        lesson = json.decode(known.artifacts["lesson"], type=Lesson)
    else:
        try:
            lesson = _lesson(test, design, observed(finding, test.whole_bench), seconds)
        except _NotBuiltError:
            lesson = faulty(_NOT_BUILT, Cause.NEVER_FAILS)
        if isinstance(lesson, Lesson):
            cache.save(key, Finding(verdict=Verdict.PASS, artifacts={"lesson": json.encode(lesson).decode()}))
    if isinstance(lesson, Finding):
        return structs.replace(lesson, log=None, tool=finding.tool, seeds=finding.seeds, control=Control.RUN), None
    return structs.replace(finding, log=None, control=Control.RUN), lesson


class _NotBuiltError(Exception):
    """The test objects to the source that corrupts a design, even while that is switched off."""


@contextlib.contextmanager
def each_built_alone(design: Design, run: Run, is_own_failure: Callable[[], bool]) -> Iterator[RunCorrupted | None]:
    """The corruptions of a test whose own flow compiles the design.

    `is_own_failure` says whether the last run surely failed in simulation, and not in a build or a lint. If not, the
    added source must be seen to pass while it is switched off.
    """
    arrays, is_harmless = True, False

    def passes_switched_off() -> bool:
        return run(corrupted(design, Corruption.NONE, arrays)).verdict == Verdict.PASS

    def run_corrupted(corruption: Corruption, choice: int) -> Finding:
        nonlocal arrays, is_harmless
        finding = run(corrupted(design, corruption, arrays, choice))
        is_broken = finding.unbuilt or finding.verdict == Verdict.ERROR
        if finding.verdict == Verdict.PASS or (is_own_failure() and not is_broken):
            return finding
        if corruption >= Corruption.LATE:  # it adds more source than can be switched off, so only its log is evidence
            return finding if is_broken else structs.replace(finding, verdict=Verdict.PASS)
        if is_harmless := is_harmless or passes_switched_off():
            return finding
        if not arrays or corruptible(design) == corruptible(design, arrays=False):
            raise _NotBuiltError
        arrays = False
        return run_corrupted(corruption, choice)

    yield run_corrupted


def _lesson(test: Subject, design: Design, own: Observation, seconds: float) -> Lesson | Finding:
    """A test may drive other modules beside the top, as `make test` does. Their messages need controls of their own."""
    experiment = _experiment(test, design, own, seconds)
    unchanged = own.symptoms.keys() - experiment.changed(own)
    explained, failures = set[str](), set[str]()
    doubts = {name for name in unchanged if _is_doubtful(own.symptoms[name])}
    for other in _other_tops(test.whole_bench, design) if doubts else ():
        try:
            runs = _experiment(test, other, own, seconds)
        except _NotBuiltError:
            continue
        if not doubts & (changed := runs.changed(own) & unchanged):
            continue
        foreign = own.symptoms.keys() - changed
        found = learn(own.without(foreign), runs.without(foreign), _stall_counts(other))
        if isinstance(found, Lesson):
            failures |= found.failures
        elif found.cause is not Cause.NEVER_FAILS:
            return found
        explained |= changed
        if doubts <= explained:
            break
    lesson = _learnt(test, design, own.without(explained), experiment.without(explained))
    if isinstance(lesson, Finding):
        return lesson
    return structs.replace(lesson, failures=lesson.failures | failures, harmless=lesson.harmless | explained)


def _other_tops(bench: Design, design: Design) -> list[Design]:
    """The design from each other module that the testbench instantiates."""
    driven = hdl.names(bench).instantiated - {design.top} if bench.files else frozenset()
    tops = [name for name in hdl.names(design).modules if name in driven]
    others = (structs.replace(design, top=name, parameters=()) for name in tops)
    return [other for other in others if corruptible(other)]


def _is_doubtful(symptom: Symptom) -> bool:
    is_guarded = symptom.guard is Guard.OTHER and not symptom.is_count and not symptom.sounds_right
    return symptom.is_suspect or symptom.is_check or is_guarded


def _stall_counts(design: Design) -> bool:
    return all(port.width == 1 for port in corruptible(design))


def _experiment(test: Subject, design: Design, own: Observation, seconds: float) -> Experiment:
    widths = {port.width > 1 for port in corruptible(design)}
    experiment = Experiment()
    # With no guarded message in the log, one explicit failure settles it.
    is_plain = not any(map(_is_doubtful, own.symptoms.values()))
    with test.corruptions(design, seconds) if widths else contextlib.nullcontext() as run_corrupted:
        if widths and run_corrupted is None:
            raise _NotBuiltError
        if run_corrupted:

            def observe(corruption: Corruption, choice: int = 0) -> Observation:
                return observed(run_corrupted(corruption, choice), test.whole_bench)

            pairs = [(Corruption.LOW, Corruption.HIGH), (Corruption.DATA_LOW, Corruption.DATA_HIGH)]
            # Where no log is read, any one failure settles it, and wrong data is the least likely to hang the test.
            has_log = own.finding.log is not None
            for low, high in pairs[: len(widths)][:: 1 if has_log else -1]:
                first = observe(low)
                if first.has_failed and not has_log:
                    experiment.others.append(first)
                    break
                experiment.pairs.append((first, observe(high)))
                if is_plain and any(run.has_failed for run in experiment.runs):
                    break
            else:
                _corrupt_late(observe, own, experiment, has_data=True in widths)
                _corrupt_flags(observe, own, experiment, design, test.whole_bench)
    return experiment


def _learnt(test: Subject, design: Design, own: Observation, experiment: Experiment) -> Lesson | Finding:
    faults = [run.finding for run in experiment.runs if run.finding.cause is Cause.ENVIRONMENT]
    if faults and not any(run.has_failed for run in experiment.runs):
        return faults[0]
    stall_counts = _stall_counts(design)
    lesson = learn(own, experiment, stall_counts)
    never_fails = isinstance(lesson, Finding) and lesson.cause is Cause.NEVER_FAILS
    if never_fails and (not corruptible(design) or _peeks(test.whole_bench, design)):
        experiment.others.append(observed(test.observe(without_behaviour(design)), test.whole_bench))
        return learn(own, experiment, stall_counts)
    return lesson


def _corrupt_late(
    observe: Callable[[Corruption, int], Observation], own: Observation, experiment: Experiment, has_data: bool
) -> None:
    """Corrupt single samples, until that shows what the messages mean that stuck outputs make more frequent."""
    for delay in range(_LATE_STEPS):
        inverted = observe(Corruption.LATE, delay)
        experiment.others.append(inverted)
        unexplained = experiment.unexplained(own) if has_data else []
        if any(inverted.amount(name) > own.amount(name) for name in unexplained):
            experiment.late_pairs.append((inverted, observe(Corruption.LATE_BIT, delay)))
        if not unexplained:
            return
        lesson = learn(own, experiment, not has_data)
        if isinstance(lesson, Lesson) or lesson.verdict == Verdict.FAIL:
            return


def _corrupt_flags(
    observe: Callable[[Corruption, int], Observation],
    own: Observation,
    experiment: Experiment,
    design: Design,
    bench: Design,
) -> None:
    """While a message is unexplained and no run has failed, raise single outputs, those that are tested first.

    With all of a processor's outputs wrong, its test may stop at a wild address and never come to its verdict.
    """
    text = b" ".join(map(code, bench.files.values())).decode(errors="replace")
    tested = set(re.findall(r"\w+", " ".join(re.findall(r"\b(?:if|while|wait)\s*\((.*)", text))))
    outputs = sorted(enumerate(flags(design)), key=lambda numbered: numbered[1].name not in tested)
    for place, _ in outputs[:_MOST_FLAGS]:
        lesson = learn(own, experiment, _stall_counts(design))
        is_unclear = isinstance(lesson, Finding) and lesson.cause is Cause.BAD_TESTBENCH
        if not is_unclear or any(run.has_failed for run in experiment.runs):
            return
        if (run := observe(Corruption.FLAG_HIGH, place)).has_failed:
            experiment.others.append(run)


def _peeks(bench: Design, design: Design) -> bool:
    """Whether a testbench reads the design's internal signals, which may be all that it checks."""
    instances = [re.sub(r".*\.|\[.*", "", place.path) for place in hdl.placements(bench, design)] if bench.files else []
    text = b" ".join(map(code, bench.files.values())).decode(errors="replace")
    return any(re.search(rf"\b{re.escape(name)}\s*\.\s*\w", text) for name in instances)
