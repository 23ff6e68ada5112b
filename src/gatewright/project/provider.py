"""The interface to whatever can say which files make up a design, and how they are compiled and tested."""

import abc
from typing import ClassVar

from msgspec import Struct

from .paths import Project


class FoundTest(Struct, frozen=True):
    """One of a project's own testbenches."""

    files: tuple[str, ...]


class Sources(Struct, frozen=True):
    """What a provider found. Paths are from the project's root."""

    files: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    defines: dict[str, str] = {}
    parameters: dict[str, str] = {}
    tests: tuple[FoundTest, ...] = ()
    manifests: tuple[str, ...] = ()
    """The files that were read to learn this, such as `.f` lists."""
    missing: tuple[str, ...] = ()
    """A message for each thing that is listed but not there, such as a dependency."""


class SourceProvider(abc.ABC):
    """One way for a project to state its sources. One in `collector.PROVIDERS` serves wherever files are named."""

    has_targets: ClassVar[bool] = False
    """Whether a harness may write `path:target`."""

    def __init__(self, project: Project) -> None:
        self.project = project

    @staticmethod
    @abc.abstractmethod
    def reads(path: str) -> bool:
        """Whether a path, as the user wrote it, is one that this provider understands."""

    @abc.abstractmethod
    def provide(self, path: str, target: str = "") -> Sources:
        """What `path` stands for, which is nothing if there is no such file. Raises InputError for a mistake in it.

        `target` chooses, where it describes several builds.
        """
