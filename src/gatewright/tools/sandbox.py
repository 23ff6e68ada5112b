"""Confining a program: bubblewrap, else Landlock, and sandbox-exec on macOS."""

import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from .errors import InputError, ToolError, suggest
from .install import program

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/nix/store")
_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/passwd", "/etc/ssl", "/etc/pki")
_PROJECT_HOMES = ("/usr/src", "/usr/local/src")  # containers often keep the user's project here


class Access(Struct, frozen=True):
    """What a program may reach beyond the system's own files, the EDA tools and its working folder."""

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    mounts: tuple[tuple[Path, str], ...] = ()
    """Folders shown, writable, at another absolute path. Only bubblewrap can do this."""
    network: bool = False
    sessions: bool = False
    """Whether it may call `setsid`, as coding agents do for each command. Under Landlock that costs a supervisor."""


def _system(access: Access) -> list[Path]:
    return [Path(name) for name in _SYSTEM + (_NETWORK if access.network else ())]


def is_system_path(path: Path) -> bool:
    """Whether every sandbox may read this path."""
    return any(map(path.is_relative_to, _SYSTEM + _NETWORK)) and not any(map(path.is_relative_to, _PROJECT_HOMES))


def _bubblewrap(access: Access, cwd: Path) -> list[str]:
    argv = [str(program("bwrap")), "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    argv += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    if access.network:
        argv.append("--share-net")
    for path in _system(access):
        if path.parent == Path("/") and path.is_symlink():
            argv += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            argv += ["--ro-bind", str(path), str(path)]
    for name in _PROJECT_HOMES:
        if Path(name).is_dir():
            argv += ["--tmpfs", name]
    # Parents first, so that a folder inside another keeps its own rights.
    shown = {path: path for path in (*access.read, *access.write)} | {Path(to): path for path, to in access.mounts}
    for target, path in sorted(shown.items()):
        argv += ["--bind" if path in access.write or path != target else "--ro-bind", str(path), str(target)]
    inside = (Path(target) / cwd.relative_to(path) for path, target in access.mounts if cwd.is_relative_to(path))
    return [*argv, "--chdir", str(next(inside, cwd)), "--"]


def _landlock(access: Access, cwd: Path) -> list[str]:
    readable = []
    pending = _system(access)
    while pending:
        path = pending.pop()
        if str(path) in _PROJECT_HOMES or not path.exists():
            continue
        if any(Path(home).is_relative_to(path) for home in _PROJECT_HOMES):
            pending += path.iterdir()
        else:
            readable.append(path)
    rules = {
        "read": [str(path) for path in (*readable, *access.read, "/dev/urandom", "/dev/zero")],
        "write": [str(path) for path in (*access.write, "/dev/null")],
        "network": access.network,
        "sessions": access.sessions,
    }
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name("landlock.py")), json.dumps(rules)]


def _seatbelt(access: Access, cwd: Path) -> list[str]:
    system = (*_system(access), "/System", "/Library", "/dev", "/opt/homebrew", "/private/var/select")
    rules = ["(version 1)", "(deny default)", "(allow process-exec process-fork sysctl-read file-read-metadata)"]
    rules += ['(allow file-read* (literal "/"))', '(allow file-write* (literal "/dev/null"))']
    rules += [f"(allow file-read* (subpath {json.dumps(str(path))}))" for path in (*system, *access.read)]
    rules += [f"(allow file-read* file-write* (subpath {json.dumps(str(path))}))" for path in access.write]
    if access.network:
        rules.append("(allow network* mach-lookup system-socket)")
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(rules)]


_SANDBOXES: dict[str, Callable[[Access, Path], list[str]]] = {
    "bubblewrap": _bubblewrap,
    "landlock": _landlock,
    "sandbox-exec": _seatbelt,
    "none": lambda access, cwd: [],
}


def _works(name: str) -> bool:
    """Probe by running: a distribution may ship a sandbox and forbid its use."""
    try:
        argv = [*_SANDBOXES[name](Access(), Path("/")), shutil.which("true", path="/bin:/usr/bin") or "true"]
        return subprocess.run(argv, capture_output=True, timeout=20, env={}).returncode == 0
    except (OSError, ToolError, subprocess.TimeoutExpired):
        return False


@functools.cache
def sandbox_name() -> str:
    """The sandbox in use: the one that $GATEWRIGHT_SANDBOX names, or else the first that works."""
    chosen = os.environ.get("GATEWRIGHT_SANDBOX")
    if chosen and chosen not in _SANDBOXES:
        raise InputError(f'GATEWRIGHT_SANDBOX: unknown sandbox "{chosen}".{suggest(chosen, _SANDBOXES)}')
    for name in [chosen] if chosen else ["bubblewrap", "landlock", "sandbox-exec"]:
        if _works(name):
            return name
    raise ToolError(
        f"{f'The {chosen} sandbox does not work' if chosen else 'No sandbox works'} here, and designs are untrusted "
        "code. Allow unprivileged user namespaces for bubblewrap, or use Linux 5.13 or later with Landlock. "
        "To run without a sandbox, set GATEWRIGHT_SANDBOX=none."
    )


def confine(access: Access, cwd: Path) -> list[str]:
    """The arguments that go in front of a command to confine it."""
    name = sandbox_name()
    if access.mounts and name != "bubblewrap":
        raise ToolError(f"This check needs folders at fixed paths, which needs bubblewrap, and the sandbox is {name}.")
    return _SANDBOXES[name](access, cwd)
