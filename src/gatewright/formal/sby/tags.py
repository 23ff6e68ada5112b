"""Expands the tasks, tags and `--pycode` blocks of an `.sby` file into plain lines for each task.

A job with Python blocks is expanded by running this file in the sandbox, so it imports only the standard library.
"""

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence

PYCODE = "--pycode-begin--"
Line = tuple[int, str]
"""The number of the line that it came from, and its text."""
_Python = Callable[[str, str | None, set[str]], list[str]]


class JobError(Exception):
    """Its arguments are a line number and a message."""


def _is_plain(name: str) -> bool:
    return not re.search(r"[(?*.\[\]|)]", name)


class _Expansion:
    """The file as one task sees it. With no task, it only collects the names."""

    def __init__(self, text: str, task: str | None, python: _Python | None) -> None:
        self.lines: list[Line] = []
        self.tasks: list[str] = []
        self.defaults: list[str] = []
        self.active: set[str] = set()
        self._task, self._python = task, python
        self._tags: set[str] = set()
        self._in_tasks = self._in_block = self._is_skipping = False
        self._read(enumerate(text.split("\n"), 1))

    def _read(self, lines: Iterable[Line]) -> None:
        rest = iter(lines)
        for number, line in rest:
            if line.rstrip() != PYCODE or not self._python:
                self._take(number, line)
                continue
            code = []
            for _, line in rest:
                if line.rstrip() == "--pycode-end--":
                    break
                code.append(line)
            else:
                raise JobError(number, "this Python block has no `--pycode-end--`.")
            try:
                written = self._python("\n".join(code), self._task, set(self.active))
            except (Exception, SystemExit) as error:
                raise JobError(number, f"this Python block failed in the sandbox: {error!r}") from error
            self._read((number, line) for text in written for line in str(text).rstrip("\r\n").split("\n"))

    def _take(self, number: int, line: str) -> None:
        self._in_tasks = self._in_tasks and not line.startswith("[")
        if self._in_block and line.strip() == "--":
            self._in_block = self._is_skipping = False
        elif self._in_tasks:
            self._declare(number, line)
        elif (kept := self._untagged(number, line)) is None or self._is_skipping:
            pass
        elif kept.rstrip() == "[tasks]":
            self._in_tasks = True
        else:
            self.lines.append((number, kept))

    def _untagged(self, number: int, line: str) -> str | None:
        """The line without its tag. None if it is not for this task, or only opens a block."""
        tagged = re.fullmatch(r"(~?)([^\s:]+):\s*(.*)", line)
        if not tagged or tagged[2] not in self._tags:
            if self._tags and re.match(r"[^\s#]\S*:(\s|$)", line):
                raise JobError(number, f'"{line.split()[0][:-1]}" is no task or tag of [tasks].')
            return line
        applies = (tagged[2] in self.active) != bool(tagged[1])
        if not tagged[3]:
            self._in_block, self._is_skipping = True, not applies
        return tagged[3] if applies and tagged[3] else None

    def _declare(self, number: int, line: str) -> None:
        line = re.sub(r"(^|\s)#.*", "", line)
        if line.count(":") > 1:
            raise JobError(number, "a line of [tasks] may have only one colon.")
        left, colon, right = line.partition(":")
        names, tags = (left.split(), right.split()) if colon else (line.split()[:1], line.split()[1:])
        plain = list(filter(_is_plain, names))
        self.tasks += plain
        self.defaults += plain if "default" in tags else []
        tags = [tag for tag in tags if tag != "default"]
        self._tags.update(plain, filter(_is_plain, tags))
        try:
            for name in names:
                if self._task is not None and re.fullmatch(name, self._task):
                    self.active.update([name], filter(_is_plain, tags))
                    patterns = [tag for tag in tags if not _is_plain(tag)]
                    self.active.update(tag for tag in self._tags if any(re.fullmatch(own, tag) for own in patterns))
        except re.error as error:
            raise JobError(number, f"this is not a regular expression: {error}.") from error


def expand(text: str, wanted: Sequence[str], python: _Python | None = None) -> dict[str, list[Line]]:
    """The lines of each wanted task, or of the default ones. A job with no tasks has one, whose name is empty."""
    whole = _Expansion(text, None, python)
    found = {}
    for task in wanted or whole.defaults or whole.tasks:
        own = _Expansion(text, task, python)
        if not own.active:
            names = ", ".join(dict.fromkeys(whole.tasks))
            raise JobError(0, f'there is no task "{task}". ' + (f"It has: {names}." if names else "It has no tasks."))
        found[task] = own.lines
    return found or {"": whole.lines}


def _run_block(code: str, task: str | None, tags: set[str]) -> list[str]:
    written: list[str] = []
    with contextlib.redirect_stdout(sys.stderr):
        exec(code, {"task": task, "tags": tags, "output": written.append, "os": os, "re": re, "sys": sys})
    return written


if __name__ == "__main__":
    job = json.load(sys.stdin)
    try:
        os.chdir(job["folder"])
        json.dump({"tasks": expand(job["text"], job["wanted"], _run_block)}, sys.stdout)
    except JobError as fault:
        json.dump({"error": fault.args}, sys.stdout)
