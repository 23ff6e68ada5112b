"""`simulate`: a self-checking Verilog testbench."""

import bisect
import re

from msgspec import structs

from ... import hdl
from ...hdl import Design
from ...hdl.instrument import audible, still_waiting, telling_waits
from ...pack import Simulate
from ...sim import Build, Simulator, Waves, build, record, replay
from ...testing.findings import Finding, Verdict, failed, unbuilt
from ...testing.mismatches import around, describe, ports_before
from ...testing.readers import judge, reached_its_end
from ...tools.excerpt import excerpt
from ..trial import Trial
from ..verification import screen

_PICOSECONDS = {"fs": 0.001, "ps": 1, "ns": 1e3, "us": 1e6, "ms": 1e9, "s": 1e12}
_TIME = re.compile(r"(?i)(?:\btime\W{0,3}|\bt ?[=:]|\bat|@|^\[) *(\d+(?:\.\d+)?) ?([fpnum]s\b)?")


def run(check: Simulate, trial: Trial) -> Finding:
    bench = screen(trial.bench(check.files, check.top), trial)
    if isinstance(bench, Finding):
        return bench
    sealed = trial.sealed(bench, messages=trial.explain)
    if isinstance(sealed, Finding):
        return sealed
    with build(audible(bench), sealed, check.simulator) as built:
        if not built.ok:
            return trial.blame(bench, sealed, built)
        if reason := tampering(bench, sealed, built):
            return unbuilt(reason)
        outcome = built.run(check.plusargs, check.timeout)
    finding = judge(outcome, check.pass_, check.fail, check.timeout, bench)
    if finding.verdict == Verdict.PASS and not reached_its_end(outcome, bench):
        finding = _stall(bench, sealed, check, built.simulator) or finding
    finding = structs.replace(finding, tool=built.simulator.value)
    if finding.verdict == Verdict.ERROR and any(map(trial.pack.is_testbench, check.files)):
        return structs.replace(finding, verdict=Verdict.FAIL)  # a testbench that an agent writes is not the harness
    if finding.verdict != Verdict.FAIL or not trial.explain or finding.timed_out or hdl.ENDED in finding.feedback:
        return finding
    seen = _own_table(bench, sealed, check) or record(bench, sealed, built.simulator, check.plusargs, check.timeout)
    if seen and (first := next(seen.mismatches(), None)):
        counted = (
            "{mismatches:.0f} of {samples:.0f} samples differ" if "samples" in finding.metrics else "Outputs differ"
        )
        finding = structs.replace(
            finding,
            feedback=f"{counted.format_map(finding.metrics)}, {describe(seen, sealed)}",
            waves=around(seen, first[0]),
            counterexample=structs.replace(seen.window(0, first[0] + 1), outputs={}),
        )
    elif seen and (step := _step_of_report(finding.feedback, seen, bench)) is not None:
        shown = ports_before(seen, step, sealed)
        finding = structs.replace(finding, feedback=f"{finding.feedback}\n{shown}", waves=around(seen, step))
    if outcome.stderr:
        printed = excerpt(outcome.err.splitlines(), 4, 2)
        finding = structs.replace(finding, feedback=f"{finding.feedback}\nThe design printed:\n{printed}")
    return finding


def waves(check: Simulate, trial: Trial) -> Waves | None:
    bench = screen(trial.bench(check.files, check.top), trial)
    if isinstance(bench, Finding):
        return None
    sealed = trial.sealed(bench)
    if isinstance(sealed, Finding):
        return None
    own = _own_table(bench, sealed, check)
    return own or record(bench, sealed, check.simulator, check.plusargs, check.timeout, to_replay=True)


def _stall(bench: Design, sealed: Design, check: Simulate, simulator: Simulator) -> Finding | None:
    """A test that never got as far as its checks has not failed, so a second run finds out whether it did get there."""
    if not (telling := telling_waits(bench)):
        return None
    with build(telling, sealed, simulator) as built:
        outcome = built.run(check.plusargs, check.timeout) if built.ok else None
    if outcome and outcome.ok and (place := still_waiting(outcome.out)):
        return failed(f"{place}: the test was still waiting here for the design when the simulation ended.")
    return None


def _own_table(bench: Design, sealed: Design, check: Simulate) -> Waves | None:
    """A testbench that Gatewright wrote stops at its first mismatch, but its table has every expected value."""
    if b"_rows[0]" not in (text := bench.sources[-1].data) or not (face := hdl.interface(sealed)):
        return None
    from ...testing.table_testbench import table_of

    seen = (table := table_of(text, face)) and replay(sealed, table, check.simulator, check.timeout)
    return seen if isinstance(seen, Waves) else None


def tampering(bench: Design, sealed: Design, built: Build) -> str:
    """How the design drives a signal that is the testbench's to drive, if it does."""
    face = hdl.interface(sealed)
    if face is None:
        return ""
    if contested := hdl.contested_ports(bench, face):
        return f"The testbench drives `{contested[0]}`, so it must be an input."
    has_switches = any(b"tran" in data for data in sealed.files.values())  # Icarus warns of all other drivers
    if (has_switches or built.simulator != Simulator.ICARUS) and (own := hdl.driven_inputs(sealed)):
        return str(own[0])
    inputs = {port.name for port in face.ports if port.direction == hdl.Direction.INPUT}
    coerced = re.findall(r"(?m)^(.+?):\d+: warning: input port (\S+) is coerced to inout", built.log)
    driven = next((name for path, name in coerced if path in bench.files and name in inputs), None)
    return f"The design drives its own input `{driven}`." if driven else ""


def _step_of_report(report: str, seen: Waves, bench: Design) -> int | None:
    """The step at which the testbench first complained, if it said when."""
    if not (said := _TIME.search(report)):
        return None
    text = b"".join(bench.files.values()).decode(errors="replace")
    scale = re.search(r"`timescale\s+(\d+)\s*(\w+)\s*/\s*(\d+)\s*(\w+)", text)
    unit, precision = ((scale[1], scale[2]), (scale[3], scale[4])) if scale else (("1", "ns"), ("1", "ps"))
    # %t prints in the finest precision and %d in the time unit, whatever word the testbench puts after them.
    number, name = (
        ("1", said[2].lower()) if said[2] and "$timeformat" in text else precision if re.search(r"%0?t", text) else unit
    )
    time = float(said[1]) * int(number) * _PICOSECONDS.get(name, 1)
    return max(0, bisect.bisect_left(seen.times, time) - 1) if time <= 1.01 * seen.times[-1] + 1e4 else None
