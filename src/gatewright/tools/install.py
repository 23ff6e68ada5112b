"""Finding the EDA programs, and installing the pinned builds on first use."""

import functools
import importlib.util
import json
import os
import platform
import shutil
import sys
from pathlib import Path

from .errors import ToolError
from .files import cache_dir, digest, locked

_LOCK = Path(__file__).with_name("linux-64.json")
_PINNED = {"iverilog", "vvp", "verilator_bin", "verilator_coverage_bin_dbg", "yosys", "yosys-abc", "bwrap"}
_COMPILER = "x86_64-conda-linux-gnu-g++"


@functools.cache
def program(name: str) -> Path:
    """Where a program is: in $GATEWRIGHT_TOOLS if that is set, else the pinned build, else on PATH."""
    override = os.environ.get("GATEWRIGHT_TOOLS")
    has_builds = not override and (sys.platform, platform.machine()) == ("linux", "x86_64")
    if has_builds and name in _PINNED:
        return _installed("eda") / "bin" / name
    if name == "z3" and (solver := _packaged_solver()):
        return solver
    folders = [f"{folder}{below}" for folder in (override or "").split(os.pathsep) if folder for below in ("", "/bin")]
    if found := shutil.which(name, path=os.pathsep.join([*folders, os.environ.get("PATH", "")])):
        return Path(found).absolute()
    if has_builds and name == "g++":
        return _installed("compiler") / "bin" / _COMPILER
    if has_builds and name == "ccache":
        return _installed("ccache") / "bin" / name
    raise ToolError(f"{name} was not found. Put it on PATH, or set GATEWRIGHT_TOOLS to the folder that holds it.")


@functools.cache
def toolchain() -> tuple[Path, ...]:
    """The programs that checks rely on, of those that this machine has. Each is on the PATH of every sandbox."""
    found = []
    for name in ("iverilog", "vvp", "verilator_bin", "yosys", "z3"):
        try:
            found.append(program(name))
        except ToolError:
            if not found:
                raise
    return tuple(found)


def _packaged_solver() -> Path | None:
    """z3-solver's program, which Verilator's `randomize()` starts.

    It is copied to a folder of its own, so that a sandbox is not given the whole of Python's environment with it.
    """
    package = importlib.util.find_spec("z3")
    if package is None or package.origin is None:
        return None
    stamp = digest(package.origin, Path(package.origin).stat().st_mtime_ns)
    solver = cache_dir() / "tools" / f"z3-{stamp[:12]}" / "bin" / "z3"
    if not solver.exists():
        from importlib.metadata import files

        shipped = [file.locate() for file in files("z3-solver") or () if file.parts[-2:] == ("bin", "z3")]
        if not shipped:
            return None
        with locked(solver.parents[1].with_suffix(".lock")):
            if not solver.exists():
                solver.parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.copy(str(shipped[0]), solver.with_suffix(".partial"))).rename(solver)
    return solver


@functools.cache
def _installed(bundle: str) -> Path:
    packages = json.loads(_LOCK.read_bytes())[bundle]
    prefix = cache_dir() / "tools" / f"{bundle}-{digest(packages)[:12]}"
    complete = prefix / "complete"
    if not complete.exists():
        with locked(prefix.with_suffix(".lock")):
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                download(packages, prefix)
                complete.touch()
    return prefix


def download(packages: list[dict[str, str]], prefix: Path) -> None:
    """Install exactly these conda packages, without solving. A wrong hash is an error."""
    import asyncio
    import tempfile
    from concurrent.futures import ThreadPoolExecutor

    import rattler
    from rattler.package import BuildString

    channel = rattler.Channel(os.environ.get("GATEWRIGHT_CHANNEL", "conda-forge")).base_url
    records = []
    for package in packages:
        subdir, file = package["file"].split("/")
        name, version, build = file.removesuffix(".conda").rsplit("-", 2)
        sha256 = bytes.fromhex(package["sha256"])
        record = rattler.PackageRecord(name, version, BuildString(build), 0, subdir, sha256=sha256)
        record.size = int(package["size"])
        records.append(rattler.RepoDataRecord(record, file, channel + package["file"], channel))

    async def install(downloads: Path) -> None:
        await rattler.install(records, prefix, downloads, execute_link_scripts=False, show_progress=True)

    try:
        # In a thread, because the caller may already be inside an event loop.
        with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads, ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, install(Path(downloads))).result()
    except Exception as error:
        raise ToolError(
            f"The EDA tools could not be installed: {error}\nOffline, set GATEWRIGHT_TOOLS to a folder that holds "
            "them, or GATEWRIGHT_CHANNEL to a mirror of conda-forge."
        ) from error
