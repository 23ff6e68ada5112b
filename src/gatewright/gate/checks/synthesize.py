"""`synthesize`: area, depth and delay from Yosys and ABC."""

from ... import hdl
from ...hdl import Source
from ...hdl.plain_ports import with_plain_ports
from ...hdl.queries import delay_only_block
from ...pack import Synthesize
from ...synthesis.attribution import explain
from ...synthesis.flow import Unsynthesised, synthesise
from ...synthesis.gate_simulation import differing_output
from ...testing.findings import Finding, Verdict, failed, unbuilt
from ..trial import Trial


def run(check: Synthesize, trial: Trial) -> Finding:
    sealed = trial.sealed()
    if isinstance(sealed, Finding):
        return sealed
    if faults := hdl.errors(trial.design):
        return unbuilt(f"The design does not compile.\n{trial.describe(faults)}")
    if where := delay_only_block(sealed):  # Yosys is told to ignore delays, so it would drop the block
        return failed(f"{where}: this block is timed by delays alone, so it cannot be synthesised.")
    sealed = with_plain_ports(sealed)
    result = synthesise(sealed, [Source(path, trial.pack.files[path]) for path in check.liberty], check.timeout)
    if isinstance(result, Unsynthesised):
        verdict = Verdict.UNKNOWN if result.timed_out else Verdict.FAIL
        return Finding(verdict=verdict, feedback=result.reason, timed_out=result.timed_out, tool="yosys")
    if free := result.cells_without_area:  # they would be free to use
        return failed(f"The design needs {', '.join(free)}, for which there is no cell with a known area.")
    if result.mapped.order is None:
        return failed("The design has a combinational loop, so it has no depth. Put a register in the loop.")
    if port := differing_output(sealed, result.models, check.timeout):
        return failed(
            f"The synthesised gates differ from the simulated design on `{port}`. "
            "Look for logic that depends on X or Z, on a delay, or on a signal that its event list lacks."
        )
    metrics = result.metrics
    units = {"area": "" if check.liberty else " (a generic estimate, in NAND2 gates)", "delay": " ns"}
    figures = ", ".join(f"{name} {value:.10g}{units.get(name, '')}" for name, value in metrics.items())
    feedback = "\n".join([f"{figures}.", *explain(sealed, result)])
    return Finding(verdict=Verdict.PASS, metrics=metrics, feedback=feedback, tool="yosys")
