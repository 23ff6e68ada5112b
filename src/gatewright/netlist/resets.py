"""Structural evidence for inferred clocks and resets. A name only says where to look for it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import structs

from ..hdl import Basis, Clocking, Reset
from .logic import FALSE, TRUE, Copy, Logic
from .lowering import Storage
from .words import Word

_SYNCHRONISER_STAGES = 4


def established(
    logic: Logic, clocking: Clocking, inputs: Mapping[str, Word], flops: Sequence[Storage], constants: Sequence[str]
) -> Clocking:
    """The clocking with the evidence that the netlist gives, so that it says which resets a proof may start with.

    An inferred reset counts if one of its levels gives flip-flops a fixed value that no stronger reset gives them. A
    synchronous one must also be the strongest of some clock domain, or it is just a clear.
    """
    events = {rail for flop in flops for event in flop.events for rail in event}
    timing = {2 * node for node in logic.cone(list(events))}
    clocks = tuple(
        structs.replace(clock, evidence=Basis.EDGE)
        if clock.evidence == Basis.NAME and inputs[clock.name][0][0] in timing
        else clock
        for clock in clocking.clocks
    )
    unselected = {bit[0]: FALSE for name in constants for bit in inputs.get(name, ())}
    effects = [
        _effect(logic, reset, inputs[reset.name], flops, unselected) for reset in clocking.resets if reset.is_inferred
    ]
    domains = (
        _domains(logic, flops, {rail for clock in clocks for rail in inputs[clock.name][0]}) if effects[1:] else []
    )
    resets = {reset.name: reset for reset in clocking.resets}
    covered: set[int] = set()
    for reset, fixed in sorted(effects, key=lambda effect: (-len(effect[1]), len(effect[0].name))):
        leads = not covered or any(domain & fixed and not domain & covered for domain in domains)
        if fixed - covered and (leads or reset.asynchronous):
            covered |= fixed
            resets[reset.name] = structs.replace(reset, evidence=Basis.STRUCTURE)
        else:
            resets[reset.name] = reset
    return Clocking(clocks, tuple(resets.values()))


def _effect(
    logic: Logic, reset: Reset, port: Word, flops: Sequence[Storage], unselected: Mapping[int, int]
) -> tuple[Reset, set[int]]:
    """The reset with the level at which it works, and the flip-flops that only that level sets to a fixed value."""
    one, zero, _ = port[0]
    levels = (reset.active, 1 - reset.active)
    known = [{**unselected, one: TRUE if level else FALSE, zero: FALSE if level else TRUE} for level in levels]
    seen = -1
    for _ in range(_SYNCHRONISER_STAGES):
        named, other = (_fixed(logic, flops, values) for values in known)
        only_named, only_other = (
            {index for index in own.keys() - rest.keys() if not _starts_otherwise(flops[index], own[index])}
            for own, rest in ((named, other), (other, named))
        )
        if only_named or only_other or seen == len(named):
            break
        seen = len(named)
        for values, fixed in zip(known, (named, other), strict=True):
            for index, level in fixed.items():
                for rail, is_set in zip(flops[index].held, (level, not level), strict=False):
                    values[rail & ~1] = int(is_set) ^ (rail & 1)
    if len(only_other) > len(only_named):
        return structs.replace(reset, active=1 - reset.active), only_other
    return reset, only_named


def _fixed(logic: Logic, flops: Sequence[Storage], values: Mapping[int, int]) -> dict[int, bool]:
    copy = Copy(logic, values)
    rails = [(copy(flop.value[0]), copy(flop.value[1])) for flop in flops]
    return {index: one == TRUE for index, (one, zero) in enumerate(rails) if TRUE in (one, zero)}


def _starts_otherwise(flop: Storage, level: bool) -> bool:
    """Whether its initial value is the other level. A rail that starts set is an inverted variable."""
    return bool(flop.held[1 if level else 0] & 1)


def _domains(logic: Logic, flops: Sequence[Storage], clock_rails: set[int]) -> list[set[int]]:
    """The flip-flops, grouped by the clock inputs that their events depend on."""
    by_events = defaultdict(set)
    for index, flop in enumerate(flops):
        by_events[flop.events].add(index)
    domains: dict[frozenset[int], set[int]] = defaultdict(set)
    for events, members in by_events.items():
        cone = logic.cone([rail for event in events for rail in event])
        domains[frozenset(2 * node for node in cone if 2 * node in clock_rails)] |= members
    return list(domains.values())
