"""The list of supported suites, and how their tasks are found, selected and loaded."""

import importlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from msgspec import Struct

from ..tools import InputError, suggest
from .reading import Entry
from .task import HARNESS, Task

SUITES = {
    "verilog-eval": ("verilog_eval", "a folder of NAME_prompt.txt, NAME_ref.sv and NAME_test.sv"),
    "rtllm": ("rtllm", "folders with design_description.txt and testbench.v"),
    "chipbench": ("verilog_eval", "folders of NAME_prompt.txt, NAME_ref.sv and NAME_test.sv"),
    "cvdp": ("cvdp", "a .jsonl file of CVDP tasks"),
    "hdlbits": ("hdlbits", "HDLBits_data.jsonl"),
    "autoeval": ("autoeval", "HDLBits_data.jsonl, with HDLBits_data_mutants.jsonl beside it"),
}
"""Each suite's module, which has a function of the suite's name, and what it is published as."""


def load(suite: str, path: Path, only: Sequence[str] = ()) -> list[Task]:
    """A suite's tasks, or those whose name matches a glob. One that cannot be read has a `fault`."""
    entries = listing(suite, path)
    return [made(name, entries[name]) for name in chosen(entries, only)]


class Written(Struct, frozen=True):
    harnesses: dict[str, str]
    """The path of each task's harness."""
    faults: dict[str, str]
    """Why each of the other tasks could not be written."""


def write_tasks(suite: str, path: Path, out: Path, only: Sequence[str] = ()) -> Written:
    """A folder that is already there is left as it is, since the user may have worked in it."""
    written = Written({}, {})
    for task in load(suite, path, only):
        folder = out / folder_of(task.id)
        try:
            written.harnesses[task.id] = str(folder / HARNESS if (folder / HARNESS).exists() else task.write(folder))
        except InputError as error:
            written.faults[task.id] = str(error)
    return written


def listing(suite: str, path: Path) -> dict[str, Callable[[], Task]]:
    if suite not in SUITES:
        raise InputError(f'unknown suite "{suite}".{suggest(suite, SUITES)}')
    module, shape = SUITES[suite]
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. For {suite}, give {shape}.")
    adapter: Callable[[Path], Iterable[Entry]] = getattr(
        importlib.import_module(f".{module}", __package__), suite.replace("-", "_")
    )
    found: dict[str, Callable[[], Task]] = {}
    for name, make in adapter(path):
        found[name] = partial(Task, id=name, fault=f"{path}: two tasks have this name.") if name in found else make
    if not found:
        raise InputError(f"{path}: no {suite} task is here. Give {shape}.")
    return found


def matches(name: str, glob: str) -> bool:
    """A glob may match a whole name, or the part after its folder."""
    return fnmatchcase(name, glob) or fnmatchcase(name.rpartition("/")[2], glob)


def chosen(names: Iterable[str], only: Sequence[str]) -> list[str]:
    names = list(names)
    matched: set[str] = set()
    for glob in only:
        found = {name for name in names if matches(name, glob)}
        if not found:
            raise InputError(f'no task matches "{glob}".{suggest(glob, names)}')
        matched |= found
    return [name for name in names if name in matched or not only]


def finder(names: Iterable[str]) -> Callable[[str], list[str]]:
    """The tasks that an answer may mean. Its name can have more folders in front than the task's, or fewer."""
    by_stem = defaultdict(list)
    for name in names:
        by_stem[name.rpartition("/")[2]].append(name)

    def find(given: str) -> list[str]:
        given = given.strip()
        namesakes = by_stem.get(given.rpartition("/")[2], [])
        return [name for name in namesakes if f"/{given}".endswith(f"/{name}") or name.endswith(f"/{given}")]

    return find


def folder_of(name: str) -> str:
    """A relative path for a task, whatever a data file calls it."""
    escaped = re.sub(r"[^\w/.+-]|(?<![^/])[./]|/$", lambda match: f"%{ord(match[0]):02x}", name)
    return escaped or "%"


def run_folder(task: Task, sample: int) -> str:
    """The folder of a sample's run, relative to the campaign's folder."""
    return f"runs/{folder_of(task.id)}/{sample}"


def made(name: str, make: Callable[[], Task]) -> Task:
    try:
        return make()
    except InputError as error:
        return Task(id=name, fault=str(error))
    except Exception as error:
        return Task(id=name, fault=f"Gatewright could not read this task: {error!r}")
