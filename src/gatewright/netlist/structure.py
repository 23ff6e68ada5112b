"""A design's structure by signal name: its registers, their clocks and resets, and what depends on what."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct, structs

from .. import hdl
from ..hdl import RESERVED, Design, Direction, Port, Reset
from ..hdl.assertions import without_assertions
from ..hdl.modelling.constructs import UnmodelledError
from .circuit import Circuit, Unmodelled, circuit_of
from .frontend import Reading, read
from .logic import FALSE, TRUE, Copy, Logic
from .lowering import Lowering, Storage
from .rtlil import ONE, UNKNOWN, ZERO
from .simulation import members
from .words import Bit, binary

_SYNCHRONISER_STAGES = 4
_WIDEST_STATE = 64


class Register(Struct, frozen=True):
    width: int
    events: frozenset[str]
    """As in an event list, such as `posedge clk`."""
    has_initial_value: bool
    states: tuple[int, ...]
    """The values that it is compared with, if it is used as a state machine's state."""


class Structure:
    """Of the logic that some output depends on. Signals are named by their paths below the top module.

    Dependence is structural, after constants are propagated, and with every signal taken as two-state.
    """

    def __init__(self, reading: Reading, interface: hdl.Interface) -> None:
        """Raises UnmodelledError."""
        self.interface, self._reading, self._logic = interface, reading, Logic()
        self._wires = {
            name[1:]: bits for name, bits in reading.module.wires.items() if name[0] == "\\" and RESERVED not in name
        }
        if odd := [port.name for port in interface.ports if len(self._wires.get(port.name, ())) != port.width]:
            raise UnmodelledError(f"The port `{odd[0]}` is not made of plain bits.")
        self._inputs = {
            port.name: [binary(self._logic.variable()) for _ in range(port.width)] for port in interface.inputs
        }
        self._lowering = lowering = Lowering(reading, self._logic, self._inputs, set())
        outputs = {port.name: lowering.word(self._wires[port.name]) for port in interface.outputs}
        lowering.finish()
        self.declared = frozenset(self._wires)
        self.used = frozenset(name for name, bits in self._wires.items() if any(map(lowering.is_built, bits)))
        self._stored = self._named_storage()
        stored_bits = [stored for storage in self._stored.values() for stored in storage]
        self._two_state = {stored.held[1] & ~1: stored.held[0] ^ 1 ^ (stored.held[1] & 1) for stored in stored_bits}
        self._copy = Copy(self._logic, self._two_state)
        self._owners = {bit[0] & ~1: name for name, word in self._inputs.items() for bit in word}
        self._owners |= {stored.held[0] & ~1: name for name, storage in self._stored.items() for stored in storage}
        self._names = sorted(set(self._owners.values()))
        self._bits = {name: 1 << place for place, name in enumerate(self._names)}
        self._supports = [0]

        self.reads = {name: self._support(stored.value for stored in storage) for name, storage in self._stored.items()}
        """For each register and output, the inputs and registers that its logic reads."""
        direct = {name: self._support(word) for name, word in outputs.items()}
        self._clocked_by = {
            name: self._support({event for stored in storage for event in stored.events})
            for name, storage in self._stored.items()
        }
        self.depends = {name: self._closure(support) for name, support in direct.items()}
        """For each output, the inputs and registers that can reach it, in any number of cycles."""
        seen = {name for sources in self.depends.values() for name in sources}
        self.registers = {
            name: self._register(name, flops)
            for name, storage in self._stored.items()
            if name in seen and (flops := [stored for stored in storage if stored.events])
        }
        self.latches = frozenset(name for name in seen & self._stored.keys() if self._is_latch(name))
        self.constant = frozenset(name for name in self.used if not self._support(self._built(name)))
        self.reads = direct | {name: self.reads[name] - {name} for name in self.registers}

    @functools.cached_property
    def circuit(self) -> Circuit:
        """The circuit, with each register as one more output. Raises UnmodelledError."""
        names = self.registers.keys() - {port.name for port in self.interface.ports}
        probes = [Port(name, Direction.OUTPUT, self.registers[name].width) for name in sorted(names)]
        probed = structs.replace(self.interface, ports=(*self.interface.ports, *probes))
        return circuit_of(self._reading, probed, self.interface.clocking.clock_names, ())

    def reset_by(self, reset: Reset) -> dict[str, int]:
        """For each register, how many of its bits the reset gives a fixed value, directly or through a synchroniser."""
        if len(self._inputs.get(reset.name, ())) != 1:
            return {}
        level = {self._inputs[reset.name][0][0]: TRUE if reset.active else FALSE}
        chain = {reset.name}
        for _ in range(_SYNCHRONISER_STAGES):
            copy = Copy(self._logic, level)
            fixed = {
                name: [
                    (stored, value)
                    for stored in self._stored[name]
                    if (value := copy(self._copy(stored.value[0]))) in (FALSE, TRUE)
                    if value == TRUE or copy(self._copy(stored.value[1])) == TRUE
                ]
                for name in self.registers
            }
            stages = {
                name
                for name in self.registers
                if self.reads[name] <= chain and self.registers[name].width <= _SYNCHRONISER_STAGES
            }
            known = {
                stored.held[0] & ~1: value ^ (stored.held[0] & 1) for name in stages for stored, value in fixed[name]
            }
            if known.keys() <= level.keys():
                break
            level |= known
            chain |= stages
        return {name: len(bits) for name, bits in fixed.items() if bits}

    def _named_storage(self) -> dict[str, list[Storage]]:
        """Yosys may put a flip-flop on a wire of its own, which the variable then copies."""
        storage = self._lowering.storage
        found: dict[str, list[Storage]] = defaultdict(list)
        unnamed = {stored.held: stored for bit, stored in storage.items() if bit >= 0}
        for name, bits in self._wires.items():
            found[name] += [unnamed.pop(storage[bit].held) for bit in bits if bit in storage]
        variables = [name for name in self._wires if f"\\{name}" in self._reading.variables]
        for name in sorted(variables, key=lambda name: -name.count(".")) if unnamed else ():
            found[name] += [unnamed.pop(value) for value in self._built(name) if value in unnamed]
        return {name: own for name, own in found.items() if own}

    def _built(self, name: str) -> list[Bit]:
        return self._lowering.word([bit for bit in self._wires[name] if self._lowering.is_built(bit)])

    def _support(self, bits: Iterable[Bit]) -> frozenset[str]:
        literals = [self._copy(rail) for bit in bits for rail in bit]
        supports, gates = self._supports, self._logic.gates
        for node in range(len(supports), len(gates)):
            if gate := gates[node]:
                supports.append(supports[gate[0] >> 1] | supports[gate[1] >> 1] | supports[gate[2] >> 1])
            else:
                supports.append(self._bits.get(self._owners.get(2 * node, ""), 0))
        mask = functools.reduce(int.__or__, (supports[literal >> 1] for literal in literals), 0)
        return frozenset(self._names[place] for place in members(mask))

    def _closure(self, names: frozenset[str]) -> frozenset[str]:
        found, pending = set(names), list(names)
        for name in pending:
            if name in self._stored:
                new = (self.reads[name] | self._clocked_by[name]) - found
                found |= new
                pending += new
        return frozenset(found)

    def _is_latch(self, name: str) -> bool:
        unclocked = [stored for stored in self._stored[name] if not stored.events]
        cone = set(self._logic.cone([self._copy(stored.value[0]) for stored in unclocked]))
        return any(stored.held[0] >> 1 in cone for stored in unclocked)

    def _register(self, name: str, flops: list[Storage]) -> Register:
        events = frozenset(map(self._event, {event for stored in flops for event in stored.events}))
        is_set = any((stored.held[0] | stored.held[1]) & 1 for stored in flops)
        bits = self._wires[name]
        is_set = is_set or any(self._reading.module.starts.get(bit, UNKNOWN) != UNKNOWN for bit in bits)
        labels = self._labels.get(tuple(bits), set()) if 1 < len(bits) <= _WIDEST_STATE else set()
        return Register(len(bits), events, is_set, tuple(sorted(labels)) if len(labels) > 1 else ())

    def _event(self, event: Bit) -> str:
        level = self._copy(event[0])
        if name := self._owners.get(level & ~1):
            is_inverted = level & 1 != next((stored.held[0] & 1 for stored in self._stored.get(name, ())), 0)
            return f"{'negedge' if is_inverted else 'posedge'} {name}"
        return f"an edge made from {', '.join(sorted(self._support([event]))) or 'a constant'}"

    @functools.cached_property
    def _labels(self) -> Mapping[tuple[int, ...], set[int]]:
        """The constants that each signal is compared with."""
        module, found = self._reading.module, defaultdict(set)
        pairs = [(cell.pins["A"], cell.pins["B"]) for cell in module.cells if cell.kind in ("$eq", "$ne")]
        switches = {case.switch for assigned in module.assignments.values() for case, _ in assigned if case.switch}
        pairs += [(switch.subject, item) for switch in switches for case in switch.cases for item in case.patterns]
        for subject, constant in pairs:
            if set(constant) <= {ZERO, ONE}:
                value = sum(1 << place for place, level in enumerate(constant) if level == ONE)
                found[tuple(bit for bit in subject if bit != ZERO)].add(value)
        return found


@functools.lru_cache(maxsize=4)
def structure(design: Design, seconds: float = 60) -> Structure | Unmodelled:
    """The structure of a sealed design."""
    design = without_assertions(design)
    interface = hdl.interface(design)
    if interface is None:
        return Unmodelled.because(f"There is no module `{design.top}`.")
    try:
        return Structure(read(design, (), seconds), interface)
    except UnmodelledError as error:
        return Unmodelled(error.diagnostic)
    except RecursionError:
        return Unmodelled.because("The logic is too deep.")
