"""An agent's isolated view of the project. Private files are not in it, and nor is the harness, which names them."""

import posixpath
from collections.abc import Callable, Mapping

from ..pack import Pack
from ..tools import Files, InputError


class Worktree:
    """Files by their path from the project's root. They are read from git on demand, and changes stay in memory.

    Any path may be written. The review rejects an attempt that changed one outside `edit`.
    """

    def __init__(
        self,
        pack: Pack,
        candidate: Files,
        others: "Callable[[], Mapping[str, str]]" = dict,
        load: Callable[[list[str]], list[bytes | None]] | None = None,
    ) -> None:
        self._pack, self._start = pack.public(), candidate
        self._others, self._load = others, load
        self._hidden = set() if pack.harness in pack.policy.read else {pack.harness}
        self._written: dict[str, bytes | None] = {}

    def paths(self) -> list[str]:
        held = {path for path in (*self._others(), *self._pack.files) if not self._pack.may_edit(path)}
        held -= self._hidden
        return sorted(
            path for path in {*held, *self._start, *self._written} if self._written.get(path, b"") is not None
        )

    def read(self, path: str) -> bytes | None:
        return self.read_all([path]).get(normal(path))

    def read_all(self, paths: list[str]) -> dict[str, bytes]:
        """Those of the files that exist."""
        paths = [normal(path) for path in paths]
        found = self._as_given([path for path in paths if path not in self._written]) | self._written
        return {path: data for path in paths if (data := found.get(path)) is not None}

    def _as_given(self, paths: list[str]) -> dict[str, bytes | None]:
        found = {path: (self._start if self._pack.may_edit(path) else self._pack.files).get(path) for path in paths}
        stored = [
            path for path in paths if found[path] is None and not self._pack.may_edit(path) and path in self._others()
        ]
        if stored and self._load:
            found.update(zip(stored, self._load([self._others()[path] for path in stored]), strict=True))
        return found | dict.fromkeys(self._hidden.intersection(paths))

    def write(self, path: str, data: bytes | None) -> None:
        """None deletes the file."""
        self._written[normal(path)] = data

    def changes(self) -> dict[str, bytes | None]:
        """What differs from the worktree as it was handed over."""
        given = self._as_given(list(self._written))
        return {path: data for path, data in self._written.items() if data != given[path]}

    @property
    def candidate(self) -> dict[str, bytes]:
        """The editable files as they are now."""
        files = {**self._start, **self._written}
        return {path: data for path, data in sorted(files.items()) if data is not None and self._pack.may_edit(path)}


def normal(path: str) -> str:
    """Raises InputError for a path that leaves the worktree."""
    clean = posixpath.normpath(path.replace("\\", "/"))
    if clean.startswith("/") or {"..", ".", ".git"} & set(clean.lower().split("/")) or not clean.isprintable():
        raise InputError(f'"{path}" is outside the worktree.')
    return clean
