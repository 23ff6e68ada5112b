"""`prove`: a SymbiYosys job as it stands, or Verilog with assertions."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, structs

from .. import hdl
from ..formal.sby.jobs import Task, files_of, read_job
from ..formal.sby.results import Status, TaskVerdict, overall, status_of, tally
from ..formal.sby.running import run_task
from ..hdl import Design
from ..testing.witness_tables import explained, waveforms
from ..tools import (
    InputError,
    OutOfTimeError,
    cores,
    ignore_in_git,
    in_parallel,
    read_bytes,
    step,
    suggest,
    time_limit,
    with_overrun,
    write_outputs,
)

DEFAULT_OUT = Path(".gatewright", "prove")
_DEFAULT_SECONDS = 600


class Proved(Struct, frozen=True):
    verdict: Status
    """A pass if every task ended as its `expect` says."""
    tasks: tuple[TaskVerdict, ...]
    feedback: str
    files: tuple[Path, ...] = ()
    """Where the waveforms were saved."""


def prove(
    file: Path | str,
    tasks: Sequence[str] = (),
    *,
    top: str = "",
    sources: Sequence[Path | str] = (),
    includes: Sequence[Path | str] = (),
    parameters: Mapping[str, str] | None = None,
    defines: Mapping[str, str] | None = None,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    assume: Sequence[str] = (),
    seconds: float | None = None,
    out: Path | str | None = None,
) -> Proved:
    """Run the tasks of an `.sby` job (its default ones, if none is named), or decide the assertions of Verilog.

    `seconds` is for each task, in place of its `timeout`. With `out`, each witness is saved there as a waveform.
    The other options are for Verilog, and are as for `equiv`.
    """
    path = Path(file)
    if seconds is not None and not seconds > 0:
        raise InputError("The time limit must be more than 0 seconds.")
    if path.suffix.lower() == ".sby":
        if top or sources or includes or parameters or defines or clocks or resets or assume:
            raise InputError(f"{path}: a job's own script chooses its design, so it takes no option for that.")
        # A task runs two engines at a time.
        found = in_parallel(lambda task: _run(task, seconds), read_job(path, tasks), max(2, cores() // 2))
    elif tasks:
        raise InputError(f'{path}: only an .sby job has tasks. Give other source files with --source "{tasks[0]}".')
    else:
        from .sources import read_design

        macros = {"FORMAL": "1", **(defines or {})}
        design = read_design(path, [*map(Path, sources)], macros, [*map(Path, includes)])
        design = structs.replace(design, parameters=tuple((dict(design.parameters) | dict(parameters or {})).items()))
        found = [_decide(path, design.with_clocking(clocks, resets), top, assume, seconds or 60)]
    return _reported(found, path, None if out is None else Path(out))


def _run(task: Task, seconds: float | None) -> TaskVerdict:
    files = files_of(task)
    paths = {name: os.path.relpath(path) for name, path in files.items()}
    with step(task.name or "prove"):
        contents = {name: read_bytes(path) for name, path in files.items()}
        return run_task(task, contents, seconds or task.timeout or _DEFAULT_SECONDS, paths)


def _decide(path: Path, design: Design, top: str, assume: Sequence[str], seconds: float) -> TaskVerdict:
    from ..formal import properties
    from ..formal.sby.verific import described
    from ..hdl.sva.refusals import UnsupportedError
    from ..hdl.sva.standalone import ready_to_prove
    from .sources import with_top

    design = with_top(design, path, top)
    if top and design.top != top:
        raise InputError(f'{path}: there is no module "{top}".{suggest(top, hdl.names(design).modules)}')
    unknown = TaskVerdict(name=design.top, mode="prove", verdict=Status.UNKNOWN)
    try:
        with time_limit(with_overrun(seconds) + 1):
            whole = ready_to_prove(design)
            known = hdl.parameter_names(whole)
            for name in dict(design.parameters).keys() - set(known):
                raise InputError(f'`{design.top}` has no parameter "{name}".{suggest(name, known)}')
            proof = properties.prove(whole, seconds=seconds, assume=assume)
    except (UnsupportedError, OutOfTimeError) as error:
        return structs.replace(unknown, feedback=str(error))
    if not proof.results:
        raise InputError(f"{path}: `{design.top}` has no assertion or cover, and that is no pass.")
    decided = tuple(described(result, {}) for result in proof.results)
    status, places = status_of(decided), ", ".join(proof.left_out)
    unused = f" Not checked, since their module or generate branch is not used: {places}." if places else ""
    feedback = f"{tally(decided)}.{unused} {proof.scope}".rstrip()
    return structs.replace(
        unknown, verdict=status, as_expected=status is Status.PASS, feedback=feedback, properties=decided
    )


def _reported(found: Sequence[TaskVerdict], path: Path, out: Path | None) -> Proved:
    """The result with its text, and with each witness saved to a file in place of its waves."""
    folder = out / path.stem if out == DEFAULT_OUT else out or Path()
    saved = [waveforms(task) if out else {} for task in found]
    files = {name: text.encode() for own in saved for name, text in own.values()}
    lines = [f"{task.headline} {explained(task)}" for task in found]
    try:
        if files and out == DEFAULT_OUT:
            ignore_in_git(DEFAULT_OUT.parent)
        if files:
            write_outputs(folder, files)
            lines.append(
                f"Saved {folder / next(iter(files))}{f' and {len(files) - 1} more' if len(files) > 1 else ''}."
            )
    except (InputError, OSError) as error:  # a folder that cannot be written must not cost the verdict
        lines.append(f"The waveforms were not saved. {error}")
        saved, files = [{} for _ in found], {}
    tasks = []
    for task, own in zip(found, saved, strict=True):
        properties = tuple(
            structs.replace(decided, waves=None, waveform=str(folder / own[place][0])) if place in own else decided
            for place, decided in enumerate(task.properties)
        )
        tasks.append(structs.replace(task, feedback=explained(task), properties=properties))
    return Proved(overall(found), tuple(tasks), "\n".join(lines), tuple(folder / name for name in files))
