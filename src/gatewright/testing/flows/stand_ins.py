"""The programs that stand in for simulators and compilers, and the thread that answers them.

They talk through named pipes, which every sandbox allows. What Gatewright writes goes in a folder that the flow can
only read, and a stand-in does any copying itself, inside the sandbox.
"""

import contextlib
import contextvars
import os
import shlex
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from ...tools import Files, stage

_SCRIPT = """\
#!/usr/bin/env bash
hook={hook}
if [ ! -p "$hook/calls/requests" ]; then PATH=$GATEWRIGHT_PATH; exec {name} "$@"; fi  # a run that --keep-work repeats
call=$(mktemp "$hook/calls/XXXXXXXX") && mkfifo "$call.wake" && exec 9<>"$call.wake" || exit 125
{{
  printf '%s\\0' "$(pwd -P)" "$(($# + 1))" {name} "$@"
  for variable in $(compgen -e); do printf '%s\\0' "$variable=${{!variable}}"; done
}} >"$call"
echo "start ${{call##*/}}" >"$hook/calls/requests"
read -r <&9
exec 9<&-
finished() {{ echo "end ${{call##*/}} $1" >"$hook/calls/requests"; exit "$1"; }}
reply=$hook/replies/${{call##*/}}
. "$reply/script"
"""
NESTED = "GATEWRIGHT_COMPILING"
"""Set for the programs that a compiler starts, which must not wait for it to end."""


class Call(Struct, frozen=True):
    argv: tuple[str, ...]
    folder: Path
    env: dict[str, str]


class Reply(Struct, frozen=True):
    command: str
    """Shell text, in which "$@" are the stand-in's arguments, and "$reply" is the folder that holds `files`."""
    files: Files = {}
    swapped: dict[str, bytes] = {}
    """Files of the flow's that have other content for as long as the command runs."""
    on_end: Callable[[int], None] | None = None
    """For a command that reads the design. It is given the exit status."""


class StandIns:
    """A command that swaps files runs alone. Others that read the design run side by side."""

    def __init__(
        self, folder: Path, programs: Mapping[str, str], answer: Callable[[Call], Reply], stop: threading.Event
    ) -> None:
        """`programs` gives each name's real program, or nothing."""
        self.folder, self.calls = folder, folder / "calls"
        self._stop = stop
        self._answer = answer
        self._waiting: dict[str, Reply] = {}
        self._reading: dict[str, Reply] = {}
        self._error: BaseException | None = None
        homes: dict[Path, Path] = {}
        for name, real in programs.items():
            home = homes.setdefault(Path(real).parents[1], folder / str(len(homes))) if real else folder
            stage(home / "bin", {name: _SCRIPT.format(hook=shlex.quote(str(folder)), name=name).encode()})
        # Makefiles find a simulator's headers from where its program is.
        for installation, home in homes.items():
            for part in ("include", "lib", "share"):
                (home / part).symlink_to(installation / part)
        self.search_path = os.pathsep.join(str(home / "bin") for home in (folder, *homes.values()))
        self.calls.mkdir()
        (folder / "replies").mkdir()

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """If `answer` raises, `stop` is set, and the exception is raised again here."""
        os.mkfifo(self.calls / "requests")
        pipe = os.open(self.calls / "requests", os.O_RDWR)
        thread = threading.Thread(target=contextvars.copy_context().run, args=(self._serve, pipe), daemon=True)
        thread.start()
        try:
            yield
        finally:
            os.write(pipe, b"\nstop\n")
        thread.join()
        (self.calls / "requests").unlink(missing_ok=True)
        self._waiting.clear()
        self._reading.clear()
        if self._error:
            raise self._error

    def _serve(self, pipe: int) -> None:
        with os.fdopen(os.dup(pipe), errors="replace") as requests:
            for line in requests:
                if line == "stop\n":
                    break
                try:
                    self._take(line.split())
                except BaseException as error:
                    self._error = self._error or error
                    self._stop.set()
        os.close(pipe)

    def _take(self, request: list[str]) -> None:
        match request:
            case ["start", name] if name.isalnum() and not self._stop.is_set():
                call = self._read_call(name)
                reply = self._answer(call)
                if reply.on_end and NESTED not in call.env:
                    self._waiting[name] = reply
                else:
                    self._release(name, reply)
            case ["end", name, status] if name in self._reading and (on_end := self._reading.pop(name).on_end):
                on_end(int(status))
        for name, reply in list(self._waiting.items()):
            if not self._reading or not any(other.swapped for other in (reply, *self._reading.values())):
                self._reading[name] = self._waiting.pop(name)
                self._release(name, reply)

    def _read_call(self, name: str) -> Call:
        with os.fdopen(os.open(self.calls / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            folder, count, *words = map(os.fsdecode, file.read().split(b"\0")[:-1])
        env = dict(setting.split("=", 1) for setting in words[int(count) :])
        return Call(tuple(words[: int(count)]), Path(folder), env)

    def _release(self, name: str, reply: Reply) -> None:
        files, script = dict(reply.files), [reply.command]
        if reply.on_end:
            before, after = [f"export {NESTED}=1"], ["status=$?"]
            for number, (path, data) in enumerate(reply.swapped.items()):
                files[str(number)], target, saved = data, shlex.quote(path), f'"$call.{number}"'
                before.append(f'cp -p {target} {saved} && cat "$reply/{number}" >{target} || finished 125')
                after.append(f"cp -p {saved} {target}")
            script = [*before, reply.command, *after, "finished $status"]
        stage(self.folder / "replies" / name, files | {"script": os.fsencode("\n".join(script))})
        with contextlib.suppress(OSError):  # the flow may have ended the stand-in
            wake = os.open(self.calls / f"{name}.wake", os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            if stat.S_ISFIFO(os.fstat(wake).st_mode):
                os.write(wake, b"\n")
            os.close(wake)
