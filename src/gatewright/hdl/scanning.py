"""Quick scans of Verilog text, with no parse and no preprocessing, so that a whole repository can be searched."""

import posixpath
import re
from collections.abc import Container

COMMENT_OR_STRING = re.compile(rb'//[^\r\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_INCLUDE = re.compile(rb'`include\s*"([^"\n]+)"')
_UNIT = re.compile(rb"\b(module|macromodule|interface|package|primitive)\s+(?:(?:automatic|static)\s+)?(\w+)")


def code(data: bytes) -> bytes:
    """Source without its comments."""
    return COMMENT_OR_STRING.sub(lambda match: match[1] or b" ", data)


def included(data: bytes) -> list[str]:
    """The paths that a file includes, as it writes them."""
    return [name.decode(errors="replace") for name in _INCLUDE.findall(code(data))] if b"`include" in data else []


def units(data: bytes) -> dict[str, str]:
    """The keyword of each module, interface and package that a file defines, by name."""
    return {name.decode(): keyword.decode() for keyword, name in _UNIT.findall(re.sub(rb'".*?"', b"", code(data)))}


def strings(data: bytes) -> list[str]:
    """The string literals that could be file names."""
    found = (match[1] for match in COMMENT_OR_STRING.finditer(data) if match[1])
    return [text[1:-1].decode() for text in found if re.fullmatch(rb'"[\w ./+-]{1,250}"', text)]


def scopes(data: bytes) -> list[str]:
    """The names that stand before `::`, in order of first use: packages, and classes."""
    found = re.findall(rb"\b(\w++)\s*+::", code(data)) if b"::" in data else []
    return [name.decode() for name in dict.fromkeys(found)]


def without_includes(data: bytes, file_names: Container[bytes]) -> bytes:
    """Source that no longer includes the files of these names, in whichever folder."""
    return _INCLUDE.sub(lambda match: b"" if posixpath.basename(match[1]) in file_names else match[0], data)
