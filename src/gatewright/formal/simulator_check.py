"""The simulator's last word: it replays each counter-example, and tries each proof on random inputs."""

from collections.abc import Sequence

from msgspec import structs

from ..hdl import Design, errors
from ..hdl.modelling.arrays import largest_array
from ..netlist.circuit import Circuit, Unmodelled
from ..netlist.logic import TRUE
from ..netlist.simulation import simulate
from ..sim import Failure, Simulator, Waves, replay, simulator_for
from ..sim.races import is_stimulus_race
from ..tools import in_parallel
from .engine import Method
from .simulation import random_inputs, revisiting
from .transition_system import TransitionSystem
from .verdicts import Comparison, Equivalence

LARGE_MEMORY_BITS = 4096
_REPLAY_SECONDS = 10


def suits_icarus(design: Design) -> bool:
    return simulator_for(Design((), design.top), design) is Simulator.ICARUS


def difference_in(seen: Waves, method: Method) -> Comparison | None:
    first = next(seen.mismatches(), None)
    return first and Comparison(Equivalence.DIFFERENT, method, seen.window(0, first[0] + 1), first[0] + 1)


def is_only_unknown(seen: Waves) -> bool:
    """Whether the candidate is X wherever it is wrong."""
    words = (("".join(column), "".join(seen.outputs[name])) for name, column in seen.expected.items())
    return all("x" in bits or bits[0] == bits[1] for pair in words for bits in zip(*pair, strict=True))


def _excused(wanted: str, actual: str) -> str:
    return "".join("x" if given == "x" else digit for digit, given in zip(wanted, actual, strict=True))


class SimulatorCheck:
    def __init__(
        self, designs: Sequence[Design], circuits: Sequence[Circuit | Unmodelled] | None, excuses_unknowns: bool = False
    ) -> None:
        """With `excuses_unknowns`, an X from the candidate is no difference."""
        self._designs, self._excuses_unknowns = designs, excuses_unknowns
        self._circuits = circuits or [Unmodelled.because("It was compared in parts.")] * len(designs)
        self.saw_a_value = False
        """Whether the reference has given anything but X."""

    def run(self, waves: Waves, method: Method) -> Waves | Comparison:
        """Both in the simulator: the reference's outputs as `expected`, and the candidate's as `outputs`.

        If either cannot be simulated, the verdict is unknown.
        """
        sides = list(zip(self._designs, self._circuits, strict=True))
        wanted, actual = in_parallel(lambda side: observe(*side, waves), sides, jobs=2)
        if isinstance(wanted, Failure):
            reason = "The reference cannot be simulated" + (" in the time allowed." if wanted.timed_out else ".")
            return Comparison(Equivalence.UNKNOWN, method, reason=reason, detail=wanted.message)
        self.saw_a_value |= any(value.strip("x") for column in wanted.outputs.values() for value in column)
        if isinstance(actual, Failure):
            return Comparison(Equivalence.UNKNOWN, method, reason=actual.message[:1200])
        expected = wanted.outputs
        if self._excuses_unknowns:
            expected = {name: list(map(_excused, column, actual.outputs[name])) for name, column in expected.items()}
        return structs.replace(actual, expected=expected)

    def _run_or_none(self, waves: Waves) -> Waves | None:
        seen = self.run(waves, Method.SIMULATOR)
        return seen if isinstance(seen, Waves) else None

    def sample(self, system: TransitionSystem, allowed: int, steps: int, otherwise: Comparison) -> Comparison:
        """Random inputs in the simulator, which sees what no netlist does. A proof stands only if the two agree."""
        inputs = random_inputs(system, allowed, steps)
        if allowed == TRUE and max(map(largest_array, self._designs)) >= LARGE_MEMORY_BITS:
            inputs += revisiting(system, random_inputs(system, allowed, 4 * steps))
        waves = system.waves(inputs)
        if not len(waves):
            return otherwise
        seen = self.run(waves, otherwise.method)
        if isinstance(seen, Comparison):
            return seen
        if found := difference_in(seen, Method.SIMULATOR):
            if not is_stimulus_race(seen, found.depth - 1, self._run_or_none):
                return found
            reason = "The designs differ only if inputs change at the same instant, as a latch's enable and its data."
            return Comparison(Equivalence.UNKNOWN, Method.SIMULATOR, reason=f"{reason} That is a race.")
        reference = self._circuits[0]
        is_proved = otherwise.verdict == Equivalence.EQUIVALENT
        if is_proved and isinstance(reference, Circuit) and (odd := next(simulate(reference, seen).mismatches(), None)):
            reason = f"The reference's netlist and its simulation disagree on `{odd[1]}`. Look for a race."
            return Comparison(Equivalence.UNKNOWN, otherwise.method, reason=reason)
        return otherwise


def observe(design: Design, circuit: Circuit | Unmodelled, waves: Waves) -> Waves | Failure:
    """A design's outputs in Icarus. If it refuses legal source, the netlist supplies the X that Verilator lacks."""
    seen = replay(design, waves, Simulator.ICARUS, _REPLAY_SECONDS)
    if isinstance(seen, Waves) or errors(design) or suits_icarus(design):
        return seen
    if isinstance(circuit, Circuit):
        return simulate(circuit, waves)
    return replay(design, waves, Simulator.VERILATOR, _REPLAY_SECONDS)
