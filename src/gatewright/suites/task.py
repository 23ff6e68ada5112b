"""A benchmark task, held as an ordinary harness with its files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml
from msgspec import Struct, structs

from ..bootstrap import compile_pack
from ..pack import Pack, read_harness
from ..tools import OWN_REPOSITORY, InputError, check_outputs, scratch, stage
from ..tools.outputs import holds

HARNESS = "harness.md"


class Task(Struct, frozen=True, kw_only=True):
    id: str
    group: str = ""
    """The category under which the suite reports it."""
    files: dict[str, bytes] = {}
    """harness.md and all that it names, by path from the task's folder."""
    targets: tuple[str, ...] = ()
    """The files that an answer fills."""
    optional: tuple[str, ...] = ()
    """Other files that an answer may change."""
    reference: dict[str, bytes] = {}
    """The published solution, as the content of the targets. Empty where it is withheld."""
    errata: tuple[str, ...] = ()
    """How the task differs from the published one, and why."""
    weak: bool = False
    """A design that does nothing passes the suite's own testbench."""
    unofficial: bool = False
    """It is scored on open tools, in place of the suite's commercial simulator."""
    simulated: bool = False
    """Answers are only simulated, so their comments and spacing do not matter."""
    fault: str = ""
    """Why the task could not be loaded, or cannot be scored here."""

    def write(self, folder: Path) -> Path:
        """Write the task as a folder that `gatewright run` takes, and give the path of its harness."""
        if self.fault:
            raise InputError(self.fault)
        check_outputs(folder, [name for name, data in self.files.items() if not holds(folder / name, data)])
        stage(folder, self.files)
        return folder / HARNESS

    def pack(self) -> Pack:
        """The compiled harness, whose paths are those of `files`.

        It has no automatic checks: some published references fail them, and only the reference is to judge.
        """
        with scratch() as folder:
            (folder / OWN_REPOSITORY).mkdir(parents=True)  # marks the root, wherever temporary files are kept
            pack = compile_pack(read_harness(self.write(folder)))
        return structs.replace(pack, evaluator=structs.replace(pack.evaluator, automatic=()))


def harness(settings: Mapping[str, object], goal: str, notes: Sequence[str] = ()) -> bytes:
    """The text of a harness. Keys that are None are left out."""
    given = {key: value for key, value in {**settings, "notes": list(notes) or None}.items() if value is not None}
    front = yaml.dump(given, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False, width=1 << 20)
    return f"---\n{front}---\n{goal.strip()}\n".encode()


def renamed(source: str, old: str, new: str) -> str:
    return re.sub(rf"\b{re.escape(old)}\b", lambda _: new, source)


def without_modules(source: str, names: Sequence[str]) -> str:
    for name in names:
        source = re.sub(rf"(?ms)^[ \t]*module\s+{re.escape(name)}\b.*?\bendmodule\b", "", source)
    return source
