"""Against a real llama-server. Its model is too small to write RTL, so these test everything but that."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

import gatewright
from gatewright.loop import Session
from gatewright.models import Client, ContextFull, MemoryJournal, spent
from gatewright.trace import Trace
from tests.models.server import ModelServer, code
from tests.support import BROKEN, COUNTER, counter_project


@pytest.fixture(scope="module")
def llama():
    if not (folder := os.environ.get("GATEWRIGHT_LLAMA")):
        pytest.skip('export "$(.ci/llama)" to test against llama-server')
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    argv = [f"{folder}/env/bin/llama-server", "-m", f"{folder}/model.gguf", "--host", "127.0.0.1", "--port", str(port)]
    argv += ["--threads", "1", "--ctx-size", "2048", "--parallel", "1", "--temp", "0"]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _is_ready(f"http://127.0.0.1:{port}"):
                assert server.poll() is None, "llama-server ended"
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def _short_replies(monkeypatch):
    monkeypatch.setattr("gatewright.models.budget.LONGEST_REPLY", 12)


def _is_ready(url):
    try:
        return urllib.request.urlopen(f"{url}/health").status == 200
    except OSError:
        return False


def test_a_conversation_is_cached_and_a_full_context_is_told_apart(llama):
    journal = MemoryJournal()
    conversation = Client("smol", f"{llama}/v1", journal).conversation("test", "Answer in one word.")
    assert "Paris" in conversation.ask("What is the capital of France?").text
    conversation.ask("And of Italy?")
    first, second = (each.usage for each in journal.entries()[:2])
    assert second.input > second.cached >= first.input and spent(journal).output > 0
    with pytest.raises(ContextFull):
        conversation.ask("word " * 3000)


def test_nonsense_ends_within_the_budget_and_a_resume_pays_for_nothing_twice(llama, project, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    harness = project(counter_project(BROKEN, "budget: {iterations: 1}"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Session, "submit", interrupt)
        gatewright.run(harness, agent="model", model="smol", base_url=f"{llama}/v1")
    paid = len(Trace.open(Path.cwd()).journal)
    result = gatewright.resume()
    assert (result.status, result.iterations, result.tokens.requests) == ("exhausted", 1, paid)
    assert paid > 1 and result.tokens.cached > result.tokens.input / 3


def test_the_fixed_overhead_by_a_real_tokenizer(llama, project):
    with ModelServer(code(COUNTER)) as server:
        gatewright.run(project(counter_project(BROKEN)), agent="model", model="m", base_url=server.url)
    text = server.requests[0]["messages"][0]["content"] + json.dumps(server.requests[0]["tools"])
    tokens = json.load(urllib.request.urlopen(f"{llama}/tokenize", json.dumps({"content": text}).encode()))["tokens"]
    print(f"{len(tokens)} tokens")
    assert len(tokens) < 800
