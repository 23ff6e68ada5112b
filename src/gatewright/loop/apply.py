"""Bringing a run's result into the user's checkout."""

from ..tools import InputError, write_atomic
from ..trace import Attempt, Trace


def apply_attempt(trace: Trace, attempt: Attempt) -> list[str]:
    """Write the files that the attempt changed, and give their paths. Refuses if the user changed one too."""
    root, start = trace.repository.root, trace.pack.start
    changed = {path: data for path, data in trace.candidate(attempt).items() if data != start.get(path)}
    if linked := [path for path in changed if not (root / path).resolve().is_relative_to(root)]:
        raise InputError(f"A link takes {', '.join(linked)} outside the project, so nothing was applied.")
    if blocked := [path for path in changed if (root / path).exists() and not (root / path).is_file()]:
        raise InputError(f"{', '.join(blocked)} is now a folder, so nothing was applied.")
    present = {path: (root / path).read_bytes() if (root / path).is_file() else None for path in changed}
    if clashes := [path for path, data in present.items() if data not in (start.get(path), changed[path])]:
        raise InputError(
            f"{', '.join(clashes)} changed since the run began, so nothing was applied. Run again on the files as they "
            f"are now, or merge by hand: `gatewright show {trace.run}` has the diff."
        )
    written = [path for path in changed if present[path] != changed[path]]
    for path in written:
        write_atomic((root / path).resolve(), changed[path])
    return written
