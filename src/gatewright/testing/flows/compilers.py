"""C and C++ compilers in a flow: their use of ccache, and the names by which the pinned Verilator calls them."""

import contextlib
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...tools import ToolError, program
from ..build_cache import ccache_settings
from .stand_ins import Call, Reply

_CONDA = "x86_64-conda-linux-gnu-"
_COMPILERS = ("g++", "c++", "gcc", "cc", "clang++", "clang")
_RUNTIME = re.compile(r"(^|/)(lib)?verilated(\.cpp)?\.[oa]$|/verilated\.cpp$")
SIMULATION = "gatewright-simulation"
"""The stand-in through which a program that Verilator built is started."""


def compiler_names(search_path: str) -> list[str]:
    present = (name for name in _COMPILERS if name in ("g++", "c++") or shutil.which(name, path=search_path))
    return [*present, f"{_CONDA}c++", f"{_CONDA}ar", SIMULATION]


def compiler_reply(call: Call, search_path: str, cache: Path) -> Reply:
    name, arguments = call.argv[0].removeprefix(_CONDA), call.argv[1:]
    compiler = shutil.which(name, path=search_path) or str(program("g++"))
    if name == "ar" and compiler.endswith("g++"):
        compiler = compiler.removesuffix("g++") + "ar"
    command = f'{shlex.quote(compiler)} "$@"'
    if "-c" in arguments and name != "ar":
        with contextlib.suppress(ToolError):  # without ccache, all is compiled each time
            settings = [f"{key}={value}" for key, value in ccache_settings(cache).items()]
            command = f"env {shlex.join([*settings, str(program('ccache'))])} {command}"
    elif name != "ar" and (output := linked_simulation(arguments)):
        return Reply(_LINK.format(command=command, output=shlex.quote(str(call.folder / output)), run=SIMULATION))
    return Reply(f"exec {command}")


def linked_simulation(arguments: Sequence[str]) -> str:
    """The program that these arguments link with Verilator's runtime, if they do."""
    if {"-c", "-shared", "-E"} & set(arguments) or not any(map(_RUNTIME.search, arguments)):
        return ""
    return arguments[arguments.index("-o") + 1] if "-o" in arguments[:-1] else "a.out"


_LINK = """\
{command} || exit
mv {output} "$call.program" || exit
printf '#!/usr/bin/env bash\\nexec %q %q "$0" "$@"\\n' "$hook/bin/{run}" "$call.program" >{output}
chmod +x {output}
"""
