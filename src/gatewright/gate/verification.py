"""Screens a testbench that an agent wrote, so that it can only drive the design's inputs and observe the design.

Simulators are given the preprocessed tokens, so no macro of a buggy variant's reaches the testbench.
"""

from msgspec import structs

from .. import hdl
from ..hdl import Design
from ..hdl.testbench_sealing import seal_testbench, unattached_monitors
from ..testing.findings import Finding, unbuilt
from .trial import Trial


def screen(bench: Design, trial: Trial) -> Design | Finding:
    """The testbench as a simulator may be given it, or the finding that it is refused.

    One that no agent can edit is returned as it is.
    """
    written = [path for path in bench.files if trial.pack.is_testbench(path)]
    if not written:
        return bench
    if faults := hdl.syntax_errors(bench):
        return unbuilt(f"The testbench does not compile.\n{trial.describe(faults)}")
    expanded, top = hdl.expand(bench), trial.design.top
    if top in hdl.names(expanded).modules:
        return unbuilt(f"The testbench defines `{top}` itself, so the design would not be tested.")
    sealed = trial.sealed(expanded)
    if isinstance(sealed, Finding):
        return sealed
    chosen = structs.replace(expanded, top=bench.top or "".join(hdl.driving_roots(expanded, sealed)[:1]))
    if not chosen.top or not hdl.placements(chosen, sealed):
        return unbuilt(f"No testbench instantiates `{top}` yet. Write one in {', '.join(written)}.")
    # An agent's macro or header can put its code in a file of the user's.
    without = hdl.expand(bench.with_files(dict.fromkeys(written, b""))).files
    suspects = {path for path, data in chosen.files.items() if path in written or without.get(path) != data}
    if unattached := [monitor for monitor in unattached_monitors(chosen) if monitor.path in suspects]:
        return unbuilt(str(unattached[0]))
    if faults := tuple(fault for fault in hdl.errors(hdl.together(chosen, sealed)) if fault.path in suspects):
        return unbuilt(f"The testbench does not compile.\n{trial.describe(faults)}")
    sealed_bench = seal_testbench(chosen, sealed, suspects, dict(trial.design.parameters))
    if isinstance(sealed_bench, hdl.Refusal):
        return unbuilt(f"The testbench is refused.\n{trial.describe(sealed_bench.reasons)}")
    return sealed_bench
