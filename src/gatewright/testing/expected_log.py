"""A command's `prints`: the lines that its log must hold, for a test such as a firmware run that has no verdict."""

import re
from collections.abc import Iterable, Sequence

from ..hdl.log_patterns import ANY_FAILURE, PLAIN_FAILURE, without_colour

_MOST_LINES = 200
_OF_A_TOOL = re.compile(
    r"\w\.(s?vh?|[oad]|so|mk|cpp|cc|h|vvp|vcd|fst)\b|^- (Verilator: |\w \w \w )|(Entering|Leaving) directory"
)
"""A line that names a source or a product of the build, one of Verilator's reports, or one of make's."""
_WENT_WRONG = re.compile(r"(?i)\b(invalid|illegal|unexpected|exception|trap|panic|abort|breakpoint|fault)")


def plain_lines(text: str) -> list[str]:
    """The lines that are not blank, without colour, control characters, or differences of spacing."""
    lines = (re.sub(r"[\s\x00-\x1f\x7f-\x9f\ufffd]+", " ", line).strip() for line in without_colour(text).splitlines())
    return [line for line in lines if line]


def first_missing(expected: str, log: str) -> tuple[int, str] | None:
    """How many of the lines the log has in order, and a message about the next. None if it has them all."""
    printed, position = plain_lines(log), 0
    for count, line in enumerate(plain_lines(expected)):
        if line not in printed[position:]:
            instead = f" The log goes on with `{printed[position][:160]}`." if count and printed[position:] else ""
            return count, f"It did not print `{line}`, which is line {count + 1} under `prints`.{instead}"
        position = printed.index(line, position) + 1
    return None


def worth_expecting(log: Sequence[str]) -> list[str]:
    """The last lines of a log, without the build's own. Nothing if any of them may report a failure."""
    lines = [line for line in plain_lines("\n".join(log)) if not _OF_A_TOOL.search(line)]
    return [] if _sounds_wrong(lines) else lines[-_MOST_LINES:]


def _sounds_wrong(lines: Iterable[str]) -> bool:
    return any(pattern.search(line) for line in lines for pattern in (ANY_FAILURE, PLAIN_FAILURE, _WENT_WRONG))
