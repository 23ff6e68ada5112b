"""Finds a module's sources, compile options and testbenches in a repository that does not list them."""

import re
from contextlib import suppress

from ..tools import InputError, suggest
from .file_lists import FileList
from .finder import Finder, stem
from .provider import FoundTest, SourceProvider, Sources

_COMPILER = re.compile(r"\b(iverilog|verilator|vcs|xrun|vlog|xvlog)\b")


class Discovery(SourceProvider):
    """The target is a top module, and the search for it starts from the path."""

    @staticmethod
    def reads(path: str) -> bool:
        return False  # it has no file of its own, and is asked where the user names none

    def provide(self, path: str, target: str = "") -> Sources:
        project = self.project
        includes, defines = self._agreed_options(target)
        finder = Finder(project, includes, tuple(defines.items()))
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

    def _agreed_options(self, top: str) -> tuple[tuple[str, ...], dict[str, str]]:
        """The include folders and defines that all the file lists, or else all the makefile's commands, agree on."""
        first, *others = self._listed_builds(top) or self._makefile_builds() or [Sources()]
        includes = (path for path in first.includes if all(path in other.includes for other in others))
        defines = {
            name: value
            for name, value in first.defines.items()
            if all(other.defines.get(name) == value for other in others)
        }
        return tuple(dict.fromkeys(includes)), defines

    def _listed_builds(self, top: str) -> list[Sources]:
        project, finder = self.project, Finder(self.project)
        builds = []
        for path in filter(FileList.reads, project.paths):
            with suppress(InputError):
                listed = FileList(project).provide(str(project.on_disk(path)))
                if top in finder.defined(listed.files):
                    builds.append(listed)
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
