"""A design as a synchronous two-valued netlist, with one transition for each step of `Waves`.

Edges, latches, X and Z are all spelt out in plain logic, so the simulator and the prover need know nothing of them.
"""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design, Diagnostic, Direction, Interface
from ..hdl.modelling.constructs import UnmodelledError
from .compared_constants import Field, fields
from .frontend import Reading, read, shared_reading
from .logic import FALSE, TRUE, Copy, Logic
from .lowering import MAX_GATES, Lowering, Storage
from .resets import established
from .rtlil import UNKNOWN, Module
from .words import HIGH, LOW, Bit, Word, Words, X, binary

READ_SECONDS = 120
_MAX_ROUNDS = 40
_LOOP_PASSES = 3


class Unmodelled(Struct, frozen=True):
    """Why there is no netlist. Only a simulator can say what the design does."""

    diagnostic: Diagnostic
    """With a path only if one construct is the cause."""

    @staticmethod
    def because(message: str) -> "Unmodelled":
        return Unmodelled(Diagnostic("", 0, message))

    @property
    def reason(self) -> str:
        return str(self.diagnostic)


class Circuit(Struct, frozen=True, eq=False):
    logic: Logic
    interface: Interface
    clocks: tuple[str, ...]
    inputs: Mapping[str, Word]
    """Variables, for the values in this step: one for each bit of a constant, and otherwise one for each rail."""
    outputs: Mapping[str, Word]
    registers: Mapping[int, int]
    """Each state variable, and its value in the next step. All start clear."""
    unsettled: int
    """Set in a step in which a loop has not come to rest. From then on the outputs mean nothing."""
    needs_reset: bool
    """Whether runs must start in reset: the user named one, or it has flip-flops and none has an initial value."""
    unset: Sequence[tuple[int, int]]
    """For each stored bit that starts as X, its state variables for "is 1" and "is 0"."""
    claims: Sequence[tuple[str, Bit]]
    fields: Sequence[Field]


@functools.lru_cache(maxsize=16)
def netlist(
    design: Design,
    clocks: tuple[str, ...] | None = None,
    constants: tuple[str, ...] = (),
    seconds: float = READ_SECONDS,
    assertions: bool = False,
) -> Circuit | Unmodelled:
    """The circuit of a sealed design. `clocks` are those of the waves that will drive it, by default the interface's.

    `constants` are inputs that keep one two-state value for a whole run, such as selectors. They cost far less.
    With `assertions`, those of the form `assert /*number*/ (...)` become `claims`.
    """
    interface = hdl.interface(design)
    if interface is None:
        return Unmodelled.because(f"There is no module `{design.top}`.")
    if odd := [port.name for port in interface.ports if not port.width]:
        return Unmodelled.because(f"The port `{odd[0]}` is not made of bits.")
    clocks = interface.clocking.clock_names if clocks is None else clocks
    try:
        is_plain = not constants and not assertions
        reading = shared_reading(design, seconds, False) if is_plain else read(design, constants, seconds, assertions)
        require_ports(reading, interface)
        return circuit_of(reading, interface, clocks, constants)
    except UnmodelledError as error:
        return Unmodelled(error.diagnostic)
    except RecursionError:
        return Unmodelled.because("The logic is too deep.")


def require_ports(reading: Reading, interface: Interface) -> None:
    for port in interface.ports:
        if len(reading.module.wires.get(f"\\{port.name}", ())) != port.width:
            raise UnmodelledError(f"Yosys does not keep the port `{port.name}` as it is.")


def with_evidence(
    logic: Logic,
    module: Module,
    interface: Interface,
    inputs: Mapping[str, Word],
    lowering: Lowering,
    constants: tuple[str, ...] = (),
) -> tuple[Interface, bool]:
    """The interface with the clocks and resets that the logic bears out, and `Circuit.needs_reset`."""
    flops = {bit: stored for bit, stored in lowering.storage.items() if stored.events}
    starts_unknown = bool(flops) and all(module.start(bit) == UNKNOWN for bit in flops)
    clocking = established(logic, interface.clocking, inputs, list(flops.values()), constants)
    return structs.replace(interface, clocking=clocking), interface.clocking.demands_reset or starts_unknown


def circuit_of(reading: Reading, interface: Interface, clocks: tuple[str, ...], constants: tuple[str, ...]) -> Circuit:
    """Raises UnmodelledError."""
    floating: set[int] = set()
    while True:  # few registers can hold Z, so none has a rail for it until it turns out to need one
        logic = Logic()
        before = _variables(logic, interface, constants)
        lowering = Lowering(reading, logic, before, floating)
        outputs = {port.name: lowering.word(reading.module.wires[f"\\{port.name}"]) for port in interface.outputs}
        claims = list(lowering.claims())
        lowering.finish()
        found = {bit for bit, stored in lowering.storage.items() if stored.value[2] != FALSE}
        if found <= floating:
            break
        floating |= found
    latches = {bit for bit, stored in lowering.storage.items() if not stored.events}
    for wire, why in reading.late.items():
        if not latches.isdisjoint(reading.module.wires.get(wire, ())):
            raise UnmodelledError(why)
    inputs = _variables(logic, interface, constants) | {name: before[name] for name in before if name in constants}
    changes = {name: _rails(before[name], inputs[name]) for name in inputs if name not in constants}
    ticks = {old: new for name in changes if name in clocks for old, new in changes[name].items()}
    registers = {old: new for change in changes.values() for old, new in change.items()}
    started = logic.variable()
    # A clock starts at its first value, so that the start is not an edge.
    step = _Step(
        logic,
        list(lowering.storage.values()),
        {old: logic.mux(started, old, new) for old, new in ticks.items()},
        [inputs[name][0] for name in changes if name in clocks],
    )
    step.change(ticks)
    step.change(registers)
    outputs = {name: [step.now(bit) for bit in word] for name, word in outputs.items()}
    module, storage = reading.module, lowering.storage
    interface, needs_reset = with_evidence(logic, module, interface, before, lowering, constants)
    unset = [stored.held[:2] for bit, stored in storage.items() if bit >= 0 and module.start(bit) == UNKNOWN]
    registers |= step.state | {started: TRUE}
    registers |= {rail: FALSE for flop in storage.values() if flop.is_pulse for rail in flop.held[:2]}
    claims = [(number, step.now(bit)) for number, bit in claims]
    return Circuit(
        logic,
        interface,
        clocks,
        inputs,
        outputs,
        registers,
        step.unsettled,
        needs_reset,
        unset,
        claims,
        fields(reading.module),
    )


def _variables(logic: Logic, interface: Interface, constants: tuple[str, ...]) -> dict[str, Word]:
    def bit(name: str, direction: Direction) -> Bit:
        if name in constants:
            return binary(logic.variable())
        return logic.variable(), logic.variable(), logic.variable() if direction == Direction.INOUT else FALSE

    return {port.name: [bit(port.name, port.direction) for _ in range(port.width)] for port in interface.inputs}


def _rails(held: Word, values: Word) -> dict[int, int]:
    """What the variables in `held` must be for it to have these values."""
    pairs = (pair for bits in zip(held, values, strict=True) for pair in zip(*bits, strict=True))
    return {old & ~1: new ^ (old & 1) for old, new in pairs if old > TRUE}


def _held_rails(storage: Sequence[Storage]) -> dict[int, int]:
    """The state variables, each with the value that it already has."""
    held = [stored.held for stored in storage]
    return _rails(held, held)


class _Step:
    """Plays out what a simulator does when inputs change: logic settles, edges fire, and so on until none is left."""

    def __init__(self, logic: Logic, storage: Sequence[Storage], inputs: Mapping[int, int], clocks: Word) -> None:
        self.unsettled = FALSE
        self.state = _held_rails(storage)
        self._logic, self._words, self._inputs = logic, Words(logic), dict(inputs)
        self._loops = [stored for stored in storage if stored.in_loop]
        self._latches = [stored for stored in storage if not stored.events and not stored.in_loop]
        self._at_each_level = [
            [Copy(logic, _rails([clock], [level])) for level in (LOW, HIGH, X)]
            for clock in (clocks if self._latches else ())
        ]
        self._basis = _held_rails(self._latches)
        """What each latch held before it took its present value."""
        self._flops: dict[Bit, list[Storage]] = defaultdict(list)
        for stored in storage:
            for event in stored.events:
                self._flops[event].append(stored)
        self._copy = Copy(logic, self._inputs)
        self._levels = {event: self.now(event) for event in self._flops}

    def now(self, bit: Bit, copy: Copy | None = None) -> Bit:
        copy = copy or self._copy
        return copy(bit[0]), copy(bit[1]), copy(bit[2])

    def change(self, inputs: Mapping[int, int]) -> None:
        self._inputs |= inputs
        for _ in range(_MAX_ROUNDS):
            self._settle()
            before, self._levels = self._levels, {event: self.now(event) for event in self._flops}
            moved = [event for event in self._flops if self._may_differ(before[event], self._levels[event])]
            if not moved:
                return
            updates: dict[Bit, Bit] = {}
            for event in moved:
                self._fire(event, before[event], updates)
            self.state |= _rails(list(updates), list(updates.values()))
            if len(self._logic.gates) > MAX_GATES:
                break
        raise UnmodelledError("A register clocks or resets itself, or too many clocks are made one from another.")

    def _may_differ(self, old: Bit, new: Bit) -> bool:
        """A gated clock does not follow its enable, since at each level of the clock the latch or the gate is shut."""
        return old != new and all(
            any(copy.all(old) != copy.all(new) for copy in copies) for copies in self._at_each_level
        )

    def _fire(self, event: Bit, old: Bit, updates: dict[Bit, Bit]) -> None:
        logic, new = self._logic, self._levels[event]
        to_one = logic.both(old[0] ^ 1, new[0])
        to_unknown = logic.both(old[1], self._words.known([new]) ^ 1)
        for rose, level in ((to_unknown, X), (to_one, HIGH)):
            if rose != FALSE:
                # Knowing the event's level leaves only the reset value of all that an asynchronous reset could load.
                copy = self._view(_rails([event], [level]))
                for flop in self._flops[event]:
                    otherwise = updates.get(flop.held) or self.now(flop.held)
                    updates[flop.held] = self._words.pick(rose, self.now(flop.value, copy), otherwise)

    def _settle(self) -> None:
        for _ in range(_LOOP_PASSES if self._loops else 0):
            self._hold(self._loops)
        self._copy = self._view()
        # A latch that nothing has disturbed keeps its very literals, or a clock that it gates would never seem to rest.
        taken = (_rails([latch.held], [self.now(latch.value)]) for latch in self._latches)
        if stale := [rail for rails in taken if not rails.items() <= self.state.items() for rail in rails]:
            self._basis |= {rail: self.state[rail] for rail in stale}
            self._hold(self._latches)
        restless = [self._words.same(self.now(loop.held), self.now(loop.value)) ^ 1 for loop in self._loops]
        self.unsettled = self._logic.some([self.unsettled, *restless])

    def _hold(self, storage: Sequence[Storage]) -> None:
        self._copy = self._view()
        self.state |= _rails([stored.held for stored in storage], [self.now(stored.value) for stored in storage])

    def _view(self, forced: Mapping[int, int] | None = None) -> Copy:
        return Copy(self._logic, {**self._inputs, **self.state, **self._basis, **(forced or {})})
