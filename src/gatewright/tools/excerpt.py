"""Making a tool's output fit to show: short, and without control characters."""

import re
from collections.abc import Sequence

_WIDTH = 200
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


def printable(text: str) -> str:
    """Text from a design, a log or a model must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)", "\ufffd", text)


def excerpt(lines: Sequence[str], head: int = 6, tail: int = 2) -> str:
    """The first and last lines that are not blank, saying how many were cut."""
    kept = [line for line in lines if line.strip()]
    if len(kept) > head + tail + 1:
        kept = [*kept[:head], f"[{len(kept) - head - tail} lines cut]", *kept[len(kept) - tail :]]
    kept = [_CONTROL.sub("", line).rstrip() for line in kept]
    return "\n".join(line if len(line) <= _WIDTH else f"{line[:_WIDTH]} [cut]" for line in kept)
