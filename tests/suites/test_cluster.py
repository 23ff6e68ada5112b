import os
import signal
import subprocess
import sys

import pytest

from gatewright import InputError, ToolError, debugging
from gatewright.api.campaigns import bench
from tests.models.server import ModelServer
from tests.suites.samples import answers, gate, results
from tests.suites.test_agents import Model, campaign

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")


@pytest.fixture
def cluster(monkeypatch):
    """A real scheduler, and two worker processes that nothing restarts."""
    monkeypatch.setenv("GATEWRIGHT_API_KEY", "dummy")
    options = {"n_workers": 0, "host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as scheduler:
        argv = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address, "--host", "127.0.0.1"]
        argv += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(argv, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            scheduler.wait_for_workers(2, timeout=200)
            yield scheduler.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def outcome(out):
    return [{key: value for key, value in row.items() if key != "seconds"} for row in results(out)]


def test_the_results_are_a_local_run_s_though_a_worker_is_killed(suite, tmp_path, cluster):
    address, workers = cluster
    path = answers(tmp_path / "a", *(("Prob001_and", gate(f"& ({number} < 20) &")) for number in range(30)))

    def kill(done, total):
        if 0 < done < total:
            workers[0].kill()

    with debugging(keep_work=tmp_path / "kept"):
        bench("verilog-eval", suite, tmp_path / "far", answers=path, cluster=address, progress=kill)
    assert list((tmp_path / "kept").glob("*/*.sh"))
    bench("verilog-eval", suite, tmp_path / "near", answers=path)
    assert workers[0].wait() == -signal.SIGKILL
    assert outcome(tmp_path / "far") == outcome(tmp_path / "near")
    assert [row["verdict"] for row in results(tmp_path / "far")] == ["pass"] * 20 + ["fail"] * 10


def test_a_run_whose_worker_is_killed_goes_on_from_its_trace(suite, out, cluster):
    address, _ = cluster

    def kill():
        if model.asked.total() == 2:
            with distributed.Client(address, set_as_default=False) as client:
                busy = next(worker for worker, tasks in client.processing().items() if tasks)
                os.kill(client.run(os.getpid, workers=[busy])[busy], signal.SIGKILL)

    with ModelServer(then=(model := Model(kill))) as server:
        total = campaign(suite, out, server, only="*_or", cluster=address).total
    assert (total.passed, total.tokens.requests, model.asked.total()) == (1, 2, 3)


def test_a_farm_gets_its_workers_through_its_own_commands(suite, out, tmp_path, monkeypatch):
    """This sbatch starts the job here, and names it by its process group."""
    scripts = {"sbatch": 'cp "$1" "$0.$$"; setsid sh "$0.$$" >/dev/null 2>&1 &\necho "$!"', "scancel": 'kill -9 -"$1"'}
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(InputError, match="needs bsub on PATH"):
        bench("verilog-eval", suite, out, answers="reference", cluster="lsf")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    settings = {
        "scheduler-options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
        "worker-extra-args": loopback,
    }
    with dask.config.set({f"jobqueue.slurm.{name}": value for name, value in settings.items()}):
        assert bench("verilog-eval", suite, out, answers="reference", cluster="slurm", jobs=1).total.passed == 3
    assert "tls://127.0.0.1" in next(tmp_path.glob("sbatch.*")).read_text()


def test_a_scheduler_with_no_workers_is_not_waited_for(suite, tmp_path, monkeypatch):
    options = {"n_workers": 0, "host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as scheduler:
        given = {"answers": "reference", "cluster": scheduler.scheduler_address}
        assert bench("verilog-eval", suite, tmp_path / "out", seconds=0.5, **given).pending
        monkeypatch.setattr("gatewright.suites.pools._WORKER_SECONDS", 0)
        with pytest.raises(ToolError, match="has had no workers"):
            bench("verilog-eval", suite, tmp_path / "out", **given)
