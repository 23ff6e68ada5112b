"""The debugging options, `-v` and `--keep-work`. They hold for the whole process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from os import PathLike
from pathlib import Path

from msgspec import Struct

from .errors import InputError
from .excerpt import printable
from .sandbox import is_system_path
from .secrets import redact

step_name: ContextVar[str] = ContextVar("step_name", default="")
"""What this thread's tools are run for, such as a check. It names their log lines and kept folders."""


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        step = f"[{step_name.get()}] " if step_name.get() else ""
        return printable(redact(f"{self.formatTime(record, '%H:%M:%S')} {step}{record.getMessage()}"))


class DebugOptions(Struct, frozen=True):
    """A value, so that a campaign can send it to its workers."""

    verbose: bool = False
    keep_work: Path | None = None

    def install(self) -> None:
        """Make these the options of this process."""
        global _options
        if self.verbose != _options.verbose:
            logger, handler = logging.getLogger("gatewright"), logging.StreamHandler()
            handler.setFormatter(_Formatter())
            handler.name = __name__
            others = [other for other in logger.handlers if other.name != __name__]
            logger.handlers = [*others, handler] if self.verbose else others
            logger.setLevel(logging.INFO if self.verbose else logging.NOTSET)
            logger.propagate = not self.verbose
        _options = self


_options = DebugOptions()


def debug_options() -> DebugOptions:
    return _options


@contextmanager
def debugging(*, verbose: bool = False, keep_work: str | PathLike[str] | None = None) -> Iterator[None]:
    """Inside this block, log each step on standard error, and keep each tool's work folder below `keep_work`."""
    before = _options
    DebugOptions(verbose, None if keep_work is None else _prepared(Path(keep_work))).install()
    try:
        yield
    finally:
        before.install()


def _prepared(folder: Path) -> Path:
    if is_system_path(folder.resolve()):
        raise InputError(f"--keep-work {folder}: every sandbox can read this folder, and it would hold private files.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise InputError(f"--keep-work {folder}: this is a file. Name a folder.") from None
    except OSError as error:
        raise InputError(f"--keep-work {folder}: {error.strerror}.") from error
    return folder.resolve()


@contextmanager
def step(name: str) -> Iterator[None]:
    """Name what the tools inside this block are run for."""
    token = step_name.set(name)
    try:
        yield
    finally:
        step_name.reset(token)
