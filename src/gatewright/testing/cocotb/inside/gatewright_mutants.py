# mypy: ignore-errors
"""Under mutation testing: time each cocotb test on the original, and end a mutant's run once it has failed.

It has failed when cocotb records a failure, or when a test has used up its limit of simulated time. If Gatewright has
made its pipes, the simulator forks for each mutant just before the first test. `testing/forks.py` is the other end.
"""

import atexit
import ctypes
import fcntl
import gc
import os
import random
import resource
import signal
import sys
from pathlib import Path

FOLDER = Path(os.environ["GATEWRIGHT_EXCHANGE"])
TEST_TIMES, TIME_LIMITS, FAILED = FOLDER / "test-times", FOLDER / "time-limits", FOLDER / "failed"
REQUESTS, REPLIES, LOG, PASSED = (FOLDER / name for name in ("requests", "replies", "log", "passed"))
POLL_SECONDS = 0.02
WALL_PATIENCE = 2
"""A fork that sleeps is ended after this multiple of its processor time."""


def now():
    high, low = sys.modules["cocotb.simulator"].get_sim_time()
    return high << 32 | low


def fail(*_arguments, **_options):
    FAILED.touch()
    os._exit(1)


def project_files():
    """The time at which each file of the project's copy was last written."""
    root = next((folder for folder in Path.cwd().parents if folder.name == "gatewright-project"), Path.cwd())
    paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    return {path: path.lstat().st_mtime_ns for path in paths if path.suffix != ".pyc"}


def skip_destructors():
    """At its exit Verilator waits for its idle threads, which a fork does not have. The last handler runs first."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


def serve_forks():
    """Returns True in each fork, and False in the simulator itself once it is told to go on."""
    with os.fdopen(os.open(REQUESTS, os.O_RDONLY | os.O_NONBLOCK)) as requests, REPLIES.open("w", 1) as replies:
        os.set_blocking(requests.fileno(), True)
        fcntl.flock(requests, fcntl.LOCK_EX)  # a command may start its simulations side by side
        print("ready", file=replies)
        before, seeds = project_files(), random.getstate()
        gc.freeze()  # so that no fork scans, and so copies, all that has been imported
        for verb, argument in map(str.split, requests):
            if verb == "stop":
                break
            if verb == "go":
                return False
            if not (child := os.fork()):
                random.setstate(seeds)  # Python seeds a fork anew
                seconds = int(float(argument)) + 1
                resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
                signal.alarm(WALL_PATIENCE * seconds)
                log = os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
                os.dup2(log, 1)
                os.dup2(log, 2)
                skip_destructors()
                return True
            _, status, used = os.wait4(child, 0)
            seconds, wrote = used.ru_utime + used.ru_stime, verb == "watch" and project_files() != before
            print("ended", os.waitstatus_to_exitcode(status), seconds, int(wrote), file=replies)
    fail()


class Hook:
    """It stands among the import hooks only to learn when cocotb's regression manager has been loaded."""

    finished, started_at, limits, is_attached = 0, 0, (), False

    def find_spec(self, *_):
        manager = None if self.is_attached else getattr(sys.modules.get("cocotb.regression"), "RegressionManager", None)
        if hasattr(manager, "_execute"):
            self.is_attached, execute = True, manager._execute

            def execute_first(regression):
                manager._execute = execute
                self.start(regression.xunit)
                return execute(regression)

            manager._execute = execute_first

    def start(self, reporter):
        if REQUESTS.exists() and serve_forks():
            reporter.write = lambda *_: PASSED.touch()
        is_mutant, add_testcase = TIME_LIMITS.exists(), reporter.add_testcase

        def end_test(*arguments, **options):
            if is_mutant and options.get("status") in ("failed", "error"):  # from cocotb 2.1
                fail()
            with TEST_TIMES.open("a") as file:
                print(self.finished, now() - self.started_at, file=file)
            self.finished, self.started_at = self.finished + 1, now()
            return add_testcase(*arguments, **options)

        reporter.add_testcase = end_test
        if is_mutant:
            self.limits = [int(word) for word in TIME_LIMITS.read_text().split()]
            reporter.add_failure = fail
            signal.signal(signal.SIGVTALRM, self.check_time)
            signal.siginterrupt(signal.SIGVTALRM, False)
            signal.setitimer(signal.ITIMER_VIRTUAL, POLL_SECONDS, POLL_SECONDS)
            atexit.register(signal.setitimer, signal.ITIMER_VIRTUAL, 0)

    def check_time(self, *_):
        if self.finished < len(self.limits) and now() - self.started_at > self.limits[self.finished]:
            fail()


if FAILED.exists():  # another simulation of the same command has settled it
    os._exit(1)
if TIME_LIMITS.exists():
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "") + " -x"
sys.meta_path.insert(0, Hook())
