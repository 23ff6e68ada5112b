"""Icarus Verilog: four-state, and compiles in milliseconds.

It refuses a name that is used before its declaration, so declarations are moved up. It breaks if the path of its own
installation has a space, so it is reached through a link. `sorry:` lines are not always fatal: only the status counts.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from ..hdl import Design
from ..tools import Limits, Outcome, program, run

MACROS = (("__ICARUS__", "1"),)
_IMAGE = "gatewright.vvp"
_STOP_FAILS, _STOP_FINISHES = "-N", "-n"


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
    """Its outcome must go through `settled`. -none turns off the testbench's own waveform dump."""
    return [program("vvp"), _STOP_FAILS, _IMAGE, "-none"]


def settled(outcome: Outcome) -> Outcome | None:
    """The outcome with a $stop as an ordinary end. None if a signal may have ended the run: see `repeated`.

    vvp takes SIGTERM, SIGINT and SIGHUP for a $stop, and runs its `final` blocks. Only the status shows it.
    """
    if outcome.status != 1 or outcome.stopped or b"FATAL: " in outcome.stdout:
        return outcome
    return structs.replace(outcome, status=0) if b"$stop called at" in outcome.stdout else None


def repeated(argv: Sequence[str | Path]) -> list[str | Path]:
    """The command for a run that was not `settled`. What the testbench did will happen again, and a signal will not."""
    return [_STOP_FINISHES if argument == _STOP_FAILS else argument for argument in argv]
