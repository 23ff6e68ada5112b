"""A run leaves the user's repository as it was, whatever state that is in."""

import hashlib
from pathlib import Path

import pytest

import gatewright
from tests.support import BROKEN, COUNTER, Scripted, commit_all, counter_project, git


def state():
    index = Path(git("rev-parse", "--git-path", "index").strip())
    branches = [line for line in git("for-each-ref", "refs/heads").splitlines() if "gatewright/" not in line]
    status = git("--no-optional-locks", "status", "--porcelain", "--ignored", "--branch")
    return status, branches, index.exists() and hashlib.sha256(index.read_bytes()).digest()


def no_commits(project):
    git("init", "-q")


def uncommitted(project):
    project({"rtl/counter.sv": "module old; endmodule", "staged.txt": "one"})
    commit_all()
    project({"staged.txt": "two"})
    git("add", "staged.txt")
    project({"rtl/counter.sv": BROKEN, "staged.txt": "three", "untracked.txt": "four"})


def ignored(project):
    project({".gitignore": "rtl/\ntb/\n"})
    commit_all()


def signing_and_hooks(project):
    commit_all()
    git("config", "commit.gpgsign", "true")
    git("config", "gpg.program", "false")
    git("config", "user.useConfigOnly", "true")
    for hook in ("pre-commit", "reference-transaction", "post-index-change"):
        project({f".git/hooks/{hook}": "#!/bin/sh\ntouch hook-ran; exit 1\n"})
        Path(f".git/hooks/{hook}").chmod(0o755)


def submodule(project):
    commit_all(cwd="rtl")
    git("init", "-q")
    git("submodule", "add", "-q", "./rtl", "rtl")
    commit_all()


def sha256(project):
    git("init", "-q", "--object-format=sha256")
    git("add", "-A")
    git("commit", "-qm", "Start")


def merge_conflict(project):
    project({"notes": "a\n"})
    commit_all()
    for branch in ("other", "main"):
        git("checkout", "-qB", branch, "main")
        project({"notes": branch})
        git("commit", "-qam", branch)
    with pytest.raises(Exception, match="exit status 1"):
        git("merge", "other")


@pytest.mark.parametrize(
    "prepare", [no_commits, uncommitted, ignored, signing_and_hooks, submodule, sha256, merge_conflict]
)
def test_run_and_apply(project, prepare):
    harness = project(counter_project(BROKEN))
    prepare(project)
    before = state()
    result = gatewright.run(harness, agent=Scripted(COUNTER))
    assert result.status == "accepted"
    assert [line for line in result.diff.splitlines() if line.startswith(("+ ", "- "))] == [
        "-    else if (en) q <= q - 1;",
        "+    else if (en) q <= q + 1;",
    ]
    assert state() == before
    gatewright.apply()
    assert Path("rtl/counter.sv").read_text() == COUNTER
    assert state()[1:] == before[1:]


def test_autocrlf(project):
    harness = project(counter_project(BROKEN.replace("\n", "\r\n")))
    git("init", "-q")
    git("config", "core.autocrlf", "true")
    commit_all()
    result = gatewright.run(harness, agent=Scripted(COUNTER.replace("\n", "\r\n")))
    assert git("diff", "--numstat", "HEAD", result.branch) == "1\t1\trtl/counter.sv\n"
    gatewright.apply()
    assert Path("rtl/counter.sv").read_bytes() == COUNTER.replace("\n", "\r\n").encode()


def test_a_harness_in_a_subfolder_of_a_linked_worktree(project, tmp_path, monkeypatch):
    project({f"blocks/zähler/{path}": text for path, text in counter_project(BROKEN).items()})
    commit_all()
    git("worktree", "add", "-q", str(tmp_path / "linked"))
    monkeypatch.chdir(tmp_path / "linked/blocks/zähler/rtl")
    gatewright.run("../harness.md", agent=Scripted({"blocks/zähler/rtl/counter.sv": COUNTER}))
    gatewright.apply()
    assert Path("counter.sv").read_text() == COUNTER


def test_apply_never_overwrites_a_later_change(project):
    harness = project(counter_project(BROKEN))
    harness.write_text(harness.read_text().replace("[rtl/counter.sv]", "[rtl/*.sv]"))
    gatewright.run(harness, agent=Scripted({"rtl/counter.sv": COUNTER, "rtl/a.sv": "module a; endmodule"}))
    project({"rtl/counter.sv": BROKEN + "// mine\n"})
    with pytest.raises(gatewright.InputError, match=r"rtl/counter\.sv changed since the run began"):
        gatewright.apply()
    assert Path("rtl/counter.sv").read_text().endswith("// mine\n")
    assert not Path("rtl/a.sv").exists()
    project({"rtl/counter.sv": BROKEN})
    assert gatewright.apply().notes[-1] == "Applied to rtl/a.sv, rtl/counter.sv."
    assert gatewright.apply().notes[-1] == "The checkout already has these files."


def test_an_untracked_file_that_the_pack_does_not_name_stays_out_of_the_trace(project):
    harness = project(counter_project(BROKEN))
    commit_all()
    project({".env": "KEY=1"})
    result = gatewright.run(harness, agent=Scripted(COUNTER))
    assert ".env" not in git("log", "--all", "--name-only")
    assert result.status == "accepted"


def test_a_branch_named_gatewright_is_no_obstacle(project):
    harness = project(counter_project(BROKEN))
    commit_all()
    git("switch", "-qc", "gatewright")
    result = gatewright.run(harness, agent=Scripted(COUNTER))
    assert result.status == "accepted" and git("show", f"{result.branch}:rtl/counter.sv") == COUNTER
    assert gatewright.log(result.branch).result == result
