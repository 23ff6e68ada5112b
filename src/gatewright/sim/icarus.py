"""Icarus Verilog: four-state, and compiles in milliseconds.

It refuses a name that is used before its declaration, so declarations are moved up. It breaks if the path of its own
installation has a space, so it is reached through a link. `sorry:` lines are not always fatal: only the status counts.
"""

from collections.abc import Sequence
from pathlib import Path

from ..hdl import Design
from ..tools import Limits, Outcome, program, run

_IMAGE = "gatewright.vvp"


def compile_(unit: Design, tops: Sequence[str], folder: Path, flags: Sequence[str]) -> Outcome:
    return run(arguments(unit, tops, folder, flags), folder, limits=Limits(seconds=120))


def arguments(unit: Design, tops: Sequence[str], folder: Path, flags: Sequence[str]) -> list[str | Path]:
    compiler = program("iverilog")
    argv: list[str | Path] = [compiler, "-g2012", "-grelative-include", "-o", _IMAGE, *flags]
    library = compiler.resolve().parents[1] / "lib" / "ivl"
    if " " in str(library):
        (folder / "gatewright.ivl").unlink(missing_ok=True)
        (folder / "gatewright.ivl").symlink_to(library)
        argv += ["-B", "gatewright.ivl"]
    argv += [f"-s{top}" for top in tops]
    argv += [f"-I{include}" for include in unit.include_folders]
    argv += [f"-D{name}={value}" for name, value in unit.defines]
    argv += [f"-P{tops[0]}.{name}={value}" for name, value in unit.parameters]
    return [*argv, *(f"./{source.path}" for source in unit.sources)]


def command(folder: Path) -> list[str | Path]:
    # -n makes $stop end the run. -none turns off the testbench's own waveform dump.
    return [program("vvp"), "-n", _IMAGE, "-none"]
