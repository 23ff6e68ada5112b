"""Builds the design and the testbenches to compile from a pack's files and a candidate's."""

import posixpath
from collections.abc import Sequence

from msgspec import UNSET, structs

from ..hdl import (
    Design,
    Grants,
    Source,
    is_header,
    is_verilog,
    keywords_as_names,
    macros,
    parameter_names,
    roots,
    with_types_written,
)
from ..hdl.scanning import without_includes
from ..project import arrange
from ..project.arrangement import include_roots
from ..tools import Files
from .kinds import AnyCheck, Check, Role
from .schema import Pack


def assemble(pack: Pack, files: Files, top: str = "") -> Design:
    """Files as a design, under the pack's include folders, defines, clocks and resets."""
    evaluator = pack.evaluator
    given = evaluator.given or ()
    design = arrange(files, pack.folder)
    return structs.replace(
        design,
        top=top,
        includes=tuple(dict.fromkeys([*evaluator.includes, *design.includes])),
        defines=evaluator.defines,
        clocks=evaluator.clocks if "clocks" in given else None,
        resets=evaluator.resets if "resets" in given else None,
        recorded_clocks=evaluator.clocks,
        recorded_resets=evaluator.resets,
        grants=_grants(pack, files),
    )


def _grants(pack: Pack, files: Files) -> Grants:
    grants = Grants(pack.evaluator.grants or ())
    if not grants.names:
        return grants
    start = [Source(path, pack.files[path]) for path in files if path in pack.files and is_verilog(path)]
    return Grants(
        grants.names,
        start=tuple(source for source in start if pack.may_edit(source.path)),
        new=tuple(path for path in files if path not in pack.files),
        verilog_2005=tuple(
            source.path for source in start if grants.keywords and keywords_as_names(source) & grants.keywords
        ),
    )


def narrowed(pack: Pack, check: Check) -> Pack:
    """The pack as a check sees it: with its design, and only the checks of that same design.

    The editable Verilog of other designs is left out, so that a flow cannot compile it unsealed or out of date.
    """
    if not any(other.design for other in (check, *pack.all_checks)):
        return pack
    evaluator, design = pack.evaluator, check.design

    def alike(checks: Sequence[AnyCheck]) -> tuple[AnyCheck, ...]:
        return tuple(other for other in checks if other.design == design)

    evaluator = structs.replace(
        evaluator, checks=alike(evaluator.checks), hidden=alike(evaluator.hidden), automatic=alike(evaluator.automatic)
    )
    if not design:
        return structs.replace(pack, evaluator=evaluator)
    is_main = design.top == evaluator.top
    evaluator = structs.replace(
        evaluator,
        top=design.top,
        sources=design.sources,
        includes=tuple(dict.fromkeys([*design.includes, *evaluator.includes])),
        defines=tuple((dict(evaluator.defines) | design.defines).items()),
        parameters=evaluator.parameters if is_main else (),
        parameter_sets=evaluator.parameter_sets if is_main else UNSET,
        clocks=evaluator.clocks if is_main else (),
        resets=evaluator.resets if is_main else (),
        given=evaluator.given if is_main else UNSET,
    )
    kept = {*design.sources, *(check.paths if check.role is Role.REFERENCE else ())}
    absent = {path for path in pack.artifacts.edit if path in pack.files and is_verilog(path) and path not in kept}
    return structs.replace(
        pack,
        evaluator=evaluator,
        artifacts=structs.replace(
            pack.artifacts, edit=tuple(path for path in pack.artifacts.edit if path not in absent)
        ),
        files={path: data for path, data in pack.files.items() if path not in absent},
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
    folders = include_roots([*bench.files.values()], [header.path for header in start.headers])
    bench = structs.replace(bench, includes=tuple(dict.fromkeys([*bench.includes, *folders])))
    if not pack.evaluator.parameters:
        return bench
    found = roots(bench)
    rooted = structs.replace(bench, top=top or (found[0] if len(found) == 1 else ""))
    declared = parameter_names(rooted)
    shared = tuple(pair for pair in pack.evaluator.parameters if pair[0] in declared)
    return structs.replace(with_types_written(structs.replace(rooted, parameters=shared)), top=top)
