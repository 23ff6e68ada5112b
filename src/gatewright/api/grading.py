"""`grade`: AutoEval and the mutation score of a testbench."""

import functools
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import structs

from .. import hdl
from ..hdl import RESERVED, Design, Source
from ..hdl.versions import with_variant
from ..mutation.autoeval import AutoEval, Candidate, Grade, graded
from ..pack import Simulate
from ..sim import Simulator
from ..tools import InputError, read_bytes, read_text, suggest
from .sources import read_design, sealed, with_top

_Path = Path | str


def grade(
    testbench: _Path,
    golden: _Path,
    *,
    top: str = "",
    sources: Sequence[_Path] = (),
    includes: Sequence[_Path] = (),
    defines: Mapping[str, str] | None = None,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
    checker: _Path | None = None,
    pass_: str = "",
    fail: str = "",
    mutants: Sequence[_Path] = (),
    designs: Sequence[_Path] = (),
    golden_testbench: _Path | None = None,
    simulator: Simulator | None = None,
    limit: int = 2000,
    seconds: float = 60,
    proof_seconds: float = 10,
) -> Grade:
    """Grade a testbench, which is a file or a folder, against the golden design, which `sources` are compiled with.

    With no `mutants`, at most `limit` are generated. With no `golden_testbench`, formal equivalence decides which
    should fail. `seconds` is the limit of one simulation, and `proof_seconds` that of all proofs together.
    """
    if not (0 < seconds < 1e6 and 0 < proof_seconds < 1e6 and limit > 0):
        raise InputError("The number of mutants must be more than 0, and time limits between 0 and a million seconds.")
    read = functools.partial(read_design, defines=defines, includes=list(map(Path, includes)))
    given = read(Path(golden), list(map(Path, sources))).with_clocking(clocks, resets)
    read = functools.partial(read, apart=[Path(golden)], known=hdl.names(given).public)
    check = Simulate(simulator=simulator, timeout=seconds)
    candidate = _candidate(Path(testbench), read, given, structs.replace(check, pass_=pass_, fail=fail), checker)
    judge = _candidate(Path(golden_testbench), read, given, check) if golden_testbench else None
    design = _as_named(given, Path(golden), candidate.source, top)
    sealed(design)  # for its message, if the golden design does not compile
    hdl.check_clocking(design)
    problem = AutoEval(
        design,
        mutants=_versions(design, mutants) or None,
        designs=_versions(design, designs),
        testbench=judge and _with_model(judge, given, design),
        limit=limit,
        seconds=proof_seconds,
    )
    found = problem.evaluate(_with_model(candidate, given, design), settle=True)
    return graded(found, design, bool(designs))


def _candidate(
    path: Path, read: Callable[[Path], Design], golden: Design, check: Simulate, checker: _Path | None = None
) -> Candidate:
    if (path / "testbench.sv").is_file() and checker is None and not _is_driver(read_bytes(path / "testbench.sv")):
        own = read(path / "testbench.sv")
        if hdl.names(own).instantiated <= {*hdl.names(own).modules, *hdl.names(golden).modules}:
            path /= "testbench.sv"
    if path.suffix == ".py":
        raise InputError(f"{path}: give the Verilog driver as the testbench, and this file as --checker.")
    bench = _beside(read(path), golden)
    if checker is None and any(map(_is_driver, bench.files.values())):
        near = sorted(path.glob("*.py")) if path.is_dir() else [path.with_suffix(".py"), path.with_name("checker.py")]
        checker = next((script for script in near if script.is_file() and b"TBout.txt" in read_bytes(script)), None)
        if checker is None:
            raise InputError(
                f"{path}: this driver writes TBout.txt. Name the Python file that reads it with --checker."
            )
    return Candidate(bench, check, None if checker is None else read_text(Path(checker)).encode())


def _as_named(golden: Design, path: Path, bench: Design, top: str) -> Design:
    """The golden design with its top set, under the name by which the testbench knows the design under test."""
    modules, found = hdl.names(golden).modules, hdl.names(bench)
    used = [name for name in modules if name in found.instantiated]
    used = [name for name in used if name in hdl.roots(golden)] or used
    design = with_top(golden, path, top or (used[0] if len(used) == 1 else ""))
    missing = found.instantiated.difference(found.modules, modules)
    if len(missing) == 1 and top not in modules:
        (name,) = missing
        # Another name is no mistake if the root serves as the reference model, or is called such as `golden_fifo`.
        if (
            name == top
            or design.top in used
            or re.fullmatch(rf"\w+_{re.escape(name)}|{re.escape(name)}_\w+", design.top)
        ):
            old = re.compile(rb"(\bmodule\s+|\bendmodule\s*:\s*)%b\b" % re.escape(design.top).encode())
            files = {path: old.sub(lambda match: match[1] + name.encode(), data) for path, data in design.files.items()}
            return structs.replace(design.with_files(files), top=name)
    if top and top not in modules:
        raise InputError(f'{path}: there is no module "{top}".{suggest(top, modules)}')
    return design


def _with_model(candidate: Candidate, given: Design, design: Design) -> Candidate:
    """A testbench that compares the design with the golden one, under its own name, is given that too."""
    bench, found = candidate.source, hdl.names(candidate.source)
    if found.instantiated.difference(found.modules, hdl.names(design).modules).isdisjoint(hdl.names(given).modules):
        return candidate
    model = tuple(Source(f"model/{source.path}", source.data) for source in hdl.expand(given).sources)
    return structs.replace(candidate, source=structs.replace(bench, sources=(*model, *bench.sources)))


def _is_driver(data: bytes) -> bool:
    return b'TBout.txt"' in data


def _beside(bench: Design, golden: Design) -> Design:
    """A testbench that can be compiled with the design: with its macros, and with no copy of it, listed or included."""
    theirs = {source.data for source in golden.sources}
    names = b"|".join(re.escape(posixpath.basename(source.path).encode()) for source in golden.sources)
    included = re.compile(rb'`include\s*"(?:[^"\n]*/)?(?:%b)"' % names)
    bench = bench.with_files(
        {path: b"" if data in theirs else included.sub(b"", data) for path, data in bench.files.items()}
    )

    def moved(files: Sequence[Source]) -> tuple[Source, ...]:
        folder = "" if bench.files.keys().isdisjoint(golden.files) else "testbench"
        return tuple(Source(posixpath.join(folder, file.path), file.data) for file in files)

    prelude = [Source(f"{RESERVED}macros.sv", defined.encode())] if (defined := hdl.macros(golden)) else []
    return structs.replace(bench, sources=(*prelude, *moved(bench.sources)), headers=moved(bench.headers))


def _versions(golden: Design, paths: Sequence[_Path]) -> dict[str, Design]:
    """By name. A folder stands for the Verilog files in it."""
    files = []
    for path in map(Path, paths):
        inside = sorted(file for file in path.glob("*") if hdl.is_verilog(file) and not hdl.is_header(file))
        if path.is_dir() and not inside:
            raise InputError(f"{path}: this folder has no .v or .sv file.")
        files += inside or [path]
    return {str(path): with_variant(golden, Source(path.name, read_bytes(path))) for path in files}
