"""A project's folder tree. Turns the paths that a user writes into paths from the project's root."""

import functools
import os
import posixpath
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from ..tools import KEPT_MARK, Files, InputError, git, nearest, project_root, read_bytes

_EXTERNAL = "_external"
"""A file outside the project is known by its absolute path, below this folder."""
_MAX_FILES = 200_000


def is_glob(path: str) -> bool:
    return "*" in path or "?" in path


@functools.cache
def glob_pattern(glob: str) -> re.Pattern[str]:
    """`*` and `?` stay within a folder, and `**` crosses folders."""
    parts = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    return re.compile("".join(parts.get(part) or re.escape(part) for part in re.split(r"(\*\*/|\*\*|\*|\?)", glob)))


def is_external(path: str) -> bool:
    return path.startswith(f"{_EXTERNAL}/")


def _is_hidden(path: str) -> bool:
    return posixpath.basename(path).startswith(".")


class Project:
    """The repository around `origin`, the file that the user started from.

    Names are relative to `home`, which is by default the folder of `origin`. Where there is no repository, the root is
    the nearest folder that holds all of `named`. `unsaved` files count as if they were on disk. `error` makes the
    exception for a message about a name, and can say where that name was written.
    """

    def __init__(
        self,
        origin: Path,
        home: Path | None = None,
        *,
        named: Iterable[str] = (),
        unsaved: Files | None = None,
        error: Callable[[str, str], InputError] | None = None,
    ) -> None:
        self.home = (home or origin.parent).resolve()
        self.root = project_root(self.home) or self._common_folder(named)
        self.folder = "" if self.home == self.root else self.inside(self.home)
        """`home`, from the root."""
        self.origin = self.inside(origin.resolve())
        self.error = error or (lambda _, message: InputError(f"{origin}: {message}"))
        self._contents = {self.locate(name): data for name, data in (unsaved or {}).items()}

    def _common_folder(self, names: Iterable[str]) -> Path:
        climbs = max((posixpath.normpath(name.replace("\\", "/")).split("/").count("..") for name in names), default=0)
        return (self.home, *self.home.parents)[min(climbs, len(self.home.parents))]

    def inside(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else f"{_EXTERNAL}{path}"

    def on_disk(self, path: str) -> Path:
        return Path(path.removeprefix(_EXTERNAL)) if is_external(path) else self.root / path

    def from_home(self, path: str) -> str:
        """A path from the root, as the user would write it."""
        return os.path.relpath(self.on_disk(path), self.home)

    def locate(self, name: str, base: Path | None = None) -> str:
        """A name as a path from the root. Links are followed, so that a file has one name."""
        written = Path(os.path.expandvars(name.replace("\\", "/"))).expanduser()
        return self.inside(((base or self.home) / written).resolve())

    def folder_named(self, name: str) -> str:
        if not self.on_disk(path := self.locate(name)).is_dir():
            raise self.error(name, f'there is no folder "{name}". Paths are relative to the harness.')
        return path

    def exists(self, path: str) -> bool:
        return path in self._contents or os.path.isfile(self.on_disk(path))  # noqa: PTH113 (a long name is not an error)

    def read(self, path: str) -> bytes:
        if path not in self._contents:
            self._contents[path] = read_bytes(self.on_disk(path))
        return self._contents[path]

    @functools.cached_property
    def paths(self) -> list[str]:
        """Every file of the project that git does not ignore."""
        if (self.root / ".git").exists():
            listed = git(self.root, "ls-files", "-zco", "--exclude-standard").decode(errors="replace").split("\0")
            # Git lists a submodule as one entry, and nothing in an ignored folder, where `home` may be.
            folders = [
                self.root / path
                for path in listed
                if "." not in path[-5:] and (self.root / path / ".git").exists() and path
            ]
            folders = [folder for folder in folders if not (folder.is_symlink() and folder.resolve() == self.root)]
            if self.origin not in listed and self.home != self.root:
                folders.append(self.home)
        else:
            listed, folders = [], [self.root]
        return sorted(
            {*filter(None, listed), *(path for folder in folders for path in self._below(folder)), *self._contents}
        )

    @functools.cached_property
    def tracked(self) -> set[str]:
        """The files that git tracks. Outside git, all but the hidden ones."""
        if not (self.root / ".git").exists():
            return {path for path in self.paths if not _is_hidden(path)} | set(self._contents)
        listed = git(self.root, "ls-files", "-z", "--recurse-submodules").decode(errors="replace").split("\0")
        return {*listed, *self._contents}

    def _below(self, folder: Path) -> list[str]:
        found: list[str] = []
        for parent, children, files in os.walk(folder):
            if KEPT_MARK in files:  # copies that --keep-work left, private files among them
                children.clear()
                continue
            children[:] = [name for name in children if not name.startswith(".") and name != "__pycache__"]
            prefix = "" if Path(parent) == self.root else f"{self.inside(Path(parent))}/"
            found += [prefix + name for name in files if not name.startswith(("._", ".git", ".#"))]
            found += [prefix + name for name in children if Path(parent, name).is_symlink()]  # as git lists them
            if len(found) > _MAX_FILES:
                raise InputError(f"{folder} holds more than {_MAX_FILES} files. Name the files that are needed.")
        return found

    def pattern(self, name: str) -> str:
        """A name as a path or glob from the root. A folder stands for all that is in it."""
        path = self.locate(name)
        return f"{path}/**".removeprefix("./") if self.on_disk(path).is_dir() else path

    def expand(self, name: str, *, required: bool = True) -> list[str]:
        """The files that a path, glob or folder names."""
        pattern = self.pattern(name)
        found = [pattern] if self.exists(pattern) else []
        if not found and is_glob(pattern):
            fixed = posixpath.dirname(pattern.replace("?", "*").partition("*")[0])
            below = {*self._below(self.on_disk(fixed)), *self._contents}
            matched = sorted(filter(glob_pattern(pattern).fullmatch, below))
            if not _is_hidden(pattern):  # as in a shell, so that `rtl/` does not take in rtl/.env
                matched = [path for path in matched if not _is_hidden(path) or path in self.tracked]
            found = [self.inside(self.on_disk(path).resolve()) for path in matched if self.exists(path)]
        if required and not found:
            raise self.missing(name)
        return found

    def missing(self, name: str) -> InputError:
        """The error for a name that stands for no file."""
        if is_glob(self.pattern(name)):
            return self.error(name, f'no file matches "{name}". Paths are relative to the harness.')
        if self.exists(self.pattern(name)):
            return self.error(name, f'"{name}" lists no file.')
        return self.error(name, f'there is no file "{name}".{self.hint(name)}')

    def hint(self, name: str) -> str:
        """The likely fix for the name of a file that is not there."""
        if "," in name or (" " in name and name.count(".") > 1):
            return " Put several files in brackets, with commas between them."
        nearby = [self.from_home(path) for path in self.paths[:5000]]
        namesakes = [path for path in nearby if posixpath.basename(path).lower() == posixpath.basename(name).lower()]
        meant = namesakes[0] if namesakes else nearest(name, nearby)
        return f' Did you mean "{meant}"?' if meant else " Paths are relative to the harness."
