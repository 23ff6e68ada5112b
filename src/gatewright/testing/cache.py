"""Findings by the content of everything that they depend on."""

import contextlib
import functools
import os
from pathlib import Path

import msgspec

from ..tools import cache_dir, debug_options, digest, toolchain, write_atomic
from .findings import Finding


def evidence_folder() -> Path:
    return Path(os.environ.get("GATEWRIGHT_EVIDENCE") or cache_dir() / "evidence")


@functools.cache
def _installation() -> str:
    """Changes with the tools and with Gatewright's own code."""
    # With os.walk, since pathlib takes several times as long, and every `check` pays for this.
    code = (f"{folder}/{name}" for folder, _, names in os.walk(Path(__file__).parents[1]) for name in names)
    paths = [*map(str, toolchain()), *sorted(path for path in code if path.endswith(".py"))]
    stats = zip(paths, map(os.stat, paths), strict=True)
    return digest([(path.rpartition("/")[2], stat.st_size, stat.st_mtime_ns) for path, stat in stats])


def _path(key: str) -> Path:
    name = digest(_installation(), key)
    return evidence_folder() / name[:2] / name[2:]


def load(key: str) -> Finding | None:
    if debug_options().keep_work:  # the tools must run, for there to be anything to keep
        return None
    try:
        return msgspec.json.decode(_path(key).read_bytes(), type=Finding)
    except (OSError, msgspec.DecodeError):
        return None


def save(key: str, finding: Finding) -> None:
    with contextlib.suppress(OSError):  # a full or read-only cache only costs time
        write_atomic(_path(key), msgspec.json.encode(finding))


def clear() -> int:
    """Remove the cached findings, and count them. The folder may be the user's, so nothing else in it is touched."""
    removed = 0
    for folder in evidence_folder().glob("[0-9a-f]" * 2):
        entries = [] if folder.is_symlink() else list(filter(_is_entry, folder.glob("[0-9a-f]" * 62)))
        for entry in entries:
            entry.unlink(missing_ok=True)
        if entries and not any(folder.iterdir()):
            folder.rmdir()
        removed += len(entries)
    return removed


def _is_entry(path: Path) -> bool:
    try:
        msgspec.json.decode(path.read_bytes(), type=Finding)
    except (OSError, msgspec.DecodeError):
        return False
    return not path.is_symlink()
