"""The SystemVerilog form of a testbench that compares by transaction."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...hdl import escaped
from ...hdl.handshakes import Channel
from .plan import ROUNDS, STALL, Plan
from .wiring import SIDES, Wiring, label, model_source, unit, wrapped


def testbench_source(plan: Plan) -> bytes:
    components = Path(__file__).with_name("components.sv").read_text()
    return f"""// A self-checking testbench for {plan.interface.top}, written by Gatewright.
// The design and a reference model get the same transfers, and must give the same ones in the same order. Latency
// and buffering are free. It prints PASS, or FAIL and why. +seed=N gives other stimulus, and +rounds=N more.
`timescale {plan.interface.timescale}

{components.replace("STREAMS", str(1 + len(plan.handshakes.channels)))}
{_Top(plan).text()}
// The reference model.
{model_source(plan.reference)}
""".encode()


class _Top(Wiring):
    """The module `tb`. `cocotb.py` writes the same sequence in Python, and the two must stay in step."""

    def text(self) -> str:
        parts = [*self.connections(), self._control(), self._traffic(), self._sequence()]
        body = "logic tb_clk = 0, tb_reset = 1;\nalways #5 tb_clk = !tb_clk;\n" + "\n\n".join(map("\n".join, parts))
        return f"module tb;\n  import tb_pkg::*;\n{textwrap.indent(body, '  ')}\nendmodule\n"

    def component(self, channel: Channel, ports: Sequence[str]) -> str:
        settings = [f'.NAME("{label(channel)}")', f".WIDTH({self.width(channel)})"]
        settings += [f".STREAM({self.stream_number(channel)})", *[".REPLIES(1)"] * (channel in self.handshakes.replies)]
        head = f"{'tb_driver' if channel.inbound else 'tb_scoreboard'} #({', '.join(settings)})"
        return wrapped(f"{head} {unit(channel)} (tb_clk, tb_reset, {', '.join(ports)});")

    def _control(self) -> Iterator[str]:
        idle = " && ".join(f"{unit(channel)}.idle()" for channel in self.handshakes.channels)
        counts = " + ".join(f"{unit(channel)}.transfers" for channel in self.handshakes.channels)
        yield "// Waits until both sides have been idle for some cycles. A design that stalls for ever fails here."
        yield "task automatic drain(input int cycles);\n  int quiet, transfers, earlier;\n  quiet = 0;"
        yield "  for (int waited = 0; quiet < cycles; waited++) begin\n    @(negedge tb_clk) earlier = transfers;"
        yield textwrap.indent(
            f"{wrapped(f'quiet = {idle} ? quiet + 1 : 0;')}\n{wrapped(f'transfers = {counts};')}", "    "
        )
        yield "    if (transfers != earlier) waited = 0;"
        yield '    if (waited == 1000) fail("tb", "it has stalled, or has lost or added a transfer");\n  end'
        for name in self.handshakes.other_outputs:
            got, wanted = (self.wire(side, name) for side in SIDES)
            yield f'  if (({got} ^ {wanted}) !== ({wanted} ^ {wanted})) fail("{name}", "it is wrong when idle");'
        yield "endtask"
        if self.interface.resets:
            yield "\ntask automatic apply_reset(input int cycles);\n  tb_reset = 1;"
            yield from (f"  {escaped(name)} = {self.widths[name]}'(random_word(0));" for name in self.handshakes.steady)
            yield "  repeat (cycles) @(negedge tb_clk);\n  tb_reset = 0;\nendtask"

    def _traffic(self) -> Iterator[str]:
        yield "task automatic choose_pace();"
        paced = filter(self.can_wait, self.handshakes.channels)
        yield textwrap.indent(wrapped(" ".join(f"{unit(channel)}.choose_pace();" for channel in paced)), "  ")
        yield "endtask\n\ntask automatic send_random(input int count);"
        if self.handshakes.racing:
            yield "  // Writes, reads, or both. A read that races a write to its word has no one right answer, so when"
            yield "  // both run, one has the even words and the other has the odd."
            yield f"  int kind, odd;\n  kind = below(0, {2 + self.plan.overlaps_reads});\n  odd = below(0, 2);"
        yield "  repeat (count) begin"
        for channel, role, bit in self.traffic():
            value, condition = f"{unit(channel)}.random_data()", f"if (kind != {int(role != 'ar')}) " if role else ""
            if bit:
                mask = f"{self.width(channel)}'h{bit:x}"
                value = f"{value} & ~{mask} | (odd == {int(role != 'ar')} ? {mask} : '0)"
            yield f"    {condition}{unit(channel)}.send({value});"
        yield "  end\nendtask"

    def _sequence(self) -> Iterator[str]:
        has_reset = bool(self.interface.resets)
        yield "initial begin\n  int seed, rounds;"
        yield '  if (!$value$plusargs("seed=%d", seed)) seed = 0;'
        yield f'  if (!$value$plusargs("rounds=%d", rounds)) rounds = {ROUNDS};\n  set_seed(seed);'
        yield "  apply_reset(3);" if has_reset else "  @(negedge tb_clk) tb_reset = 0;"
        yield "  for (int round = 0; round < rounds; round++) begin\n    choose_pace();"
        yield "    send_random(1 + below(0, 8) + (round % 25 == 24 ? 100 : 0));"
        if has_reset and self.plan.resets_in_traffic:
            yield "    if (round % 5 == 2) begin\n      repeat (2 + below(0, 8)) @(negedge tb_clk);"
            yield "      apply_reset(1);\n    end"
        yield "    drain(8);\n  end"
        if stalled := self.long_stalled():
            stops = " ".join(f"{unit(channel)}.percent = 0;" for channel in stalled)
            yield textwrap.indent(f"// A long stall.\n{wrapped(stops)}", "  ")
            for channel, is_random, count in self.traffic_in_stall():
                value = f"{unit(channel)}.random_data()" if is_random else "0"
                yield f"  repeat ({count}) {unit(channel)}.send({value}); repeat ({STALL}) @(negedge tb_clk);"
            yield "  choose_pace(); drain(8);"
        for case in self.plan.directed:
            yield f"\n  // Directed: {case.purpose}\n  repeat (8) begin"
            yield "    apply_reset(1);\n    choose_pace();" if has_reset else "    choose_pace();"
            for channel in self.inbound:
                values = case.transfers.get(channel.name, ())
                yield from (f"    {unit(channel)}.send({self.width(channel)}'h{value:x});" for value in values)
            yield "    drain(8);\n  end"
        yield "  drain(200);"
        if self.outbound:
            checked = " + ".join(f"{unit(channel)}.transfers" for channel in self.outbound)
            yield textwrap.indent(wrapped(f'if ({checked} == 0) fail("tb", "nothing was checked");'), "  ")
        yield '  $display("PASS");\n  $finish;\nend'
