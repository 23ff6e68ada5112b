"""Expands the paths that a user names, each through the provider that understands it."""

from ..tools import InputError
from .bender import BenderPackage
from .file_lists import FileList
from .fusesoc_cores import FuseSocCore
from .paths import Project
from .provider import FoundTest, SourceProvider, Sources


class PlainPaths(SourceProvider):
    """A file, a glob or a folder stands for the files that it matches."""

    @staticmethod
    def reads(path: str) -> bool:
        return True

    def provide(self, path: str, target: str = "") -> Sources:
        return Sources(tuple(self.project.expand(path, required=False)))


PROVIDERS: list[type[SourceProvider]] = [FileList, FuseSocCore, BenderPackage, PlainPaths]
"""The first that reads a path provides for it."""


class Collector:
    """Gathers, over all the paths that it expands, what their providers give beside the files."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.includes: list[str] = []
        self.defines: dict[str, str] = {}
        self.parameters: dict[str, str] = {}
        self.tests: list[FoundTest] = []
        self.manifests: list[str] = []

    def expand(self, path: str, target: str = "", *, required: bool = True) -> list[str]:
        """The files that a path stands for."""
        before, _, after = path.rpartition(":")
        if not target and any(provider.has_targets and provider.reads(before) for provider in PROVIDERS):
            path, target = before, after
        provider = next(provider for provider in PROVIDERS if provider.reads(path))
        found = provider(self._project).provide(path, target)
        if required and not found.files and not found.manifests:
            raise self._project.missing(path)
        if found.missing:
            raise InputError(found.missing[0])
        self.includes += found.includes
        self.defines |= found.defines
        self.parameters |= found.parameters
        self.tests += [test for test in found.tests if test not in self.tests]
        self.manifests += found.manifests
        return list(found.files)
