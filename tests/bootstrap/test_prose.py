import pytest

import gatewright
from gatewright.agents import AgentOptions
from gatewright.bootstrap import prose
from gatewright.models import MemoryJournal
from gatewright.pack import read_harness
from tests.models.server import Http, ModelServer, code, last, said
from tests.support import BENCH, BROKEN, COUNTER, MODEL, commit_all

FILES = {
    "harness.md": "Make the counter count up. Run `make sim`; it passes if it prints `Slips: 0`.",
    "rtl/counter.sv": BROKEN,
    "flow/bench.in": BENCH.replace("Errors", "Slips") + MODEL,
    "Makefile": "sim:\n\tiverilog -g2012 -o sim rtl/counter.sv flow/bench.in\n\tvvp -n sim\n",
}


def answer(check="command: make sim", more="    pass: '^Slips: 0 in'\n"):
    return code(f"top: counter\nedit: [rtl/counter.sv]\nchecks:\n  - {check}\n{more}", "yaml")


def read(harness, server):
    return prose.read(read_harness(harness), AgentOptions(model="m", base_url=server.url), MemoryJournal())


def test_prose_becomes_a_pack_that_was_tried_and_a_stop_loses_nothing(project):
    harness = project(FILES)
    steps = answer("command: make test"), answer(more=""), Http(401), answer(), code(COUNTER)
    with ModelServer(*steps) as server:
        with pytest.raises(gatewright.ToolError, match="rejected the API key"):
            gatewright.run(harness, agent="model", model="m", base_url=server.url)
        result = gatewright.resume()
    assert (result.status, result.tokens.requests) == ("accepted", 4)
    assert "A model read the checks from the harness's prose: command make sim." in result.notes
    assert "vvp -n sim" in said(server.requests[0])
    assert "could not run" in last(server.requests[1]) and "Say what does with a `fail` pattern" in last(
        server.requests[2]
    )


def test_checks_that_pass_a_design_that_does_nothing_are_sent_back(project):
    compiles = answer("command: iverilog -g2012 -o sim rtl/counter.sv", more="")
    with ModelServer(compiles, answer()) as server:
        read(project(FILES), server)
    assert "does nothing" in last(server.requests[1])


@pytest.mark.parametrize(
    "more",
    [
        "    network: true\n",
        "    env: [HOME]\n",
        "    mounts: [flow]\n",
        "read: [../outside.txt]\n",
        "read: [.env]\n",
        "budget: {tokens: 9m}\n",
    ],
)
def test_what_a_model_infers_gets_no_more_rights(project, tmp_path, more):
    (tmp_path / "outside.txt").write_text("far away")
    harness = project(FILES | {".env": "KEY=dummy", ".gitignore": ".env"})
    commit_all()
    refused = pytest.raises(gatewright.InputError, match=r"only be set in front matter|not one of the project's files")
    with ModelServer(then=answer(more=f"    pass: '^Errors: 0 in'\n{more}")) as server, refused:
        read(harness, server)


def test_the_front_matter_stands(project):
    harness = project(FILES | {"harness.md": f"---\nprivate: [flow/bench.in]\nhidden: []\n---\n{FILES['harness.md']}"})
    with ModelServer(answer()) as server:
        settings = read(harness, server).settings
    assert (settings.private, settings.hidden, settings.checks[0].run) == (("flow/bench.in",), (), "make sim")


def test_prose_that_names_no_evaluator(project):
    with ModelServer("NONE") as server:
        assert read(project({"harness.md": "Make a counter that passes review."}), server) is None
        assert not server.requests
        assert read(project({"notes.txt": "none"}), server) is None
