"""Gatewright: from a Markdown harness to verified RTL, with the evidence in git."""

import importlib
import re
from pathlib import Path

__version__ = "0.1.0"

# Each name is imported on first use, so that a command pays only for what it needs.
_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: home for home, name in re.findall(r"(?m)^from (\S+) import (\w+)", _STUB)}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
