"""Verilog source held in memory, so that a design is a value that can be hashed and cached."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from ..tools import Files
from .keywords import SYSTEMVERILOG_KEYWORDS, with_names_escaped

SOURCE_SUFFIXES = (".v", ".sv")
HEADER_SUFFIXES = (".vh", ".svh", ".h", ".inc")


class Source(Struct, frozen=True):
    path: str
    """Relative, with forward slashes."""
    data: bytes

    @property
    def clean(self) -> bytes:
        """Valid UTF-8 that every tool takes, with each byte at the offset that it has in `data`."""
        data = b"   " + self.data[3:] if self.data.startswith(b"\xef\xbb\xbf") else self.data
        return data.decode(errors="surrogateescape").encode(errors="replace")

    @property
    def text(self) -> str:
        return self.clean.decode()


class Grants(Struct, frozen=True):
    """What the user's own source may go on doing: see `hdl.grants`."""

    names: tuple[str, ...] = ()
    start: tuple[Source, ...] = ()
    """The editable files, as they were."""
    new: tuple[str, ...] = ()
    """The files that an agent added."""
    verilog_2005: tuple[str, ...] = ()
    """The files in which the granted keywords are names."""

    @property
    def keywords(self) -> frozenset[str]:
        return SYSTEMVERILOG_KEYWORDS.intersection(self.names)


class Design(Struct, frozen=True, cache_hash=True):
    """Everything that compiling a design, or a testbench, needs."""

    sources: tuple[Source, ...]
    """In compile order. They share macros."""
    top: str = ""
    headers: tuple[Source, ...] = ()
    """The only files, beside the sources, that an `include can reach."""
    includes: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    parameters: tuple[tuple[str, str], ...] = ()
    data: tuple[Source, ...] = ()
    """Files that are read while it runs."""
    clocks: tuple[str, ...] | None = None
    """The clock inputs that the user gave. With None they are inferred."""
    resets: tuple[str, ...] | None = None
    """The same for resets, each after `!` if it is active low."""
    recorded_clocks: tuple[str, ...] = ()
    recorded_resets: tuple[str, ...] = ()
    """Those that a pack recorded for its starting design. They count only where inference misses them."""
    grants: Grants = Grants()

    @staticmethod
    def of(text: str | bytes, top: str = "", path: str = "design.sv") -> "Design":
        return Design((Source(path, text.encode() if isinstance(text, str) else text),), top)

    @property
    def files(self) -> dict[str, bytes]:
        """Sources and headers by path, as the user saved them."""
        return {source.path: source.data for source in (*self.headers, *self.sources)}

    @property
    def staged(self) -> dict[str, bytes]:
        """The files to put in a tool's working folder."""
        code = {source.path: source.clean for source in (*self.headers, *self.sources)}
        for path in code.keys() & self.grants.verilog_2005:
            code[path] = with_names_escaped(code[path], self.grants.keywords)
        return {source.path: source.data for source in self.data} | code

    @property
    def include_folders(self) -> list[str]:
        beside = (posixpath.dirname(source.path) or "." for source in (*self.sources, *self.headers))
        return list(dict.fromkeys([*self.includes, ".", *beside]))

    def with_clocking(self, clocks: Sequence[str] | None, resets: Sequence[str] | None) -> "Design":
        """The same design with the user's clocks and resets. None leaves them as they are."""
        return structs.replace(
            self,
            clocks=self.clocks if clocks is None else tuple(clocks),
            resets=self.resets if resets is None else tuple(resets),
        )

    def with_files(self, files: Files) -> "Design":
        """The same design with new content in those of its sources and headers that `files` names."""

        def replaced(sources: tuple[Source, ...]) -> tuple[Source, ...]:
            return tuple(Source(source.path, files.get(source.path, source.data)) for source in sources)

        return structs.replace(self, sources=replaced(self.sources), headers=replaced(self.headers))


def is_verilog(path: str | Path) -> bool:
    return str(path).lower().endswith(SOURCE_SUFFIXES + HEADER_SUFFIXES)


def is_header(path: str | Path) -> bool:
    return str(path).lower().endswith(HEADER_SUFFIXES)
