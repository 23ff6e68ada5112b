"""Separates design files from testbench files, where a glob or a file list names both."""

import posixpath
from collections.abc import Collection, Sequence

from ..hdl import is_verilog
from ..pack import AnyCheck, Role, Settings
from ..project import Finder, find_top, is_glob, is_model, stem


def files_in_role(checks: Sequence[AnyCheck], *roles: Role) -> list[str]:
    return [path for check in checks if check.role in roles for path in check.paths]


def infer_top(
    finder: Finder, checks: Sequence[AnyCheck], sources: Sequence[str], edit: Sequence[str], secret: Collection[str]
) -> str:
    tests = [path for check in checks for path in check.paths]
    return find_top(finder, sources, edit, tests, files_in_role(checks, Role.REFERENCE), secret)


class Roles:
    """`benches` are the files that only check, and `written` those of them that the agent writes."""

    def __init__(
        self,
        settings: Settings,
        finder: Finder,
        checks: Sequence[AnyCheck],
        edit: Collection[str],
        sources: Collection[str],
    ) -> None:
        project = finder.project
        self._settings, self._references = settings, set(files_in_role(checks, Role.REFERENCE))
        self._project, self._finder, self._checks, self._edit = project, finder, checks, edit
        self.named = {project.locate(name): name for name in (*(settings.edit or ()), *settings.sources)}
        """The files that `edit` and `sources` name one by one."""
        by_checks = (name for check in (*settings.checks, *(settings.hidden or ())) for name in check.paths)
        self._named_by_checks = {project.locate(name) for name in by_checks}
        self._grades = any(check.verifies_testbench for check in checks)
        # A flow that compiles for itself lists all that it needs, the design too.
        listed = set(files_in_role(checks, Role.BENCH, Role.REFERENCE))
        shared = {
            path
            for path in listed
            if path in edit or path in sources or (settings.edit is None and self._has_top(path))
        }
        self.design = {path for path in shared if not self._only_checks(path)}
        """The design's files that a check lists too, as a simulator's command line would."""
        self.design |= self._used_by_design(listed, {*sources, *edit} - listed)
        self.benches = listed - self.design
        self.benches |= {
            path for check in checks for path in check.paths if path not in self.named and not is_verilog(path)
        }
        self.benches |= {
            path for path in edit if path not in self.named and not is_glob(path) and self._is_testbench(path)
        }
        self.written = {path for path in edit if path in self.benches and path in self.named}
        if self.written and not self._grades:
            name = self.named[min(self.written)]
            fix = "To evolve a testbench, add a `mutation` or `coverage` check."
            raise project.error(name, f'"{name}" checks the design, so it cannot be edited too. {fix}')

    def _used_by_design(self, listed: Collection[str], others: Collection[str]) -> set[str]:
        """The checks' files that the starting design needs. A module that a testbench uses for itself is never one."""
        project, finder, settings = self._project, self._finder, self._settings
        never_design = {path for name in settings.private for path in project.expand(name)} | self._references
        benches = [path for path in listed if self._is_testbench(path)]
        candidates = {path for path in listed if is_verilog(path) and project.exists(path)} - {*benches, *self.design}
        if not candidates:
            return set()
        own = [path for path in {*self.design, *others} if project.exists(path) and not self._is_testbench(path)]
        if not own and settings.edit is None and not settings.top:
            driven = finder.instantiated(benches) - finder.defined(benches)
            homes = [
                path
                for path in candidates - never_design
                if finder.defined([path]) & driven and not is_model(stem(path))
            ]
            own = homes if len(homes) == 1 and driven <= finder.defined(candidates) else []
        used_by_benches = finder.needed(sorted(benches), among=sorted(candidates - set(own)))
        visible = {path for check in self._checks[: len(settings.checks)] for path in check.paths}
        folders = set(map(posixpath.dirname, own))
        is_written = all(map(project.exists, self._edit))  # or else an agent may be meant to write the module

        def may_be_design(path: str) -> bool:
            is_open = path in visible or path in self._edit or posixpath.dirname(path) in folders
            return is_open and (
                not finder.modules(path) or (path not in used_by_benches and (is_written or path in self._edit))
            )

        needed = finder.needed(sorted(own), among=sorted(filter(may_be_design, candidates - never_design)))
        return {*own, *needed} & candidates

    def _has_top(self, path: str) -> bool:
        if path in self._references or not self._project.exists(path):
            return False
        return self._settings.top in self._finder.defined([path])

    def _is_testbench(self, path: str) -> bool:
        return is_verilog(path) and self._project.exists(path) and self._finder.is_testbench(path)

    def _only_checks(self, path: str) -> bool:
        if not is_verilog(path) or self._is_testbench(path):
            return True
        return (
            path not in self.named
            and path in self._named_by_checks
            and not self._has_top(path)
            and not self._is_driven(path)
        )

    def _is_driven(self, path: str) -> bool:
        """Whether a file is all the design that there is for the listed testbenches to drive."""
        others = [
            other for other in self._edit if other != path and not is_glob(other) and not self._is_testbench(other)
        ]
        listed = [file for check in self._checks for file in check.paths if self._is_testbench(file)]
        alone = not others and not self._settings.sources and path not in self._references
        return alone and self._project.exists(path) and bool(self._finder.defined([path]) & self._finder.used(listed))
