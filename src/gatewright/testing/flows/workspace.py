"""The folders of one run of a flow, and how its paths look from inside and outside the sandbox."""

import contextlib
import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ...hdl import is_verilog
from ...tools import Files, InputError, read_bytes, sandbox_name, scratch, stage
from ...tools.sandbox import is_system_path

_PROJECT = "gatewright-project"
_OLD = 1_000_000_000
"""The time of the files that are not the design's. It is fixed, so that Python's compiled files stay valid."""
_MOST_LINKS = 40
_EMPTY_REPOSITORY = {".git/HEAD": b"ref: refs/heads/main\n", ".git/objects/.keep": b"", ".git/refs/.keep": b""}


class Workspace:
    """Under bubblewrap the flow sees the project at one fixed path. Generated C++ quotes that path, so a compiler
    cache depends on it.
    """

    def __init__(self, folder: Path, readable: Iterable[Path]) -> None:
        self.folder = folder
        self.writable = folder / "tmp"
        self.mounts = ((self.writable, "/tmp"),) if sandbox_name() == "bubblewrap" else ()
        self.temporary = Path("/tmp") if self.mounts else self.writable
        """`writable`, as the flow sees it."""
        self.project = self.writable / _PROJECT
        self.root = self.temporary / _PROJECT
        """`project`, as the flow sees it."""
        self._readable = tuple(readable)

    def fill(self, files: Files, design_paths: Iterable[str], links: Mapping[str, str]) -> None:
        """The design is newer than all else, so make rebuilds whatever was committed along with it.

        Until the design is known, all Verilog is.
        """
        self.project.mkdir(parents=True, exist_ok=True)
        stage(self.project, {path: data for path, data in files.items() if not _is_test_report(path, data)})
        if any(b"--show-toplevel" in data for data in files.values()):  # a makefile asks git for the project's root
            stage(self.project, _EMPTY_REPOSITORY)
        design, recent = set(design_paths) or set(filter(is_verilog, files)), time.time() - 2
        for path in files:
            with contextlib.suppress(FileNotFoundError):
                os.utime(self.project / path, (recent, recent) if path in design else (_OLD, _OLD))
        for path, target in links.items():
            link = self.project / path
            if not link.parent.resolve().is_relative_to(self.project) or ".." in Path(path).parts:
                raise InputError(f'The link "{path}" is outside the project.')
            link.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                link.symlink_to(target)

    def resolve(self, path: str | Path) -> Path:
        """A path of the flow's, with links followed as the flow would follow them."""
        resolved, pending, followed = Path("/"), list(reversed(Path(path).parts[1:])), 0
        while pending:
            part = pending.pop()
            following = resolved.parent if part == ".." else resolved / part
            if followed < _MOST_LINKS and os.path.islink(self._outside(following)):  # noqa: PTH114 (never raises)
                pending += reversed(self._outside(following).readlink().parts)
                followed += 1
            else:
                resolved = following
        return resolved

    def name(self, path: str | Path) -> str:
        """From the project's root, or absolute for a file that is elsewhere."""
        resolved = self.resolve(path)
        return str(resolved.relative_to(self.root) if resolved.is_relative_to(self.root) else resolved)

    def read(self, path: str | Path) -> bytes:
        """A file of the flow's. Nothing is read that the flow could not read itself."""
        resolved = self.resolve(path)
        if is_system_path(resolved) or any(map(resolved.is_relative_to, (self.temporary, *self._readable))):
            with contextlib.suppress(OSError):
                if stat.S_ISREG(self._outside(resolved).lstat().st_mode):
                    return read_bytes(self._outside(resolved))
        raise InputError(f"{self.name(path)}: there is no such file in the command's `files` and `mounts`.")

    def find(self, path: str | Path) -> bytes | None:
        with contextlib.suppress(InputError):
            return self.read(path)
        return None

    def _outside(self, path: Path) -> Path:
        is_mounted = any(path.is_relative_to(folder) for folder in self._readable)
        if path.is_relative_to(self.temporary) and not is_mounted:
            return self.writable / path.relative_to(self.temporary)
        return path


@contextlib.contextmanager
def workspace(readable: Iterable[Path]) -> Iterator[Workspace]:
    with scratch() as folder:
        yield Workspace(folder, readable)


def _is_test_report(path: str, data: bytes) -> bool:
    """One that an earlier run left says nothing of this design."""
    return path.endswith(".xml") and b"<testsuite" in data[:1000] and b"<testcase" in data
