"""A model's tools: read, search, edit, signals, why, check and conflict. None reaches a private file."""

import difflib
import re
from pathlib import Path

import msgspec
from msgspec import Struct

from ...gate import Verdict
from ...gate.inspection import Inspection
from ...hdl import is_verilog
from ...models import Call, Tool
from ...project import glob_pattern
from ...tools import InputError, suggest
from ...trace.worktree import normal
from ..base import Turn
from ..briefing import text_of
from ..folding import unfolded
from .file_changes import encoded

TOOLS = msgspec.json.decode(Path(__file__).with_name("tools.json").read_bytes(), type=tuple[Tool, ...])

_MOST_CHARACTERS = 12_000
_MOST_MATCHES = 40
_MOST_LINE = 200
_NESTED_REPEAT = re.compile(r"\([^()]*[*+][^()]*\)[*+{]")


class Read(Struct):
    path: str = ""
    first: int | None = None
    last: int | None = None


class Search(Struct):
    pattern: str
    path: str | None = None


class Edit(Struct, forbid_unknown_fields=True):  # a misnamed `old` would replace the whole file
    path: str
    new: str
    old: str | None = None
    more: bool | None = None


class Signals(Struct):
    names: list[str] | str
    first: int = 0
    last: int | None = None


class Why(Struct):
    signal: str
    cycle: int


class Check(Struct):
    pass


class Conflict(Struct):
    reason: str


_ARGUMENTS = {
    arguments.__name__.lower(): arguments for arguments in (Read, Search, Edit, Signals, Why, Check, Conflict)
}


class Toolbox:
    def __init__(self, turn: Turn) -> None:
        self._turn, self._worktree = turn, turn.worktree
        self._inspected: tuple[dict[str, bytes], Inspection] | None = None
        self.reported = ""
        """Why the specification and the checks disagree, once the model says so."""
        self.is_complete = False
        """Whether the last calls made a whole attempt, so that no request need be spent on saying so."""

    def run(self, calls: tuple[Call, ...]) -> list[str | None]:
        """Each call's output, which is None if it succeeded and has nothing to show."""
        results, goes_on = [], False
        for call in calls:
            try:
                arguments = _parsed(call)
                results.append(getattr(self, call.tool)(arguments))
                goes_on = isinstance(arguments, Edit) and bool(arguments.more)
            except InputError as error:
                results.append(f"Error: {error}")
        self.is_complete = set(results) == {None} and not goes_on
        return results

    def read(self, call: Read) -> str:
        """Some lines of a file, or the list of a folder."""
        path = normal(call.path) if call.path.strip("./") else ""
        data = self._worktree.read(path) if path else None
        if data is None:
            return self._listing(path)
        if b"\0" in data:
            raise InputError(f"{path} is not text.")
        lines, first = text_of(data).splitlines(keepends=True), max(1, call.first or 1)
        text = "".join(lines[first - 1 : call.last or None])
        # Another request costs the whole conversation again, so a range that was asked for is seldom cut.
        most = _MOST_CHARACTERS * (2 if call.last else 1)
        if len(text) > most:
            text = text[: text.rfind("\n", 0, most) + 1 or most]
        return f"[lines {first}-{first + len(text.splitlines()) - 1} of {len(lines)}]\n{text}"

    def _listing(self, folder: str) -> str:
        paths, prefix = self._worktree.paths(), f"{folder}/" if folder else ""
        inside = (path.removeprefix(prefix).partition("/") for path in paths if path.startswith(prefix))
        names = sorted({name + slash for name, slash, _ in inside})
        if not names:
            raise InputError(f"There is no file {folder}.{suggest(folder, paths[:5000])}")
        return _bounded(names, 5 * _MOST_MATCHES)

    def search(self, call: Search) -> str:
        """In the task's files and all Verilog, or in any file below a path."""
        if _NESTED_REPEAT.search(call.pattern):
            raise InputError("A repeat inside a repeat may never end. Use a simpler pattern.")
        try:
            pattern = re.compile(call.pattern)
        except (re.error, OverflowError, RecursionError):
            pattern = re.compile(re.escape(call.pattern))
        paths = self._worktree.paths()
        if call.path and call.path.strip("./"):
            where = glob_pattern(normal(call.path))
            paths = [path for path in paths if where.fullmatch(path) or path.startswith(f"{normal(call.path)}/")]
        else:
            pack = self._turn.pack
            paths = [path for path in paths if is_verilog(path) or path in pack.files or pack.may_edit(path)]
        found = [
            f"{path}:{number}: {line.strip()[:_MOST_LINE]}"
            for path, data in self._worktree.read_all(paths).items()
            if b"\0" not in data
            for number, line in enumerate(text_of(data).split("\n"), 1)
            if pattern.search(line, 0, 5 * _MOST_LINE)
        ]
        return _bounded(found, _MOST_MATCHES) or "No match."

    def edit(self, call: Edit) -> None:
        path, pack = normal(call.path), self._turn.pack
        if not pack.may_edit(path):
            raise InputError(f"{path} is not editable.{suggest(path, pack.artifacts.edit)}")
        data = self._worktree.read(path)
        text = (data or b"").decode(errors="surrogateescape").replace("\r\n", "\n")
        self.write(path, _patched(text, self._unfolded(call.old), call.new) if call.old else call.new)

    def write(self, path: str, text: str) -> None:
        clash = (
            other for other in self._worktree.candidate if other.startswith(f"{path}/") or path.startswith(f"{other}/")
        )
        if any(clash) or len(path.encode()) > _MOST_LINE:
            raise InputError(f"{path[:_MOST_LINE]} cannot be a file's path.")
        self._worktree.write(path, encoded(self._unfolded(text), self._worktree.read(path)))

    def _unfolded(self, text: str) -> str:
        files = [*self._worktree.candidate.values(), *(self._turn.pack.files[path] for path in self._read_only)]
        return unfolded(text, (data.decode(errors="surrogateescape").replace("\r\n", "\n") for data in files))

    @property
    def _read_only(self) -> list[str]:
        pack = self._turn.pack
        return [path for path in pack.files if is_verilog(path) and not pack.may_edit(path)]

    def signals(self, call: Signals) -> str:
        names = re.split(r"[\s,]+", call.names.strip()) if isinstance(call.names, str) else call.names
        return self._inspection().table(names, call.first, call.last)

    def why(self, call: Why) -> str:
        return str(self._inspection().why(call.signal, call.cycle))

    def _inspection(self) -> Inspection:
        """Kept until the next edit, since a recording runs the test again."""
        candidate = self._worktree.candidate
        if self._inspected is None or self._inspected[0] != candidate:
            self._inspected = candidate, Inspection(self._turn.pack, self._turn.gate, candidate)
        return self._inspected[1]

    def check(self, call: Check) -> str | None:
        evidence = self._turn.gate.evaluate(self._worktree.candidate)
        is_ready = evidence.verdict == Verdict.PASS and not self._turn.pack.acceptance.objectives
        return None if is_ready and self._worktree.changes() else f"{evidence.verdict}\n{evidence.feedback}".strip()

    def conflict(self, call: Conflict) -> None:
        if not call.reason.strip():
            raise InputError("Say what the specification asks, and what the check expects instead.")
        self.reported = call.reason


def _parsed(call: Call) -> Struct:
    if call.tool not in _ARGUMENTS:
        raise InputError(f"There is no tool `{call.tool}`.{suggest(call.tool, _ARGUMENTS)}")
    try:
        return msgspec.json.decode(call.arguments.strip() or "{}", type=_ARGUMENTS[call.tool], strict=False)
    except msgspec.DecodeError as error:
        raise InputError(f"Bad arguments: {error}.") from error


def _bounded(lines: list[str], most: int) -> str:
    return "\n".join(lines[:most] + ([f"[{len(lines) - most} more cut]"] if len(lines) > most else []))


def _patched(text: str, old: str, new: str) -> str:
    """`old` must occur once: as it is, or else apart from its white space."""
    old = old.replace("\r\n", "\n")
    spans = [match.span() for match in re.finditer(re.escape(old), text)]
    if not spans and old.strip():
        loose = r"\s+".join(map(re.escape, old.split())).replace("\ufffd", "[\udc80-\udcff\ufffd]+")
        spans, new = [match.span() for match in re.finditer(loose, text)], new.strip()
    if len(spans) > 1:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start, _ in spans[:8])
        raise InputError(f"`old` occurs {len(spans)} times, at lines {lines}. Give more of its surroundings.")
    if not spans:
        lines_now = [line.strip() for line in text_of(text.encode(errors="surrogateescape")).split("\n")]
        missing = next((line.strip() for line in old.split("\n") if line.strip() not in lines_now), "")
        near = difflib.get_close_matches(missing, lines_now, n=1) if missing else []
        hint = f" Line {lines_now.index(near[0]) + 1} is: {near[0]}" if near else ""
        raise InputError(f"`old` is not in the file.{hint}")
    return text[: spans[0][0]] + new + text[spans[0][1] :]
