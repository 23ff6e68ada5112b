# mypy: ignore-errors
# ruff: noqa: PTH110, PTH123 (pathlib is slow to import)
"""Shortens Python's start, which is most of a short cocotb test's time."""

import os
import sys
from importlib import _bootstrap_external as loading


def answer_if_config():
    """If this process is cocotb-config, and its answer was kept when cocotb was installed, print that and end.

    cocotb's makefiles call it a dozen times.
    """
    words = getattr(sys, "orig_argv", [])[1:]
    for start in (["-m", "cocotb_tools.config"], [f"{sys.prefix}/bin/cocotb-config"]):
        kept = f"{sys.prefix}/config-answers/{' '.join(words[len(start) :])}.txt"
        if words[: len(start)] == start and os.path.exists(kept):
            with open(kept, "rb") as file:
                os.write(1, file.read())
            os._exit(0)


def use_installed_bytecode():
    """PYTHONPYCACHEPREFIX is for the modules that pytest rewrites. Alone, it has all others compiled again too."""
    in_cache = loading.cache_from_source

    def cache_from_source(path, *rest, **named):
        folder, name = os.path.split(path)
        installed = f"{folder}/__pycache__/{name[:-3]}.{sys.implementation.cache_tag}.pyc"
        is_installed = folder.startswith((sys.prefix, sys.base_prefix)) and os.path.exists(installed)
        return installed if is_installed and not sys.flags.optimize else in_cache(path, *rest, **named)

    loading.cache_from_source = cache_from_source
