"""Sorts loose files into a `Design`: sources in compile order, headers, and the data that they read."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator

from ..hdl import Design, Source, is_header, is_verilog
from ..hdl.scanning import code, included, scopes, strings, units
from ..tools import Files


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
        includes=include_roots(verilog.values(), headers),
        data=data,
    )
    return design.with_files(renamed)


def include_roots(users: Iterable[bytes], headers: Collection[str]) -> tuple[str, ...]:
    """The folders from which the headers are found that are included with a folder, as in `kit/flop.svh`."""
    endings = dict.fromkeys(f"/{name}" for data in users for name in included(data) if "/" in name)
    return tuple(dict.fromkeys(path[: -len(end)] for end in endings for path in headers if path.endswith(end)))


def data_locations(folder: str, user: str, name: str) -> list[str]:
    """Where a data file that the source `user` names may be: in the working `folder`, beside `user`, or at the root."""
    return [posixpath.normpath(posixpath.join(base, name)) for base in (folder, posixpath.dirname(user), "")]


def _only_macros(data: bytes) -> bool:
    return not re.sub(rb"(?m)^\s*`(.*\\\r?\n)*.*", b"", code(data)).strip()


def _ordered(sources: Files) -> Iterable[str]:
    """Files of macros first, then each package after those that it uses, then the rest, otherwise as listed."""
    if len(sources) < 2:
        return sources
    defined = {path: units(data) for path, data in sources.items()}
    homes = {name: path for path, found in defined.items() for name, keyword in found.items() if keyword == "package"}
    order: dict[str, None] = dict.fromkeys(
        path for path, found in defined.items() if not found and b"::" not in sources[path]
    )

    def place(path: str, above: tuple[str, ...]) -> Iterator[str]:
        for name in scopes(sources[path]):
            if (home := homes.get(name)) and home not in (*above, path) and home not in order:
                yield from place(home, (*above, path))
        yield path

    for path in (*homes.values(), *sources):
        if path not in order:
            for placed in place(path, ()):
                order[placed] = None
    return order


def _data(folder: str, files: Files) -> tuple[tuple[Source, ...], dict[str, bytes]]:
    """Data files at the paths by which the source opens them, and the sources whose paths had to be changed."""
    held = {path: data for path, data in files.items() if not is_verilog(path)}
    staged = {path.removeprefix(f"{folder}/"): data for path, data in held.items()}
    renamed: dict[str, bytes] = {}
    for user in (path for path in files if held and is_verilog(path)):
        for name in strings(files[user]):
            if found := next((path for path in data_locations(folder, user, name) if path in held), None):
                leaves = ".." in name.split("/")
                staged[found if leaves else posixpath.normpath(name)] = held[found]
                if leaves:
                    renamed[user] = renamed.get(user, files[user]).replace(f'"{name}"'.encode(), f'"{found}"'.encode())
    return tuple(Source(path, data) for path, data in staged.items()), renamed
