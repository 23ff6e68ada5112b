"""The ambient deadline binds tools, threads and Python code that never polls."""

import math
import threading
import time

import pytest

from gatewright.tools import Limits, OutOfTimeError, Stop, in_parallel, run, seconds_left, time_limit
from gatewright.tools.deadlines import uninterrupted


def spin(_=None):
    end = time.monotonic() + 20
    while time.monotonic() < end:
        pass


def test_a_loop_that_never_polls_is_interrupted():
    with pytest.raises(OutOfTimeError, match="time limit"), time_limit(0.05):
        spin()
    assert seconds_left() == math.inf


def test_threads_inherit_the_deadline():
    started = time.monotonic()
    with pytest.raises(OutOfTimeError), time_limit(0.05):
        in_parallel(spin, [1, 2, 3], jobs=2)
    assert time.monotonic() - started < 10


def test_an_inner_limit_cannot_extend_an_outer_one():
    with time_limit(5), time_limit(500):
        assert seconds_left() <= 5


def test_a_tool_that_the_deadline_ends_gives_no_outcome(tmp_path):
    with pytest.raises(OutOfTimeError), time_limit(0.1):
        run(["sleep", "20"], tmp_path)


def test_a_tool_that_reaches_its_own_limit_gives_an_outcome(tmp_path):
    with time_limit(30):
        assert run(["sleep", "20"], tmp_path, limits=Limits(seconds=0.1)).stopped is Stop.TIME


def test_nothing_is_raised_after_the_block():
    with time_limit(0.01):
        pass
    time.sleep(0.3)
    assert seconds_left() == math.inf


def test_cleaning_up_is_not_interrupted():
    cleaned = []
    with pytest.raises(OutOfTimeError), time_limit(0.1):
        with uninterrupted():
            time.sleep(0.6)
            cleaned.append(True)
        spin()
    assert cleaned


def test_work_that_keeps_starting_threads_is_interrupted_and_does_not_hang():
    for _ in range(5):
        with pytest.raises(OutOfTimeError), time_limit(0):
            while True:
                threading.Thread(target=int).start()
                time.sleep(0.001)
