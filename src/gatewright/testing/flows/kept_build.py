"""Running a command again in the workspace in which Verilator or Icarus has already built its simulation."""

import os
import shlex
import shutil
from pathlib import Path

from msgspec import structs

from ..exchange import VARIABLE
from ..forks import REQUESTS
from .compilers import SIMULATION, linked_simulation
from .stand_ins import Call, Reply
from .watcher import Watcher

_State = tuple[int, int]
"""A file's size and time."""
_NO_LINT = " -Wno-fatal -Wno-lint -Wno-style"
_SERVER = Path(__file__).parents[1] / "cocotb" / "inside" / "gatewright_forks.py"


class KeepingWatcher(Watcher):
    """Notes the files that exist when the first simulation starts, and the builds that made them.

    Each later run starts from just those files, so make simulates again, and those builds are not repeated.
    """

    _built_files: dict[Path, _State] | None = None
    _builds: tuple[tuple[tuple[str, ...], Path], ...] = ()
    _is_first_run = True

    def answer(self, call: Call) -> Reply:
        name, build = call.argv[0], (call.argv, call.folder)
        if name in (SIMULATION, "vvp") and self._built_files is None:
            self._built_files = _files(self._space.writable)
        if build in self._builds and not self._is_first_run and not self._ran and self._is_intact():
            return Reply("exit 0")
        reply = super().answer(call)
        is_build = bool(reply.on_end) if name in ("verilator", "iverilog") else bool(linked_simulation(call.argv))
        if is_build and self._built_files is None:
            self._builds += (build,)
        if name in (SIMULATION, "vvp") and not self.uses_cocotb:
            return self._after_forks(
                reply, '"$@"' if name == SIMULATION else f'{shlex.quote(self._real(name))} vvp "$@"'
            )
        if name == "verilator" and reply.on_end:  # the selectors are not the user's style
            return structs.replace(reply, command=reply.command + _NO_LINT)
        return reply

    def _after_forks(self, simulation: Reply, arguments: str) -> Reply:
        """While `testing.program_runs` has its pipes open, the simulation first serves it."""
        script = f'python3 -I -S "$reply/{_SERVER.name}" {arguments} {self._plusargs}'
        serving = f'if [ -p "${VARIABLE}/{REQUESTS}" ] && command -v python3 >/dev/null; then {script} || exit; fi\n'
        files = {**simulation.files, _SERVER.name: _SERVER.read_bytes()}
        return structs.replace(simulation, command=serving + simulation.command, files=files)

    def rewind(self) -> None:
        """Remove what the last run's simulations, and all after them, wrote."""
        now, built = _files(self._space.writable), self._built_files or {}
        if self._is_first_run:  # a log may have been begun before the simulation
            built = self._built_files = {path: state for path, state in built.items() if now.get(path) == state}
        for path in now.keys() - built.keys():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        self._is_first_run = False
        self._ran.clear()
        self.failed_compilations.clear()

    def _is_intact(self) -> bool:
        """False if the command has begun by cleaning."""
        return (self._built_files or {}).items() <= _files(self._space.writable).items()


def _files(folder: Path) -> dict[Path, _State]:
    found: dict[Path, _State] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                if entry.is_dir(follow_symlinks=False):
                    found |= {Path(entry.path): (0, 0), **_files(Path(entry.path))}
                else:
                    status = entry.stat(follow_symlinks=False)
                    found[Path(entry.path)] = status.st_size, status.st_mtime_ns
            except OSError:  # the flow is running, and has removed it
                continue
    return found
