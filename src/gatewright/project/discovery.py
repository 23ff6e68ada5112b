"""Finds a module's sources, compile options and testbenches in a repository that does not list them."""

import functools
import re
from contextlib import suppress

from ..tools import InputError, suggest
from .bender import BenderPackage
from .design_split import Split, is_vendored, split
from .file_lists import FileList
from .finder import Finder, stem
from .provider import FoundTest, SourceProvider, Sources

_COMPILER = re.compile(r"\b(iverilog|verilator|vcs|xrun|vlog|xvlog)\b")
_BENDER_TESTS = "test+tb"


class Discovery(SourceProvider):
    """The target is a top module, and the search for it starts from the path."""

    @staticmethod
    def reads(path: str) -> bool:
        return False  # it has no file of its own, and is asked where the user names none

    def provide(self, path: str, target: str = "") -> Sources:
        project = self.project
        builds = [build for build in self._listed if target in self._finder.defined(build.files)]
        includes, defines = self._agreed_options(builds)
        finder = self._finder.under(includes, defines, preferred=(file for build in builds for file in build.files))
        top_file = finder.definition(target, project.locate(path), ())
        if top_file is None:
            raise project.error(
                target, f'there is no module "{target}".{suggest(target, finder.defined(finder.verilog))}'
            )
        files = (top_file, *finder.needed([top_file], known=[target]))
        known = {*finder.defined(files), *map(stem, files)}
        tests = tuple(
            FoundTest((bench, *finder.needed_with_data([bench], files, known)))
            for bench in finder.testbenches_of(target)
        )
        return Sources(files, includes, defines, tests=tests)

    def testbench(self, path: str) -> tuple[Split, Sources]:
        """What a testbench needs, and the options to compile it with. Raises InputError if that is ambiguous."""
        driven = self._finder.instantiated([path])
        builds = [build for build in self._listed if path in build.files]
        builds = builds or [build for build in self._listed if driven & self._finder.defined(build.files)]
        includes, defines = self._agreed_options(builds)
        finder = self._finder.under(includes, defines, preferred=(file for build in builds for file in build.files))
        files = [path, *finder.needed([path])]
        text = b" ".join(map(self.project.read, files))
        used = {name: value for name, value in defines.items() if name.encode() in text}
        is_complete = finder.instantiated(files) <= finder.defined(files)
        missing = () if is_complete else tuple(message for build in builds for message in build.missing)
        return split(finder, files), Sources(
            tuple(files), includes if b"`include" in text else (), used, missing=missing
        )

    def _agreed_options(self, builds: list[Sources]) -> tuple[tuple[str, ...], dict[str, str]]:
        """The include folders and defines that all these builds, or else all the makefile's commands, agree on."""
        first, *others = builds or self._makefile_builds() or [Sources()]
        includes = (path for path in first.includes if all(path in other.includes for other in others))
        defines = {
            name: value
            for name, value in first.defines.items()
            if all(other.defines.get(name) == value for other in others)
        }
        return tuple(dict.fromkeys(includes)), defines

    @functools.cached_property
    def _finder(self) -> Finder:
        return Finder(self.project)

    @functools.cached_property
    def _listed(self) -> list[Sources]:
        """What the project's file lists and Bender manifests give."""
        project, builds = self.project, []
        for path in (path for path in project.paths if not is_vendored(path)):
            with suppress(InputError):
                if FileList.reads(path):
                    builds.append(FileList(project).provide(str(project.on_disk(path))))
                elif BenderPackage.reads(path):
                    builds.append(BenderPackage(project).provide(str(project.on_disk(path)), _BENDER_TESTS))
        return builds

    def _makefile_builds(self) -> list[Sources]:
        makefile = self.project.locate("Makefile")
        if not self.project.exists(makefile):
            return []
        text = re.sub(r"\\\r?\n|#.*", " ", self.project.read(makefile).decode(errors="replace"))
        variables = dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", text))
        builds = []
        for recipe in re.findall(r"(?m)^\t.*", text):
            line = re.sub(r"\$[({](\w+)[)}]", lambda name: variables.get(name[1], ""), recipe)
            if _COMPILER.search(line):
                found = re.findall(r"\s(?:-D ?|\+define\+)(\w+)(?:=(\w+))?(?!\S)", line)
                builds.append(Sources(defines={name: value or "1" for name, value in found}))
        return builds
