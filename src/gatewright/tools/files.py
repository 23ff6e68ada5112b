"""Reading, writing, hashing and locking files."""

import fcntl
import hashlib
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import msgspec

from .errors import InputError

Files = Mapping[str, bytes]
"""File contents by relative POSIX path."""

MAX_FILE_BYTES = 256 << 20


def cache_dir() -> Path:
    if chosen := os.environ.get("GATEWRIGHT_CACHE"):
        return Path(chosen).resolve()
    import platformdirs

    return platformdirs.user_cache_path("gatewright").resolve()


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def digest(*values: object) -> str:
    """A stable hash of records, text and bytes."""
    return hashlib.sha256(msgspec.msgpack.encode(values, order="deterministic")).hexdigest()


def read_bytes(path: Path) -> bytes:
    """A file that the user named, or an error that says why it cannot be read."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def read_text(path: Path, data: bytes | None = None) -> str:
    """The user's UTF-8 text, without a byte-order mark and with LF line ends. `data` stands in for the file."""
    data = read_bytes(path) if data is None else data
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def write_atomic(path: Path, data: bytes) -> None:
    """Replace a file so that a reader, or a crash, finds either the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        partial.write_bytes(data)
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def stage(folder: Path, files: Files) -> None:
    """Write files below a folder. Scripts are made executable."""
    for name, data in files.items():
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InputError(f'"{name}" is outside the project.')
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if data.startswith((b"#!", b"\x7fELF")):
            path.chmod(0o755)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock that dies with its process. Without `wait`, raise BlockingIOError if it is taken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
