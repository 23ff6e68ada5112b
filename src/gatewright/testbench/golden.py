"""Expected outputs from a golden design. Bits that depend on its power-up state are left unchecked."""

import functools
import itertools
import random
from collections.abc import Mapping

from msgspec import structs

from ..hdl import RESERVED, Design, Interface, interface
from ..netlist import Circuit, members, mismatches, netlist, simulate
from ..netlist.circuit import Unmodelled
from ..netlist.logic import TRUE, Copy
from ..netlist.words import binary
from ..sim import Column, Failure, Waves, replay
from ..tools import InputError, OutOfTimeError, seconds_left, time_limit
from .plan import CYCLE, StimulusPlan

POWER = f"{RESERVED}power"
_POWER_UPS = 64
_EXACT_TURNS = 2


class GoldenModel:
    """A sealed design, in its netlist where there is one, and otherwise in the simulator."""

    def __init__(self, design: Design, clocks: tuple[str, ...] | None = None, modelled: bool = True) -> None:
        self.design = design
        try:
            with time_limit(seconds_left() / 2):
                found = netlist(design, clocks) if modelled else None
        except OutOfTimeError:
            found = Unmodelled.because("Building it would have taken over half of the time.")
        self.circuit = found if isinstance(found, Circuit) else None
        self.unmodelled = "" if found is None or isinstance(found, Circuit) else found.reason
        """Why it has no netlist."""
        ports = self.circuit.interface if self.circuit else interface(design)
        assert ports, "the design was elaborated before"
        self.interface: Interface = ports

    def expectation(self, plan: StimulusPlan) -> Waves:
        """The waves with this design's outputs expected, wherever every way of powering up gives the same."""
        waves = plan.waves
        seen = simulate(self.circuit, waves) if self.circuit else replay(self.design, waves)
        if isinstance(seen, Failure):
            raise InputError(f"`{self.design.top}` cannot be simulated. {seen.message}")
        expectation = after_reset(structs.replace(waves, expected=seen.outputs), plan.interface)
        return _for_any_power_up(self.powered, expectation) if self.powered else expectation

    @functools.cached_property
    def powered(self) -> Circuit | None:
        """The circuit with a constant input that gives each register with no initial value its first."""
        if not self.circuit or not self.circuit.unset:
            return None
        circuit, logic = self.circuit, self.circuit.logic
        started, chosen = logic.variable(), [logic.variable() for _ in circuit.unset]
        rails = {
            rail: variable ^ low
            for pair, variable in zip(circuit.unset, chosen, strict=True)
            for low, rail in enumerate(pair)
        }
        copy = Copy(logic, {rail: logic.mux(started, rail, first) for rail, first in rails.items()})
        return structs.replace(
            circuit,
            inputs={**circuit.inputs, POWER: [binary(variable) for variable in chosen]},
            outputs={name: [(copy(a), copy(b), copy(c)) for a, b, c in word] for name, word in circuit.outputs.items()},
            registers={register: copy(new) for register, new in circuit.registers.items()} | {started: TRUE},
            unsettled=copy(circuit.unsettled),
        )


def _for_any_power_up(circuit: Circuit, waves: Waves) -> Waves:
    """A simulator takes `if (x)` as false, so a value can look known that in silicon, or in Verilator, is not."""
    draw, width = random.Random(0), len(circuit.inputs[POWER])
    states = [0, (1 << width) - 1, *(draw.getrandbits(width) for _ in range(_POWER_UPS - 2))]
    settings = [{POWER: state} for state in states]
    for turn in itertools.count():
        wrong = mismatches(circuit, waves, settings)
        if not any(wrong) or turn == _EXACT_TURNS:
            break
        seen = simulate(circuit, waves, settings[next(members(next(filter(None, wrong))))])
        waves = structs.replace(waves, expected=common(waves.expected, seen.outputs))
    expected = {
        name: ["x" * len(value) if lanes else value for value, lanes in zip(column, wrong, strict=True)]
        for name, column in waves.expected.items()
    }
    return structs.replace(waves, expected=expected)


def after_reset(waves: Waves, interface: Interface) -> Waves:
    """Nothing is expected until the first reset has met an edge of each kind."""
    steps = min(CYCLE, len(waves)) if interface.resets and interface.clocks else 0
    expected = {name: ["x" * len(column[0])] * steps + list(column[steps:]) for name, column in waves.expected.items()}
    return structs.replace(waves, expected=expected)


def common(first: Mapping[str, Column], second: Mapping[str, Column]) -> dict[str, Column]:
    """The bits on which both agree, and `x` for the others."""

    def shared(a: str, b: str) -> str:
        return a if a == b else "".join([bit if bit == other else "x" for bit, other in zip(a, b, strict=True)])

    return {
        name: column if column == second[name] else list(map(shared, column, second[name]))
        for name, column in first.items()
    }
