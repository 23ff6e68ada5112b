"""Patches the known faults of the published suites, by the rules in errata.toml."""

import functools
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, structs

Part = Literal["prompt", "testbench", "reference"]


class Published(Struct, frozen=True):
    """The parts of a task that an erratum can mend or mark."""

    prompt: str
    testbench: str
    reference: str
    options: dict[str, str] = {}
    """For its `simulate` check."""
    errata: tuple[str, ...] = ()
    weak: bool = False


class _Erratum(Struct, frozen=True, forbid_unknown_fields=True):
    tasks: tuple[str, ...]
    reason: str
    mend: tuple[tuple[Part, str, str], ...] = ()
    options: dict[str, str] = {}
    weak: bool = False


@functools.cache
def _table() -> dict[str, list[_Erratum]]:
    return msgspec.toml.decode(Path(__file__).with_name("errata.toml").read_bytes(), type=dict[str, list[_Erratum]])


def with_errata(suite: str, name: str, task: Published) -> Published:
    """The task with its errata applied. One whose rules find nothing to mend, as in a later release, is not listed."""
    for erratum in _table().get(suite, ()):
        if not any(fnmatchcase(name, pattern) for pattern in erratum.tasks):
            continue
        before = task
        for part, pattern, replacement in erratum.mend:
            task = structs.replace(task, **{part: re.sub(pattern, replacement, getattr(task, part))})
        if task != before or not erratum.mend:
            task = structs.replace(
                task,
                options=task.options | erratum.options,
                errata=(*task.errata, erratum.reason),
                weak=task.weak or erratum.weak,
            )
    return task
