"""Gatewright: from a Markdown harness to verified RTL, with the evidence in git."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "api.harnesses": ("check", "compile_harness"),
    "api.runs": ("apply", "resume", "run"),
    "agents": ("Agent", "Proposal", "Turn"),
    "gate": ("Evidence", "Finding", "Verdict"),
    "tools": ("GatewrightError", "InputError", "ToolError"),
    "trace": ("Attempt", "Result", "Status"),
}

if not TYPE_CHECKING:
    __all__ = [name for names in _HOMES.values() for name in names]

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f".{home}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
