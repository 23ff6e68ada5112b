"""Shared by the model and command agents: which files a turn starts from, and an attempt's one-line summary."""

import difflib
import re

from msgspec import structs

from ..gate import Verdict
from ..models import spoken
from ..tools import Files
from .base import Turn
from .briefing import NO_CHANGE, text_of


def last_number(turn: Turn) -> int:
    """The number of the branch's last attempt. Replies stored after it have not been used yet."""
    return turn.history[-1].number if turn.history else 0


def with_own_work(turn: Turn, agent: str) -> Turn:
    """Restore the agent's last attempt to the worktree, if it was rejected for a fault that can be fixed in place.

    One typo makes a large change score below the files that it began from, and writing it again would cost as much.
    """
    last = turn.history[-1] if turn.history else None
    if not last or turn.last is None or last.number <= turn.start or last.agent != agent:
        return turn
    is_unfinished = not last.reason and last.evidence.unbuilt
    if last.evidence.verdict != Verdict.FAIL or (turn.stalled and not is_unfinished):
        return turn
    for path in {*turn.worktree.candidate, *turn.last}:
        turn.worktree.write(path, turn.last.get(path))
    feedback = f"{last.reason}\n{last.evidence.feedback}".strip()
    return structs.replace(turn, evidence=last.evidence, feedback=feedback, outcome="")


def may_stop(turn: Turn) -> bool:
    """Whether the best files already pass, so that an agent which offers no change has finished."""
    return bool(turn.pack.acceptance.objectives) and turn.evidence.verdict != Verdict.FAIL


def summary(reply: str, old: Files, new: Files) -> str:
    """An attempt in one line: the reply's first sentence if that is prose, or else what changed."""
    changed = [path for path in sorted({*old, *new}) if old.get(path) != new.get(path)]
    if not changed:
        return NO_CHANGE
    sentence = re.split(r"(?<=\.)\s", spoken(reply).strip().partition("\n")[0])[0].strip()
    if len(sentence.split()) > 3 and "```" not in sentence and sentence.isprintable() and sentence.endswith("."):
        return sentence.rstrip(".")[:200]
    if not any(old.get(path, b"").strip() for path in changed):
        return f"Write {', '.join(changed)}"
    added = re.findall(r"(?m)^\+(?!\+\+ )[ \t]*(\S.*)", differences(old, new))
    return f"Change {', '.join(changed)}" + (
        f": {added[0][:100]}" if len(added) == 1 and added[0].isprintable() else ""
    )


def differences(old: Files, new: Files, context: int = 0) -> str:
    """A unified diff."""
    lines: list[str] = []
    for path in sorted({*old, *new}):
        if old.get(path) != new.get(path):
            before, after = (text_of(files.get(path, b"")).splitlines() for files in (old, new))
            lines += difflib.unified_diff(before, after, path, path, n=context, lineterm="")
    return "\n".join(lines)
