"""The synthesis flow: Yosys and ABC map a sealed design to generic gates, or to a Liberty cell library."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from ..hdl import Design, Source
from ..hdl.modelling.semantics import sources_for_synthesis
from ..netlist.frontend import read_failure
from ..tools import InputError
from ..tools.excerpt import excerpt
from ..tools.yosys import yosys
from .gate_netlist import Netlist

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

    @property
    def metrics(self) -> dict[str, float]:
        cells, unmapped, path = self.mapped.cells.values(), self.unmapped.cells.values(), self.mapped.longest()
        return {
            "area": round(sum(cell.estimate or 0 for cell in cells) if self.area is None else self.area, 4),
            "cells": len(cells),
            "flops": sum(cell.is_flop for cell in unmapped),
            "latches": sum(cell.is_latch for cell in unmapped),
            "depth": len(path.gates) if path else 0,
        } | ({} if self.delay is None else {"delay": round(self.delay, 4)})

    @property
    def cells_without_area(self) -> list[str]:
        """The types of Yosys's own cells that the library lacks or, with no library, that have no estimate."""
        own = (cell for cell in self.mapped.cells.values() if cell.type.startswith("$"))
        return sorted({cell.type for cell in own if self.area is not None or not cell.estimate})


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
    cells = {f"{index}.lib": library.clean for index, library in enumerate(libraries)}
    is_timed = any(b"cell_rise" in data for data in cells.values())
    mapping = _MAPPING + _TIMING if is_timed else _MAPPING
    result = yosys(
        design.top,
        sources_for_synthesis(design),  # no attributes: `blackbox` or `full_case` could drop logic that was simulated
        _script(design.top, list(cells)),
        read_options="--ignore-assertions --ignore-timing",
        outputs=["outline.json", "unmapped.json", "mapped.json", "area.json", "zero.v", "one.v"],
        files={file.path: file.data for file in design.data} | cells | {"map.abc": mapping.encode()},
        seconds=seconds,
        libraries=list(cells),
    )
    log, written = result.log, result.outputs
    if result.timed_out:
        return Unsynthesised(f"Synthesis did not end within {seconds:g} s.", timed_out=True)
    if clash := re.search(r"multiple conflicting drivers for (?:\S+?\.\\)?(.+):", log):
        return Unsynthesised(f"`{clash[1]}` has more than one driver.")
    if not result.ok:
        fault = excerpt([line for line in log.splitlines() if "ERROR" in line], 2, 0)
        if libraries and fault and "Executing SLANG" not in log:
            paths = ", ".join(library.path for library in libraries)
            raise InputError(f"{paths}: Yosys cannot read this library.\n{fault}")
        was_read = "outline.json" in written
        return Unsynthesised(f"Synthesis failed.\n{fault}" if was_read else str(read_failure(result, design)))
    unmapped = Netlist(written["unmapped.json"], design.top)
    delay = re.search(r"Delay *= *([\d.]+) ps", log)
    return Synthesis(
        Netlist(written["outline.json"], design.top),
        unmapped,
        Netlist(written["mapped.json"], design.top, unmapped),
        (Design.of(written["zero.v"], design.top), Design.of(written["one.v"], design.top)),
        msgspec.json.decode(written["area.json"], type=_Statistics).design.area if cells else None,
        (float(delay[1]) / 1000 if delay else 0) if is_timed else None,
    )


def _script(top: str, libraries: Sequence[str]) -> list[str]:
    liberty = " ".join(f"-liberty {name}" for name in libraries)

    def aside(commands: str) -> str:
        return f"design -push-copy; {commands}; design -pop"

    return [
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
