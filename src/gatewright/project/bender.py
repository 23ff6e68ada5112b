"""Provides the sources of a Bender package, and of those of its dependencies that are checked out."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from ..hdl import is_verilog
from ..tools import InputError, read_text, suggest
from .file_lists import FileList
from .provider import SourceProvider, Sources

MANIFEST = "Bender.yml"
_DEFAULT_TARGETS = ("rtl", "simulation")
_USUAL_TARGETS = ("synthesis", "test", "tb")
"""A package need not use these."""


class BenderPackage(SourceProvider):
    """The target is several of Bender's with `+` between them. They are added to `rtl` and `simulation`."""

    has_targets = True

    @staticmethod
    def reads(path: str) -> bool:
        return Path(path).name == MANIFEST

    def provide(self, path: str, target: str = "") -> Sources:
        project = self.project
        if not project.exists(home := project.locate(path)):
            return Sources()
        asked = [name for name in target.lower().split("+") if name]
        self._targets = {*asked, *(_DEFAULT_TARGETS[:1] if "synthesis" in asked else _DEFAULT_TARGETS)}
        self._root = project.on_disk(home).parent
        self._files: list[str] = []
        self._includes: list[str] = []
        self._defines = {f"TARGET_{name.upper()}": "1" for name in sorted(self._targets) if name.isidentifier()}
        self._manifests: list[str] = []
        self._missing: list[str] = []
        self._seen: set[str] = set()
        self._named: set[str] = set()
        self._package(self._root)
        known = {*self._named, *_DEFAULT_TARGETS, *_USUAL_TARGETS}
        unknown = next((name for name in asked if name not in known and not self._tests_macro(name)), None)
        if unknown:
            self._missing.append(f'{path}: the target "{unknown}" selects nothing.{suggest(unknown, known)}')
        return Sources(
            tuple(dict.fromkeys(self._files)),
            tuple(dict.fromkeys(self._includes)),
            self._defines,
            manifests=tuple(self._manifests),
            missing=tuple(self._missing),
        )

    def _tests_macro(self, target: str) -> bool:
        return any(f"TARGET_{target.upper()}".encode() in self.project.read(file) for file in self._files)

    def _load(self, file: Path) -> dict[str, Any]:
        """Nothing if there is no such file."""
        if not file.is_file():
            return {}
        shown = os.path.relpath(file)
        try:
            found = yaml.load(read_text(Path(shown)), yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"{shown}:{line}: this is not YAML: {error.problem}.") from error
        except yaml.YAMLError as error:
            raise InputError(f"{shown}: this is not YAML text. Save the file as UTF-8.") from error
        return _mapping(found)

    def _package(self, folder: Path) -> None:
        manifest, shown = self._load(folder / MANIFEST), os.path.relpath(folder / MANIFEST)
        if "name" not in _mapping(manifest.get("package")):
            raise InputError(f"{shown}: a Bender manifest needs `package:`, with a `name:` below it.")
        self._manifests.append(self.project.inside(folder / MANIFEST))
        self._named |= set(_targets_in(manifest))
        for name, wanted in _mapping(manifest.get("dependencies")).items():
            if name in self._seen or not _holds(_mapping(wanted).get("target", "*"), self._targets, shown):
                continue
            self._seen.add(name)
            places = self._places(name, folder, _mapping(wanted).get("path"))
            if home := next((place for place in places if (place / MANIFEST).is_file()), None):
                self._package(home.resolve())
            else:
                self._missing.append(f"{shown}: `{name}` is not checked out. Run `bender checkout`.")
        group = {"include_dirs": manifest.get("export_include_dirs"), "files": manifest.get("sources")}
        self._group(group, folder, shown)

    def _places(self, name: str, user: Path, path: str | None) -> Iterator[Path]:
        """Where a dependency may be, in Bender's order, and then in a folder of its name in or beside the project."""
        root = self._root
        override = _mapping(_mapping(self._load(root / "Bender.local").get("overrides")).get(name)).get("path")
        locked = _mapping(_mapping(self._load(root / "Bender.lock").get("packages")).get(name))
        checkouts = _mapping(self._load(root / MANIFEST).get("workspace")).get("checkout_dir")
        yield from (root / place for place in (override, _mapping(locked.get("source")).get("Path")) if place)
        yield from [user / path] if path else []
        yield from [root / checkouts / name] if checkouts else []
        by_git = (root / ".bender" / "git" / "checkouts").glob("*-*")
        yield from sorted(place for place in by_git if place.name.rpartition("-")[0] == name)
        inside = (found for found in self.project.paths if f"/{found}".endswith(f"/{name}/{MANIFEST}"))
        yield from (self.project.on_disk(found).parent for found in inside)
        yield from (root / name, *root.glob(f"*/{name}"), root.parent / name)

    def _group(self, group: dict[str, Any], folder: Path, shown: str) -> None:
        project = self.project
        if not _holds(group.get("target", "*"), self._targets, shown):
            return
        for include in _items(group.get("include_dirs")):
            conditional = _mapping(include)
            if _holds(conditional.get("target", "*"), self._targets, shown):
                located = project.locate(str(conditional.get("dir", include)), folder)
                self._includes += [located] if project.on_disk(located).is_dir() else []
        for name, value in _mapping(group.get("defines")).items():
            conditional = _mapping(value)
            if _holds(conditional.get("target", "*"), self._targets, shown):
                text = conditional.get("value", "") if conditional else value
                self._defines[name] = "1" if text in ("", "~", "null") else str(text)
        for listing in _items(group.get("external_flists")):
            listed = FileList(project).provide(str(folder / str(listing)))
            self._files += listed.files
            self._includes += listed.includes
            self._defines |= listed.defines
            self._manifests += listed.manifests
        for entry in _items(group.get("files")):
            typed = _mapping(entry).get("sv") or _mapping(entry).get("v")
            if isinstance(entry, dict) and not typed:
                self._group(entry, folder, shown)
            elif found := project.expand(str(folder / str(typed or entry)), required=False):
                self._files += filter(is_verilog, found)
            else:
                self._missing.append(f'{shown}: there is no file "{typed or entry}".')


def _targets_in(value: object) -> Iterator[str]:
    """The words of every target expression in a manifest."""
    yield from re.findall(r"[^\s(),]+", str(_mapping(value).get("target", "")).lower())
    for part in value if isinstance(value, list) else _mapping(value).values():
        yield from _targets_in(part)


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _holds(expression: object, targets: Collection[str], shown: str) -> bool:
    """The value of a target expression, such as `all(test, not(fpga))`."""
    words = re.findall(r"[(),]|[^\s(),]+", str(expression).lower())[::-1]
    mistake = InputError(f'{shown}: "{expression}" is not a target expression.')

    def term() -> bool:
        if not words or words[-1] in "),":
            raise mistake
        operator = "" if words[-1] == "(" else words.pop()
        if words[-1:] != ["("]:
            return operator == "*" or operator in targets
        values = []
        while words and words.pop() != ")":
            values += [term()] if words[-1:] != [")"] else []
            if not words or words[-1] not in (",", ")"):
                raise mistake
        if operator not in ("", "all", "any", "not"):
            raise mistake
        return {"any": any(values), "not": not any(values)}.get(operator, all(values))

    value = term()
    if words:
        raise mistake
    return value
