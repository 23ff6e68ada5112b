"""Comparing variants that have no lane in a shared netlist, as when a memory is too large for one.

`compare` reads both designs anew each time. So the simulator first finds the variants that plainly differ, and the
rest are tried in groups.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec import structs

from ..hdl import Design, Interface, escaped
from ..hdl.edits.selectors import SELECT, Guarded, with_inputs
from ..netlist.stimulus import random_stimulus
from ..netlist.variants import Variants
from ..sim import Simulator, Waves, replay
from ..tools import OutOfTimeError, in_parallel, time_limit
from .engine import Method
from .equivalence import Comparison, Equivalence, compare
from .simulator_check import difference_in

_FEWEST = 3
_LANES, _STEPS = 8, 120
_REPLAY_SECONDS = 5


def compared_apart(
    variants: Variants, numbers: Sequence[int], original: Design, interface: Interface, deadline: float, cutoff: float
) -> dict[int, Comparison]:
    """Those that it gets to. None is begun after `deadline`, and all end at `cutoff`."""
    found = _in_simulator(variants, numbers, original, interface, deadline) if len(numbers) >= _FEWEST else {}
    rest = [number for number in numbers if number not in found]
    guarded = [number for number in rest if variants.selects((number,))]
    groups = [guarded] * bool(guarded) + [[number] for number in rest if number not in guarded]
    with suppress(OutOfTimeError), time_limit(cutoff - time.monotonic()):
        while groups and (left := deadline - time.monotonic()) > 0:
            groups.sort(key=len)
            group = groups.pop()
            seconds = min(left, max(1.0, left * len(group) / (len(group) + sum(map(len, groups)))))
            if len(group) == 1:
                if isinstance(variant := variants.variant((group[0],)), Design):
                    found[group[0]] = compare(original, variant, seconds=seconds)
            elif proof := _all_equivalent(variants, group, original, min(seconds, max(1.0, left / 4))):
                found |= dict.fromkeys(group, proof)
            else:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]
    return found


def _in_simulator(
    variants: Variants, numbers: Sequence[int], original: Design, interface: Interface, deadline: float
) -> dict[int, Comparison]:
    """Those that random inputs expose. Each kind of random lane takes its turn."""
    if not all(port.width for port in interface.ports):
        return {}
    stimulus = random_stimulus(interface, _STEPS, _LANES)
    lanes = [stimulus.waves(lane) for lane in range(_LANES)]
    inputs = {name: [value for lane in lanes for value in lane.inputs[name]] for name in lanes[0].inputs}
    seen = replay(original, Waves(inputs, lanes[0].clocks), Simulator.ICARUS, _REPLAY_SECONDS) if inputs else None
    if not isinstance(seen, Waves):
        return {}
    wanted = structs.replace(seen, expected=seen.outputs, outputs={})

    def difference(number: int) -> Comparison | None:
        if time.monotonic() > deadline or not isinstance(variant := variants.variant((number,)), Design):
            return None
        own = replay(variant, wanted, Simulator.ICARUS, _REPLAY_SECONDS)
        return difference_in(own, Method.SIMULATOR) if isinstance(own, Waves) else None

    return {number: own for number, own in zip(numbers, in_parallel(difference, numbers), strict=True) if own}


def _all_equivalent(variants: Variants, numbers: Sequence[int], original: Design, seconds: float) -> Comparison | None:
    """A proof for a design in which an input turns any of these edits on and off."""
    edits = {bit: variants.edits[number] for bit, number in enumerate(numbers)}
    guarded = Guarded(variants.design, edits, variants.sealer).sealed(f"{escaped(original.top)}.")
    if not isinstance(guarded, Design):
        return None
    widths = {SELECT: len(numbers)}
    found = compare(with_inputs(original, widths), with_inputs(guarded, widths), seconds=seconds)
    return found if found.verdict == Equivalence.EQUIVALENT else None
