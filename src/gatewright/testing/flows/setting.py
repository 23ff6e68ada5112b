"""What a flow's sandbox is given: variables, the PATH, and the folders that it may read."""

import os
import shutil
from pathlib import Path

from msgspec import Struct

from ...hdl import Design
from ...pack import Command
from ...tools import InputError, cache_dir, toolchain
from ...tools.sandbox import is_system_path
from ..build_cache import build_cache
from ..cocotb import environment
from ..flow import Checkout, Resealable
from .requirements import requirements


class Setting(Struct, frozen=True):
    env: dict[str, str]
    readable: tuple[Path, ...]
    cache: Path
    passed_on: tuple[str, ...]
    """The values of the user's own variables, which no evidence may hold."""


def setting_for(check: Command, checkout: Checkout, seed: int, design: Design | None = None) -> Setting:
    readable = [_expanded(mount) for mount in check.mounts]
    if absent := [mount for mount in readable if not mount.exists()]:
        raise InputError(f"{absent[0]}, which is listed under `mounts`, does not exist.")
    pairs = (variable.partition("=") for variable in check.env)
    given = {
        name: value if is_set else os.environ[name] for name, is_set, value in pairs if is_set or name in os.environ
    }
    folders = [*dict.fromkeys(str(tool.parent) for tool in toolchain()), "/usr/local/bin", "/usr/bin", "/bin"]
    # An echoed recipe could hold the word for a pass or a failure.
    env = {"MAKEFLAGS": "s", "PATH": os.pathsep.join(folders)}
    if (uvm := _uvm_home()) and any(b"UVM_HOME" in data for data in (check.run.encode(), *checkout.files.values())):
        readable.append(uvm)
        env["UVM_HOME"] = str(uvm)
    if (tools := cache_dir() / "tools").is_dir():  # a compiler or ccache may be installed there while the flow runs
        readable.append(tools)
    if (compiler := shutil.which("g++")) and not is_system_path(Path(compiler).resolve()):
        readable.append(Path(compiler).resolve().parents[1])
    wanted = [] if check.python else requirements(check.run, check.requires, checkout.files, checkout.folder)
    written = design.origin.written.files if isinstance(design, Resealable) else {}
    cache = build_cache(checkout, written, check.run, check.env, check.mounts, check.python, wanted)
    if check.python or wanted:
        python = _own_python(check.python) if check.python else environment.python_with(wanted)
        homes, variables = environment.setting(python, seed)
        readable += [*homes, *_bases(python)]
        del variables["PYTHONDONTWRITEBYTECODE"]
        env |= variables | {"PYTHONPYCACHEPREFIX": str(cache / "python")}
        if "PATH" in given:
            given["PATH"] = f"{python.parent}{os.pathsep}{given['PATH']}"
    if "PATH" in given:
        given["PATH"] += os.pathsep + env["PATH"]
    passed_on = tuple(os.environ[name] for name in check.env if len(os.environ.get(name, "")) > 5)
    return Setting(env | given, tuple(dict.fromkeys(readable)), cache, passed_on)


def _expanded(name: str) -> Path:
    return Path(os.path.expandvars(name)).expanduser()


def _uvm_home() -> Path | None:
    home = Path(os.environ.get("UVM_HOME", "")).absolute()
    is_uvm = "UVM_HOME" in os.environ and any((home / name).is_file() for name in ("uvm_pkg.sv", "src/uvm_pkg.sv"))
    return home if is_uvm else None


def _own_python(name: str) -> Path:
    named = _expanded(name)
    python = named / "bin" / "python" if named.is_dir() else named
    if not python.is_file() or python.parent.name != "bin":
        raise InputError(f"{named}, which `python` names, is not a Python environment: it has no bin/python.")
    if Path.home().is_relative_to(python.parents[1]):
        raise InputError(f"`python: {name}` would show the command your whole home folder. Name a virtual environment.")
    return python


def _bases(python: Path) -> list[Path]:
    """The installation that a virtual environment was made from."""
    base = python.resolve().parents[1]
    return [] if is_system_path(base) or Path.home().is_relative_to(base) else [base]
