"""The folder through which Gatewright talks to the monitors in a design, and to the hook in cocotb."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..tools import scratch

VARIABLE = "GATEWRIGHT_EXCHANGE"
TEST_TIMES, TEST_STARTS, TIME_LIMITS = "test-times", "test-starts", "time-limits"
"""As `cocotb/inside/gatewright_mutants.py` names them."""


class Exchange:
    """The flow can write here, so no link in it is followed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pipes: set[Path] = set()

    def fill(self, files: Mapping[str, str]) -> None:
        """With these files and no others, but for the pipes."""
        for path in set(self.folder.iterdir()) - self._pipes:
            if stat.S_ISDIR(path.lstat().st_mode):
                shutil.rmtree(path)
            else:
                path.unlink()
        for name, text in files.items():
            with (self.folder / name).open("x") as file:
                file.write(text)

    @contextlib.contextmanager
    def pipe(self, name: str) -> Iterator[int]:
        """A named pipe, open both ways. Make it before the command starts."""
        os.mkfifo(self.folder / name)
        self._pipes.add(self.folder / name)
        descriptor = os.open(self.folder / name, os.O_RDWR)
        try:
            yield descriptor
        finally:
            os.close(descriptor)
            self._pipes.remove(self.folder / name)
            (self.folder / name).unlink(missing_ok=True)

    def read(self, name: str) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            if stat.S_ISREG((self.folder / name).lstat().st_mode):
                return (self.folder / name).read_text(errors="replace")
        return None


@contextlib.contextmanager
def exchange() -> Iterator[Exchange]:
    with scratch(keep=False) as folder:
        yield Exchange(folder)
