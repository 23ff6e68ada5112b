"""Reads an `.sby` file into its tasks: the options, the Yosys script and the files of each."""

import enum
import json
import os
import posixpath
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ...tools import Access, InputError, Limits, project_root, read_text, run, scratch, suggest
from . import tags
from .outside_files import OutsideFiles
from .tags import JobError, Line

_SECTIONS = ("options", "engines", "script", "files", "file", "autotune", "cancelledby")
_STATUSES = ("pass", "fail", "unknown", "error", "timeout", "cancelled")
_NUMBERS = ("depth", "skip", "timeout", "append")
_SWITCHES = ("multiclock", "assume_early", "cover_assert", "skip_prep", "append_assume")
_WITHOUT_EFFECT = (
    "wait", "vcd", "vcd_sim", "fst", "cycle_width", "witrename", "aigfolds", "aigvmap", "aigsyms", "aigsmt", "tbtop",
    "make_model",
)  # fmt: skip
"""These choose how SymbiYosys works and what it writes, and never a verdict."""


class Mode(enum.StrEnum):
    BMC = "bmc"
    PROVE = "prove"
    COVER = "cover"
    LIVE = "live"
    PREP = "prep"


class Task(Struct, frozen=True, kw_only=True):
    name: str
    mode: Mode
    script: tuple[str, ...]
    files: dict[str, str]
    """From the name that the script uses to the path of a file or folder."""
    texts: dict[str, str]
    """The `[file]` sections, by name."""
    expect: tuple[str, ...] = ("pass",)
    depth: int = 20
    skip: int = 0
    timeout: int = 0
    append: int = 0
    append_assume: bool = True
    multiclock: bool = False
    assume_early: bool = True
    cover_assert: bool = False
    skip_prep: bool = False
    smtc: str = ""
    engines: tuple[str, ...] = ()

    @property
    def written(self) -> dict[str, bytes]:
        return {name: text.encode() for name, text in self.texts.items()}


def read_job(path: Path, wanted: Sequence[str] = ()) -> list[Task]:
    """The wanted tasks, or the default ones, with absolute paths. Raises InputError with the line."""
    try:
        expanded = _expanded(path, read_text(path), wanted)
        return [_task(name, lines, path.absolute().parent) for name, lines in expanded.items()]
    except JobError as error:
        line, message = error.args
        raise InputError(f"{path}:{line}: {message}" if line else f"{path}: {message}") from None


def files_of(task: Task) -> dict[str, Path]:
    """Each file that a task copies, by the name that its script uses. Folders are listed."""
    found: dict[str, Path] = {}
    for name, source in task.files.items():
        if Path(source).is_dir():
            below = sorted(file for file in Path(source).rglob("*") if file.is_file() and ".git" not in file.parts)
            found |= {posixpath.normpath(f"{name}/{file.relative_to(source)}"): file for file in below}
        else:
            found[name] = Path(source)
    return found


def _expanded(path: Path, text: str, wanted: Sequence[str]) -> dict[str, list[Line]]:
    if not re.search(rf"(?m)^{tags.PYCODE}\s*$", text):
        return tags.expand(text, wanted)
    folder = path.resolve().parent
    request = json.dumps({"text": text, "wanted": list(wanted), "folder": str(folder)}).encode()
    with scratch({"tags.py": Path(tags.__file__).read_bytes()}) as work:
        outcome = run(
            [Path(sys.executable).resolve(), "-I", "-S", "tags.py"],
            work,
            access=Access(read=(project_root(folder) or folder,)),
            limits=Limits(seconds=30),
            stdin=request,
        )
    if not outcome.ok:
        raise JobError(0, f"its Python blocks did not finish. {outcome.err[-300:]}".strip())
    reply = json.loads(outcome.out.splitlines()[-1])
    if "error" in reply:
        raise JobError(*reply["error"])
    return {name: [(number, line) for number, line in lines] for name, lines in reply["tasks"].items()}


def _sections(lines: Sequence[Line]) -> dict[tuple[str, str], list[Line]]:
    """By their name and argument."""
    sections: dict[tuple[str, str], list[Line]] = {}
    current = None
    for number, line in lines:
        is_verbatim = current is not None and current[0] in ("script", "file")
        line = line if is_verbatim else re.sub(r"(^|\s)#.*", "", line).strip()
        if header := re.fullmatch(r"\s*\[\s*(\S*)\s*(.*?)\s*\]\s*", line):
            current = (header[1], header[2])
            if header[1] not in _SECTIONS:
                raise JobError(number, f'unknown section "{header[1]}".{suggest(header[1], _SECTIONS)}')
            if header[1] != "engines" and len(header[2].split()) != (header[1] == "file"):
                raise JobError(number, "only [file NAME] takes a name, and it takes one.")
            if sections.setdefault(current, []) and header[1] != "files":
                raise JobError(number, f"{line.strip()} is given twice.")
        elif current and (line or is_verbatim):
            sections[current].append((number, line))
        elif line:
            raise JobError(number, f'"{line[:60]}" is in no section. A job starts with [tasks] or [options].')
    return sections


def _option(number: int, line: str) -> dict[str, object]:
    name, value = [*line.split(maxsplit=1), ""][:2]
    known = ("mode", "expect", "smtc", *_NUMBERS, *_SWITCHES, *_WITHOUT_EFFECT)
    if name not in known:
        raise JobError(number, f'unknown option "{name}".{suggest(name, known)}')
    if name in _NUMBERS:
        if not re.fullmatch(r"[0-9]{1,9}", value) or (name == "depth" and not int(value)):
            raise JobError(number, f'`{name}` must be a positive whole number, not "{value}".')
        return {name: int(value)}
    values = [word.strip() for word in value.lower().split(",")] if name == "expect" else [value]
    choices = ("on", "off") if name in _SWITCHES else {"mode": tuple(Mode), "expect": _STATUSES}.get(name)
    if not value or (choices and not set(values) <= set(choices)):
        raise JobError(number, f'`{name}` takes {", ".join(choices or ["a value"])}, not "{value}".')
    if name in _WITHOUT_EFFECT:
        return {}
    if name == "mode":
        return {name: Mode(value)}
    return {name: value == "on" if name in _SWITCHES else tuple(values) if name == "expect" else value}


def _inside(number: int, name: str) -> str:
    if name.startswith("/") or ".." in name.split("/"):
        raise JobError(number, f'"{name}" must be a relative name with no "..".')
    return posixpath.normpath(name)


def _files(lines: Sequence[Line], folder: Path) -> dict[str, str]:
    """SymbiYosys reads them from the folder that it is run in, which a job does not record.

    So they are read from the first folder that has them all: the job's, the current one, or the repository's root.
    """
    named = {}
    for number, line in lines:
        *name, source = line.split()
        if name[1:]:
            raise JobError(number, "a line of [files] is a path, or a name and a path, with no other spaces.")
        path = Path(os.path.expandvars(source)).expanduser()
        named[_inside(number, name[0] if name else path.name)] = (number, path)

    def missing(base: Path) -> list[tuple[int, Path]]:
        return [(number, path) for number, path in named.values() if not (base / path).exists()]

    base = min((folder, Path.cwd(), project_root(folder) or folder), key=lambda base: len(missing(base)))
    for number, path in missing(base):
        raise JobError(number, f'there is no file "{path}" in {base}.')
    return {name: str((base / path).resolve()) for name, (_, path) in named.items()}


def _task(name: str, lines: Sequence[Line], folder: Path) -> Task:
    sections = _sections(lines)
    options = {key: value for line in sections.get(("options", ""), ()) for key, value in _option(*line).items()}
    subject = f'task "{name}"' if name else "the job"
    if "mode" not in options:
        raise JobError(0, f"{subject} has no `mode` in [options]. Give one of {', '.join(Mode)}.")
    outside = OutsideFiles([(number, line.rstrip()) for number, line in sections.get(("script", ""), ())], folder)
    if not any(outside.script):
        raise JobError(0, f"{subject} has no [script].")
    engines = [line for mode in ("", str(options["mode"])) for _, line in sections.get(("engines", mode), ())]
    return Task(
        name=name,
        script=outside.script,
        files=outside.files | _files(sections.get(("files", ""), ()), folder),
        texts=outside.lists
        | {
            _inside(0, argument): "".join(f"{line}\n" for _, line in body)
            for (section, argument), body in sections.items()
            if section == "file"
        },
        engines=tuple(engines),
        **options,  # type: ignore[arg-type]
    )
