"""Parses a table of test vectors: a column for each port, and a row for each clock cycle."""

import csv
import functools
import io
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct

from ..hdl import is_clock_name
from ..tools import InputError, read_text

_HEADING = re.compile(r"([^\W\d][\w$]*)\s*(?:\[(\d{1,9})(?::(\d{1,9}))?\])?")
_BASED = re.compile(r"(?:(\d+)?'s?|0)([bohdx])([0-9a-fxz?]+)")
_DIGIT_BITS = {"b": 1, "o": 3, "h": 4, "x": 4}
_DONT_CARE = ("", "x", "'x")
# A spreadsheet's #N/A or #DIV/0! is a cell, and must not be passed over as a comment.
_NOT_A_ROW = re.compile(r"(?m)^[ \t]*(#(?![A-Z/0]+[!?]|N/A|#*[,;\t])|//|```|sep=.$).*")
_NOT_A_PORT = re.compile(r"(?i)time\s*([(\[].*)?|#|")
_MAYBE_A_PORT = re.compile(r"(?i:comments?|notes?|remarks?|description)|Time|TIME")


class VectorTable(Struct, frozen=True):
    path: str
    header_line: int
    columns: dict[str, list[int | str]]
    """A cell is a number, or bits of `01xz` whose leftmost, if it is `x` or `z`, fills the port's width."""
    lines: list[int]
    """Where each row is in the file."""
    widths: dict[str, int]
    """Of the columns whose headings give a range."""

    def column(self, port: str, ports: Collection[str]) -> str | None:
        """A port's column. Letter case counts only where it tells two of `ports` apart."""
        alike = (name for name in self.columns if name.lower() == port.lower() and name not in ports)
        return port if port in self.columns else next(alike, None)


def is_aside(heading: str) -> bool:
    """Whether a column may be there though no port has its name."""
    return is_clock_name(heading) or heading.lower() == "time"


@functools.lru_cache(maxsize=16)
def read_table(path: str, data: bytes) -> VectorTable:
    """Commas, semicolons, tabs or bars separate the cells. Titles, comments and empty rows are passed over."""
    text = _NOT_A_ROW.sub("", read_text(Path(path), data))
    text = re.sub(r"(?m)^[ \t]*\|[-:| ]*-[-:| ]*$", lambda rule: "" if "--" in rule[0] else rule[0], text)
    sample = "".join(text.strip().splitlines()[:40])
    delimiter = max(",;\t|", key=sample.count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}.") from error
    # The header is the last row that holds only names, before the first row that holds only values.
    first = next((index for index, (_, row) in enumerate(rows) if _has_values(row)), len(rows))
    while 1 < first < len(rows) and not "".join(rows[first - 1][1]).strip("xXzZ"):
        first -= 1
    if first == 0 or not rows:
        raise InputError(f"{path}:1: the table needs a first row that names the ports.")
    if first == len(rows):
        raise InputError(f"{path}:{rows[-1][0]}: the table has no rows of values, and zero samples is no pass.")
    header_line, header = rows[first - 1]
    names: dict[int, str] = {}
    widths: dict[str, int] = {}
    for index, heading in enumerate(header):
        if _MAYBE_A_PORT.fullmatch(heading):
            cells = ["".join(row[index : index + 1]) for _, row in rows[first:]]
            if not any(cells) or any(_value(cell) is None for cell in cells):
                continue
        elif _NOT_A_PORT.fullmatch(heading):
            continue
        if not (match := _HEADING.fullmatch(heading)):
            raise InputError(f'{path}:{header_line}: "{heading}" is not a port\'s name. Separate cells with commas.')
        if match[2]:
            low, high = sorted((int(match[2]), int(match[3] or match[2])))
            if low > 1 or low == high == 1:  # a whole port starts at 0, or a vector at 1
                raise InputError(f'{path}:{header_line}: "{heading}" is part of a port. Give each port one column.')
            widths[match[1]] = high - low + 1
        if match[1] in names.values():
            raise InputError(f'{path}:{header_line}: there are two columns for "{match[1]}".')
        names[index] = match[1]
    columns: dict[str, list[int | str]] = {name: [] for name in names.values()}
    for line, row in rows[first:]:
        if len(row) <= max(names, default=0) or any(
            cell and not "".join(header[i : i + 1]) for i, cell in enumerate(row)
        ):
            raise InputError(
                f"{path}:{line}: the row's {len(row)} cells do not match the columns in line {header_line}."
            )
        for index, name in names.items():
            if (value := _value(row[index])) is None:
                raise InputError(
                    f'{path}:{line}: "{row[index]}" in column "{name}" is not a value. Write 31, 0x1f, 8\'h1f or x.'
                )
            columns[name].append(value)
    for name, index in ((name, index) for index, name in names.items()):
        _refuse_unmarked_binary(path, name, [(line, row[index]) for line, row in rows[first:]])
    return VectorTable(path, header_line, columns, [line for line, _ in rows[first:]], widths)


def _has_values(row: Sequence[str]) -> bool:
    numbers = sum(bool(re.match(r"[-'\d]", cell)) and _value(cell) is not None for cell in row)
    return 2 * numbers >= sum(map(bool, row)) - sum(cell.lower() in ("x", "z") for cell in row) and numbers > 0


def _refuse_unmarked_binary(path: str, name: str, cells: list[tuple[int, str]]) -> None:
    padded = next(((line, cell) for line, cell in cells if re.fullmatch(r"0[01]*1[01]+", cell)), None)
    if padded and not any(re.search("[2-9]", cell) for _, cell in cells):
        raise InputError(
            f'{path}:{padded[0]}: "{padded[1]}" in column "{name}" looks binary, but numbers are decimal unless '
            f"marked. Write 0b{padded[1]}, or drop the leading zeros."
        )


@functools.lru_cache(maxsize=1 << 16)
def _value(cell: str) -> int | str | None:
    cell = cell.lower().replace("_", "").replace("\u2019", "'").replace("\u2212", "-")
    if cell in _DONT_CARE or not cell.strip("x"):
        return "x"
    if cell in ("z", "'z", "true", "false"):
        return {"true": 1, "false": 0}.get(cell, "z")
    if match := re.fullmatch(r"([-+]?\d{1,4000})([.,]0{1,2})?", cell):
        return int(match[1])
    if not (match := _BASED.fullmatch(cell)):
        return None
    size, base, digits = match[1], match[2], match[3].replace("?", "x")
    try:
        if base == "d":
            bits = digits if digits in ("x", "z") else f"{int(digits):b}"
        else:
            step = _DIGIT_BITS[base]
            bits = "".join(digit * step if digit in "xz" else f"{int(digit, 1 << step):0{step}b}" for digit in digits)
    except ValueError:
        return None
    if size and "1" in bits[: -int(size)]:
        return None
    return bits if bits.strip("01") else int(bits, 2)


def bits_of(value: int | str, width: int) -> str | None:
    """A cell as a port's bits, or None if it does not fit."""
    if isinstance(value, int):
        return f"{value % (1 << width):0{width}b}" if -(1 << (width - 1)) <= value < 1 << width else None
    return None if "1" in value[:-width] else value[-width:].rjust(width, value[0] if value[0] in "xz" else "0")
