"""The files that differ between two trees, and the modules whose code each may change."""

import functools
import posixpath
from collections.abc import Collection, Iterator

from msgspec import Struct

from ..hdl import is_verilog
from ..hdl.changed_code import OUTSIDE, Token, TokenChanges, by_module, changed_tokens
from ..hdl.scanning import code, strings
from ..project.revisions import Revision
from ..tools import git
from .trees import Tree

_UNREAD = {
    **dict.fromkeys((".vhd", ".vhdl"), "VHDL"),
    **dict.fromkeys((".f", ".vc", ".flist"), "a file list"),
    **dict.fromkeys((".vlog", ".verilog", ".vg", ".vp", ".svp", ".svi", ".sva", ".vams"), "Verilog of another ending"),
}


class Unit(Struct, frozen=True):
    """A module, or a file's code outside its modules, on both sides. A path is empty where it does not exist."""

    name: str
    old_path: str
    new_path: str


class Changes:
    def __init__(self, before: Tree, after: Tree, only: Collection[str] | None = None) -> None:
        self._trees, self._only = (before, after), only
        paths = sorted(before.files.keys() | after.files.keys())
        self.verilog = [path for path in paths if _lines(before.files.get(path)) != _lines(after.files.get(path))]
        before.changed = after.changed = self.verilog
        old, new = (
            {path: by_module(tree.files[path]) for path in self.verilog if path in tree.files} for tree in self._trees
        )
        self.tokens: dict[Unit, TokenChanges] = {
            unit: changed_tokens(
                old.get(unit.old_path, {}).get(unit.name, []), new.get(unit.new_path, {}).get(unit.name, [])
            )
            for unit in _paired(old, new)
        }
        """For each unit of a changed file, the tokens that were removed and those that were added."""

    def is_asked(self, *paths: str) -> bool:
        """Whether any of the paths is among those that the user asked about."""
        return self._only is None or any(path in self._only for path in paths)

    def modules(self) -> list[Unit]:
        """Those of changed files, and then those that may take something from one. It, or that file, is asked about."""
        found = [unit for unit in self.tokens if unit.name != OUTSIDE]
        shared = {
            path
            for unit, tokens in self.tokens.items()
            for path in filter(None, (unit.old_path, unit.new_path))
            if (unit.name == OUTSIDE and (tokens.removed or tokens.added))
            or any(tree.includers(path) for tree in self._trees)
            or any(token.text.startswith(b"`") for token in (*tokens.removed, *tokens.added))
        }
        after = self._trees[1]
        shared |= {path for path in self.verilog if self._is_respaced(path)}
        users = {path: self._trees[0].dependents(path) | after.dependents(path) for path in (*shared, *self.data)}
        unchanged = set().union(*users.values()) - set(self.verilog)
        found += [Unit(name, path, path) for path in sorted(unchanged) for name in after.modules(path)]
        reached = {user for path in filter(self.is_asked, users) for user in users[path]}
        return [unit for unit in found if self.is_asked(unit.old_path, unit.new_path) or unit.new_path in reached]

    def unread(self) -> Iterator[str]:
        """The changes that may alter the design, in files that `diff` does not follow."""
        before, after = (tree.project for tree in self._trees)
        for path in sorted(filter(self.is_asked, {*before.paths, *after.paths})):
            kind = _UNREAD.get(posixpath.splitext(path)[1].lower())
            if kind and not any(path in tree.files for tree in self._trees) and self._differs(path):
                yield f"{path}: {kind}, which is not read."
        old, new = map(_pointers, self._trees)
        for path in sorted(old.keys() if isinstance(after, Revision) else old.keys() & new.keys()):
            if (
                old[path] != new.get(path)
                and self.is_asked(path)
                and (is_verilog(path) or not posixpath.splitext(path)[1])
            ):
                yield f"{path}: a link or submodule that now points elsewhere."

    def _is_respaced(self, path: str) -> bool:
        """Whether a file of no module changed outside its comments. Spacing can matter, as in `a & &b`."""
        old, new = (code(tree.files.get(path, b"")).split() for tree in self._trees)
        return old != new and not self._trees[1].modules(path)

    @functools.cached_property
    def data(self) -> list[str]:
        """The changed files whose names the Verilog quotes."""
        after = self._trees[1]
        if not any(b"$readmem" in data for data in after.files.values()):
            return []
        quoted = {posixpath.basename(name) for data in after.files.values() if b'"' in data for name in strings(data)}
        paths = {path for tree in self._trees for path in tree.project.paths if posixpath.basename(path) in quoted}
        return [
            path for path in sorted(paths) if not is_verilog(path) and path not in after.files and self._differs(path)
        ]

    def _differs(self, path: str) -> bool:
        before, after = (tree.project for tree in self._trees)
        if isinstance(before, Revision) and isinstance(after, Revision):
            return before.blobs.get(path) != after.blobs.get(path)
        if after.on_disk(path).is_symlink():
            return False
        old, new = (_lines(project.read(path)) if project.exists(path) else None for project in (before, after))
        return old != new


def _lines(data: bytes | None) -> bytes | None:
    return data and data.replace(b"\r\n", b"\n")


def _pointers(tree: Tree) -> dict[str, str]:
    if isinstance(tree.project, Revision):
        return tree.project.pointers
    project, found = tree.project, {}
    for entry in filter(None, git(project.root, "ls-files", "-sz").decode(errors="replace").split("\0")):
        about, _, path = entry.partition("\t")
        if about.startswith("12") and project.on_disk(path).is_symlink():
            target = bytes(project.on_disk(path).readlink())
            is_source = is_verilog(path)
            found[path] = (
                git(project.root, "hash-object", "--stdin", stdin=target).decode().strip()
                if is_source
                else about.split()[1]
            )
        elif about.startswith("16"):
            found[path] = about.split()[1]
    return found


def _paired(old: dict[str, dict[str, list[Token]]], new: dict[str, dict[str, list[Token]]]) -> Iterator[Unit]:
    """A module that left one file and came into another has moved, and so has a file whose modules or name did."""
    gone = [(path, name) for path, units in old.items() for name in units if name not in new.get(path, ())]
    for path, units in new.items():
        for name in units:
            if name in old.get(path, ()):
                yield Unit(name, path, path)
                continue
            origins = [origin for origin, other in gone if other == name]
            if name == OUTSIDE:
                origins = [
                    origin
                    for origin in origins
                    if posixpath.basename(origin) == posixpath.basename(path)
                    or len(old[origin].keys() & units.keys()) > 1
                ]
            origin = min(origins, key=lambda origin: posixpath.basename(origin) != posixpath.basename(path), default="")
            if origin:
                gone.remove((origin, name))
            yield Unit(name, origin, path)
    yield from (Unit(name, path, "") for path, name in gone)
