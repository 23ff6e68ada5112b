"""Reads recorded answers, detects duplicates, and puts an answer into a task's files."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ..agents.model.replies import code_blocks, is_source, joined, module_texts
from ..hdl import Source, is_verilog
from ..hdl.scanning import units
from ..tools import Files, InputError, read_bytes
from .patches import is_patch, patched
from .reading import lines, row
from .task import Task, without_modules
from .testbench_task import PROVIDED

Answer = str | dict[str, str]
"""The text of a task's one file, or the texts of several by path. A text may be a unified diff."""

_FILLER = re.compile(r'("(?:\\.|[^"\\\n])*"|\\\S+)|(?:[ \t\n\r]|//[^\r\n]*|/\*.*?\*/)+', re.DOTALL)


class Recorded(Struct, frozen=True):
    task_id: str | int
    answer: Answer | None


def read_answers(path: Path) -> Iterator[Recorded]:
    """The rows of a JSON Lines file, or the files named TASK.v or TASK.sv below a folder."""
    if path.is_dir():
        for file in sorted(path.rglob("[!.]*")):
            if file.suffix in (".v", ".sv"):
                yield Recorded(file.stem, Source(file.name, read_bytes(file)).text)
    else:
        for where, line in lines(path):
            yield row(where, line, Recorded, 'like {"task_id": "...", "answer": "module ..."}')


def source(answer: str, start: str) -> str:
    """The modules of an answer, read as a run reads a reply. `start` is the file that it is to replace."""
    return joined([block.text for block in code_blocks(answer) if is_source(block)], module_texts([start])) or answer


def normalised(text: str) -> str:
    """Equal for two sources that differ only in comments and spacing. Line ends matter to directives."""
    if re.search(r"`(?!timescale|default_nettype)", text):
        return text
    keeps_lines = "`" in text
    return _FILLER.sub(lambda match: match[1] or ("\n" if keeps_lines and "\n" in match[0] else " "), text).strip(" \n")


def answered(task: Task, answer: Answer | None) -> dict[str, bytes]:
    """An answer as the content of the task's targets. Raises InputError if it is not clear which those are."""
    if not answer:
        raise InputError("The answer is empty.")
    if isinstance(answer, str):
        if len(task.targets) != 1:
            raise InputError(f"The task has several files, so its answer must be an object: {', '.join(task.targets)}.")
        answer = {task.targets[0]: answer}
    texts = {path.removeprefix("/code/").removeprefix("./"): text for path, text in answer.items()}
    kept = {
        path: text for path, text in texts.items() if path in (*task.targets, *task.optional)
    }  # no check reads others
    if not kept:
        raise InputError(f"The answer has none of the task's files: {', '.join(task.targets)}.")
    return {path: _content(task, path, text).encode() for path, text in kept.items()}


def _content(task: Task, path: str, text: str) -> str:
    start = task.files.get(path, b"").decode(errors="replace")
    if is_patch(text):
        return patched(start, text)
    return source(text, start) if is_verilog(path) else text


def candidate(start: Files, answer: Files) -> dict[str, bytes]:
    """The starting files with an answer's in their place. It may bring its own copy of a module that is provided."""
    files = {**start, **answer}
    if PROVIDED in start:
        own = [name for data in answer.values() for name in units(data)]
        files[PROVIDED] = without_modules(start[PROVIDED].decode(), own).encode()
    return files
