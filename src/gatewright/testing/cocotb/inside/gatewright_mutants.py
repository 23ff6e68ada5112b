# mypy: ignore-errors
"""Under mutation testing: time each cocotb test on the original, and end a mutant's run once it has failed.

It has failed when cocotb records a failure, or when a test has used up its limit of simulated time.
"""

import atexit
import os
import signal
import sys
from pathlib import Path

FOLDER = Path(os.environ["GATEWRIGHT_EXCHANGE"])
TEST_TIMES, TIME_LIMITS, FAILED = FOLDER / "test-times", FOLDER / "time-limits", FOLDER / "failed"
POLL_SECONDS = 0.02


def now():
    high, low = sys.modules["cocotb.simulator"].get_sim_time()
    return high << 32 | low


def fail(*_arguments, **_options):
    FAILED.touch()
    os._exit(1)


class Hook:
    """It stands among the import hooks only to learn when cocotb's reporter has been loaded."""

    finished, started_at, limits, is_attached = 0, 0, (), False

    def find_spec(self, *_):
        for name in () if self.is_attached else ("cocotb.xunit_reporter", "cocotb._xunit_reporter"):
            reporter = getattr(sys.modules.get(name), "XUnitReporter", None)
            if hasattr(reporter, "add_failure") and hasattr(reporter, "add_testcase"):
                self.is_attached = True
                self.attach(reporter)

    def attach(self, reporter):
        start, add_testcase = reporter.__init__, reporter.add_testcase

        def start_timing(*arguments, **options):
            if TIME_LIMITS.exists():
                self.limits = [int(word) for word in TIME_LIMITS.read_text().split()]
                reporter.add_failure = fail
                signal.signal(signal.SIGVTALRM, self.check_time)
                signal.siginterrupt(signal.SIGVTALRM, False)
                signal.setitimer(signal.ITIMER_VIRTUAL, POLL_SECONDS, POLL_SECONDS)
                atexit.register(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
            return start(*arguments, **options)

        def end_test(*arguments, **options):
            with TEST_TIMES.open("a") as file:
                print(self.finished, now() - self.started_at, file=file)
            self.finished, self.started_at = self.finished + 1, now()
            return add_testcase(*arguments, **options)

        reporter.__init__, reporter.add_testcase = start_timing, end_test

    def check_time(self, *_):
        if self.finished < len(self.limits) and now() - self.started_at > self.limits[self.finished]:
            fail()


if FAILED.exists():  # another simulation of the same command has settled it
    os._exit(1)
if TIME_LIMITS.exists():
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "") + " -x"
sys.meta_path.insert(0, Hook())
