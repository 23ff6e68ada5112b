"""Searches a repository for the modules, packages, headers and data that some files need, and for testbenches."""

import functools
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping

from ..hdl import Design, Source, is_verilog, names
from ..hdl.scanning import code, included, scopes, strings, units
from ..tools import InputError
from .arrangement import data_locations
from .paths import Project

_REFERENCE = re.compile(
    r"(?i)(^|[/_.-])(golden|gold|ref|reference|solutions?|expected|netlist|synth|build|backup|old)($|[/_.-])"
)
_MODEL = re.compile(r"(?i)(^|_)(ref|reference|gold|golden|model|bfm|stimulus|monitor|checker)($|_)|^RefModule$")
_PORTLESS = re.compile(rb"\bmodule\s+\w+\s*(#\s*\((?:[^;()]|\([^;()]*\))*\)\s*)?(\(\s*\)\s*)?;")


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def is_model(name: str) -> bool:
    """Whether a module's name says that it is there to check another."""
    return bool(_MODEL.search(name))


class Finder:
    """Reads files under the given include folders and defines. Paths are from the project's root."""

    def __init__(
        self, project: Project, includes: Collection[str] = (), defines: tuple[tuple[str, str], ...] = ()
    ) -> None:
        self._preferred: Collection[str] = ()
        self.project, self._includes, self._defines = project, includes, defines
        self._units = functools.cache(lambda path: units(project.read(path)))

    def under(self, includes: Iterable[str], defines: Mapping[str, str], preferred: Iterable[str] = ()) -> "Finder":
        """With more include folders and defines. Where a module is in several files, a `preferred` one is taken."""
        finder = Finder(
            self.project, (*includes, *self._includes), tuple((dict(self._defines) | dict(defines)).items())
        )
        finder._units, finder._preferred = self._units, set(preferred)
        if set(finder._includes) == set(self._includes) and finder._preferred <= set(self.verilog):
            finder.verilog = self.verilog
        return finder

    @functools.cached_property
    def verilog(self) -> list[str]:
        project = self.project
        libraries = [
            path
            for folder in self._includes
            for path in project.expand(str(project.on_disk(folder) / "*"), required=False)
        ]
        paths = dict.fromkeys([*project.paths, *libraries, *sorted(self._preferred)])
        return [path for path in paths if is_verilog(path) and project.exists(path)]

    def design(self, paths: Iterable[str]) -> Design:
        sources = tuple(Source(path, self.project.read(path)) for path in paths if is_verilog(path))
        return Design(sources, includes=tuple(self._includes), defines=self._defines)

    def defined(self, paths: Iterable[str]) -> set[str]:
        return {name for path in paths if is_verilog(path) for name in self._units(path)}

    def modules(self, path: str) -> list[str]:
        return [name for name, keyword in self._units(path).items() if keyword == "module"]

    def instantiated(self, paths: Iterable[str]) -> frozenset[str]:
        return names(self.design(paths)).instantiated

    def used(self, paths: Collection[str]) -> set[str]:
        """The modules that these files instantiate and the packages that they name."""
        packages = {name for path in paths if is_verilog(path) for name in scopes(self.project.read(path))}
        found = names(self.design(paths))
        interfaces = found.port_types & self._interfaces if found.port_types else frozenset()
        return set(found.instantiated) | interfaces | (packages - found.declared - {"std"})

    @functools.cached_property
    def _interfaces(self) -> set[str]:
        paths = (path for path in self.verilog if b"endinterface" in self.project.read(path))
        return {name for path in paths for name, keyword in self._units(path).items() if keyword == "interface"}

    def _global_modules(self, paths: Collection[str]) -> set[str]:
        """The modules that these files reach by a path, and nothing instantiates, such as a vendor's `glbl`."""
        found = names(self.design(paths))
        return {
            name
            for name in found.path_heads - found.declared
            if any(self._is_global(path, name) for path in self.verilog if name.encode() in self.project.read(path))
        }

    def _is_global(self, path: str, name: str) -> bool:
        return self.modules(path) == [name] and self.is_testbench(path) and not self.instantiated([path])

    def definition(self, unit: str, near: str, excluded: Collection[str]) -> str | None:
        """The file that defines a module or package. Of several, the nearest, and then one that is no reference."""
        word = unit.encode()
        read = self.project.read
        found = [
            path for path in self.verilog if path not in excluded and word in read(path) and unit in self._units(path)
        ]
        return self._nearest(found, near, unit)

    def _nearest(self, found: list[str], near: str, name: str) -> str | None:
        def rank(path: str) -> tuple[int, bool, bool, int]:
            shared = len(posixpath.commonpath([f"/{path}", f"/{near}"]).rstrip("/").split("/"))
            return -shared, bool(_REFERENCE.search(path)), stem(path) != name, path.count("/")

        found = sorted([path for path in found if path in self._preferred] or found, key=rank)
        if (
            len(found) > 1
            and rank(found[0]) == rank(found[1])
            and self.project.read(found[0]) != self.project.read(found[1])
        ):
            raise self.project.error("sources", f"`{name}` is in both {found[0]} and {found[1]}. List the one to use.")
        return found[0] if found else None

    def needed(
        self,
        paths: Collection[str],
        excluded: Collection[str] = (),
        known: Collection[str] = (),
        among: Collection[str] | None = None,
    ) -> list[str]:
        """The other files that these need, directly or not: headers, and the modules and packages that are not `known`.

        The repository is searched, but for `excluded`, and the nearest match is taken. With `among`, only those files
        are searched, and every match is taken, since the user listed them all.
        """
        held, tried = list(paths), set(known)

        def headers(name: str, user: str) -> list[str | None]:
            if among is None:
                return [self._header(name, user, held, excluded)]
            return [path for path in among if posixpath.basename(path) == posixpath.basename(name)]

        def definitions(unit: str) -> list[str | None]:
            if among is None:
                return [self.definition(unit, held[0], excluded)]
            return [path for path in among if unit in self._units(path)]

        def take(found: list[str | None]) -> None:
            held.extend(path for path in found if path and path not in held)

        visited = 0
        while visited < len(held):
            for path in filter(is_verilog, held):  # this also visits what it appends
                for name in included(self.project.read(path)):
                    take(headers(name, path))
            visited = len(held)
            for unit in sorted((self.used(held) | self._global_modules(held)) - tried):
                tried.add(unit)
                if unit not in self.defined(held):
                    take(definitions(unit))
        return held[len(paths) :]

    def needed_with_data(self, paths: Collection[str], excluded: Collection[str], known: Collection[str]) -> list[str]:
        """What `needed` gives, and then the data files that any of them reads."""
        more = self.needed(paths, excluded, known)
        return [*more, *self.data([*paths, *more])]

    def _header(self, name: str, user: str, held: Collection[str], excluded: Collection[str]) -> str | None:
        project = self.project
        for folder in (posixpath.dirname(user), *self._includes, project.folder, ""):
            path = posixpath.normpath(posixpath.join(folder, name))
            if not path.startswith(("/", "../")) and project.exists(path):
                return None if path in excluded else path
        ending = f"/{posixpath.normpath(name)}"
        if any(path.endswith(ending) for path in held):
            return None
        found = [path for path in self.verilog if path.endswith(ending) and path not in excluded]
        try:
            return self._nearest(found, user, name)
        except InputError:
            return None  # it may be in a branch that is not compiled, and if not, the compiler names it

    def data(self, paths: Iterable[str], excluded: Collection[str] = ()) -> list[str]:
        """The files whose names stand in quotes in source that opens files."""
        project = self.project
        verilog = [path for path in paths if is_verilog(path)]
        if not any(re.search(rb"\$(readmem|fopen)", project.read(path)) for path in verilog):
            return []
        found = []
        for user in verilog:
            for name in strings(project.read(user)):
                inside = (
                    path for path in data_locations(project.folder, user, name) if not path.startswith(("/", ".."))
                )
                found.append(next(filter(project.exists, inside), None))
        return [path for path in dict.fromkeys(found) if path and not is_verilog(path) and path not in excluded]

    def imported(self, paths: Collection[str]) -> list[str]:
        """The Python modules beside these files that they import, directly or not."""
        held = list(paths)
        for path in (path for path in held if path.endswith(".py") and self.project.exists(path)):
            for name in re.findall(rb"(?m)^\s*(?:from|import)\s+(\w+)", self.project.read(path)):
                sibling = posixpath.join(posixpath.dirname(path), f"{name.decode()}.py")
                if sibling not in held and self.project.exists(sibling):
                    held.append(sibling)
        return held[len(paths) :]

    def has_portless_module(self, path: str) -> bool:
        return bool(_PORTLESS.search(code(self.project.read(path))))

    def is_testbench(self, path: str) -> bool:
        """Whether a file has a module with no ports, and something to start it."""
        return b"initial" in self.project.read(path) and self.has_portless_module(path)

    def testbenches(self, excluded: Collection[str]) -> dict[str, set[str]]:
        """The testbenches, and the modules that each takes from elsewhere.

        Those in or below the home folder are taken, if there are any.
        """
        paths = (path for path in self.verilog if path not in excluded and self.is_testbench(path))
        found = {path: set(self.instantiated([path])) - self.defined([path]) for path in paths}
        near = {path: used for path, used in found.items() if used and path.startswith(f"{self.project.folder}/")}
        return near or {path: used for path, used in found.items() if used}

    def testbenches_of(self, top: str, excluded: Collection[str] = ()) -> list[str]:
        return [path for path, used in self.testbenches(excluded).items() if top in used]
