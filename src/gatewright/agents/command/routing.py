"""Carries into the sandbox all that decides where a coding agent sends the design: variables, settings and policies."""

import fnmatch
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from ...tools import InputError, read_bytes, sandbox_name, secrets_in
from .presets import Preset

SYSTEM_ROOT = Path("/")
"""Where the presets' policy folders are looked for."""

_NETWORK = ("*_proxy", "*_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
_NAMES_A_FILE = re.compile(r"_(FILE|PATH|CREDENTIALS|CERTS?|CERTIFICATE|BUNDLE|CLIENT_KEY)$")
_JSON_VARIABLE = re.compile(r'"([A-Z][A-Z0-9_]*)"\s*:\s*"([^"]*)"')
_ASSIGNMENT = re.compile(r"""(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^#\r\n]*))""")


class Routing(Struct, frozen=True):
    variables: dict[str, str]
    read: list[Path]
    """Policies, and files that a variable names. They are read where they lie."""
    home: dict[str, Path]
    """Files to copy, by their path in the new home."""
    project: dict[str, Path]
    """Settings to copy, by their path in the project. Git often ignores them."""
    login: str
    """Which of `home` the program may renew. Empty if it is not given the public login."""
    secrets: list[str]


class _GlobalSettings(Struct):
    env: dict[str, str | int | bool] = {}


def routing(preset: Preset, arguments: Sequence[str], root: Path | None) -> Routing:
    """Raises InputError if the program would be routed differently in the sandbox, or a policy forbids the run."""
    own = _own_folder(preset)
    home = {f"{preset.folder}/{path.name}": path for name in preset.settings for path in _files(own.glob(name))}
    project = {name: root / name for name in preset.project_settings if root and (root / name).is_file()}
    policies, policy_files = _policies(preset)
    available = _environment(preset, root)

    # A project is not trusted to say which of the user's variables the program is given.
    trusted = "\n".join([*arguments, *map(_text, [*home.values(), *policy_files, *_files(map(Path, arguments))])])
    keys = _provider_keys(trusted)
    asked_for = re.findall(r"[\w*]+", os.environ.get("GATEWRIGHT_AGENT_ENV", ""))
    variables = _matching(available, [*preset.variables, *_NETWORK, *keys])
    configuration = "\n".join(
        [
            trusted,
            *map(_text, project.values()),
            *(_text(path) for name, path in _named_files(variables).items() if name.endswith("_PATH")),
            *(f"{name}={value}" for name, value in variables.items()),
        ]
    )
    _refuse_what_cannot_be_kept(preset, root, policy_files)

    routes = [route for route in preset.routes if re.search(route.chosen_by, configuration)]
    withheld = {name for route in routes for name in route.withholds}
    for route in routes:
        variables |= _matching(available, route.variables)
        for pattern in route.files:
            home |= {path.relative_to(Path.home()).as_posix(): path for path in _files(Path.home().glob(pattern))}
    variables = {name: value for name, value in variables.items() if name not in withheld}
    login = ""
    if preset.login and preset.login not in withheld and (own / preset.login).is_file():
        login = f"{preset.folder}/{preset.login}"
        home[login] = own / preset.login

    named = _named_files(variables)
    variables |= {name: str(path) for name, path in named.items()}
    read = [*named.values(), *_named_files(dict(_JSON_VARIABLE.findall(trusted))).values()]
    secrets = tokens("\n".join([configuration, *map(_text, [*home.values(), *read])]))
    secrets += secrets_in({f"{name}_KEY": variables[name] for name in keys if name in variables})
    return Routing(_matching(os.environ, asked_for) | variables, [*policies, *read], home, project, login, secrets)


def tokens(text: str) -> list[str]:
    """The keys and tokens in a JSON, TOML, INI or .env file."""
    quoted = re.findall(r'(?i)(?:key|token|secret)\w*"?\s*[:=]\s*"([^"\n]{8,})"', text)
    return [*quoted, *(secret for name, value in _assignments(text) for secret in secrets_in({name: value}))]


def _own_folder(preset: Preset) -> Path:
    if moved := os.environ.get(preset.folder_variable):
        return Path(moved)
    return Path(os.environ.get(preset.home_variable) or Path.home()) / preset.folder


def _environment(preset: Preset, root: Path | None) -> dict[str, str]:
    """The user's variables, with those that the program would load from files that the sandbox hides."""
    variables = dict(os.environ)
    start = _working_folder(root)
    folders = [start, *start.parents, _own_folder(preset).parent]
    for path in _files(folder / name for folder in folders for name in preset.env_files)[:1]:
        variables = dict(_assignments(_text(path))) | variables
    if preset.global_settings:
        path = Path(os.environ.get(preset.folder_variable) or Path.home()) / preset.global_settings
        try:
            stored = msgspec.json.decode(_text(path), type=_GlobalSettings).env if path.is_file() else {}
        except msgspec.DecodeError as error:
            raise InputError(f"{path} may say where requests go, and cannot be read: {error}.") from error
        variables |= {name: str(value) for name, value in stored.items()}
    return variables


def _working_folder(root: Path | None) -> Path:
    """Where the user would have started the program."""
    return root if root and not Path.cwd().is_relative_to(root) else Path.cwd()


def _policies(preset: Preset) -> tuple[list[Path], list[Path]]:
    """What must be readable for the machine's policies to apply, links' targets included, and the files in it."""
    places, files = [], []
    for folder in (SYSTEM_ROOT / name for name in preset.policies if (SYSTEM_ROOT / name).is_dir()):
        places += [folder, folder.resolve()]
        for parent, folders, names in os.walk(folder, followlinks=True):
            entries = [Path(parent, name) for name in (*folders, *names)]
            links = [entry for entry in entries if entry.is_symlink() and entry.exists()]
            places += [Path(os.path.normpath(link.parent / link.readlink())) for link in links]
            files += [path for path in _files(entries) if path.suffix in (".json", ".toml")]
    return places, files


def _refuse_what_cannot_be_kept(preset: Preset, root: Path | None, policy_files: Sequence[Path]) -> None:
    start = _working_folder(root)
    below_root = [folder for folder in (start, *start.parents) if root and root in folder.parents]
    for path in _files(folder / name for folder in below_root for name in preset.project_settings):
        if any(re.search(pattern, _text(path)) for pattern in ("_URL", *(route.chosen_by for route in preset.routes))):
            raise InputError(
                f"{path} says where requests go, but the agent starts in a copy of {root} and would not read it. "
                "Move those settings to the project's root, or to your home."
            )
    for path in policy_files:
        modes = re.search(r"(?m)^\s*allowed_sandbox_modes\s*=\s*\[([^]]*)", _text(path))
        if modes and "danger-full-access" not in modes[1] and sandbox_name() != "none":
            raise InputError(
                f"{path} requires Codex's own sandbox, which cannot start inside Gatewright's. "
                "Start Codex yourself, and let it call `gatewright mcp`."
            )


def _provider_keys(text: str) -> list[str]:
    """The variables from which Codex's `model_providers` take their keys and headers."""
    names = re.findall(r"""\benv_key\s*=\s*["']?(\w+)""", text)
    for table in re.findall(r"\benv_http_headers(\s*=\s*\{[^}]*|\][^[]*|\..*)", text):
        names += re.findall(r"""=\s*["'](\w+)["']""", table)
    return names


def _named_files(variables: Mapping[str, str]) -> dict[str, Path]:
    paths = {name: Path(value).absolute() for name, value in variables.items() if _NAMES_A_FILE.search(name)}
    return {name: path for name, path in paths.items() if _files([path])}


def _matching(variables: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    return {name: variables[name] for pattern in patterns for name in fnmatch.filter(variables, pattern)}


def _assignments(text: str) -> list[tuple[str, str]]:
    return [(name, double or single or bare.strip()) for name, double, single, bare in _ASSIGNMENT.findall(text)]


def _files(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if os.access(path, os.R_OK) and path.is_file()]


def _text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", errors="replace")
