"""The git program, with none of the user's hooks or background work."""

import itertools
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from .errors import ToolError
from .install import program
from .launch import Limits, run

OWN_REPOSITORY = ".gatewright/repository.git"
"""Where traces are kept for a project that is not in git."""

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "gc.auto=0",
)
_INHERITED = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
"""Of git's own variables. All others are passed on, since a filter may need one to find its key."""
_LIMITS = Limits(seconds=600, memory=64 << 30, output=4 << 30, file=1 << 40)


def project_root(folder: Path) -> Path | None:
    """The nearest folder, from this one up, that has a git repository or one of Gatewright's."""
    folder = folder.resolve()
    marks = (".git/HEAD", OWN_REPOSITORY)
    found = (
        parent
        for parent in (folder, *folder.parents)
        if (parent / ".git").is_file() or any((parent / mark).exists() for mark in marks)
    )
    return next(found, None)


def _safe_directories() -> list[str]:
    """The environment's `safe.directory` settings, by which a container trusts a checkout that another user owns."""
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    indices = range(int(count) if count.isdecimal() else 0)
    settings = [
        f"{os.environ[f'GIT_CONFIG_KEY_{index}']}={os.environ.get(f'GIT_CONFIG_VALUE_{index}', '')}"
        for index in itertools.takewhile(lambda index: f"GIT_CONFIG_KEY_{index}" in os.environ, indices)
    ]
    try:
        settings += shlex.split(os.environ.get("GIT_CONFIG_PARAMETERS", ""))  # from `git -c`, in an alias or a hook
    except ValueError as error:
        raise ToolError(f"GIT_CONFIG_PARAMETERS: {str(error).lower()}.") from error
    return [setting for setting in settings if setting.lower().startswith("safe.directory=")]


def git(
    root: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, may_fail: bool = False
) -> bytes:
    """Standard output of a git command in a project's root. With `may_fail`, a failure gives nothing."""
    variables = {name: value for name, value in os.environ.items() if name in _INHERITED or not name.startswith("GIT_")}
    variables |= {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0", **(env or {})}
    if not (root / ".git").exists() and (root / OWN_REPOSITORY).exists():
        variables["GIT_DIR"] = str(root / OWN_REPOSITORY)
    settings = (*_SETTINGS, *_safe_directories())
    argv = [str(program("git")), *(word for setting in settings for word in ("-c", setting)), *arguments]
    outcome = run(argv, root, access=None, limits=_LIMITS, env=variables, stdin=stdin)
    if not outcome.ok and not may_fail:
        raise ToolError(f"git {arguments[0]} failed in {root}: {outcome.err.strip()[:500]}")
    return outcome.stdout if outcome.ok else b""
