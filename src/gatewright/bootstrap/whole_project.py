"""The files of a flow that lists none. They go into the trace and to agents, so stray untracked files stay out."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ..hdl import is_verilog
from ..project import Project, glob_pattern, is_glob

_FOUND_BY_TOOLS = re.compile(
    r"(GNUm|M|m)akefile|CMakeLists\.txt|Bender\.(yml|lock)|.*\.core|fusesoc\.conf|pyproject\.toml|pytest\.ini"
    r"|conftest\.py|__init__\.py|test_.*\.py|.*_test\.py"
)
"""What a tool reads without being told to."""
_VARIABLE = re.compile(r"\$\([\w.]*\)|\$?\{\w*\}|\$[\w*<@]+|%[sd]?")
_WORD = re.compile(r"[\w./*?@~-]+")
_LONGEST_SCRIPT = 1 << 20


def whole_project(project: Project, commands: Iterable[str], named: Collection[str]) -> list[str]:
    """The tracked files, and the untracked ones that a command or a file which it reaches names.

    Outside git, every file counts as tracked but the hidden ones.
    """
    paths = [path for path in project.paths if project.exists(path) and not project.on_disk(path).is_symlink()]
    unnamed = set(paths) - project.tracked - set(named)
    if not unnamed:
        return paths
    reached = {path for path in paths if _FOUND_BY_TOOLS.fullmatch(posixpath.basename(path))}
    reached |= {path for path in named if is_verilog(path) and project.exists(path)}
    scripts, fresh = list(commands), set(reached)
    while scripts or fresh:
        texts = {path: _text(project, path) for path in fresh}
        scripts += [text for path, text in texts.items() if not is_verilog(path)]
        words = _Words(scripts, [text for path, text in texts.items() if is_verilog(path)])
        scripts, fresh = [], {path for path in paths if path not in reached and words.name(path)}
        reached |= fresh
    left_out = unnamed - reached
    return [path for path in paths if path not in left_out]


def _text(project: Project, path: str) -> str:
    """Without its comment lines. Prose names nothing."""
    if path.endswith((".md", ".rst", ".gitignore")) or project.on_disk(path).stat().st_size > _LONGEST_SCRIPT:
        return ""
    return re.sub(r"(?m)^\s*(#(?!include)|//).*", "", project.read(path).decode(errors="replace"))


class _Words:
    """The words of some files. A script can also name files by a glob, with a variable, or by their folder."""

    def __init__(self, scripts: Iterable[str], verilog: Iterable[str]) -> None:
        words = {word for text in scripts for word in _WORD.findall(_VARIABLE.sub("*", text))}
        words |= {word[2:] for word in words if word.startswith(("-I", "-y", "-f", "-C"))}
        self._folders = {posixpath.basename(re.sub(r"[/*]+$", "", word)) for word in words}
        names = {posixpath.basename(word) for word in words}
        self._globs = [glob_pattern(name) for name in names if is_glob(name) and re.search(r"\.\w|\w\.", name)]
        self._names = names | {posixpath.basename(word) for text in verilog for word in _WORD.findall(text)}
        self._modules = {part for name in self._names for part in name.split(".")}

    def name(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        if name in self._names:
            return True
        if name.startswith("."):
            return False
        is_module = (is_verilog(name) or name.endswith(".py")) and name.partition(".")[0] in self._modules
        in_folder = bool(folder) and posixpath.basename(folder) in self._folders
        return is_module or in_folder or any(glob.fullmatch(name) for glob in self._globs)


def links_of(project: Project) -> dict[str, str]:
    """The relative target of each symbolic link that stays inside the project."""
    found = {path: Path(os.path.realpath(link)) for path in project.paths if (link := project.root / path).is_symlink()}
    return {
        path: os.path.relpath(target, (project.root / path).parent)
        for path, target in found.items()
        if target.is_relative_to(project.root)
    }
