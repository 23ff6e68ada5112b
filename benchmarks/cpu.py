"""Processor time that includes sandboxed programs."""

import contextlib
import ctypes
import os
import resource
import sys
import threading

_SET_CHILD_SUBREAPER = 36

# Bubblewrap exits without waiting for its first process, so the time of all that ran inside would go to init.
if sys.platform == "linux":
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def cpu_seconds():
    """Of this process and all that it started. Call it only while the main thread alone could start a program."""
    with contextlib.suppress(ChildProcessError):
        while threading.current_thread() is threading.main_thread() and os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
