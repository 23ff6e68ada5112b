"""The two sources of mutants: small edits that are generated from a design, and buggy designs that a user gives."""

import abc
import random
import time
from collections.abc import Collection, Mapping, Sequence

from .. import hdl
from ..formal import Comparison, Equivalence, compare
from ..formal.equivalence import observe
from ..formal.variant_equivalence import survivors
from ..hdl import Design
from ..hdl.edits import Edit, mutants
from ..hdl.plain_ports import interface_parameters
from ..hdl.versions import as_instantiated
from ..netlist import netlist
from ..netlist.variants import Variants
from ..sim import Simulator, Waves, replay, simulator_for
from ..testing import Finding, Test
from ..testing.findings import unbuilt
from ..tools import InputError
from .results import Fate, Mutant


def mutations(design: Design, paths: Collection[str] | None = None) -> list[Edit]:
    """A sealed design's mutations in a fixed shuffled order, so that the first few are a fair sample."""
    edits = mutants(design, paths)
    random.Random(0).shuffle(edits)
    return edits


def sealed_for(test: Test, golden: Design) -> Design:
    """The golden design, sealed, with the top and the parameters that the test uses."""
    design = test.seal(golden)
    if not isinstance(design, Design):
        raise InputError(f"The golden design cannot be used.\n{design}")
    return as_instantiated(design, test.bench)


class Mutants(abc.ABC):
    """Faulty versions of one design, each known by its number."""

    @property
    @abc.abstractmethod
    def numbers(self) -> list[int]:
        """In the order in which to report them."""

    @abc.abstractmethod
    def run(self, test: Test, numbers: Sequence[int], deadline: float) -> dict[int, Finding]:
        """The test's findings. Mutants that there was no time for are left out."""

    @abc.abstractmethod
    def compare(self, numbers: Sequence[int], seconds: float) -> dict[int, Comparison]:
        """Formal equivalence with the original, in about `seconds` for all. Those that do not compile are left out."""

    @abc.abstractmethod
    def confirm(self, number: int, counterexample: Waves, deadline: float) -> Waves | None:
        """A counter-example as a simulator shows it. None if it shows no difference, or there is no time."""

    @abc.abstractmethod
    def describe(self, number: int, fate: Fate, exposure: Waves | None) -> Mutant: ...


class GeneratedMutants(Mutants):
    """Edits of a sealed design. They are compiled once, behind selectors, and are run and proved together."""

    def __init__(self, design: Design, edits: Sequence[Edit]) -> None:
        self.design, self.edits = design, edits
        self.variants = Variants(design, edits, sealer=None)

    @property
    def numbers(self) -> list[int]:
        return sorted(range(len(self.edits)), key=lambda number: (self.edits[number].path, self.edits[number].changes))

    def run(self, test: Test, numbers: Sequence[int], deadline: float) -> dict[int, Finding]:
        return test.run_variants(self.variants, numbers, deadline)

    def compare(self, numbers: Sequence[int], seconds: float) -> dict[int, Comparison]:
        found = dict(zip(numbers, survivors(self.variants, numbers, seconds=seconds), strict=True))
        if interface_parameters(self.design) != []:  # a proof takes their defaults, and the test may set others
            proved = (number for number in found if found[number].verdict == Equivalence.EQUIVALENT)
            found |= dict.fromkeys(proved, Comparison(Equivalence.UNKNOWN))
        return found

    def confirm(self, number: int, counterexample: Waves, deadline: float) -> Waves | None:
        if time.monotonic() >= deadline:
            return None
        variant = self.variants.variant((number,))
        if not isinstance(variant, Design):
            return None
        seen = replay(variant, counterexample, Simulator.ICARUS, seconds=10)
        if not isinstance(seen, Waves) and simulator_for(Design((), variant.top), variant) != Simulator.ICARUS:
            seen = observe(variant, netlist(variant, counterexample.clocks), counterexample)
        if not isinstance(seen, Waves):
            return None
        first = next(seen.mismatches(), None)
        return seen.window(0, first[0] + 1) if first else None

    def describe(self, number: int, fate: Fate, exposure: Waves | None) -> Mutant:
        edit = self.edits[number]
        return Mutant(fate, edit.path, edit.line, *edit.diff(self.design), exposure)


class GivenMutants(Mutants):
    """Whole designs, by name. Unless they are `sealed`, each test seals them and the original for itself.

    Each is compared with the original only once, however many tests are scored.
    """

    def __init__(self, design: Design, designs: Mapping[str, Design], sealed: bool = False) -> None:
        self.design, self.names = design, list(designs)
        self._designs, self._sealed = list(designs.values()), sealed
        self._compared: dict[Design, Comparison] = {}

    @property
    def numbers(self) -> list[int]:
        return list(range(len(self.names)))

    def run(self, test: Test, numbers: Sequence[int], deadline: float) -> dict[int, Finding]:
        findings, designs = {}, {}
        for number in numbers:
            design = self._designs[number] if self._sealed else test.seal(self._designs[number])
            if isinstance(design, Design):
                designs[number] = design
            else:
                findings[number] = unbuilt(str(design))
        original = self.design if self._sealed else sealed_for(test, self.design)
        return findings | dict(zip(designs, test.run_many(list(designs.values()), original), strict=True))

    def compare(self, numbers: Sequence[int], seconds: float) -> dict[int, Comparison]:
        deadline, original = time.monotonic() + seconds, hdl.seal(self.design)
        designs = {number: self._designs[number] for number in numbers}
        new = [design for design in dict.fromkeys(designs.values()) if design not in self._compared]
        for place, design in enumerate(new):
            # Most comparisons end at once, so each may take more than its even share of the time.
            limit = max(1, (deadline - time.monotonic()) / (len(new) - place) ** 0.5)
            sealed = hdl.seal(design)
            if isinstance(original, Design) and isinstance(sealed, Design) and not hdl.errors(sealed):
                self._compared[design] = compare(original, sealed, seconds=limit)
        return {number: self._compared[design] for number, design in designs.items() if design in self._compared}

    def confirm(self, number: int, counterexample: Waves, deadline: float) -> Waves | None:
        return counterexample  # `compare` has replayed it already

    def describe(self, number: int, fate: Fate, exposure: Waves | None) -> Mutant:
        return Mutant(fate, self.names[number], exposure=exposure)
