"""The programs here are stand-ins that print what the vendors document. No real coding agent is on their PATH."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import gatewright
from gatewright.tools import cache_dir
from gatewright.trace import Trace
from tests.models.server import ModelServer
from tests.support import BROKEN, COUNTER, commit_all, counter_project, git

FIX = "sed -i 's/q - 1/q + 1/' rtl/counter.sv"
CLAUDE = {
    "result": "Made the counter count up.",
    "total_cost_usd": 0.25,
    "usage": {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 7},
}
CODEX = [
    {"type": "item.completed", "item": {"type": "agent_message", "text": "Made the counter count up."}},
    {"type": "turn.completed", "usage": {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 7}},
]
GEMINI = {
    "response": "Made the counter count up.",
    "stats": {"models": {"m": {"tokens": {"prompt": 100, "cached": 60, "candidates": 4, "thoughts": 3}}}},
}


@pytest.fixture
def program(tmp_path, monkeypatch):
    """`program(script)` writes a program beside the project, in a new home with none of the user's logins or policies."""

    monkeypatch.setenv("GATEWRIGHT_CACHE", str(cache_dir()))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr("gatewright.agents.command.routing.SYSTEM_ROOT", tmp_path / "system")
    for name in list(os.environ):
        if name.upper().startswith(
            (
                "ANTHROPIC",
                "CLAUDE",
                "CODEX",
                "OPENAI",
                "GEMINI",
                "GOOGLE",
                "AWS",
                "AZURE",
                "GCLOUD",
                "SSL_CERT",
                "NODE_EXTRA",
            )
        ) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)

    def write(script, name="agent", shell="/bin/sh -e"):
        (tmp_path / name).write_text(f"#!{shell}\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return shlex.quote(str(tmp_path / name))

    return write


@pytest.fixture
def harness(project):
    path = project(counter_project(BROKEN, "hidden: []\nbudget: {iterations: 3}"))
    commit_all()
    return path


def said():
    return Trace.open(Path.cwd()).journal[-1].entry.messages[-1].text


@pytest.mark.parametrize(
    ("name", "arguments", "output", "key"),
    [
        ("claude", "-p --output-format json", json.dumps(CLAUDE), "ANTHROPIC_API_KEY"),
        ("codex", "exec --json", "\n".join(map(json.dumps, CODEX)), "CODEX_API_KEY"),
        (
            "gemini",
            "--output-format json",
            f"Loaded cached credentials.\n{json.dumps(GEMINI, indent=1)}",
            "GEMINI_API_KEY",
        ),
    ],
)
def test_a_preset_gets_its_own_key_and_its_usage_is_read(harness, program, monkeypatch, name, arguments, output, key):
    for each in ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY", "GATEWRIGHT_API_KEY"):
        monkeypatch.setenv(each, "dummy-key-123")
    script = f"""
        case "$*" in "{arguments}"*"--model big") ;; *) exit 9;; esac
        test "$(env | grep dummy-key)" = {key}=dummy-key-123
        grep -q 'Count up'
        {FIX}
        echo "// ${key}" >> rtl/counter.sv
        echo '{output}'"""
    result = gatewright.run(harness, command=f"{program(script, name)} --model big")
    assert result.status == "accepted", result.reason
    assert (result.tokens.input, result.tokens.cached, result.tokens.output) == (100, 60, 7)
    assert result.tokens.cost == (0.25 if name == "claude" else 0)
    log = git("log", "--all", "-p")
    assert "Made the counter count up" in git("log", "-1", "--format=%s", result.branch) and "dummy-key-123" not in log


def test_a_login_is_lent_and_kept_when_renewed_but_transcripts_are_not(harness, program, tmp_path):
    folder = tmp_path / "home/.codex"
    (folder / "sessions").mkdir(parents=True)
    (folder / "auth.json").write_text('{"access_token": "dummy-old-token"}')
    script = (
        f"ls -A ~/.codex; cat ~/.codex/auth.json; sed -i s/old/new/ ~/.codex/auth.json; cat ~/.codex/auth.json; {FIX}"
    )
    assert gatewright.run(harness, command=program(script, "codex")).status == "accepted"
    assert said() == 'auth.json\n{"access_token": "[secret]"}{"access_token": "[secret]"}'
    assert "dummy-new-token" in (folder / "auth.json").read_text()


def test_it_has_the_network_but_no_way_to_private_files(harness, program):
    root, blob = harness.parent, git("rev-parse", "HEAD:tb/model.sv").strip()
    with ModelServer("reached") as server:
        script = f"""
import os, subprocess, urllib.request
print(b"reached" in urllib.request.urlopen("{server.url}/chat/completions", b'{{"model": "m", "messages": []}}').read())
print([os.access(path, os.R_OK) and subprocess.run(["cat", path]).returncode == 0 for path in ("tb/model.sv", "{root}/tb/model.sv", "{root}/.git/HEAD")])
for folder in (".", "{root}"):
    subprocess.run(["{shutil.which("git")}", "-C", folder, "cat-file", "-p", "{blob}"])
os.symlink("{root}/tb/model.sv", "rtl/link.sv")
open("rtl/counter.sv", "w").write({COUNTER!r})"""
        result = gatewright.run(harness, command=f"{shlex.quote(sys.executable)} {program(script, 'agent.py')}")
    assert result.status == "accepted", result.reason
    assert said() == "True\n[False, False, False]"


@pytest.mark.parametrize("line", ["cat ./tb/model.sv", "cat .git/HEAD"])
def test_a_private_file_cannot_be_an_argument(harness, program, line):
    with pytest.raises(gatewright.InputError, match="would open private files"):
        gatewright.run(harness, command=line)


def test_edits_elsewhere_are_rejected_and_litter_is_not(harness, program):
    script = f"""
        {FIX}
        grep -q 'only these may be edited' "$1" || echo >> tb/tb.sv
        mkdir .tool; touch .tool/state run.log rtl/counter.sv.bak
        iverilog -g2012 -o sim rtl/counter.sv"""
    result = gatewright.run(harness, command=f"{program(script)} {{prompt_file}}")
    assert (result.status, result.iterations) == ("accepted", 2), result.reason
    assert "It changes tb/tb.sv" in Trace.open(Path.cwd()).attempts[1].reason


def test_the_prompt_as_an_argument_and_a_conflict(harness, program):
    script = program("""case "$1" in *'Count up while `en`'*) echo 'CONFLICT: it counts down.';; esac""")
    result = gatewright.run(harness, command=f"{script} {{prompt}}")
    assert (result.status, result.reason) == ("conflict", "it counts down.")


def test_a_failing_program_is_an_error_that_can_be_resumed(harness, program):
    result = gatewright.run(harness, command=program("echo 'Please log in.' >&2; exit 1"))
    assert result.status == "error" and "failed with status 1" in result.reason and "Please log in." in result.reason
    program(FIX)
    assert gatewright.resume().status == "accepted"


def test_work_that_was_paid_for_is_not_done_again(harness, program, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("gatewright.loop.Session.submit", interrupt)
        gatewright.run(harness, command=program(FIX))
    program("exit 1")
    assert gatewright.resume().status == "accepted"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("./absent", "there is no program"),
        ("true | true", "sh -c"),
        ("'true", "no closing quotation"),
        ("A=1 true", "Export"),
    ],
)
def test_mistakes_in_the_command_line(harness, line, message):
    with pytest.raises(gatewright.InputError, match=message):
        gatewright.run(harness, command=line)
