"""Compiling a harness, and checking the files as they are."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from ..agents import AgentOptions
from ..bootstrap import bootstrap
from ..gate import Evidence, Gate
from ..models import MemoryJournal
from ..pack import Pack, read_harness
from ..tools import InputError, write_atomic, write_outputs

StrPath = str | PathLike[str]


def compile_harness(
    harness: StrPath,
    *,
    model: str = "",
    base_url: str = "",
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
) -> Pack:
    """The frozen pack. A model is asked only for what the repository does not say.

    `clocks` and `resets` replace the harness's keys `clock` and `reset`, here and in `check` and `run`.
    """
    written = read_harness(Path(harness)).with_clocking(clocks, resets)
    return bootstrap(written, AgentOptions(model=model, base_url=base_url), MemoryJournal())


def init(
    harness: StrPath = "harness.md",
    *,
    top: str = "",
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
) -> Path:
    """Draft a harness from the Verilog around it. An existing file is never overwritten."""
    from ..bootstrap.draft import draft

    path = Path(harness) / "harness.md" if Path(harness).is_dir() else Path(harness)
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists. Name another file, or remove it.")
    write_atomic(path, draft(path, top, clocks or (), resets or ()).encode())
    return path


def check(
    harness: StrPath,
    *,
    out: StrPath | None = None,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
) -> Evidence:
    """The visible checks, once, on the files as they are. What they leave, such as LCOV data, goes in `out`."""
    pack = compile_harness(harness, clocks=clocks, resets=resets)
    evidence = Gate(pack).evaluate(pack.start, expensive=[visible.name for visible in pack.evaluator.checks])
    if out is not None:
        write_outputs(Path(out), evidence.artifacts)
    return evidence
