"""Attributes that a change adds or removes. They instruct synthesis and placement, and no proof reads them."""

from msgspec import structs

from ..formal import Equivalence
from ..hdl import Design
from ..hdl.footprint import attributes
from .records import ModuleDiff

_CHANGE_LOGIC = ("full_case", "parallel_case")


def with_attributes(entry: ModuleDiff, before: Design, after: Design) -> ModuleDiff:
    """An attribute that can change the synthesised logic rules out `equivalent`, as it does in a comment."""
    old, new = attributes(before), attributes(after)
    changed = [("removed from", *found) for found in old - new] + [("added to", *found) for found in new - old]
    entry = structs.replace(
        entry, attributes=tuple(f"The attribute `{text}` was {verb} {holder}." for verb, text, holder in changed)
    )
    if entry.verdict == Equivalence.EQUIVALENT and any(text.startswith(_CHANGE_LOGIC) for _, text, _ in changed):
        reason = "It is equivalent in simulation, but `full_case` and `parallel_case` can change the synthesised logic."
        return structs.replace(entry, verdict=Equivalence.UNKNOWN, reason=reason)
    return entry
