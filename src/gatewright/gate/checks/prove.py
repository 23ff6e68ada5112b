"""`prove`: assertions hold under all inputs that the assumptions allow."""

from msgspec import structs

from ... import hdl
from ...formal.properties import Truth, prove
from ...hdl.sva.binding import binding_errors, with_binds_inlined, with_properties
from ...hdl.sva.monitors import Monitors
from ...hdl.sva.sequences import UnsupportedError
from ...hdl.sva.undriven import refuse_undriven
from ...pack import Prove
from ...sim import vcd
from ...testing.findings import Finding, Verdict, failed, faulty, passed, unbuilt
from ...testing.mismatches import around, ports_before
from ..trial import Trial
from .equivalent import compiled


def run(check: Prove, trial: Trial) -> Finding:
    monitors = _monitors(check, trial)
    if isinstance(monitors, Finding):
        return monitors
    if finding := _weakened(check, trial, monitors):
        return finding
    count = sum(not assertion.is_assumption for assertion in monitors.assertions)
    if not count:
        has_editable_source = not check.files or any(map(trial.pack.is_testbench, check.files))
        return (failed if has_editable_source else faulty)("There is no assertion to prove, and that is no pass.")
    try:
        proof = prove(monitors, seconds=check.timeout, assume=check.assume)
    except UnsupportedError as error:
        return _refused(error, trial)
    metrics = {"assertions": float(count), "depth": proof.depth}
    if proof.truth == Truth.PROVED:
        places = ", ".join(dict.fromkeys(monitors.left_out))
        unused = f" Not checked, since their module or generate branch is not used: {places}." if places else ""
        return structs.replace(passed(f"{count} proved.{unused}", assertions=count), tool="abc")
    if proof.assertion is None:
        searched = f"None fails in the first {proof.depth} steps. " if proof.depth else ""
        return Finding(verdict=Verdict.UNKNOWN, feedback=searched + proof.reason, metrics=metrics)
    quoted = "" if proof.assertion.path in trial.pack.artifacts.private else f"\n    {proof.assertion.text[:300]}"
    if proof.counterexample is None:
        why = "no input that the assumptions allow ever makes it apply"
        return failed(f"The assertion at {proof.assertion} is vacuous: {why}.{quoted}", **metrics)
    seen = proof.counterexample
    # An edge tests the values from before it.
    ends_on_edge = any(len(set(seen.inputs[name][-2:])) > 1 for name in seen.clocks)
    shown = ports_before(seen, len(seen) - 1 - ends_on_edge, monitors.design) if len(seen) else ""
    return Finding(
        verdict=Verdict.FAIL,
        feedback=f"The assertion at {proof.assertion} fails.{quoted}\n{shown}",
        metrics=metrics,
        score=0.9 - 0.8 / (1 + proof.depth / 8),
        waves=around(seen, len(seen) - 1),
        artifacts={"counterexample.vcd": vcd(seen)},
        tool="abc",
    )


def _monitors(check: Prove, trial: Trial) -> Monitors | Finding:
    """The design and the check's files as one, with FORMAL defined in both."""
    evaluator = trial.pack.evaluator
    pack = structs.replace(
        trial.pack, evaluator=structs.replace(evaluator, defines=(*evaluator.defines, ("FORMAL", "1")))
    )
    trial = Trial(pack, trial.candidate)
    paths = [path for path in check.files if path not in evaluator.sources]
    bench = trial.bench(paths) if paths else None
    unit = compiled(trial, bench)
    if isinstance(unit, Finding):
        return unit
    is_agents = any(map(pack.is_testbench, paths))
    try:
        if bench:
            if faults := hdl.syntax_errors(bench):
                return (unbuilt if is_agents else faulty)(f"The properties do not compile.\n{trial.describe(faults)}")
            whole = with_properties(unit, bench, evaluator.parameters)
            misfit = "The design and the properties do not fit.\n"
            if faults := hdl.errors(whole):
                return unbuilt(misfit + trial.describe(faults))
            if faults := tuple(binding_errors(whole, unit, evaluator.parameters)):
                is_new = dict(trial.candidate) != pack.start
                return (unbuilt if is_new else faulty)(misfit + trial.describe(faults))
            unit = with_binds_inlined(whole)
            if faults := hdl.errors(unit):
                return unbuilt(misfit + trial.describe(faults))
            # Properties are run, so those that an agent wrote are screened as a design is.
            sealed = hdl.seal(unit, trusted=frozenset(() if is_agents else bench.files))
            if isinstance(sealed, hdl.Refusal):
                return (unbuilt if is_agents else faulty)(trial.describe(sealed.reasons))
            unit = sealed
        refuse_undriven(unit, paths)
        return Monitors(unit)
    except UnsupportedError as error:
        return _refused(error, trial)


def _refused(error: UnsupportedError, trial: Trial) -> Finding:
    """The candidate's fault if it changed the file that the error names, and otherwise the harness's."""
    path = error.diagnostic.path
    is_new = path in trial.candidate and trial.candidate[path] != trial.pack.files.get(path)
    return (failed if is_new else faulty)(str(error))


def _weakened(check: Prove, trial: Trial, monitors: Monitors) -> Finding | None:
    """In a design's own files, an assertion that was there must stay, and no assumption may be added."""
    pack = trial.pack
    if dict(trial.candidate) == pack.start:
        return None
    start = _monitors(check, Trial(pack, pack.start))
    before, now = (
        {assertion.text: assertion for assertion in found.assertions if pack.may_edit(assertion.path)}
        if isinstance(found, Monitors)
        else {}
        for found in (start, monitors)
    )
    if added := [assertion for text, assertion in now.items() if assertion.is_assumption and text not in before]:
        return failed(f"{added[0]}: a new assumption could make any assertion true. Remove it.")
    if lost := [
        assertion
        for text, assertion in before.items()
        if not assertion.is_assumption and text not in now and not pack.is_testbench(assertion.path)
    ]:
        return failed(f"This assertion was removed or changed. Put it back.\n    {lost[0].text[:300]}")
    return None
