"""Run as a script: confine this process with Landlock and seccomp, then become the command."""

import contextlib
import ctypes
import json
import os
import signal
import struct
import sys
import warnings  # noqa: F401 (execvp imports it, by which time it cannot be read)

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_SET_PDEATHSIG, _SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 22, 36, 38
_IO_URING_SETUP = 425
# Audit architecture, then the numbers of socket, setsid and setpgid.
_CALLS = {"x86_64": (0xC000003E, 41, 112, 109), "aarch64": (0xC00000B7, 198, 157, 154)}

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), "the sandbox could not be set up")
    return result


def _restrict_files(read: list[str], write: list[str]) -> None:
    abi = _checked(_libc.syscall(_CREATE_RULESET, None, 0, 1))
    everything = (1 << {1: 13, 2: 14}.get(abi, 15)) - 1
    attributes = struct.pack("QQQ", everything, 0, 3 if abi >= 6 else 0)  # the last keeps signals inside
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, attributes, len(attributes), 0))
    for paths, rights in ((read, _EXECUTE | _READ_FILE | _READ_DIR), (write, everything)):
        for path in paths:
            descriptor = os.open(path, os.O_PATH)
            is_folder = os.fstat(descriptor).st_mode & 0o170000 == 0o040000
            allowed = rights if is_folder else rights & (_EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE)
            _checked(_libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))


def _restrict_calls(network: bool, sessions: bool) -> None:
    """Landlock does not stop UDP, nor a child that leaves the process group and so outlives the kill."""
    architecture, socket, *leave_group = _CALLS[os.uname().machine]
    load, jump_if_equal, jump_if_above, give = 0x20, 0x15, 0x25, 0x06
    deny, allow = (give, 0, 0, 0x50001), (give, 0, 0, 0x7FFF0000)
    steps = [(load, 0, 0, 4), (jump_if_equal, 1, 0, architecture), deny, (load, 0, 0, 0)]
    steps += [(jump_if_above, 0, 1, 0x3FFFFFFF), deny]
    for call in ([] if sessions else leave_group) + ([] if network else [socket, _IO_URING_SETUP]):
        steps += [(jump_if_equal, 0, 1, call), deny]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in [*steps, allow]))
    _checked(_libc.prctl(_SET_SECCOMP, 2, struct.pack("HP", len(steps) + 1, ctypes.addressof(code)), 0, 0))


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (pathlib is slow to import)
        with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
            if file.read().rpartition(b")")[2].split()[1:2] == [b"%d" % os.getpid()]:
                found.append(int(name))
    return found


def _exit_status(waited: int) -> int:
    status = os.waitstatus_to_exitcode(waited)
    return status if status >= 0 else 128 - status


def _supervise() -> None:
    """Returns in a grandchild. The process between leaves the group that Gatewright kills and adopts every orphan.

    It kills them all once the command has ended or the first process has died.
    """
    first = os.getpid()
    if supervisor := os.fork():
        os._exit(_exit_status(os.waitpid(supervisor, 0)[1]))
    awaited = {signal.SIGTERM, signal.SIGCHLD}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    os.setsid()
    _checked(_libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
    _checked(_libc.prctl(_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0))
    if os.getppid() != first:
        os._exit(1)
    if not (command := os.fork()):
        os.setsid()  # so that a signal to its own group spares the supervisor
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    ended, waited = 0, int(signal.SIGKILL)
    while not ended and signal.sigwait(awaited) == signal.SIGCHLD:
        ended, waited = os.waitpid(command, os.WNOHANG)
    while children := _children():
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    os._exit(_exit_status(waited) if ended else 128 + signal.SIGKILL)


if __name__ == "__main__":
    rules = json.loads(sys.argv[1])
    _checked(_libc.prctl(_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0))
    if rules["sessions"]:
        _supervise()
    _checked(_libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    _restrict_files(rules["read"], rules["write"])
    _restrict_calls(rules["network"], rules["sessions"])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execvp(sys.argv[2], sys.argv[2:])
