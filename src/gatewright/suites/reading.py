"""Reads a suite's JSON Lines files, so that one bad task does not stop the rest."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from ..tools import InputError
from .task import Task

_Row = TypeVar("_Row")
Entry = tuple[str, Callable[[], Task]]
"""A task's name, and the function that makes it."""


def lines(path: Path) -> Iterator[tuple[str, bytes]]:
    """The lines of a JSON Lines file that are not blank, each after its `file:line`. The file is never held whole."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield f"{path}:{number}", line.encode()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save the file as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def row(where: str, line: bytes, kind: type[_Row], shape: str) -> _Row:
    """One line as a record. `shape` says what is expected, for the message."""
    if b"\\ud" in line.lower():  # half of a surrogate pair, as in a reply that was cut off, is not UTF-8
        with suppress(ValueError):
            line = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
    try:
        return msgspec.json.decode(line, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{where}: {error}. Each line must be one JSON object {shape}.") from error


def entries(path: Path, kind: type[_Row], name: str, make: Callable[[_Row], Task]) -> Iterator[Entry]:
    """An entry for each line of a suite's data file, named by the field `name`, or else by its place."""
    shape = f"with {', '.join(field.name for field in msgspec.structs.fields(kind) if field.required)}"  # type: ignore[arg-type]
    for where, line in lines(path):
        try:
            found = row(where, line, kind, shape)
        except InputError as error:
            place = f"{path.stem}-line-{where.rpartition(':')[2]}"
            yield place, partial(Task, id=place, fault=str(error))
        else:
            yield getattr(found, name), partial(make, found)
