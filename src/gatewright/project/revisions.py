"""A project as a git revision has it, read from git's objects so that the checkout and the index stay as they are."""

import functools
from pathlib import Path

from ..hdl import is_verilog
from ..tools import InputError, git
from .paths import Project

INDEX = ":"
_SUBMODULE, _LINK = "160000", "120000"


def commit_of(root: Path, revision: str) -> str:
    found = git(root, "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}", may_fail=True)
    if not found:
        is_shallow = git(root, "rev-parse", "--is-shallow-repository", may_fail=True).strip() == b"true"
        hint = " This clone is shallow: fetch more of its history." if is_shallow else ""
        raise InputError(f'There is no commit "{revision}" in {root}.{hint}')
    return found.decode().strip()


class Revision(Project):
    """Submodules are at their recorded commits, if the checkout has those. What git ignores is read from the disk.

    With `INDEX` as the commit, it is the project as it is staged.
    """

    def __init__(self, checkout: Project, commit: str) -> None:
        super().__init__(checkout.home / "revision", checkout.home, error=lambda _, message: InputError(message))
        self._checkout = checkout
        self.blobs: dict[str, tuple[Path, str]] = {}
        """For each file, its repository and its object."""
        self.pointers: dict[str, str] = {}
        """For each link, and each submodule that cannot be read, the object that git has for it."""
        self._list(self.root, commit, "")
        for repository in {repository for repository, _ in self.blobs.values()}:
            self._load(
                repository, [path for path, blob in self.blobs.items() if blob[0] == repository and is_verilog(path)]
            )

    def _list(self, repository: Path, commit: str, prefix: str) -> bool:
        listing = ("ls-files", "-sz") if commit == INDEX else ("ls-tree", "-rz", commit)
        entries = git(repository, *listing, may_fail=bool(prefix)).decode(errors="replace")
        for entry in filter(None, entries.split("\0")):
            about, _, name = entry.partition("\t")
            if commit == INDEX:
                mode, identity, stage = about.split()
                if stage != "0":
                    raise InputError(f"{name} has a merge conflict. Resolve it and stage the file.")
            else:
                mode, _, identity = about.split()
            path = prefix + name
            if mode not in (_SUBMODULE, _LINK):
                self.blobs[path] = repository, identity
            elif (
                mode == _LINK
                or not (self.root / path / ".git").exists()
                or not self._list(self.root / path, identity, f"{path}/")
            ):
                self.pointers[path] = identity
        return bool(entries)

    def _load(self, repository: Path, paths: list[str]) -> None:
        wanted = "".join(f"{self.blobs[path][1]}\n" for path in paths).encode()
        stream, position = git(repository, "cat-file", "--batch", stdin=wanted), 0
        for path in paths:
            start = stream.index(b"\n", position) + 1
            size = stream[position:start].split()[-1]
            if not size.isdigit():
                raise InputError(f"{path}: git does not have its content. Fetch it, if this is a partial clone.")
            self._contents[path] = stream[start : start + int(size)]
            position = start + int(size) + 1

    @functools.cached_property
    def paths(self) -> list[str]:
        return sorted(self.blobs)

    @functools.cached_property
    def _checked_out(self) -> set[str]:
        return set(self._checkout.paths)

    def exists(self, path: str) -> bool:
        return path in self.blobs or (self._checkout.exists(path) and path not in self._checked_out)

    def read(self, path: str) -> bytes:
        if path in self.blobs and path not in self._contents:
            self._load(self.blobs[path][0], [path])
        return super().read(path)
