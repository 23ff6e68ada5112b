"""Resolves a harness's paths into the design's sources, each check's files, and the editable and private ones."""

import posixpath
from collections.abc import Iterable
from typing import Any

from msgspec import structs

from ..hdl import is_header, is_verilog
from ..pack import AnyCheck, CheckDesign, Harness, Role, Simulate
from ..project import Collector, Finder, Project, is_external, is_glob, stem
from ..project.neighbourhood import neighbourhood
from ..tools import nearest, suggest
from .fixed_design import FixedDesign, fixed_design
from .own_design import OwnDesigns
from .roles import Roles, infer_top
from .sby_jobs import top_of_job, with_job


class Layout:
    """Resolves a harness's names against the repository. All paths here are from the project's root."""

    def __init__(self, harness: Harness, project: Project) -> None:
        self._project, self._harness = project, harness
        settings = harness.settings
        self._collector = collector = Collector(project)
        self.checks = [self._resolved(check) for check in settings.checks]
        self.hidden = [self._resolved(check) for check in settings.hidden or ()]
        if not settings.top and settings.edit is None and not any(check.design for check in self._all_checks):
            settings = structs.replace(settings, top=next(filter(None, map(top_of_job, self.checks)), ""))
            self._harness = structs.replace(harness, settings=settings)
        self.private = self._expanded(settings.private)
        self.read, self.skills, self.data = map(self._expanded, (settings.read, settings.skills, settings.data))
        self.edit = [path for name in settings.edit or () for path in self._editable(name)]
        self.sources = [path for path in self._expanded(settings.sources) if is_verilog(path)]
        self.includes = list(dict.fromkeys([*map(project.folder_named, settings.includes), *collector.includes]))
        self.defines = tuple(
            (collector.defines | {name: value or "1" for name, value in settings.defines.items()}).items()
        )
        self.parameter_sets = tuple(tuple((collector.parameters | own).items()) for own in settings.parameters or ({},))
        self._finder = Finder(project, self.includes, self.defines)
        self.protected: list[str] = []
        """What a glob in `edit` matches, but may not change."""
        if any(check.design for check in self._all_checks):
            self._lay_out_several()
        else:
            self._lay_out()
        self.private = sorted(self._private_files())
        # What a testbench reads is the design's too only if `data` says so, for it may be the expected values.
        read_by_tests = {
            path for check in self._all_checks if check.is_test and check.runs_testbench for path in check.paths
        }
        read_by_designs = self._finder.data([*self._present(), *self.own_sources], {*self.private, *read_by_tests})
        self.data = list(dict.fromkeys([*self.data, *read_by_designs]))
        self.read = [path for path in self.read if path not in self.private]

    def _lay_out(self) -> None:
        """The harness's own design, and the checks of it."""
        settings = self._harness.settings
        if fixed := fixed_design(
            settings.top, self._finder, self._all_checks, self.sources, self.edit, self._private_files()
        ):
            self._edit_testbench(fixed)
        else:
            self._separate()
            self.top: str = settings.top or infer_top(
                self._finder, self._all_checks, self.sources, self.edit, self._private_files()
            )
        self._complete_design()
        if not self.checks:
            provided = [test.files for test in self._collector.tests]
            tests = provided or [(path,) for path in self._finder.testbenches_of(self.top, self._private_files())]
            self.checks = [Simulate(files=files) for files in tests]
        self.checks = [self._completed(check, self._private_files() - set(self.private)) for check in self.checks]
        self.hidden = [self._completed(check, ()) for check in self.hidden]

    def _lay_out_several(self) -> None:
        """Some checks have designs of their own. The harness's is that of the first, unless it names another."""
        settings, project = self._harness.settings, self._project
        named = {project.locate(name) for name in settings.edit or ()}
        benches = {path for check in self._all_checks if check.role is Role.BENCH for path in check.paths}
        fixed = {*benches, *self.private, project.origin, *self.manifests}
        self.protected = [path for path in self.edit if path in fixed and path not in named]
        self.edit = [path for path in self.edit if path not in self.protected]
        shared = [path for path in (*self.sources, *self.edit) if is_verilog(path) and project.exists(path)]
        designs = OwnDesigns(self._harness, self._finder, shared, self._private_files(), self.manifests)
        own = next(check.design for check in self._all_checks if check.design)
        main = CheckDesign(settings.top, settings.sources) if settings.top else own

        def resolved(check: AnyCheck, withheld: set[str]) -> AnyCheck:
            if check.role is Role.FLOW and not check.design:  # it may compile any of the files
                return check
            return designs.resolved(check, check.design or main, withheld)

        only_hidden = self._private_files() - set(self.private)
        self.checks = [resolved(check, only_hidden) for check in self.checks]
        self.hidden = [resolved(check, set()) for check in self.hidden]
        if settings.edit is None:
            self.edit = [path for path in self.own_sources if not is_external(path) and path not in self.sources]
        for path in named & benches:
            if project.exists(path) and is_verilog(path) and self._finder.is_testbench(path):
                raise self._harness.error("edit", f'"{path}" checks the design, so it cannot be edited too.')
        self.top = main.top
        editable = (path for path in self.edit if is_verilog(path) and not is_glob(path))
        self.sources = list(dict.fromkeys([*self.sources, *editable]))

    @property
    def own_sources(self) -> list[str]:
        """The files of the checks' own designs."""
        return list(dict.fromkeys(path for check in self._all_checks if check.design for path in check.design.sources))

    @property
    def manifests(self) -> list[str]:
        return self._collector.manifests

    @property
    def _all_checks(self) -> list[AnyCheck]:
        return [*self.checks, *self.hidden]

    def _expanded(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(path for name in names for path in self._collector.expand(name)))

    def _editable(self, name: str) -> list[str]:
        pattern = self._project.pattern(name)
        if is_external(pattern) or pattern.startswith(".git/") or pattern == self._project.origin:
            raise self._harness.error(name, f'"{name}" cannot be edited: it is the harness, or outside the project.')
        found = self._collector.expand(name, required=False)
        if not found and not is_glob(pattern):
            if self._project.exists(pattern):
                raise self._project.missing(name)
            for path in self._project.paths:
                if path.lower() == pattern.lower():
                    raise self._harness.error(
                        name, f'there is no file "{name}". Did you mean "{posixpath.basename(path)}"?'
                    )
        if not found and "," in name:
            raise self._harness.error(name, f'there is no file "{name}".{self._project.hint(name)}')
        return [*found, pattern] if is_glob(pattern) else found or [pattern]

    def _resolved(self, check: AnyCheck) -> AnyCheck:
        project = self._project
        written = {project.locate(name) for name in self._harness.settings.edit or ()}

        def expand(name: str) -> list[str]:
            # An editable file need not exist yet.
            is_editable_file = project.locate(name) in written and not is_glob(project.pattern(name))
            return [project.locate(name)] if is_editable_file else self._collector.expand(name)

        fields: dict[str, Any] = {}
        for field in check.path_fields:
            value = getattr(check, field)
            names = [value] if isinstance(value, str) else value
            paths = tuple(dict.fromkeys(path for name in names if name for path in expand(name)))
            fields[field] = "".join(paths[:1]) if isinstance(value, str) else paths
        return with_job(structs.replace(check, **fields).relative_to(project.home), project)

    def _private_files(self) -> set[str]:
        """The private files, and those that only hidden checks use."""
        visible = {path for check in self.checks for path in check.paths} | {*self.sources, *self.edit}
        visible |= {path for check in self.checks if check.design for path in check.design.sources}
        return {*self.private, *(path for check in self.hidden for path in check.paths if path not in visible)}

    def _edit_testbench(self, fixed: FixedDesign) -> None:
        """Give the editable files to each check that runs a testbench or, if none has one yet, that grades it."""
        self.top, self.edit = fixed.top, fixed.written
        benches = {path for check in self._all_checks for path in check.paths} - set(fixed.design)
        kept = (path for path in self.sources if path not in {*benches, *fixed.written, *self.private})
        self.sources = list(
            dict.fromkeys([*(path for path in kept if not self._finder.is_testbench(path)), *fixed.design])
        )
        unlisted = [path for path in fixed.written if is_verilog(path) and path not in benches]
        has_bench = any(check.files for check in self.checks if check.runs_testbench)

        def given(check: AnyCheck) -> AnyCheck:
            check = _without(check, set(fixed.design))
            takes = check.runs_testbench and (check.files or not has_bench)
            return structs.replace(check, files=(*check.files, *unlisted)) if takes else check

        self.checks, self.hidden = list(map(given, self.checks)), list(map(given, self.hidden))

    def _separate(self) -> None:
        """Take out of the design the files that are there to check it, and the reverse."""
        project = self._project
        roles = Roles(self._harness.settings, self._finder, self._all_checks, self.edit, self.sources)
        if clash := next((roles.named[path] for path in self.private if path in roles.named), None):
            raise self._harness.error(clash, f'"{clash}" is private, so it cannot be part of the design.')
        design = roles.design - set(self.private)
        self.checks, self.hidden = (
            [_without(check, design) for check in checks] for checks in (self.checks, self.hidden)
        )
        others = roles.benches | {*self.private, project.origin, *self.manifests}
        self.protected = [path for path in self.edit if path in others and path not in roles.written]
        self.edit = list(dict.fromkeys(path for path in self.edit if path not in self.protected))
        paths = [
            *self.sources,
            *sorted(design),
            *(path for path in self.edit if is_verilog(path) and not is_glob(path)),
        ]
        self.sources = list(dict.fromkeys(path for path in paths if path not in others))

    def _present(self) -> list[str]:
        return [path for path in self.sources if self._project.exists(path)]

    def _complete_design(self) -> None:
        finder, settings = self._finder, self._harness.settings
        excluded = self._private_files() | {
            path for check in self._all_checks if check.role is not Role.FLOW for path in check.paths
        }
        unwritten = any(
            is_glob(path) or (path in self.sources and not self._project.exists(path)) for path in self.edit
        )
        if self.top and self.top not in finder.defined(self._present()) and not unwritten:
            if home := finder.definition(self.top, (self.sources or [self._project.folder])[0], excluded):
                self.sources.append(home)
            elif not self.edit or all(self._is_written(path) for path in self.sources):
                modules = finder.defined(self._present() or finder.verilog)
                if not self.edit or (nearest(self.top, modules) and self.top not in self._harness.goal):
                    raise self._harness.error(self.top, f'there is no module "{self.top}".{suggest(self.top, modules)}')
        given = {path for name in settings.sources for path in self._collector.expand(name)}
        stems = [stem(path) for path in self.sources if not self._project.exists(path)]
        if present := self._present():
            self.sources += finder.needed(present, excluded, known=[self.top, *stems])
        if settings.edit is None:
            own = [path for path in self.sources if not is_external(path)]
            self.edit = [path for path in own if path not in given] or [
                path for path in own if self.top in finder.defined([path])
            ]

    def _is_written(self, path: str) -> bool:
        return is_header(path) or bool(self._finder.defined([path]))

    def _completed(self, check: AnyCheck, excluded: Iterable[str]) -> AnyCheck:
        """The check with the headers, modules and data that its Verilog needs."""
        if check.role is Role.PYTHON:
            return structs.replace(check, files=(*check.files, *self._finder.imported(check.files)))
        present = [path for path in check.files if is_verilog(path) and self._project.exists(path)]
        if not present or check.role is Role.FLOW:
            return check
        stems = [stem(path) for path in self.sources]
        known = [self.top, *self._finder.defined(self._present()), *stems]
        finder = self._finder
        if check.role is Role.REFERENCE:  # a reference uses the modules around it, and only then the design's
            own = [path for path in present if path not in self.sources]
            folders = set(map(posixpath.dirname, own))
            beside = [path for path in finder.verilog if posixpath.dirname(path) in folders]
            around = {*beside, *neighbourhood(self._project, own, self.sources)} - set(self.sources)
            finder = finder.under((), {}, around)
            known = list(set(known) - finder.defined(around))
        more = finder.needed_with_data(present, {*excluded, *self.sources}, known)
        return structs.replace(check, files=tuple(dict.fromkeys([*check.files, *more])))


def _without(check: AnyCheck, paths: set[str]) -> AnyCheck:
    """A reference that is also the starting design stays: that check compares with the pack's copy."""
    keep = check.role in (Role.REFERENCE, Role.FLOW)
    return check if keep else structs.replace(check, files=tuple(path for path in check.files if path not in paths))
