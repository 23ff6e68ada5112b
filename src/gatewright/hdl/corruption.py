"""Corrupting a design's outputs, for a test's negative control.

The outputs are forced from inside the top module, in Verilog-2001. The hierarchy, the parameters and the types of the
ports stay as they are, so any flow can compile the result, and a test can still look inside it.
"""

import enum
import itertools
import re
from collections.abc import Iterator, Sequence

from pyslang import ast

from .design import Design
from .naming import escaped
from .parsing import elaborate
from .ports import Direction, Port, interface
from .rewriter import simulated_only, with_member
from .sealing import RESERVED

MODE, LATE_STEP, FLAG = f"{RESERVED}corruption", f"{RESERVED}late", f"{RESERVED}flag"
"""The plusargs that choose the corruption, the late step and the single-bit output."""
STEPS = f"{RESERVED}steps"
"""The word before a printed count of steps."""
_SPARE = f"{RESERVED}spare"
"""A bit that is forced beside each output, since a concatenation needs no cast to an enum."""
_USUAL_LATE_STEP = 8
_MAX_ELEMENTS = 64


class Corruption(enum.IntEnum):
    NONE = 0
    """The same added source, never switched on. It shows whether a flow objects to the source itself."""
    LOW = enum.auto()
    HIGH = enum.auto()
    DATA_LOW = enum.auto()
    """Only outputs of several bits, so that handshakes still complete."""
    DATA_HIGH = enum.auto()
    FLAG_HIGH = enum.auto()
    """Only one single-bit output, such as `done`, so that the test comes to its verdict too early."""
    LATE = enum.auto()
    """The outputs are inverted for one sample."""
    LATE_BIT = enum.auto()
    """Only their top bits are, so this and `LATE` cannot both give an output of several bits its right value."""


class _ModportOutput(Port, frozen=True):
    """Its name is a path, such as `bus.valid`, as source must spell it."""


def corruptible(design: Design, arrays: bool = True) -> list[Port]:
    """The outputs and inouts that are made of bits, and the outputs of modports.

    Without `arrays`, only plain ones: not every simulator can force an element of an array or of an interface.
    """
    if (found := interface(design)) is None:
        return []
    plain = [port for port in found.outputs if port.width and (arrays or not port.unpacked)]
    return [*plain, *_modport_outputs(design)] if arrays else plain


def _modport_outputs(design: Design) -> Iterator[Port]:
    """Of an array of interfaces only the first is taken, since a test may make the array shorter."""
    for port in elaborate(design).tops[0].body.portList:
        if port.kind != ast.SymbolKind.InterfacePort or not port.modport:
            continue
        instance = port.connection[0]
        while instance and instance.kind == ast.SymbolKind.InstanceArray:
            instance = next(iter(instance.elements), None)
        path = escaped(port.name) + "".join(f"[{span.lower}]" for span in port.declaredRange or ())
        for member in (instance and instance.body.find(port.modport)) or ():
            if member.kind == ast.SymbolKind.ModportPort and member.direction.name == "Out" and member.type.isIntegral:
                yield _ModportOutput(f"{path}.{escaped(member.name)}", Direction.OUTPUT, member.type.bitWidth)


def flags(design: Design) -> list[Port]:
    """The outputs that `FLAG_HIGH` can choose among."""
    return [port for port in corruptible(design, arrays=False) if port.width == 1]


def corrupted(design: Design, corruption: Corruption | None, arrays: bool = True, choice: int = 0) -> Design:
    """A sealed design with one corruption. With None, plusargs choose it, and the design prints its count of steps.

    `choice` moves the late sample on by that many steps, or is the place of an output among the `flags`.
    """
    ports = corruptible(design, arrays)
    data = [port for port in ports if port.width > 1]
    # Verilator stops at a read of plusargs, if a C++ testbench has not passed on its own.
    read_plusargs = [
        f'if (!$value$plusargs("{MODE}=%d", {MODE})) {MODE} = 0;',
        f'if (!$value$plusargs("{LATE_STEP}=%d", {LATE_STEP})) {LATE_STEP} = {_USUAL_LATE_STEP};',
        f'if (!$value$plusargs("{FLAG}=%d", {FLAG})) {FLAG} = 0;',
    ]
    lines = [
        f"integer {MODE}, {LATE_STEP}, {FLAG}, {STEPS}; reg {_SPARE};",
        "initial begin",
        f"{MODE} = {int(corruption or 0)}; {LATE_STEP} = {_USUAL_LATE_STEP + choice}; {FLAG} = {choice};",
        *(read_plusargs if corruption is None else ()),
        f"{STEPS} = 0;",
    ]
    for mode, chosen, bit in (
        (Corruption.LOW, ports, 0),
        (Corruption.HIGH, ports, 1),
        (Corruption.DATA_LOW, data, 0),
        (Corruption.DATA_HIGH, data, 1),
    ):
        forces = (f"force {{{_SPARE}, {name}}} = {{$bits({name})+1{{1'b{bit}}}}};" for name in _signals(chosen))
        lines.append(f"if ({MODE} == {int(mode)}) begin {' '.join(forces)} end")
    for place, name in enumerate(_signals(flags(design))):
        is_chosen = f"{MODE} == {int(Corruption.FLAG_HIGH)} && {FLAG} == {place}"
        lines.append(f"if ({is_chosen}) force {{{_SPARE}, {name}}} = {{$bits({name})+1{{1'b1}}}};")
    lines.append("end")
    if corruption in (None, Corruption.LATE, Corruption.LATE_BIT):
        lines += _late_sample(design, data or ports, prints=corruption is None)
    waived = "".join(f"/* verilator lint_off {name} */ " for name in ("WIDTH", "MULTIDRIVEN", "BLKSEQ", "UNUSED"))
    body = f"/* verilator lint_save */ {waived}{' '.join(lines)} /* verilator lint_restore */"
    return with_member(design, f"\n{simulated_only(body)}\n")


def late_step(printed: Sequence[str]) -> int:
    """A step in the later part of a run, from the counts that a design with plusargs printed in earlier runs.

    The last of those counts, since it is the least likely to have stalled until a watchdog.
    """
    counts = [int(count) for text in printed[-1:] for count in re.findall(rf"{STEPS} (\d+)", text)]
    return max(1, max(counts, default=_USUAL_LATE_STEP) * 3 // 4)


def _signals(ports: Sequence[Port]) -> list[str]:
    names = []
    for port in ports:
        ranges = (range(min(bounds), max(bounds) + 1) for bounds in port.unpacked)
        name = port.name if isinstance(port, _ModportOutput) else escaped(port.name)
        for indices in itertools.islice(itertools.product(*ranges), _MAX_ELEMENTS):
            names.append(name + "".join(f"[{index}]" for index in indices))
    return names


def _late_sample(design: Design, ports: Sequence[Port], prints: bool) -> list[str]:
    """A step is a rising edge of the first clock or, with no clock, a time at which an input changes."""
    found = interface(design)
    inputs = [port for port in (found.ports if found else ()) if port.direction == Direction.INPUT and port.width]
    if not found or not inputs:
        return []
    event = f"posedge {escaped(found.clocks[0].name)}" if found.clocks else " or ".join(_signals(inputs))
    held = {name: f"{RESERVED}held{number}" for number, name in enumerate(_signals(ports))}
    last = f"{RESERVED}last"
    return [
        *(f"reg [$bits({name})-1:0] {copy};" for name, copy in held.items()),
        f"real {last};",
        f"always @({event}) if ($realtime > {last}) begin {last} = $realtime; {STEPS} = {STEPS} + 1;",
        f'if (({STEPS} & ({STEPS} - 1)) == 0) $display("{STEPS} %0d", {STEPS});' if prints else "",
        f"if ({MODE} >= {int(Corruption.LATE)} && {STEPS} == {LATE_STEP}) begin",
        *(
            f"{copy} = ~0; if ({MODE} == {int(Corruption.LATE_BIT)}) {copy} = ~({copy} >> 1); "
            f"{copy} = {copy} ^ {name}; force {{{_SPARE}, {name}}} = {copy};"
            for name, copy in held.items()
        ),
        f"end if ({MODE} >= {int(Corruption.LATE)} && {STEPS} == {LATE_STEP} + 1) begin",
        *(f"release {{{_SPARE}, {name}}};" for name in held),
        "end end",
    ]
