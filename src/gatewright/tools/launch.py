"""The one function that launches a program."""

import contextlib
import enum
import logging
import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct, structs

from .allowance import Allowance
from .deadlines import check_deadline, seconds_left, stopping
from .files import cores
from .install import toolchain
from .sandbox import Access, confine, sandbox_name
from .work_folders import kept_folder, refuse_kept_work, write_log

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.02
_STDERR_BYTES = 1 << 20
_running: set[int] = set()
_slots: list[threading.Semaphore] = []


class Limits(Struct, frozen=True):
    seconds: float = 60
    memory: int = 8 << 30
    output: int = 64 << 20
    """Bytes of standard output. Standard error is cut to its first and last MiB, and stops nothing."""
    file: int = 4 << 30
    allows_for_load: bool = False
    """Whether a busy program may go on past `seconds`, until it has had that much processor time."""


class Stop(enum.StrEnum):
    """Why a program was killed."""

    TIME = "time"
    OUTPUT = "output"
    CANCELLED = "cancelled"


class Outcome(Struct, frozen=True):
    status: int
    stdout: bytes
    stderr: bytes
    seconds: float
    stopped: Stop | None = None

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.stopped is None

    @property
    def out(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def err(self) -> str:
        return self.stderr.decode(errors="replace")


def run(
    argv: Sequence[str | Path],
    cwd: Path,
    *,
    access: Access | None = Access(),  # noqa: B008 (frozen)
    limits: Limits = Limits(),  # noqa: B008
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    cancel: threading.Event | None = None,
) -> Outcome:
    """Run a program to its end or its limits, and leave no process behind.

    It runs in the sandbox, able to write `cwd`, with no variables but PATH, HOME, TMPDIR, LANG and `env`.
    `access=None` lifts the sandbox, and is only for programs that run nothing of a design's, such as git.
    A sandboxed program also ends at the ambient deadline, which raises OutOfTimeError.
    """
    command = [str(argument) for argument in argv]
    folders = ["/usr/local/bin", "/usr/bin", "/bin"]
    temporary, sandbox = str(cwd), []
    if access is not None:
        programs = [*toolchain(), *(name for name in argv[:1] if isinstance(name, Path))]
        folders = [*dict.fromkeys(str(path.parent) for path in programs), *folders]
        read = (*{_installation(path) for path in programs if not path.is_relative_to("/usr")}, *access.read)
        refuse_kept_work((*read, *access.write))
        sandbox = confine(structs.replace(access, read=read, write=(cwd, *access.write)), cwd)
        temporary = "/tmp" if sandbox_name() == "bubblewrap" else temporary
    # A shell sets the limits because a preexec_fn is slow, and unsafe with threads. The command is never its text.
    # The limit on processor time ends a program that outlives a Gatewright that was killed.
    most = {"c": 0, "d": limits.memory >> 10, "f": limits.file >> 9, "t": int(limits.seconds + 5) * cores()}
    limit = f'{{ {"".join(f"ulimit -{flag} {value}; " for flag, value in most.items())}}} 2>&-; exec "$@"'
    variables = {"PATH": os.pathsep.join(folders), "HOME": temporary, "TMPDIR": temporary, "LANG": "C.UTF-8"}
    variables.update(env or {})
    tool = Path(command[2] if command[:2] == ["env", "--"] else command[0]).name
    kept = kept_folder(cwd)
    script = kept.write_script(tool, sandbox, command, cwd, variables, stdin) if kept else None
    with _slots[-1] if _slots and access is not None and not access.network else contextlib.nullcontext():
        launched = ["/bin/sh", "-c", limit, "sh", *sandbox, *command]
        outcome = _launch(launched, cwd, variables, stdin, limits, cancel, bound=access is not None)
    # Arguments are not logged, since they may hold a prompt or a secret.
    ending = f"stopped ({outcome.stopped})" if outcome.stopped else f"status {outcome.status}"
    _log.info("%s: %s in %.2f s%s", tool, ending, outcome.seconds, f", kept as {script}" if script else "")
    if script:
        write_log(script, outcome.stdout + outcome.stderr + f"[{ending}]\n".encode(), variables)
    return outcome


@contextlib.contextmanager
def at_most(programs: int) -> Iterator[None]:
    """Let no more than this many sandboxed programs run at once. One that may wait on a network is not counted."""
    _slots.append(slots := threading.Semaphore(programs))
    try:
        yield
    finally:
        _slots.remove(slots)


def _launch(
    argv: list[str],
    cwd: Path,
    env: dict[str, str],
    stdin: bytes,
    limits: Limits,
    cancel: threading.Event | None,
    bound: bool,
) -> Outcome:
    """`bound` says whether the ambient deadline applies."""
    if bound:
        check_deadline()
    started = time.monotonic()
    with tempfile.TemporaryFile() if stdin else Path(os.devnull).open("wb+") as source:
        source.write(stdin)
        source.seek(0)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=source, stdout=pipe, stderr=pipe, start_new_session=True
        )
    with process:
        _running.add(process.pid)
        try:
            stdout, stderr, stopped = _collect(process, limits, cancel, bound)
        finally:
            _kill(process.pid)
            _running.discard(process.pid)
    if stopping.is_set():
        raise KeyboardInterrupt  # so that a killed program is never taken for a verdict
    return Outcome(process.returncode, stdout, stderr, time.monotonic() - started, stopped)


def stop_all() -> None:
    """On the way out of the process: kill every running program, and interrupt the threads that wait on them."""
    stopping.set()
    for group in list(_running):
        _kill(group)


def _installation(program: Path) -> Path:
    """The folder that a program needs. A bin folder in the user's home does not open the whole home."""
    folder = program.resolve().parent
    return folder.parent if folder.name == "bin" and not Path.home().is_relative_to(folder.parent) else folder


def _kill(group: int) -> None:
    # Never SIGTERM: vvp would still run its `final` blocks, and a hung design could print a clean summary.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _collect(
    process: subprocess.Popen[bytes], limits: Limits, cancel: threading.Event | None, bound: bool
) -> tuple[bytes, bytes, Stop | None]:
    assert process.stdout and process.stderr
    stdout, stderr = bytearray(), bytearray()
    stopped, pause = None, 0.0001
    allowance = Allowance(process.pid, limits.seconds, limits.allows_for_load)
    with selectors.PollSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        while stopped is None and not stopping.is_set():
            ended = process.poll() is not None
            ready = selector.select(0 if ended else _POLL_SECONDS) if selector.get_map() else []
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            del stderr[_STDERR_BYTES:-_STDERR_BYTES]
            if len(stdout) > limits.output:
                stopped = Stop.OUTPUT
            elif ended and not ready:
                break
            elif allowance.is_spent():
                stopped = Stop.TIME
            elif bound and seconds_left() <= 0:
                check_deadline()
            elif cancel and cancel.is_set():
                stopped = Stop.CANCELLED
            elif not selector.get_map() and process.poll() is None:
                time.sleep(pause)
                pause = min(pause * 1.5, _POLL_SECONDS)
    return bytes(stdout), bytes(stderr), stopped
