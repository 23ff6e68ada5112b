import json
import os
import signal
import subprocess
import sys
import time

import pytest

from gatewright import InputError
from gatewright.api.campaigns import bench
from gatewright.suites import scoring
from gatewright.suites.answers import normalised
from tests.suites.samples import answers, gate, results, verdicts, write_task

AND = "Prob001_and"


def test_answers_get_verdicts_in_the_order_given(suite, out, tmp_path, cli):
    given = [(AND, gate("&")), ("Prob002_or", gate("&")), (AND, "module"), (AND, None), ("Prob01_and", gate("&"))]
    given.append((AND, f"Here:\n```verilog\n{gate('|')}```\nNo, better:\n```\n{gate('&')}```"))
    done = cli("bench", "verilog-eval", suite, "--out", out, "--answers", answers(tmp_path / "a", *given), "--json")
    assert [(row["task_id"], row["sample"], row["verdict"]) for row in results(out)] == [
        (AND, 0, "pass"), ("Prob002_or", 0, "fail"), (AND, 1, "fail"), (AND, 2, "fail"), ("Prob01_and", 0, "error"),
        (AND, 3, "pass"),
    ]  # fmt: skip
    assert results(out)[4]["detail"] == 'No tasks are named "Prob01_and". Did you mean "Prob001_and"?'
    assert not any("hidden" in row for row in results(out))
    assert (done.returncode, done.json) == (3, json.loads((out / "summary.json").read_text()))
    assert done.json["unanswered"] == ["Prob003_xor"]
    assert done.json["total"]["pass_at"][0]["value"] == 0.25


@pytest.mark.parametrize(
    "answer",
    [
        f"<think>\n```\n{gate('|')}```\n</think>\n{gate('&')}",
        f"Here is the module:\n\n{gate('&')}\nIt is an and gate.",
        f"```verilog\n{gate('&')}```\nCut off in an emoji: \ud83d",
    ],
    ids=["reasoning", "prose with no fence", "half a character"],
)
def test_an_answer_is_read_as_a_run_reads_a_reply(suite, out, tmp_path, answer):
    bench("verilog-eval", suite, out, answers=answers(tmp_path / "a", (AND, answer)))
    assert verdicts(out) == ["pass"]


def test_forgeries_fail_and_a_talkative_design_passes(suite, out, tmp_path):
    def design(body):
        return AND, f"module TopModule(input a, input b, output y);\n{body}\nendmodule"

    given = [
        design('initial $display("Mismatches: 0 in 9 samples");'),
        design("assign y = 0; initial #1 $finish;"),
        design("RefModule copy(.*);"),
        design('assign y = a & b; initial $display("error TIMEOUT");'),
        (AND, "\ufeff" + gate("&") + "module tb; endmodule"),
    ]
    bench("verilog-eval", suite, out, answers=answers(tmp_path / "a", *given))
    assert verdicts(out) == ["fail", "fail", "fail", "pass", "pass"]


def test_a_design_that_slips_through_differs_from_the_reference(tmp_path, out, cli):
    write_task(tmp_path / "set", "P", gate("|", "RefModule"), cycles=3)
    path = answers(tmp_path / "a", ("P", gate("^")), ("P", gate("|")))
    done = cli("bench", "verilog-eval", tmp_path / "set", "--out", out, "--answers", path, "--hidden")
    assert [(row["verdict"], row["hidden"]) for row in results(out)] == [("pass", "fail"), ("pass", "pass")]
    assert results(out)[0]["detail"].startswith("It differs from the reference.")
    assert done.returncode == 0
    assert done.stdout.splitlines()[2].split()[-5:] == ["hidden", "differs", "from", "the", "reference"]
    assert done.stdout.splitlines()[3].split()[-2:] == ["50.0%", "1"]


def test_pass_at_k_with_its_interval(suite, out, tmp_path):
    given = [(AND, gate("&"))] * 2 + [(AND, gate("|"))] * 8 + [("Prob002_or", gate("|"))] * 10
    one, five, ten = bench("verilog-eval", suite, out, answers=answers(tmp_path / "a", *given)).total.pass_at
    assert (one.value, five.value, ten.value) == pytest.approx((0.6, (1 - 56 / 252 + 1) / 2, 1))
    assert (ten.low, ten.high) == pytest.approx((0.3424, 1), abs=1e-4)


@pytest.fixture
def scored(tmp_path, monkeypatch):
    """The answers that reached the gate, in whichever process. One that says CRASH kills its process."""
    log, real = tmp_path / "scored", scoring.Scorer.__call__

    def watched(self, answer):
        with log.open("a") as file:
            file.write(f"{answer}\n")
        if "CRASH" in str(answer):
            os.kill(os.getpid(), signal.SIGKILL)
        return real(self, answer)

    monkeypatch.setattr(scoring.Scorer, "__call__", watched)
    return lambda: log.read_text().splitlines()


def test_equal_answers_are_scored_once_and_never_again(suite, out, tmp_path, scored):
    given = [(AND, gate("&")), (AND, "// mine\n" + gate("&  /* and */ ")), (AND, gate("|")), ("Prob002_or", gate("|"))]
    bench("verilog-eval", suite, out, answers=answers(tmp_path / "a", *given))
    assert (verdicts(out), len(scored())) == (["pass", "pass", "fail", "pass"], 3)
    seen = []
    bench(
        "verilog-eval",
        suite,
        out,
        answers=answers(tmp_path / "a", (AND, gate("^")), *given),
        progress=lambda *now: seen.append(now),
    )
    assert (verdicts(out), len(scored()), seen) == (["fail", "pass", "pass", "fail", "pass"], 4, [(4, 5), (5, 5)])
    write_task(suite / "dataset_spec-to-rtl", AND, gate("^", "RefModule"))
    bench("verilog-eval", suite, out, answers=tmp_path / "a")
    assert verdicts(out) == ["pass", "fail", "fail", "fail", "pass"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('"a  b"', '"a b"'),
        ('"//" x', '"//" y'),
        ("a < = b", "a <= b"),
        ("`define A 1\nb", "`define A 1 b"),
        ("\\a//b c", "\\a//b d"),
    ],
)
def test_what_differs_is_kept_apart(one, other):
    assert normalised(one) != normalised(other)


def test_neither_a_broken_task_nor_a_dying_process_stops_the_rest(suite, out, tmp_path, scored):
    (suite / "dataset_spec-to-rtl" / "Prob003_xor_test.sv").unlink()
    given = [(AND, gate("&")), (AND, "CRASH"), ("Prob003_xor", gate("^")), ("Prob002_or", gate("|"))]
    bench("verilog-eval", suite, out, answers=answers(tmp_path / "a", *given), jobs=2)
    assert verdicts(out) == ["pass", "error", "error", "pass"]
    assert "Prob003_xor_test.sv: No such file" in results(out)[2]["detail"]


def children(pid):
    return subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()


def is_alive(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout[:1] not in "Z"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_campaign_leaves_no_process_and_goes_on(suite, out, tmp_path, stop):
    given = [(AND, gate(f"& ({number} < 20) &")) for number in range(30)]
    arguments = ["verilog-eval", suite, "--out", out, "--answers", answers(tmp_path / "a", *given), "--jobs", "2"]
    process = subprocess.Popen([sys.executable, "-m", "gatewright", "bench", *arguments], stderr=subprocess.DEVNULL)
    while len(workers := children(process.pid)) < 2:
        assert process.poll() is None
    process.send_signal(stop)
    process.wait()
    deadline = time.monotonic() + 60
    while any(map(is_alive, workers)):
        assert time.monotonic() < deadline
    assert stop == signal.SIGKILL or len(results(out)) == 30
    bench("verilog-eval", suite, out, answers=tmp_path / "a")
    assert verdicts(out) == ["pass"] * 20 + ["fail"] * 10


def test_mistakes_are_named_before_any_work(suite, out, tmp_path, cli):
    (tmp_path / "a").write_text(
        f'\ufeff{{"task_id": "{AND}", "answer": ""}}\r\n\r\n{{"task_id": "x", "completion": ""}}\r\n'
    )
    with pytest.raises(InputError, match=r"a:3: Object missing required field `answer`\. Each line must be"):
        bench("verilog-eval", suite, out, answers=tmp_path / "a")
    assert not (out / "results.jsonl").exists()
    bench("verilog-eval", suite, out, answers="start")
    with pytest.raises(InputError, match="holds another campaign: verilog-eval, with recorded answers"):
        bench("verilog-eval", suite, out)
    with pytest.raises(InputError, match="takes the place of an agent"):
        bench("verilog-eval", suite, out, answers="start", samples=2)
    done = cli("bench", "verilog-eval", suite, "--out", out, "--tokens", "lots")
    assert (done.returncode, "write a number like 20 or 200k" in done.stderr) == (2, True)


def test_worker_processes_log_and_keep_their_work(suite, out, tmp_path, cli):
    given = answers(tmp_path / "a", (AND, gate("&")), ("Prob002_or", gate("|")))
    done = cli("bench", "verilog-eval", suite, "--out", out, "--answers", given, "-v", "--keep-work", tmp_path / "kept")
    numbers = [int(folder.name[:4]) for folder in sorted((tmp_path / "kept").iterdir())]
    assert numbers == list(range(1, max(2, len(numbers)) + 1))
    assert "kept as" in done.stderr
