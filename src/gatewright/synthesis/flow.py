"""Running Yosys and ABC on a sealed design."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from ..hdl import Design, Source
from ..hdl.modelling.semantics import tidied
from ..netlist.frontend import LENIENT, complaint
from ..tools import InputError, Limits, program, run, scratch
from ..tools.excerpt import excerpt
from .gate_netlist import Netlist

_READ = f"read_slang {LENIENT} --ignore-assertions --ignore-timing"
_OUTLINE = "proc; flatten; opt -nodffe -nosdff; wreduce; memory; techmap; opt -fast -nodffe -nosdff"
_PLAIN_REGISTERS = "dfflegalize -cell $_DFF_?_ 01 -cell $_DFF_???_ 01 -cell $_DFFSR_???_ 01 -cell $_DLATCH_?_ 01"
# Yosys's own script for a library, with sizing and timing after it.
_MAPPING = "strash; &get -n; &fraig -x; &put; scorr; dc2; dretime; strash; &get -n; &dch -f; &nf; &put"
_TIMING = "; topo; buffer; upsize; dnsize; stime -p"


class Synthesis(Struct, frozen=True):
    outline: Netlist
    """Gates that are barely optimised, and so still have their source lines."""
    unmapped: Netlist
    mapped: Netlist
    models: tuple[Design, Design]
    """`unmapped` as Verilog, with what is undefined set to 0, and to 1."""
    area: float | None
    """By the library, if there is one."""
    delay: float | None
    """Of the slowest logic, in nanoseconds."""


class Unsynthesised(Struct, frozen=True):
    reason: str
    timed_out: bool = False


class _Totals(Struct):
    area: float = 0


class _Statistics(Struct):
    design: _Totals


def synthesise(design: Design, libraries: Sequence[Source], seconds: float) -> Synthesis | Unsynthesised:
    for library in libraries:
        if not re.search(rb"\blibrary\s*\(", library.data):
            raise InputError(
                f"{library.path}: this is not a Liberty file. `synthesize` takes a cell library, or nothing."
            )
    if not re.fullmatch(r"[\w$]+", design.top):
        return Unsynthesised(f"Yosys cannot be given the module name `{design.top}`.")
    # Without attributes, since `blackbox` or `full_case` could drop logic that the simulator ran.
    sources = {f"{index}.sv": data for index, data in enumerate(tidied(design))}
    cells = {f"{index}.lib": library.clean for index, library in enumerate(libraries)}
    timed = any(b"cell_rise" in data for data in cells.values())
    scripts = {
        "flow.ys": "\n".join(_script(design.top, list(sources), list(cells))),
        "map.abc": _MAPPING + _TIMING * timed,
    }
    files = {each.path: each.data for each in design.data} | sources | cells
    with scratch(files | {name: text.encode() for name, text in scripts.items()}) as folder:
        outcome = run([program("yosys"), "-Q", "-T", "flow.ys"], folder, limits=Limits(seconds=seconds))
        log = outcome.out + outcome.err
        if outcome.stopped:
            return Unsynthesised(f"Synthesis did not end within {seconds:g} s.", timed_out=True)
        if clash := re.search(r"multiple conflicting drivers for (?:\S+?\.\\)?(.+):", log):
            return Unsynthesised(f"`{clash[1]}` has more than one driver.")
        if not outcome.ok:
            fault = excerpt([line for line in log.splitlines() if "ERROR" in line], 2, 0)
            if libraries and "Executing SLANG" not in log:
                raise InputError(
                    f"{', '.join(each.path for each in libraries)}: Yosys cannot read this library.\n{fault}"
                )
            return Unsynthesised(
                f"Synthesis failed.\n{fault}" if (folder / "outline.json").exists() else complaint(log, design)
            )
        outline, unmapped = (
            Netlist((folder / f"{name}.json").read_bytes(), design.top) for name in ("outline", "unmapped")
        )
        zeros, ones = (Design.of((folder / f"{name}.v").read_bytes(), design.top) for name in ("zero", "one"))
        delay = re.search(r"Delay *= *([\d.]+) ps", log)
        return Synthesis(
            outline,
            unmapped,
            Netlist((folder / "mapped.json").read_bytes(), design.top, unmapped),
            (zeros, ones),
            msgspec.json.decode((folder / "area.json").read_bytes(), type=_Statistics).design.area if cells else None,
            (float(delay[1]) / 1000 if delay else 0) if timed else None,
        )


def _script(top: str, sources: Sequence[str], libraries: Sequence[str]) -> list[str]:
    liberty = " ".join(f"-liberty {name}" for name in libraries)

    def aside(commands: str) -> str:
        return f"design -push-copy; {commands}; design -pop"

    return [
        *(f"read_liberty -lib -ignore_miss_func -overwrite {name}" for name in libraries),
        f"{_READ} --top {top} {' '.join(sources)}",
        aside(f"{_OUTLINE}; {_PLAIN_REGISTERS}; write_json outline.json"),
        f"synth -flatten -noabc -top {top}",
        f"dfflibmap -prepare {liberty}" if libraries else _PLAIN_REGISTERS,
        "write_json unmapped.json",
        *(
            aside(f"opt_clean -purge; splitnets; setundef -undriven -init -{level}; write_verilog -noattr {level}.v")
            for level in ("zero", "one")
        ),
        f"dfflibmap {liberty}; abc {liberty} -script map.abc" if libraries else "abc -g cmos",
        "opt_clean; write_json mapped.json",
        f"tee -q -o area.json stat -json -top {top} {liberty}",
    ]
