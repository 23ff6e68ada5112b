"""The folders in which a test's sandbox keeps compiled objects from one run to the next."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from .. import hdl
from ..tools import digest
from .cache import evidence_folder
from .flow import Checkout

_MOST_CACHES = 24
_WRITES = re.compile(rb'\$(system|c\d*)\b|\$(fopen|writemem[bh]|dumpfile)\s*\((?!\s*"[^"]*"\s*[,)]|[^;]*"rb?"\s*\))')
"""Runs a program, or writes to a file whose name is computed."""
_LEAVES_VERILOG = re.compile(
    rb'\$(system|c\d*|fopen|writemem[bh]|dump\w+)\b|"DPI|`systemc_|\$\w*`|``|`"|`verilator_config'
)
_CCACHE = {
    "CCACHE_MAXSIZE": "1G",
    "CCACHE_DEPEND": "1",  # Verilator's makefiles list each object's headers, so nothing is preprocessed twice
    "CCACHE_SLOPPINESS": "pch_defines,time_macros",
    "CCACHE_NOINODECACHE": "1",  # it goes by a file's time, and the project's files have a fixed one
}


def builds_folder() -> Path:
    return evidence_folder() / "gatewright-builds"


def build_cache(checkout: Checkout, design_files: Mapping[str, bytes], *options: object) -> Path:
    """A folder that a test may write and find again. `options` is whatever else decides which code runs.

    All that can write to the folder is in its name. A sealed design cannot, unless it has a grant to, and that matters
    only once an agent has changed it.
    """
    others = {path: data for path, data in checkout.files.items() if path not in checkout.start.files}
    code = {path: data for path, data in others.items() if _may_write(path, data)}
    if design_files != checkout.start.files and any(map(_WRITES.search, design_files.values())):
        code |= design_files
    folder = builds_folder() / digest(checkout.folder, *options, code)[:24]
    folder.mkdir(parents=True, exist_ok=True)
    os.utime(folder)
    with contextlib.suppress(OSError):  # another process may be pruning too
        for old in sorted(builds_folder().iterdir(), key=lambda cache: -cache.stat().st_mtime)[_MOST_CACHES:]:
            if old.stat().st_mtime < folder.stat().st_mtime - 86400:
                shutil.rmtree(old)
    return folder


def ccache_settings(cache: Path) -> dict[str, str]:
    """The variables that make ccache keep its objects in this folder."""
    return _CCACHE | {"CCACHE_DIR": str(cache / "objects")}


def _may_write(path: str, data: bytes) -> bool:
    """Prose cannot, nor Verilog that opens no file and calls no other language, even by a name that a macro joins."""
    return bool(_LEAVES_VERILOG.search(data)) if hdl.is_verilog(path) else not path.endswith(".md")
