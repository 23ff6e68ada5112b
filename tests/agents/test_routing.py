"""Stand-ins only, with a home and a system folder of the test's own, and dummy values."""

import json

import pytest

import gatewright
from gatewright.agents.command.permissions import split_command
from gatewright.agents.command.presets import PRESETS
from gatewright.agents.command.routing import routing
from gatewright.tools import stage
from tests.agents.test_command import FIX, harness, program, said  # noqa: F401
from tests.support import git

# ruff: noqa: F811 (the imported fixtures)

LOGINS = {f"home/{preset.folder}/{preset.login}": '{"token": "dummy-public-login"}' for preset in PRESETS.values()}
BEDROCK = json.dumps({"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}})
ADC = ".config/gcloud/application_default_credentials.json"
URL = "https://gateway.invalid"


@pytest.fixture
def machine(program, project, tmp_path, monkeypatch):
    """`machine(files, NAME=value)` sets up a user who is also logged in to every public service."""

    def set_up(files, **variables):
        clouds = {"home/.aws/credentials": "[default]\naws_secret_access_key = dummy/aws-1\n", f"home/{ADC}": "{}"}
        stage(tmp_path, {name: text.encode() for name, text in (LOGINS | clouds | files).items()})
        for name, value in ({"AWS_REGION": "eu-west-1", "ANTHROPIC_API_KEY": "dummy-key-1"} | variables).items():
            monkeypatch.setenv(name, value)
        return tmp_path / "my project"

    return set_up


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        ({}, {"CLAUDE_CODE_USE_BEDROCK": "true"}),
        ({"home/.claude/settings.json": BEDROCK}, {}),
        ({"home/.claude.json": BEDROCK}, {}),
        ({"my project/.claude/settings.local.json": BEDROCK}, {}),
        ({"system/etc/claude-code/managed-settings.d/10.json": BEDROCK}, {}),
    ],
)
def test_bedrock_wherever_it_is_chosen_replaces_the_public_login(machine, files, variables):
    routed = routing(PRESETS["claude"], [], machine(files, **variables))
    assert routed.variables["AWS_REGION"] == "eu-west-1" and "ANTHROPIC_API_KEY" not in routed.variables
    assert set(routed.home) - {".claude/settings.json"} == {".aws/credentials"}


def test_a_cloud_that_is_not_chosen_gives_no_keys(machine):
    routed = routing(PRESETS["claude"], [], machine({}, CLAUDE_CODE_USE_BEDROCK="0"))
    assert "AWS_REGION" not in routed.variables and list(routed.home) == [".claude/.credentials.json"]


@pytest.mark.parametrize(
    ("name", "switch"), [("claude", "CLAUDE_CODE_USE_VERTEX"), ("gemini", "GOOGLE_GENAI_USE_VERTEXAI")]
)
def test_vertex(machine, tmp_path, name, switch):
    key = tmp_path / "key.json"
    root = machine({"key.json": "{}"}, GOOGLE_APPLICATION_CREDENTIALS=str(key), **{switch: "1"})
    routed = routing(PRESETS[name], [], root)
    assert (routed.variables[switch], list(routed.home), routed.read) == ("1", [ADC], [key])


@pytest.mark.parametrize("place", ["home/.gemini/.env", "my project/.env", ".env"])
def test_geminis_base_url_is_taken_from_its_env_file_and_nothing_else_is(machine, place):
    root = machine({place: f'export GOOGLE_GEMINI_BASE_URL="{URL}" # ours\r\nDATABASE=dummy\r\n'})
    routed = routing(PRESETS["gemini"], [], root)
    assert routed.variables["GOOGLE_GEMINI_BASE_URL"] == URL and "DATABASE" not in routed.variables
    assert not routed.home


def test_codex_gets_its_profiles_and_the_keys_that_they_name(machine):
    profile = '[model_providers.ours]\nenv_key = "OUR_PASS"\nenv_http_headers = { "X-Team" = "OUR_TEAM" }\n'
    root = machine({"home/.codex/work.config.toml": profile}, OUR_PASS="dummy-pass-1", OUR_TEAM="rtl")
    routed = routing(PRESETS["codex"], [], root)
    assert {"OUR_PASS", "OUR_TEAM"} <= set(routed.variables) and "dummy-pass-1" in routed.secrets
    assert ".codex/work.config.toml" in routed.home


def test_what_cannot_be_kept_is_refused(machine, monkeypatch):
    policy = {"system/etc/codex/requirements.toml": 'allowed_sandbox_modes = ["workspace-write"]'}
    root = machine(policy | {"my project/block/.claude/settings.json": BEDROCK})
    with pytest.raises(gatewright.InputError, match="requires Codex's own sandbox"):
        routing(PRESETS["codex"], [], root)
    monkeypatch.chdir(root / "block")
    with pytest.raises(gatewright.InputError, match="says where requests go"):
        routing(PRESETS["claude"], [], root)


def test_the_routing_reaches_the_program_in_its_sandbox(machine, harness, program, tmp_path):
    machine({"company/policy.json": BEDROCK, "my project/.claude/settings.local.json": "{}"})
    (harness.parent / ".git/info").mkdir(exist_ok=True)
    (harness.parent / ".git/info/exclude").write_text(".claude\n")
    policy = tmp_path / "system/etc/claude-code/managed-settings.json"
    policy.parent.mkdir(parents=True)
    policy.symlink_to(tmp_path / "company/policy.json")
    script = f"""
        test "$*" = "-p --output-format json --allowedTools Bash --permission-mode acceptEdits --model big"
        grep -q BEDROCK {policy}
        test -f .claude/settings.local.json
        test ! -e ~/.claude/.credentials.json
        {FIX}
        setsid -w iverilog -g2012 -o "$TMPDIR/sim" rtl/counter.sv
        echo "$AWS_REGION $ANTHROPIC_API_KEY"; tail -n1 ~/.aws/credentials"""
    result = gatewright.run(harness, command=f"{program(script, 'claude')} --print --model big")
    assert result.status == "accepted", result.reason
    assert said() == "eu-west-1 \naws_secret_access_key = [secret]"
    assert "dummy/aws-1" not in git("log", "--all", "-p")


@pytest.mark.parametrize(
    ("line", "extra"),
    [
        ("codex -p work", ["-p", "work"]),
        ("codex exec --json -m big", ["-m", "big"]),
        ("claude -p --output-format=json {prompt}", ["{prompt}"]),
        ("gemini -o json -p {prompt}", ["-p", "{prompt}"]),
    ],
)
def test_extra_arguments_only_add_to_the_presets(line, extra):
    assert split_command(line)[1:] == extra


@pytest.mark.parametrize(
    "line", ["claude --output-format text", "codex -sread-only", "codex --full-auto", "gemini --approval-mode=plan"]
)
def test_an_argument_that_would_displace_the_presets_is_refused(line):
    with pytest.raises(gatewright.InputError, match=r"Leave (it )?out"):
        split_command(line)


@pytest.mark.parametrize(
    ("name", "word"), [("claude", "Bash"), ("codex", "danger-full-access"), ("gemini", "run_shell_command")]
)
def test_a_free_shell_is_only_given_inside_the_sandbox(name, word):
    assert word in PRESETS[name].arguments(is_confined=True)
    assert word not in PRESETS[name].arguments(is_confined=False)
