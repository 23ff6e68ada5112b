"""A repository whose files go through git's filters gets no plain text, and its traces still work."""

import subprocess
from pathlib import Path

import pytest

import gatewright
from gatewright.agents import Proposal

WRONG = "module top(input a, b, output y);\n  assign y = a | b; // confidential\nendmodule\n"
RIGHT = WRONG.replace("|", "&")
FILES = {
    "top.v": WRONG,
    "and.csv": "a,b,y\n0,0,0\n0,1,0\n1,0,0\n1,1,1\n",
    "harness.md": "---\ntop: top\nedit: [top.v]\nchecks:\n  - vectors: and.csv\nhidden: []\n---\nAn AND gate.\n",
    ".gitattributes": "*.v filter=vault\n",
}


class Fixer:
    name = "fixer"

    def propose(self, turn):
        turn.worktree.write("top.v", RIGHT.encode())
        return Proposal("Fix the confidential line")


def git(*arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.run(command, check=True, capture_output=True).stdout


@pytest.fixture
def repository(tmp_path, monkeypatch):
    def make(clean, smudge):
        monkeypatch.chdir(tmp_path)
        for name, text in FILES.items():
            Path(name).write_text(text)
        git("init", "-q")
        git("config", "filter.vault.clean", clean)
        git("config", "filter.vault.smudge", smudge)
        git("add", "-A")
        git("commit", "-qm", "Start")

    return make


def every_object():
    return git("cat-file", "--batch-all-objects", "--batch")


def test_no_object_holds_plain_text_and_the_trace_still_works(repository, monkeypatch):
    monkeypatch.setenv("VAULT_PROGRAM", "base64")
    repository("$VAULT_PROGRAM", "$VAULT_PROGRAM -d")
    Path("top.v").write_text(WRONG + "// confidential, and not committed\n")
    result = gatewright.run("harness.md", agent=Fixer)
    assert result.status == "accepted"
    assert b"confidential" not in every_object()
    assert "+  assign y = a & b;" in gatewright.show().diff
    assert gatewright.log().attempts[1].summary == "Fix the confidential line"
    assert gatewright.replay().matches
    assert git("cat-file", "--filters", f"{result.branch}:top.v").decode() == RIGHT
    gatewright.apply()
    assert Path("top.v").read_text() == RIGHT


def test_a_locked_repository_says_so(repository):
    repository("base64", "base64 -d")
    gatewright.run("harness.md", agent=Fixer)
    git("config", "--remove-section", "filter.vault")
    with pytest.raises(gatewright.InputError, match="Unlock the repository"):
        gatewright.log()


def test_a_filter_that_fails_stops_the_run(repository):
    repository("base64", "base64 -d")
    git("config", "filter.vault.clean", "false")
    with pytest.raises(gatewright.ToolError, match="filter"):
        gatewright.run("harness.md", agent=Fixer)
    assert b"confidential" not in every_object()


def test_a_lossy_filter_does_not_change_what_is_applied(repository):
    repository("sed 's, // confidential,,'", "cat")
    result = gatewright.run("harness.md", agent=Fixer)
    assert b"confidential" not in git("show", f"{result.branch}:top.v")
    gatewright.apply()
    assert Path("top.v").read_text() == RIGHT
