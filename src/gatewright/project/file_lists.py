"""Provides the sources of a `.f` file list."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..hdl import is_verilog
from ..hdl.scanning import units
from ..tools import InputError
from .command_lines import LIST_SUFFIXES, CommandReader, Word
from .paths import Project
from .provider import SourceProvider, Sources
from .simulator_options import LIST_DIALECT


class FileList(SourceProvider):
    """A list gives sources, include folders, defines and parameters. Other options are passed over."""

    @staticmethod
    def reads(path: str) -> bool:
        return path.lower().endswith(LIST_SUFFIXES)

    def provide(self, path: str, target: str = "") -> Sources:
        project = self.project
        reader = _ListReader(project)
        for listing in project.expand(path, required=False):
            reader.start(project.on_disk(listing))
        listed = reader.compilation("")

        def inside(paths: Iterable[str]) -> tuple[str, ...]:
            return tuple(project.inside(Path(path)) for path in paths)

        files = list(filter(is_verilog, inside(listed.sources)))
        libraries = [path for path in inside(listed.libraries) if is_verilog(path) and path not in files]
        defined = {name for path in files for name in units(project.read(path))} if libraries else set()
        for library in libraries:
            own = set(units(project.read(library)))
            if not own or own - defined:
                files.append(library)
                defined |= own
        # The modules in a `-y` folder are found by name, like any other that is missing.
        includes = inside((*listed.includes, *listed.library_folders))
        return Sources(tuple(files), includes, listed.defines, listed.parameters, manifests=inside(listed.lists))


class _ListReader(CommandReader):
    """A harness names no working folder, so the outermost list's, its own and the root are tried."""

    def __init__(self, project: Project) -> None:
        super().__init__(LIST_DIALECT, project.home, os.environ, lambda path: project.read(project.inside(path)))
        self._project = project
        self._working: list[Path] = []

    def start(self, listing: Path) -> None:
        self._working = [listing.parent, self._project.home, self._project.root]
        self.read_list(listing, beside=True)

    def shown(self, listing: Path) -> str:
        return os.path.relpath(listing)

    def bases(self, listing: Path, words: Sequence[Word], *, beside: bool) -> list[Path]:
        # A list whose sources are not in the working folder was written for `-F`, however it is named.
        names = [word.text.replace('"', "") for word in words if word.text[0] not in "+-"]
        if beside or not all(self._files(name, self._working) for name in filter(is_verilog, names)):
            return [listing.parent, *self._working]
        return [*self._working, listing.parent]

    def locate(self, name: Word, bases: Sequence[Path], *, folder: bool = False) -> list[Path]:
        project = self._project
        if folder:
            folders = (project.on_disk(project.locate(name.text, base)) for base in bases)
            found = [path for path in folders if path.is_dir()][:1]
        else:
            found = self._files(name.text, bases)
        if found or (folder and "$" not in name.text):  # simulators go on past a folder that is absent
            return found
        fix = " Set that variable." if "$" in name.text else project.hint(name.text)
        raise InputError(f'{name.origin}: there is no {"folder" if folder else "file"} "{name.text}".{fix}')

    def _files(self, name: str, bases: Sequence[Path]) -> list[Path]:
        project = self._project
        for base in bases:
            if found := project.expand(str(project.on_disk(project.locate(name, base))), required=False):
                return [project.on_disk(path) for path in found]
        return []
