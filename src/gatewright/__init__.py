"""Gatewright: from a Markdown harness to verified RTL, with the evidence in git."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "agents": ("Agent", "Proposal", "Turn"),
    "api.campaigns": ("bench", "write_suite"),
    "api.equivalence": ("equiv",),
    "api.grading": ("grade",),
    "api.harnesses": ("check", "compile_harness", "init"),
    "api.reports": ("write_report",),
    "api.runs": ("apply", "resume", "run"),
    "api.testbenches": ("write_testbench",),
    "api.tools": ("install_tools",),
    "api.traces": ("clean", "export", "list_runs", "log", "replay", "show"),
    "gate": ("Evidence", "Finding", "Verdict"),
    "suites": ("Summary",),
    "tools": ("GatewrightError", "InputError", "ToolError"),
    "trace": ("Attempt", "Result", "Status"),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f".{home}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
