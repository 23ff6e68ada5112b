"""`equivalent`: the design behaves as a reference does, under all inputs."""

from msgspec import structs

from ... import hdl
from ...formal.engine import Method
from ...formal.equivalence import Comparison, Equivalence, compare
from ...hdl import Design
from ...pack import Equivalent, Pack, assemble, design_of
from ...sim import Waves, vcd
from ...sim.standalone import standalone
from ...testing.findings import Cause, Finding, Verdict, passed, unbuilt
from ...testing.mismatches import around, describe
from ...testing.vectors import WaveTest
from ...tools import InputError, suggest
from ..tests import record_test
from ..trial import Trial

_ADVICE = (
    " The outputs must match from power-up, between clock edges too, wherever the reference's are not X. Proofs are"
    " quick where registers keep their meaning, and slow where wide multipliers, dividers or memories are restructured."
)


def run(check: Equivalent, trial: Trial) -> Finding:
    reference = _reference(check, trial.pack)
    sealed = compiled(trial)
    if isinstance(sealed, Finding):
        return sealed
    found = compare(reference, sealed, seconds=check.timeout, assume=check.assume)
    if found.verdict == Equivalence.EQUIVALENT:
        return structs.replace(passed(f"Proved by {found.method}."), tool="abc")
    if found.verdict == Equivalence.UNKNOWN:
        feedback = summary(found, trial.design) + ("" if found.method is Method.SIMULATOR else _ADVICE)
        return Finding(verdict=Verdict.UNKNOWN, feedback=feedback, metrics={"depth": found.depth})
    if found.counterexample is None:
        return unbuilt(found.reason, Cause.PORT_MISMATCH, _mismatched_ports(reference, sealed))
    return Finding(
        verdict=Verdict.FAIL,
        feedback=summary(found, trial.design),
        metrics={"depth": found.depth},
        score=0.9 - 0.8 / (1 + found.depth / 8),
        waves=around(found.counterexample, found.depth - 1),
        counterexample=structs.replace(found.counterexample, outputs={}),
        artifacts=evidence_files(found.counterexample, trial.design),
        tool="abc",
    )


def waves(check: Equivalent, trial: Trial) -> Waves | None:
    """The counter-example, if there is one."""
    wanted = run(check, trial).counterexample
    return record_test(WaveTest(waves=wanted), trial) if wanted else None


def compiled(trial: Trial, bench: Design | None = None) -> Design | Finding:
    """The sealed design, or the finding that it is not legal."""
    sealed = trial.sealed(bench)
    if isinstance(sealed, Design) and (faults := hdl.errors(sealed) or hdl.driven_inputs(sealed)):
        return unbuilt(f"The design does not compile.\n{trial.describe(hdl.errors(trial.design) or faults)}")
    return sealed


def summary(found: Comparison, candidate: Design) -> str:
    """Without the comparison's `detail`, which may quote a private reference."""
    if found.verdict == Equivalence.EQUIVALENT:
        return f"Proved by {found.method}."
    if found.counterexample:
        return f"The outputs differ, {describe(found.counterexample, candidate)}"
    searched = f"There is no difference in the first {found.depth} steps. " if found.depth else ""
    return searched + found.reason


def evidence_files(counterexample: Waves, candidate: Design) -> dict[str, str]:
    """A counter-example as a waveform, and as a testbench that the candidate fails."""
    interface = hdl.interface(candidate)
    assert interface, "it has been simulated"
    parameters = [pair for pair in candidate.parameters if pair[0] in interface.parameters]
    return {
        "counterexample.vcd": vcd(counterexample),
        "counterexample.sv": standalone(interface, counterexample, parameters=parameters),
    }


def _mismatched_ports(reference: Design, candidate: Design) -> list[str]:
    """The candidate's ports that the reference lacks, or declares with another direction or width."""
    wanted, given = (
        {(port.name, port.direction, port.width) for port in interface.ports} if interface else set()
        for interface in (hdl.interface(reference), hdl.interface(candidate))
    )
    return sorted(name for name, _, _ in given - wanted)


def _reference(check: Equivalent, pack: Pack) -> Design:
    """With the pack's own copy of whichever of the design's packages, headers and modules it lacks."""
    start = design_of(pack, pack.start)
    files = {path: pack.files[path] for path in (*check.files, *pack.evaluator.data) if path in pack.files}
    own = assemble(pack, files)
    own = structs.replace(own, headers=(*own.headers, *start.headers))
    defined, roots = hdl.names(own).public, hdl.roots(own)
    top = check.top or (start.top if start.top in defined else roots[0] if len(roots) == 1 else "")
    if top not in defined and not hdl.syntax_errors(own):
        fix = suggest(top, hdl.names(own).modules) if top else " Name it with the check's `top`."
        raise InputError(f"{', '.join(check.files)}: the reference's top module was not found.{fix}")
    design = structs.replace(own, top=top)
    if hdl.errors(design):
        declares = {
            source.path: hdl.names(structs.replace(start, sources=(source,))).public for source in start.sources
        }
        shared = {
            source.path: source.data for source in start.sources if not declares[source.path] & {start.top, *defined}
        }
        design = structs.replace(assemble(pack, shared | files, top), headers=own.headers)
    interface = hdl.interface(design) if pack.evaluator.parameters and not hdl.syntax_errors(design) else None
    parameters = tuple(pair for pair in pack.evaluator.parameters if interface and pair[0] in interface.parameters)
    sealed = hdl.seal(structs.replace(design, parameters=parameters))
    faults = sealed.reasons if isinstance(sealed, hdl.Refusal) else hdl.errors(sealed)
    if faults or isinstance(sealed, hdl.Refusal):
        shown = (str(structs.replace(fault, excerpt="")) for fault in faults[:5])
        raise InputError("\n".join(["The reference does not compile.", *shown]))
    return sealed
