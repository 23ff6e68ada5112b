"""Commercial simulators, for which the artifact is a testbench or a design with assertions."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .... import hdl
from ....hdl.testbench_sealing import host_accesses
from ....testing.findings import Finding, unbuilt
from ....tools import program
from ...trial import Trial

_LICENCE = re.compile(r"CDS_\w+|\w+_LICENSE_FILE|LD_LIBRARY_PATH")


def installations(programs: Sequence[str]) -> tuple[list[Path], tuple[Path, ...], dict[str, str]]:
    """The programs' folders, what they must read, and the user's licence settings."""
    folders = list(dict.fromkeys(program(name).parent for name in programs))
    # Cadence keeps its programs in tools/bin, and the rest beside tools.
    homes = [each.parents[1] if each.parent.name.startswith("tools") else each for each in folders]
    return folders, tuple(homes), {name: value for name, value in os.environ.items() if _LICENCE.fullmatch(name)}


def screened(trial: Trial, listed: Sequence[str]) -> dict[str, bytes] | Finding:
    """The check's files and the artifact, preprocessed so that no bug's macro reaches it, and kept off the machine."""
    if not trial.design.sources:
        return unbuilt(f"There is nothing to check yet: write {', '.join(trial.pack.artifacts.edit)}.")
    if faults := hdl.syntax_errors(trial.design):
        return unbuilt(trial.describe(faults))
    expanded = hdl.expand(trial.design)
    if refusals := host_accesses(expanded):
        return unbuilt(trial.describe(refusals))
    return {path: trial.pack.files[path] for path in listed} | expanded.files
