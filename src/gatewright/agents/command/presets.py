"""How each supported coding agent is started and configured, as its vendor documents it."""

from collections.abc import Sequence

from msgspec import Struct

from ...tools import InputError


class Route(Struct, frozen=True):
    """A way to a model other than the vendor's public service."""

    chosen_by: str
    """A pattern that is found in the agent's variables (as `NAME=value`), settings, policies or arguments."""
    withholds: tuple[str, ...] = ()
    """The login file and the variables with which the agent could fall back to the public service."""
    variables: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """Patterns below the user's home."""


class Preset(Struct, frozen=True, kw_only=True):
    """The prompt goes on standard input."""

    options: dict[str, str] = {}
    """Each with its value, or "" if it takes none. The user cannot change them."""
    shell: tuple[str, ...] = ()
    """Arguments that let it run the EDA tools unasked. They are only given inside Gatewright's sandbox."""
    unconfined: dict[str, str] = {}
    """Options that differ when Gatewright has no sandbox."""
    aliases: dict[str, str] = {}
    refused: tuple[str, ...] = ()
    """Options that would override the preset's under another name."""
    variables: tuple[str, ...] = ()
    """Patterns for the environment variables that it is given."""
    fixed: dict[str, str] = {}
    folder: str = ""
    """Below the user's home. It also holds transcripts of other work, so only the files named here are given."""
    folder_variable: str = ""
    """The environment variable that overrides that folder."""
    home_variable: str = ""
    """The environment variable that overrides the folder's parent."""
    login: str = ""
    settings: tuple[str, ...] = ()
    global_settings: str = ""
    """A JSON file in the home, of which only `env` is given."""
    project_settings: tuple[str, ...] = ()
    env_files: tuple[str, ...] = ()
    """It loads the first of these that it finds, from the working folder up and then in the home."""
    policies: tuple[str, ...] = ()
    """The administrator's folders, from the root of the file system."""
    routes: tuple[Route, ...] = ()

    def extra_arguments(self, words: Sequence[str]) -> list[str]:
        """The user's arguments, less those that repeat the preset's. Raises InputError if one would change them."""
        extra, remaining = [], iter(words)
        for word in remaining:
            typed, has_value, value = word.partition("=")
            if word[:2] in self.aliases and word.startswith("-") and len(typed) > 2:  # as in -sread-only
                typed, has_value, value = word[:2], "=", word[2:]
            name = self.aliases.get(typed, typed)
            if name in self.refused:
                raise InputError(f"--command: {typed} would override how Gatewright runs this agent. Leave it out.")
            if name not in self.options:
                extra.append(word)
            elif self.options[name] and self.options[name] != (value if has_value else next(remaining, "")):
                raise InputError(
                    f"--command: Gatewright runs this agent with {name} {self.options[name]}. Leave out {typed}."
                )
        return extra

    def arguments(self, is_confined: bool) -> list[str]:
        options = self.options if is_confined else self.options | self.unconfined
        words = [word for option in options.items() for word in option if word]
        # The shell's option takes a list, so another must follow it, or it would swallow the user's first argument.
        return [*words[:-2], *(self.shell if is_confined else ()), *words[-2:]]


def _switched_on(name: str) -> str:
    return rf'\b{name}"?\s*[:=]\s*"?(?i:1|true|yes|on)\b'


_AWS = ("AWS_*",), (".aws/config", ".aws/credentials", ".aws/sso/cache/*.json")
_GOOGLE_CLOUD = (
    ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
    (".config/gcloud/application_default_credentials.json",),
)
_CLAUDE_LOGIN = (".credentials.json", "CLAUDE_CODE_OAUTH_TOKEN")
_CLAUDE_PUBLIC = (*_CLAUDE_LOGIN, "ANTHROPIC_API_KEY")

PRESETS = {
    "claude": Preset(
        options={"-p": "", "--output-format": "json", "--permission-mode": "acceptEdits"},
        shell=("--allowedTools", "Bash"),
        aliases={"--print": "-p"},
        refused=("--dangerously-skip-permissions", "--input-format", "--setting-sources"),
        variables=(
            "ANTHROPIC_*",
            "CLAUDE_CODE_OAUTH_TOKEN",
            "CLAUDE_CODE_USE_*",
            "CLAUDE_CODE_SKIP_*_AUTH",
            "CLAUDE_CODE_*_URL",
            "CLAUDE_CODE_CLIENT_*",
            "CLAUDE_CODE_CERT_STORE",
            "CLAUDE_CODE_PROXY_*",
            "CLAUDE_CODE_DISABLE_*",
            "DISABLE_*",
        ),
        folder=".claude",
        folder_variable="CLAUDE_CONFIG_DIR",
        login=".credentials.json",
        settings=("settings.json",),
        global_settings=".claude.json",
        project_settings=(".claude/settings.json", ".claude/settings.local.json"),
        policies=("etc/claude-code", "Library/Application Support/ClaudeCode"),
        routes=(
            Route(_switched_on("CLAUDE_CODE_USE_(BEDROCK|MANTLE|ANTHROPIC_AWS)"), _CLAUDE_PUBLIC, *_AWS),
            Route(_switched_on("CLAUDE_CODE_USE_VERTEX"), _CLAUDE_PUBLIC, *_GOOGLE_CLOUD),
            Route(_switched_on("CLAUDE_CODE_USE_FOUNDRY"), _CLAUDE_PUBLIC, ("AZURE_*",)),
            Route(r'"apiKeyHelper"\s*:\s*"[^"]', _CLAUDE_LOGIN),
        ),
    ),
    "codex": Preset(
        # Its own sandbox cannot start inside another.
        options={"exec": "", "--json": "", "--sandbox": "danger-full-access", "--skip-git-repo-check": ""},
        unconfined={"--sandbox": "workspace-write"},
        aliases={"e": "exec", "-s": "--sandbox", "--experimental-json": "--json", "-C": "--cd"},
        refused=("--full-auto", "--yolo", "--dangerously-bypass-approvals-and-sandbox", "--cd", "--ignore-user-config"),
        variables=("CODEX_API_KEY", "CODEX_CA_CERTIFICATE", "CODEX_OSS_*", "OPENAI_*"),
        folder=".codex",
        folder_variable="CODEX_HOME",
        login="auth.json",
        settings=("*.toml", ".env"),
        policies=("etc/codex",),
        routes=(Route(r"""model_provider\s*=\s*["']?amazon-bedrock""", (), *_AWS),),
    ),
    "gemini": Preset(
        options={"--output-format": "json", "--approval-mode": "auto_edit"},
        shell=("--allowed-tools", "run_shell_command"),
        aliases={"-o": "--output-format"},
        refused=("-y", "--yolo", "-s", "--sandbox", "-i", "--prompt-interactive"),
        variables=(
            "GEMINI_API_KEY*",
            "GEMINI_MODEL",
            "GEMINI_DEFAULT_AUTH_TYPE",
            "GEMINI_CLI_SYSTEM_*",
            "GEMINI_CLI_CUSTOM_HEADERS",
            "GEMINI_TELEMETRY_*",
            "GOOGLE_API_KEY",
            "GOOGLE_CLOUD_*",
            "GOOGLE_GENAI_*",
            "GOOGLE_*_BASE_URL",
            "CODE_ASSIST_*",
        ),
        fixed={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        folder=".gemini",
        home_variable="GEMINI_CLI_HOME",
        login="oauth_creds.json",
        settings=("settings.json", "google_accounts.json"),
        project_settings=(".gemini/settings.json",),
        env_files=(".gemini/.env", ".env"),
        policies=("etc/gemini-cli", "Library/Application Support/GeminiCli"),
        routes=(
            Route(
                _switched_on("GOOGLE_GENAI_USE_VERTEXAI") + '|Type"\\s*:\\s*"vertex-ai"',
                ("oauth_creds.json", "GEMINI_API_KEY"),
                *_GOOGLE_CLOUD,
            ),
            Route(r"GOOGLE_\w+_BASE_URL=\S", ("oauth_creds.json",)),  # a Google login would ignore the URL
        ),
    ),
}
