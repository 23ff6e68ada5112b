"""One side of a change: a repository's Verilog, from which the design around any module can be built."""

import functools
import posixpath
import re
from collections.abc import Collection, Iterable

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design, Grants, Source
from ..hdl.parameter_values import instance_values
from ..hdl.scanning import code, included, units
from ..hdl.scope import ParameterSet
from ..project import Finder, Project, arrange
from ..project.revisions import Revision
from ..tools import InputError

_DEFINED = re.compile(rb"`(?:define|undef)\s+(\w+)")
_MODULE = re.compile(rb"module[ \t]+(\w+)\s*(?:[#(;]|import\b)")
_INCLUDED = re.compile(rb'`include\s*"(?:[^"\n]*/)?([^"/\n]+)"')
_TESTED = re.compile(rb"`(?:ifn?def|elsif)\s+(\w+)")


class Settings(Struct, frozen=True, kw_only=True):
    """What the user or a harness says about how the repository is built. Paths are from its root."""

    includes: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    preferred: tuple[str, ...] = ()
    """The files to take where several define a module."""
    parameters: tuple[tuple[str, ParameterSet], ...] = ()
    """By module, more values than those that instances give."""
    clocks: tuple[str, ...] | None = None
    resets: tuple[str, ...] | None = None
    """They apply to the modules that have all of these ports."""


class Tree:
    def __init__(self, project: Project, settings: Settings) -> None:
        self.project, self.settings = project, settings
        self._finder = Finder(project, settings.includes, settings.defines)
        self.files = {
            path: project.read(path)
            for path in self._finder.verilog
            if isinstance(project, Revision) or not project.on_disk(path).is_symlink()
        }
        self._finder.verilog = list(self.files)
        # An `include can name a file of any ending, and a `.h` file that none names is most likely C.
        named = {name.decode(errors="replace") for data in self.files.values() for name in _INCLUDED.findall(data)}
        others = (path for path in project.paths if path not in self.files and posixpath.basename(path) in named)
        self.files |= {path: project.read(path) for path in others if not hdl.is_verilog(path) and project.exists(path)}
        self.files = {
            path: data
            for path, data in self.files.items()
            if not path.endswith((".h", ".inc")) or posixpath.basename(path) in named or b"`define" in data
        }
        self.changed: Collection[str] = ()
        """The files that differ on the other side."""
        self._code = functools.cache(lambda path: code(self.files[path]))
        self.units = functools.cache(lambda path: units(self.files.get(path, b"")))
        self.users = functools.cache(self._users)
        self._values_under = functools.cache(self._instance_values)

    def modules(self, path: str) -> list[str]:
        return [name for name, keyword in self.units(path).items() if keyword.endswith("module")]

    @functools.cached_property
    def _all_modules(self) -> set[str]:
        """Found roughly, for speed. One that is missed is only read for nothing."""
        return {name.decode() for data in self.files.values() for name in _MODULE.findall(data)}

    def design(self, path: str, top: str, below: Collection[str] | None = None) -> Design:
        """A file with its headers, packages and data, and its submodules, or only those `below`. Raises InputError."""
        finder = self._finder.under((), {}, [name for name in self.settings.preferred if name in self.files])
        known = self._all_modules - set(below) if below is not None else set()
        paths = [path, *finder.needed([path], known=known)]
        paths = [*self._switches(paths), *paths]
        design = self._arranged(paths, path, top)
        missing = {
            name.encode()
            for fault in hdl.syntax_errors(design)
            if fault.code == "UnknownDirective"
            for name in re.findall(r"`(\w+)", fault.message)
        }
        if providers := [found for name in sorted(missing) for found in self._defining(name, path)[:1]]:
            paths = list(dict.fromkeys([*providers, *paths]))
            design = self._arranged([*paths, *finder.needed(paths, known=known)], path, top)
        return design

    def _arranged(self, paths: list[str], own: str, top: str) -> Design:
        files = {path: self.project.read(path) for path in (*paths, *self._finder.data(paths))}
        design = arrange(files, self.project.folder)
        if not any(source.path == own for source in design.sources) and not hdl.names(design).public & {top}:
            design = structs.replace(design, sources=(*design.sources, Source(own, files[own])))
        keywords = {source.path: hdl.keywords_as_names(source) for source in design.sources}
        names = tuple(sorted(frozenset().union(*keywords.values())))
        return structs.replace(
            design,
            top=top,
            data=tuple(file for file in design.data if file.path not in design.files),
            includes=(*self.settings.includes, *design.includes),
            defines=self.settings.defines,
            grants=Grants(names, verilog_2005=tuple(path for path in keywords if keywords[path])),
        )

    def _defining(self, macro: bytes, near: str) -> list[str]:
        """The files of no module that define a macro, the nearest first."""
        found = (path for path in self._mentioning([macro]) if macro in _DEFINED.findall(self._code(path)))
        without_modules = (path for path in found if not self.modules(path))
        return sorted(without_modules, key=lambda path: -len(posixpath.commonprefix([path, near])))

    def _switches(self, paths: Collection[str]) -> list[str]:
        """The changed files that nothing includes, and that define a macro which these test."""
        tested = {name for path in paths if path in self.files for name in _TESTED.findall(self._code(path))}
        return [
            path
            for path in self.changed
            if path in self.files and path not in paths and not self.units(path)
            if tested.intersection(_DEFINED.findall(self._code(path))) and not self.includers(path)
        ]

    def _mentioning(self, words: Iterable[bytes]) -> list[str]:
        return sorted({path for word in words for path, data in self.files.items() if word in data})

    def includers(self, header: str) -> list[str]:
        name = posixpath.basename(header)
        found = self._mentioning([name.encode()])
        return [path for path in found if name in map(posixpath.basename, included(self.files[path]))]

    def dependents(self, path: str) -> set[str]:
        """The files that may read this one's packages, interfaces, macros or text, directly or not."""
        found, pending = {path}, [path]
        for source in pending:
            users = self.includers(source) if source in self.files else []
            words = [name.encode() for name in self.units(source) if name not in self.modules(source)]
            if source not in self.files:  # data
                words = [posixpath.basename(source).encode()]
            elif not users or source == path:
                words += _DEFINED.findall(self._code(source))
            pending += [user for user in dict.fromkeys([*users, *self._mentioning(words)]) if user not in found]
            found.update(pending)
        return found & self.files.keys()

    def is_testbench(self, path: str, module: str) -> bool:
        """Whether a module has no ports, starts by itself, and is not instantiated."""
        header = rb"\bmodule\s+%s\s*(#\s*\((?:[^;()]|\([^;()]*\))*\)\s*)?(\(\s*\)\s*)?;" % re.escape(module.encode())
        return bool(re.search(header, self._code(path))) and b"initial" in self._code(path) and not self.users(module)

    def _users(self, module: str) -> list[str]:
        """The files that seem to instantiate a module."""
        use = re.compile(rb"(?<!module )\b%s\b\s*(#|`|[\\\w]\S*\s*[\[(])" % re.escape(module.encode()))
        return [path for path in self._mentioning([module.encode()]) if use.search(self._code(path))]

    def parameter_sets(self, path: str, module: str) -> list[ParameterSet]:
        """What the module's instances override, as each hierarchy above it elaborates them, the nearest first."""
        above, names = dict.fromkeys(self.users(module)), {module}
        pending = list(above)
        for user in pending:
            parents = [found for name in self.modules(user) for found in self.users(name)] + self.includers(user)
            names.update(self.modules(user))
            pending += [parent for parent in dict.fromkeys(parents) if parent not in above]
            above |= dict.fromkeys(parents)
        sets = [values for name, values in self.settings.parameters if name == module]
        for user in filter(self.modules, above):
            is_root = any(set(self.users(name)) <= {user} for name in self.modules(user))
            given = [pair for pair in self.settings.parameters if pair[0] in self.modules(user)]
            for top, values in [("", ()), *given] if is_root or user in self.users(module) else given:
                files, found = self._values_under(user, frozenset(names), top, values)
                sets += found.get(module, []) if path in files else []
        return list(dict.fromkeys(sets))

    def _instance_values(
        self, path: str, below: frozenset[str], top: str, values: ParameterSet
    ) -> tuple[Collection[str], dict[str, list[ParameterSet]]]:
        try:
            design = structs.replace(self.design(path, top, below), parameters=values)
        except InputError:  # it could be built in several ways
            return (), {}
        return design.files, instance_values(design, with_types=True)
