"""Rules for an attempt's diff, whatever the checks say: only editable files, no deletion, no new lint waiver."""

from collections import Counter
from collections.abc import Mapping

from ..agents.base import MAX_EDIT_BYTES
from ..gate.checks.lint import WAIVER
from ..pack import Pack


def objection(pack: Pack, changes: Mapping[str, bytes | None]) -> str:
    """Why the changes may not be committed, or nothing."""
    if strays := [path for path in changes if not pack.may_edit(path)]:
        allowed = ", ".join(pack.artifacts.edit[:8])
        return f"It changes {', '.join(strays[:5])}, and only these may be edited: {allowed}."
    for path, data in changes.items():
        if data is None and path in pack.files:
            return f"It deletes {path}."
        if data and len(data) > MAX_EDIT_BYTES:
            return f"{path} is larger than {MAX_EDIT_BYTES >> 20} MiB."
        if added := Counter(WAIVER.findall(data or b"")) - Counter(WAIVER.findall(pack.files.get(path, b""))):
            waiver = next(iter(added)).decode(errors="replace").strip()
            return f"It adds `{waiver}` to {path}, which hides code from a tool. Mend the cause instead."
    return ""
