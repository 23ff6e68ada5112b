"""The services of a Docker Compose file, to be run in the sandbox and not in Docker."""

import posixpath
import re
import shlex
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from ...tools import Files, InputError

PROJECT = "/code"
"""Where a service sees the project."""
_VARIABLE = re.compile(
    r"""(?m)^[ \t]*(?:export +)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?)[ \t]*(?:(?<=\s)#.*)?$)"""
)


class Service(Struct, frozen=True):
    name: str
    argv: tuple[str, ...]
    env: dict[str, str] = {}
    folder: str = f"{PROJECT}/rundir"
    volumes: tuple[tuple[str, str], ...] = ()
    """Folders of the project, and where else it sees them."""


class _Written(Struct, frozen=True):
    command: str | list[str] = ""
    entrypoint: str | list[str] = ""
    env_file: str | list[str] = []
    environment: dict[str, Any] | list[str] = {}
    working_dir: str = f"{PROJECT}/rundir"
    volumes: list[str] = []


class _File(Struct, frozen=True):
    services: dict[str, _Written]


def variables(text: str) -> dict[str, str]:
    """The settings of an env file: `KEY = value`, with quotes and comments."""
    return {name: "".join(values) for name, *values in _VARIABLE.findall(text.replace("\r", ""))}


def services(path: str, files: Files) -> list[Service]:
    """`files` are the project's, by their paths from the folder of the Compose file at `path`."""
    try:
        written = msgspec.convert(yaml.safe_load(files[path]), _File).services
        found = [_service(name, service, files) for name, service in written.items()]
    except KeyError as error:
        raise InputError(f"{path}: the file {error} is not among the check's files.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: this is not a Compose file that can be run: {error}") from error
    if not found:
        raise InputError(f"{path}: there is no service to run.")
    return found


def _service(name: str, written: _Written, files: Files) -> Service:
    parts = (written.entrypoint, written.command)
    argv = tuple(word for part in parts for word in (shlex.split(part) if isinstance(part, str) else part))
    if not argv:
        raise ValueError(f'the service "{name}" has no command.')
    env: dict[str, str] = {}
    for path in [written.env_file] if isinstance(written.env_file, str) else written.env_file:
        env |= variables(files[posixpath.normpath(path)].decode(errors="replace"))
    given = written.environment
    env |= variables("\n".join(given)) if isinstance(given, list) else {key: str(value) for key, value in given.items()}
    pairs = [tuple(map(posixpath.normpath, volume.split(":")[:2])) for volume in written.volumes if ":" in volume]
    # Only the project's own folders are shown, never one of the machine's.
    volumes = tuple(
        (source, target) for source, target in pairs if any(path.startswith(f"{source}/") for path in files)
    )
    return Service(name, argv, env, posixpath.normpath(posixpath.join(PROJECT, written.working_dir)), volumes)
