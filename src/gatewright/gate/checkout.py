"""The copy of the project that is given to a flow which compiles the design itself."""

import re
from collections.abc import Iterable

from .. import hdl
from ..hdl import Design
from ..hdl.scanning import code, strings, units
from ..pack import assemble, design_of
from ..project.arrangement import data_locations
from ..testing.findings import Finding
from ..testing.flow import Checkout
from ..tools import Files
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
    benches = _within_reach(trial.design, {path: data for path, data in outside.items() if hdl.is_verilog(path)})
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


def _within_reach(design: Design, verilog: Files) -> dict[str, bytes]:
    """The files above the design, those that it names, and all that these use. A repository has many others.

    Another copy of a part of the design, such as a netlist, is not what it will be compiled with.
    """
    own = {name for data in design.files.values() for name in units(data)}
    defined = {path: set(units(data)) for path, data in verilog.items()}
    defined = {
        path: names for path, names in defined.items() if design.top not in names and not (names and names <= own)
    }
    words = {path: _words(verilog[path]) for path in defined}
    # A file that defines no unit may be included anywhere, and may instantiate the design.
    kept = {path for path, names in defined.items() if not names}
    below = {design.top} if design.top else set(own)
    while above := {path for path in defined.keys() - kept if words[path] & below}:
        kept |= above
        below |= {name for path in above for name in defined[path]}
    if any(words[path] & below for path in kept if not defined[path]):
        kept = set(defined)
    used = {word for data in design.files.values() for word in _words(data)}.union(*(words[path] for path in kept))
    while needed := {path for path in defined.keys() - kept if defined[path] & used}:
        kept |= needed
        used = used.union(*(words[path] for path in needed))
    return {path: data for path, data in verilog.items() if path in kept}


def _words(data: bytes) -> set[str]:
    return set(re.findall(r"[A-Za-z_][\w$]*", code(data).decode(errors="replace")))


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
