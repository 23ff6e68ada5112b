"""A mutation score: how many of a design's mutants its tests kill, and what became of the rest."""

import enum
import math
import random
import time
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec import Struct

from ..formal import Comparison, Equivalence
from ..formal.variant_equivalence import survivors
from ..hdl import Design
from ..hdl.edits import Edit, mutants
from ..netlist.variants import Variants
from ..sim import Waves, replay
from ..testing.testers import Caught, Tester
from ..tools import in_parallel


class Fate(enum.StrEnum):
    KILLED = "killed"
    EQUIVALENT = "equivalent"
    """Proved to behave as the design does, so no test could kill it."""
    SURVIVED = "survived"
    UNKNOWN = "unknown"
    """Not killed, and neither proved equivalent nor exposed in the time allowed."""


class Mutant(Struct, frozen=True):
    fate: Fate
    path: str
    line: int = 0
    """0 for a whole design that was given."""
    before: str = ""
    after: str = ""
    exposure: Waves | None = None
    """For a survivor, an input from power-up: the design's outputs as `expected`, and the mutant's as `outputs`."""


class Counts(Struct, frozen=True):
    """A mutant that does not compile is in none of these."""

    total: int = 0
    killed: int = 0
    equivalent: int = 0
    survived: int = 0
    unknown: int = 0

    @staticmethod
    def of(found: Collection[Mutant]) -> "Counts":
        fates = Counter(each.fate for each in found)
        return Counts(len(found), *(fates[fate] for fate in Fate))

    @property
    def score(self) -> float | None:
        """The percentage killed, of those not proved equivalent. None if there are no such mutants."""
        return 100 * self.killed / wanted if (wanted := self.total - self.equivalent) else None


def listed(design: Design, paths: Collection[str] | None = None) -> list[Edit]:
    """A sealed design's mutants in a fixed shuffled order, so that the first few are a fair sample."""
    edits = mutants(design, paths)
    random.Random(0).shuffle(edits)
    return edits


def fate_of(comparison: Comparison) -> Fate:
    """For a mutant that was not killed."""
    fates = {Equivalence.EQUIVALENT: Fate.EQUIVALENT, Equivalence.DIFFERENT: Fate.SURVIVED}
    return fates.get(comparison.verdict, Fate.UNKNOWN)


def score(
    design: Design,
    edits: Sequence[Edit],
    testers: Sequence[Tester],
    *,
    proof_seconds: float,
    deadline: float = math.inf,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
) -> dict[Edit, Mutant]:
    """The fates of edits of a sealed design that all the testers pass, in source order. `deadline` is monotonic."""
    variants = Variants(design, edits, sealer=None)
    caught: dict[int, Caught] = {}
    alive = list(range(len(edits)))
    for tester in testers:
        found = tester.kills(variants, alive, deadline) if alive else {}
        caught |= found
        alive = [number for number in alive if found.get(number) is False]
    seconds = min(proof_seconds, max(0, 0.7 * (deadline - time.monotonic())))
    # Showing each survivor in a simulator is sure progress, so it may go on after the proofs have stopped.
    deadline = min(deadline, time.monotonic() + 4 * proof_seconds)
    settled = dict(zip(alive, survivors(variants, alive, seconds=seconds, clocks=clocks, resets=resets), strict=True))

    def mutant(number: int) -> Mutant:
        edit, comparison = edits[number], settled.get(number)
        fate = fate_of(comparison) if comparison else Fate.KILLED if caught.get(number) else Fate.UNKNOWN
        exposure = None
        if comparison and comparison.counterexample:
            exposure = _confirmed(variants, number, comparison.counterexample) if time.monotonic() < deadline else None
            fate = fate if exposure else Fate.UNKNOWN
        return Mutant(fate, edit.path, edit.line, *edit.diff(design), exposure)

    compiled = [number for number in range(len(edits)) if caught.get(number, False) is not None]
    compiled.sort(key=lambda number: (edits[number].path, edits[number].changes))
    return {edits[number]: each for number, each in zip(compiled, in_parallel(mutant, compiled), strict=True)}


def _confirmed(variants: Variants, number: int, waves: Waves) -> Waves | None:
    """The waves up to the first wrong output that a real simulator gives."""
    variant = variants.variant((number,))
    seen = replay(variant, waves, seconds=10) if isinstance(variant, Design) else None
    first = next(seen.mismatches(), None) if isinstance(seen, Waves) else None
    return seen.window(0, first[0] + 1) if first and isinstance(seen, Waves) else None
