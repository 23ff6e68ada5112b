"""The one launcher of Yosys. It reads a design with the slang front end, and runs a script on it."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from .files import Files
from .install import program
from .launch import Limits, run
from .work_folders import scratch

_LENIENT = (
    "--single-unit -j 1 --no-synthesis-define --no-default-translate-off-format "
    "--allow-use-before-declare --relax-enum-conversions --relax-string-conversions --allow-merging-ansi-ports "
    "--allow-hierarchical-const --allow-bare-value-param-assigment --allow-dup-initial-drivers "
    "--allow-multi-driven-locals --timescale 1ns/1ps --unroll-limit 70000 -Wno-index-oob -Wno-range-oob "
    "-Wno-range-width-oob -Wno-implicit-port-type-mismatch"
)


class YosysRun(Struct, frozen=True):
    ok: bool
    log: str
    timed_out: bool = False
    outputs: Files = {}
    """Those of the wanted files that it wrote, even if it failed later."""

    @property
    def source_error(self) -> tuple[int, int, str] | None:
        """The front end's first error: the index of the source, the line and the message."""
        found = re.search(r"(?m)^(\d+)\.sv:(\d+):\d+: error: (.*)", self.log)
        return (int(found[1]), int(found[2]), found[3]) if found else None


def source_name(index: int) -> str:
    """What Yosys calls a source. They are numbered, since a path would have to be quoted in its script."""
    return f"{index}.sv"


def yosys(
    top: str,
    sources: Sequence[bytes],
    script: Sequence[str],
    *,
    read_options: str,
    outputs: Sequence[str],
    files: Files,
    seconds: float,
    libraries: Sequence[str] = (),
) -> YosysRun:
    """`files` are put in the work folder, and `libraries` names the Liberty files among them."""
    if not re.fullmatch(r"[\w$]+", top):
        return YosysRun(False, f"it cannot be given the module name `{top}`.")
    numbered = {source_name(index): source for index, source in enumerate(sources)}
    commands = [
        *(f"read_liberty -lib -ignore_miss_func -overwrite {name}" for name in libraries),
        f"read_slang {_LENIENT} {read_options} --top {top} {' '.join(numbered)}",
        *script,
    ]
    return run_script(commands, {**files, **numbered}, outputs, seconds)


def run_script(
    commands: Sequence[str], files: Files, outputs: Sequence[str], seconds: float, *, quiet: bool = False
) -> YosysRun:
    """Run any script in the sandbox, in a folder that holds `files`. A `quiet` log has only warnings and errors."""
    with scratch({**files, "gatewright.ys": "\n".join(commands).encode()}) as folder:
        argv: list[str | Path] = [program("yosys"), "-Q", "-T", *(["-q"] if quiet else []), "gatewright.ys"]
        outcome = run(argv, folder, limits=Limits(seconds=seconds))
        written = {name: (folder / name).read_bytes() for name in outputs if (folder / name).is_file()}
    return YosysRun(outcome.ok, outcome.out + outcome.err, bool(outcome.stopped), written)
