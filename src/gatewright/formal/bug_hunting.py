"""A directed search for a difference between two large designs, cycle by cycle.

Until a register of the candidate first differs from its match, the designs are in one state, so BMC needs just one
copy of the logic to find that moment. From there on, a second search carries the wrong value to an output.
"""

import logging
import time
from collections.abc import Mapping, Sequence

from ..netlist.circuit import Circuit
from ..netlist.logic import TRUE
from ..sim import Waves
from .abc import FastBmc
from .cycles import CycleMiter, Cycles, State
from .design_pair import Parts
from .racing import race
from .simulation import RandomSimulation, random_inputs
from .transition_system import TransitionSystem, Witness
from .witnesses import without_idle_cycles

_log = logging.getLogger(__name__)
_Cycle = Mapping[str, int]
"""The value of each data input."""
_LANES, _FIRST_CYCLES, _MOST_CYCLES, _BATCHES = 4096, 24, 512, 4
_BITS_A_BATCH = 20_000
"""Of input, for each lane. Drawing them takes longer than simulating them."""
_DEEPEST, _CYCLES_TO_AN_OUTPUT = 1000, 8


def hunt(
    parts: Parts,
    matches: Mapping[int, int],
    outer: TransitionSystem,
    allowed: int,
    assumptions: Sequence[Circuit],
    deadline: float,
) -> Waves | None:
    """Inputs under which the designs should differ, for a simulator to confirm. Raises UnmodelledError.

    `outer` has the designs' inputs and resets, and `allowed` says there whether a step meets the `assumptions`.
    """
    miter = CycleMiter(outer, (parts.reference, parts.candidate), assumptions, excuses_unknowns=parts.is_netlist)
    first = _values(outer, next(iter(random_inputs(outer, allowed, 1)), set()) if allowed != TRUE else set())
    start = miter.after_reset(first)
    cycles = race(
        lambda: _through_a_register(miter, start, matches, deadline), lambda: _at_random(miter.system(start), deadline)
    )
    if cycles is None:
        return None
    first = {name: value for name, value in first.items() if name in miter.data_inputs}
    witness = [_variables(outer, cycle, level) for cycle in (first, *cycles) for level in (0, 1)]
    return outer.waves(witness) if all(outer.watch([allowed], witness)[0]) else None


def _at_random(system: Cycles, deadline: float) -> list[_Cycle] | None:
    engine = RandomSimulation(system)
    longest = max(_FIRST_CYCLES, min(_MOST_CYCLES, _BITS_A_BATCH // (len(system.variables) + 1)))
    for cycles in (_FIRST_CYCLES, *[longest] * _BATCHES):
        if time.monotonic() < deadline and (witness := engine.sized(_LANES, cycles).run(deadline).witness):
            return _cycles(system, without_idle_cycles(system, witness, deadline))
    return None


def _through_a_register(
    miter: CycleMiter, start: State, matches: Mapping[int, int], deadline: float
) -> list[_Cycle] | None:
    """A register whose wrong value reaches no output is no longer taken to match, so the search moves on past it."""
    merged = miter.alike(matches, start)
    while time.monotonic() < deadline:
        system = miter.system(start, merged)
        if not (witness := FastBmc(system, _DEEPEST).run(deadline).witness):
            return None
        is_shown, parted, state = system.after(witness)
        if is_shown:
            return _cycles(system, witness)
        _log.info("after %d cycles, these registers differ: %s", len(witness), ", ".join(sorted(parted)))
        onwards, now = miter.system(state), time.monotonic()
        if rest := FastBmc(onwards, _CYCLES_TO_AN_OUTPUT).run(now + (deadline - now) / 8).witness:
            return [*_cycles(system, witness), *_cycles(onwards, rest)]
        merged = {name: pairs for name, pairs in merged.items() if name not in parted}
    return None


def _cycles(system: TransitionSystem, witness: Witness) -> list[_Cycle]:
    return [_values(system, step) for step in witness]


def _values(system: TransitionSystem, step: set[int]) -> _Cycle:
    return {
        name: sum(1 << place for place, bit in enumerate(word) if bit in step) for name, word in system.free.items()
    }


def _variables(outer: TransitionSystem, cycle: _Cycle, clock: int) -> set[int]:
    """The resets are left inactive, since `outer` asserts them at the start."""
    values = {**cycle, **dict.fromkeys(outer.interface.clocking.clock_names, clock)}
    values |= {reset.name: reset.active ^ 1 for reset in outer.resets}
    return {bit for name, word in outer.free.items() for place, bit in enumerate(word) if values[name] >> place & 1}
