"""Parsing integer literals, and writing new values in the same base and style."""

import functools
import re

from msgspec import Struct

_LITERAL = re.compile(r"(?i)(?P<prefix>(?P<size>\d+)?\s*'s?(?P<base>[bodh]?)\s*)?(?P<digits>[\da-fxz?_]+)")
_RADIX = {"b": 2, "o": 8, "d": 10, "h": 16}


class Number(Struct, frozen=True):
    prefix: str
    digits: str
    base: str
    size: int
    """0 if it has none."""
    value: int | None
    """None with x, z or ? digits, and for `'1`."""
    overflows: bool

    def with_value(self, value: int) -> str:
        """The literal for another value, made wider if it must be."""
        if self.prefix == "'":
            return "'0" if value == 0 else str(value)
        prefix = self.prefix
        if self.size and value.bit_length() > self.size:
            prefix = prefix.replace(str(self.size), str(value.bit_length()), 1)
        form = {"h": "X" if self.digits.isupper() else "x"}.get(self.base, self.base)
        count = len(self.digits.replace("_", "")) if self.base != "d" else 1
        return prefix + self._grouped(format(value, form).zfill(count))

    def with_digits(self, digits: str) -> str:
        return self.prefix + self._grouped(digits)

    def _grouped(self, digits: str) -> str:
        if len(digits) != len(self.digits.replace("_", "")):
            return digits
        rest = iter(digits)
        return "".join(digit if digit == "_" else next(rest) for digit in self.digits)


@functools.lru_cache(maxsize=4096)
def number(text: str) -> Number | None:
    if not (match := _LITERAL.fullmatch(text)):
        return None
    prefix, base, digits = match["prefix"] or "", (match["base"] or "d").lower(), match["digits"]
    size = int(match["size"] or 0)
    try:
        value = None if text == "'1" else int(digits.replace("_", ""), _RADIX[base])
    except ValueError:
        value = None
    if value and size:
        return Number(prefix, digits, base, size, value % (1 << size), overflows=bool(value >> size))
    return Number(prefix, digits, base, size, value, overflows=False)


def sized(width: int, value: int) -> str:
    """A new literal."""
    return f"1'b{value}" if width == 1 else f"{width}'d{value}" if width else str(value)
