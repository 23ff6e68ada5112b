"""Telling the user which outputs, registers, nets and memories a proof left open."""

import itertools
from collections.abc import Sequence

from .matched_miter import Part

_MOST_NAMED = 6


def describe_unsettled(parts: Sequence[Part]) -> str:
    """What a proof in parts left open, and what would help."""
    named = [f"the {kind.value} `{name}`" for kind, name in parts if name]
    if not named:
        return ""
    more = f", and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
    scopes = (name.split(".")[:-1] for _, name in parts if name)
    scope = ".".join(own[0] for own in itertools.takewhile(lambda own: len(set(own)) == 1, zip(*scopes, strict=False)))
    module = f"the module that holds `{scope}`" if scope else "the changed module"
    return (
        f"Not settled: {', '.join(named[:_MOST_NAMED])}{more}. It helps to compare {module} by itself, "
        "to keep the names of registers and nets that did not change, or to allow more time."
    )
