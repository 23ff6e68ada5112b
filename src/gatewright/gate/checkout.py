"""The copy of the project that is given to a flow which compiles the design itself."""

import re
from collections.abc import Iterable

from .. import hdl
from ..hdl import Design
from ..hdl.scanning import units
from ..pack import assemble, design_of
from ..testing.findings import Finding, faulty
from ..testing.flow import Checkout
from .trial import Trial

_CONDITION = re.compile(rb"`(?:ifdef|ifndef|elsif)\s+(\w+)")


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
    if name := _unsettled_macro(trial, outside):
        return faulty(f"The flow seems to set `{name}`, on which the design depends. List it under `defines`.")
    own |= {header.path: pack.files[header.path] for header in trial.design.headers if header.path in pack.files}
    files = {path: hdl.Source(path, data).clean if hdl.is_verilog(path) else data for path, data in own.items()}
    files |= {path: data for path, data in trial.candidate.items() if path not in trial.design.files}
    macros = hdl.macros(design_of(pack, pack.start)).encode()  # the pack's own, never the candidate's
    return Checkout(files, pack.folder, tuple(source.path for source in trial.design.sources), macros), bench


def _unsettled_macro(trial: Trial, outside: dict[str, bytes]) -> str:
    """A macro that the user's flow defines and the harness does not, which would come too late to count."""
    start = design_of(trial.pack, trial.pack.start)
    tested = {name for data in start.files.values() for name in _CONDITION.findall(data)}
    scripts = [data for path, data in outside.items() if not hdl.is_verilog(path) and not path.endswith(".md")]
    scripts += [check.command.encode() for check in trial.pack.all_checks]
    for name in sorted(tested - {name.encode() for name, _ in start.defines}):
        if any(re.search(rb"(?:-D ?|\+define\+|-define )%b\b" % name, data) for data in scripts):
            return str(name.decode())
    return ""
