"""An outside program's sandbox permissions: its installation and its login, and no path to a private file."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from ...testing.cache import evidence_folder
from ...tools import InputError, git, read_bytes, sandbox_name, stage, toolchain, write_atomic
from ..base import Turn
from .presets import PRESETS, Preset
from .routing import Routing, routing, tokens

_OPERATORS = {"|", "||", "&&", ";", ">", ">>", "<", "2>&1"}
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


class Launch(Struct, frozen=True):
    argv: list[str]
    read: tuple[Path, ...]
    variables: dict[str, str]
    routing: Routing


def split_command(command: str) -> list[str]:
    """A command line as a shell would split it, less the arguments that its preset gives anyway."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"--command: {str(error).lower()}.") from error
    if not words or _OPERATORS & set(words):
        raise InputError("--command takes one program and its arguments. For more, use sh -c '...' or a script.")
    if re.match(r"\w+=", words[0]):
        raise InputError("--command is stored in the trace. Export the variable, and name it in GATEWRIGHT_AGENT_ENV.")
    return [words[0], *_preset(words).extra_arguments(words[1:])]


def _preset(words: list[str]) -> Preset:
    return PRESETS.get(Path(words[0]).name, Preset())


def launch(words: list[str], turn: Turn) -> Launch:
    """Raises InputError if the program is missing, or if running it would open a private file."""
    guard, name = _Guard(turn), os.path.expanduser(words[0])  # noqa: PTH111 (a Path would drop the ./)
    program = shutil.which(name) or (turn.root and "/" in name and shutil.which(turn.root / name))
    if not program:
        raise InputError(f'--command: there is no program "{words[0]}", or it is not executable.')
    programs = [Path(program).absolute(), *_interpreters(Path(program))]
    places = [guard.place(program) for program in programs]
    preset, held = _preset(words), set(turn.worktree.paths())
    argv = [str(places[0]), *preset.arguments(is_confined=sandbox_name() != "none")]
    for word in words[1:]:
        path = os.path.realpath(os.path.expanduser(word))  # noqa: PTH111 (any word must do)
        inside = os.path.relpath(path, turn.root)
        if inside in held:
            argv.append(inside)
        else:
            argv.append(str(guard.allow(Path(path))) if os.path.isfile(path) else word)  # noqa: PTH113
    for extra in filter(None, os.environ.get("GATEWRIGHT_AGENT_READ", "").split(os.pathsep)):
        if not Path(extra).expanduser().exists():
            raise InputError(f'GATEWRIGHT_AGENT_READ: there is no "{extra}".')
        guard.allow(Path(extra).expanduser().resolve())
    routed = routing(preset, words[1:], turn.root)
    for place in routed.read:
        guard.allow(place)
    for copied in routed.project.values():
        guard.check(copied)
    folders = dict.fromkeys([*(str(executable.parent) for executable in (*places, *toolchain())), *_SYSTEM_PATH])
    return Launch(argv, guard.granted, {"PATH": os.pathsep.join(folders), **preset.fixed, **routed.variables}, routed)


def _interpreters(program: Path) -> list[Path]:
    with program.open("rb") as file:
        first = file.readline(300)
    words = first[2:].decode(errors="replace").split() if first.startswith(b"#!") else []
    return [Path(found) for word in words if not word.endswith("/env") and (found := shutil.which(word))][:1]


class _Guard:
    def __init__(self, turn: Turn) -> None:
        self._granted: set[Path] = set()
        self._closed = [evidence_folder().resolve()]
        """No access is given to these, their contents or their parents."""
        if root := turn.root:
            private = (re.sub(r"^_external/", "/", path) for path in turn.pack.artifacts.private)
            objects = git(root, "rev-parse", "--git-common-dir").decode().strip()
            self._closed += [(root / path).resolve() for path in (objects, *private)]
        self._shared = [Path.home().resolve() / ".local", Path(tempfile.gettempdir()).resolve()]
        """No access is given to these or their parents. Checks run in the temporary folder."""

    @property
    def granted(self) -> tuple[Path, ...]:
        return tuple(path for path in self._granted if not self._granted.intersection(path.parents))

    def _is_safe(self, path: Path) -> bool:
        real = path.resolve()
        return not any(protected.is_relative_to(real) for protected in (*self._closed, *self._shared)) and not any(
            map(real.is_relative_to, self._closed)
        )

    def check(self, path: Path) -> None:
        if not self._is_safe(path):
            raise InputError(f"--command may not be given {path}: that would open private files, or their history.")

    def allow(self, path: Path) -> Path:
        self.check(path)
        self._granted.add(path)
        return path

    def place(self, program: Path) -> Path:
        """Allow a program with its installation, and give the path to start it by."""
        real = program.resolve()
        if any(real.is_relative_to(folder) for folder in _SYSTEM_PATH) and program.parent.as_posix() in _SYSTEM_PATH:
            return program
        hops = [program]
        while hops[-1].is_symlink():
            hops.append(Path(os.path.normpath(hops[-1].parent / hops[-1].readlink())))
        homes = {hop: home for hop in (*hops, real) if (home := _installation(hop)) and self._is_safe(home)}
        self._granted.update(homes.values())
        self.allow(real)
        # A virtual environment's Python is found by its link, so the link is used where every step of it shows.
        return program if all(hop in homes for hop in hops[:-1]) and hops[:-1] else real


def _installation(program: Path) -> Path | None:
    if "node_modules" in program.parts:
        return Path(*program.parts[: program.parts.index("node_modules") + 1])
    prefix = program.parent.parent
    return prefix if program.parent.name == "bin" and (prefix / "lib").is_dir() else None


@contextmanager
def logged_in(routed: Routing, home: Path) -> Iterator[list[str]]:
    """Copy the program's settings and login into a new home, and keep the login if it is renewed. Gives the secrets."""
    given = {name: read_bytes(path) for name, path in routed.home.items()}
    stage(home, given)
    secrets = list(routed.secrets)
    try:
        yield secrets
    finally:
        copy = home / routed.login
        # Through a link, the program could have any file copied to where its next run would find it.
        if routed.login and copy.resolve() == copy and copy.is_file():
            own, renewed = routed.home[routed.login], copy.read_bytes()
            found = tokens(renewed.decode(errors="replace"))
            secrets += found
            if found and renewed != given[routed.login] == own.read_bytes():
                write_atomic(own.resolve(), renewed)
