"""For `holdout`: a stand-in design that plays back recorded outputs, and finding the X and Z in those outputs."""

import itertools
import re
from collections import defaultdict

from msgspec import structs

from ... import hdl
from ...hdl import RESERVED, Design, Direction, Source, escaped
from ...sim import Simulator, Waves, replay

Places = dict[str, set[tuple[int, int]]]
"""By port, some of its digits: the step, and the place in the value's text."""
_MAX_TAPE_STEPS = 100_000


def tape(design: Design, waves: Waves) -> Design | None:
    """A stand-in for a design that ignores its inputs, and plays back recorded outputs at their times."""
    interface = hdl.interface(design)
    if (
        not interface
        or len(waves) > _MAX_TAPE_STEPS
        or any(port.unpacked or port.direction == Direction.INOUT for port in interface.ports)
    ):
        return None
    columns = {**waves.inputs, **waves.outputs}
    ports = ", ".join(
        f"{'input' if port.direction == Direction.INPUT else 'output reg'} {'signed' if port.signed else ''} "
        f"[{len(columns[port.name][0]) - 1}:0] {escaped(port.name)}"
        for port in interface.ports
        if port.name in columns
    )
    parameters = "".join(f"parameter {escaped(name)} = 0; " for name in interface.parameters)
    outputs = ", ".join(map(escaped, waves.outputs))
    steps, before = [], 0
    for row, group in itertools.groupby(
        zip(waves.times, *waves.outputs.values(), strict=False), lambda step: "".join(step[1:])
    ):
        time = next(group)[0]
        delay = f"#(64'd{time - before}) " if time > before else ""
        steps.append(f"{delay}{{{outputs}}} <= {len(row)}'b{row};")
        before = time
    header = f"`timescale 1ps/1ps\nmodule {escaped(interface.top)}({ports}); {parameters}"
    text = "\n".join([header, "initial begin", *steps, "end", "endmodule\n"])
    packages = tuple(
        source for source in design.sources if b"endpackage" in source.data and b"endmodule" not in source.data
    )
    return Design((*packages, Source(f"{RESERVED}tape.sv", text.encode())), interface.top) if outputs else None


def expectation(design: Design, stimulus: Waves, simulator: Simulator | None, seconds: float) -> Waves | None:
    """The stimulus, with what the design gives for it from its first reset on as `expected`."""
    interface = hdl.interface(design)
    seen = replay(design, stimulus, simulator, seconds) if interface and fits(design, stimulus) else None
    if interface is None or not isinstance(seen, Waves):
        return None
    start = interface.clocking.released_at(seen.inputs)
    expected = {
        name: [bits.replace("z", "x") if step >= start else "x" * len(bits) for step, bits in enumerate(column)]
        for name, column in seen.outputs.items()
    }
    return structs.replace(seen, expected=expected, outputs={})


def fits(design: Design, waves: Waves) -> bool:
    """Whether a test leaves the widths as the design's own parameters have them."""
    interface, columns = hdl.interface(design), {**waves.inputs, **waves.outputs}
    return interface is not None and all(
        len(columns[port.name][0]) == port.width for port in interface.ports if port.name in columns
    )


def suspect_unknowns(waves: Waves, start: int) -> Places:
    """The X and Z digits that a design could have avoided: those after its reset, or, with none, after power-up."""
    found: Places = defaultdict(set)
    for name, column in waves.outputs.items():
        wanted = waves.expected.get(name)
        for place, digits in enumerate(map("".join, zip(*column, strict=True))):
            first = start or (len(digits) - len(digits.lstrip("xz"))) % len(digits)
            for match in re.compile("[xz]").finditer(digits, first):
                if not wanted or wanted[match.start()][place] in "01":
                    found[name].add((match.start(), place))
    return dict(found)


def resolved(waves: Waves, places: Places, unknown: str, floating: str) -> Waves:
    """The waves with other digits for the X and the Z in these places."""
    outputs = {name: list(column) for name, column in waves.outputs.items()}
    for name, digits in places.items():
        for step, place in digits:
            value = outputs[name][step]
            outputs[name][step] = value[:place] + (unknown if value[place] == "x" else floating) + value[place + 1 :]
    return structs.replace(waves, outputs=outputs)
