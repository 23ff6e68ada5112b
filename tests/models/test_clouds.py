"""Models through Bedrock, Vertex and Azure, against loopback mocks with dummy credentials."""

import os

import pytest

from gatewright.models import Client, MemoryJournal
from gatewright.models.hosted import hosted_model
from tests.models.server import Http, call
from tests.models.test_client import LOOK
from tests.models.wires import Anthropic, Bedrock, Google, OpenAI


@pytest.fixture
def ask(monkeypatch):
    from google.oauth2.credentials import Credentials

    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_", "AWS_", "AZURE_")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(Credentials, "refresh", lambda *_: None)
    # Neither library may look for real credentials, in a file or at a metadata server.
    monkeypatch.setattr("google.auth.default", lambda *_, **__: (Credentials("dummy-token-123"), "chips"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)

    def ask(server, model, tools=(), **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        assert hosted_model(model).base_url.startswith(server.root)  # before anything is sent
        return Client(model, "", MemoryJournal()).conversation("test", "Be brief.", tools).ask("Go.")

    return ask


def test_bedrock(ask):
    keys = {
        "AWS_ACCESS_KEY_ID": "dummy-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-key-123",
        "AWS_DEFAULT_REGION": "eu-west-1",
    }
    with Bedrock("yes") as server:
        assert ask(server, "bedrock:eu.anthropic.claude-sonnet-5-5", AWS_ENDPOINT_URL=server.root, **keys).text == "yes"
    assert server.paths[0].endswith("/converse-stream") and "dummy-id" in server.headers[0]["authorization"]


def test_claude_on_vertex(ask):
    with Anthropic("yes") as server:
        place = {"ANTHROPIC_VERTEX_PROJECT_ID": "chips", "CLOUD_ML_REGION": "global"}
        reply = ask(server, "vertex:claude-sonnet-5-5", ANTHROPIC_VERTEX_BASE_URL=server.url, **place)
    assert reply.text == "yes" and "/projects/chips/locations/global/publishers/anthropic/" in server.paths[0]
    assert server.headers[0]["authorization"] == "Bearer dummy-token-123"


def test_gemini_on_vertex(ask):
    with Google("yes") as server:
        reply = ask(server, "vertex:gemini-3.8-flash", GOOGLE_VERTEX_BASE_URL=server.root, GOOGLE_CLOUD_PROJECT="chips")
    assert reply.text == "yes" and server.headers[0]["authorization"] == "Bearer dummy-token-123"


def test_a_reasoning_model_on_azure_keeps_its_tools(ask):
    refusal = Http(400, "Function tools with reasoning_effort are not supported in /v1/chat/completions.")
    with OpenAI(refusal, call("look", at="a")) as server:
        variables = {"AZURE_OPENAI_ENDPOINT": f"{server.root}/openai/v1/", "AZURE_OPENAI_API_KEY": "dummy-key-123"}
        assert ask(server, "azure:gpt-6.1-sol", [LOOK], **variables).calls[0].tool == "look"
    assert server.paths[1].endswith("/responses") and server.requests[1]["tools"] and not server.requests[1]["store"]
