"""Runs an outside program in a sandbox, on a copy of the worktree, and takes its edits as one attempt."""

import os
import re
import stat
from pathlib import Path

import msgspec
from msgspec import Struct

from ...models import Entry, Message, OverBudget, render
from ...tools import Access, Files, Limits, Stop, ToolError, read_bytes, redact, run, scratch, secrets_in, stage
from ..base import MAX_EDIT_BYTES, Proposal, Turn
from ..briefing import briefing
from ..turns import last_number, may_stop, summary, with_own_work
from .permissions import launch, logged_in, split_command
from .reports import report

_SECONDS = 3600
_TEMPORARY_FILE = re.compile(
    r"(^|/)(\.[^/]*|__pycache__|obj_dir|sim_build|node_modules|nohup\.out|results\.xml)(/|$)"
    r"|(\.(log|out|vvp|vcd|fst|orig|rej|bak|tmp|swp|o|pyc)|~)$"
)


class _ProgramResult(Struct, frozen=True):
    """The program's final message, and the files that it changed."""

    said: str
    changes: dict[str, bytes | None]


class CommandAgent:
    name = "command"

    def __init__(self, command: str) -> None:
        self._words = split_command(command)

    def propose(self, turn: Turn) -> Proposal | None:
        is_optional = may_stop(turn)
        turn, entries = with_own_work(turn, self.name), turn.journal.entries()
        given, name = turn.worktree.candidate, f"{self.name}-{last_number(turn)}"
        if state := next((entry.state for entry in entries if entry.conversation == name and entry.state), ""):
            work = msgspec.json.decode(state, type=_ProgramResult)
        else:
            try:
                turn.purse.room()
            except OverBudget:
                return None
            work = self._run(turn, name)
        if not work.changes:
            if conflict := re.search(r"(?m)^\W*CONFLICT:\W*(.+)", work.said):
                return Proposal(conflict[1], conflict=True)
            if is_optional or turn.purse.closed.is_set() or (turn.last == given and turn.stalled):
                return None
        for path, data in work.changes.items():
            turn.worktree.write(path, data)
        return Proposal(
            summary(work.said, given, {**given, **{path: data or b"" for path, data in work.changes.items()}})
        )

    def _run(self, turn: Turn, name: str) -> _ProgramResult:
        plan, keys = launch(self._words, turn), secrets_in(os.environ)
        before = {path: _redacted(data, keys) for path, data in turn.worktree.read_all(turn.worktree.paths()).items()}
        prompt = redact(render(Path(__file__).with_name("prompt.md"), briefing=briefing(turn, 0), outcome=turn.outcome))
        seconds = min(_SECONDS, turn.allowance.seconds or _SECONDS)
        with scratch({"prompt.md": prompt.encode()}, keep=False) as base:  # it holds a copy of the login
            folder, home, temporary, file = base / "work", base / "home", base / "tmp", base / "prompt.md"
            for directory in (folder, home, temporary):
                directory.mkdir()
            stage(folder, {name: read_bytes(path) for name, path in plan.routing.project.items()})
            stage(folder, before)
            argv = [prompt if word == "{prompt}" else word.replace("{prompt_file}", str(file)) for word in plan.argv]
            with logged_in(plan.routing, home) as secrets:
                outcome = run(
                    argv,
                    folder,
                    access=Access(read=(*plan.read, file), write=(home, temporary), network=True, sessions=True),
                    limits=Limits(seconds=seconds, memory=1 << 40),
                    env={**plan.variables, "HOME": str(home), "TMPDIR": str(temporary), "GATEWRIGHT_PROMPT": str(file)},
                    stdin=prompt.encode() if argv == plan.argv else b"",
                    cancel=turn.purse.closed,
                )
            secrets += secrets_in(plan.variables)
            changes = {path: data and _redacted(data, secrets) for path, data in _changes(folder, before, turn).items()}
        told = report(outcome.out)
        work = _ProgramResult(redact(told.text, secrets)[-8000:], changes)
        is_out_of_time = turn.purse.closed.is_set() or (outcome.stopped == Stop.TIME and seconds < _SECONDS)
        has_failed = not changes and not is_out_of_time and (told.failed or not outcome.ok)
        messages = Message("user", prompt), Message("assistant", work.said)
        state = "" if has_failed else msgspec.json.encode(work).decode()
        turn.journal.append(Entry(name, told.usage, messages, state, last_number(turn)))
        if has_failed:
            ending = (
                f"did not end within its limit of {outcome.stopped}"
                if outcome.stopped
                else f"failed with status {outcome.status}"
            )
            detail = " ".join(redact(f"{work.said} {outcome.err}", secrets).split())[-600:]
            raise ToolError(f"`{self._words[0]}` {ending} and changed nothing. {detail}".strip())
        return work


def _redacted(data: bytes, secrets: list[str]) -> bytes:
    return redact(data.decode(errors="surrogateescape"), secrets).encode(errors="surrogateescape")


def _changes(folder: Path, before: Files, turn: Turn) -> dict[str, bytes | None]:
    """Links are never followed: outside the sandbox, one could lead to a private file."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    found = {path.relative_to(folder).as_posix(): path for path in paths if stat.S_ISREG(path.lstat().st_mode)}
    changes: dict[str, bytes | None] = dict.fromkeys(before.keys() - found.keys())
    for name, path in found.items():
        is_expected = name in before or name in turn.pack.artifacts.edit
        if not is_expected and (_TEMPORARY_FILE.search(name) or not name.isprintable() or "\\" in name):
            continue
        try:
            with path.open("rb") as file:  # one byte too many is enough for the loop to reject an edit
                data = file.read(max(MAX_EDIT_BYTES, len(before.get(name, b""))) + 1)
        except OSError:
            continue
        is_built = len(data) > MAX_EDIT_BYTES or b"\0" in data or re.match(rb"#! ?\S*vvp", data)
        if data != before.get(name) and (is_expected or not is_built):
            changes[name] = data
    return changes
