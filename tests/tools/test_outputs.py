"""Nothing of the user's is overwritten or removed."""

import os
import tempfile

import pytest

import gatewright
from gatewright.suites import store
from gatewright.testing import cache
from gatewright.testing.findings import passed
from gatewright.tools import InputError, write_output, write_outputs


def test_generated_files_are_replaced_until_one_is_edited(tmp_path):
    write_outputs(tmp_path, {"a.sv": b"1\n", "b.sv": b"1\n"})
    write_outputs(tmp_path, {"a.sv": b"2\n", "b.sv": b"2\n"})
    (tmp_path / "b.sv").write_bytes(b"2\n// mine\n")
    with pytest.raises(InputError, match=r"b\.sv may have been edited"):
        write_outputs(tmp_path, {"a.sv": b"3\n", "b.sv": b"3\n"})
    assert [(tmp_path / name).read_bytes() for name in ("a.sv", "b.sv")] == [b"2\n", b"2\n// mine\n"]


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_not_written_through(tmp_path, exists):
    target = tmp_path / "mine.sv"
    if exists:
        target.write_text("mine")
    (tmp_path / "a.sv").symlink_to(target)
    with pytest.raises(InputError, match="would be lost"):
        write_outputs(tmp_path, {"a.sv": b"new"})
    assert (target.read_text() == "mine") if exists else not target.exists()


def test_an_edited_report_is_kept(tmp_path):
    report = tmp_path / "report.md"
    write_output(report, b"one MARK", b"MARK")
    write_output(report, b"two MARK", b"MARK")
    report.write_bytes(b"two MARK, with my notes")
    with pytest.raises(InputError, match="may have been edited"):
        write_output(report, b"three MARK", b"MARK")


def test_a_hand_written_testbench_is_refused_before_any_work(tmp_path):
    (tmp_path / "testbench.sv").write_text("mine")
    with pytest.raises(InputError, match="holds something else"):
        gatewright.write_testbench(out=tmp_path, reference=tmp_path / "not read.v")


def test_a_campaign_leaves_other_results_alone(tmp_path):
    (tmp_path / "results.jsonl").write_text("mine")
    with pytest.raises(InputError, match="not a campaign's"), store.opened(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["results.jsonl"]


def test_clean_removes_only_what_is_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_EVIDENCE", str(tmp_path / "evidence"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    names = ["evidence/db/cells.lib", f"evidence/ab/{'c' * 62}", "gatewright-20270104-meeting_/notes.txt"]
    mine = {tmp_path / name for name in names}
    for path in mine:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    cache.save("key", passed())
    if not (child := os.fork()):  # a process that dies and leaves its folder
        with gatewright.tools.scratch({"left": b""}):
            os._exit(0)
    os.waitpid(child, 0)
    assert len(gatewright.clean()) == 2
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == mine
