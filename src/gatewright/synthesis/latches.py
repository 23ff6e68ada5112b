"""Which variables really become latches. A linter looks at one block's paths, and synthesis at the logic."""

import re

from ..hdl import Design
from ..hdl.latches import with_plain_blocks, with_promises_kept
from ..hdl.variations import two_state_sources
from ..tools.yosys import yosys

_ENABLE_LOGIC = "t:*latch* %ci1:+[EN] %cie*"
_SCRIPT = (
    "proc; flatten; opt_expr; opt_clean",
    f"techmap {_ENABLE_LOGIC}; abc t:$_*; opt_expr; opt_dff; opt_clean",  # an enable may be always on
    "tee -q -o latches.txt select -list t:*latch* t:*LATCH* %u %co1:+[Q] w:* %i %a",
)


def latched_names(design: Design, seconds: float) -> set[str] | None:
    """The names, without their scopes, of a sealed design's signals that a latch holds. None if Yosys cannot say."""
    result = yosys(
        design.top,
        two_state_sources(with_plain_blocks(with_promises_kept(design))),
        _SCRIPT,
        read_options="--no-implicit-memories --ignore-assertions --ignore-timing",
        outputs=["latches.txt"],
        files={file.path: file.data for file in design.data},
        seconds=seconds,
    )
    if not result.ok:
        return None
    return {re.sub(r".*[./]", "", line) for line in result.outputs["latches.txt"].decode(errors="replace").split()}
