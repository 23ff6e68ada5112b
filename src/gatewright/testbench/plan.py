"""A testbench's stimulus: named scenarios, played one after another from a single power-up."""

import bisect
import itertools
from collections.abc import Sequence

from msgspec import Struct, structs

from ..hdl import Interface
from ..sim import Column, Waves

Parameters = tuple[tuple[str, str], ...]

CYCLE = 2
"""Steps in a clock cycle: the clock is low in the first and high in the second."""
_FEWEST_CYCLES = 12


class Scenario(Struct, frozen=True):
    name: str
    inputs: dict[str, Column]
    """A column for every input, clocks included."""
    steps: int
    watched: frozenset[int] | None = None
    """The only steps that are checked, in one so long that a table of them all would be unreadable."""

    def cut(self, steps: int) -> "Scenario":
        steps = min(steps, self.steps)
        return structs.replace(self, inputs={name: column[:steps] for name, column in self.inputs.items()}, steps=steps)


class StimulusPlan(Struct, frozen=True):
    interface: Interface
    scenarios: tuple[Scenario, ...] = ()
    parameters: Parameters = ()
    """Those that the design is instantiated with."""

    def __len__(self) -> int:
        return sum(scenario.steps for scenario in self.scenarios)

    def plus(self, scenarios: Sequence[Scenario]) -> "StimulusPlan":
        return structs.replace(self, scenarios=(*self.scenarios, *scenarios))

    def thinned(self, share: float) -> "StimulusPlan":
        """With only the first share of the cycles of each scenario, and all of a short one."""
        cut = (
            scenario.cut(CYCLE * max(_FEWEST_CYCLES, int(share * scenario.steps) // CYCLE + 1))
            for scenario in self.scenarios
        )
        return structs.replace(self, scenarios=tuple(cut))

    @property
    def starts(self) -> list[int]:
        """The first step of each scenario."""
        return [0, *itertools.accumulate(scenario.steps for scenario in self.scenarios)][:-1]

    def place(self, step: int) -> tuple[int, int]:
        """The number of the scenario that a step is in, and the step's number within it."""
        starts = self.starts
        index = bisect.bisect_right(starts, step) - 1
        return index, step - starts[index]

    @property
    def waves(self) -> Waves:
        """With nothing expected yet."""
        interface = self.interface
        inputs = {
            port.name: [value for scenario in self.scenarios for value in scenario.inputs[port.name]]
            for port in interface.inputs
        }
        unchecked = {port.name: ["x" * port.width] * len(self) for port in interface.outputs}
        return Waves(inputs, tuple(clock.name for clock in interface.clocks), unchecked)

    def restricted(self, waves: Waves) -> Waves:
        """These waves, with nothing expected in the steps that their scenario does not watch."""
        expected = {name: list(column) for name, column in waves.expected.items()}
        for start, scenario in zip(self.starts, self.scenarios, strict=True):
            for column in expected.values() if scenario.watched is not None else ():
                kept = {step: column[start + step] for step in scenario.watched or ()}
                blank = "x" * len(column[0])
                column[start : start + scenario.steps] = [kept.get(step, blank) for step in range(scenario.steps)]
        return structs.replace(waves, expected=expected)


def scenario(name: str, waves: Waves) -> Scenario:
    return Scenario(name, dict(waves.inputs), len(waves))


def checked_samples(waves: Waves) -> int:
    """How many values of outputs are compared."""
    return sum(len(column) - column.count("x" * len(column[0])) for column in waves.expected.values() if column)
