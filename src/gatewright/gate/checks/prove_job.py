"""`prove: job.sby`: a SymbiYosys job, run on the candidate's files."""

import contextlib
import time
from collections import Counter

import msgspec
from msgspec import structs

from ... import hdl
from ...formal.sby.elaboration import ScriptError, elaborate
from ...formal.sby.jobs import Task
from ...formal.sby.results import Outcome, Status, TaskVerdict
from ...formal.sby.running import needs_verific, run_task
from ...formal.sby.verific import UnreadError, design_of
from ...hdl import Design
from ...hdl.scope import Scope
from ...hdl.sva.guarded_text import first_difference
from ...hdl.sva.refusals import UnsupportedError
from ...hdl.sva.specification import specification_of
from ...hdl.sva.weakening import weakening
from ...pack import Prove
from ...testing.findings import Cause, Finding, Verdict, failed, faulty, unbuilt
from ...testing.mismatches import around
from ...testing.witness_tables import explained, falling_short, waveforms
from ...tools import Files
from ..trial import Trial

_WHY = "so the proof would not be about the design and the properties as they were given. Put it back."
_ENGINES_SHARE = 0.85
"""Of the time limit, so that the verdicts that were reached are not lost to it."""


def run(check: Prove, trial: Trial) -> Finding:
    assert check.job
    deadline = time.monotonic() + _ENGINES_SHARE * check.timeout
    tasks = msgspec.json.decode(check.job, type=list[Task])
    if trial.pack.evaluator.parameters or check.assume:
        return faulty("A job's own script sets its parameters and assumptions. Take them out of the harness.")
    if refusal := _unrelated(tasks, trial) or (None if trial.is_start else _weakened(tasks, trial)):
        return refusal
    found: list[TaskVerdict] = []
    for task in tasks:
        seconds = max(0.1, deadline - time.monotonic())
        found.append(run_task(task, _files(task, trial, trial.candidate), seconds, task.files))
        if not _is_met(found[-1]):
            break
    finding = _finding(found, trial)
    if finding.verdict != Verdict.PASS:
        return finding
    built = {task.files.get(name) for task, own in zip(tasks, found, strict=True) for name in own.elaborated}
    missed = [path for path, data in sorted(trial.candidate.items()) if path not in built and _has_module(path, data)]
    if missed and built.isdisjoint(trial.candidate):
        return faulty(f"The job does not read {missed[0]}, so it proves nothing about the design.")
    changed = tuple(path for path in missed if trial.candidate[path] != trial.pack.files.get(path))
    return structs.replace(finding, scope=Scope(not_elaborated=changed))


def _files(task: Task, trial: Trial, candidate: Files) -> dict[str, bytes]:
    pack = trial.pack
    known = {path: data for path, data in pack.files.items() if not pack.may_edit(path)} | dict(candidate)
    return task.written | {name: known[path] for name, path in task.files.items() if path in known}


def _is_met(task: TaskVerdict) -> bool:
    """A job may expect to be left undecided, but that is never evidence."""
    return task.as_expected and task.verdict in (Status.PASS, Status.FAIL)


def _unrelated(tasks: list[Task], trial: Trial) -> Finding | None:
    read = {path for task in tasks for path in task.files.values()}
    editable = sorted(path for path in trial.pack.start if path in trial.pack.evaluator.sources)
    if editable and read.isdisjoint(editable):
        return faulty(f"The job does not read {editable[0]}, so it would prove nothing about it. Put it in [files].")
    return None


def _weakened(tasks: list[Task], trial: Trial) -> Finding | None:
    pack = trial.pack
    read = {path for task in tasks for path in task.files.values()}
    changed = sorted(path for path in read if pack.may_edit(path) and trial.candidate.get(path) != pack.files[path])
    sealed = trial.sealed()
    if isinstance(sealed, Finding) and isinstance(Trial(pack, pack.start).sealed(), Design):
        return sealed
    if isinstance(sealed, Design) and (faults := hdl.driven_inputs(sealed)):
        return unbuilt(f"The design does not compile.\n{trial.describe(faults)}")
    own_files = [pack.files[path] for path in read if hdl.is_verilog(path) and path not in pack.evaluator.sources]
    own_files += [data for task in tasks for data in task.written.values()]
    checkers = {name for data in own_files for name in hdl.names(Design.of(data)).modules}
    for path in changed:
        if path not in trial.candidate or not hdl.is_verilog(path):
            return failed(f"{path}: the job reads this file, and it was changed or removed, {_WHY}")
        if text := first_difference(pack.files[path], trial.candidate[path], checkers):
            what = "an assertion, what it depends on, a directive or an attribute"
            return failed(f"{path}: {what} was changed, {_WHY}\n    {text[:300]}")
    for task in tasks if changed else ():
        if finding := _other_instances(task, trial):
            return finding
    return None


def _other_instances(task: Task, trial: Trial) -> Finding | None:
    """The same text may be elaborated into other properties, or into none."""
    old, new = (_files(task, trial, own) for own in (trial.pack.start, trial.candidate))
    before = None
    with contextlib.suppress(ScriptError):
        before = None if needs_verific(task, old) else elaborate(task, old)
    if before is None:
        return _other_sva_instances(task, old, new)
    try:
        after = elaborate(task, new)
    except ScriptError as error:
        return unbuilt(f"The job's script no longer reads the design.\n{error}", Cause.COMPILE_ERROR)
    kinds = [Counter(own.kind for own in model.properties) for model in (before, after)]
    if kinds[0] != kinds[1] or len(before.assumptions) < len(after.assumptions):
        return failed(f"The design has other instances of assertions or assumptions than it had, {_WHY}")
    return _other_sva_instances(task, old, new)


def _other_sva_instances(task: Task, old: Files, new: Files) -> Finding | None:
    try:
        before = specification_of(design_of(task, old))
    except (UnreadError, UnsupportedError):
        return None  # as for a start that does not compile, only its text can be compared
    try:
        after = specification_of(design_of(task, new))
    except (UnreadError, UnsupportedError) as error:
        return unbuilt(f"The job no longer reads the design.\n{error}", Cause.COMPILE_ERROR)
    weakened = weakening(before, after, lambda name: old.get(name) != new.get(name), lambda name: False)
    return failed(weakened) if weakened else None


def _has_module(path: str, data: bytes) -> bool:
    return hdl.is_verilog(path) and bool(hdl.names(Design.of(data)).modules)


def _finding(found: list[TaskVerdict], trial: Trial) -> Finding:
    last = found[-1]
    decided = [own for task in found for own in task.properties]
    metrics = {"assertions": float(sum(own.verdict not in (Outcome.COVERED, Outcome.UNREACHED) for own in decided))}
    artifacts = dict(waveform for task in found for waveform in waveforms(task).values())
    if _is_met(last) and not decided:
        return faulty("The job has no property to prove, and that is no pass.")
    if _is_met(last):
        said = "\n".join(f"{task.headline} {task.feedback}" for task in found)
        return Finding(verdict=Verdict.PASS, feedback=said, metrics=metrics, artifacts=artifacts, tool="abc")
    said = f"{last.headline} {explained(last)}"
    if last.verdict is Status.ERROR:
        return faulty(said) if trial.is_start else unbuilt(said, Cause.COMPILE_ERROR)
    if last.verdict is Status.UNKNOWN:
        return Finding(verdict=Verdict.UNKNOWN, feedback=said, metrics=metrics, tool="abc")
    finding = structs.replace(failed(said, **metrics), artifacts=artifacts, tool="abc")
    for worst in falling_short(last)[:1]:
        if worst.waves:
            return structs.replace(
                finding,
                metrics=metrics | {"depth": worst.depth},
                score=0.9 - 0.8 / (1 + worst.depth / 4),
                waves=around(worst.waves, len(worst.waves) - 1),
            )
    return finding
