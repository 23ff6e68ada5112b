# mypy: ignore-errors
"""Under mutation testing: describe each cocotb test on the original, and end a mutant's run once it has failed.

It has failed when cocotb records a failure, or when a test has used up its limit of simulated time. If Gatewright has
made its pipes, the simulator forks for each mutant just before the first test. One fork may walk through the tests
on the original, and fork in its turn before each of them.
"""

import atexit
import ctypes
import inspect
import os
import random
import signal
import sys
import threading

from gatewright_forks import FOLDER, LOG, REQUESTS, Server, channels, open_files, write_to

TEST_TIMES, TIME_LIMITS, TEST_STARTS = (FOLDER / name for name in ("test-times", "time-limits", "test-starts"))
FAILED, PASSED, PORTS = (FOLDER / name for name in ("failed", "passed", "ports"))
POLL_SECONDS = 0.02
LIBC = ctypes.CDLL(None)


def simulator():
    return sys.modules["cocotb.simulator"]


def now():
    high, low = simulator().get_sim_time()
    return high << 32 | low


def flush():
    sys.stdout.flush()
    sys.stderr.flush()
    LIBC.fflush(None)


def leave():
    LIBC.fflush(None)
    os._exit(1)


def note(path, *words):
    with path.open("a") as file:
        print(*words, file=file)


def skip_destructors():
    """At its exit Verilator waits for its idle threads, which a fork does not have. The last handler runs first."""
    if hasattr(LIBC, "on_exit"):
        LIBC.on_exit(LIBC._exit, None)
        LIBC["__cxa_atexit"](LIBC.fflush, None, None)


def note_first_coroutine(frame, event, _):
    """A profiler that lasts until a test calls a coroutine that is not cocotb's own."""
    code, module = frame.f_code, frame.f_globals.get("__name__", "")
    if event == "call" and code.co_flags & inspect.CO_COROUTINE and module.split(".")[0] != "cocotb":
        sys.setprofile(None)
        note(TEST_STARTS, "calls", code.co_firstlineno, code.co_name, os.path.realpath(code.co_filename))


class Hook:
    """It stands among the import hooks only to learn when cocotb's regression manager has been loaded."""

    started, finished, started_at, limits = 0, 0, 0, ()
    is_attached = is_mutant = has_failed = False
    server, channels = None, frozenset()
    """Of the fork that walks through the tests."""

    def find_spec(self, *_):
        manager = None if self.is_attached else getattr(sys.modules.get("cocotb.regression"), "RegressionManager", None)
        if hasattr(manager, "_execute"):
            self.is_attached, execute = True, manager._execute

            def execute_next(regression):
                if self.has_failed:
                    return None
                if not self.started:
                    self.start(regression.xunit)
                elif self.server:
                    self.pause()
                self.started += 1
                if not self.is_mutant:
                    flush()
                    note(TEST_STARTS, "starts", PORTS.stat().st_size if PORTS.exists() else 0)
                    sys.setprofile(note_first_coroutine)
                return execute(regression)

            manager._execute = execute_next

    def start(self, reporter):
        if REQUESTS.exists():
            server = Server()
            verb = self.serve(server, "ready")
            if verb != "go":
                skip_destructors()
                reporter.write = lambda *_: PASSED.touch()
            if verb == "walk":
                self.server, self.channels = server, channels()
            else:
                server.close()
        self.is_mutant, add_testcase = TIME_LIMITS.exists(), reporter.add_testcase

        def end_test(*arguments, **options):
            if self.is_mutant and options.get("status") in ("failed", "error"):  # from cocotb 2.1
                self.fail()
            if not self.is_mutant:
                note(TEST_TIMES, self.finished, now() - self.started_at)
                note(TEST_STARTS, "ends", repr(options.get("classname")), repr(options.get("name")))
            self.finished, self.started_at = self.finished + 1, now()
            return add_testcase(*arguments, **options)

        reporter.add_testcase = end_test
        if self.is_mutant:
            self.limits = [int(word) for word in TIME_LIMITS.read_text().split()]
            reporter.add_failure = self.fail
            signal.signal(signal.SIGVTALRM, self.check_time)
            signal.siginterrupt(signal.SIGVTALRM, False)
            signal.setitimer(signal.ITIMER_VIRTUAL, POLL_SECONDS, POLL_SECONDS)
            atexit.register(signal.setitimer, signal.ITIMER_VIRTUAL, 0)

    def serve(self, server, greeting):
        seeds = random.getstate()
        verb, _ = server.serve(greeting)
        if verb == "stop":
            FAILED.touch()
            leave()
        random.setstate(seeds)  # Python seeds a fork anew
        return verb

    def pause(self):
        """Fork from here, unless a test has left something running that no fork could have for itself."""
        if threading.active_count() > 1 or not channels() <= self.channels:
            return
        flush()
        logged = PORTS.stat()
        ports = [descriptor for descriptor, status in open_files().items() if os.path.samestat(status, logged)]
        if self.serve(self.server, f"paused {self.started}") != "go":
            self.server = None
        write_to(PORTS, *ports)
        write_to(LOG, 1, 2)
        signal.setitimer(signal.ITIMER_VIRTUAL, POLL_SECONDS, POLL_SECONDS)

    def fail(self, *_arguments, **_options):
        """The ports are logged at the end of a time step, so a run that logs them lasts until the next."""
        if not self.has_failed:
            self.has_failed = True
            FAILED.write_text(str(self.started))
            if not PORTS.exists():
                leave()
            simulator().register_timed_callback(1, leave)

    def check_time(self, *_):
        if self.finished < len(self.limits) and now() - self.started_at > self.limits[self.finished]:
            if not self.has_failed:
                FAILED.write_text(str(self.started))
            leave()


if FAILED.exists():  # another simulation of the same command has settled it
    os._exit(1)
if TIME_LIMITS.exists():
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "") + " -x"
sys.meta_path.insert(0, Hook())
