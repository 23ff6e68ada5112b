"""Scores edits against expected values, singly and in combination, and ranks suspects for fault localisation."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct, structs

from ...hdl.edits import Edit, compatible
from ...netlist.variants import Choice, Variants
from ...sim import Waves
from ...tools import in_parallel
from .oracle import Draft, Oracle

# For each bit-parallel round: its priority, the highest edit cost, and the bytes of source that it may compile.
ROUNDS = ((2.1, 3.2, 8_000), (3.2, 4.6, 16_000), (4.8, 6.5, 40_000), (7.5, 9.0, 100_000))
CROWDED = 8000
"""A round that lists more edits than this is the last, since the next would list ten times as many."""
MOST_EDITS = 3
ANOTHER_EDIT = 1.5
"""What each edit after the first costs, beyond its own cost."""
_PROBE = 2.3
_LANE_STEPS = 4_000_000
"""How many combinations of edits to try at once, times the steps of the tests."""


class Outcome(Struct, frozen=True):
    edits: tuple[Edit, ...]
    cost: float
    count: int
    """The same change in several places counts as one."""
    wrong: int
    """The steps of all tests, end to end, that are not as expected: a bit each."""
    gain: float = 0
    """About how many times the mismatches were halved."""


def affordable(edits: Sequence[Edit], most: int) -> list[Edit]:
    """The likeliest edits whose copies of the source come to at most so many bytes, which is what compiling costs.

    The very likeliest are always among them: they are also the probes that locate the fault.
    """

    def size(edit: Edit) -> int:
        start, end = edit.inner or ((edit.site.start, edit.site.end) if edit.site else (0, 0))
        return 10 + end - start

    ranked = sorted(edits, key=lambda edit: edit.cost + math.log2(1 + size(edit) / 100))
    totals = itertools.accumulate(map(size, ranked))
    return sorted(
        (edit for edit, total in zip(ranked, totals, strict=True) if total <= most or edit.cost <= _PROBE),
        key=lambda edit: edit.cost,
    )


def first_wrong_bit(seen: Waves) -> Waves:
    """The waves with one bit expected, the first to go wrong: its fault shows even while another fault remains."""
    step, port = next(seen.mismatches())
    pairs = list(zip(seen.expected[port][step], seen.outputs[port][step], strict=False))
    bit = max((index for index, (want, got) in enumerate(pairs) if want not in ("x", got)), default=0)
    column = ["x" * bit + value[bit] + "x" * (len(value) - bit - 1) for value in seen.expected[port]]
    actual = ["x" * bit + value[bit : bit + 1] + "x" * (len(value) - bit - 1) for value in seen.outputs[port]]
    return structs.replace(seen, expected={port: column}, outputs={port: actual})


def gain(before: int, after: int) -> float:
    """Fewer mismatches count, and so does a later first one."""
    if not before:
        return 0
    first, later = ((steps & -steps).bit_length() for steps in (before, after))
    delay = 1.5 if not after else min(1.5, 0.4 + math.log2(later / first) / 2) if later > first else 0
    return math.log2((before.bit_count() + 1) / (after.bit_count() + 1)) + delay - 0.5 * (0 < later < first)


class EditScorer:
    """Simulates edits of one draft, bit-parallel where it can, and counts their mismatches."""

    def __init__(self, oracle: Oracle, draft: Draft, edits: Sequence[Edit], focus: Waves) -> None:
        self.variants = Variants(draft.design, edits, oracle.seal)
        self._oracle, self._edits, self._focus = oracle, edits, focus
        self._room = MOST_EDITS - draft.edits
        self._tests = list(oracle.tests)
        self._ranked: list[tuple[Choice, Outcome]] = []
        self._active: list[int] = []

    def in_lanes(self, number: int) -> bool:
        return all(self.variants.in_lanes((number,), test.clocks) for test in self._tests)

    def _wrong(self, choices: Sequence[Choice], in_lanes: bool = True) -> list[int]:
        found, offset = [0] * len(choices), 0
        for test in self._tests:
            simulated = partial(self.variants.simulated, test, seconds=self._oracle.hang_seconds)
            masks = self.variants.mismatches(test, choices) if in_lanes else in_parallel(simulated, choices)
            found = [before | mask << offset for before, mask in zip(found, masks, strict=True)]
            offset += len(test)
        return found

    def _outcome(self, choice: Choice, count: int, wrong: int, gained: float) -> Outcome:
        edits = tuple(self._edits[number] for number in choice)
        costs = [edit.cost for edit in edits]
        cost = sum(costs) + ANOTHER_EDIT * (count - 1) if count == len(edits) else max(costs) + 0.6 * len(edits)
        # Of two likely edits, the one that leaves less text is the one that an engineer would write.
        growth = sum(len(new) - (end - start) for edit in edits for start, end, new in edit.changes)
        return Outcome(
            edits,
            cost + max(-0.5, min(0.5, growth / 5)) * (growth < 0 or edits[0].site is not None),
            count,
            wrong,
            gained,
        )

    def simulated(self, before: int) -> list[Outcome]:
        """Each edit alone, where they have no sites. `before` is what the draft has wrong."""
        choices = [(number,) for number in range(len(self._edits))]
        found = zip(choices, self._wrong(choices, in_lanes=False), strict=True)
        return [self._outcome(choice, 1, wrong, gain(before, wrong)) for choice, wrong in found]

    def _scored(self, choices: Sequence[Choice], count: int) -> list[Outcome]:
        before, *masks = self._wrong([(), *choices])
        gains = [gain(before, wrong) for wrong in masks]
        if 0 not in masks and sum(len(column[0]) for test in self._tests for column in test.expected.values()) > 1:
            narrow, *others = self.variants.mismatches(self._focus, [(), *choices])
            for index, wrong in enumerate(others if narrow else ()):
                gains[index] += min(3, gain(narrow, wrong)) / 2
        found = list(map(self._outcome, choices, itertools.repeat(count), masks, gains))
        self._ranked = list(zip(choices, found, strict=True))
        return found

    def alone(self) -> list[Outcome]:
        """Each edit that runs in lanes, and each change that can be made in several places, made in all."""
        numbers = [number for number in range(len(self._edits)) if self.in_lanes(number)]
        self._active = numbers
        return (
            self._scored([*((number,) for number in numbers), *dict.fromkeys(self._repeated(numbers))], 1)
            if numbers
            else []
        )

    def suspects(self, right: Waves) -> list[Edit]:
        """After `alone`: an edit of each site. First come those that change the first wrong bit when it is wrong.

        `right` expects only the outputs that are never wrong. The fault spares those, so an edit of it may too.
        """
        focus = self._focus
        wrong = sum(1 << step for step, _ in focus.mismatches())
        singles = [(choice, outcome) for choice, outcome in self._ranked if len(choice) == 1]
        changes = self.variants.mismatches(
            structs.replace(focus, expected=focus.outputs), [choice for choice, _ in singles]
        )
        harms = (
            self.variants.mismatches(right, [choice for choice, _ in singles]) if right.expected else [1] * len(singles)
        )
        scores: dict[object, tuple[float, Edit]] = {}
        for (_, outcome), changed, harm in zip(singles, changes, harms, strict=True):
            edit, first = outcome.edits[0], wrong & -wrong
            overlap = (changed & wrong).bit_count() / math.sqrt(max(1, changed.bit_count() * wrong.bit_count()))
            score = (
                overlap + 0.3 * bool(changed & first) + 0.3 * (changed & -changed == first) + max(0, outcome.gain) / 3
            )
            score += 0.6 * (changed & wrong != 0 and not harm)
            if edit.site and score > scores.get(key := (edit.path, edit.site.end), (0, edit))[0]:
                scores[key] = score, edit
        return [edit for _, edit in sorted(scores.values(), key=lambda pair: -pair[0])]

    def _repeated(self, numbers: Sequence[int]) -> Iterator[Choice]:
        files = self.variants.design.files
        groups: dict[tuple[bytes, bytes, bytes], list[int]] = defaultdict(list)
        for number in numbers:
            edit = self._edits[number]
            (start, end, new), data = edit.changes[0], files[edit.path]
            if len(edit.changes) == 1 and end > start:
                # Everywhere, or only after the same operator.
                for before in {b"", data[max(0, start - 8) : start].rstrip()[-2:]}:
                    groups[before, data[start:end], new].append(number)
        for (before, old, new), group in sorted(groups.items()):
            # Two names that were mixed up are each changed into the other.
            for choice in dict.fromkeys([tuple(group), (*group, *groups.get((before, new, old), ()))]):
                if len(choice) > 1 and self._fits(choice):
                    yield choice

    def _fits(self, choice: Choice) -> bool:
        return self.variants.selects(choice) and compatible(self._edits[number] for number in choice)

    def together(self, count: int) -> list[Outcome]:
        """One more edit on top of the most hopeful outcomes of the last call, which had `count` less one."""
        if count > self._room or not self._active:
            return []
        lanes = min(12_000, _LANE_STEPS // sum(map(len, self._tests)))
        hopeful = promising([outcome for _, outcome in self._ranked], max(4, lanes // 2 // len(self._active)))
        starts = [choice for choice, outcome in self._ranked if any(outcome is best for best in hopeful)]
        found = [(*start, number) for start in starts for number in self._active if number not in start]
        if count == 2:  # neither of two edits need help alone
            found += itertools.islice(
                ((a, b) for b in self._active for a in self._active[: self._active.index(b)]), lanes // 2
            )
        choices = [
            choice for choice in dict.fromkeys(tuple(sorted(numbers)) for numbers in found) if self._fits(choice)
        ]
        return self._scored(choices, count) if choices else []


def promising(outcomes: Sequence[Outcome], most: int) -> list[Outcome]:
    """Those that gain the most for their cost, no two that fail alike, and few on any one line."""
    found: dict[int, Outcome] = {}
    lines: dict[object, int] = defaultdict(int)
    improving = (outcome for outcome in outcomes if outcome.gain > 0 and outcome.wrong)
    for outcome in sorted(improving, key=lambda outcome: outcome.cost / 3 - outcome.gain):
        line = tuple((edit.path, edit.line) for edit in outcome.edits)
        if outcome.wrong not in found and lines[line] <= most // 3 and len(found) < most:
            found[outcome.wrong] = outcome
            lines[line] += 1
    return list(found.values())
