"""Random simulation of a miter of many variants, with a few bit-parallel lanes for each variant."""

from collections.abc import Mapping, Sequence

from ..netlist.kernel import LANES
from ..netlist.lanes import Machine
from ..netlist.stimulus import random_stimulus
from .transition_system import Witness
from .variant_miter import Miter

_MOST_LANES = 8 * LANES
_MOST_GATE_STEPS = 100_000_000
_MOST_INPUT_BITS = 100_000
"""In a lane, over all its steps. Making them costs more than simulating them."""
_Columns = Mapping[int, Sequence[int]]


class VariantSimulation:
    """Finds inputs on which variants differ from the original. Each variant is known by its bit of the selector."""

    def __init__(self, miter: Miter, lanes: int) -> None:
        """`lanes` for each variant, or fewer if there are very many."""
        self.witnesses: dict[int, Witness] = {}
        self.diverging: set[int] = set()
        """Those whose registers differed from the original's at times."""
        self._system, count = miter.system, miter.width
        self._selectors = [self._system.logic.variable() for _ in range(count)]
        self._watch = miter.beside(self._selectors)
        self._is_stateless = self._system.is_stateless(self._watch[0])
        self._lanes_each = max(1, min(max(lanes, LANES // count), _MOST_LANES // count))
        self._own = [((1 << self._lanes_each) - 1) << bit * self._lanes_each for bit in range(count)]

    def run(self, steps: int, seed: int) -> None:
        system, lanes = self._system, self._lanes_each * len(self._own)
        steps = (
            8
            if self._is_stateless
            else min(
                steps,
                12 + _MOST_INPUT_BITS // (len(system.variables) + 1),
                1200 + _MOST_GATE_STEPS // len(system.logic.gates),
            )
        )
        stimulus = random_stimulus(system.interface, steps, lanes, seed)
        clocks = {system.free[name][0]: levels for name, levels in stimulus.clocks.items()}
        varied = {system.released[name]: column for name, column in stimulus.released.items()}
        for name, bits in stimulus.inputs.items():
            varied.update(zip(system.free[name], bits, strict=True))
        inputs = {"shared": [*clocks], "varied": [*varied], "fixed": self._selectors, "clocks": [*clocks]}
        machine = Machine(system.logic, system.registers, self._watch, **inputs)
        lucky = self._tried(machine, steps, clocks, varied)[-min(self._lanes_each, 8) :]
        if lucky and len(self.witnesses) < len(self._own):
            # The inputs that took longest to expose a variant went deepest, so every other variant is given them too.
            every = sum(1 << bit * self._lanes_each for bit in range(len(self._own)))
            again = {
                variable: [
                    every * sum([(value >> lane & 1) << place for place, lane in enumerate(lucky)]) for value in column
                ]
                for variable, column in varied.items()
            }
            self._tried(machine, steps, clocks, again)

    def _tried(self, machine: Machine, steps: int, clocks: Mapping[int, bytes], varied: _Columns) -> list[int]:
        """The lanes that exposed a variant for the first time, earliest first."""
        lanes = self._lanes_each * len(self._own)
        wrong, apart = machine.run(lanes, steps, list(clocks.values()), list(varied.values()), self._own)
        decided, diverging, lucky = sum(self._own[bit] for bit in self.witnesses), 0, []
        for last, (failing, differing) in enumerate(zip(wrong, apart, strict=True)):
            diverging |= differing
            while mask := (fresh := failing & ~decided) & -fresh:
                lucky.append(mask.bit_length() - 1)
                decided |= self._own[bit := lucky[-1] // self._lanes_each]
                self.witnesses[bit] = [
                    {variable for variable, column in varied.items() if column[step] & mask}
                    | {variable for variable, levels in clocks.items() if levels[step]}
                    for step in range(last if self._is_stateless else 0, last + 1)
                ]
        self.diverging.update(bit for bit, own in enumerate(self._own) if diverging & own)
        return lucky
