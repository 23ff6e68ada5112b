"""What an earlier release stored still opens. Never regenerate the bundle: add another for a new format."""

from pathlib import Path

import pytest

import gatewright
from tests.support import COUNTER, git


@pytest.fixture
def stored(project):
    git("init", "-q")
    git("fetch", "-q", str(Path(__file__).with_name("format-1.bundle")), "refs/gatewright/*:refs/gatewright/*")


def test_format_1_opens_whole(stored):
    log = gatewright.log()
    assert [each.decision for each in log.attempts] == ["rejected", "rejected", "rejected", "accepted"]
    assert (log.result.status, log.result.hidden, log.result.disclosed) == ("accepted", "pass", 1)
    assert (log.result.tokens.input, log.result.tokens.cached, log.result.tokens.output) == (900, 600, 100)
    assert log.attempts[0].evidence.checks[0].waves.expected["q"]
    assert [len(list(gatewright.export(kind=kind))) for kind in ("transitions", "conversations", "pairs")] == [3, 1, 3]
    assert "First mismatch" in gatewright.write_report().read_text()
    assert gatewright.resume() == log.result


def test_format_1_replays_and_applies(stored, project):
    assert gatewright.replay().matches
    project({"rtl/counter.sv": COUNTER.replace("q + 1", "q - 1")})
    gatewright.apply()
    assert Path("rtl/counter.sv").read_text() == COUNTER
