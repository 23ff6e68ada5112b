"""`prove`: assertions hold, and covers can be reached, under all inputs that the assumptions allow."""

import contextlib
from collections import Counter
from collections.abc import Collection

from msgspec import structs

from ... import hdl
from ...formal.properties import Proof, PropertyResult, Truth, prove
from ...hdl import Design
from ...hdl.sva.binding import binding_errors, with_binds_inlined, with_properties
from ...hdl.sva.idioms import with_idioms_declared
from ...hdl.sva.refusals import UnsupportedError
from ...hdl.sva.specification import Role, Specification, specification_of
from ...hdl.sva.undriven import refuse_undriven
from ...hdl.sva.weakening import formal_only, weakening
from ...pack import Prove
from ...sim import vcd
from ...testing.findings import Finding, Verdict, failed, faulty, passed, unbuilt
from ...testing.mismatches import around, cycles, ports_before
from ..trial import Trial
from . import prove_job

_WORST_FIRST = (Truth.REFUTED, Truth.VACUOUS, Truth.UNREACHABLE, Truth.UNKNOWN)
_ENGINES_SHARE = 0.9
"""Of the time limit, so that the verdicts that were reached are not lost to it."""
_MAX_LISTED = 12


def run(check: Prove, trial: Trial) -> Finding:
    if check.job:
        return prove_job.run(check, trial)
    whole = with_assertions(check, trial)
    if isinstance(whole, Finding):
        return whole
    try:
        specification = specification_of(whole)
        if weakened := _weakened(check, trial, specification):
            return failed(weakened)
        if all(statement.assertion.role is Role.ASSUME for statement in specification.statements):
            has_editable_source = not check.files or any(map(trial.pack.is_testbench, check.files))
            return (failed if has_editable_source else faulty)("There is no assertion to prove, and that is no pass.")
        proof = prove(whole, seconds=_ENGINES_SHARE * check.timeout, assume=check.assume)
    except UnsupportedError as error:
        is_new = _is_new(error.diagnostic, trial)
        return failed(str(error)) if is_new else Finding(verdict=Verdict.UNKNOWN, feedback=str(error))
    if new := [fault for fault in proof.refusals if _is_new(fault, trial)]:
        return failed(str(new[0]))
    return finding_of(proof, specification.plain, trial.pack.artifacts.private)


def finding_of(proof: Proof, design: Design, private: Collection[str] = ()) -> Finding:
    """The worst result in full, and a line for each other one that falls short. `private` files are not quoted."""
    asserted = [result for result in proof.results if result.assertion.role is Role.ASSERT]
    covers = (result for result in proof.results if result.truth is Truth.COVERED)
    artifacts = {f"cover_{number}.vcd": vcd(own.witness) for number, own in enumerate(covers, 1) if own.witness}
    counts = Counter(result.truth for result in proof.results)
    tally = ", ".join(f"{counts[truth]} {truth}" for truth in Truth if counts[truth]) + "."
    metrics = {"assertions": float(len(asserted))}
    short = [result for result in proof.results if result.truth in _WORST_FIRST]
    if not short:
        places = ", ".join(proof.left_out)
        unused = f" Not checked, since their module or generate branch is not used: {places}." if places else ""
        return structs.replace(
            passed(tally + unused), metrics=metrics, artifacts=artifacts, scope=proof.scope, tool="abc"
        )
    worst, *others = sorted(short, key=lambda result: (_WORST_FIRST.index(result.truth), result.depth))
    quoted = "" if worst.assertion.path in private else f"\n    {worst.assertion.text[:300]}"
    lines = [_sentence(worst) + quoted, *_table(worst, design), *map(_sentence, others[:_MAX_LISTED])]
    lines += [f"In all: {tally}"] if proof.results[1:] else []
    failures = [result.witness for result in (worst, *others) if result.witness]
    names = ("counterexample.vcd", *(f"counterexample_{number}.vcd" for number in range(2, _MAX_LISTED + 2)))
    return Finding(
        verdict=Verdict.UNKNOWN if worst.truth is Truth.UNKNOWN else Verdict.FAIL,
        feedback="\n".join(lines),
        metrics=metrics | {"depth": worst.depth},
        score=0.9 - 0.8 / (1 + worst.depth / 8) if worst.witness else 0,
        waves=around(worst.witness, worst.depth - 1) if worst.witness else None,
        artifacts=artifacts | {name: vcd(waves) for name, waves in zip(names, failures, strict=False)},
        scope=proof.scope,
        tool="abc",
    )


def _sentence(result: PropertyResult) -> str:
    noun = {Role.COVER: "cover", Role.ASSUME: "assumption"}.get(result.assertion.role, "assertion")
    subject = f"The {noun} at {result.assertion}"
    match result.truth:
        case Truth.REFUTED:
            return f"{subject} fails."
        case Truth.VACUOUS:
            return f"{subject} is vacuous: no input that the assumptions allow ever makes it apply."
        case Truth.UNREACHABLE:
            return f"{subject} is unreachable: no input that the assumptions allow ever makes it true."
    searched = f" It has no witness in the first {result.depth} steps." if result.depth else ""
    return f"{subject} is undecided. {result.reason}{searched}"


def _table(result: PropertyResult, design: Design) -> list[str]:
    seen = result.witness
    if not seen:
        return []
    # An edge tests the values from before it.
    ends_on_edge = any(len(set(seen.inputs[name][-2:])) > 1 for name in seen.clocks)
    last, samples = len(seen) - 1 - ends_on_edge, cycles(seen, hdl.interface(design))
    lines = [ports_before(seen, last, design)]
    if result.loop is not None:
        lines.append(f"From cycle {sum(step < result.loop for step in samples)} on, this repeats for ever.")
    elif seen.clocks and not any(step < last for step in samples):
        lines.append("This is at power-up, before any reset has acted. A `disable iff` or an `if` can leave that out.")
    return lines


def _with_formal(trial: Trial) -> Trial:
    evaluator = trial.pack.evaluator
    defines = (*evaluator.defines, ("FORMAL", "1"))
    return Trial(structs.replace(trial.pack, evaluator=structs.replace(evaluator, defines=defines)), trial.candidate)


def _errors(design: Design) -> tuple[hdl.Diagnostic, ...]:
    """A `bind` may pass a type that only its target declares, since it is moved there."""
    faults = hdl.syntax_errors(design) or hdl.errors(with_idioms_declared(design))
    return tuple(fault for fault in faults if not fault.code.startswith("BindTypeParam"))


def with_assertions(check: Prove, trial: Trial) -> Design | Finding:
    """The design and the check's files as one, with FORMAL defined in both."""
    trial = _with_formal(trial)
    pack, evaluator = trial.pack, trial.pack.evaluator
    paths = [path for path in check.files if path not in evaluator.sources]
    bench = trial.bench(paths) if paths else None
    unit = trial.sealed(bench)
    if isinstance(unit, Finding):
        return unit
    if faults := _errors(unit) or hdl.driven_inputs(unit):
        return unbuilt(f"The design does not compile.\n{trial.describe(faults)}")
    is_agents = any(map(pack.is_testbench, paths))
    try:
        if bench:
            if faults := hdl.syntax_errors(bench):
                return (unbuilt if is_agents else faulty)(f"The properties do not compile.\n{trial.describe(faults)}")
            whole = with_properties(unit, bench, evaluator.parameters)
            misfit = "The design and the properties do not fit.\n"
            if faults := _errors(whole):
                return unbuilt(misfit + trial.describe(faults))
            if faults := tuple(binding_errors(whole, unit, evaluator.parameters)):
                is_new = dict(trial.candidate) != pack.start
                return (unbuilt if is_new else faulty)(misfit + trial.describe(faults))
            unit = with_binds_inlined(whole)
            if faults := _errors(unit):
                return unbuilt(misfit + trial.describe(faults))
            # Properties are run, so those that an agent wrote are screened as a design is.
            sealed = hdl.seal(unit, trusted=frozenset(() if is_agents else bench.files))
            if isinstance(sealed, hdl.Refusal):
                return (unbuilt if is_agents else faulty)(trial.describe(sealed.reasons))
            unit = sealed
        refuse_undriven(unit, paths)
        return unit
    except UnsupportedError as error:
        return (failed if _is_new(error.diagnostic, trial) else faulty)(str(error))


def _is_new(fault: hdl.Diagnostic, trial: Trial) -> bool:
    """Whether the candidate changed the file that the fault is in."""
    path = fault.path
    return path in trial.candidate and trial.candidate[path] != trial.pack.files.get(path)


def _weakened(check: Prove, trial: Trial, now: Specification) -> str:
    """How the candidate escapes the user's assertions, or nothing. An agent's own files of properties are its own."""
    pack = trial.pack
    if dict(trial.candidate) == pack.start:
        return ""
    first = Trial(pack, pack.start)
    whole = with_assertions(check, first)
    start: Specification | Design = _with_formal(first).design
    with contextlib.suppress(UnsupportedError):
        start = start if isinstance(whole, Finding) else specification_of(whole)
    if weakened := weakening(start, now, pack.may_edit, pack.is_testbench):
        return weakened
    if isinstance(start, Specification) and not start.statements:
        return ""
    before, after = (formal_only(own.design, _with_formal(own).design) for own in (first, trial))
    if hdl.syntax_errors(_with_formal(first).design):
        before = {path: code for path, code in after.items() if b"FORMAL" in pack.start.get(path, b"")}
    changed = [path for path in before | after if before.get(path) != after.get(path) and not pack.is_testbench(path)]
    why = "so the proof would not be about the design and the assertions as they were given. Put it back."
    return f"{changed[0]}: code that depends on `FORMAL` was changed, {why}" if changed else ""
