"""A sealed design that remembers what it was made from."""

from msgspec import Struct

from ..hdl import Design


class Origin(Struct, frozen=True):
    """What a sealed design was made from."""

    written: Design
    sealed: Design
    trusted: frozenset[str]


class Resealable(Design, frozen=True, kw_only=True):
    """A sealed design that can be sealed again under a flow's own macros. So can a mutant that is made from it."""

    origin: Origin

    @staticmethod
    def of_sealed(sealed: Design, written: Design, trusted: frozenset[str]) -> "Resealable":
        fields = {name: getattr(sealed, name) for name in Design.__struct_fields__}
        return Resealable(**fields, origin=Origin(written, sealed, trusted))
