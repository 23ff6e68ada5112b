"""The hidden checks that are on unless a harness says `hidden: []`."""

from ..pack import AnyCheck, Holdout, Pack, Role, key
from ..pack.kinds.formal import Variation

_SECONDS = 10
"""For each simulation. One that takes longer is not cheap, and is given up."""


def automatic_checks(pack: Pack) -> tuple[AnyCheck, ...]:
    """Those that are cheap and apply to this pack, each with a name of its own."""
    tests = [check for check in pack.evaluator.checks if check.is_test and not check.cost]
    if pack.edits_testbench or not any(check.is_test for check in pack.evaluator.checks):
        return ()
    benches = [check for check in tests if check.runs_testbench]
    is_random = any(b"random" in pack.files.get(path, b"") for check in benches for path in check.files)
    is_compared = any(check.role is Role.REFERENCE for check in pack.all_checks)  # which covers every input
    wanted = {
        "known_outputs": (Variation.UNKNOWNS, bool(benches) and not is_compared),
        "fresh_seeds": (Variation.SEEDS, is_random and not is_compared),
        "random_powerup": (Variation.POWERUP, bool(tests)),
        "synthesised_netlist": (Variation.NETLIST, bool(tests or pack.evaluator.top)),
    }
    asked = {variation for check in pack.all_checks for variation in check.variations}
    taken = {key(check.name) for check in pack.all_checks}
    return tuple(
        Holdout(name=name, vary=(variation,), timeout=_SECONDS)
        for name, (variation, applies) in wanted.items()
        if applies and variation not in asked and key(name) not in taken
    )
