"""Applies a unified diff to one file. CVDP's agentic solutions and answers come in that form."""

import re

from ..tools import InputError

_HUNK = re.compile(r"(?m)^@@ -(\d+)(?:,(\d+))? \+\d+(?:,\d+)? @@.*\n")


def is_patch(text: str) -> bool:
    return text.startswith(("@@ -", "--- ", "diff ")) and bool(_HUNK.search(text))


def patched(text: str, patch: str) -> str:
    """Each hunk goes where its old lines are, nearest to where it says. Raises InputError if they are nowhere."""
    lines, (_, *parts) = text.splitlines(), _HUNK.split(patch)
    shift = 0
    for start, count, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        rows = [row for row in body.rstrip("\n").splitlines() if not row.startswith("\\")]
        old = [row[1:].rstrip() for row in rows if not row.startswith("+")]
        new = [row[1:] for row in rows if not row.startswith("-")]
        said = int(start) - (count != "0") + shift
        bare = [line.rstrip() for line in lines]
        places = [at for at in range(len(lines) + 1) if bare[at : at + len(old)] == old]
        if not places:
            raise InputError(f"The patch does not apply: the lines of its hunk at {start} are not in the file.")
        at = min(places, key=lambda place: abs(place - said))
        lines[at : at + len(old)] = new
        shift += len(new) - len(old)
    return "".join(f"{line}\n" for line in lines)
