"""Test generation for stuck-at faults on ports, which source mutants miss where logic is written for whole words."""

import time
from collections.abc import Iterator

from msgspec import structs

from ..formal.portfolio import search
from ..formal.transition_system import TransitionSystem
from ..hdl import RESERVED, Direction, Port
from ..netlist import Circuit, first_mismatches, simulate
from ..netlist.logic import FALSE, TRUE, Copy, Logic
from ..netlist.words import Bit, Word, Words, binary
from ..sim import Waves
from .plan import Scenario, scenario

_CHOICE = f"{RESERVED}stuck"


class StuckAtFaults:
    """A circuit with a constant input that chooses one fault, and the faults that nothing has shown yet."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, logic, interface = circuit, circuit.logic, circuit.interface
        ports = [
            port for port in interface.ports if port.direction != Direction.INOUT and port.name not in circuit.clocks
        ]
        rails = (rail for word in circuit.outputs.values() for bit in word for rail in bit)
        read = set(logic.cone(rails, circuit.registers))

        def matters(name: str, index: int, level: int) -> bool:
            """Not for an output that is tied to that level, or an input that nothing reads."""
            if name in circuit.outputs:
                return circuit.outputs[name][index] != binary(level)
            return any(rail >> 1 in read for rail in circuit.inputs[name][index])

        every = ((port.name, bit, level) for port in ports for bit in range(port.width) for level in (0, 1))
        self._faults = [fault for fault in every if matters(*fault)]
        self._alive = list(range(len(self._faults)))
        choice, words = [logic.variable() for _ in range(len(self._faults).bit_length())], Words(logic)
        chosen = {fault: _equals(logic, choice, number) for number, fault in enumerate(self._faults)}

        def stuck(name: str, word: Word) -> Iterator[Bit]:
            for index, bit in enumerate(word):
                for level in (0, 1):
                    bit = words.pick(chosen.get((name, index, level), FALSE), binary(level), bit)
                yield bit

        pairs = (pair for name, word in circuit.inputs.items() for pair in zip(word, stuck(name, word), strict=True))
        copy = Copy(logic, {old: new for bits in pairs for old, new in zip(*bits, strict=True) if old > TRUE})
        outputs = {name: [(copy(a), copy(b), copy(c)) for a, b, c in word] for name, word in circuit.outputs.items()}
        self._faulty = structs.replace(
            circuit,
            inputs={**circuit.inputs, _CHOICE: [binary(variable) for variable in choice]},
            outputs={name: list(stuck(name, word)) for name, word in outputs.items()},
            registers={register: copy(new) for register, new in circuit.registers.items()},
            unsettled=copy(circuit.unsettled),
        )

    @property
    def alive(self) -> list[str]:
        return ["{}[{}] stuck at {}".format(*self._faults[number]) for number in self._alive]

    def scenarios(self, waves: Waves, seconds: float) -> Iterator[Scenario]:
        """The prover's inputs for the faults that these waves miss. Those that none can show are dropped."""
        deadline, interface = time.monotonic() + seconds, self._circuit.interface
        self._drop(waves)
        if not self._alive:
            return
        port = Port(_CHOICE, Direction.INPUT, len(self._faulty.inputs[_CHOICE]))
        problem = TransitionSystem(
            structs.replace(interface, ports=(*interface.ports, port)), reset=bool(interface.clocks)
        )
        logic, choice = problem.logic, problem.free[_CHOICE]
        wanted, _ = problem.add(self._circuit)
        if not problem.is_stateless(logic.some(rail for word in wanted.values() for bit in word for rail in bit)):
            choice = [problem.ever(logic.both(variable, problem.before(TRUE) ^ 1)) for variable in choice]
        actual, _ = problem.add(self._faulty, problem.inputs | {_CHOICE: [binary(variable) for variable in choice]})
        wrong = logic.some([problem.words.violates(actual[name], wanted[name]) for name in wanted])
        while self._alive and time.monotonic() < deadline:
            problem.bad = logic.both(wrong, logic.some([_equals(logic, choice, number) for number in self._alive]))
            answer, before = search(problem, deadline), self.alive
            if not answer.witness:
                if answer.proved:
                    self._alive = []
                return
            found = problem.waves(answer.witness)
            found = structs.replace(found, inputs={port.name: found.inputs[port.name] for port in interface.inputs})
            self._drop(structs.replace(found, expected=simulate(self._circuit, found).outputs))
            if not (shown := sorted(set(before) - set(self.alive))):
                return
            yield scenario(f"corner case for {shown[0]}", found)

    def _drop(self, waves: Waves) -> None:
        steps = first_mismatches(self._faulty, waves, [{_CHOICE: number} for number in self._alive])
        self._alive = [number for number, step in zip(self._alive, steps, strict=True) if step is None]


def _equals(logic: Logic, bits: list[int], number: int) -> int:
    return logic.every([bit ^ (~number >> place & 1) for place, bit in enumerate(bits)])
