"""`synthesize`: area, depth and delay from Yosys and ABC."""

from collections.abc import Sequence

from msgspec import structs

from .... import hdl
from ....hdl import Design, Interface, Source
from ....hdl.queries import delay_only_block
from ....netlist import random_stimulus
from ....pack import Synthesize
from ....sim import Waves, replay
from ....synthesis.attribution import explain
from ....synthesis.flow import Unsynthesised, synthesise
from ....testing.findings import Finding, Verdict, failed, unbuilt
from ...trial import Trial

_STEPS = 400
_SETTLING_STEPS = 4


def run(check: Synthesize, trial: Trial) -> Finding:
    sealed = trial.sealed()
    if isinstance(sealed, Finding):
        return sealed
    if faults := hdl.errors(trial.design):
        return unbuilt(f"The design does not compile.\n{trial.describe(faults)}")
    if where := delay_only_block(sealed):  # Yosys is told to ignore delays, so it would drop the block
        return failed(f"{where}: this block is timed by delays alone, so it cannot be synthesised.")
    result = synthesise(sealed, [Source(path, trial.pack.files[path]) for path in check.liberty], check.timeout)
    if isinstance(result, Unsynthesised):
        verdict = Verdict.UNKNOWN if result.timed_out else Verdict.FAIL
        return Finding(verdict=verdict, feedback=result.reason, timed_out=result.timed_out, tool="yosys")
    cells = result.mapped.cells.values()
    # A cell that has no area would be free to use.
    if free := sorted({each.type for each in cells if each.type[0] == "$" and (check.liberty or not each.estimate)}):
        return failed(f"The design needs {', '.join(free)}, for which there is no cell with a known area.")
    if result.mapped.order is None:
        return failed("The design has a combinational loop, so it has no depth. Put a register in the loop.")
    if port := _differing_output(sealed, result.models, check.timeout):
        return failed(
            f"The synthesised gates differ from the simulated design on `{port}`. "
            "Look for logic that depends on X or Z, on a delay, or on a signal that its event list lacks."
        )
    path, unmapped = result.mapped.longest(), result.unmapped.cells.values()
    metrics = {
        "area": round(sum(each.estimate or 0 for each in cells) if result.area is None else result.area, 4),
        "cells": len(cells),
        "flops": sum(each.is_flop for each in unmapped),
        "latches": sum(each.is_latch for each in unmapped),
        "depth": len(path.gates) if path else 0,
    } | ({} if result.delay is None else {"delay": round(result.delay, 4)})
    units = {"area": "" if check.liberty else " (a generic estimate, in NAND2 gates)", "delay": " ns"}
    figures = ", ".join(f"{name} {value:.10g}{units.get(name, '')}" for name, value in metrics.items())
    feedback = "\n".join([f"{figures}.", *explain(sealed, result)])
    return Finding(verdict=Verdict.PASS, metrics=metrics, feedback=feedback, tool="yosys")


def _differing_output(design: Design, models: Sequence[Design], seconds: float) -> str:
    """An output on which the gates are wrong, however they power up.

    Synthesis drops logic that only a simulator can reach, such as that behind `=== 1'bx`. Its area is then not that of
    the design which the other checks passed.
    """
    face = hdl.interface(design)
    if face is None or any(port.unpacked or not port.width for port in face.ports):  # Yosys reshapes such ports
        return ""
    written = replay(design, _stimulus(face), seconds=seconds)
    if not isinstance(written, Waves):
        return ""
    expected = {name: [each.replace("z", "x") for each in column] for name, column in written.outputs.items()}
    port = ""
    for model in models:
        seen = replay(model, structs.replace(written, expected=expected), seconds=seconds)
        mismatches = seen.mismatches() if isinstance(seen, Waves) else ()
        if not (port := next((name for step, name in mismatches if step >= _SETTLING_STEPS), "")):
            break
    return port


def _stimulus(face: Interface) -> Waves:
    """Random, but steady during an asynchronous reset: gates follow what it loads, and a simulator does not."""
    waves = random_stimulus(face, _STEPS).waves()
    columns = {name: list(column) for name, column in waves.inputs.items()}
    resets = {reset.name: str(reset.active) for reset in face.resets if reset.asynchronous}
    for step in range(1, len(waves)):
        if any(active in columns[name][step - 1 : step + 1] for name, active in resets.items()):
            for name in columns.keys() - {*resets, *waves.clocks}:
                columns[name][step] = columns[name][step - 1]
    return structs.replace(waves, inputs=columns)
