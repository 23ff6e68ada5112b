"""Fault localisation: which lines to suspect, from git, lint and dynamic slices, and which sites, from probes."""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, structs

from ...gate import Evidence, Finding, Trial, Verdict
from ...gate.tests import run_check
from ...hdl import Design
from ...hdl.edits import Edit
from ...hdl.slicing import Link, Slicer
from ...pack import Lint
from ...sim import Waves, matches
from ...sim.probing import slicer
from ...testing.mismatches import cycles
from ...tools import ToolError
from .history import earlier_versions, new_lines, reverts
from .oracle import Oracle
from .rank import Outcome
from .weights import FITTED, WEIGHTS

Line = tuple[str, int]

_SMALL_BYTES = 2500
"""Every edit of a design this small is tried sooner than it could be sliced."""
_MOST_LINKS, _SAMPLED_LINKS, _SAMPLES = 1500, 150, 6
_MOST_FILES = 40
_SELECTIVE = 20
"""A mark on one line in this many has its full weight."""
_STYLE = ("UNUSEDSIGNAL", "UNUSEDPARAM", "UNUSEDGENVAR", "PINCONNECTEMPTY", "GENUNNAMED", "PROCASSINIT", "VARHIDDEN")


class Clue(Struct, frozen=True):
    weight: float
    reason: str


class Suspicion(Struct, frozen=True):
    clues: Mapping[Line, Sequence[Clue]] = {}
    sliced: Mapping[Line, int] = {}
    """The lines behind the first wrong value, each with its distance from it. Empty if that is not known."""

    def cost(self, path: str, first: int, last: int, is_sliceable: bool) -> float:
        """What to add to the cost of an edit of these lines. A slice shows statements, and not declarations."""
        lines = [(path, line) for line in range(first, last + 1)]
        cost = min(sum(clue.weight for clue in self.clues.get(line, ())) for line in lines)
        is_cleared = is_sliceable and self.sliced and self.sliced.keys().isdisjoint(lines)
        return cost + WEIGHTS.outside_slice if is_cleared else cost

    def report(self, design: Design, paths: frozenset[str], in_slice: str, most: int = 5) -> list[str]:
        """The most suspect lines, with the reasons."""
        lines = [line for line in {*self.clues, *self.sliced} if line[0] in paths and line[0] in design.files]
        lines.sort(key=lambda line: (self.cost(line[0], line[1], line[1], True), self.sliced.get(line, 0), line))
        rows = []
        for path, number in lines[:most]:
            text = b"".join(design.files[path].splitlines()[number - 1 : number]).decode(errors="replace").strip()
            reasons = [in_slice] if (path, number) in self.sliced else []
            reasons += [clue.reason for clue in self.clues.get((path, number), ())]
            rows.append(f"{path}:{number}: {text[:100]}  ({', '.join(reasons)})")
        return rows


def selectivity(marked: int, lines: int) -> float:
    """From 1 for a mark on few lines, to 0 for one on all."""
    return max(0, min(1, math.log(max(1, lines) / marked, _SELECTIVE))) if marked else 0


class Localiser:
    def __init__(self, oracle: Oracle, start: Design, evidence: Evidence) -> None:
        self._oracle, self._start, self._evidence = oracle, start, evidence
        self._files = {path: data for path, data in start.files.items() if path in oracle.paths}
        self._is_small = sum(map(len, self._files.values())) < _SMALL_BYTES
        self._first: Suspicion | None = None

    def suspicion(self, design: Design, failing: Waves | None, passing: Sequence[Waves] = ()) -> Suspicion:
        """`failing` has the design's outputs, and expected values that they miss."""
        if self._first and self._oracle.uses_netlist:  # another slice would cost another build
            return self._first
        found = self._suspicion(design, None if self._is_small else failing, passing)
        self._first = self._first or (found if design == self._start and found.sliced else None)
        return found

    def report(self, design: Design, failing: Waves | None, recording: Waves | None) -> list[str]:
        """The most suspect lines. With no expected values, the last change of an output stands for the wrong value."""
        failing = failing or (recording if recording and any(recording.mismatches()) else None)
        if failing or not recording:
            found = self._first or self._suspicion(design, failing, ())
            return found.report(design, self._oracle.paths, "behind the first wrong value")
        changes = [
            (step, name)
            for name, column in recording.outputs.items()
            for step in range(1, len(column))
            if column[step] != column[step - 1]
        ]
        step, port = max(changes, default=(0, ""))
        expected = (
            {port: ["x" * len(bits) if at != step else "?" for at, bits in enumerate(recording.outputs[port])]}
            if port
            else {}
        )
        found = self._suspicion(design, structs.replace(recording, expected=expected), ())
        return found.report(design, self._oracle.paths, "behind the last output to change before the failure")

    def _suspicion(self, design: Design, failing: Waves | None, passing: Sequence[Waves]) -> Suspicion:
        clues = {line: list(own) for line, own in self._standing.items()}
        if failing is None or not self._oracle.can_simulate:
            return Suspicion(clues)
        sliced, spectrum = self._slices(design, failing, passing)
        for line, share in spectrum.items():
            clues.setdefault(line, []).append(Clue(WEIGHTS.failing_spectrum * share, "more in failing cycles"))
        return Suspicion(clues, sliced)

    def reverts(self) -> list[Edit]:
        """Edits of the starting design that undo a small uncommitted change, or one of a file's latest commit."""
        costs, found = (WEIGHTS.revert_uncommitted, WEIGHTS.revert_latest_commit), dict[object, Edit]()
        for path, versions in self._versions.items():
            for version, cost in zip(versions, costs, strict=False):
                for edit in reverts(path, self._files[path], version, cost):
                    found.setdefault((path, edit.changes), edit)
        return sorted(found.values(), key=lambda edit: edit.cost)

    @functools.cached_property
    def _versions(self) -> dict[str, list[bytes]]:
        root = self._oracle.root
        return {path: earlier_versions(root, path) for path in list(self._files)[:_MOST_FILES]} if root else {}

    @functools.cached_property
    def _standing(self) -> dict[Line, list[Clue]]:
        """From git and lint, on the files as the search found them."""
        marks: dict[str, set[Line]] = {"lint warns": self._linted()}
        for path, versions in self._versions.items():
            for age, numbers in new_lines(self._files[path], versions).items():
                marks.setdefault(age, set()).update((path, number) for number in numbers)
        weights = FITTED | {"lint warns": WEIGHTS.lint_warning, "uncommitted": WEIGHTS.uncommitted_line}
        total, clues = sum(data.count(b"\n") for data in self._files.values()), dict[Line, list[Clue]]()
        for reason, lines in marks.items():
            weight = weights.get(reason, 0) * selectivity(len(lines), total)
            for line in lines if weight else ():
                clues.setdefault(line, []).append(Clue(weight, reason))
        return clues

    def _linted(self) -> set[Line]:
        findings: list[Finding] = [finding for finding in self._evidence.checks if finding.verdict == Verdict.FAIL]
        if not self._is_small and self._oracle.can_simulate and not self._evidence.unbuilt:
            lint = Lint(name="lint", strict=True, allow=_STYLE, timeout=10)
            with contextlib.suppress(ToolError):  # it is only a hint, and Verilator may not be installed
                findings.append(run_check(lint, Trial(self._oracle.pack, self._oracle.files(self._start))))
        return {(mark.path, mark.line) for finding in findings for mark in finding.marks}

    def _slices(
        self, design: Design, failing: Waves, passing: Sequence[Waves]
    ) -> tuple[dict[Line, int], dict[Line, float]]:
        """The first wrong value's lines, and how much more often each line is behind wrong values than right ones."""
        sealed, wrong = self._oracle.seal(design), list(failing.mismatches())
        if not isinstance(sealed, Design) or not wrong or not isinstance(run := slicer(sealed, failing), Slicer):
            return {}, {}
        first, port = wrong[0]
        sliced = _lines(run.slice(port, first, _MOST_LINKS))
        if self._oracle.left < 0:
            return sliced, {}
        bad = [
            _lines(run.slice(port, step, _SAMPLED_LINKS)) for step in _sample(s for s, name in wrong if name == port)
        ]
        good = [_lines(run.slice(port, step, _SAMPLED_LINKS)) for step in _right_steps(failing, port)]
        for waves in passing[:2]:
            if port in waves.outputs and isinstance(other := slicer(sealed, waves), Slicer):
                good += [_lines(other.slice(port, step, _SAMPLED_LINKS)) for step in _sample(cycles(waves))]
        in_bad, in_good = (Counter(line for lines in group for line in lines) for group in (bad, good))
        shares = {line: in_bad[line] / len(bad) - in_good[line] / len(good) for line in sliced if good}
        return sliced, {line: share for line, share in shares.items() if share > 0}


def _lines(links: Sequence[Link]) -> dict[Line, int]:
    found: dict[Line, int] = {}
    for link in links:
        for place in filter(None, (link.place, *(condition.place for condition in link.conditions))):
            found.setdefault((place.path, place.line), link.depth)
    return found


def _sample(steps: Iterable[int]) -> list[int]:
    listed = list(steps)
    return listed[:: max(1, len(listed) // _SAMPLES)][:_SAMPLES]


def _right_steps(waves: Waves, port: str) -> list[int]:
    expected, actual = waves.expected[port], waves.outputs[port]
    return _sample(
        step for step in cycles(waves) if expected[step].strip("x") and matches(actual[step], expected[step])
    )


def first_wrong_bit(seen: Waves) -> Waves:
    """The waves with one bit expected, the first to go wrong: its fault shows even while another fault remains."""
    step, port = next(seen.mismatches())
    pairs = list(zip(seen.expected[port][step], seen.outputs[port][step], strict=False))
    bit = max((index for index, (want, got) in enumerate(pairs) if want not in ("x", got)), default=0)
    column = ["x" * bit + value[bit] + "x" * (len(value) - bit - 1) for value in seen.expected[port]]
    actual = ["x" * bit + value[bit : bit + 1] + "x" * (len(value) - bit - 1) for value in seen.outputs[port]]
    return structs.replace(seen, expected={port: column}, outputs={port: actual})


def is_mistimed(seen: Waves) -> bool:
    """Whether the first wrong output is mostly right, but up to a cycle early or late."""
    port = next(seen.mismatches())[1]
    actual, expected = seen.outputs[port], seen.expected[port]

    def wrong(late: int) -> int:
        pairs = zip(actual[max(0, late) :], expected[max(0, -late) :], strict=False)
        return sum(not matches(got, want) for got, want in pairs)

    return min(map(wrong, (-2, -1, 1, 2))) < wrong(0) / 2


class Probe(Struct, frozen=True):
    """A likely edit of a site, and the steps in which it changes things: a bit each."""

    outcome: Outcome
    changed: int
    """The first wrong bit."""
    harmed: int
    """The outputs that are never wrong. The fault spares those, so an edit of it may too."""


def suspect_sites(probes: Iterable[Probe], wrong: int, suspicion: Suspicion) -> list[Edit]:
    """An edit of each site. First come those that change the first wrong bit in the `wrong` steps."""
    scores: dict[object, tuple[float, Edit]] = {}
    for probe in probes:
        edit, changed, first = probe.outcome.edits[0], probe.changed, wrong & -wrong
        overlap = (changed & wrong).bit_count() / math.sqrt(max(1, changed.bit_count() * wrong.bit_count()))
        score = (
            WEIGHTS.changes_wrong_steps * overlap
            + WEIGHTS.changes_first_wrong_step * bool(changed & first)
            + WEIGHTS.changes_nothing_earlier * (changed & -changed == first)
            + WEIGHTS.spares_right_outputs * bool(changed & wrong and not probe.harmed)
            + WEIGHTS.probe_gain * max(0, probe.outcome.gain)
            + WEIGHTS.probe_location * suspicion.cost(edit.path, edit.line, edit.line, False)
        )
        if edit.site and score > scores.get(key := (edit.path, edit.site.end), (0, edit))[0]:
            scores[key] = score, edit
    return [edit for _, edit in sorted(scores.values(), key=lambda pair: -pair[0])]
