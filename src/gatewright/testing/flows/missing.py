"""Naming what a flow lacked, from what shells, compilers, Python and simulators say when it is absent."""

import posixpath
import re
import shutil
from collections.abc import Iterable

from ...hdl import is_verilog
from ...hdl.log_patterns import without_colour
from ...tools import Files, versions
from ...tools.excerpt import excerpt

_PROGRAM = re.compile(
    r"([\w./+-]+): (?:command )?not found$|^make(?:\[\d+\])?: (\S+): No such file or directory$"
    r"|env: .([\w.+-]+).: No such file|Command '(\S+)' not found|(\w+) executable not found"
    r"|Unable to locate command >(\S+)<|^(?:\S*/)?bash: (?:line \d+: )?(\S*/bin/\S+): No such file or directory$"
)
_ABSENT = re.compile(r"No such file|not found|No rule to make")
_UNSEEN = "It sees only its `files` and `mounts`"
_SIGNS = {
    r"No module named '?([\w.]+)": "the Python module `{}`. List its package under `requires`",
    r"fatal error: '?([\w./+-]+\.h(?:pp)?)'?(?:: No such file| file not found)": "the C header `{}`",
    r"cannot find -l([\w.+-]+)": "the library `lib{}`",
    r"error while loading shared libraries: ([^:]+)": "the library `{}`",
    r"Package '?([\w.+-]+)'?,? .*(?:was not found in the pkg-config|not found$)": "the library `{}`",
    r"(\S+): Unable to find (?:module file|a .*\.vpi)|Unable to find (?:VPI )?module [`'](.+)'": "the VPI module `{}`",
    r"System task/function (\$\w+)\(\) is not defined by any module": "the VPI module that defines `{}`",
    r"(?i)\*F,(?:NOLICN|LIC)|licen[cs]e check ?out fail|invalid licen[cs]e"
    r"|(?:unable|failed|cannot|could not) (?:to )?(?:check ?out|obtain|get|connect to)\b.*licen[cs]e": (
        "a licence. Pass its variables under `env`, with `network: true`"
    ),
    r"(?:Cannot find|No such file).*\buvm_(?:pkg|macros)\.sv|\buvm_(?:pkg|macros)\.sv.*(?:No such|not found)": (
        "UVM. Set UVM_HOME to a copy of it"
    ),
    r"requires '(.+?)', but this core was not found": "the FuseSoC core `{}`",
    r"^Requirements: .*<- '(\S+) [^']*'$": "the FuseSoC core `{}`",
    r"No rule to make target [`'](.+?)'": f"the file or target `{{}}`. {_UNSEEN}",
    r"no makefile found|Error 12[67]$|^bash: .*No such file": f"a program or file. {_UNSEEN}",
}
# Once a simulation has run, a file may be absent because the design failed.
_SOURCE_SIGNS = {
    r"(\S+\.s?vh?): No such file|Cannot find file containing module: '(\S+\.s?v)'": f"the file `{{}}`. {_UNSEEN}"
}


def what_is_missing(log: str, editable: Iterable[str], files: Files, *, simulated: bool) -> str:
    """A message for a flow that failed, or nothing. An `editable` file's absence is the candidate's fault."""
    own = tuple(editable)
    lines = [line for line in without_colour(log).splitlines() if not any(path in line for path in own)]
    for folder in _absent_submodules(files):
        inside = re.compile(rf"(?<![\w.-]){re.escape(posixpath.basename(folder))}[/:']")
        if line := next((line for line in lines if inside.search(line) and _ABSENT.search(line)), ""):
            fix = f"Run `git submodule update --init {folder}`."
            return f"The command could not run: it needs the submodule `{folder}`. {fix}\n{excerpt([line])}"
    for line in lines:
        if match := _PROGRAM.search(line):
            name = match[match.lastindex or 0]
            where = None if "/" in name else shutil.which(name)
            fix = f" Yours is {where}: list its installation under `mounts`, and PATH under `env`." if where else ""
            return f"The command could not run: it needs the program `{name}`.{fix}\n{excerpt([line])}"
    for pattern, thing in (_SIGNS if simulated else _SIGNS | _SOURCE_SIGNS).items():
        if match := next(filter(None, map(re.compile(pattern).search, lines)), None):
            needed = thing.format(match[match.lastindex or 0])
            return f"The command could not run: it needs {needed}.\n{excerpt([match.string])}"
    return ""


def other_version(simulator: str, files: Files) -> str:
    """A hint, if the project pins another major version of a simulator than the one that Gatewright runs."""
    program = {"icarus": "iverilog"}.get(simulator, simulator)
    pin = re.compile(rb"(?i)\b%b(?:[_-]version)?['\"]? *[:=]+ *['\"]?v?((\d+)[._]\d+)" % re.escape(program).encode())
    pins = ((path, pin.search(data)) for path, data in files.items() if program and not is_verilog(path))
    for path, match in pins:
        if match and (own := versions().get(program)) and own.partition(".")[0] != match[2].decode():
            fix = "To use that one, list its installation under `mounts`, and PATH under `env`."
            return f"{path} asks for {program} {match[1].decode()}, and this is {own}. {fix}"
    return ""


def _absent_submodules(files: Files) -> list[str]:
    listed = re.findall(r"(?m)^\s*path\s*=\s*(\S+)", files.get(".gitmodules", b"").decode(errors="replace"))
    return [folder for folder in listed if not any(path.startswith(f"{folder}/") for path in files)]
