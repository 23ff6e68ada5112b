import json
import os
from itertools import pairwise

import pytest
from pydantic_ai.models import infer_model

import gatewright
from gatewright.models import Client, ContextFull, MemoryJournal
from tests.models.server import Http, Say, call, code
from tests.models.wires import Anthropic, Google, OpenAI
from tests.support import BROKEN, COUNTER, counter_project


@pytest.fixture(params=[Anthropic, OpenAI, Google])
def server(request, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)
    with request.param() as running:
        for name, value in {running.key: "dummy-key-123", **running.variables()}.items():
            monkeypatch.setenv(name, value)
        assert infer_model(running.model).base_url.startswith(running.root)  # before anything is sent
        yield running


def test_a_run_in_the_providers_own_format(server, project):
    server.steps = [
        Http(*server.error("rate")),
        Http(*server.error("busy")),
        call("read", path="tb/tb.sv"),
        Say("```\nmodule", finish="length"),
        Say("I cannot.", finish="content_filter"),
        call("edit", path="rtl/counter.sv", old="q - 1", new="q + 2"),
        code(COUNTER),
    ]
    result = gatewright.run(project(counter_project(BROKEN)), agent="model", model=server.model)
    assert (result.status, result.iterations) == ("accepted", 2), result.reason
    tokens = result.tokens
    assert (tokens.requests, tokens.input, tokens.cached, tokens.output, tokens.unpriced) == (5, 500, 300, 35, 0)
    assert 0.0001 < tokens.cost < 0.01
    assert any("dummy-key-123" in value for value in server.headers[0].values())
    for before, after in pairwise(server.requests):
        assert after[server.turns][: len(before[server.turns])] == before[server.turns]
    sent = json.dumps(server.requests[-1])
    assert all(text in sent for text in ("cut off", "ordinary digital design task", "samples differ", "c2lnbmVk"))
    assert "cache_control" in sent or not isinstance(server, Anthropic)
    assert "medium" in json.dumps(server.requests[0]).lower(), "it reasons by default"
    assert server.requests[0].get("store") is False or not isinstance(server, OpenAI)


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("key", gatewright.ToolError, r"rejected the API key\. Check \w+_API_KEY"),
        ("credit", gatewright.ToolError, "quota or credit is spent"),
        ("context", ContextFull, "context window"),
    ],
)
def test_faults_that_no_retry_mends_are_named_at_once(server, fault, kind, message):
    server.then = Http(*server.error(fault))
    with pytest.raises(kind, match=message) as raised:
        Client(server.model, "", MemoryJournal()).conversation("test", "Be brief.").ask("Go.")
    assert len(server.requests) == 1 and "dummy-key-123" not in str(raised.value)
