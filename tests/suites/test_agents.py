import os
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

from gatewright.api.campaigns import bench
from tests.models.server import Http, ModelServer, code, said
from tests.suites.samples import GATES, gate, results, verdicts, write_lines
from tests.support import commit_all, git
from tests.testbench.support import ASYNCHRONOUS, HEADER, LATE_WRAP, PROSE, RIGHT, Writer, counter


@pytest.fixture(autouse=True)
def _dummy_key(monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_API_KEY", "dummy")


class Model:
    """Right at once on the and gate, at its second try on the or gate, and never on the third."""

    def __init__(self, before=lambda: None):
        self.asked, self._before = Counter(), before

    def __call__(self, request):
        name = next(name for name in GATES if name in said(request))
        tries = sum(message["role"] == "assistant" for message in request["messages"])
        self.asked[name] += 1
        self._before()
        wrong = f"& ({tries} >= 0) & ~"
        return code(gate("&" if name.endswith("and") else "|" if name.endswith("_or") and tries else wrong))


def campaign(suite, out, server, **options):
    return bench("verilog-eval", suite, out, agent="model", model="m", base_url=server.url, iterations=3, **options)


def test_horizon_s_table_and_a_trace_for_each_sample(suite, out, tmp_path):
    commit_all(tmp_path)
    with ModelServer(then=Model()) as server:
        total = campaign(suite, out, server, samples=2).total
    rows = results(out)
    assert [(row["verdict"], row.get("passed_at"), row.get("hidden")) for row in rows[::2]] == [
        ("pass", 0, "pass"), ("pass", 1, "pass"), ("fail", None, None),
    ]  # fmt: skip
    assert (total.by_iteration, total.last_iteration, total.confirmed) == (pytest.approx((1 / 3, 2 / 3)), 1, 2 / 3)
    assert total.tokens.requests == len(server.requests) == 12
    assert 0 < total.tokens_to_best == total.tokens.total - sum(row["spent"][2] for row in rows[4:])
    assert not any("RefModule" in said(request) for request in server.requests)
    assert (out / rows[1]["run"] / ".gatewright" / "repository.git").is_dir()
    assert "gatewright" not in git("for-each-ref", cwd=tmp_path)


def test_requests_are_in_flight_together_with_one_job(suite, out):
    together = threading.Barrier(4, timeout=120)
    with ModelServer(then=Model(together.wait)) as server:
        assert campaign(suite, out, server, only="*and", samples=4, jobs=1, requests=4).total.passed == 4


def test_the_budget_pauses_the_campaign_and_nothing_is_paid_twice(suite, out):
    with ModelServer(then=(model := Model())) as server:
        first = campaign(suite, out, server, tokens=1, requests=1)
        assert (first.pending, len(server.requests), first.total.tokens.requests) == (3, 1, 1)
        assert {row["detail"] for row in results(out)} == {"The campaign's budget of tokens is spent."}
        campaign(suite, out, server, tokens=1)
        assert len(server.requests) == 1
        assert campaign(suite, out, server).pending == 0
    assert (verdicts(out), [model.asked[name] for name in GATES]) == (["pass", "pass", "fail"], [1, 2, 3])


def test_a_killed_campaign_pays_only_for_the_reply_that_it_never_got(suite, out):
    def kill():
        if model.asked.total() == 5:
            os.kill(process.pid, signal.SIGKILL)

    with ModelServer(then=(model := Model(kill))) as server:
        options = ["--agent", "model", "--model", "m", "--base-url", server.url, "--iterations", "3", "--requests", "1"]
        process = subprocess.Popen(
            [sys.executable, "-m", "gatewright", "bench", "verilog-eval", suite, "--out", out, *options]
        )
        assert process.wait() == -signal.SIGKILL
        campaign(suite, out, server)
    assert (verdicts(out), [model.asked[name] for name in GATES]) == (["pass", "pass", "fail"], [1, 2, 4])


def test_a_provider_s_fault_is_an_error_and_is_tried_again(suite, out):
    with ModelServer(Http(401), then=Model()) as server:
        campaign(suite, out, server, only="*and")
        assert verdicts(out) == ["error"] and len(server.requests) == 1
        campaign(suite, out, server, only="*and")
    assert verdicts(out) == ["pass"]


def counter_testbench(cycles, report):
    return f"""module tb;
  reg clk = 0, rst = 1; wire [3:0] q; integer i, errors = 0;
  top_module dut(.clk(clk), .rst(rst), .en(1'b1), .q(q));
  initial begin
    #1 clk = 1; #1 clk = 0; rst = 0;
    for (i = 0; i < {cycles}; i = i + 1) begin #1 if (q !== i % 10) errors = errors + 1; clk = 1; #1 clk = 0; end
    {report}
    $finish;
  end
endmodule"""


@pytest.fixture
def autobench(tmp_path):
    def named(text):
        return text.replace("module counter", "module top_module")

    golden = counter_testbench(25, '$display("Mismatches: %1d in %1d samples", errors, i);')
    problem = {"description": PROSE, "header": named(HEADER), "module_code": named(RIGHT), "testbench": golden}
    mutants = [named(each) for each in (LATE_WRAP, counter(limit=2), counter(limit=12), counter(limit=8), ASYNCHRONOUS)]
    write_lines(tmp_path / "HDLBits_data_mutants.jsonl", [{"task_id": "count", "mutants": mutants}])
    return write_lines(tmp_path / "HDLBits_data.jsonl", [{"task_id": "count", **problem}])


def test_autoeval_grades_recorded_testbenches(autobench, out, tmp_path):
    report = 'if (errors == 0) $display("All Test Cases Passed");'
    given = [
        counter_testbench(25, report),
        counter_testbench(5, report),
        counter_testbench(5, f"errors = 1; {report}"),
        "x",
        None,
    ]
    path = write_lines(tmp_path / "a", [{"task_id": "count", "answer": each} for each in given])
    assert bench("autoeval", autobench, out, answers=path).total.autoeval == (0.6, 0.4, 0.2)
    assert [[row[key] for key in ("verdict", "eval0", "eval1", "eval2", "agreement")] for row in results(out)] == [
        ["pass", True, True, True, 1], ["fail", True, True, False, 0.4], ["fail", True, False, False, 0],
        ["fail", False, False, False, 0], ["fail", False, False, False, 0],
    ]  # fmt: skip


def test_autoeval_has_a_model_write_testbenches_and_keeps_its_replies(autobench, out):
    writer = Writer()
    with ModelServer(then=lambda request: writer(request).replace("module counter", "module top_module")) as server:
        assert bench("autoeval", autobench, out, model="m", base_url=server.url, tokens=1).pending == 1
        summary = bench("autoeval", autobench, out, model="m", base_url=server.url)
    assert summary.total.autoeval == (1, 1, 1)
    assert summary.total.tokens.requests == len(server.requests)
    assert "PASS" in (out / results(out)[0]["run"] / "testbench.sv").read_text()
