"""Simulates edits against expected values, singly and in combination."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from msgspec import structs

from ...hdl.edits import Edit, compatible
from ...netlist.variants import Choice, Variants
from ...sim import Waves
from ...tools import in_parallel
from .localise import Probe
from .oracle import Draft, Oracle
from .rank import Outcome, cost_of, gain, promising
from .weights import MOST_EDITS

_LANE_STEPS = 4_000_000
"""How many combinations of edits to try at once, times the steps of the tests."""


class EditScorer:
    """Simulates edits of one draft, bit-parallel where it can, and counts their mismatches."""

    def __init__(self, oracle: Oracle, draft: Draft, edits: Sequence[Edit], focus: Waves) -> None:
        self.variants = Variants(draft.design, edits, oracle.seal, alone=oracle.wrong_steps)
        self._oracle, self._edits, self._focus = oracle, edits, focus
        self._room = MOST_EDITS - draft.edits
        self._tests = list(oracle.tests)
        self._ranked: list[tuple[Choice, Outcome]] = []
        self._active: list[int] = []

    def in_lanes(self, number: int) -> bool:
        return self._is_built and all(self.variants.in_lanes((number,), test.clocks) for test in self._tests)

    @cached_property
    def _is_built(self) -> bool:
        return all(self._oracle.builds_in_time(self.variants, test.clocks) for test in self._tests)

    def _wrong(self, choices: Sequence[Choice], in_lanes: bool = True) -> list[int]:
        found, offset = [0] * len(choices), 0
        for test in self._tests:
            simulated = partial(self.variants.simulated, test)
            masks = self.variants.mismatches(test, choices) if in_lanes else in_parallel(simulated, choices)
            found = [before | mask << offset for before, mask in zip(found, masks, strict=True)]
            offset += len(test)
        return found

    def _outcome(self, choice: Choice, count: int, wrong: int, gained: float) -> Outcome:
        edits = tuple(self._edits[number] for number in choice)
        return Outcome(edits, cost_of(edits, count), count, wrong, gained)

    def simulated(self, before: int, as_twins: bool = False) -> list[Outcome]:
        """Each edit alone, or all as one, where they have no sites. `before` is what the draft has wrong."""
        numbers = range(len(self._edits))
        choices: list[Choice] = [tuple(numbers)] if as_twins else [(number,) for number in numbers]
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

    def probes(self, right: Waves) -> list[Probe]:
        """After `alone`: what each edit changes. `right` expects only the outputs that are never wrong."""
        singles = {choice: outcome for choice, outcome in self._ranked if len(choice) == 1}
        changes = self.variants.mismatches(structs.replace(self._focus, expected=self._focus.outputs), list(singles))
        harms = self.variants.mismatches(right, list(singles)) if right.expected else [1] * len(singles)
        return list(map(Probe, singles.values(), changes, harms))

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
