"""A CVDP task as published, in the agentic or the non-agentic schema, of v1.0 or v1.1."""

import posixpath
from typing import Any

import msgspec
from msgspec import Struct

from ..testing.cocotb.compose import variables
from ..tools import InputError
from .patches import patched


class _Side(Struct, frozen=True):
    prompt: str = ""
    context: dict[str, str | None] = {}


class Line(Struct, frozen=True):
    """A line of the data file."""

    id: str
    categories: tuple[str, ...]
    harness: dict[str, Any]
    prompt: str = ""
    context: dict[str, str | None] = {}
    patch: dict[str, str | None] = {}
    input: _Side | None = None
    output: _Side = _Side()


class Record(Struct, frozen=True):
    """Paths are those below /code."""

    id: str
    category: str
    """Such as `cid012`."""
    prompt: str
    context: dict[str, str]
    """What the agent is given: docs/, rtl/ and verif/."""
    targets: tuple[str, ...]
    """The files to write or change."""
    solution: dict[str, str]
    """Empty where it is withheld."""
    harness: dict[str, str]
    """Private: docker-compose.yml, any Dockerfile, and src/."""

    @property
    def env(self) -> dict[str, str]:
        """src/.env, with TOPLEVEL, VERILOG_SOURCES, TARGET, NUM_BUGS and the like."""
        return variables(self.harness.get("src/.env", ""))


def record(line: Line) -> Record:
    given = line.input or _Side(line.prompt, line.context)
    context = _files(given.context)
    try:
        harness = _files(msgspec.convert(line.harness.get("files", line.harness), dict[str, str | None]))
    except msgspec.ValidationError as error:
        raise InputError(f"{line.id}: the harness is not a set of files: {error}.") from error
    outputs = _files(line.output.context if line.input else line.patch)
    solution = {
        path: text if line.input else patched(context.get(path, ""), text) for path, text in outputs.items() if text
    }
    category = next((category for category in line.categories if category.startswith("cid")), "")
    return Record(line.id, category, given.prompt, context, tuple(outputs), solution, harness)


def _files(files: dict[str, str | None]) -> dict[str, str]:
    return {posixpath.normpath(path).removeprefix("/code/"): text or "" for path, text in files.items()}
