"""Provides the sources of a FuseSoC core, through FuseSoC's own library. Nothing is fetched or generated."""

import configparser
import logging
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..hdl import is_verilog
from ..tools import InputError, read_text, suggest
from .paths import Project
from .provider import SourceProvider, Sources

Core = Any
"""FuseSoC's object for one `.core` file."""


class FuseSocCore(SourceProvider):
    """The target is one of the core's. Its dependencies are looked for in the project, and in its libraries."""

    has_targets = True

    @staticmethod
    def reads(path: str) -> bool:
        return path.endswith(".core")

    def provide(self, path: str, target: str = "") -> Sources:
        project, target = self.project, target or "default"
        if not project.exists(home := project.locate(path)):
            return Sources()
        top = load_core(project, home)
        if target not in (targets := top.get_data({}).targets):
            raise InputError(f'{path}: there is no target "{target}".{suggest(target, targets)}')
        flags = flags_of(top, target)
        files: list[str] = []
        includes: list[str] = []
        parameters: dict[str, Any] = {}
        cores = self._solved(top, flags, path)
        for core in cores:
            own = flags | {"is_toplevel": core is top}
            if core.provider:
                raise InputError(f"{path}: the files of {core.name} are not in the project. Use a `command` check.")
            parameters |= core.get_parameters(own, parameters)
            for file in core.get_files(own):
                located = project.locate(file["name"], Path(core.files_root))
                if is_verilog(located) and not project.exists(located):
                    raise InputError(f'{os.path.relpath(core.core_file)}: there is no file "{file["name"]}".')
                if file.get("include_path"):
                    includes.append(project.locate(file["include_path"], Path(core.files_root)))
                elif file.get("is_include_file") and is_verilog(located):
                    includes.append(posixpath.dirname(located) or ".")
                files += [located] if is_verilog(located) else []
        return Sources(
            tuple(dict.fromkeys(files)),
            tuple(dict.fromkeys(includes)),
            _values(parameters, "vlogdefine"),
            _values(parameters, "vlogparam"),
            manifests=tuple(project.inside(Path(core.core_file)) for core in cores),
        )

    def _solved(self, top: Core, flags: dict[str, Any], shown: str) -> list[Core]:
        """The core and its dependencies, in compile order."""
        from fusesoc.coremanager import CoreDB, DependencyError

        if not top.get_depends(flags | {"is_toplevel": True}):
            return [top]
        known = CoreDB()
        for path in self._core_files():
            with suppress(InputError):  # FuseSoC also goes on past a core that it cannot read
                known.add(load_core(self.project, path), None)
        known.add(top, None)
        try:
            return list(known.solve(top.name, flags))
        except DependencyError as error:
            names = {core.name.name for core in known.find()}
            absent = [str(name) for name in top.get_depends(flags | {"is_toplevel": True}) if name.name not in names]
            what = f"it needs {', '.join(absent)}" if absent else f"its dependencies cannot be met. {error.msg}".strip()
            raise InputError(f"{shown}: {what}. Add the library with `fusesoc library add`.") from error

    def _core_files(self) -> Iterator[str]:
        project = self.project
        yield from core_files(project)
        folders = [Path(folder) for folder in os.environ.get("FUSESOC_CORES", "").split(":") if folder]
        for settings in {project.root / "fusesoc.conf", project.home / "fusesoc.conf"}:
            parser = configparser.ConfigParser(interpolation=None)
            with suppress(InputError, configparser.Error):
                parser.read_string(read_text(settings))
                folders += [settings.parent / part["location"] for part in parser.values() if "location" in part]
        for folder in folders:
            yield from project.expand(str(folder / "**" / "*.core"), required=False)


def core_files(project: Project) -> list[str]:
    ignored = tuple(path.removesuffix("FUSESOC_IGNORE") for path in project.paths if path.endswith("FUSESOC_IGNORE"))
    return [path for path in project.paths if path.endswith(".core") and not path.startswith(ignored)]


def load_core(project: Project, path: str) -> Core:
    from fusesoc.capi2.coreparser import Core2Parser
    from fusesoc.core import Core as Loaded

    logging.getLogger("fusesoc").setLevel(logging.CRITICAL)
    file = project.on_disk(path)
    shown = os.path.relpath(file)
    if read_text(Path(shown), project.read(path)).split()[:1] != ["CAPI=2:"]:
        raise InputError(f'{shown}:1: a FuseSoC core starts with the line "CAPI=2:".')
    try:
        return Loaded(parser=Core2Parser(), core_file=str(file), cache_root="")
    except (SyntaxError, ValueError, ImportError) as error:
        raise InputError(f"{shown}: FuseSoC cannot read this core. {str(error).strip()}") from error


def flags_of(core: Core, target: str) -> dict[str, Any]:
    """As `fusesoc run --target` sets them, with the tool that the target names."""
    flags = {"target": target, **core.get_flags(target)}
    if tool := core.get_flow_options(flags | {"is_toplevel": True}).get("tool"):
        flags["tool"] = tool
    return flags


def _values(parameters: dict[str, Any], kind: str) -> dict[str, str]:
    found = {}
    for name, parameter in parameters.items():
        value = parameter.get("default")
        if parameter["paramtype"] != kind or value is None or (value is False and kind == "vlogdefine"):
            continue
        is_text = isinstance(value, str) and kind == "vlogparam"
        found[name] = f'"{value}"' if is_text else str(int(value) if isinstance(value, bool) else value)
    return found
