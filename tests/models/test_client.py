import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatewright.models import (
    Client,
    ContextFull,
    Limit,
    MemoryJournal,
    OverBudget,
    Reply,
    Tool,
    blocks,
    check_model,
    fence,
    spent,
)
from gatewright.tools import InputError, ToolError
from tests.models.server import Http, ModelServer, Say, call, last

LOOK = Tool("look", "Look.", {"type": "object", "properties": {"at": {"type": "string"}}})


def talk(server, journal=None, limit=None, tools=()):
    client = Client("m", server.url, journal or MemoryJournal(), limit or Limit())
    return client.conversation("test", "Be brief.", tools)


def test_importing_loads_no_provider():
    code = "import sys, gatewright.models; print({'pydantic_ai', 'openai', 'jinja2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_journal_holds_the_whole_conversation_and_its_usage():
    journal = MemoryJournal()
    with ModelServer(call("look", at="a"), "Seen.") as server:
        conversation = talk(server, journal, tools=[LOOK])
        assert conversation.ask("Go.").calls[0].tool == "look"
        assert conversation.ask(results=["A"]).text == "Seen."
    first, second = server.requests
    assert second["messages"][:2] == first["messages"] and second["tools"] == first["tools"]
    assert [(each.role, each.text) for entry in journal.entries() for each in entry.messages] == [
        ("system", "Be brief."),
        ("user", "Go."),
        ("assistant", 'look({"at": "a"})'),
        ("tool", "A"),
        ("assistant", "Seen."),
    ]
    usage = spent(journal)
    assert usage.input > usage.cached > 0 and usage.output > 0 and usage.requests == usage.unpriced == 2


def test_work_done_again_pays_only_for_new_replies():
    journal = MemoryJournal()
    with ModelServer("one", "two", "other") as server:
        assert talk(server, journal).ask("1").text == "one"
        again = talk(server, journal)
        assert [again.ask("1").text, again.ask("2").text] == ["one", "two"]
        assert talk(server, journal).ask("another subject").text == "other"
    assert len(server.requests) == 3 and len(server.requests[1]["messages"]) == 4


def test_conversations_that_begin_alike_are_independent_samples():
    journal = MemoryJournal()
    with ModelServer(*"abcd") as server:
        for _ in range(2):
            client = Client("m", server.url, journal)
            with ThreadPoolExecutor(4) as pool:
                replies = pool.map(lambda each: each.ask("Go.").text, [client.conversation("d", "x") for _ in range(4)])
            assert sorted(replies) == list("abcd")
    assert len(server.requests) == 4


def test_it_can_be_called_inside_an_event_loop():
    async def ask(server):
        return talk(server).ask("Go.").text

    with ModelServer("yes") as server:
        assert asyncio.run(ask(server)) == "yes"


def test_passing_faults_are_retried():
    with ModelServer(Http(429), Http(200, b"<html>", {}), Http(500), Http(503), "yes") as server:
        assert talk(server).ask("Go.").text == "yes"


@pytest.mark.parametrize("body", [b"null", b"[]", b"{}", b'{"choices": []}', b'{"choices": [{"message": null}]}'])
def test_a_reply_of_the_wrong_shape_is_retried(body, monkeypatch):
    monkeypatch.setattr("random.uniform", lambda *_: 0)
    with ModelServer(Http(200, body, {}), "yes") as server:
        assert talk(server).ask("Go.").text == "yes"


def test_a_slow_reply_times_out_and_is_paid_for_and_asked_for_again(monkeypatch):
    with ModelServer("warm", lambda _: time.sleep(20), "yes") as server:
        talk(server).ask("Load the libraries.")
        monkeypatch.setenv("GATEWRIGHT_MODEL_TIMEOUT", "2")
        journal = MemoryJournal()
        assert talk(server, journal).ask("Go on.").text == "yes"
    assert [entry.usage.input > 0 for entry in journal.entries()] == [True, True]


def test_a_dead_server_is_a_tool_error(monkeypatch):
    monkeypatch.setattr("random.uniform", lambda *_: 0)
    with ModelServer() as server:
        pass
    with pytest.raises(ToolError, match="could not be reached in 4 tries"):
        talk(server).ask("Go.")


def test_a_bad_key_is_named_but_not_shown(monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_API_KEY", "dummy-key-123")
    with ModelServer(Http(401, "Bad key dummy-key-123")) as server, pytest.raises(ToolError) as raised:
        talk(server).ask("Go.")
    assert "rejected the API key. Check GATEWRIGHT_API_KEY" in str(raised.value)
    assert "dummy-key-123" not in str(raised.value)
    assert [each["authorization"] for each in server.headers] == ["Bearer dummy-key-123"]


def test_openais_key_goes_only_to_the_server_that_it_was_set_for(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "dummy-for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: dummy-for-openai")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with ModelServer(then="yes") as server:
        talk(server).ask("Go.")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        talk(server).ask("Go.")
    assert "dummy-for-openai" not in str(server.headers[0])
    assert server.headers[1]["authorization"] == "Bearer dummy-for-openai"


@pytest.mark.parametrize(
    ("model", "url", "message"),
    [
        ("big", "", "must be provider:name"),
        ("anthropic:big", "", "Set ANTHROPIC_API_KEY"),
        ("m", "127.0.0.1:1/v1", "must be an http or https address"),
        ("m", "http://me:secret@127.0.0.1:1/v1", "no password or query"),
    ],
)
def test_mistakes_are_found_before_anything_is_sent(model, url, message, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    with pytest.raises(InputError, match=message):
        check_model(model, url)


def test_a_cut_off_reply_is_paid_for_but_not_used():
    journal, cut = MemoryJournal(), Say("```v\nmodule", [("look", '{"at')], finish="length")
    with ModelServer(cut, Say(""), "whole") as server:
        assert talk(server, journal, tools=[LOOK]).ask("Go.") == Reply("whole")
    assert "cut off" in last(server.requests[1]) and "empty" in last(server.requests[2])
    assert server.requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"] == "{}"
    assert spent(journal).requests == 3


def test_refusals_end_in_an_error_that_a_resume_can_get_past():
    journal = MemoryJournal()
    with ModelServer(*[Say("No.", finish="content_filter")] * 3, "yes") as server:
        with pytest.raises(ToolError, match="refused the request 3 times"):
            talk(server, journal).ask("Go.")
        assert talk(server, journal).ask("Go.").text == "yes"


def test_what_a_server_will_not_take_is_left_out(caplog):
    faults = Http(400, "m does not support tools"), Http(400, "max_tokens is too large: 128000")
    with ModelServer(*faults, "yes", Http(400, "This model's maximum context length is 8 tokens.")) as server:
        conversation = talk(server, tools=[LOOK])
        assert conversation.ask("Go.").text == "yes"
        with pytest.raises(ContextFull):
            conversation.ask("More.")
    assert "tools" not in server.requests[2] and "m refuses tools" in caplog.text
    assert server.requests[2]["max_tokens"] == server.requests[0]["max_tokens"] // 2


def completion(usage, **message):
    return Http(200, {"choices": [{"message": {"content": "yes", **message}}], "usage": usage})


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        ({"prompt_tokens": 30, "completion_tokens": 7}, (30, 7)),
        ({"prompt_tokens": 30, "completion_tokens": 7, "total_tokens": None}, (30, 7)),
        ({"prompt_tokens": 30, "completion_tokens": 7, "total_tokens": 937}, (30, 907)),
        (
            {"prompt_tokens": 30, "completion_tokens": 7, "completion_tokens_details": {"reasoning_tokens": 90}},
            (30, 97),
        ),
    ],
)
def test_a_loosely_formed_reply_is_used_and_its_reasoning_is_counted(usage, counted):
    journal, unnamed = MemoryJournal(), [{"function": {"name": "look", "arguments": {"at": "a"}}}]
    with ModelServer(completion(usage, tool_calls=unnamed)) as server:
        reply = talk(server, journal, tools=[LOOK]).ask("Go.")
    assert (reply.text, reply.calls[0].arguments) == ("yes", '{"at": "a"}')
    assert (spent(journal).input, spent(journal).output) == counted


def test_reasoning_that_a_server_does_not_count_is_estimated():
    journal = MemoryJournal()
    with ModelServer(completion(None, reasoning_content="hmm " * 3000)) as server:
        talk(server, journal).ask("Go.")
    assert spent(journal).output >= 3000


def test_a_success_that_holds_a_lasting_error_stops_at_once():
    with (
        ModelServer(then=Http(200, {"error": "no such model"})) as server,
        pytest.raises(ToolError, match="no such model"),
    ):
        talk(server).ask("Go.")
    assert len(server.requests) == 1


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("limit", [Limit(tokens=1500), Limit(cost=0.04)])
def test_budgets_hold_for_an_unpriced_model(limit, counted):
    journal = MemoryJournal()
    with ModelServer(then=Say("word " * 30, counted=counted)) as server, pytest.raises(OverBudget):
        conversation = talk(server, journal, limit)
        for _ in range(50):
            conversation.ask("Again.")
    usage = spent(journal)
    assert usage.requests > 2 and server.requests[0]["max_tokens"] < 1500
    assert usage.charged <= 1500 if limit.tokens else usage.input * 15e-6 + usage.output * 75e-6 <= 0.04


def test_the_time_budget_ends_a_request_in_flight():
    with ModelServer(then=lambda _: time.sleep(60)) as server, pytest.raises(OverBudget, match="time"):
        talk(server, limit=Limit(seconds=0.5)).ask("Go.")


@pytest.mark.parametrize(
    "reply",
    [
        "```verilog\nmodule a;\nendmodule\n```",
        "Here:\r\n```\r\nmodule a;\r\nendmodule\r\n```\r\nDone.",
        "1. Use:\n   ```sv\n   module a;\n   endmodule\n   ```",
        "Here is `a`: ```verilog\nmodule a;\nendmodule```",
        "<think>```\nwrong\n```</think>\n~~~\nmodule a;\nendmodule\n~~~",
        "Wrap it in ``` marks.\n```verilog\nmodule a;\nendmodule",
    ],
)
def test_blocks_as_models_write_them(reply):
    assert [each.text for each in blocks(reply)] == ["module a;\nendmodule\n"]


def test_a_block_may_hold_fences():
    text = "Run:\n```\nmake\n```\n"
    assert Reply(f"{fence(text, 'md')}\n{fence('x', 'python')}").code("md") == text
