"""All that repair knows of what a design should do: the visible checks' verdicts and waves."""

import time
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from ...gate import Evidence, Verdict
from ...hdl import Design, Refusal, seal
from ...hdl.edits import Edit, apply
from ...pack import design_of
from ...sim import Waves, replay
from ...tools import Files
from ..base import Turn

_LEAST_STEPS = 600
"""Waves are cut, but not below this, nor before twice the first mismatch. The gate judges what comes later."""


class Draft(Struct, frozen=True):
    """A design, and how it was reached."""

    design: Design
    cost: float = 0
    edits: int = 0
    """Cures for compile errors do not count."""
    trail: tuple[tuple[Edit, Design], ...] = ()
    """Each edit, with the design that it was listed for."""

    def then(self, edits: Sequence[Edit], cost: float, count: int) -> "Draft":
        trail = (*self.trail, *((edit, self.design) for edit in edits))
        return Draft(apply(self.design, edits), self.cost + cost, self.edits + count, trail)

    @property
    def lines(self) -> list[str]:
        return [edit.describe(design) for edit, design in self.trail]


class Oracle:
    def __init__(self, turn: Turn, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._gate, self._start = turn.gate, turn.worktree.candidate
        sources = turn.pack.evaluator.sources
        known = tuple(path for path in sources if path in turn.pack.files or turn.pack.may_edit(path))
        self._pack = structs.replace(turn.pack, evaluator=structs.replace(turn.pack.evaluator, sources=known))
        self.is_whole = known == sources
        """Whether no source of the design is private, so that it can be simulated here."""
        self.paths = frozenset(path for path in self._start if not turn.pack.is_testbench(path))
        self.tests: list[Waves] = []
        """Stimulus with expected values."""
        self.patience = 1.0
        """Seconds after which a simulation of one test is taken to hang."""

    @property
    def left(self) -> float:
        return self._deadline - time.monotonic()

    def design(self, files: Files) -> Design:
        return design_of(self._pack, files).with_files(files)

    def files(self, design: Design) -> dict[str, bytes]:
        edited = design.files
        return {path: edited.get(path, data) for path, data in self._start.items()}

    def seal(self, design: Design) -> Design | Refusal:
        if design.data:  # the paths by which it opens them may have to change
            design = design_of(self._pack, self.files(design))
        return seal(design, trusted=frozenset(design.files) - self.paths)

    def evaluate(self, design: Design) -> Evidence:
        return self._gate.evaluate(self.files(design), explain=False)

    def replay(self, design: Design, waves: Waves) -> Waves | None:
        sealed = self.seal(design)
        seen = replay(sealed, waves, seconds=self.patience) if isinstance(sealed, Design) else None
        return seen if isinstance(seen, Waves) else None

    def watch(self, design: Design, evidence: Evidence) -> Iterator[tuple[str, Waves]]:
        """The waves of each check that has any, those that fail first."""
        for finding in sorted(evidence.checks, key=lambda each: each.verdict != Verdict.FAIL):
            if self.is_whole and not (finding.skipped or finding.unbuilt or finding.timed_out):
                if seen := self._gate.waves(finding.name, self.files(design)) or finding.counterexample:
                    yield finding.name, seen

    def learn(self, design: Design, seen: Waves) -> Waves | None:
        """Keep waves that have expected values as a test, and give them with the design's outputs."""
        if not seen.expected:
            return None
        first = next(seen.mismatches(), (0, ""))[0]
        seen = seen.window(0, max(_LEAST_STEPS, 2 * first + 2))
        self.patience = max(self.patience, len(seen) / 2000)
        test = self._faithful(design, seen) if seen.times else seen
        if test and (plain := structs.replace(test, outputs={}, times=())) not in self.tests:
            self.tests = [each for each in self.tests if not _begins(plain, each)] + [plain]
        return test and (test if test.outputs else self.replay(design, test))

    def _faithful(self, design: Design, seen: Waves) -> Waves | None:
        """Recorded waves, less the steps that do not replay as they ran, because of a race or a delay."""
        again = self.replay(design, seen)
        if again is None or again.outputs == seen.outputs:
            return seen
        expected = {
            name: [
                want if ran == replayed else "x" * len(want)
                for want, ran, replayed in zip(column, seen.outputs[name], again.outputs[name], strict=True)
            ]
            for name, column in seen.expected.items()
        }
        return structs.replace(again, expected=expected)


def _begins(waves: Waves, start: Waves) -> bool:
    return len(start) <= len(waves) and waves.window(0, len(start)) == start
