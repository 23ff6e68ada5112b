"""Running a check for one parameter set, with proof that the values arrive, and merging the findings of several."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import structs

from .. import hdl
from ..hdl import Design
from ..hdl.parameters import overridden_parameter
from ..hdl.scanning import units
from ..hdl.scope import ParameterSet, describe_parameters
from ..pack import Check, Role, assemble, design_of, key
from ..testing.findings import Finding, Verdict, faulty, unbuilt
from .tests import run_check
from .trial import Trial

_WORST_FIRST = (Verdict.FAIL, Verdict.ERROR, Verdict.UNKNOWN, Verdict.PASS)
_HIGHER_IS_BETTER = (
    "line",
    "branch",
    "toggle",
    "overall",
    "cover",
    "assertions",
    "score",
    "killed",
    "samples",
    "tests",
)
_PASS_IT_ON = "Make it a `parameter` of the testbench's top module, and pass that on to the design."


def run_with_parameters(check: Check, trial: Trial) -> Finding:
    """The check's finding, unless one of the trial's parameters would be ignored."""
    if not _has_parameters(trial):
        return run_check(check, trial)
    trial = with_flow_defaults(check, trial)
    bench = _testbench(check, trial)
    if name := _lost_parameter(trial, bench):
        return unbuilt(f"`{trial.design.top}` needs a parameter `{name}`, which the harness sets.")
    if bench and (fault := overridden_parameter(bench, trial.design)):
        return faulty(f"{fault} {_PASS_IT_ON}")
    return run_check(check, trial)


def with_flow_defaults(check: Check, trial: Trial) -> Trial:
    """A flow compiles its own testbenches, so the values are written into those as their defaults."""
    is_flow = check.role in (Role.FLOW, Role.PYTHON)
    if not is_flow or not _has_parameters(trial) or not (bench := _testbench(check, trial)):
        return trial
    pack = trial.pack
    # Not the testbench's own text, in which the names of data files may have been changed.
    written = bench.with_files(pack.files)
    for root in hdl.driving_roots(bench, hdl.expand(trial.design)):
        written = hdl.with_defaults(written, root, dict(trial.design.parameters))
    changed = {path: data for path, data in written.files.items() if path in pack.files and not pack.may_edit(path)}
    return Trial(structs.replace(pack, files=pack.files | changed), trial.candidate, trial.explain)


def _has_parameters(trial: Trial) -> bool:
    """A design that cannot be read is left to the check, which says what is wrong with it."""
    if not trial.pack.evaluator.parameters or not trial.design.top or not trial.design.sources:
        return False
    return not hdl.syntax_errors(trial.design) and trial.design.top in hdl.names(trial.design).modules


def _testbench(check: Check, trial: Trial) -> Design | None:
    """The user's Verilog that may instantiate the design. One that an agent writes is screened elsewhere."""
    pack, design = trial.pack, trial.design
    if check.role in (Role.FLOW, Role.PYTHON):
        outside = {path: data for path, data in pack.files.items() if path not in design.files and hdl.is_verilog(path)}
        files = {path: data for path, data in outside.items() if design.top not in units(data)}
        bench = assemble(pack, files, getattr(check, "top", ""))
        return structs.replace(bench, headers=(*bench.headers, *design.headers)) if files else None
    if check.runs_testbench and check.files and not any(map(pack.is_testbench, check.files)):
        return trial.bench(check.files, getattr(check, "top", ""))
    return None


def _lost_parameter(trial: Trial, bench: Design | None) -> str:
    """One that the design lacks, and that was not meant for the testbench alone."""
    declared = _parameters_of(trial.design)
    missing = [name for name, _ in trial.design.parameters if name not in declared]
    if not missing:
        return ""
    start = design_of(trial.pack, trial.pack.start)
    interface = None if hdl.syntax_errors(start) else hdl.interface(start)
    if interface and interface.ports:  # the names were validated against it
        return next((name for name in missing if name in interface.parameters), "")
    return next((name for name in missing if not bench or name not in _parameters_of(bench)), "")


def _parameters_of(design: Design) -> tuple[str, ...]:
    return hdl.parameter_names(structs.replace(design, top=design.top or "".join(hdl.roots(design)[:1])))


def merged(findings: Sequence[Finding], maximized: Collection[str] = ()) -> Finding:
    """The finding of the first set that does worst, saying which that is. A pass has each metric's worst value."""
    if findings[0].parameters is None:
        return findings[0]
    results = [(finding.parameters or (), finding) for finding in findings]
    results = [result for result in results if not result[1].skipped] or results
    values, worst = min(results, key=lambda result: (_WORST_FIRST.index(result[1].verdict), not result[1].unbuilt))
    worst = structs.replace(worst, seconds=sum(finding.seconds for finding in findings))
    feedback = f"With {_described(values)}: {worst.feedback}" if worst.feedback else ""
    if worst.verdict != Verdict.PASS:
        others = [f"{_described(other)} {finding.outcome}" for other, finding in results if other != values]
        scores = [1 if finding.verdict == Verdict.PASS else finding.score for _, finding in results]
        feedback += f"\nOther parameter sets: {', '.join(others)}." if others else ""
        return structs.replace(worst, feedback=feedback.strip(), score=sum(scores) / len(scores))
    metrics = {}
    for name in worst.metrics:
        pick = min if name in _HIGHER_IS_BETTER or key(f"{worst.name}.{name}") in maximized else max
        metrics[name] = pick(finding.metrics[name] for _, finding in results if name in finding.metrics)
    said = (f"With {_described(own)}: {finding.feedback}" for own, finding in results if finding.feedback)
    covered = dict.fromkeys(scoped for own, finding in results for scoped in finding.scope.parameters or (own,))
    scope = structs.replace(
        worst.scope,
        parameters=tuple(covered),
        undecided=tuple(dict.fromkeys(own for _, finding in results for own in finding.scope.undecided)),
        black_boxes=tuple(dict.fromkeys(box for _, finding in results for box in finding.scope.black_boxes)),
    )
    return structs.replace(worst, metrics=metrics, feedback="\n".join(said), scope=scope, parameters=None)


def combinations(checks: Iterable[Sequence[Finding]]) -> Iterator[tuple[Finding, ...]]:
    """Each way to take one finding of every check. Checks that have the same sets are taken for the same set."""
    alike: dict[tuple[ParameterSet | None, ...], list[Sequence[Finding]]] = {}
    for findings in checks:
        alike.setdefault(tuple(finding.parameters for finding in findings), []).append(findings)
    for chosen in itertools.product(*(zip(*group, strict=True) for group in alike.values())):
        yield tuple(finding for group in chosen for finding in group)


def _described(values: ParameterSet) -> str:
    return describe_parameters(values) if values else "the default parameters"
