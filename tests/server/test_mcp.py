import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

import gatewright
from tests.support import BROKEN, COUNTER, VECTORS, commit_all, counter_project

PATH = "rtl/counter.sv"


def session(script):
    """Run `script(call)` against the real server, through the official client."""

    async def main():
        names = [name for name in os.environ if name.startswith(("GATEWRIGHT_", "GIT_CONFIG", "PYTHON", "XDG_"))]
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "gatewright", "mcp"], env={name: os.environ[name] for name in names}
        )
        async with Client(server) as client:

            async def call(tool, *, follow=True, progress=None, **arguments):
                answer = await client.call_tool(tool, arguments, progress_callback=progress)
                while follow and "job" in (answer.structured_content or {}):
                    answer = await client.call_tool("wait", {"job": answer.structured_content["job"]})
                return answer.content[0].text if answer.is_error else answer.structured_content

            await script(call)

    asyncio.run(main())


def test_an_agent_drives_a_run_to_its_end(project):
    project(counter_project(BROKEN, "hidden: [vectors: held.csv]") | {"held.csv": VECTORS})
    commit_all()

    async def script(call):
        assert "absent.md" in await call("start", harness="absent.md")
        started = await call("start")
        run = started["run"]
        assert "Count up" in started["feedback"] and "q - 1" in started["feedback"]
        assert "outside the worktree" in await call("submit", run=run, files={"../x.sv": ""})
        stray = await call("submit", run=run, files={"tb/tb.sv": ""})
        assert stray["decision"] == "rejected" and "only these may be edited" in stray["feedback"]
        wrong = await call("submit", run=run, files={PATH: COUNTER.replace("+ 1", "+ 2")})
        assert "samples differ" in wrong["feedback"] and "q + 2" in (await call("feedback", run=run))["feedback"]
        result = (await call("submit", run=run, files={PATH: COUNTER}, summary="Count up"))["result"]
        assert (result["status"], result["hidden"], result["iterations"]) == ("accepted", "pass", 3)
        assert any("could not be guarded" in note for note in result["notes"])
        assert (await call("check"))["verdict"] == "fail"
        await call("apply", run=run)
        assert (await call("check"))["verdict"] == "pass"

    session(script)
    assert Path(PATH).read_text() == COUNTER
    assert any("could not be guarded" in note for note in gatewright.resume().notes)


def test_the_checkout_can_be_submitted_and_hidden_failures_stay_hidden(project):
    project(counter_project(BROKEN, "hidden: [vectors: held.csv]") | {"held.csv": VECTORS + "0,1,9\n"})

    async def script(call):
        first, second = (await call("start"))["run"], (await call("start"))["run"]
        Path(PATH).write_text(COUNTER)
        result = (await call("submit", run=first))["result"]
        assert result["status"] == "rejected" and "expected" not in str(result)
        assert (await call("finish", run=second, conflict="It counts down."))["result"]["status"] == "conflict"

    session(script)


def test_why_explains_a_run_or_the_checkout(project):
    project(counter_project(BROKEN))

    async def script(call):
        run = (await call("start"))["run"]
        answer = await call("why", signal="q", cycle=1, run=run)
        assert answer["feedback"].startswith("q = 0 in cycle 1, loaded at rtl/counter.sv:3")
        assert await call("why", signal="q", cycle=1) == answer

    session(script)


def test_equiv_testbench_and_grade(project):
    project({"good.sv": COUNTER, "bad.sv": BROKEN})

    async def script(call):
        assert (await call("equiv", reference="good.sv", candidate="bad.sv"))["verdict"] == "different"
        await call("testbench", reference="good.sv", out="out")
        graded = await call("grade", testbench="out/testbench.sv", golden="good.sv")
        assert graded["eval1"] and graded["mutants"]["killed"] > 0

    session(script)


def test_every_tool_that_drives_a_design_takes_its_clocks_and_resets(project):
    project(counter_project(COUNTER))

    async def script(call):
        for tool, arguments in {
            "start": {},
            "check": {},
            "equiv": {"reference": PATH, "candidate": PATH},
            "grade": {"testbench": "tb/tb.sv", "golden": PATH},
            "testbench": {"out": "written", "reference": PATH},
        }.items():
            assert 'Did you mean "clk"?' in await call(tool, **arguments, clocks=["clck"]), tool
            assert 'Did you mean "rst"?' in await call(tool, **arguments, resets=["!rstt"]), tool

    session(script)


def test_a_long_call_reports_progress_outlasts_its_answer_and_can_be_cancelled(project, monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_MCP_SECONDS", "0.5")
    marker = f"sleep 302.{os.getpid()}"
    slow = f"---\nedit: [{PATH}]\nchecks:\n  - command: sh slow.sh\nhidden: []\n---\nCount up.\n"
    project(counter_project(COUNTER) | {"slow.md": slow, "slow.sh": f"grep -q 'q + 1' {PATH} && {marker}"})
    reports = []

    def is_running():
        return subprocess.run(["pgrep", "-f", f"^{marker}"], capture_output=True).returncode == 0

    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.1)

    async def progress(done, total, message):
        reports.append(done)

    async def script(call):
        async def started():
            answer = await call("check", harness="slow.md", follow=False, progress=progress)
            assert "verdict" not in answer
            await until(is_running)
            return answer["job"]

        job = await started()
        assert len(reports) >= 2 and reports == sorted(set(reports))
        assert "was cancelled" in await call("cancel", job=job)
        await until(lambda: not is_running())
        assert "There is no job" in await call("wait", job=job)

        job = await started()
        with pytest.raises(TimeoutError):  # the client then sends the protocol's cancellation
            await asyncio.wait_for(call("wait", job=job, follow=False), 0.2)
        await until(lambda: not is_running())

        Path(PATH).write_text(BROKEN)
        run = (await call("start", harness="slow.md"))["run"]
        job = (await call("submit", run=run, files={PATH: COUNTER}, follow=False))["job"]
        await until(is_running)
        assert "was cancelled" in await call("cancel", job=job)
        assert "q - 1" in (await call("feedback", run=run))["feedback"]

        Path(PATH).write_text(COUNTER)
        assert (await call("check"))["verdict"] == "pass"
        await started()

    session(script)
    asyncio.run(until(lambda: not is_running()))
