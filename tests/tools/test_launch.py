import os
import socket
import subprocess
import sys
import threading
import time

import pytest

from gatewright.tools import Access, Limits, Stop, ToolError, run, sandbox, sandbox_name
from gatewright.tools.install import download


@pytest.fixture(params=["bubblewrap", "landlock"])
def confined(request, monkeypatch, tmp_path):
    monkeypatch.setenv("GATEWRIGHT_SANDBOX", request.param)
    sandbox_name.cache_clear()
    if not sandbox._works(request.param):
        pytest.skip(f"{request.param} does not work here")
    (tmp_path / "work").mkdir()
    yield lambda script, **options: run(["bash", "-c", script], tmp_path / "work", **options)
    sandbox_name.cache_clear()


def running(marker):
    return subprocess.run(["pgrep", "-f", marker], capture_output=True).stdout


def test_sees_only_what_it_is_given(confined, tmp_path):
    (tmp_path / "secret").write_text("hidden")
    assert confined(f"cat {tmp_path}/secret").out == ""
    assert confined(f"cat {tmp_path}/secret", access=Access(read=(tmp_path / "secret",))).out == "hidden"


def test_writes_only_its_own_folder(confined, tmp_path):
    (tmp_path / "shared").mkdir()
    confined(f"touch inside {tmp_path}/outside {tmp_path}/shared/new", access=Access(read=(tmp_path / "shared",)))
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["inside"]


def test_has_no_network_unless_granted(confined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert not confined(connect).ok
        assert confined(connect, access=Access(network=True)).ok


def test_environment_is_clean(confined, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    assert confined("echo [$OPENAI_API_KEY] [$GIVEN]", env={"GIVEN": "a b"}).out == "[] [a b]\n"


@pytest.mark.parametrize("ending", ["exit 7", "wait"])
def test_a_program_that_may_start_sessions_leaves_none_behind(confined, ending):
    marker = f"sleep 301.{os.getpid()}"
    script = f"setsid sh -c 'touch started; {marker}' & until test -e started; do sleep 0.02; done; echo up; {ending}"
    outcome = confined(script, access=Access(sessions=True), limits=Limits(seconds=2 if ending == "wait" else 30))
    assert outcome.out == "up\n"
    assert outcome.stopped == Stop.TIME if ending == "wait" else outcome.status == 7
    deadline = time.monotonic() + 10
    while running(marker) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not running(marker)


def test_time_limit_kills_every_descendant(confined):
    marker = f"sleep 300.{os.getpid()}"
    outcome = confined(f"setsid {marker} & {marker} & {marker}", limits=Limits(seconds=0.5))
    assert outcome.stopped == Stop.TIME
    deadline = time.monotonic() + 10
    while running(marker) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not running(marker)


def test_output_is_bounded(confined):
    outcome = confined("yes", limits=Limits(output=100_000))
    assert outcome.stopped == Stop.OUTPUT
    assert len(outcome.stdout) < 1 << 20


def test_standard_error_is_cut_and_stops_nothing(confined):
    outcome = confined("head -c 9000000 /dev/zero >&2; echo end >&2")
    assert outcome.ok
    assert len(outcome.stderr) == 2 << 20
    assert outcome.err.endswith("end\n")


def test_memory_is_bounded(confined):
    script = "head -c 200000000 /dev/zero | tail -n 1 >/dev/null"
    assert not confined(script, limits=Limits(memory=64 << 20)).ok
    assert confined(script).ok


def test_can_be_cancelled(confined):
    cancel = threading.Event()
    cancel.set()
    assert confined("sleep 100", cancel=cancel).stopped == Stop.CANCELLED


def test_arguments_are_never_shell_text(tmp_path):
    assert run(["echo", "$(touch x); *"], tmp_path).out == "$(touch x); *\n"


def test_refuses_without_a_sandbox(monkeypatch, tmp_path):
    monkeypatch.delenv("GATEWRIGHT_SANDBOX", raising=False)
    monkeypatch.setattr(sandbox, "_SANDBOXES", dict.fromkeys(sandbox._SANDBOXES, lambda access, cwd: ["false"]))
    sandbox_name.cache_clear()
    with pytest.raises(ToolError, match=r"No sandbox works.*GATEWRIGHT_SANDBOX=none"):
        run(["true"], tmp_path)
    sandbox_name.cache_clear()


def test_a_download_with_the_wrong_hash_is_refused(tmp_path, monkeypatch):
    package = tmp_path / "mirror/linux-64/tool-1-0.conda"
    package.parent.mkdir(parents=True)
    make = "import zipfile, sys; zipfile.ZipFile(sys.argv[1], 'w').writestr('metadata.json', '{}')"
    subprocess.run([sys.executable, "-c", make, package], check=True)
    monkeypatch.setenv("GATEWRIGHT_CHANNEL", (tmp_path / "mirror").as_uri())
    with pytest.raises(ToolError, match="could not be installed"):
        download([{"file": "linux-64/tool-1-0.conda", "size": 1, "sha256": "0" * 64}], tmp_path / "prefix")


def test_the_override_needs_no_download(tmp_path, cli):
    folder = os.path.dirname(cli("tools", "--json").json["tools"][0]["path"])  # noqa: PTH120
    listed = cli("tools", "--json", env={**os.environ, "GATEWRIGHT_TOOLS": folder, "GATEWRIGHT_CACHE": str(tmp_path)})
    assert [tool["name"] for tool in listed.json["tools"]] == ["iverilog", "verilator", "yosys", "z3"]
    assert {path.name[:3] for path in tmp_path.glob("*/*")} == {"z3-"}  # copied from its Python package


@pytest.mark.parametrize("script", ["sleep 60", "while :; do :; done"])
def test_allowing_for_load_still_stops_a_wait_and_a_loop(tmp_path, script):
    assert run(["sh", "-c", script], tmp_path, limits=Limits(seconds=0.3, allows_for_load=True)).stopped is Stop.TIME


def test_a_program_that_gets_little_of_the_processor_is_given_longer(tmp_path):
    starved = "for n in {1..15}; do sleep 0.1; for ((i = 0; i < 4000; i++)); do :; done; done"
    assert run(["bash", "-c", starved], tmp_path, limits=Limits(seconds=1)).stopped is Stop.TIME
    assert run(["bash", "-c", starved], tmp_path, limits=Limits(seconds=1, allows_for_load=True)).ok
