"""A pack's files as designs and testbenches that can be compiled."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from ..hdl import Design, Source, interface, is_header, is_verilog, macros
from ..tools import Files
from .schema import Pack

_COMMENT_OR_STRING = re.compile(rb'//[^\r\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_INCLUDE = re.compile(rb'`include\s*"([^"\n]+)"')
_UNIT = re.compile(rb"\b(module|macromodule|interface|package|primitive)\s+(?:(?:automatic|static)\s+)?(\w+)")


def code(data: bytes) -> bytes:
    """Source without its comments."""
    return _COMMENT_OR_STRING.sub(lambda match: match[1] or b" ", data)


def included(data: bytes) -> list[str]:
    """The paths that a file includes, as it writes them."""
    return [name.decode(errors="replace") for name in _INCLUDE.findall(code(data))] if b"`include" in data else []


def units(data: bytes) -> dict[str, str]:
    """The keyword of each module, interface and package that a file defines, by name."""
    return {name.decode(): keyword.decode() for keyword, name in _UNIT.findall(re.sub(rb'".*?"', b"", code(data)))}


def strings(data: bytes) -> list[str]:
    """The string literals that could be file names."""
    found = (match[1] for match in _COMMENT_OR_STRING.finditer(data) if match[1])
    return [text[1:-1].decode() for text in found if re.fullmatch(rb'"[\w ./+-]{1,250}"', text)]


def places(pack_folder: str, user: str, name: str) -> list[str]:
    """Where a data file that `user` names may be: beside the harness, beside `user`, or at the root."""
    return [posixpath.normpath(posixpath.join(folder, name)) for folder in (pack_folder, posixpath.dirname(user), "")]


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


def arrange(files: Files, folder: str) -> Design:
    """Files as a design: headers and data apart, and packages first. It is simulated as if in `folder`."""
    verilog = {path: data for path, data in files.items() if is_verilog(path)}
    pairs = ((posixpath.basename(path), name) for path, data in verilog.items() for name in included(data))
    wanted = {base for own, name in pairs if (base := posixpath.basename(name)) != own}
    headers = {path: data for path, data in files.items() if is_header(path) or posixpath.basename(path) in wanted}
    # A guarded file can be both included and compiled, and a header that nothing includes is there for its macros.
    sources = {
        path: data
        for path, data in verilog.items()
        if posixpath.basename(path) not in wanted
        or (not is_header(path) and code(data).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"`ifndef"))
    }
    sources = {path: data for path, data in sources.items() if not is_header(path) or _only_macros(data)}
    data, renamed = _data(folder, files)
    design = Design(
        tuple(Source(path, sources[path]) for path in _ordered(sources)),
        headers=tuple(Source(path, text) for path, text in headers.items()),
        data=data,
    )
    return design.with_files(renamed)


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
        return _INCLUDE.sub(lambda match: b"" if posixpath.basename(match[1]) in compiled else match[0], data)

    files = {path: own(path) for path in paths}
    bench = assemble(pack, files | {path: pack.files[path] for path in pack.evaluator.data if path in pack.files}, top)
    prelude = [Source("gatewright_macros.sv", defined.encode())] if (defined := macros(start)) else []
    bench = structs.replace(bench, sources=(*prelude, *bench.sources), headers=(*bench.headers, *start.headers))
    face = interface(bench) if pack.evaluator.parameters else None
    shared = tuple(pair for pair in pack.evaluator.parameters if face and pair[0] in face.parameters)
    return structs.replace(bench, parameters=shared)


def _only_macros(data: bytes) -> bool:
    return not re.sub(rb"(?m)^\s*`(.*\\\r?\n)*.*", b"", code(data)).strip()


def _ordered(sources: Files) -> Iterable[str]:
    """Files of macros first, then each package after those that it uses, then the rest, otherwise as listed."""
    if len(sources) < 2:
        return sources
    defined = {path: units(data) for path, data in sources.items()}
    homes = {name: path for path, each in defined.items() for name, keyword in each.items() if keyword == "package"}
    order: dict[str, None] = dict.fromkeys(
        path for path, each in defined.items() if not each and b"::" not in sources[path]
    )

    def place(path: str, above: tuple[str, ...]) -> Iterator[str]:
        for name in dict.fromkeys(re.findall(rb"(\w+)\s*::", code(sources[path]))):
            if (home := homes.get(name.decode())) and home not in (*above, path) and home not in order:
                yield from place(home, (*above, path))
        yield path

    for path in (*homes.values(), *sources):
        for each in place(path, ()) if path not in order else ():
            order[each] = None
    return order


def _data(folder: str, files: Files) -> tuple[tuple[Source, ...], dict[str, bytes]]:
    """Data files at the paths by which the source opens them, and the sources whose paths had to be changed."""
    held = {path: data for path, data in files.items() if not is_verilog(path)}
    staged = {path.removeprefix(f"{folder}/"): data for path, data in held.items()}
    renamed: dict[str, bytes] = {}
    for user in (path for path in files if held and is_verilog(path)):
        for name in strings(files[user]):
            if found := next((path for path in places(folder, user, name) if path in held), None):
                leaves = ".." in name.split("/")
                staged[found if leaves else posixpath.normpath(name)] = held[found]
                if leaves:
                    renamed[user] = renamed.get(user, files[user]).replace(f'"{name}"'.encode(), f'"{found}"'.encode())
    return tuple(Source(path, data) for path, data in staged.items()), renamed
