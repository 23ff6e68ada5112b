"""Builds the design and the testbenches to compile from a pack's files and a candidate's."""

import posixpath
from collections.abc import Sequence

from msgspec import structs

from ..hdl import Design, Source, interface, is_header, macros
from ..hdl.scanning import without_includes
from ..project import arrange
from ..tools import Files
from .schema import Pack


def assemble(pack: Pack, files: Files, top: str = "") -> Design:
    """Files as a design, under the pack's include folders, defines, clocks and resets."""
    evaluator = pack.evaluator
    given = evaluator.given or ()
    return structs.replace(
        arrange(files, pack.folder),
        top=top,
        includes=evaluator.includes,
        defines=evaluator.defines,
        clocks=evaluator.clocks if "clocks" in given else None,
        resets=evaluator.resets if "resets" in given else None,
        recorded_clocks=evaluator.clocks,
        recorded_resets=evaluator.resets,
    )


def design_of(pack: Pack, candidate: Files) -> Design:
    """The design, with the candidate's files in place of the editable ones."""
    fixed = (path for path in pack.evaluator.sources if path in candidate or not pack.may_edit(path))
    checked = {path for check in pack.all_checks for path in check.paths if pack.is_testbench(path)}
    paths = dict.fromkeys([*fixed, *sorted(path for path in candidate if path not in checked)])
    files = {path: candidate[path] if path in candidate else pack.files[path] for path in paths}
    private = set(pack.artifacts.private)
    files |= {path: pack.files[path] for path in pack.evaluator.data if path not in private and path not in files}
    return structs.replace(assemble(pack, files, pack.evaluator.top), parameters=pack.evaluator.parameters)


def bench_of(pack: Pack, paths: Sequence[str], candidate: Files, top: str = "") -> Design:
    """A check's files as a testbench. What it takes from the design's headers and macros is the pack's own copy."""
    start = design_of(pack, pack.start)
    compiled = {posixpath.basename(source.path).encode() for source in start.sources if not is_header(source.path)}

    def own(path: str) -> bytes:
        data = candidate.get(path, b"") if pack.is_testbench(path) else pack.files[path]
        # The design is compiled once, sealed, so a testbench that includes it must not do so again.
        return without_includes(data, compiled)

    files = {path: own(path) for path in paths}
    bench = assemble(pack, files | {path: pack.files[path] for path in pack.evaluator.data if path in pack.files}, top)
    prelude = [Source("gatewright_macros.sv", defined.encode())] if (defined := macros(start)) else []
    bench = structs.replace(bench, sources=(*prelude, *bench.sources), headers=(*bench.headers, *start.headers))
    bench_interface = interface(bench) if pack.evaluator.parameters else None
    shared = tuple(
        pair for pair in pack.evaluator.parameters if bench_interface and pair[0] in bench_interface.parameters
    )
    return structs.replace(bench, parameters=shared)
