"""The temporary folders in which tools run, and the copies of them that `--keep-work` leaves.

A kept folder has `work/`, the tools' files, and for each run of a tool a numbered script and log. Tools always run in
the temporary folder, so keeping changes no result, and no tool can reach the scripts.
"""

import fcntl
import itertools
import os
import re
import shlex
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from .deadlines import uninterrupted
from .debug import debug_options, step_name
from .errors import InputError
from .files import Files, digest, stage
from .secrets import redact, secrets_in

KEPT_MARK = ".gatewright-work"
"""A file in every kept folder. Nothing that looks for a project's files may enter a folder that has it."""

_SHORTEST_SECRET = 6
_SCRIPT = """\
#!/bin/sh
# Repeats a run of {tool} on the files in work/, with no time limit. The original run printed {log}.
# To run outside the sandbox, remove the word `sandboxed` from the command.
work=$(CDPATH= cd -- "$(dirname -- "$0")/work" && pwd -P) || exit

sandboxed() {{
  {sandbox} "$@"
}}

cd {cwd} || exit
sandboxed env -i \\
  {variables} \\
  {command} <{stdin}
"""


class KeptFolder:
    """The record of one temporary folder. It is made when the first tool runs there."""

    def __init__(self, temporary: Path, parent: Path) -> None:
        self._temporary, self._parent = temporary, parent
        self._folder: Path | None = None
        self._runs = itertools.count(1)
        self._lock = threading.Lock()

    def write_script(
        self, tool: str, sandbox: Sequence[str], command: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: bytes
    ) -> Path:
        """Write the script that repeats a run. It reads passed-through variables from its caller's environment."""
        with self._lock:
            self._folder = self._folder or _new_folder(self._parent, f"{step_name.get()[:60]}-{tool}")
            stem = self._folder / f"{next(self._runs)}-{_file_name(tool)}"
        script, source = stem.with_suffix(".sh"), stem.with_suffix(".stdin")
        if stdin:
            source.write_bytes(stdin)
        if env["TMPDIR"] == str(cwd):  # Icarus hands this path to a shell, which would expand a $ in it
            env = {**env, "TMPDIR": "."}
        passed = _passed_through(env)
        variables = [
            f'{name}="${{{name}?}}"' if name in passed else self._quoted(f"{name}={value}")
            for name, value in env.items()
            if name.isidentifier()
        ]
        text = _SCRIPT.format(
            tool=_file_name(tool),
            log=stem.with_suffix(".log").name,
            sandbox=" ".join(map(self._quoted, sandbox)),
            cwd=self._quoted(str(cwd)),
            variables=" \\\n  ".join(variables),
            command=" ".join(map(self._quoted, command)),
            stdin=f'"$work"/../{source.name}' if stdin else os.devnull,
        )
        script.write_text(text, errors="surrogateescape")
        script.chmod(0o700)
        return script

    def _quoted(self, word: str) -> str:
        """A word for the shell, with "$work" in place of the temporary folder."""
        parts = redact(word).split(str(self._temporary))
        return '"$work"'.join(shlex.quote(part) if part else "" for part in parts) or "''"

    def copy_files(self) -> None:
        if self._folder:
            shutil.copytree(self._temporary, self._folder / "work", symlinks=True, copy_function=_copy_if_regular)


def write_log(script: Path, output: bytes, env: Mapping[str, str]) -> None:
    """Write a run's output beside its script, without the values of passed-through variables."""
    passed = [value for value in _passed_through(env).values() if len(value) >= _SHORTEST_SECRET]
    secrets = sorted([*passed, *secrets_in(os.environ)], key=len, reverse=True)
    text = redact(output.decode(errors="surrogateescape"), secrets)
    script.with_suffix(".log").write_text(text, errors="surrogateescape")


def _passed_through(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that a tool inherits from the user, other than those which every tool is given."""
    names = env.keys() - {"PATH", "HOME", "TMPDIR", "LANG"}
    return {name: env[name] for name in names if os.environ.get(name) == env[name]}


def _copy_if_regular(source: str, target: str) -> None:
    if Path(source).is_file():  # a flow may leave a pipe or a socket
        shutil.copy2(source, target)


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_+]+", "-", text).strip("-")


def _new_folder(parent: Path, name: str) -> Path:
    """A folder numbered after all that are there, which only its owner can read, and which git ignores."""
    lock = os.open(parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a campaign's workers share the numbers
        numbers = (re.match(r"([0-9]+)-", entry.name) for entry in parent.iterdir())
        number = 1 + max((int(match[1]) for match in numbers if match), default=0)
        folder = parent / f"{number:04}-{_file_name(name)}"
        folder.mkdir(0o700)
    finally:
        os.close(lock)
    stage(folder, {KEPT_MARK: b"", ".gitignore": b"*\n"})
    return folder


_kept: dict[Path, KeptFolder] = {}


def kept_folder(cwd: Path) -> KeptFolder | None:
    """The record of the temporary folder that holds `cwd`, if it is being kept."""
    return next(filter(None, map(_kept.get, (cwd, *cwd.parents))), None) if _kept else None


def refuse_kept_work(granted: Iterable[Path]) -> None:
    """Kept folders hold private files, so no sandbox may be given one."""
    if parent := debug_options().keep_work:
        for path in map(Path.resolve, granted):
            if parent.is_relative_to(path) or any((above / KEPT_MARK).exists() for above in (path, *path.parents)):
                raise InputError(
                    f"--keep-work {parent} holds private files, which an agent or a check could read through {path}. "
                    "Name a folder elsewhere."
                )


@contextmanager
def scratch(files: Files | None = None, *, keep: bool = True) -> Iterator[Path]:
    """A private temporary folder that holds `files`. `keep=False` withholds it from `--keep-work`, as for a login."""
    temporary = tempfile.TemporaryDirectory(prefix=_prefix(os.getpid()), ignore_cleanup_errors=True)
    folder = Path(temporary.name).resolve()
    try:
        stage(folder, files or {})
        if keep and (parent := debug_options().keep_work):
            _kept[folder] = KeptFolder(folder, parent)
        yield folder
    finally:
        with uninterrupted(), temporary:
            if kept := _kept.pop(folder, None):
                kept.copy_files()


def _prefix(process: int) -> str:
    """The check digits tell our folders from the user's, and from those of another machine with the same TMPDIR."""
    return f"gatewright-{process}-{digest(os.uname().nodename, process)[:6]}"


def abandoned_scratch() -> Iterator[Path]:
    """The temporary folders of this user's processes that were killed."""
    for folder in Path(tempfile.gettempdir()).glob("gatewright-[0-9]*-*"):
        try:
            process = int(folder.name.split("-")[1])
            if folder.name.startswith(_prefix(process)):
                os.kill(process, 0)
        except ProcessLookupError:
            if folder.is_dir() and not folder.is_symlink() and folder.stat().st_uid == os.getuid():
                yield folder
        except (PermissionError, ValueError, OverflowError):
            continue
