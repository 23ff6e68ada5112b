"""The SystemVerilog of a testbench that compares by transaction."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from ... import hdl
from ...hdl import Design, Direction, Interface, escaped
from ...hdl.assertions import without_assertions
from ...hdl.handshakes import AxiLite, Bus, Channel, Handshakes, Protocol, address_of
from ...hdl.scanning import code
from ...hdl.unelaborated import only_elaborated

ROUNDS = 100
_MODEL, _LINE = "model_", 116
_SIDES = ("", _MODEL)


class Directed(Struct, frozen=True):
    """Transfers that random stimulus does not come upon."""

    purpose: str
    transfers: Mapping[str, Sequence[int]]
    """By inbound channel."""


class Plan(Struct, frozen=True):
    reference: Design
    interface: Interface
    handshakes: Handshakes
    resets_in_traffic: bool = True
    overlaps_reads: bool = True
    """Whether AXI4-Lite reads run beside writes to other words."""
    tied: int = 0
    """The level of the inputs that are in no handshake."""
    directed: tuple[Directed, ...] = ()


def testbench_source(plan: Plan) -> bytes:
    components = Path(__file__).with_name("components.sv").read_text()
    return f"""// A self-checking testbench for {plan.interface.top}, written by Gatewright.
// The design and a reference model get the same transfers, and must give the same ones in the same order. Latency
// and buffering are free. It prints PASS, or FAIL and why. +seed=N gives other stimulus, and +rounds=N more.
`timescale {plan.interface.timescale}

{components}
{_Top(plan).text()}
// The reference model.
{_model(plan.reference)}
""".encode()


def _model_name(name: str) -> str:
    return f"{name}_model"


def _model(reference: Design) -> str:
    """The modules that the reference uses, renamed, so that they can be compiled beside the design's."""
    plain = only_elaborated(without_assertions(reference))
    text = "\n".join(code(source.data).decode(errors="replace") for source in plain.sources)
    names = "|".join(map(re.escape, hdl.names(plain).public))
    text = re.sub(rf"(?<![\w$'])({names})(?![\w$])", lambda match: _model_name(match[1]), text)
    text = re.sub(r"\s*\n\s*begin\b", " begin", text)
    lines = (line.rstrip().expandtabs(2) for line in text.splitlines())
    return "\n".join(line for line in lines if line and not re.match(r"\s*`(default_nettype|resetall|line)", line))


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _LINE, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


class _Top:
    """The module `tb`. Each port has a wire of its own name, and the model's has `model_` before that."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._interface, self._handshakes = plan, plan.interface, plan.handshakes
        self._widths = {port.name: port.width for port in plan.interface.ports}
        self._inbound = [channel for channel in plan.handshakes.channels if channel.inbound]
        self._outbound = [channel for channel in plan.handshakes.channels if not channel.inbound]
        self._shared = dict.fromkeys(plan.interface.clocking.clock_names, "tb_clk")
        self._shared |= {reset.name: "tb_reset" if reset.active else "!tb_reset" for reset in plan.interface.resets}
        self._shared |= {name: f"{self._widths[name]}'d{plan.tied}" for name in plan.handshakes.other_inputs}
        self._shared |= {name: escaped(name) for name in plan.handshakes.steady}

    def text(self) -> str:
        parts = [self._wires(), self._instance(""), self._instance(_MODEL), self._streams()]
        parts += [self._bus(bus) for bus in self._handshakes.buses]
        parts += [self._order(port) for port in self._handshakes.axi]
        parts += [self._control(), self._traffic(), self._sequence()]
        body = "\n\n".join("\n".join(part) for part in parts)
        return f"module tb;\n  import tb_pkg::*;\n{textwrap.indent(body, '  ')}\nendmodule\n"

    def _wire(self, side: str, port: str) -> str:
        return self._shared.get(port) or escaped(side + port)

    def _unit(self, channel: Channel) -> str:
        return re.sub(r"\W", "_", channel.name).lower() + ("_driver" if channel.inbound else "_scoreboard")

    def _width(self, channel: Channel) -> int:
        return sum(self._widths[name] for name in channel.payload) or 1

    def _payload(self, side: str, channel: Channel) -> str:
        names = [self._wire(side, name) for name in channel.payload]
        return f"{{{', '.join(names)}}}" if names[1:] else "".join(names) or ("" if channel.inbound else "1'b0")

    def _wires(self) -> Iterator[str]:
        yield "logic tb_clk = 0, tb_reset = 1;"
        yield "always #5 tb_clk = !tb_clk;"
        own = [name for name in self._widths if name not in self._shared]
        for width in sorted({self._widths[name] for name in own}):
            names = [self._wire(side, name) for side in _SIDES for name in own if self._widths[name] == width]
            yield _wrapped(f"wire {f'[{width - 1}:0] ' if width > 1 else ''}{', '.join(names)};")
        yield from (f"logic [{self._widths[name] - 1}:0] {escaped(name)} = 0;" for name in self._handshakes.steady)

    def _instance(self, side: str) -> Iterator[str]:
        reference = self._plan.reference
        renamed = hdl.names(reference).public if side else ()
        values = ", ".join(f".{escaped(name)}({value})" for name, value in reference.parameters)
        ports = ", ".join(
            f".{escaped(_model_name(name) if name in renamed else name)}({self._wire(side, name)})"
            for name in self._widths
        )
        module = escaped(_model_name(reference.top) if side else reference.top)
        yield _wrapped(f"{module} {f'#({values}) ' if values else ''}{'tb_model' if side else 'tb_dut'} ({ports});")

    def _level(self, side: str, channel: Channel, pin: str) -> str:
        return ("!" if pin in channel.active_low else "") + self._wire(side, pin) if pin else "1'b1"

    def _moves(self, channel: Channel) -> str:
        return f"{self._unit(channel)}.valid && {self._unit(channel)}.ready"

    def _component(self, channel: Channel, ports: Sequence[str]) -> str:
        kind = "tb_driver" if channel.inbound else "tb_scoreboard"
        fixed = ", .CAN_STALL(0)" if not channel.inbound and not channel.ready else ""
        head = f'{kind} #(.NAME("{self._unit(channel).rpartition("_")[0]}"), .WIDTH({self._width(channel)}){fixed})'
        return _wrapped(f"{head} {self._unit(channel)} (tb_clk, tb_reset, {', '.join(ports)});")

    def _streams(self) -> Iterator[str]:
        for stream in self._handshakes.streams:
            driven = stream.valid if stream.inbound else stream.ready
            outputs = {side: self._wire(side, driven) if driven else "" for side in _SIDES}
            for side in _SIDES[: 1 + stream.inbound] if driven in stream.active_low else ():
                outputs[side] = escaped(f"{side}not_{driven}")
                yield f"wire {outputs[side]};\nassign {self._wire(side, driven)} = !{outputs[side]};"
            if stream.inbound:
                sides = [(outputs[s], self._level(s, stream, stream.ready), self._payload(s, stream)) for s in _SIDES]
                yield self._component(stream, [*sides[0], *sides[1]])
                continue
            ours, theirs = ((self._level(side, stream, stream.valid), self._payload(side, stream)) for side in _SIDES)
            yield self._component(stream, [ours[0], outputs[""], ours[1], *theirs])
            if driven:
                yield f"assign {self._wire(_MODEL, driven)} = 1'b{int(driven not in stream.active_low)};"

    def _bus(self, bus: Bus) -> Iterator[str]:
        """A manager for each side, between the bus's pins and a driver and a scoreboard."""
        requests, responses = list[str](), list[tuple[str, str]]()
        for side in _SIDES:
            pin = {"ready": "1'b1", "error": "1'b0", "write": "1'b0"}
            pin |= {role: self._wire(side, name) for role, name in bus.pins.items()}
            own = side + self._unit(bus.request).removesuffix("_driver")
            is_write = pin["write"]
            if bus.protocol is Protocol.APB:
                takes = answers = f"{pin['sel']} && {pin['enable']} && {pin['ready']}"
                yield f"logic {own}_access = 0;\nassign {pin['enable']} = {own}_access && !tb_reset;"
                yield f"always @(posedge tb_clk) {own}_access <= {pin['sel']} && !({takes});"
            elif "stall" not in pin:
                takes = answers = f"{pin['cyc']} && ({pin['ack']} || {pin['error']})"
                yield f"assign {pin['cyc']} = {pin['stb']};"
            else:
                takes, answers = f"!{pin['stall']}", f"{pin['cyc']} && ({pin['ack']} || {pin['error']})"
                is_write = f"({own}_asked == {own}_answered ? {pin['write']} : {own}_writes[{own}_answered])"
                yield f"logic [7:0] {own}_asked = 0, {own}_answered = 0;\nlogic [255:0] {own}_writes;"
                yield f"assign {pin['cyc']} = {pin['stb']} || {own}_asked != {own}_answered;"
                yield "always @(posedge tb_clk) begin"
                yield f"  {own}_writes[{own}_asked] <= {pin['write']};"
                yield f"  {own}_asked <= tb_reset ? 0 : {own}_asked + 8'({pin['stb']} && {takes});"
                yield f"  {own}_answered <= tb_reset ? 0 : {own}_answered + 8'({answers});\nend"
            requests += [self._wire(side, bus.request.valid), takes, self._payload(side, bus.request)]
            fields = [
                f"{is_write} || {pin['error']} ? {self._widths[name]}'d0 : {pin['rdata']}"
                if name == bus.pins.get("rdata")
                else self._wire(side, name)
                for name in bus.response.payload
            ]
            responses.append((answers, f"{{{', '.join(fields)}}}" if fields else "1'b0"))
        yield self._component(bus.request, requests)
        yield self._component(bus.response, [responses[0][0], "", responses[0][1], *responses[1]])

    def _order(self, port: AxiLite) -> Iterator[str]:
        yield "// AXI4-Lite: a response follows its request."
        for response, requests in port.answers:
            for request in requests:
                waiting = self._unit(request).replace("_driver", "_open")
                yield f"int {waiting} = 0;\nalways @(posedge tb_clk) begin"
                fault = f'fail("{self._unit(response).rpartition("_")[0]}", "a response came before its request");'
                yield f"  if (!tb_reset && {self._unit(response)}.valid && {waiting} == 0) {fault}"
                change = f"int'({self._moves(request)}) - int'({self._moves(response)})"
                yield textwrap.indent(_wrapped(f"{waiting} <= tb_reset ? 0 : {waiting} + {change};"), "  ") + "\nend"

    def _control(self) -> Iterator[str]:
        drained = [f"{self._unit(own)}.drained" for own in self._inbound]
        matched = [f"{self._unit(own)}.unmatched == 0 && !{self._unit(own)}.valid" for own in self._outbound]
        busy = [f"{self._unit(own)}.model_valid" for own in self._outbound]
        yield _wrapped(f"wire tb_idle = {' && '.join([*drained, *matched, *(f'!{own}' for own in busy)])};")
        counts = [f"{self._unit(own)}.{'taken' if own.inbound else 'checked'}" for own in self._handshakes.channels]
        yield _wrapped(f"wire [31:0] tb_progress = {' + '.join(counts)};")
        yield "\n// Waits until both sides have been idle for some cycles. A design that stalls for ever fails here."
        yield "task automatic drain(input int cycles);\n  int quiet, progress;\n  quiet = 0;"
        yield "  for (int waited = 0; quiet < cycles; waited++) begin"
        yield "    @(negedge tb_clk) quiet = tb_idle ? quiet + 1 : 0;"
        yield "    if (progress != tb_progress) waited = 0;\n    progress = tb_progress;"
        yield '    if (waited == 1000) fail("tb", "it has stalled, or has lost or added a transfer");\n  end'
        for name in self._handshakes.other_outputs:
            got, wanted = (self._wire(side, name) for side in _SIDES)
            yield f'  if (({got} ^ {wanted}) !== ({wanted} ^ {wanted})) fail("{name}", "it is wrong when idle");'
        yield "endtask"
        if self._interface.resets:
            yield "\ntask automatic apply_reset(input int cycles);\n  tb_reset = 1;"
            yield from (
                f"  {escaped(name)} = {self._widths[name]}'(random_word());" for name in self._handshakes.steady
            )
            yield "  repeat (cycles) @(negedge tb_clk);\n  tb_reset = 0;\nendtask"

    def _traffic(self) -> Iterator[str]:
        yield "// How often each channel is willing in this round: always, at times or seldom."
        yield "task automatic choose_pace();"
        for channel in self._handshakes.channels:
            yield f"  {self._unit(channel)}.percent = below(3) == 0 ? 100 : 15 + below(70);"
            if not channel.inbound and channel.ready:
                yield f"  {self._unit(channel)}.waits_for_valid = below(4) == 0;"
        yield "endtask\n\ntask automatic send_random(input int count);"
        is_axi = {own.name: role for port in self._handshakes.axi for role, own in port.channels.items()}
        if self._handshakes.racing:
            yield "  // Writes, reads, or both. A read that races a write to its word has no one right answer, so when"
            yield "  // both run, one has the even words and the other has the odd."
            kinds = 3 if self._plan.overlaps_reads else 2
            yield f"  int kind;\n  logic odd;\n  kind = below({kinds});\n  odd = below(2) == 1;"
        yield "  repeat (count) begin"
        for channel in self._inbound:
            unit, role = self._unit(channel), is_axi.get(channel.name, "")
            value, condition = f"{unit}.random_data()", ""
            if role and self._handshakes.racing:
                condition = f"if (kind != {int(role != 'ar')}) "
                if bit := self._word_bit(channel):
                    mask = f"{self._width(channel)}'h{bit:x}"
                    value = f"{value} & ~{mask} | ({'!' if role == 'ar' else ''}odd ? {mask} : '0)"
            yield f"    {condition}{unit}.send({value});"
        yield "  end\nendtask"

    def _word_bit(self, channel: Channel) -> int:
        """The lowest bit of a word's address, as a mask over the channel's payload. 0 if it has none."""
        if not (address := address_of(channel)):
            return 0
        (port,) = (port for port in self._handshakes.axi if channel in port.channels.values())
        low = max(max(map(self._widths.__getitem__, port.channels["r"].payload), default=8) // 8 - 1, 0).bit_length()
        after = channel.payload[channel.payload.index(address) + 1 :]
        return 1 << low + sum(self._widths[name] for name in after) if low < self._widths[address] else 0

    def _sequence(self) -> Iterator[str]:
        has_reset = bool(self._interface.resets)
        yield "initial begin\n  int seed, rounds;"
        yield '  if ($value$plusargs("seed=%d", seed)) state = 2 * seed + 1;'
        yield f'  if (!$value$plusargs("rounds=%d", rounds)) rounds = {ROUNDS};'
        yield "  apply_reset(3);" if has_reset else "  tb_reset = 0;"
        yield "  for (int round = 0; round < rounds; round++) begin\n    choose_pace();"
        yield "    send_random(round % 25 == 24 ? 100 : 1 + below(8));"
        if has_reset and self._plan.resets_in_traffic:
            yield "    if (round % 5 == 2) begin\n      repeat (2 + below(8)) @(negedge tb_clk);"
            yield "      apply_reset(1);\n    end"
        yield "    drain(8);\n  end"
        for case in self._plan.directed:
            yield f"\n  // Directed: {case.purpose}\n  repeat (8) begin"
            yield "    apply_reset(1);\n    choose_pace();" if has_reset else "    choose_pace();"
            for channel in self._inbound:
                values = case.transfers.get(channel.name, ())
                yield from (f"    {self._unit(channel)}.send({self._width(channel)}'h{value:x});" for value in values)
            yield "    drain(8);\n  end"
        yield "  drain(200);"
        if self._outbound:
            yield _wrapped(f"  if ({' + '.join(f'{self._unit(own)}.checked' for own in self._outbound)} == 0)")
            yield '    fail("tb", "no transfer was checked");'
        yield '  $display("PASS");\n  $finish;\nend'


def unsupported(interface: Interface, handshakes: Handshakes) -> str:
    """What these drivers cannot do, or nothing."""
    if odd := [port.name for port in interface.ports if port.unpacked or port.direction == Direction.INOUT]:
        return f"`{odd[0]}` is an array or an inout. Wrap the module in one with plain ports."
    if not all(port.is_subordinate for port in handshakes.axi):
        return "There is no driver for a design that is an AXI4-Lite manager."
    return "" if any(channel.inbound for channel in handshakes.channels) else "No handshake leads into the design."
