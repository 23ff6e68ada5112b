"""The trace as an experience buffer."""

import json
from pathlib import Path

import pytest

import gatewright
from gatewright.models import Entry, Message, Usage
from tests.support import BROKEN, COUNTER, Scripted, commit_all, counter_project, git

KEY = "sk-dummy-0123456789abcdefghij"
SECRET = "rst,en,q\n1,0,x\n0,1,0\n0,1,1\n# a private remark\n"
REFSPEC = "refs/gatewright/*:refs/gatewright/*"


def talk(turn):
    turn.journal.append(Entry("design", Usage(9, 0, 3, 1), (Message("user", "Mend it."), Message("assistant", KEY))))
    return COUNTER.replace("q + 1", "q + 2")


@pytest.fixture
def result(project):
    harness = project(counter_project(BROKEN, "hidden: [vectors: secret.csv]") | {"secret.csv": SECRET})
    commit_all()
    return gatewright.run(harness, agent=Scripted(talk, {"tb/tb.sv": "gone"}, COUNTER))


def test_replay_in_another_repository(result, tmp_path):
    git("init", "-q", str(tmp_path / "other"))
    git("fetch", "-q", str(Path.cwd()), REFSPEC, cwd=tmp_path / "other")
    replayed = gatewright.replay(folder=tmp_path / "other")
    assert (replayed.run, replayed.matches, len(replayed.attempts)) == (result.run, True, 4)


def test_replay_finds_a_note_that_does_not_match(result, cli):
    note = json.loads(git("notes", f"--ref={result.branch}", "show", result.commit))
    note["evidence"]["checks"][0]["metrics"]["samples"] = 6000
    git("notes", f"--ref={result.branch}", "add", "-fm", json.dumps(note), result.commit)
    git("update-ref", f"{result.trace}/notes", f"refs/notes/{result.branch}")
    done = cli("replay", "--attempt", 3)
    assert (done.returncode, "simulate.samples was 6000.0, and is now 60" in done.stdout) == (1, True)


def test_replay_asks_before_it_grants_a_command_anything(project):
    gatewright.run(project(counter_project(more="  - {command: 'true', env: [HOME]}\nhidden: []")), agent=Scripted())
    with pytest.raises(gatewright.InputError, match=r"with access to \$HOME. To allow that, add --grant"):
        gatewright.replay()
    assert gatewright.replay(grant=True).matches


def test_export(result):
    text = {kind: list(gatewright.export(kind=kind)) for kind in ("transitions", "conversations", "pairs")}
    transitions, (conversation,), pairs = ([json.loads(line) for line in lines] for lines in text.values())
    assert [row["decision"] for row in transitions] == ["rejected", "rejected", "accepted"]
    assert transitions[0]["state"]["files"] == {"rtl/counter.sv": BROKEN}
    assert "+    else if (en) q <= q + 2;" in transitions[0]["action"]["diff"]
    assert (transitions[0]["reward"]["tokens"], transitions[2]["evidence"]["hidden"]) == (-12, "pass")
    assert conversation["messages"] == [
        {"role": "user", "content": "Mend it."},
        {"role": "assistant", "content": "[secret]"},
    ]
    assert {row["accepted"]["rtl/counter.sv"] for row in pairs} == {COUNTER}
    assert not any(word in str(text) for word in ("private remark", "module model", KEY))


def test_clean_removes_a_trace_only_when_told_to(result):
    assert gatewright.clean()
    assert gatewright.list_runs() == [result.run]
    gatewright.clean(trace=result.run)
    assert git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"


def test_a_later_format_is_refused_by_name(result):
    git("notes", f"--ref={result.branch}", "add", "-fm", '{"version": 99}', result.commit)
    git("update-ref", f"{result.trace}/notes", f"refs/notes/{result.branch}")
    with pytest.raises(gatewright.InputError, match="format version 99"):
        gatewright.log()
