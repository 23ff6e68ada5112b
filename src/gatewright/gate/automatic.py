"""The hidden checks that are on unless a harness says `hidden: []`."""

from ..pack import AnyCheck, Pack


def automatic_checks(pack: Pack) -> tuple[AnyCheck, ...]:
    """Those that are cheap and apply to this pack, each with a name of its own."""
    return ()
