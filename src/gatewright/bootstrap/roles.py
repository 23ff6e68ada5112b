"""Telling the design's files from the checks', where a glob, a list or a habit has put one file under both."""

from collections.abc import Collection, Sequence

from ..hdl import is_verilog
from ..pack import AnyCheck, Cocotb, Command, Equivalent
from ..pack.schema import is_glob
from .discover import Finder
from .project import Project


class Roles:
    """`benches` are the files that only check, and `written` those of them that the agent writes."""

    def __init__(
        self,
        project: Project,
        finder: Finder,
        checks: Sequence[AnyCheck],
        edit: Collection[str],
        sources: Collection[str],
    ) -> None:
        settings = project.harness.settings
        self._project, self._finder, self._checks, self._edit = project, finder, checks, edit
        self.named = {project.locate(name): name for name in (*(settings.edit or ()), *settings.sources)}
        """The files that `edit` and `sources` name one by one."""
        by_checks = (name for check in (*settings.checks, *(settings.hidden or ())) for name in check.paths)
        self._named_by_checks = {project.locate(name) for name in by_checks}
        self._grades = any(check.verifies_testbench for check in checks)
        # A flow that compiles for itself lists all that it needs, the design too.
        listed = {path for check in checks if not isinstance(check, Command | Cocotb) for path in check.paths}
        shared = {
            path
            for path in listed
            if path in edit or path in sources or (settings.edit is None and self._has_top(path))
        }
        self.design = {path for path in shared if not self._only_checks(path)}
        """The design's files that a check lists too, as a simulator's command line would."""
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
            raise project.harness.error(name, f'"{name}" checks the design, so it cannot be edited too. {fix}')

    def _has_top(self, path: str) -> bool:
        is_reference = any(isinstance(check, Equivalent) and path in check.paths for check in self._checks)
        return (
            not is_reference
            and self._project.exists(path)
            and self._project.harness.settings.top in self._finder.defined([path])
        )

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
        others = [each for each in self._edit if each != path and not is_glob(each) and not self._is_testbench(each)]
        listed = [each for check in self._checks for each in check.paths if self._is_testbench(each)]
        is_reference = any(isinstance(check, Equivalent) and path in check.paths for check in self._checks)
        alone = not others and not self._project.harness.settings.sources and not is_reference
        return alone and self._project.exists(path) and bool(self._finder.defined([path]) & self._finder.used(listed))
