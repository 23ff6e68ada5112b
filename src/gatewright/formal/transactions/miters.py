"""The two miters that compare transactions. In both, the candidate meets every environment that obeys the protocol.

`Lockstep` gives the reference the same inputs in the same cycles. `Elastic` gives it the same transfers through queues,
and holds the clock of whichever design is ahead. A design cannot tell that its clock is held, so that hides none of its
behaviour, provided that the candidate is never held for ever. That is a goal to prove like the others.
"""

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from ...hdl import Clocking, Direction, Interface, Port
from ...hdl.handshakes import AxiLite, Channel, Handshakes, address_of
from ...netlist.circuit import Circuit
from ...netlist.logic import FALSE, TRUE
from ...netlist.words import HIGH, LOW, Word, binary
from ..assumptions import holds
from ..liveness import lasso
from ..transition_system import TransitionSystem
from .queues import Queue
from .sides import STRAY, Offer, Side

# No port has such a name.
_LOOP, _PICK, _WORD, _NEXT = " loop", " pick ", " word ", " next "


class Kind(enum.Enum):
    WRONG = enum.auto()
    TIMING = enum.auto()
    OTHER_OUTPUT = enum.auto()
    UNMODELLED = enum.auto()
    SHORT_QUEUE = enum.auto()
    SHORT_COUNTER = enum.auto()


class Goal(NamedTuple):
    """Something that must be proved never to happen."""

    kind: Kind
    literal: int
    message: str = ""
    expected: Mapping[str, Word] = {}
    """What the candidate's outputs should have been in the last cycle."""
    is_loop: bool = False


class Setup(Struct, frozen=True):
    interface: Interface
    """With the resets that are used."""
    handshakes: Handshakes
    assumptions: Sequence[Circuit]
    queued: int = 1
    """How many transfers on an input the reference may be behind."""
    counted: int = 3
    """How many on an output it may be ahead, and how many requests may be outstanding."""


class Miter:
    """The candidate in its environment."""

    reference: Side

    def __init__(self, setup: Setup, candidate: Circuit) -> None:
        self._setup, self._handshakes, interface = setup, setup.handshakes, setup.interface
        self._widths = {port.name: port.width for port in interface.ports}
        self._inbound = [channel for channel in self._handshakes.channels if channel.inbound]
        self._outbound = [channel for channel in self._handshakes.channels if not channel.inbound]
        choices = {_LOOP: 1} | {_PICK + channel.name: 1 for channel in self._outbound}
        for port in self._handshakes.racing:
            choices[_WORD + port.channels["r"].name] = self._widths[address_of(port.channels["ar"])]
        # Between the responses to a bus manager its inputs are free, so the next response has choices of its own.
        for response in (bus.response for bus in self._handshakes.buses if not bus.is_subordinate):
            choices |= {_NEXT + name: self._widths[name] for name in (response.valid, *response.payload)}
        choices |= {STRAY + bus.request.valid: 1 for bus in self._handshakes.buses}
        ports = [port for port in interface.inputs if port.name not in interface.clocking.clock_names]
        ports += [Port(name, Direction.INPUT, width) for name, width in choices.items()]
        self.system = TransitionSystem(Interface(interface.top, tuple(ports), Clocking((), interface.resets)), False)
        system, logic = self.system, self.system.logic
        self._logic = logic
        self.goals: list[Goal] = []

        self._first = system.before(TRUE) ^ 1
        asked = [system.free[reset.name][0] ^ (1 - reset.active) for reset in interface.resets]
        self.clear = logic.some([self._first, *asked])
        """Set in reset, which empties every queue. The first step is one, or, with no reset, only makes offers."""
        self._pins: dict[str, Word] = dict(system.chosen)
        self._pins |= {reset.name: [binary(self.clear ^ (1 - reset.active))] for reset in interface.resets}
        self._pins |= {name: list(map(binary, self._steady(name))) for name in self._handshakes.steady}
        self._offered = {channel.name: Queue(system, 1, len(self._drawn(channel))) for channel in self._inbound}
        self.candidate = self._side(candidate, self._pins, self._offered)

    def _side(self, circuit: Circuit, pins: Mapping[str, Word], queues: Mapping[str, Queue]) -> Side:
        offers = {name: Offer(self._logic.both(own.any, self.clear ^ 1), own.head) for name, own in queues.items()}
        return Side(self.system, circuit, self._handshakes, pins, offers, self._setup.counted)

    def _steady(self, name: str) -> list[int]:
        held = [self._logic.variable() for _ in self.system.free[name]]
        values = [self._logic.mux(self.clear, *pair) for pair in zip(self.system.free[name], held, strict=True)]
        self.system.registers |= zip(held, values, strict=True)
        return values

    def _choice(self, pin: str) -> Sequence[int]:
        return self.system.free.get(_NEXT + pin) or self.system.free[pin]

    def _drawn(self, channel: Channel) -> list[int]:
        return [bit for name in channel.payload for bit in self._choice(name)]

    def _wants(self, channel: Channel) -> int:
        """Whether the environment chooses to make a new offer, which the candidate sees in its next cycle."""
        is_free = [self._offered[channel.name].any ^ 1, self.candidate.moves[channel.name], self.clear]
        return self._logic.both(self._choice(channel.valid)[0], self._logic.some(is_free))

    def _advance(self, side: Side, goes: int) -> None:
        side.advance(goes if self._setup.interface.resets else self._logic.both(goes, self._first ^ 1), self.clear)

    def _assume(self, outputs: Mapping[str, Word]) -> None:
        allowed = holds(self.system, self._setup.assumptions, {**self.candidate.pins, **outputs})
        self.lawful = self.system.ever(self._logic.both(self._first ^ 1, allowed ^ 1)) ^ 1
        self._running = self._logic.both(self.lawful, self.clear ^ 1)

    def _never(self, kind: Kind, literal: int, message: str = "", expected: Mapping[str, Word] | None = None) -> None:
        self.goals.append(Goal(kind, self._logic.both(self._running, literal), message, expected or {}))

    def _check_model(self) -> None:
        unsettled = self._logic.either(self.reference.unsettled, self.candidate.unsettled)
        message = "A combinational loop may not settle."
        self.goals.append(Goal(Kind.UNMODELLED, self._logic.both(self.lawful, unsettled), message))
        for pin, unknown in self.reference.unknown.items():
            self._never(Kind.UNMODELLED, unknown, f"The reference's `{pin}` can be X. Does it lack a reset?")
        self._never(Kind.SHORT_COUNTER, self._logic.either(self.reference.overflow, self.candidate.overflow))


class Lockstep(Miter):
    """It proves designs that have the same timing, even where their transfers depend on it, as an arbiter's do."""

    def __init__(self, setup: Setup, reference: Circuit, candidate: Circuit) -> None:
        super().__init__(setup, candidate)
        logic, violates = self._logic, self.system.words.violates
        self.reference = self._side(reference, self._pins, self._offered)
        ours, theirs = self.reference, self.candidate
        for channel in self._inbound:
            queue = self._offered[channel.name]
            queue.update(self._wants(channel), theirs.moves[channel.name], self.clear, self._drawn(channel))
        self._advance(ours, TRUE)
        self._advance(theirs, TRUE)
        self._assume(ours.outputs)
        self._check_model()
        apart = self._out_of_step(theirs)
        self.was_apart = self.system.ever(logic.both(self.clear ^ 1, logic.some(apart)))
        faults = [*self._wrong_payloads(theirs), *(literal for literal, _ in theirs.violations.values())]
        faults += [violates(theirs.outputs[name], ours.outputs[name]) for name in self._handshakes.idle]
        self._never(Kind.TIMING, logic.some([*apart, *faults, *theirs.unknown.values()]))
        for name in self._handshakes.other_outputs:
            wrong = logic.every([self.lawful, self._first ^ 1, violates(theirs.outputs[name], ours.outputs[name])])
            message = f"`{name}` is in no handshake, so it is compared in each cycle, and it differs."
            self.goals.append(Goal(Kind.OTHER_OUTPUT, wrong, message, {name: ours.outputs[name]}))

    def _out_of_step(self, theirs: Side) -> list[int]:
        """For each channel, whether a design takes or offers a transfer in another cycle than the reference."""
        logic, ours = self._logic, self.reference
        apart = [logic.differ(ours.moves[own.name], theirs.moves[own.name]) for own in self._inbound]
        return apart + [logic.differ(ours.valid[own.name], theirs.valid[own.name]) for own in self._outbound]

    def _wrong_payloads(self, theirs: Side) -> list[int]:
        ours, violates = self.reference, self.system.words.violates
        return [
            self._logic.both(ours.valid[channel.name], violates(theirs.outputs[name], ours.counts[name]))
            for channel in self._outbound
            for name in channel.payload
        ]


class Elastic(Miter):
    def __init__(self, setup: Setup, reference: Circuit, candidate: Circuit) -> None:
        super().__init__(setup, candidate)
        system, logic, theirs = self.system, self._logic, self.candidate
        queued = {own.name: Queue(system, setup.queued, len(self._drawn(own))) for own in self._inbound}
        self._owed = {own.name: Queue(system, setup.counted, 1) for own in self._outbound}
        eager = {own.ready: [LOW if own.ready in own.active_low else HIGH] for own in self._outbound if own.ready}
        self.reference = ours = self._side(reference, self._pins | eager, queued)
        self._assume(theirs.outputs)

        is_held = logic.some(logic.both(ours.valid[name], owed.full) for name, owed in self._owed.items())
        self._advance(ours, logic.either(self.clear, is_held ^ 1))
        taken = {name: logic.both(ours.steps, ours.moves[name]) for name in queued}
        self._open = {
            request.name: Queue(system, setup.counted, 1)
            for port in self._handshakes.axi
            for _, requests in port.answers
            for request in requests
        }
        self._due = self._responses_due()
        wants = {own.name: logic.both(self._wants(own), self._due.get(own.name, TRUE)) for own in self._inbound}
        no_room = logic.some(logic.every([wants[name], own.full, taken[name] ^ 1]) for name, own in queued.items())
        early = {name: logic.both(theirs.valid[name], owed.any ^ 1) for name, owed in self._owed.items()}
        self._goes = logic.either(self.clear, logic.some([no_room, *early.values()]) ^ 1)
        self._advance(theirs, self._goes)
        self._pushed = {name: logic.both(self._goes, wanted) for name, wanted in wants.items()}
        for channel in self._inbound:
            name, drawn = channel.name, self._drawn(channel)
            self._offered[name].update(self._pushed[name], self._moved(channel), self.clear, drawn)
            queued[name].update(self._pushed[name], taken[name], self.clear, drawn)

        self._check_model()
        self._words: dict[str, list[int]] = {}
        self._aliasing = {port.channels["r"].name: _undecoded(reference, port) for port in self._handshakes.racing}
        checked = {port.channels["r"].name: self._race_free(port) for port in self._handshakes.racing}
        for port in self._handshakes.axi:
            self._check_order(port)
        for channel in self._outbound:
            self._check_protocol(channel, needs_history=channel.name in checked)
            self._check_payload(channel, checked.get(channel.name, TRUE))
        for pin, unknown in theirs.unknown.items():
            self._never(Kind.WRONG, unknown, f"`{pin}` is X or Z.")
        self._check_progress(queued)
        # These cover every loop in which the candidate is held.
        self._never_for_ever(Kind.SHORT_COUNTER, self._goes ^ 1, [is_held])
        self._never_for_ever(Kind.SHORT_QUEUE, logic.both(self._goes ^ 1, is_held ^ 1), [no_room])
        for channel in self._outbound:
            message = f"`{channel.name}` offers a transfer that the reference never makes."
            is_waiting = logic.both(early[channel.name], is_held ^ 1)
            self._never_for_ever(Kind.WRONG, is_waiting, [], message, _asserted(channel, channel.valid, False))
        waits = logic.every([self._goes ^ 1, is_held ^ 1, no_room ^ 1])
        if self._outbound[1:]:
            self._never_for_ever(Kind.UNMODELLED, waits, [], "Outputs take turns to offer what the reference does not.")

    def _moved(self, channel: Channel) -> int:
        return self._logic.both(self._goes, self.candidate.moves[channel.name])

    def _responses_due(self) -> dict[str, int]:
        """Where the design is a manager, whether each response may be offered. On a bus it waits for its request."""
        logic, moves = self._logic, self.candidate.moves
        return {bus.response.name: TRUE for bus in self._handshakes.buses if not bus.is_subordinate} | {
            response.name: logic.every(
                [self.clear ^ 1, *(logic.either(self._open[own.name].any, moves[own.name]) for own in requests)]
            )
            for port in self._handshakes.axi
            for response, requests in port.answers
            if response.inbound
        }

    def _check_order(self, port: AxiLite) -> None:
        for response, requests in port.answers:
            answered = self._pushed[response.name] if response.inbound else self._moved(response)
            for request in requests:
                waiting = self._open[request.name]
                flag = self._is_watched(port, request) if port in self._handshakes.racing else FALSE
                self._never(
                    Kind.SHORT_COUNTER, waiting.pass_through(self._moved(request), answered, self.clear, [flag])
                )
                if not response.inbound:
                    is_early = self._logic.both(self.candidate.valid[response.name], waiting.any ^ 1)
                    message = f"`{response.valid}` answers before `{request.ready}` has taken the request."
                    self._never(Kind.WRONG, is_early, message, _asserted(response, response.valid, False))

    def _is_watched(self, port: AxiLite, request: Channel) -> int:
        """Whether a request is for the one word whose reads are checked. The search chooses it, so any may be."""
        if not (address := address_of(request)):
            return FALSE
        data_bytes = max((self._widths[name] for name in port.channels["r"].payload), default=8) // 8
        name, lowest = port.channels["r"].name, max(data_bytes - 1, 0).bit_length()
        bits = list(enumerate(zip(self.candidate.pins[address], self._words[name], strict=False)))[lowest:]
        decoded = (pair for place, pair in bits if place not in self._aliasing[name])
        return self._logic.some(self._logic.differ(given[0], watched) for given, watched in decoded) ^ 1

    def _race_free(self, port: AxiLite) -> int:
        """Whether the read that is being answered is of the watched word, and has met no write to it."""
        logic, write, read = self._logic, port.channels["aw"], port.channels["ar"]
        self._words[port.channels["r"].name] = self._steady(_WORD + port.channels["r"].name)
        was_written = logic.variable()
        is_offered = logic.both(self.candidate.valid[write.name], self._is_watched(port, write))
        written = logic.either(is_offered, logic.both(was_written, self._open[write.name].any))
        self.system.registers[was_written] = written
        is_reading = logic.either(self.candidate.valid[read.name], self._open[read.name].any)
        raced = logic.variable()
        self.system.registers[raced] = logic.every([self.clear ^ 1, is_reading, logic.either(raced, written)])
        return logic.both(self._open[read.name].head[0], raced ^ 1)

    def _held(self, literal: int) -> int:
        """Its value in the candidate's last cycle."""
        register = self._logic.variable()
        self.system.registers[register] = self._logic.mux(self._goes, literal, register)
        return register

    def _check_protocol(self, channel: Channel, needs_history: bool) -> None:
        """A payload that is compared in every cycle of its offer cannot change unseen, so it needs no history."""
        logic, theirs, valid = self._logic, self.candidate, self.candidate.valid[channel.name]
        stalled = self._held(logic.every([self.clear ^ 1, valid, theirs.moves[channel.name] ^ 1]))
        message = f"`{channel.valid}` is withdrawn before `{channel.ready}` takes the transfer."
        self._never(Kind.WRONG, logic.both(stalled, valid ^ 1), message, _asserted(channel, channel.valid, True))
        if channel.name in theirs.violations:
            self._never(Kind.WRONG, *theirs.violations[channel.name])
        for name in channel.payload if needs_history else ():
            last = [(self._held(one), self._held(zero), FALSE) for one, zero, _ in theirs.outputs[name]]
            changed = logic.both(stalled, self.system.words.violates(theirs.outputs[name], last))
            self._never(Kind.WRONG, changed, f"`{name}` changes while it waits for `{channel.ready}`.", {name: last})

    def _check_payload(self, channel: Channel, is_checked: int) -> None:
        """One transfer at a time is marked and compared. The search chooses which, so any may be."""
        logic, owed, ours = self._logic, self._owed[channel.name], self.reference
        is_marked, given = logic.variable(), logic.both(ours.steps, ours.moves[channel.name])
        given = logic.both(given, self.clear ^ 1)
        marks = logic.every([given, is_marked ^ 1, self.system.free[_PICK + channel.name][0]])
        owed.update(given, self._moved(channel), self.clear, [marks])
        is_due = logic.every([owed.any, owed.head[0], self.candidate.valid[channel.name]])
        stays = logic.every([is_marked, self.clear ^ 1, logic.both(is_due, self._moved(channel)) ^ 1])
        self.system.registers[is_marked] = logic.either(marks, stays)

        def saved(rail: int) -> int:
            register = logic.variable() if rail != FALSE else FALSE
            if rail != FALSE:
                self.system.registers[register] = logic.mux(is_marked, register, rail)
            return register

        for name in channel.payload:
            wanted = [(saved(one), saved(zero), saved(floats)) for one, zero, floats in ours.counts[name]]
            wrong = logic.every([is_due, is_checked, self.system.words.violates(self.candidate.outputs[name], wanted)])
            self._never(Kind.WRONG, wrong, f"A transfer on `{channel.name}` has the wrong `{name}`.", {name: wanted})

    def _check_progress(self, queued: Mapping[str, Queue]) -> None:
        """The environment is fair: it takes each offer in the end, though it may wait for one, and answers requests."""
        logic, valid, moves = self._logic, self.candidate.valid, self.candidate.moves
        fair = [self._goes]
        fair += [logic.both(self._goes, logic.either(valid[name] ^ 1, moves[name])) for name in self._owed]
        fair += [logic.either(due ^ 1, valid[name]) for name, due in self._due.items()]
        for channel in self._outbound:
            message = f"It stalls for ever: `{channel.name}` never offers a transfer that the reference makes."
            is_late = logic.both(self._owed[channel.name].any, valid[channel.name] ^ 1)
            self._never_for_ever(Kind.WRONG, is_late, fair, message, _asserted(channel, channel.valid, True))
        is_idle = logic.some(valid[name] for name in queued if name not in self._due) ^ 1
        for name in self._handshakes.idle:
            wanted = self.reference.outputs[name]
            differs = self.system.words.violates(self.candidate.outputs[name], wanted)
            message = f"`{name}` does not settle to the reference's value when no more transfers come."
            self._never_for_ever(Kind.WRONG, is_idle, [*fair, differs], message, {name: wanted})
        supplied = [valid[name] for name in queued if name not in self._due]
        for channel in self._inbound:
            message = f"It stalls for ever: it never takes a transfer on `{channel.name}` that the reference takes."
            is_left = logic.every([valid[channel.name], queued[channel.name].any ^ 1, self._moved(channel) ^ 1])
            expected = _asserted(channel, channel.ready, True)
            self._never_for_ever(Kind.WRONG, is_left, [*fair, *supplied], message, expected)
            if any(channel.ready in assumption.inputs for assumption in self._setup.assumptions):
                is_ready = [side.level(channel, channel.ready) for side in (self.reference, self.candidate)]
                message = f"`{channel.ready}` can stay low for ever, and the assumptions may then rule out any input."
                self._never_for_ever(Kind.UNMODELLED, logic.both(is_ready[0], is_ready[1] ^ 1), fair, message)

    def _never_for_ever(
        self,
        kind: Kind,
        throughout: int,
        recurring: Sequence[int],
        message: str = "",
        expected: Mapping[str, Word] | None = None,
    ) -> None:
        always = self._logic.both(self._running, throughout)
        loop = lasso(self.system, self.system.free[_LOOP][0], always, recurring)
        self.goals.append(Goal(kind, self._logic.both(always, loop.closes), message, expected or {}, is_loop=True))


def _undecoded(reference: Circuit, port: AxiLite) -> set[int]:
    """The address bits that the reference ignores, in a read or in a write. They give one word several addresses."""
    rails = (rail for word in reference.outputs.values() for bit in word for rail in bit)
    read = set(reference.logic.cone(rails, reference.registers))
    addresses = (reference.inputs[address_of(port.channels[role])] for role in ("aw", "ar"))
    return {
        place
        for word in addresses
        for place, bit in enumerate(word)
        if not any(rail != FALSE and rail // 2 in read for rail in bit)
    }


def _asserted(channel: Channel, pin: str, is_asserted: bool) -> dict[str, Word]:
    return {pin: [HIGH if is_asserted != (pin in channel.active_low) else LOW]} if pin else {}
