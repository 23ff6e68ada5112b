"""Reading, checking, publishing and removing traces."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ..loop import Replayed, replay_attempt
from ..report import export as exporter
from ..testing import cache
from ..tools import InputError, abandoned_scratch, suggest
from ..trace import Attempt, Repository, Result, Trace, runs
from .harnesses import StrPath


class Log(Struct, frozen=True):
    run: str
    attempts: tuple[Attempt, ...]
    result: Result | None
    """None until the run has finished."""


class Shown(Struct, frozen=True):
    run: str
    attempt: Attempt
    diff: str
    """From the attempt that it started from."""


class Replay(Struct, frozen=True):
    run: str
    matches: bool
    attempts: tuple[Replayed, ...]


def list_runs(folder: StrPath = ".") -> list[str]:
    """Oldest first."""
    return runs(Repository.find(Path(folder)))


def log(run: str | None = None, *, folder: StrPath = ".") -> Log:
    trace = Trace.open(Path(folder), run)
    return Log(trace.run, tuple(trace.attempts), trace.result)


def show(run: str | None = None, *, attempt: int | None = None, folder: StrPath = ".") -> Result | Shown:
    """One attempt, or else the result. Of a run that has none yet, the last attempt."""
    trace = Trace.open(Path(folder), run)
    if attempt is None and trace.result:
        return trace.result
    chosen = trace.attempt(len(trace.attempts) - 1 if attempt is None else attempt)
    return Shown(trace.run, chosen, trace.diff(chosen, trace.attempts[chosen.parent]))


def replay(run: str | None = None, *, attempt: int | None = None, grant: bool = False, folder: StrPath = ".") -> Replay:
    """Evaluate one attempt, or all, again. A trace may be a stranger's, so its commands' rights need `grant`."""
    trace = Trace.open(Path(folder), run)
    for check in trace.pack.all_checks:
        if check.outside_access and not grant:
            access = ", ".join(check.outside_access)
            raise InputError(f"This trace runs `{check.command}` with access to {access}. To allow that, add --grant.")
    replayed = tuple(
        replay_attempt(trace, chosen) for chosen in (trace.attempts if attempt is None else [trace.attempt(attempt)])
    )
    return Replay(trace.run, all(result.matches for result in replayed), replayed)


def export(run: str | None = None, *, kind: str = "transitions", folder: StrPath = ".") -> Iterator[str]:
    """JSON Lines of `transitions`, `conversations` or `pairs`."""
    if kind not in exporter.KINDS:
        raise InputError(f'unknown kind "{kind}".{suggest(kind, exporter.KINDS)}')
    return exporter.lines(Trace.open(Path(folder), run), kind)


def clean(*, trace: str | None = None, folder: StrPath = ".") -> list[str]:
    """Remove the caches and the folders that killed runs left, or else the one trace that is named. Gives what went."""
    if trace is not None:
        if not trace.strip():
            raise InputError("Name the run whose trace is to go. `gatewright log --runs` lists them.")
        doomed = Trace.open(Path(folder), trace)
        doomed.remove()
        return [doomed.prefix]
    from ..testing.build_cache import builds_folder

    folders = [*abandoned_scratch(), *filter(Path.is_dir, [builds_folder()])]
    for path in folders:
        shutil.rmtree(path, ignore_errors=True)
    if cache.clear():
        folders.append(cache.evidence_folder())
    return sorted(map(str, folders))
