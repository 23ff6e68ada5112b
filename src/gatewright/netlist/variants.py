"""Simulating many edited variants of a design: bit-parallel where that is exact, and otherwise in a simulator."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ..hdl import Design, Diagnostic, Refusal, errors, escaped
from ..hdl.edits import Edit, apply
from ..hdl.edits.edit import Form
from ..hdl.edits.selectors import FREE, SELECT, Guard, Guarded, Sealer, guard_of, merged, with_inputs
from ..sim import Failure, Simulator, Waves, replay
from ..tools import in_parallel
from .circuit import Circuit, Unmodelled, netlist
from .cone_of_influence import first_departures
from .simulation import Setting, mismatches

Choice = tuple[int, ...]
"""The numbers of the edits that make a variant. With none it is the original."""
_Result = TypeVar("_Result")

_MOST_ARMS = 300  # a longer chain of choices is more than parsers will nest
_ATTEMPTS = 6
_NEARBY_LINES = 15


class Variants:
    """A design and edits of it. `sealer` is None only if the edits were listed on a design that is already sealed.

    An edit's text may name the first `free` bits of `FREE`, which are 0 unless they are set through `circuit`.
    `alone` gives the wrong steps of a variant that is not in lanes, in place of a run of the simulator.
    """

    def __init__(
        self,
        design: Design,
        edits: Sequence[Edit],
        sealer: Sealer | None,
        free: int = 0,
        alone: Callable[[Design, Waves], int] | None = None,
    ) -> None:
        self.design, self.edits, self.sealer, self._alone = design, edits, sealer, alone
        self._widths = {SELECT: max(len(edits), 1)} | ({FREE: free} if free else {})
        self._circuits: dict[tuple[str, ...], Circuit | Unmodelled] = {}
        self._guards: dict[int, Guard] = {}
        self._crowded: set[int] = set()
        files, arms = design.files, Counter[Guard]()
        for number, edit in enumerate(edits):
            if guard := guard_of(edit, files):
                self._guards[number] = guard
                arms[guard] += 1
                if arms[guard] > _MOST_ARMS:
                    self._crowded.add(number)

    def variant(self, choice: Choice) -> Design | Refusal:
        """One variant by itself, sealed."""
        design = apply(self.design, [self.edits[number] for number in choice])
        return self.sealer(design) if self.sealer else design

    def circuit(self, clocks: tuple[str, ...]) -> Circuit | Unmodelled:
        """The circuit of all variants, with `SELECT` and `FREE` as constant inputs."""
        if clocks not in self._circuits:
            self._circuits[clocks] = self._compile(clocks)
        return self._circuits[clocks]

    def in_lanes(self, choice: Choice, clocks: tuple[str, ...]) -> bool:
        """Whether a variant needs no run of a simulator."""
        # Compiling the circuit can take an edit's guard away, so the guards are tested again after it.
        return self._has_guards(choice) and isinstance(self.circuit(clocks), Circuit) and self._has_guards(choice)

    def selects(self, choice: Choice) -> bool:
        """Whether setting the edits' bits of `SELECT` gives this variant."""
        if not self._has_guards(choice) or not self._crowded.isdisjoint(choice):
            return False
        return not any(self._guards[a].overlaps(self._guards[b]) for a, b in itertools.combinations(choice, 2))

    def first_mismatches(self, waves: Waves, choices: Sequence[Choice] | None = None) -> list[int | None]:
        """For each variant, the first step that is not as `waves` expects. It is 0 for one that does not run."""
        return self._run(
            waves,
            choices,
            first_departures,
            lambda wrong: (wrong & -wrong).bit_length() - 1 if wrong else None,
        )

    def mismatches(self, waves: Waves, choices: Sequence[Choice] | None = None) -> list[int]:
        """For each variant, the steps that are not as `waves` expects: a bit each."""
        return self._run(waves, choices, _by_lane, lambda wrong: wrong)

    def simulated(self, waves: Waves, choice: Choice, simulator: Simulator | None = None, seconds: float = 10) -> int:
        """The steps in which a real simulator finds a variant wrong. All of them if it does not run."""
        if self._alone:
            return self._alone(apply(self.design, [self.edits[number] for number in choice]), waves)
        design = self.variant(choice)
        seen = replay(design, waves, simulator, seconds) if isinstance(design, Design) else None
        if seen is None or isinstance(seen, Failure):
            return (1 << len(waves)) - 1
        return seen.wrong_steps()

    def _has_guards(self, choice: Choice) -> bool:
        return all(number in self._guards for number in choice)

    def _run(
        self,
        waves: Waves,
        choices: Sequence[Choice] | None,
        in_lanes: Callable[[Circuit, Waves, Sequence[Setting]], list[_Result]],
        from_steps: Callable[[int], _Result],
    ) -> list[_Result]:
        choices = [(number,) for number in range(len(self.edits))] if choices is None else choices
        direct, indirect, slow = list[Choice](), list[Choice](), list[Choice]()
        for choice in dict.fromkeys(choices):
            if not self.in_lanes(choice, waves.clocks):
                slow.append(choice)
            elif self.selects(choice):
                direct.append(choice)
            else:
                indirect.append(choice)
        found = dict(
            zip(slow, in_parallel(lambda variant: from_steps(self.simulated(waves, variant)), slow), strict=True)
        )
        if direct and isinstance(circuit := self.circuit(waves.clocks), Circuit):
            settings = [{SELECT: sum(1 << number for number in choice)} for choice in direct]
            if fits(circuit, waves):
                found.update(zip(direct, in_lanes(circuit, waves, settings), strict=True))
            else:
                found |= dict.fromkeys(direct, from_steps((1 << len(waves)) - 1))
        if indirect:
            numbers: dict[Edit, int] = {}
            renamed = [
                tuple(
                    numbers.setdefault(edit, len(numbers)) for edit in merged(self.edits[number] for number in choice)
                )
                for choice in indirect
            ]
            again = Variants(self.design, list(numbers), self.sealer, self._widths.get(FREE, 0), self._alone)
            found.update(zip(indirect, again._run(waves, renamed, in_lanes, from_steps), strict=True))
        return [found[choice] for choice in choices]

    def _compile(self, clocks: tuple[str, ...]) -> Circuit | Unmodelled:
        """An edit that spoils the circuit for all is left to the simulator."""
        for _ in range(_ATTEMPTS):
            edits = {number: self.edits[number] for number in self._guards if number not in self._crowded}
            guarded = Guarded(self.design, edits, self.sealer)
            sealed = guarded.sealed(f"{escaped(self.design.top)}.")
            if isinstance(sealed, Refusal):
                result: Circuit | Unmodelled = Unmodelled(sealed.reasons[0])
            else:
                result = netlist(with_inputs(sealed, self._widths), clocks, tuple(self._widths))
            if isinstance(result, Circuit) or not (
                breaking := self._breaking_edits(guarded, result.diagnostic, clocks)
            ):
                break
            self._forget(breaking)
        return result

    def _breaking_edits(self, guarded: Guarded, cause: Diagnostic, clocks: tuple[str, ...]) -> set[int]:
        original = self.variant(())
        if isinstance(original, Refusal) or isinstance(netlist(original, clocks), Unmodelled):
            return set()
        faults = [fault for fault in errors(guarded.design) if not re.search(r"_(select|free)'", fault.message)]
        if found := {number for fault in faults for number in guarded.at(fault.path, fault.offset)}:
            return found
        placed = [fault for fault in (*faults, cause) if fault.path]
        if found := {number for fault in placed for number in guarded.on_line(fault.path, fault.line)}:
            return found
        # A variable that is no longer always assigned is reported where it, or its function, is declared.
        later = [
            (self.edits[number].line, number)
            for number, guard in self._guards.items()
            if guard.form == Form.STATEMENT and guard.path == cause.path and self.edits[number].line >= cause.line
        ]
        return {number for line, number in later if line <= min(later)[0] + _NEARBY_LINES}

    def _forget(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            del self._guards[number]


def fits(circuit: Circuit, waves: Waves) -> bool:
    """False if an earlier edit has changed the width of an input."""
    columns = waves.inputs
    return all(len(columns[name][0]) == len(word) for name, word in circuit.inputs.items() if columns.get(name))


def _by_lane(circuit: Circuit, waves: Waves, settings: Sequence[Setting]) -> list[int]:
    rows = "".join([f"{lanes:0{len(settings)}b}" for lanes in reversed(mismatches(circuit, waves, settings))])
    return [int(rows[lane :: len(settings)] or "0", 2) for lane in reversed(range(len(settings)))]
