"""The Python packages that a project's flow needs, from the files in which it pins them."""

import configparser
import contextlib
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from ...tools import Files, InputError
from ..cocotb import environment

_LISTS = re.compile(r".*requirements.*\.(txt|in)|tox\.ini|pyproject\.toml")
_FLOW_PACKAGES = re.compile(r"(cocotb|pyuvm|fusesoc|edalize)", re.IGNORECASE)
_PROVIDERS = {"cocotb_test": "cocotb-test", "cocotb_bus": "cocotb-bus", "pyuvm": "pyuvm", "numpy": "numpy"}
_IMPORT = re.compile(rb"(?m)^\s*(?:from|import)\s+(cocotbext\.\w+|\w+)")
_FUSESOC = "fusesoc==2.4.7"


def is_requirements_file(path: str) -> bool:
    return bool(_LISTS.fullmatch(posixpath.basename(path)))


def requirements(command: str, given: Sequence[str], files: Files, folder: str) -> list[str]:
    """What to install: what the check names, or else the nearest list that has cocotb or FuseSoC. Often nothing."""
    wanted = [package for name in given for package in _named(name, files, folder)]
    folder = _working_folder(command, files, folder)
    scripts = [command.encode(), *(data for path, data in files.items() if _may_start_tools(path, folder))]
    python = b"\n".join(data for path, data in files.items() if path.endswith(".py") and _is_near(path, folder))
    uses_fusesoc = any(re.search(rb"(?m)^[^#\n]*\bfusesoc\s", script) for script in scripts)
    uses_pytest = bool(re.search(r"\b(pytest|python3?)\b", command))
    uses_cocotb = any(b"cocotb" in script for script in scripts) or (b"cocotb" in python and not uses_fusesoc)
    if not given and (uses_cocotb or uses_fusesoc or uses_pytest):
        lists = sorted(filter(is_requirements_file, files), key=lambda path: _distance(path, folder))
        found = (list(_listed(path, files)) for path in lists if _is_near(path, folder))
        wanted = next((packages for packages in found if any(map(_FLOW_PACKAGES.match, packages))), [])
        if not wanted and uses_cocotb:
            wanted = sorted(_imported(python))
    names = set(map(environment.package_name, wanted))
    if uses_cocotb and "cocotb" not in names:
        wanted.append(f"cocotb=={environment.releases(python)[0]}")
    if uses_fusesoc and "fusesoc" not in names:
        wanted.append(_FUSESOC)
    if (wanted or "pytest" in command) and "pytest" not in names:
        wanted.append("pytest")
    return wanted


def _working_folder(command: str, files: Files, start: str) -> str:
    """The first folder that the command names, as in `cd tb`, `make -C tb` or `pytest tb/test_fifo.py`."""
    for word in re.findall(r"[\w./+-]+", command):
        path = posixpath.normpath(posixpath.join(start, word))
        if any(other.startswith(f"{path}/") for other in files):
            return path
        if path in files and path.endswith(".py"):
            return posixpath.dirname(path)
    return start


def _is_near(path: str, folder: str) -> bool:
    """In the folder, below it or above it."""
    home = PurePosixPath(path).parent
    return home.is_relative_to(folder) or PurePosixPath(folder).is_relative_to(home)


def _distance(path: str, folder: str) -> tuple[int, str]:
    return len(PurePosixPath(posixpath.relpath(f"/{path}", f"/{folder}")).parts), path


def _may_start_tools(path: str, folder: str) -> bool:
    return bool(re.search(r"(?i)(^|/)(gnu)?makefile[^/]*$|\.(mk|sh)$", path)) and _is_near(path, folder)


def _imported(python: bytes) -> set[str]:
    modules = {name.decode() for name in _IMPORT.findall(python)}
    extensions = {name.replace(".", "-") for name in modules if name.startswith("cocotbext.")}
    return extensions | {_PROVIDERS[name] for name in modules & _PROVIDERS.keys()}


def _named(name: str, files: Files, folder: str) -> Iterator[str]:
    if not name.endswith((".txt", ".in", ".ini", ".toml")):
        yield name
    elif (path := posixpath.normpath(posixpath.join(folder, name))) in files:
        yield from _listed(path, files)
    else:
        raise InputError(f"{name}, which is listed under `requires`, is not among the command's `files`.")


def _listed(path: str, files: Files, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Packages by name. One that is given by a URL or a folder is taken from the index, if it has a name."""
    for line in _lines(path, files[path].decode("utf-8-sig", errors="replace")):
        line = re.sub(r"(^|\s)(#|--hash).*", "", line).strip()
        if nested := re.fullmatch(r"(?:-r|--requirement)[ =]*(?:\{toxinidir\}/)?(.+)", line):
            other = posixpath.normpath(posixpath.join(posixpath.dirname(path), nested[1]))
            if other in files and other not in above:
                yield from _listed(other, files, (*above, path))
        elif named := re.search(r"#egg=([\w.-]+)", line) or re.match(r"([\w.-]+)\s*@", line):
            yield named[1]
        elif environment.is_requirement(line):
            yield line


def _lines(path: str, text: str) -> list[str]:
    with contextlib.suppress(configparser.Error, tomllib.TOMLDecodeError):
        if path.endswith(".ini"):
            settings = configparser.ConfigParser(interpolation=None)
            settings.read_string(text)
            return settings.get("testenv", "deps", fallback="").splitlines()
        if path.endswith(".toml"):
            document = tomllib.loads(text)
            project = document.get("project", {})
            groups = project.get("optional-dependencies", {}) | document.get("dependency-groups", {})
            extras = (package for name in ("test", "tests", "dev") for package in groups.get(name, ()))
            return [package for package in (*project.get("dependencies", ()), *extras) if isinstance(package, str)]
        return re.sub(r"\\\r?\n", " ", text).splitlines()
    return []
