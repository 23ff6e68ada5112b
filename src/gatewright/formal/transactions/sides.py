"""One design in a transaction miter: a clock cycle for each step, behind drivers and monitors for its handshakes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...hdl.handshakes import Bus, Channel, Handshakes, Protocol
from ...netlist.circuit import Circuit
from ...netlist.logic import FALSE, TRUE, Copy
from ...netlist.words import HIGH, LOW, Bit, Word, X, binary
from ..transition_system import TransitionSystem
from .queues import Queue

STRAY = " stray "
"""Before the name of a Wishbone `stb`, the pin that has its level outside a cycle. No port has such a name."""


class Offer(NamedTuple):
    valid: int
    payload: Sequence[int]
    """The bits of the channel's payload ports, one port after another."""


class Side:
    """`pins` has the inputs that no offer drives: resets, `ready`s, idle levels of a bus and ports in no handshake."""

    def __init__(
        self,
        system: TransitionSystem,
        circuit: Circuit,
        handshakes: Handshakes,
        pins: Mapping[str, Word],
        offers: Mapping[str, Offer],
        outstanding: int,
    ) -> None:
        self._system, self._circuit, self._logic = system, circuit, system.logic
        self._state = {register: self._logic.variable() for register in circuit.registers}
        self.pins = dict(pins)
        self.valid = {name: offer.valid for name, offer in offers.items()}
        self.moves: dict[str, int] = {}
        """For each channel, whether a transfer completes in this cycle."""
        self.counts: dict[str, Word] = {}
        """The payload ports that come out, with X where the protocol gives them no meaning."""
        self.violations: dict[str, tuple[int, str]] = {}
        """For the outbound channel of a bus, whether it breaks the bus's protocol, and how."""
        self._opening: dict[str, tuple[int, Sequence[int]]] = {}
        """For the request channel of a bus, whether a request begins, and what to remember of it."""
        self.overflow, self.steps = FALSE, TRUE
        self._open = [(bus, self._open_requests(bus, outstanding)) for bus in handshakes.buses]
        for channel in (*handshakes.streams, *(bus.request for bus in handshakes.buses)):
            if channel.inbound:
                self._offer(channel, offers[channel.name])
        for bus, waiting in self._open:
            if bus.is_subordinate:
                self._drive(bus, waiting, strays=bus.request.valid in handshakes.stray_strobes)
        unanswered = self._respond([own for own in self._open if not own[0].is_subordinate], offers)

        low = self._half_cycle(self._state, LOW)
        self.outputs = {name: [(low(a), low(b), low(c)) for a, b, c in word] for name, word in circuit.outputs.items()}
        high = self._half_cycle({register: low(new) for register, new in circuit.registers.items()}, HIGH)
        self._next = {register: high(new) for register, new in circuit.registers.items()}
        self.unsettled = self._logic.either(low(circuit.unsettled), high(circuit.unsettled))
        self.unknown: dict[str, int] = {}
        """For each handshake output, whether it is X or Z in a cycle in which it counts."""
        for stream in handshakes.streams:
            self._watch_stream(stream)
        for bus, waiting in self._open:
            if bus.is_subordinate:
                self._watch_bus(bus, waiting)
            else:
                self._watch_manager(bus, waiting, unanswered)

    def advance(self, steps: int, clear: int) -> None:
        """The design gets a clock edge only where `steps` is set. It cannot tell that it has been held."""
        logic, self.steps = self._logic, steps
        for register, held in self._state.items():
            self._system.registers[held] = logic.mux(steps, self._next[register], held)
        for bus, waiting in self._open:
            begins, remembered = self._opening[bus.request.name]
            ends = logic.both(steps, self.moves[bus.response.name])
            lost = waiting.pass_through(logic.both(steps, begins), ends, clear, remembered)
            self.overflow = logic.either(self.overflow, lost)

    def level(self, channel: Channel, pin: str) -> int:
        """Whether a `valid` or a `ready` is asserted. One that does not exist always is."""
        return (self.pins.get(pin) or self.outputs[pin])[0][pin in channel.active_low] if pin else TRUE

    def _open_requests(self, bus: Bus, outstanding: int) -> Queue:
        """Of a subordinate's it keeps whether each is a write, and of a manager's both rails of what must be held."""
        if "stall" in bus.pins:
            return Queue(self._system, outstanding, int(bus.is_subordinate))
        width = 1 if bus.is_subordinate else 2 * sum(len(self._circuit.outputs[name]) for name in bus.request.payload)
        return Queue(self._system, 1, width)

    def _half_cycle(self, state: Mapping[int, int], clock: Bit) -> Copy:
        values = dict(state)
        for name, word in self._circuit.inputs.items():
            for bits in zip(word, [clock] if name in self._circuit.clocks else self.pins[name], strict=True):
                values |= {old: new for old, new in zip(*bits, strict=True) if old != FALSE}
        return Copy(self._circuit.logic, values, self._logic)

    def _offer(self, channel: Channel, offer: Offer) -> None:
        self.pins[channel.valid] = [binary(offer.valid ^ (channel.valid in channel.active_low))]
        bits = iter(offer.payload)
        for name in channel.payload:
            self.pins[name] = [binary(next(bits)) for _ in self._circuit.inputs[name]]

    def _drive(self, bus: Bus, waiting: Queue, strays: bool) -> None:
        asks = self.valid[bus.request.name]
        if bus.protocol is Protocol.APB:  # the access phase follows the setup phase
            enable = bus.pins["enable"]
            self.pins[enable] = [binary(self._logic.mux(asks, waiting.any, self.pins[enable][0][0]))]
        else:
            cycle, strobe = bus.pins["cyc"], bus.pins["stb"]
            in_cycle = self._logic.some([asks, waiting.any, self.pins[cycle][0][0]])
            self.pins[cycle] = [binary(in_cycle)]
            if strays:
                self.pins[strobe] = [binary(self._logic.mux(in_cycle, asks, self.pins[STRAY + strobe][0][0]))]

    def _read(self, pin: str | None, counts: int, absent: int) -> int:
        if not pin:
            return absent
        self.unknown[pin] = self._logic.both(counts, self._system.words.known(self.outputs[pin]) ^ 1)
        return self.outputs[pin][0][0]

    def _watch_stream(self, stream: Channel) -> None:
        if stream.inbound:
            self._read(stream.ready, self.valid[stream.name], TRUE)
        else:
            self._read(stream.valid, TRUE, TRUE)
            self.valid[stream.name] = self.level(stream, stream.valid)
            self.counts |= {name: self.outputs[name] for name in stream.payload}
        self.moves[stream.name] = self._logic.both(self.valid[stream.name], self.level(stream, stream.ready))

    def _is_write(self, bus: Bus) -> int:
        return self.pins[bus.pins["write"]][0][0] if "write" in bus.pins else FALSE

    def _watch_bus(self, bus: Bus, waiting: Queue) -> None:
        logic, pins, asks = self._logic, bus.pins, self.valid[bus.request.name]
        if bus.protocol is Protocol.APB:
            access = logic.both(asks, waiting.any)
            taken = answers = logic.both(access, self._read(pins.get("ready"), access, TRUE))
            fails = self._read(pins.get("error"), answers, FALSE)
        else:
            in_cycle = self.pins[pins["cyc"]][0][0]
            acknowledges, fails = (self._read(pins.get(role), in_cycle, FALSE) for role in ("ack", "error"))
            answers = logic.both(in_cycle, logic.either(acknowledges, fails))
            taken = logic.both(asks, self._read(pins.get("stall"), asks, answers ^ 1) ^ 1)
            unasked = logic.both(logic.either(acknowledges, fails), logic.either(waiting.any, taken) ^ 1)
            fault = logic.either(unasked, logic.every([in_cycle, acknowledges, fails]))
            self.violations[bus.response.name] = fault, f"`{bus.response.valid}` answers no request, or twice."
        self.moves[bus.request.name] = taken
        begins = taken if "stall" in pins else logic.both(asks, waiting.any ^ 1)
        self._opening[bus.request.name] = begins, [self._is_write(bus)]
        self.valid[bus.response.name] = self.moves[bus.response.name] = answers
        self.counts |= {name: self.outputs[name] for name in bus.response.payload}
        if data := pins.get("rdata"):
            no_data = logic.either(fails, logic.mux(waiting.any, waiting.head[0], self._is_write(bus)))
            self.counts[data] = [self._system.words.pick(no_data, X, bit) for bit in self.outputs[data]]

    def _respond(self, buses: Sequence[tuple[Bus, Queue]], offers: Mapping[str, Offer]) -> dict[str, int]:
        """Drives the inputs of a manager's ports. Outside a response, they are as free as the protocol allows.

        Wishbone may answer in the request's own cycle. This returns its `cyc` and `stb` as they are with no answer.
        """
        logic, wishbone = self._logic, [bus.pins for bus, _ in buses if bus.protocol is Protocol.WISHBONE]
        self.pins |= {pins[role]: [LOW] for pins in wishbone for role in ("ack", "error") if role in pins}
        low = self._half_cycle(self._state, LOW)
        before = {pins[own]: low(self._circuit.outputs[pins[own]][0][0]) for pins in wishbone for own in ("cyc", "stb")}
        for bus, waiting in buses:
            pins, offer, is_due = bus.pins, offers[bus.response.name], waiting.any
            if bus.protocol is Protocol.WISHBONE:
                is_taken = logic.both(before[pins["stb"]], self.level(bus.request, bus.request.ready))
                is_due = logic.both(before[pins["cyc"]], logic.either(is_due, is_taken))
            self.moves[bus.response.name] = answers = logic.both(is_due, offer.valid)
            bits = iter(offer.payload)
            for name in bus.response.payload:
                self.pins[name] = [binary(logic.mux(answers, next(bits), idle[0])) for idle in self.pins[name]]
            if bus.protocol is Protocol.APB:
                self.pins[pins["ready"]] = [binary(logic.mux(is_due, answers, self.pins[pins["ready"]][0][0]))]
            else:
                fails = self.pins[pins["error"]][0][0] if "error" in pins else FALSE
                self.pins[pins["ack"]] = [binary(logic.both(answers, fails ^ 1))]
        return before

    def _watch_manager(self, bus: Bus, waiting: Queue, unanswered: Mapping[str, int]) -> None:
        """Without `stall`, a request is a transfer in its first cycle, and must then be held until it is answered."""
        logic, pins, request = self._logic, bus.pins, bus.request
        if bus.protocol is Protocol.APB:
            asks = self._read(pins["sel"], TRUE, FALSE)
            faults = [logic.both(asks, logic.differ(self._read(pins["enable"], asks, FALSE), waiting.any))]
        else:
            in_cycle = self._read(pins["cyc"], TRUE, FALSE)
            asks = logic.both(in_cycle, self._read(pins["stb"], in_cycle, FALSE))
            faults = [logic.differ(self.outputs[pins[own]][0][0], unanswered[pins[own]]) for own in ("cyc", "stb")]
            faults.append(logic.both(waiting.any, in_cycle ^ 1))
        self.counts |= {name: self.outputs[name] for name in request.payload}
        if "wdata" in pins and "write" in pins:
            is_read = self.outputs[pins["write"]][0][1]
            self.counts[pins["wdata"]] = [
                self._system.words.pick(is_read, X, bit) for bit in self.outputs[pins["wdata"]]
            ]
        if "stall" in pins:
            begins, rails = logic.both(asks, self.level(request, request.ready)), []
        else:
            begins = logic.both(asks, waiting.any ^ 1)
            rails = [rail for name in request.payload for bit in self.counts[name] for rail in bit[:2]]
            changed = logic.some(logic.differ(*pair) for pair in zip(rails, waiting.head, strict=True))
            faults.append(logic.both(waiting.any, logic.either(asks ^ 1, changed)))
        self.valid[request.name], self.moves[request.name] = asks if "stall" in pins else begins, begins
        self._opening[request.name] = begins, rails
        message = f"The request on `{request.valid}` is not held until its answer, as {bus.protocol} requires."
        self.violations[request.name] = logic.some(faults), message
