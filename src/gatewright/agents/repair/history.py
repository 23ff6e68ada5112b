"""Which lines of the user's files are new, uncommitted or from each file's latest commits, and what they replaced."""

import difflib
import itertools
from collections.abc import Sequence
from pathlib import Path

from ...hdl.edits import Edit, Kind
from ...hdl.scanning import code
from ...trace import Repository

_COMMITS = 6
_MOST_REVERTED_LINES = 3


def earlier_versions(root: Path, path: str) -> list[bytes]:
    """A file as its latest commits left it, the newest first. Nothing outside git."""
    if not (root / ".git").exists():
        return []
    repository = Repository(root)
    commits = repository.git("rev-list", f"-{_COMMITS}", "HEAD", "--", path, may_fail=True).decode().split()
    return [data for data in repository.read(f"{commit}:{path}" for commit in commits) if data]


def new_lines(data: bytes, versions: Sequence[bytes]) -> dict[str, set[int]]:
    """By the term that weighs them, the lines that differ from earlier versions, with those beside a deletion."""
    lines = [line.strip() for line in data.splitlines()]

    def changed(version: bytes) -> set[int]:
        matcher = difflib.SequenceMatcher(None, [line.strip() for line in version.splitlines()], lines)
        spans = ((first, last) for tag, _, _, first, last in matcher.get_opcodes() if tag != "equal")
        return {line for first, last in spans for line in (range(first + 1, last + 1) or (first, first + 1))}

    uncommitted, latest, recent = (changed(versions[at]) if versions[at:] else set() for at in (0, 1, -1))
    return {
        "uncommitted": uncommitted,
        "latest commit": latest - uncommitted,
        "recent commit": recent - latest - uncommitted,
    }


def reverts(path: str, data: bytes, version: bytes, cost: float) -> list[Edit]:
    """For each small change of code since an earlier version, the edit that undoes it."""
    now, then = data.splitlines(keepends=True), version.splitlines(keepends=True)
    starts, found = [0, *itertools.accumulate(map(len, now))], []
    matcher = difflib.SequenceMatcher(None, [line.strip() for line in now], [line.strip() for line in then])
    for _, first, last, old_first, old_last in matcher.get_opcodes():
        old = b"".join(then[old_first:old_last])
        is_small = max(last - first, old_last - old_first) <= _MOST_REVERTED_LINES
        if is_small and code(old).split() != code(data[starts[first] : starts[last]]).split():
            found.append(Edit(Kind.REVERT, path, first + 1, ((starts[first], starts[last], old),), cost))
    return found
