"""Verilator: two-state, takes more of SystemVerilog, and needs a C++ compiler.

Its runtime and header are compiled once and cached, which leaves one small file to compile for each build.
"""

import functools
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..hdl import Design
from ..tools import (
    Access,
    Limits,
    Outcome,
    ToolError,
    cache_dir,
    digest,
    in_parallel,
    locked,
    program,
    run,
    scratch,
)

MACROS = tuple((name, "1") for name in ("VERILATOR", "VERILATOR_TIMING", "verilator", "verilator3", "SYSTEMVERILOG"))
_BUILD = "gatewright.obj"
_RUNTIME = ("verilated", "verilated_timing", "verilated_threads", "verilated_cov", "verilated_random", "verilated_dpi")
_HEADER = '#include "verilated.h"\n#include "verilated_timing.h"\n#include "verilated_cov.h"\n'
_LIMITS = Limits(seconds=900)
_OPTIONS = ["--timing", "--assert", "-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-ENUMVALUE", "-Wno-BLKANDNBLK"]


def arguments(unit: Design, top: str) -> list[str | Path]:
    """Verilator, and what it must be told of the files."""
    argv: list[str | Path] = [program("verilator_bin"), "--top-module", top, "--relative-includes", "--quiet"]
    argv += [f"-I{folder}" for folder in unit.include_folders]
    argv += [f"-D{name}={value}" for name, value in unit.defines]
    argv += [f"-G{name}={value}" for name, value in unit.parameters]
    return [*argv, *(f"./{source.path}" for source in unit.sources)]


def compile_(unit: Design, tops: Sequence[str], folder: Path, flags: Sequence[str]) -> Outcome:
    (top,) = tops
    output = ["--cc", "--main", "--prefix", "Vsim", "--Mdir", _BUILD, "--x-assign", "unique", "--x-initial", "unique"]
    output += ["--comp-limit-members", "0"]  # g++ refuses the unnamed structs in which it would wrap a large module
    translated = run([*arguments(unit, top), *output, *_OPTIONS, *flags], folder, limits=_LIMITS)
    if not translated.ok:
        return translated
    runtime, build = _runtime(), folder / _BUILD
    if any(b"VlRandomizer" in path.read_bytes() for path in build.glob("*.h")):
        program("z3")  # raises if there is none: `randomize()` would leave its variables as they were
    (build / "all.cc").write_text("".join(f'#include "{path.name}"\n' for path in sorted(build.glob("*.cpp"))))
    argv = [*_compiler(), "-include", runtime / "all.h", "all.cc", runtime / "runtime.a", "-pthread", "-o", "sim"]
    linked = run(argv, build, access=Access(read=(runtime,)), limits=_LIMITS)
    if not linked.ok and "signal terminated program" in linked.err:
        raise ToolError("The C++ compiler was killed, perhaps for lack of memory. Try again.")
    return linked


def command(folder: Path) -> list[str | Path]:
    return [f"./{_BUILD}/sim", "+verilator+quiet"]


@functools.cache
def _compiler() -> list[str | Path]:
    with scratch(keep=False) as folder:
        include = run([program("verilator_bin"), "--getenv", "VERILATOR_ROOT"], folder).out.strip() + "/include"
    options = ["-std=gnu++20", "-w", "-DVL_TIME_CONTEXT", "-DVM_COVERAGE=1", f"-I{include}", f"-I{include}/vltstd"]
    compiler = program("g++")
    # The pinned compiler's library may be newer than the system's.
    return [compiler, *options, *(["-static-libstdc++", "-static-libgcc"] if "conda" in compiler.name else [])]


@functools.cache
def _runtime() -> Path:
    compiler = _compiler()
    stamps = [(str(tool), tool.stat().st_mtime_ns) for tool in (program("g++"), program("verilator_bin"))]
    folder = cache_dir() / "verilator" / digest(stamps, list(map(str, compiler)), _RUNTIME, _HEADER)[:16]
    with locked(folder.with_suffix(".lock")):
        if (folder / "runtime.a").exists():
            return folder
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "all.h").write_text(_HEADER)
        include = next(str(option)[2:] for option in compiler if str(option).startswith("-I"))
        jobs = [[*compiler, "-O1", "-c", f"{include}/{name}.cpp"] for name in _RUNTIME]
        jobs.append([*compiler, "-x", "c++-header", "-c", "all.h", "-o", "all.h.gch"])
        outcomes = in_parallel(lambda argv: run(argv, folder, limits=_LIMITS), jobs)
        archiver = Path(str(program("g++")).removesuffix("g++") + "ar")
        outcomes.append(run([archiver, "rcs", "partial.a", *(f"{name}.o" for name in _RUNTIME)], folder))
        if failed := next((outcome for outcome in outcomes if not outcome.ok), None):
            raise ToolError(f"Verilator's runtime did not compile with {compiler[0]}:\n{failed.err[:2000]}")
        (folder / "partial.a").rename(folder / "runtime.a")
    return folder
