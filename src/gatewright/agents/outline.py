"""A map of the files that a prompt does not show: their lengths, their modules, and which of the others they use."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

from ..hdl import is_verilog
from ..hdl.scanning import code, included, units

_MOST_FILES = 100
_FEW_UNUSED = 8


class Outline:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._defined = {path: list(units(data)) for path, data in files.items() if is_verilog(path)}
        self._homes: dict[str, list[str]] = {}
        for path, names in self._defined.items():
            for name in (*names, posixpath.basename(path)):
                self._homes.setdefault(name, []).append(path)

    def uses(self, path: str) -> list[str]:
        """The modules, interfaces and packages of other files that a file names."""
        if path not in self._defined:
            return []
        words = set(re.findall(r"\w+", code(self._files[path]).decode(errors="replace")))
        return sorted((words & self._homes.keys()) - set(self._defined[path]))

    def lines(self, paths: Sequence[str], top: str, named: Collection[str]) -> list[str]:
        """A line for each path. If many are used neither by `top` nor by a `named` module, those are only counted."""
        reached = self._reached([top, *named]) if top in self._homes else set(paths)
        unused = [path for path in paths if self._defined.get(path) and path not in reached]
        if len(unused) <= _FEW_UNUSED:
            unused = []
        listed = [path for path in paths if path not in unused]
        lines = [self._line(path) for path in sorted(listed[:_MOST_FILES])]
        if len(listed) > _MOST_FILES:
            lines.append(f"... and {len(listed) - _MOST_FILES} more.")
        return lines + ([f"... and {len(unused)} that `{top}` does not use."] if unused else [])

    def _reached(self, names: list[str]) -> set[str]:
        reached: set[str] = set()
        while names:
            for path in set(self._homes.get(names.pop(), ())) - reached:
                reached.add(path)
                names += [*self.uses(path), *map(posixpath.basename, included(self._files[path]))]
        return reached

    def _line(self, path: str) -> str:
        own = self._defined.get(path, [])
        parts = [f"{path} ({len(self._files[path].splitlines())} lines)"]
        parts += own[:12] if own != [posixpath.basename(path).split(".")[0]] else []
        if own and (used := self.uses(path)):
            parts += ["->", *used[:20]]
        return " ".join(parts)
