"""The files that a command names, as designs."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import structs

from .. import hdl
from ..hdl import Design, Source
from ..pack.designs import included, strings
from ..tools import InputError, read_bytes


def read_design(
    path: Path, shared: Sequence[Path] = (), defines: Mapping[str, str] | None = None, includes: Sequence[Path] = ()
) -> Design:
    """A file, or a folder of them, after the `shared` files, with the headers and data that they name."""
    own = (
        sorted(each for each in path.rglob("*") if hdl.is_verilog(each) and not hdl.is_header(each))
        if path.is_dir()
        else [path]
    )
    if not own:
        raise InputError(f"{path}: this folder has no .v or .sv file.")
    texts = {each.absolute(): read_bytes(each) for each in (*shared, *own)}
    compiled = sorted(texts, key=lambda each: b"endpackage" not in texts[each])
    searched = [Path(os.path.normpath(each.absolute())) for each in includes]
    pending, data, headers = list(compiled), {}, []
    for user in pending:
        for name in included(texts[user]):
            folders = (user.parent, *searched, Path.cwd())
            found = next((each for folder in folders if (each := folder / name).is_file()), None)
            if found and (found := Path(os.path.normpath(found))) not in headers:
                texts[found] = read_bytes(found)
                pending.append(found)
                headers.append(found)
        for name in strings(texts[user]) if re.search(rb"\$(readmem|fopen)", texts[user]) else ():
            found = next((each for folder in (user.parent, Path.cwd()) if (each := folder / name).is_file()), None)
            if found and not name.startswith("/") and ".." not in name.split("/"):
                data[posixpath.normpath(name)] = read_bytes(found)
    root = Path(os.path.commonpath([Path(os.path.normpath(each)).parent for each in texts]))
    root = Path.cwd() if root.is_relative_to(Path.cwd()) else root

    def source(file: Path) -> Source:
        return Source(Path(os.path.normpath(file)).relative_to(root).as_posix(), texts[file])

    return Design(
        tuple(source(each) for each in compiled if each not in headers),
        headers=tuple(map(source, headers)),
        includes=tuple(each.relative_to(root).as_posix() for each in searched if each.is_relative_to(root)),
        defines=tuple((defines or {}).items()),
        data=tuple(Source(name, content) for name, content in data.items()),
    )


def with_top(design: Design, path: Path, wanted: str = "") -> Design:
    """With `wanted` as its top if it has that module, and otherwise its one root."""
    if faults := hdl.parse(design).errors:
        raise InputError(str(hdl.Refusal(faults)))
    roots = hdl.roots(design)
    if wanted in hdl.names(design).modules:
        return structs.replace(design, top=wanted)
    if len(roots) != 1:
        cause = (
            f"there are several root modules: {', '.join(roots)}. Choose one with --top"
            if roots
            else "there is no module"
        )
        raise InputError(f"{path}: {cause}.")
    return structs.replace(design, top=roots[0])


def sealed(design: Design) -> Design:
    """Raises InputError if it is refused or does not compile."""
    safe = hdl.seal(design)
    if isinstance(safe, hdl.Refusal):
        raise InputError(str(safe))
    if faults := hdl.errors(safe):
        raise InputError(str(hdl.Refusal(faults)))
    return safe
