"""The Verilog that both forms of the testbench share: the design and its model, and each protocol's pins as streams."""

import abc
import re
import textwrap
from collections.abc import Iterator, Sequence

from ... import hdl
from ...hdl import Design, escaped
from ...hdl.assertions import without_assertions
from ...hdl.handshakes import AxiLite, Bus, Channel, Protocol, address_of
from ...hdl.scanning import code
from ...hdl.unelaborated import only_elaborated
from .plan import Plan, sources_of_traffic

MODEL = "model_"
SIDES = ("", MODEL)
_LINE = 116


def _model_name(name: str) -> str:
    return f"{name}_model"


def model_source(reference: Design) -> str:
    """The modules that the reference uses, renamed, so that they can be compiled beside the design's."""
    plain = only_elaborated(without_assertions(reference))
    text = "\n".join(code(source.data).decode(errors="replace") for source in plain.sources)
    names = "|".join(map(re.escape, hdl.names(plain).public))
    text = re.sub(rf"(?<![\w$'])({names})(?![\w$])", lambda match: _model_name(match[1]), text)
    text = re.sub(r"\s*\n\s*begin\b", " begin", text)
    lines = (line.rstrip().expandtabs(2) for line in text.splitlines())
    return "\n".join(line for line in lines if line and not re.match(r"\s*`(default_nettype|resetall|line)", line))


def wrapped(text: str) -> str:
    return textwrap.fill(text, _LINE, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def vector(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def label(channel: Channel) -> str:
    return re.sub(r"^(?=\d)|\W", "_", channel.name).lower()


def unit(channel: Channel) -> str:
    """The name of the channel's driver or scoreboard."""
    return label(channel) + ("_driver" if channel.inbound else "_scoreboard")


def _assertion(channel: Channel, fault: str, why: str) -> str:
    check = f'if (!tb_reset && ({fault}))\n  $fatal(1, "FAIL {label(channel)}: {why}");'
    return f"always @(posedge tb_clk) {check}"


def _counter(name: str, up: str, down: str) -> str:
    count = wrapped(f"always @(posedge tb_clk) {name} <= tb_reset ? 0 : {name} + int'({up}) - int'({down});")
    return f"int {name} = 0;\n{count}"


class Wiring(abc.ABC):
    """Each port has a wire of its own name, and the model's has `model_` before that."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.interface, self.handshakes = plan, plan.interface, plan.handshakes
        self.widths = {port.name: port.width for port in plan.interface.ports}
        self.inbound = [channel for channel in plan.handshakes.channels if channel.inbound]
        self.outbound = [channel for channel in plan.handshakes.channels if not channel.inbound]
        self._shared = dict.fromkeys(plan.interface.clocking.clock_names, "tb_clk")
        self._shared |= {reset.name: "tb_reset" if reset.active else "!tb_reset" for reset in plan.interface.resets}
        self._shared |= {name: f"{self.widths[name]}'d{plan.tied}" for name in plan.handshakes.other_inputs}
        self._shared |= {name: escaped(name) for name in plan.handshakes.steady}

    @abc.abstractmethod
    def component(self, channel: Channel, ports: Sequence[str]) -> str:
        """A driver or a scoreboard on the design's valid, ready and data, and then on the model's.

        A scoreboard has no ready for the model. An output that is not needed is empty.
        """

    def connections(self) -> list[Iterator[str]]:
        """Paragraphs for a module that declares `tb_clk` and `tb_reset`."""
        parts = [self._wires(), self._instance(""), self._instance(MODEL), self._streams()]
        parts += [self._manager(bus) if bus.is_subordinate else self._subordinate(bus) for bus in self.handshakes.buses]
        return parts + [
            self._order(port) if port.is_subordinate else self._replies(port) for port in self.handshakes.axi
        ]

    def wire(self, side: str, port: str) -> str:
        return self._shared.get(port) or escaped(side + port)

    def width(self, channel: Channel) -> int:
        return sum(self.widths[name] for name in channel.payload) or 1

    def can_wait(self, channel: Channel) -> bool:
        """Whether the testbench may leave gaps in the channel, or apply back-pressure."""
        return channel.inbound or bool(channel.ready)

    def stream_number(self, channel: Channel) -> int:
        """Each channel draws from a random stream of its own. Stream 0 is the sequence's."""
        return 1 + self.handshakes.channels.index(channel)

    def traffic(self) -> Iterator[tuple[Channel, str, int]]:
        """Each channel that starts transfers. If reads race writes, also its AXI4-Lite role, and `_word_bit`."""
        roles = {own: role for port in self.handshakes.racing for role, own in port.channels.items()}
        for channel in sources_of_traffic(self.handshakes):
            yield channel, roles.get(channel, ""), self._word_bit(channel) if channel in roles else 0

    def long_stalled(self) -> list[Channel]:
        """The channels that take nothing for a long time."""
        return [channel for channel in self.outbound if channel.ready and self.plan.stalls_long]

    def traffic_in_stall(self) -> Iterator[tuple[Channel, bool, int]]:
        """What is sent meanwhile, in order: on which channel, whether it is random or zeros, and how often.

        On AXI4-Lite a word is written while the answer to a read of it waits.
        """
        for channel, role, _ in sorted(self.traffic(), key=lambda sent: sent[1] != "ar"):
            yield channel, role not in ("ar", "aw"), 1 if role == "ar" else 4

    def _word_bit(self, channel: Channel) -> int:
        """The lowest bit of a word's address, as a mask over the channel's payload. 0 if it has none."""
        if not (address := address_of(channel)):
            return 0
        (port,) = (port for port in self.handshakes.axi if channel in port.channels.values())
        low = max(max(map(self.widths.__getitem__, port.channels["r"].payload), default=8) // 8 - 1, 0).bit_length()
        after = channel.payload[channel.payload.index(address) + 1 :]
        return 1 << low + sum(self.widths[name] for name in after) if low < self.widths[address] else 0

    def _payload(self, side: str, channel: Channel, instead: dict[str, str] | None = None) -> str:
        names = [(instead or {}).get(name) or self.wire(side, name) for name in channel.payload]
        return f"{{{', '.join(names)}}}" if names[1:] else "".join(names) or ("" if channel.inbound else "1'b0")

    def _wires(self) -> Iterator[str]:
        own = [name for name in self.widths if name not in self._shared]
        for width in sorted({self.widths[name] for name in own}):
            names = [self.wire(side, name) for side in SIDES for name in own if self.widths[name] == width]
            yield wrapped(f"wire {vector(width)}{', '.join(names)};")
        yield from (f"logic {vector(self.widths[name])}{escaped(name)} = 0;" for name in self.handshakes.steady)

    def _instance(self, side: str) -> Iterator[str]:
        reference = self.plan.reference
        renamed = hdl.names(reference).public if side else ()
        values = ", ".join(f".{escaped(name)}({value})" for name, value in reference.parameters)
        ports = ", ".join(
            f".{escaped(_model_name(name) if name in renamed else name)}({self.wire(side, name)})"
            for name in self.widths
        )
        module = escaped(_model_name(reference.top) if side else reference.top)
        yield wrapped(f"{module} {f'#({values}) ' if values else ''}{'tb_model' if side else 'tb_dut'} ({ports});")

    def _level(self, side: str, channel: Channel, pin: str) -> str:
        return ("!" if pin in channel.active_low else "") + self.wire(side, pin) if pin else "1'b1"

    def _moves(self, side: str, channel: Channel) -> str:
        return f"{self._level(side, channel, channel.valid)} && {self._level(side, channel, channel.ready)}"

    def _streams(self) -> Iterator[str]:
        for stream in (stream for stream in self.handshakes.streams if stream not in self.handshakes.replies):
            driven = stream.valid if stream.inbound else stream.ready
            outputs = {side: self.wire(side, driven) if driven else "" for side in SIDES}
            for side in SIDES[: 1 + stream.inbound] if driven in stream.active_low else ():
                outputs[side] = escaped(f"{side}not_{driven}")
                yield f"wire {outputs[side]};\nassign {self.wire(side, driven)} = !{outputs[side]};"
            if stream.inbound:
                sides = [(outputs[s], self._level(s, stream, stream.ready), self._payload(s, stream)) for s in SIDES]
                yield self.component(stream, [*sides[0], *sides[1]])
                continue
            ours, theirs = ((self._level(side, stream, stream.valid), self._payload(side, stream)) for side in SIDES)
            yield self.component(stream, [ours[0], outputs[""], ours[1], *theirs])
            if driven:
                yield f"assign {self.wire(MODEL, driven)} = 1'b{int(driven not in stream.active_low)};"

    def _order(self, port: AxiLite) -> Iterator[str]:
        yield "// AXI4-Lite: a response follows its request."
        for response, requests in port.answers:
            for request in requests:
                yield _counter(f"{label(request)}_open", self._moves("", request), self._moves("", response))
            is_unasked = " || ".join(f"{label(request)}_open == 0" for request in requests)
            fault = f"{self.wire('', response.valid)} && ({is_unasked})"
            yield _assertion(response, fault, "a response came before its request")

    def _replies(self, port: AxiLite) -> Iterator[str]:
        yield "// An AXI4-Lite subordinate: each response is held back until its request has been taken."
        for response, requests in port.answers:
            ports = list[str]()
            for side in SIDES:
                counts, offers = [f"{side}{label(own)}_open" for own in requests], f"{side}{label(response)}_offered"
                for count, request in zip(counts, requests, strict=True):
                    yield _counter(count, self._moves(side, request), self._moves(side, response))
                is_due = " && ".join(f"{count} > 0" for count in counts)
                yield f"wire {offers};\nassign {self.wire(side, response.valid)} = {offers} && {is_due};"
                ports += [offers, self._moves(side, response), self._payload(side, response)]
            yield self.component(response, ports)

    def _pins(self, side: str, bus: Bus) -> dict[str, str]:
        absent = {"ready": "1'b1", "error": "1'b0", "write": "1'b0"}
        return absent | {role: self.wire(side, name) for role, name in bus.pins.items()}

    def _masked(self, side: str, bus: Bus, channel: Channel, role: str, is_meaningless: str) -> str:
        """The payload, with zeros in place of the data where the protocol gives it no meaning."""
        if not (name := bus.pins.get(role)):
            return self._payload(side, channel)
        masked = f"{is_meaningless} ? {self.widths[name]}'d0 : {self.wire(side, name)}"
        return self._payload(side, channel, {name: masked})

    def _manager(self, bus: Bus) -> Iterator[str]:
        """A manager for each side, between the bus's pins and a driver and a scoreboard."""
        requests, responses = list[str](), list[tuple[str, str]]()
        for side in SIDES:
            pin, own = self._pins(side, bus), side + label(bus.request)
            is_write, asks, is_shared = (
                pin["write"],
                self.wire(side, bus.request.valid),
                self.plan.shares_bus and not side,
            )
            if is_shared:
                yield f"// Between requests, the design sees what is meant for others.\nlogic [2:0] {own}_others = 0;"
                yield f"always @(posedge tb_clk) {own}_others <= tb_reset ? 0 : {own}_others + 1;"
            if bus.protocol is Protocol.APB:
                takes = answers = f"{pin['sel']} && {pin['enable']} && {pin['ready']}"
                enable = f"{asks} ? {own}_access : {own}_others[0]" if is_shared else f"{own}_access"
                yield f"logic {own}_access = 0;\nassign {pin['enable']} = !tb_reset && ({enable});"
                yield f"always @(posedge tb_clk) {own}_access <= {pin['sel']} && !({takes});"
            elif "stall" not in pin:
                asks = f"{own}_asks"
                takes = answers = f"{asks} && ({pin['ack']} || {pin['error']})"
                yield from self._cycle(side, bus, asks)
            else:
                asks = f"{own}_asks"
                takes, answers = f"!{pin['stall']}", f"{pin['cyc']} && ({pin['ack']} || {pin['error']})"
                is_write = f"({own}_asked == {own}_answered ? {pin['write']} : {own}_writes[{own}_answered])"
                yield f"logic [7:0] {own}_asked = 0, {own}_answered = 0;\nlogic [255:0] {own}_writes;"
                yield from self._cycle(side, bus, f"{asks} || {own}_asked != {own}_answered")
                yield "always @(posedge tb_clk) begin"
                yield f"  {own}_writes[{own}_asked] <= {pin['write']};"
                yield f"  {own}_asked <= tb_reset ? 0 : {own}_asked + 8'({asks} && {takes});"
                yield f"  {own}_answered <= tb_reset ? 0 : {own}_answered + 8'({answers});\nend"
            requests += [asks, takes, self._payload(side, bus.request)]
            responses.append((answers, self._masked(side, bus, bus.response, "rdata", f"{is_write} || {pin['error']}")))
        yield self.component(bus.request, requests)
        yield self.component(bus.response, [responses[0][0], "", responses[0][1], *responses[1]])

    def _cycle(self, side: str, bus: Bus, is_open: str) -> Iterator[str]:
        """Drives a Wishbone subordinate's `cyc` and `stb`, and asserts that it answers only an open request."""
        pin, own = self._pins(side, bus), side + label(bus.request)
        cycle, strobe, is_shared = is_open, f"{own}_asks", self.plan.shares_bus and not side
        if is_shared:
            cycle += f" || !tb_reset && {own}_others[1]"
            if bus.request.valid in self.handshakes.stray_strobes:
                strobe += f" || !tb_reset && !{pin['cyc']} && {own}_others[0]"
        yield f"wire {own}_asks;\nassign {pin['cyc']} = {cycle};\nassign {pin['stb']} = {strobe};"
        if is_shared:
            answers = f"{pin['ack']} || {pin['error']}"
            yield _assertion(bus.response, f"({answers}) && !({is_open})", "it answers no request")
        if "error" in bus.pins and is_shared:
            yield _assertion(bus.response, f"{pin['ack']} && {pin['error']}", "it answers with both ack and err")

    def _subordinate(self, bus: Bus) -> Iterator[str]:
        """A subordinate for each side, which answers each request with its driver's next response."""
        requests, responses, is_pipelined = list[tuple[str, str]](), list[str](), "stall" in bus.pins
        yield f"// A subordinate for the design's {bus.protocol} port, and one for the model's."
        for side in SIDES:
            pin, own = self._pins(side, bus), side + label(bus.request)
            asks = " && ".join(pin[role] for role in (("sel", "enable") if "enable" in pin else ("cyc", "stb")))
            is_due = f"{pin['cyc']} && {own}_open > 0" if is_pipelined else asks
            yield f"wire {own}_offered, {own}_fails, {own}_answered;"
            if is_pipelined:
                yield _counter(f"{own}_open", f"{asks} && !{pin['stall']}", f"{own}_answered")
            yield f"assign {own}_answered = {is_due} && {own}_offered;"
            errs = f"{own}_answered && {own}_fails" if self.plan.bus_errors else "1'b0"
            levels = {"ready": f"{own}_offered", "error": errs, "ack": f"{own}_answered && !{pin['error']}"}
            yield from (f"assign {pin[role]} = {level};" for role, level in levels.items() if role in bus.pins)
            data = self._payload(side, bus.response, {bus.pins.get("error", ""): f"{own}_fails"})
            responses += [f"{own}_offered", f"{own}_answered", data]
            payload = self._masked(side, bus, bus.request, "wdata", f"!{pin['write']}")
            requests.append((asks if is_pipelined else f"{own}_answered", payload))
        pin, own = self._pins("", bus), label(bus.request)
        if is_pipelined:
            yield f"wire {own}_ready;\nassign {pin['stall']} = !{own}_ready, {self.wire(MODEL, bus.pins['stall'])} = 0;"
            yield _assertion(bus.request, f"{own}_open > 0 && {pin['cyc']} !== 1", "the cycle ended before its answer")
        else:
            yield from self._request_is_held(bus, requests[0][1])
        yield self.component(bus.request, [requests[0][0], f"{own}_ready" * is_pipelined, requests[0][1], *requests[1]])
        yield self.component(bus.response, responses)

    def _request_is_held(self, bus: Bus, payload: str) -> Iterator[str]:
        pin, own = self._pins("", bus), label(bus.request)
        is_open = pin["sel"] if bus.protocol is Protocol.APB else f"{pin['cyc']} && {pin['stb']}"
        yield f"logic {own}_waits = 0;\nlogic {vector(self.width(bus.request))}{own}_held;"
        yield f"wire {own}_open = {is_open};\n" + wrapped(
            f"wire {vector(self.width(bus.request))}{own}_now = {payload};"
        )
        yield f"always @(posedge tb_clk) {own}_waits <= !tb_reset && {own}_open && !{own}_answered;"
        yield f"always @(posedge tb_clk) {own}_held <= {own}_now;"
        yield _assertion(bus.request, f"{own}_open !== 0 && {own}_open !== 1", "the request is X")
        changes = f"{own}_waits && (!{own}_open || {own}_now !== {own}_held)"
        yield _assertion(bus.request, changes, "the request changed before its answer")
        if bus.protocol is Protocol.APB:
            fault = f"{own}_open && {pin['enable']} !== {own}_waits"
            yield _assertion(bus.request, fault, "the access phase must follow one cycle of setup")
