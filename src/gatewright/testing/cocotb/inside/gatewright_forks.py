# mypy: ignore-errors
"""Serving Gatewright's requests to run mutants, each in a fork of this process. `testing/forks.py` is the other end.

As a script, it stands before a simulation's program, and each fork becomes that program:

    gatewright_forks.py PROGRAM ARGV0 ARGUMENTS...
"""

import contextlib
import fcntl
import gc
import os
import resource
import signal
import stat
import sys
from pathlib import Path

FOLDER = Path(os.environ["GATEWRIGHT_EXCHANGE"])
REQUESTS, REPLIES, LOG = (FOLDER / name for name in ("requests", "replies", "log"))
WALL_PATIENCE = 2
"""A fork that sleeps is ended after this multiple of its processor time."""


def project_files():
    """The time at which each file was last written, in the project's copy and in the temporary folder around it."""
    here = Path.cwd()
    root = next((folder.parent for folder in (here, *here.parents) if folder.name == "gatewright-project"), here)
    found = {}
    for folder, inner, names in os.walk(root):
        own = (name for name in inner if name != "gatewright-builds" and not FOLDER.samefile(f"{folder}/{name}"))
        inner[:] = [name for name in own if os.access(f"{folder}/{name}", os.W_OK)]
        for path in (f"{folder}/{name}" for name in names if not name.endswith(".pyc")):
            with contextlib.suppress(FileNotFoundError):
                found[path] = os.lstat(path).st_mtime_ns
    return found


def open_files():
    """The status of each open descriptor."""
    found = {}
    for descriptor in range(256):
        with contextlib.suppress(OSError):
            found[descriptor] = os.fstat(descriptor)
    return found


def channels():
    """The pipes and sockets that are open. A fork would share what is at their other ends."""
    modes = {descriptor: status.st_mode for descriptor, status in open_files().items()}
    return {descriptor for descriptor, mode in modes.items() if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)}


def write_to(path, *descriptors):
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for descriptor in descriptors:
        os.dup2(file, descriptor)
    os.close(file)


class Server:
    def __init__(self):
        self._requests = os.fdopen(os.open(REQUESTS, os.O_RDONLY | os.O_NONBLOCK))
        self._replies = REPLIES.open("w", 1)
        os.set_blocking(self._requests.fileno(), True)
        fcntl.flock(self._requests, fcntl.LOCK_EX)  # a command may start its simulations side by side

    def close(self):
        self._requests.close()
        self._replies.close()

    def serve(self, greeting):
        """Returns in each fork, with its request. Returns here too, with the first request that is for no fork."""
        before = project_files()
        # A fork shares the position in each open file, so it must not leave the next fork a file that it has read.
        files = [descriptor for descriptor, status in open_files().items() if stat.S_ISREG(status.st_mode)]
        positions = {descriptor: os.lseek(descriptor, 0, os.SEEK_CUR) for descriptor in files}
        gc.freeze()  # so that no fork scans, and so copies, all that has been imported
        print(greeting, file=self._replies)
        for verb, argument in map(str.split, self._requests):
            if verb not in ("run", "watch", "walk"):
                return verb, argument
            if not (child := os.fork()):
                if verb != "walk":
                    seconds = int(float(argument)) + 1
                    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
                    signal.alarm(WALL_PATIENCE * seconds)
                write_to(LOG, 1, 2)
                return verb, argument
            _, status, used = os.wait4(child, 0)
            for descriptor, position in positions.items():
                os.lseek(descriptor, position, os.SEEK_SET)
            status = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)
            wrote = verb == "watch" and project_files() != before
            print("ended", status, used.ru_utime + used.ru_stime, int(wrote), file=self._replies)
        return "stop", "now"


def main(program, *argv):
    """With status 0, the stand-in goes on to run the simulation as it always does."""
    if channels() - {1, 2}:  # as when its stimulus is piped in, which only the first fork would get
        return 0
    verb, argument = Server().serve("ready")
    if verb in ("go", "stop"):
        return int(verb == "stop")
    if verb == "exit" and (child := os.fork()):  # the original's output, with a mutant's status
        os.waitpid(child, 0)
        return int(argument)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and the program would inherit that
        signal.signal(ignored, signal.SIG_DFL)
    return os.execv(program, argv)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
