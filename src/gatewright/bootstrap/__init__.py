"""Compiles a harness into a pack. A model is asked for checks only if the harness and the repository give none."""

from typing import TYPE_CHECKING

from ..pack import Harness, Pack
from .compile import Incomplete, compile_pack

if TYPE_CHECKING:
    from ..agents import AgentOptions
    from ..models import Journal

__all__ = ["Incomplete", "bootstrap", "compile_pack"]


def bootstrap(harness: Harness, options: "AgentOptions", journal: "Journal") -> Pack:
    try:
        return compile_pack(harness)
    except Incomplete:
        if not options.model:
            raise harness.error(
                "checks",
                "the harness has no checks, and no testbench for the design was found. List some under `checks:`, "
                "or give --model to have them read from the prose or written from the specification.",
            ) from None
    from . import prose, specification

    return compile_pack(prose.read(harness, options, journal) or specification.write_gate(harness, options, journal))
