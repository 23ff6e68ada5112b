"""Writing where the user asked. A file is replaced only if it is, byte for byte, one that Gatewright wrote."""

import contextlib
import hashlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import msgspec

from .errors import InputError
from .files import Files, cache_dir, write_atomic

MANIFEST = ".gatewright-outputs"
"""In an output folder: the hash of each file that was written there. It can be committed with them."""


def write_outputs(folder: Path, files: Files) -> None:
    """Write files into a folder of the user's. If one would replace the user's own work, none is written."""
    check_outputs(folder, [name for name, data in files.items() if not holds(folder / name, data)])
    for name, data in files.items():
        write_atomic((folder / name).resolve(), data)
    if files:
        hashes = _manifest(folder) | {name: _hash(data) for name, data in files.items()}
        write_atomic(folder / MANIFEST, msgspec.json.format(msgspec.json.encode(hashes, order="sorted")) + b"\n")


def check_outputs(folder: Path, names: Iterable[str]) -> None:
    """Raises InputError if `write_outputs` could not write these. Call it before any expensive work."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder.")
    written = _manifest(folder)
    for name in names:
        path = folder / name
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InputError(f'"{name}" is outside {folder}.')
        if path.is_file() and _hash(path.read_bytes()) == written.get(name):
            continue
        if path.exists() or path.is_symlink():
            raise _would_be_lost(path, "folder", was_ours=name in written)


def write_output(path: Path, data: bytes, mark: bytes) -> None:
    """Write one file. Its receipt is kept in the cache. `mark` is text that every file of its kind holds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and not path.is_file():  # such as /dev/stdout
        path.write_bytes(data)
        return
    if path.exists() and (old := path.read_bytes()) not in (b"", data) and not _receipt(old).exists():
        raise _would_be_lost(path, "file", was_ours=mark in old)
    write_atomic(path.resolve(), data)
    with contextlib.suppress(OSError):  # a cache that cannot be written only means asking next time
        write_atomic(_receipt(data), b"")


def ignore_in_git(folder: Path) -> None:
    """Make git ignore a folder of Gatewright's, unless the user has rules of their own there."""
    if not (folder / ".gitignore").exists():
        write_atomic(folder / ".gitignore", b"*\n")


def _would_be_lost(path: Path, other: str, was_ours: bool) -> InputError:
    cause = "may have been edited since Gatewright wrote it, and" if was_ours else "holds something else, which"
    return InputError(f"{path} {cause} would be lost. Name another {other}, or remove it.")


def holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _hash(data: bytes) -> str:
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()  # git may check a file out with CRLF


def _receipt(data: bytes) -> Path:
    return cache_dir() / "written" / _hash(data)


def _manifest(folder: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=dict[str, str])
    except (OSError, msgspec.DecodeError):
        return {}
