"""Resolves the design that one check names for itself, in a harness that has several tops."""

from collections.abc import Collection, Sequence

from msgspec import structs

from ..hdl import is_verilog
from ..pack import AnyCheck, CheckDesign, Harness, Role
from ..project import Collector, Finder, Project
from ..tools import suggest


class OwnDesigns:
    """`shared` are the harness's own `edit` and `sources`, which are preferred to other files of the same module."""

    def __init__(
        self, harness: Harness, finder: Finder, shared: Sequence[str], private: Collection[str], manifests: list[str]
    ) -> None:
        self._harness, self._finder, self._shared, self._private = harness, finder, shared, private
        self._project: Project = finder.project
        self._manifests = manifests

    def resolved(self, check: AnyCheck, written: CheckDesign, withheld: Collection[str]) -> AnyCheck:
        """The check with all its design's files under `design`, and all its testbench's under `files`.

        None of the `withheld` files is added to the testbench.
        """
        collector = Collector(self._project)
        sources = [path for name in written.sources for path in collector.expand(name) if is_verilog(path)]
        self._manifests += collector.manifests
        includes = tuple(dict.fromkeys([*map(self._project.folder_named, written.includes), *collector.includes]))
        defines = collector.defines | {name: value or "1" for name, value in written.defines.items()}
        finder = self._finder.under(includes, defines, preferred=self._shared)
        is_flow = check.role is Role.FLOW
        if is_flow and sources:  # it compiles these and no others
            sources += finder.needed(sources, self._private, known=finder.used(sources))
        else:
            sources += self._found(finder, written.top, sources, () if is_flow else check.paths)
        files = list(check.files)
        if check.role is Role.PYTHON:
            files += finder.imported(files)
        if check.role in (Role.BENCH, Role.PYTHON):
            files = [path for path in files if path not in sources]
            if verilog := list(filter(is_verilog, files)):
                files += finder.needed_with_data(verilog, {*sources, *withheld}, finder.defined(sources))
            # What an agent may edit is sealed, even where it only serves the testbench.
            sources += [path for path in files if path in self._shared]
            files = [path for path in files if path not in self._shared]
        if clash := next((path for path in sources if path in self._private), None):
            raise self._harness.error(written.top, f'"{clash}" is private, so it cannot be part of the design.')
        if written.top not in (modules := finder.defined(sources)):
            raise self._harness.error(
                written.top, f'there is no module "{written.top}".{suggest(written.top, modules)}'
            )
        design = CheckDesign(written.top, tuple(dict.fromkeys(sources)), includes, defines)
        return structs.replace(check, files=tuple(dict.fromkeys(files)), design=design)

    def _found(self, finder: Finder, top: str, listed: list[str], of_check: Collection[str]) -> list[str]:
        excluded = {*self._private, *(path for path in of_check if path not in self._shared)}
        if not top:
            raise self._harness.error("design", '"design" needs its `top`.')
        homes = [] if top in finder.defined(listed) else [finder.definition(top, self._project.folder, excluded)]
        if None in homes:
            raise self._harness.error(top, f'there is no module "{top}".{suggest(top, finder.defined(finder.verilog))}')
        files = [path for path in homes if path]
        return [*files, *finder.needed([*listed, *files], excluded, known=[top])]
