"""The copy of the project that is given to a flow which compiles the design itself."""

from collections.abc import Iterable

from .. import hdl
from ..hdl import Design
from ..hdl.scanning import strings, units
from ..pack import assemble, design_of
from ..project.arrangement import data_locations
from ..testing.findings import Finding
from ..testing.flow import Checkout
from .trial import Trial


def checkout_for(trial: Trial, listed: Iterable[str]) -> tuple[Checkout, Design] | Finding:
    """The listed files, or else all, and the Verilog among them that the design must be sealed against."""
    pack = trial.pack
    withheld = {path for check in pack.evaluator.hidden for path in check.paths if path in pack.artifacts.private}
    paths = [*listed, *pack.evaluator.data] if listed else [path for path in pack.files if path not in withheld]
    own = {path: pack.files[path] for path in paths if path in pack.files and not pack.may_edit(path)}
    if not trial.design.sources and not any(map(hdl.is_verilog, pack.artifacts.edit)):
        return Checkout(own | dict(trial.candidate), pack.folder), Design(())
    outside = {path: data for path, data in own.items() if path not in trial.design.files}
    # Another copy of the design, such as a netlist, is not what it will be compiled with.
    benches = {
        path: data for path, data in outside.items() if hdl.is_verilog(path) and trial.design.top not in units(data)
    }
    bench = assemble(
        pack,
        benches
        | {path: outside[path] for path in pack.artifacts.private if path in outside and not hdl.is_verilog(path)},
    )
    if not trial.design.sources:
        return trial.no_design()
    own |= {header.path: pack.files[header.path] for header in trial.design.headers if header.path in pack.files}
    files = {path: hdl.Source(path, data).clean if hdl.is_verilog(path) else data for path, data in own.items()}
    files |= {path: data for path, data in trial.candidate.items() if path not in trial.design.files}
    start = design_of(pack, pack.start)
    macros = hdl.macros(start).encode()  # the pack's own, never the candidate's
    paths = [source.path for source in trial.design.sources]
    spellings = {path: found for path in paths if (found := _spellings(trial, path))}
    return Checkout(files, pack.folder, tuple(paths), macros, start, spellings), bench


def _spellings(trial: Trial, path: str) -> dict[bytes, bytes]:
    """A design names a data file outside its folder from the project's root, and a flow needs it as it was written."""
    written = trial.candidate.get(path) or trial.pack.files.get(path, b"")
    if written == trial.design.files[path]:
        return {}
    held = {file.path for file in trial.design.data}
    return {
        f'"{place}"'.encode(): f'"{name}"'.encode()
        for name in strings(written)
        for place in data_locations(trial.pack.folder, path, name)
        if place in held and ".." in name.split("/")
    }
