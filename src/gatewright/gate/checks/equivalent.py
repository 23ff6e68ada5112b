"""`equivalent`: the design behaves as a reference does, under all inputs."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec import structs

from ... import hdl
from ...formal.engine import Method
from ...formal.equivalence import Comparison, Equivalence
from ...formal.parameter_sweep import Attempt, sweep
from ...formal.transactions.comparison import comparer
from ...hdl import Design
from ...hdl.handshakes import Compare, comparison_mode
from ...hdl.plain_ports import with_plain_ports
from ...hdl.scope import ParameterSet, Scope, describe_parameters
from ...hdl.unelaborated import changed_and_unelaborated
from ...pack import Equivalent, Pack, assemble, design_of
from ...sim import Waves, vcd
from ...sim.standalone import standalone
from ...testing.findings import Cause, Finding, Verdict, passed, unbuilt
from ...testing.mismatches import around, describe, table
from ...testing.vectors import WaveTest
from ...tools import InputError, suggest
from ..tests import record_test
from ..trial import Trial

_SHOWN_CYCLES = 10
_SWEEP_SHARE = 0.8
"""Of the time limit: other parameter values must not cost the verdict that is already there."""
_ADVICE = (
    " The outputs must match from power-up, between clock edges too, wherever the reference's are not X. Proofs are"
    " quick where registers keep their meaning, and slow where wide multipliers, dividers or memories are restructured."
)


def run(check: Equivalent, trial: Trial) -> Finding:
    deadline = time.monotonic() + _SWEEP_SHARE * check.timeout
    original, reference = _reference(check, trial.pack)
    sealed = compiled(trial)
    if isinstance(sealed, Finding):
        return sealed
    found = _comparer(check)(reference, sealed, seconds=check.timeout, assume=check.assume)
    start = design_of(trial.pack, trial.pack.start)
    if found.verdict != Equivalence.EQUIVALENT:
        finding = _not_proved(found, reference, sealed, trial.design)
        return structs.replace(finding, scope=found.scope)
    proved: list[Attempt] = []
    undecided: list[ParameterSet] = []
    for attempt in _other_values(check, trial, original, start, deadline) if found.method != Method.IDENTICAL else ():
        verdict = attempt.comparison.verdict
        if verdict == Equivalence.DIFFERENT or (verdict == Equivalence.UNKNOWN and attempt.is_in_use):
            return _not_proved_for(attempt, trial.design)
        if verdict == Equivalence.EQUIVALENT:
            proved.append(attempt)
        else:
            undecided.append(_labelled(attempt, original.top))
    builds = [_build(trial.design, attempt, original.top) for attempt in proved]
    scope = full_scope(found, original, [trial.design, *builds], start)
    covered = (*scope.parameters, *(_labelled(attempt, original.top) for attempt in proved))
    public = tuple(path for path in scope.shared if path not in trial.pack.artifacts.private)
    scope = structs.replace(scope, parameters=covered, undecided=tuple(undecided), shared=public)
    return structs.replace(passed(f"Proved by {found.method}."), tool="abc", scope=scope)


def _comparer(check: Equivalent) -> Callable[..., Comparison]:
    named = check.handshakes or ()
    return comparer(comparison_mode(check.compare or Compare.CYCLES, named), named)


def _other_values(
    check: Equivalent, trial: Trial, original: Design, start: Design, deadline: float
) -> Iterator[Attempt]:
    """Only where the harness gives no values, and the agent changed a design that already had the parameters."""
    evaluator = trial.pack.evaluator
    if evaluator.parameters or start == trial.design or not start.sources or hdl.syntax_errors(start):
        return
    had, wanted = hdl.interface(start), hdl.interface(original)
    if not had or not wanted or not set(wanted.parameters) <= set(had.parameters):
        return
    in_use = defaultdict(list)
    for module, values in evaluator.parameter_uses or ():
        in_use[module].append(values)
    yield from sweep(original, trial.design, in_use, deadline, check.assume, _comparer(check))


def _labelled(attempt: Attempt, top: str) -> ParameterSet:
    prefix = "" if attempt.module == top else f"{attempt.module}."
    return tuple((prefix + name, value) for name, value in attempt.values)


def _build(design: Design, attempt: Attempt, top: str) -> Design:
    return structs.replace(
        design, top=design.top if attempt.module == top else attempt.module, parameters=attempt.values
    )


def _not_proved_for(attempt: Attempt, design: Design) -> Finding:
    """No counter-example goes with it, since one is replayed under the harness's own values."""
    found, values = attempt.comparison, describe_parameters(attempt.values)
    why = "which the project uses" if attempt.is_in_use else "a value that the harness does not rule out"
    module = attempt.module if attempt.module in hdl.names(design).modules else design.top
    changed = structs.replace(design, top=module, parameters=attempt.values)
    return Finding(
        verdict=Verdict.FAIL if found.verdict == Equivalence.DIFFERENT else Verdict.UNKNOWN,
        feedback=f"Proved as it stands, but not for `{module}` with {values}, {why}. {summary(found, changed)}",
        metrics={"depth": found.depth},
        score=0.9,
        scope=found.scope,
        tool="abc",
    )


def _not_proved(found: Comparison, reference: Design, sealed: Design, design: Design) -> Finding:
    if found.verdict == Equivalence.UNKNOWN:
        feedback = summary(found, design) + (
            "" if found.method is Method.SIMULATOR or found.scope.transactions else _ADVICE
        )
        return Finding(verdict=Verdict.UNKNOWN, feedback=feedback, metrics={"depth": found.depth})
    if found.counterexample is None:
        return unbuilt(found.reason, Cause.PORT_MISMATCH, _mismatched_ports(reference, sealed))
    can_replay = not found.scope.black_boxes and not found.scope.transactions
    return Finding(
        verdict=Verdict.FAIL,
        feedback=summary(found, design),
        metrics={"depth": found.depth},
        score=0.9 - 0.8 / (1 + found.depth / 8),
        waves=around(found.counterexample, found.depth - 1),
        counterexample=structs.replace(found.counterexample, outputs={}) if can_replay else None,
        artifacts=evidence_files(found, design),
        tool="abc",
    )


def full_scope(found: Comparison, reference: Design, builds: Sequence[Design], before: Design) -> Scope:
    """With what only the unsealed designs tell. `builds` is the candidate under each set of parameters proved."""
    candidate, is_proved = builds[0], found.verdict == Equivalence.EQUIVALENT
    shared = (
        path
        for path, data in candidate.files.items()
        for other, theirs in reference.files.items()
        if data == theirs and f"/{other}".endswith(f"/{path}")  # an outside reference has paths from further up
    )
    return structs.replace(
        found.scope,
        defines=tuple(f"{name}={value}" for name, value in dict.fromkeys((*reference.defines, *candidate.defines))),
        shared=tuple(dict.fromkeys(shared)) if is_proved and reference.files != candidate.files else (),
        not_elaborated=changed_and_unelaborated(before, builds) if is_proved else (),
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
    if found.counterexample and found.scope.transactions:
        return f"{found.reason}\n{_last_cycles(found.counterexample)}"
    if found.counterexample:
        shown = describe(found.counterexample, with_plain_ports(candidate))
        return f"The outputs differ, {shown}\n{found.reason}".rstrip()
    searched = f"There is no difference in the first {found.depth} steps. " if found.depth else ""
    return searched + found.reason


def _last_cycles(waves: Waves) -> str:
    """The candidate's one-bit outputs, and those that are wrong."""
    wrong = {name: column for name, column in waves.expected.items() if column[-1].strip("x")}
    shown = [name for name, column in waves.outputs.items() if name in wrong or len(column[0]) == 1]
    rows = list(enumerate(range(0, len(waves), 2)))[-_SHOWN_CYCLES:]
    return table(structs.replace(waves, expected=wrong), rows, shown, len(waves) - 1)


def evidence_files(found: Comparison, candidate: Design) -> dict[str, str]:
    """A counter-example as a waveform and, unless it drives black boxes, as a testbench that the candidate fails."""
    if not (counterexample := found.counterexample):
        return {}
    if found.scope.black_boxes or found.scope.transactions:  # a table of cycles would fail right designs too
        return {"counterexample.vcd": vcd(counterexample)}
    wrapped = with_plain_ports(candidate)
    interface, wrapper = (
        hdl.interface(wrapped),
        "".join(source.text for source in wrapped.sources[len(candidate.sources) :]),
    )
    assert interface, "it has been simulated"
    parameters = [pair for pair in candidate.parameters if pair[0] in interface.parameters]
    return {
        "counterexample.vcd": vcd(counterexample),
        "counterexample.sv": standalone(interface, counterexample, parameters=parameters) + wrapper,
    }


def _mismatched_ports(reference: Design, candidate: Design) -> list[str]:
    """The candidate's ports that the reference lacks, or declares with another direction or width."""
    wanted, given = (
        {(port.name, port.direction, port.width) for port in interface.ports} if interface else set()
        for interface in (hdl.interface(reference), hdl.interface(candidate))
    )
    return sorted(name for name, _, _ in given - wanted)


def _reference(check: Equivalent, pack: Pack) -> tuple[Design, Design]:
    """As written, and sealed. It takes the pack's own copy of any package, header or module that it lacks."""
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
    design = structs.replace(design, parameters=parameters)
    sealed = hdl.seal(design)
    faults = sealed.reasons if isinstance(sealed, hdl.Refusal) else hdl.errors(sealed)
    faults = faults and (hdl.errors(design) or faults)
    if faults or isinstance(sealed, hdl.Refusal):
        shown = (str(structs.replace(fault, excerpt="")) for fault in faults[:5])
        raise InputError("\n".join(["The reference does not compile.", *shown]))
    return design, sealed
