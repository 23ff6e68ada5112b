"""The version of each EDA tool in use, which is recorded with every attempt."""

import functools
import re

from .. import __version__
from .install import toolchain
from .launch import run
from .work_folders import scratch


@functools.cache
def versions() -> dict[str, str]:
    """Gatewright's own, and each EDA program's."""
    found = {"gatewright": __version__}
    for path in (path for path in toolchain() if path.name != "vvp"):
        name = path.name.removesuffix("_bin")
        if record := next((path.parents[1] / "conda-meta").glob(f"{name}-[0-9]*.json"), None):
            found[name] = record.name.split("-")[1].replace("_", ".")
        else:
            with scratch(keep=False) as folder:
                said = re.search(r"\d+\.\d+", run([path, "-V" if name == "iverilog" else "--version"], folder).out)
            found[name] = said[0] if said else "unknown"
    return found
