"""`init`: drafting a harness from a project's own tests."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..bootstrap.draft import Draft, DraftedTest, draft
from ..tools import InputError, write_atomic
from .harnesses import StrPath

SECONDS = 30.0
_HARNESS = "harness.md"


def draft_harness(
    path: StrPath = _HARNESS,
    *,
    top: str = "",
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    seconds: float = SECONDS,
    on_test: Callable[[DraftedTest], None] = lambda test: None,
) -> Draft:
    """Find and try the project's tests for about `seconds`, and write a harness. No file is ever overwritten.

    `path` is the harness to write, a folder whose tests it covers and in which it is written, or a file of the project
    that its tests are to be about.
    """
    named, only = Path(path), None
    if not seconds > 0:
        raise InputError("The time limit must be more than 0 seconds.")
    if named.is_dir():
        named /= _HARNESS
    elif named.suffix.lower() not in (".md", ".markdown"):
        if not named.is_file():
            raise InputError(f"{named}: there is no such file or folder. A harness's name ends in .md.")
        named, only = Path(_HARNESS), named
    if named.exists() or named.is_symlink():
        raise InputError(f"{named} already exists. Name another file, or remove it.")
    drafted = draft(
        named, only=only, top=top, clocks=clocks or (), resets=resets or (), seconds=seconds, on_test=on_test
    )
    write_atomic(named, drafted.text.encode())
    return drafted


def init(
    harness: StrPath = _HARNESS,
    *,
    top: str = "",
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    seconds: float = SECONDS,
) -> Path:
    """As `draft_harness`, for the harness's path alone."""
    return draft_harness(harness, top=top, clocks=clocks, resets=resets, seconds=seconds).harness
