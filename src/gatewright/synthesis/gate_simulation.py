"""Gate-level simulation, to find where the synthesised netlist behaves differently from its RTL."""

from collections.abc import Sequence

from msgspec import structs

from .. import hdl
from ..hdl import Design, Interface
from ..hdl.variations import powered_up, two_state_sources
from ..netlist import random_stimulus
from ..netlist.frontend import read_failure
from ..sim import Waves, replay
from ..tools.yosys import yosys
from .flow import Unsynthesised

_STEPS = 400
_SETTLING_STEPS = 4


def synthesised(design: Design, seconds: float) -> list[Design] | Unsynthesised:
    """Yosys's netlist as Verilog, with whatever is undefined set to 0, and to 1. Or else why there is none.

    That goes for its registers at power-up too, since gates spread an X further than the source does.
    """
    script = ["proc -noopt; flatten; design -save read"]
    for level in ("zero", "one"):
        script += [
            f"design -load read; setundef -{level}; opt -nodffe -nosdff; opt_clean -purge; splitnets",
            f"write_verilog -noattr {level}.v",
        ]
    result = yosys(
        design.top,
        two_state_sources(design),
        script,
        read_options="--no-proc --ignore-assertions --ignore-timing",
        outputs=["zero.v", "one.v"],
        files={file.path: file.data for file in design.data},
        seconds=seconds,
    )
    if not result.ok:
        return Unsynthesised(str(read_failure(result, design)), result.timed_out)
    by_seed = {0: result.outputs["zero.v"], -1: result.outputs["one.v"]}
    return list(dict.fromkeys(powered_up(Design.of(text, design.top), seed) for seed, text in by_seed.items()))


def differing_output(design: Design, models: Sequence[Design], seconds: float) -> str:
    """An output on which the gates are wrong, however they power up.

    Synthesis drops logic that only a simulator can reach, such as that behind `=== 1'bx`. Its area is then not that of
    the design which the other checks passed.
    """
    # Every edge-triggered input must be known as one, or the stimulus would race with it.
    interface = hdl.interface(structs.replace(design, clocks=None, resets=None))
    if interface is None or any(
        port.unpacked or not port.width for port in interface.ports
    ):  # Yosys reshapes such ports
        return ""
    written = replay(design, _stimulus(interface), seconds=seconds)
    if not isinstance(written, Waves):
        return ""
    expected = {name: [value.replace("z", "x") for value in column] for name, column in written.outputs.items()}
    port = ""
    for model in models:
        seen = replay(model, structs.replace(written, expected=expected), seconds=seconds)
        mismatches = seen.mismatches() if isinstance(seen, Waves) else ()
        if not (port := next((name for step, name in mismatches if step >= _SETTLING_STEPS), "")):
            break
    return port


def _stimulus(interface: Interface) -> Waves:
    """Random, but steady during an asynchronous reset: gates follow what it loads, and a simulator does not."""
    waves = random_stimulus(interface, _STEPS).waves()
    columns = {name: list(column) for name, column in waves.inputs.items()}
    resets = {reset.name: str(reset.active) for reset in interface.resets if reset.asynchronous}
    for step in range(1, len(waves)):
        if any(active in columns[name][step - 1 : step + 1] for name, active in resets.items()):
            for name in columns.keys() - {*resets, *waves.clocks}:
                columns[name][step] = columns[name][step - 1]
    return structs.replace(waves, inputs=columns)
