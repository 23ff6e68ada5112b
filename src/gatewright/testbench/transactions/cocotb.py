"""The cocotb form of a testbench that compares by transaction.

Its stimulus is that of the SystemVerilog form, cycle for cycle, so one mutation score holds for both.
"""

import keyword
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from ... import hdl
from ...hdl import Design, Refusal
from ...hdl.handshakes import Channel
from ...pack import Cocotb
from ...testing import Verdict
from ...testing.cocotb.test import CocotbTest
from ...testing.flow import Checkout
from ..emit import NAME
from .plan import ROUNDS, STALL, Plan
from .wiring import SIDES, Wiring, label, model_source, unit, vector, wrapped

TESTS = "test_transactions.py"
FILES = (TESTS, NAME, "Makefile")
_MAKEFILE = f"""\
# make DESIGN="design.sv other.sv" [SIM=verilator] [SEED=N] [ROUNDS=N]
SIM ?= icarus
VERILOG_SOURCES = $(DESIGN) {NAME}
# Another DESIGN may be older than the last build.
CUSTOM_COMPILE_DEPS += always
.PHONY: always
ifeq ($(SIM), verilator)
  COMPILE_ARGS += -Wno-fatal
endif
ifeq ($(filter 1.%, $(shell cocotb-config --version)),)
  COCOTB_TOPLEVEL = tb
  COCOTB_TEST_MODULES = {Path(TESTS).stem}
else
  TOPLEVEL = tb
  MODULE = {Path(TESTS).stem}
endif
include $(shell cocotb-config --makefiles)/Makefile.sim
"""


def cocotb_files(plan: Plan) -> dict[str, bytes]:
    bench = _Bench(plan)
    texts = bench.python(), bench.verilog(), _MAKEFILE
    return {name: text.encode() for name, text in zip(FILES, texts, strict=True)}


def cocotb_test(files: dict[str, bytes], design: Design) -> CocotbTest:
    """Those files as a test of a design."""
    wrapper, paths = Design.of(files[NAME], "tb", f"tb/{NAME}"), tuple(source.path for source in design.sources)
    checkout = Checkout({f"tb/{name}": data for name, data in files.items()}, design_paths=paths)
    options = Cocotb(files=(f"tb/{TESTS}",), top="tb")
    return CocotbTest(checkout=checkout, bench=wrapper, wrapper=wrapper, options=options, seconds=options.timeout)


def why_cocotb_fails(files: dict[str, bytes], design: Design) -> str:
    """Why a design does not pass those files under cocotb, or nothing if it does."""
    design = hdl.expand(design)
    test = cocotb_test(files, design)
    if isinstance(sealed := test.seal(design), Refusal):
        return str(sealed)
    finding = test.run(sealed)
    return "" if finding.verdict == Verdict.PASS else finding.feedback


class _Bench(Wiring):
    def verilog(self) -> str:
        body = "logic tb_clk = 0, tb_reset = 1;\n" + "\n\n".join(map("\n".join, self.connections()))
        return f"""// {self.interface.top} beside a reference model, for {TESTS}. Written by Gatewright.
`timescale {self.interface.timescale}

module tb;
{textwrap.indent(body, "  ")}
endmodule

// The reference model.
{model_source(self.plan.reference)}
"""

    def component(self, channel: Channel, ports: Sequence[str]) -> str:
        """The signals that Python drives or reads, joined to the pins."""
        pins = [side + pin for side in SIDES for pin in ("valid", "ready", "data")]
        pins = [pin for pin in pins if channel.inbound or pin != "model_ready"]
        lines = [f"// For {unit(channel)}."]
        for pin, port in zip(pins, ports, strict=True):
            name = f"tb_{label(channel)}_{pin}"
            declared = vector(self.width(channel) if pin.endswith("data") else 1) + name
            if pin.endswith("ready") == channel.inbound:
                lines.append(wrapped(f"wire {declared} = {port};"))
                continue
            start, value = {"valid": (" = 0", f"{name} && !tb_reset"), "ready": (" = 1", name)}.get(
                pin[-5:], ("", name)
            )
            lines.append(wrapped(f"logic {declared}{start};" + (f" assign {port} = {value};" if port else "")))
        return "\n".join(lines)

    def python(self) -> str:
        components = Path(__file__).with_name("components.py.txt").read_text()
        methods = "\n\n".join(map("\n".join, (self._setup(), self._control(), self._traffic())))
        return f'''"""A self-checking cocotb testbench for {self.interface.top}, written by Gatewright.

The design and a reference model get the same transfers, and must give the same ones in the same order. Latency and
buffering are free. SEED=N in the environment gives other stimulus, and ROUNDS=N more.
"""

{components}

class Bench:
{textwrap.indent(methods, "    ")}


@cocotb.test()
async def transactions(dut):
{textwrap.indent(chr(10).join(self._sequence()), "    ")}
'''

    def _setup(self) -> Iterator[str]:
        yield "def __init__(self, dut):\n    self.dut, self.random = dut, Random(0)"
        for channel in self.handshakes.channels:
            kind, replies = "Driver" if channel.inbound else "Scoreboard", channel in self.handshakes.replies
            arguments = f'dut, "{label(channel)}", stream={self.stream_number(channel)}{", replies=True" * replies}'
            yield f"    self.{unit(channel)} = {kind}({arguments})"
        yield "    self.channels = [own for own in vars(self).values() if isinstance(own, Channel)]"
        ((multiple, time_unit),) = re.findall(r"^(\d+)\s*(\w+)", self.interface.timescale)
        time_unit = "sec" if time_unit == "s" else time_unit
        yield f'''
async def start(self):
    clock = Clock(self.dut.tb_clk, {10 * int(multiple)}, "{time_unit}")
    cocotb.start_soon(clock.start(start_high=False))
    await Timer({multiple}, "{time_unit}")
    cocotb.start_soon(self.run_channels())

async def run_channels(self):
    while True:
        await RisingEdge(self.dut.tb_clk)
        reset = bits(self.dut.tb_reset) == "1"
        for channel in self.channels:
            channel.on_clock(reset)

async def wait(self, cycles):
    for _ in range(cycles):
        await FallingEdge(self.dut.tb_clk)'''

    def _control(self) -> Iterator[str]:
        yield '''async def drain(self, cycles):
    """Waits until both sides have been idle for some cycles. A design that stalls for ever fails here."""
    quiet = waited = transfers = 0
    while quiet < cycles:
        await self.wait(1)
        quiet = quiet + 1 if all(channel.idle() for channel in self.channels) else 0
        earlier, transfers = transfers, sum(channel.transfers for channel in self.channels)
        waited = waited + 1 if transfers == earlier else 0
        assert waited < 1000, "it has stalled, or has lost or added a transfer"'''
        for name in self.handshakes.other_outputs:
            got, wanted = (f"bits({_handle(side + name)})" for side in SIDES)
            yield f"    assert matches({got}, {wanted}), {f'{name} is wrong when idle'!r}"
        yield "\nasync def apply_reset(self, cycles):\n    self.dut.tb_reset.value = 1"
        for name in self.handshakes.steady if self.interface.resets else ():
            yield f"    {_handle(name)}.value = self.random.word() % 2**{self.widths[name]}"
        yield "    await self.wait(cycles)\n    self.dut.tb_reset.value = 0"

    def _traffic(self) -> Iterator[str]:
        yield "def choose_pace(self):"
        yield from (f"    self.{unit(own)}.choose_pace()" for own in self.handshakes.channels if self.can_wait(own))
        yield "\ndef send_random(self, count):"
        if self.handshakes.racing:
            yield "    # Writes, reads, or both. A read that races a write to its word has no one right answer, so when"
            yield "    # both run, one has the even words and the other has the odd."
            yield f"    kind, odd = self.random.below({2 + self.plan.overlaps_reads}), self.random.below(2)"
        yield "    for _ in range(count):"
        for channel, role, bit in self.traffic():
            value = f"self.{unit(channel)}.random_data()"
            value += f" & ~{bit:#x} | {bit:#x} * (odd == {int(role != 'ar')})" if bit else ""
            condition = f"if kind != {int(role != 'ar')}:\n            " if role else ""
            yield f"        {condition}self.{unit(channel)}.send({value})"

    def _sequence(self) -> Iterator[str]:
        has_reset = bool(self.interface.resets)
        yield f"bench = Bench(dut)\nawait bench.start()\nawait bench.apply_reset({3 if has_reset else 1})"
        yield f'for round_ in range(int(os.environ.get("ROUNDS", {ROUNDS}))):\n    bench.choose_pace()'
        yield "    bench.send_random(1 + bench.random.below(8) + (100 if round_ % 25 == 24 else 0))"
        if has_reset and self.plan.resets_in_traffic:
            yield "    if round_ % 5 == 2:\n        await bench.wait(2 + bench.random.below(8))"
            yield "        await bench.apply_reset(1)"
        yield "    await bench.drain(8)"
        if stalled := self.long_stalled():
            yield "\n# A long stall."
            yield from (f"bench.{unit(channel)}.percent = 0" for channel in stalled)
            for channel, is_random, count in self.traffic_in_stall():
                value = f"bench.{unit(channel)}.random_data()" if is_random else "0"
                yield f"for _ in range({count}):\n    bench.{unit(channel)}.send({value})\nawait bench.wait({STALL})"
            yield "bench.choose_pace()\nawait bench.drain(8)"
        for case in self.plan.directed:
            yield f"\n# Directed: {case.purpose}\nfor _ in range(8):"
            yield "    await bench.apply_reset(1)\n" * has_reset + "    bench.choose_pace()"
            for channel in self.inbound:
                yield from (
                    f"    bench.{unit(channel)}.send({value:#x})" for value in case.transfers.get(channel.name, ())
                )
            yield "    await bench.drain(8)"
        yield "await bench.drain(200)"
        if self.outbound:
            yield "checked = sum(channel.transfers for channel in bench.channels if isinstance(channel, Scoreboard))"
            yield 'assert checked, "nothing was checked"'


def _handle(name: str) -> str:
    return f"self.dut.{name}" if name.isidentifier() and not keyword.iskeyword(name) else f"getattr(self.dut, {name!r})"
