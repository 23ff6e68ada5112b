"""Simulation models for the cells of a netlist: Yosys's own, and those that a Liberty file describes."""

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from .. import hdl
from ..hdl import RESERVED, Design, Source
from ..hdl.cell_libraries import YOSYS_CELL, with_plain_cell_names
from ..tools import InputError, program
from ..tools.yosys import yosys

_SECONDS = 120
_MODULE = re.compile(rb"(?ms)^module \\?([^\s(]+).*?^endmodule")


def with_cell_models(design: Design, liberty: Mapping[str, bytes]) -> Design:
    """The design with one more source, for the cells that it uses and lacks. `liberty` has files by their names."""
    models = [_from_liberty(name, data) for name, data in liberty.items()]
    if any(YOSYS_CELL.search(source.data) for source in design.sources):
        design = design.with_files({source.path: with_plain_cell_names(source.data) for source in design.sources})
        own = Path(program("yosys")).resolve().parent.parent / "share" / "yosys" / "simcells.v"
        models.append(with_plain_cell_names(own.read_bytes()))
    if not models:
        return design
    names = hdl.names(design)
    missing = set(names.instantiated).difference(names.modules)
    found = {
        module[1]: module[0] for text in models for module in _MODULE.finditer(text) if module[1].decode() in missing
    }
    if not found:
        return design
    return structs.replace(
        design, sources=(*design.sources, Source(f"{RESERVED}cell_models.v", b"\n".join(found.values()) + b"\n"))
    )


def _from_liberty(name: str, data: bytes) -> bytes:
    script = ["read_liberty -ignore_miss_func cells.lib", "opt_clean -purge", "write_verilog -noattr cells.v"]
    result = yosys(
        "nothing",
        [b"module nothing; endmodule"],
        script,
        read_options="",
        outputs=["cells.v"],
        files={"cells.lib": data},
        seconds=_SECONDS,
    )
    if not result.ok:
        raise InputError(f"{name}: Yosys cannot read this Liberty file. {result.log.strip().rpartition(chr(10))[2]}")
    return result.outputs["cells.v"]
