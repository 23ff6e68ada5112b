"""Keeps out of a prompt what costs many tokens and says little: long constant tables, and unused testbenches."""

import itertools
import re
from collections.abc import Iterable, Iterator

from ..hdl.scanning import code
from ..tools import InputError, digest

_FEWEST_ROWS = 32
_SHOWN_ROWS = 3
_SHORT_TESTBENCH = 40
_NUMBER = re.compile(r"(?i)(?:\b\d+)?'s?[bodh] *[\da-fxz_?]+|\b\d[\d_]*")
_FOLD = re.compile(r"(?m)^.*// *fold ([\da-f]{6})\b.*\n?")
_MODULE = re.compile(rb"\bmodule\s+\w+")
_PORTLESS_MODULE = re.compile(rb"\bmodule\s+\w+\s*(?:#\s*\([^()]*\)\s*)?(?:\(\s*\)\s*)?;")


def folded(text: str) -> str:
    """Verilog with one comment in place of the middle of each long table of constants."""
    lines = text.splitlines(keepends=True)
    for start, end in reversed(list(_tables(lines))):
        name = _name(lines[start:end])
        lines[start:end] = [f"// fold {name}: lines {start + 1}-{end}, more such rows. This comment stands for them.\n"]
    return "".join(lines)


def unfolded(text: str, originals: Iterable[str]) -> str:
    """A model's text with the rows that each fold stands for. Raises InputError if no original has them."""
    if not _FOLD.search(text):
        return text
    files = [original.splitlines(keepends=True) for original in originals]
    rows = {_name(lines[start:end]): "".join(lines[start:end]) for lines in files for start, end in _tables(lines)}
    own = {name for lines in files for name in _FOLD.findall("".join(lines))}

    def restored(fold: re.Match[str]) -> str:
        if fold[1] not in rows and fold[1] not in own:
            raise InputError(f"The rows of fold {fold[1]} have changed. Use `edit`, or give them in full.")
        return rows.get(fold[1], fold[0])

    return _FOLD.sub(restored, text)


def is_long_testbench(data: bytes) -> bool:
    """Whether a file is long, starts by itself, and has only modules with no ports."""
    source = code(data)
    is_portless = 0 < len(_MODULE.findall(source)) == len(_PORTLESS_MODULE.findall(source))
    return is_portless and b"initial" in source and data.count(b"\n") > _SHORT_TESTBENCH


def _tables(lines: list[str]) -> Iterator[tuple[int, int]]:
    """The lines to fold in each run that differs only in its numbers, and assigns nothing but those."""
    start = 0
    for shape, run in itertools.groupby(map(_shape, lines)):
        end = start + len(list(run))
        if end - start >= _FEWEST_ROWS and re.fullmatch(r"[^\w#]*#\W*", shape.rpartition("=")[2]):
            yield start + _SHOWN_ROWS, end - 1
        start = end


def _shape(line: str) -> str:
    return "".join(_NUMBER.sub("#", line.partition("//")[0]).split())


def _name(rows: list[str]) -> str:
    return digest("".join(rows).encode("ascii", errors="ignore"))[:6]
