"""What a negative control teaches about a test's log, and the verdict on a run that follows from it.

The design under test may itself be wrong, so its log is not taken for that of a right design. Outputs stuck low and
outputs stuck high cannot both be right, so what both make worse is a failure.
"""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct, structs

from ..hdl.log_patterns import PLAIN_FAILURE
from ..hdl.messages import Guard
from ..tools.excerpt import excerpt
from .findings import Cause, Finding, Verdict, failed, faulty, nearness
from .symptoms import Symptom, Symptoms

_TIME_OUT = re.compile(r"(?i)timed? ?out")
_EXCUSE = "If it must count as it is, give the check `control: false`."
_NEVER_FAILS = (
    "The test has no way to fail that Gatewright can read: it still passes with the design's outputs corrupted. "
    f"Make it call $error or assert, or give the check a `pass` or `fail` pattern. {_EXCUSE}"
)
_ONLY_STALLS = (
    "With the design's outputs corrupted the test only stalls, and it never reports a wrong value. "
    f"Make it compare them and call $error or assert, or give the check a `pass` or `fail` pattern. {_EXCUSE}"
)
_UNCLEAR = "It could not be shown whether this reports a failure. Say what does with a `fail` pattern."


class Observation(Struct, frozen=True):
    """One run: what the explicit readers made of it, and its log."""

    finding: Finding
    symptoms: Symptoms

    @property
    def is_stalled(self) -> bool:
        return self.finding.timed_out or bool(self.finding.log and self.finding.log.is_stalled)

    @property
    def has_failed(self) -> bool:
        return self.finding.verdict == Verdict.FAIL and not self.finding.unbuilt and not self.is_stalled

    @property
    def is_whole(self) -> bool:
        """Whether the test went on to its end, so that what it did not print means something."""
        return not self.has_failed or bool(self.finding.log and self.finding.log.reached_end)

    def amount(self, name: str) -> int:
        return self.symptoms[name].amount if name in self.symptoms else 0

    def without(self, names: Collection[str]) -> "Observation":
        """As if these symptoms had not been printed."""
        return Observation(self.finding, {name: self.symptoms[name] for name in self.symptoms if name not in names})


class Experiment(Struct):
    """The runs of a negative control."""

    pairs: list[tuple[Observation, Observation]] = []
    """With the same outputs stuck low, and stuck high."""
    late_pairs: list[tuple[Observation, Observation]] = []
    """With two different wrong values in the same sample."""
    others: list[Observation] = []

    @property
    def runs(self) -> list[Observation]:
        return [*(run for pair in (*self.pairs, *self.late_pairs) for run in pair), *self.others]

    def changed(self, own: Observation) -> set[str]:
        """The symptoms of `own` that a corruption changes. A run that ended early shows only what it adds."""
        return {
            name
            for run in self.runs
            for name in own.symptoms
            if run.amount(name) > own.amount(name) or (run.amount(name) < own.amount(name) and _ends_like(run, own))
        }

    def without(self, names: Collection[str]) -> "Experiment":
        return Experiment(
            [(low.without(names), high.without(names)) for low, high in self.pairs],
            [(first.without(names), second.without(names)) for first, second in self.late_pairs],
            [run.without(names) for run in self.others],
        )

    def unexplained(self, own: Observation) -> list[str]:
        """The symptoms that outputs stuck low and high both raise, and that the source does not explain."""
        return [
            name
            for low, high in self.pairs
            for name, symptom in low.symptoms.items()
            if min(symptom.amount, high.amount(name)) > own.amount(name)
            and not (symptom.once or symptom.is_suspect or symptom.sounds_right or symptom.guard is Guard.MATCH)
        ]


class Lesson(Struct, frozen=True):
    """Symptoms by name. It holds for every design that makes the test print the same log."""

    failures: frozenset[str] = frozenset()
    successes: frozenset[str] = frozenset()
    """Messages that a passing run must print."""
    harmless: frozenset[str] = frozenset()

    def applied(self, run: Observation) -> Finding:
        """The verdict on a run in which the explicit readers found no failure."""
        wrong = [
            symptom
            for name, symptom in run.symptoms.items()
            if (symptom.amount and name in self.failures) or (symptom.is_suspect and name not in self.harmless)
        ]
        if wrong:
            return reported(wrong, run.finding)
        if missing := sorted(self.successes - run.symptoms.keys()):
            return failed(f"The test did not say that it passed: `{missing[0]}` is missing.")
        return run.finding


def reported(wrong: Sequence[Symptom], finding: Finding) -> Finding:
    """The failure that these symptoms show."""
    counts = [symptom.amount for symptom in wrong if symptom.is_count]
    mismatches = max(counts or [sum(symptom.amount for symptom in wrong), 1])
    return structs.replace(
        finding,
        verdict=Verdict.FAIL,
        cause=Cause.WRONG_BEHAVIOUR,
        feedback=excerpt(list(dict.fromkeys(symptom.line for symptom in wrong))),
        metrics={**finding.metrics, "mismatches": mismatches},
        score=nearness(mismatches, finding.metrics.get("samples", 0)),
    )


def learn(own: Observation, experiment: Experiment, stall_counts: bool) -> Lesson | Finding:
    """The lesson by which the design passes, or the finding that it fails or that the test cannot tell.

    `stall_counts` is for a design whose outputs are all single bits, which a test can check by waiting for them.
    """
    runs = [run for run in experiment.runs if not run.finding.unbuilt and run.finding.verdict != Verdict.ERROR]
    complete = [run for run in runs if not run.is_stalled]
    pairs = [pair for pair in experiment.pairs if all(run in complete for run in pair)]
    known = {name: symptom for run in (*complete, own) for name, symptom in run.symptoms.items()}

    def rises(name: str) -> bool:
        return any(all(run.amount(name) > own.amount(name) for run in pair) for pair in pairs)

    def falls(name: str) -> bool:
        return any(all(run.amount(name) < own.amount(name) for run in pair) for pair in pairs)

    def falls_in_whole_runs(name: str) -> bool:
        """A run that stopped at its first failure says nothing by what it did not print."""
        return any(all(run.is_whole and run.amount(name) < own.amount(name) for run in pair) for pair in pairs)

    def changes(name: str) -> bool:
        return any(
            run.amount(name) != own.amount(name) for run in complete if name in run.symptoms or not run.has_failed
        )

    def means_failure(name: str, symptom: Symptom) -> bool:
        if symptom.sounds_right or (symptom.guard is Guard.MATCH and not symptom.sounds_wrong):
            return False
        if symptom.sounds_wrong or symptom.guard is Guard.MISMATCH:
            return any(run.amount(name) > own.amount(name) for run in complete)
        # A design that is wrong in every sample gains successes from both, but not from two values of one sample.
        # Where each bit has its own message, it gains more from one of those than from the other.
        gains = [[run.amount(name) - own.amount(name) for run in pair] for pair in experiment.late_pairs]
        is_late_too = any(min(pair) > 0 and (symptom.is_count or min(pair) == max(pair)) for pair in gains)
        return rises(name) and (symptom.once or is_late_too)

    failures = {name for name, symptom in known.items() if means_failure(name, symptom)}
    shown = {name: symptom for name, symptom in own.symptoms.items() if symptom.amount}
    proofs = [known[name] for name in failures if stall_counts or not _TIME_OUT.search(known[name].line)]
    is_explicit = any(run.has_failed for run in runs) or any(symptom.sounds_wrong for symptom in proofs)
    wrong = [
        symptom
        for name, symptom in shown.items()
        if (symptom.sounds_wrong and (symptom.is_count or PLAIN_FAILURE.search(symptom.line)) and changes(name))
        or (name in failures and rises(name) and (symptom.is_suspect or not (symptom.is_count or is_explicit)))
    ]
    if wrong:
        return reported(wrong, own.finding)
    if unsaid := _got_further(own, complete):
        return failed(unsaid)

    # The source shows a mismatch, and the test then withholds the success that it reported for this design.
    withholds_success = any(
        symptom.sounds_right and symptom.guard is Guard.MATCH and not run.amount(name)
        for run in complete
        if any(run.amount(failure) and known[failure].guard is Guard.MISMATCH for failure in failures)
        for name, symptom in shown.items()
    )

    def is_cleared(name: str, symptom: Symptom) -> bool:
        if symptom.is_check:
            return falls_in_whole_runs(name)
        if symptom.is_count:
            return symptom.guard is Guard.NONE if symptom.is_suspect else is_explicit or not rises(name)
        if symptom.is_suspect:
            is_banner = symptom.guard is None and not changes(name) and not PLAIN_FAILURE.search(symptom.line)
            is_success = falls_in_whole_runs(name) if symptom.guard is None else falls(name)
            return is_explicit and (is_banner or (is_success and symptom.guard is not Guard.MISMATCH))
        if is_explicit or symptom.guard is None or (withholds_success and symptom.guard is Guard.OTHER):
            return not rises(name)
        return falls(name) or symptom.sounds_right or (symptom.guard is Guard.MATCH and changes(name))

    if unclear := [symptom for name, symptom in shown.items() if not is_cleared(name, symptom)]:
        if plain := [symptom for symptom in unclear if _is_plain(symptom)]:
            return reported(plain, own.finding)
        return faulty(f"{_UNCLEAR}\n{excerpt([symptom.line for symptom in unclear])}", Cause.BAD_TESTBENCH)
    failures -= shown.keys()
    successes = {
        name
        for name, symptom in shown.items()
        if symptom.once
        and (falls(name) or (symptom.sounds_right and changes(name)))
        and (symptom.sounds_right or symptom.guard is Guard.MATCH)
    }
    # A test that only ever reports success must have reported every success that it has.
    is_complete = bool(successes) and own.finding.log is not None and own.finding.log.said_everything
    if is_explicit or proofs or is_complete or (stall_counts and len(complete) < len(runs)):
        return Lesson(frozenset(failures), frozenset(successes if is_complete else ()), frozenset(shown))
    return faulty(_ONLY_STALLS if len(complete) < len(runs) else _NEVER_FAILS, Cause.NEVER_FAILS)


def by_wording(run: Observation) -> Finding:
    """The verdict where there is no control: a test that is excused from it, or a command that simulates nothing."""
    is_loose = run.finding.log is not None and run.finding.log.is_testbench_alone
    wrong = [
        symptom
        for symptom in run.symptoms.values()
        if _is_plain(symptom) or (is_loose and symptom.is_suspect and symptom.guard is not Guard.NONE)
    ]
    return reported(wrong, run.finding) if wrong else run.finding


def _ends_like(run: Observation, own: Observation) -> bool:
    """Whether a run went on to the end of the log. A command may stop after the first simulation that fails."""
    if run.is_stalled or not run.finding.log or not own.finding.log:
        return False
    return run.finding.verdict == Verdict.PASS or run.finding.log.lines[-1:] == own.finding.log.lines[-1:]


def _is_plain(symptom: Symptom) -> bool:
    if not symptom.amount or not symptom.sounds_wrong or symptom.guard is Guard.NONE:
        return False
    return symptom.is_count or bool(PLAIN_FAILURE.search(symptom.line))


def _got_further(own: Observation, runs: Sequence[Observation]) -> str:
    """What shows that the design stalled the test, or missed a success that a corrupted one had."""
    for run in runs:
        if own.finding.log and run.finding.log and run.finding.log.reached_end and not own.finding.log.has_ending:
            return "The testbench did not reach its $finish: the test was still waiting for the design."
        for name, symptom in run.symptoms.items():
            if symptom.once and symptom.sounds_right and name not in own.symptoms:
                return f"The test did not say that it passed: `{symptom.line}` is missing."
    return ""
