"""What a request asks for, and how the ways of gateways and small servers are met."""

import json

import pytest

from gatewright.models import Client, Limit, MemoryJournal, OverBudget, Usage, spent
from gatewright.tools import InputError, ToolError
from tests.models.server import Http, ModelServer, Say, events, last
from tests.models.test_client import LOOK, talk


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def test_effort_and_settings_reach_the_server_and_a_header_stays_secret(monkeypatch):
    settings = {"temperature": 0.2, "max_tokens": 900, "extra_headers": {"X-Team": "dummy-team-123"}}
    monkeypatch.setenv("GATEWRIGHT_MODEL_SETTINGS", json.dumps(settings))
    with ModelServer(Http(400, "no team dummy-team-123")) as server, pytest.raises(ToolError) as raised:
        Client("m", server.url, MemoryJournal(), effort="high").conversation("test", "Be brief.").ask("Go.")
    (request,) = server.requests
    assert [request[name] for name in ("reasoning_effort", "temperature", "max_tokens")] == ["high", 0.2, 900]
    assert server.headers[0]["x-team"] == "dummy-team-123" and "dummy-team-123" not in str(raised.value)


@pytest.mark.parametrize(
    ("effort", "settings", "message"),
    [("hihg", "", 'Did you mean "high"'), ("", "temperature=1", "JSON object"), ("", '{"max_tokens": "8k"}', "JSON")],
)
def test_mistaken_settings_are_named(effort, settings, message, monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_MODEL_SETTINGS", settings)
    with ModelServer() as server, pytest.raises(InputError, match=message):
        Client("m", server.url, MemoryJournal(), effort=effort)


@pytest.mark.parametrize("text", [None, "<think>First, the reset"])
def test_a_reply_that_is_all_reasoning_is_not_asked_for_again(text):
    journal = MemoryJournal()
    with ModelServer(then=Say(text, finish="length")) as server, pytest.raises(ToolError, match="Lower --effort"):
        talk(server, journal).ask("Go.")
    assert spent(journal).requests == 1 and server.requests[0]["max_tokens"] == 128_000


@pytest.mark.parametrize(
    "words",
    [
        "Requested token count exceeds the model's maximum context length of 32768 tokens.",
        "`inputs` tokens + `max_new_tokens` must be <= 32768",
        "La demande dépasse la limite de 32,768 jetons",
    ],
)
def test_the_reply_is_fitted_to_the_window_that_a_refusal_quotes(words):
    with ModelServer(then=lambda request: "yes" if request["max_tokens"] < 32_700 else Http(400, words)) as server:
        assert talk(server).ask("Go.").text == "yes"
    assert len(server.requests) == 2 and server.requests[1]["max_tokens"] > 32_000


def test_the_reply_is_fitted_to_a_window_that_is_known(monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_MODEL_CONTEXT", "8000")
    with ModelServer("yes") as server:
        talk(server).ask("word " * 1200)
    assert 5000 < server.requests[0]["max_tokens"] <= 6000


def test_a_server_that_cannot_stream_is_asked_without():
    with ModelServer(Http(400, "Unknown field: stream_options"), "yes") as server:
        assert talk(server).ask("Go.").text == "yes"
    assert [bool(request.get("stream")) for request in server.requests] == [True, False]


@pytest.mark.parametrize("passing", [Http(200, {"error": {"code": 502}}), events({"error": {"code": 429}})])
def test_a_passing_error_inside_a_success_is_retried(passing):
    with ModelServer(passing, "yes") as server:
        assert talk(server).ask("Go.").text == "yes"


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ([delta("error"), "[DONE]"], "broken off"),
        ([delta("abort"), "[DONE]"], "broken off"),
        ([delta("model_length"), "[DONE]"], "cut off"),
        ([{"error": {"message": "upstream"}}, "[DONE]"], "broken off"),
        ([], "broken off"),
    ],
)
def test_a_reply_that_did_not_end_is_paid_for_but_not_used(ending, told):
    journal = MemoryJournal()
    with ModelServer(events(delta(content="assign y ="), *ending), "whole") as server:
        assert talk(server, journal).ask("Go.").text == "whole"
    assert told in last(server.requests[1]) and all(entry.usage.output for entry in journal.entries())


@pytest.mark.parametrize(("field", "text"), [("reasoning_details", "text"), ("thinking_blocks", "thinking")])
def test_a_gateways_signed_reasoning_is_sent_back_even_after_a_resume(field, text):
    pieces = [{text: "Let me "}, {text: "look."}, {"signature": "c2ln"}]
    look = {"index": 0, "id": "a", "function": {"name": "look", "arguments": "{}"}}
    reply = events(*(delta(**{field: [piece]}) for piece in pieces), delta("tool_calls", tool_calls=[look]), "[DONE]")
    journal = MemoryJournal()
    with ModelServer(reply, "Seen.") as server:
        talk(server, journal, tools=[LOOK]).ask("Go.")
        resumed = talk(server, journal, tools=[LOOK])
        resumed.ask("Go.")
        assert resumed.ask(results=["A"]).text == "Seen."
    assert server.requests[1]["messages"][2][field] == [{text: "Let me look.", "signature": "c2ln"}]


def test_cached_tokens_spend_a_tenth_of_the_budget():
    assert Usage(input=1100, cached=1000, output=50).charged == 250
    journal = MemoryJournal()
    with ModelServer(then="yes") as server, pytest.raises(OverBudget):
        conversation = talk(server, journal, Limit(tokens=4000))
        conversation.ask("word " * 800)
        for _ in range(50):
            conversation.ask("Again.")
    assert spent(journal).charged <= 4000 < spent(journal).total
