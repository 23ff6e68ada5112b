"""Time limits, Ctrl-C and a lack of memory end a command with a message, whatever it was doing."""

import json
import signal
import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, sys
from gatewright.api import equivalence
from gatewright.cli import main

def work(*arguments, **options):
    print("working", file=sys.stderr, flush=True)
    {work}

equivalence.equiv = work
main()
"""
NATIVE = "sum(range(1 << 60))"
"""A loop in C, which holds the interpreter's lock and handles no signal."""


def equiv_doing(work, *options):
    command = [sys.executable, "-c", PROGRAM.format(work=work), "equiv", "a.v", "b.v", "--json", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_ctrl_c_ends_native_code():
    with equiv_doing(NATIVE) as process:
        assert process.stderr.readline() == "working\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130


@pytest.mark.parametrize(
    ("work", "timeout", "message"),
    [
        (NATIVE, "0.1", "The time limit was reached"),
        ("bytearray(1 << 60)", "60", "Out of memory"),
        ("ctypes.CDLL(None).kill(ctypes.CDLL(None).getpid(), 9)", "60", "ended by SIGKILL"),
    ],
)
def test_the_end_is_undecided_and_has_a_cause(work, timeout, message):
    with equiv_doing(work, "--timeout", timeout) as process:
        out, err = process.communicate(timeout=30)
    assert process.returncode == 3
    assert message in json.loads(out)["error"]
    assert "Traceback" not in err
