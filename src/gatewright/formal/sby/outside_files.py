"""Files that a script reads from beyond its work folder, by `../` or an absolute path, and not through `[files]`.

The script runs in a sandbox, so each becomes one of the task's files, and the script is made to name that copy.
"""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from ...hdl import is_verilog
from ...hdl.scanning import included
from ...tools import read_bytes, read_text
from .tags import JobError, Line

_READER = re.compile(r"(?:^|(?<=;))\s*(?:read\w*|verific|verilog_defaults|techmap)\s[^;#]*")
_PATH = r'(?<![^\s+"])(?P<option>-[fF]\s+|-[Iy])?(?P<path>{}[^\s+"]*)'
_IN_A_SCRIPT, _IN_A_LIST = re.compile(_PATH.format(r"(?:\.\.)?/")), re.compile(_PATH.format(r'[^\s+"-]'))
_COMMENT = re.compile(r"(?m)(^|\s)(//|#).*")
_COPIES = "outside"


class OutsideFiles:
    """Raises JobError for one that is missing."""

    def __init__(self, script: Sequence[Line], folder: Path) -> None:
        self.files: dict[str, str] = {}
        """As `Task.files`."""
        self.lists: dict[str, str] = {}
        """The text of each file list, by the name that the script now uses."""
        named = [
            (number, found["path"])
            for number, line in script
            for command in _READER.findall(line.partition("#")[0])
            for found in _IN_A_SCRIPT.finditer(command)
        ]
        self._work = _work_folder(named, folder) if named else folder
        self.script = tuple(_READER.sub(self._command, line) if named else line for _, line in script)

    def _command(self, command: re.Match[str]) -> str:
        return _IN_A_SCRIPT.sub(lambda found: self._word(found, self._work, "."), command[0])

    def _word(self, found: re.Match[str], base: Path, copied_base: str) -> str:
        """A path from `base`, as one to its copy from `copied_base`."""
        option, path = found["option"] or "", _from(base, found["path"])
        if not path.exists():
            return found[0]
        name = _copy_of(path)
        if option.strip() not in ("-f", "-F"):
            for file in [path] if path.is_file() else sorted(path.rglob("*")):
                if file == path or is_verilog(file):
                    self._take(file)
        elif name not in self.lists:
            bases = (path.parent, posixpath.dirname(name)) if "F" in option else (self._work, ".")
            self.lists[name] = ""  # a list may name itself
            self.lists[name] = _IN_A_LIST.sub(lambda own: self._word(own, *bases), _COMMENT.sub("", read_text(path)))
        return option + posixpath.relpath(name, copied_base)

    def _take(self, file: Path) -> None:
        """With the headers that it includes from its own folder."""
        if file.is_file() and _copy_of(file) not in self.files:
            self.files[_copy_of(file)] = str(file.resolve())
            for header in included(read_bytes(file)):
                self._take(_from(file.parent, header))


def _work_folder(named: Sequence[Line], folder: Path) -> Path:
    """SymbiYosys runs a script in `JOB/src`, or with `-d` most often in `build/JOB/src`. The paths tell which."""
    parents = [folder, Path.cwd(), folder / "build", *sorted(filter(Path.is_dir, folder.iterdir()))]

    def missing(work: Path) -> list[Line]:
        return [(number, name) for number, name in named if not _from(work, name).exists()]

    work = min((parent / "job" / "src" for parent in parents), key=lambda work: len(missing(work)))
    for number, name in missing(work):
        raise JobError(
            number, f'there is no "{name}" from {folder / "JOB/src"}. If a Makefile writes it, make it first.'
        )
    return work


def _from(base: Path, name: str) -> Path:
    """The work folder need not exist, so `..` is taken as it is written."""
    return Path(os.path.normpath(base / name))


def _copy_of(path: Path) -> str:
    return f"{_COPIES}{path.as_posix()}"
