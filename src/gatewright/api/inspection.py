"""`why`: the assignments and conditions that gave a signal its value under a harness's failing check."""

from collections.abc import Sequence

from ..gate import Gate
from ..gate.inspection import LINKS, Explanation, Inspection
from ..tools import InputError
from .harnesses import StrPath, visible_pack


def why(
    signal: str,
    cycle: int,
    harness: StrPath = "harness.md",
    *,
    links: int = LINKS,
    clocks: Sequence[str] | None = None,
    resets: Sequence[str] | None = None,
) -> Explanation:
    """For the files as they are. `signal` is a path below the top module, and `cycle` counts as feedback does."""
    if links < 1:
        raise InputError("The number of links must be at least 1.")
    pack = visible_pack(harness, clocks, resets)
    return Inspection(pack, Gate(pack), pack.start).why(signal, cycle, links)
