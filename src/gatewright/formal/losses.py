"""The account of what a change loses: dependences, logic, states, resets and clocking, and the latches that it adds."""

import enum
import functools
import time
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from ..hdl import Design
from ..hdl.modelling.constructs import UnmodelledError
from ..netlist.circuit import Unmodelled
from ..netlist.structure import Structure, structure
from .goals import reach, seen_at_random
from .transition_system import TransitionSystem

_MOST_NAMES = 6
_State = tuple[str, str]
"""A signal, and what it may be, in words."""


class LossKind(enum.StrEnum):
    RESET = "reset"
    """A register loses its reset or its initial value."""
    CLOCKING = "clocking"
    LATCH = "latch"
    """A new latch or combinational loop."""
    UNREACHABLE = "unreachable"
    """A state or value that could be reached is proved unreachable, or a register is no longer assigned."""
    UNSEEN = "unseen"
    """No output shows a signal any more."""
    DEPENDENCE = "dependence"
    """An input or register can no longer reach an output, in any number of cycles."""
    TERM = "term"
    """The logic of an output or register reads fewer signals, and none in their place."""


class Loss(Struct, frozen=True):
    kind: LossKind
    signals: tuple[str, ...]
    """Those that suffer it, by their paths below the top module."""
    message: str

    def __str__(self) -> str:
        return self.message


class Losses(Struct, frozen=True):
    found: tuple[Loss, ...] = ()
    """In the order of `LossKind`."""
    unknown: str = ""
    """Why the account could not be made, or not all of it. Finding nothing then proves nothing."""


def losses(before: Design, after: Design, *, seconds: float = 2) -> Losses:
    """What the sealed design `after` has lost. The work on `before` is kept for the next call.

    `seconds` are for proving states unreachable, which is tried only for those that random inputs reach before the
    change and not after it. With 0, the account is of structure alone.
    """
    old, new = structure(before), structure(after)
    if isinstance(old, Unmodelled) or isinstance(new, Unmodelled):
        return Losses(unknown=next(side.reason for side in (old, new) if isinstance(side, Unmodelled)))
    found, unknown = [*_resets(old, new), *_clocking(old, new), *_latches(old, new), *_dependences(old, new)], ""
    try:
        found += _unreachable(old, new, seconds) if seconds > 0 else ()
    except UnmodelledError as error:
        unknown = str(error)
    return Losses(tuple(sorted(found, key=lambda loss: list(LossKind).index(loss.kind))), unknown)


def _listed(names: Collection[str]) -> str:
    quoted = [f"`{name}`" for name in sorted(names, key=lambda name: (name.count("."), name))]
    if len(quoted) > _MOST_NAMES:
        quoted[_MOST_NAMES - 1 :] = [f"{len(quoted) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, (", ".join(quoted[:-1]), quoted[-1])))


def _grouped(kind: LossKind, facts: Iterable[tuple[str, str]]) -> Iterator[Loss]:
    """One loss for all the signals of which the same is said."""
    groups: dict[str, list[str]] = {}
    for name, fact in facts:
        groups.setdefault(fact, []).append(name)
    for fact, names in groups.items():
        yield Loss(kind, tuple(sorted(names)), f"{_listed(names)}: {fact}.")


def _resets(old: Structure, new: Structure) -> Iterator[Loss]:
    facts = {}
    now = [new.reset_by(reset) for reset in new.interface.resets]
    for reset in old.interface.resets:
        after = new.reset_by(reset)
        if reset.name not in new.declared:  # it was renamed
            after = {name: bits for fixed in now for name, bits in fixed.items()}
        for name, bits in _reset_by(old, reset).items():
            if name in new.registers and after.get(name, 0) < min(bits, new.registers[name].width):
                facts[name] = f"no longer {'wholly ' if name in after else ''}reset by `{reset.name}`"
    kept = {name for fixed in now for name in fixed}
    for name in sorted(old.registers.keys() & new.registers.keys() - kept - facts.keys()):
        if old.registers[name].has_initial_value and not new.registers[name].has_initial_value:
            facts[name] = "no longer given an initial value"
    return _grouped(LossKind.RESET, facts.items())


_reset_by = functools.lru_cache(maxsize=8)(Structure.reset_by)


def _waits_for_levels(side: Structure, name: str) -> bool:
    """As under `always @(clk)` or a sensitivity list that is too short. No flip-flop is built that way."""
    events = side.registers[name].events if name in side.registers else frozenset()
    return bool(events) and len(events) == 2 * len(_signals(events))


def _signals(events: Iterable[str]) -> set[str]:
    return {event.partition(" ")[2] for event in events}


def _clocking(old: Structure, new: Structure) -> Iterator[Loss]:
    def events(side: Structure, name: str) -> str:
        return " or ".join(sorted(side.registers[name].events))

    def got_its_edges(name: str) -> bool:
        return _waits_for_levels(old, name) and _signals(old.registers[name].events) == _signals(
            new.registers[name].events
        )

    common = sorted(old.registers.keys() & new.registers.keys())
    facts = [
        (name, f"clocked on `{events(new, name)}`, in place of `{events(old, name)}`")
        for name in common
        if events(old, name) != events(new, name) and not got_its_edges(name)
    ]
    return _grouped(LossKind.CLOCKING, facts)


def _latches(old: Structure, new: Structure) -> Iterator[Loss]:
    added = {name for name in new.latches - old.latches if not _waits_for_levels(old, name)}
    if len(new.latches) <= len(old.latches):  # the others were renamed
        added &= old.declared
    return _grouped(LossKind.LATCH, ((name, "now a latch, or in a combinational loop") for name in sorted(added)))


def _dependences(old: Structure, new: Structure) -> Iterator[Loss]:
    # A name that is gone while new ones came may have been renamed. One that is now a wire may still be in use.
    inputs = {port.name for port in new.interface.inputs}
    has_new_sources = bool(new.registers.keys() - old.registers.keys() or inputs - old.declared)
    traceable = inputs | new.registers.keys() | (new.declared - new.used)
    if not has_new_sources:
        traceable |= old.declared - new.declared
    unassigned = old.registers.keys() & new.constant
    yield from _grouped(LossKind.UNREACHABLE, ((name, "no longer ever changes") for name in sorted(unassigned)))
    ports = {port.name for port in old.interface.ports}
    unseen = (old.used & new.declared - new.used) | (old.registers.keys() & traceable - new.registers.keys())
    yield from _grouped(LossKind.UNSEEN, ((name, "no longer seen at any output") for name in sorted(unseen - ports)))

    lost = {
        name: (sources - new.depends[name] - {name}) & (traceable | unassigned)
        for name, sources in old.depends.items()
        if name in new.depends
    }
    facts = [(name, f"no longer dependent on {_listed(sources)}") for name, sources in lost.items() if sources]
    yield from _grouped(LossKind.DEPENDENCE, facts)
    resets = {reset.name for reset in old.interface.resets}
    facts = []
    for name, sources in old.reads.items():
        is_same_kind = name in new.reads and (name in old.registers) == (name in new.registers)
        if is_same_kind and new.reads[name] < sources:
            dropped = sources - new.reads[name] - lost.get(name, set()) - resets
            facts += [(name, f"no longer computed from {_listed(dropped)}")] if dropped else []
    yield from _grouped(LossKind.TERM, facts)


def _goals(side: Structure, states: Structure) -> tuple[TransitionSystem, dict[_State, int]]:
    """For each register and output: that it has a 1, that it has a 0, and that it is in each of the `states`."""
    circuit = side.circuit
    system = TransitionSystem(circuit.interface, circuit.needs_reset)
    goals, logic = {}, system.logic
    for name, word in system.add(circuit)[0].items():
        goals[name, "1" if len(word) == 1 else "other than 0"] = logic.some(bit[0] for bit in word)
        goals[name, "0" if len(word) == 1 else "other than all ones"] = logic.some(bit[1] for bit in word)
        register = states.registers.get(name)
        if register and register.width == len(word):
            for value in (value for value in register.states if value >> len(word) == 0):
                rails = (bit[0] if value >> place & 1 else bit[1] for place, bit in enumerate(word))
                goals[name, f"in state {value}"] = logic.every(rails)
    return system, goals


@functools.lru_cache(maxsize=4)
def _reached(side: Structure) -> frozenset[_State]:
    system, goals = _goals(side, side)
    seen = seen_at_random(system, list(set(goals.values())))
    return frozenset(state for state, goal in goals.items() if goal in seen)


def _unreachable(old: Structure, new: Structure, seconds: float) -> Iterator[Loss]:
    system, goals = _goals(new, old)
    goals = {state: goal for state, goal in goals.items() if state in _reached(old)}
    unassigned = old.registers.keys() & new.constant  # already in the account
    goals = {state: goal for state, goal in goals.items() if state[0] not in unassigned}
    seen = seen_at_random(system, list(set(goals.values())))
    missed = {state: goal for state, goal in goals.items() if goal not in seen}
    answers = reach(system, list(missed.values()), time.monotonic() + seconds)
    never: dict[str, list[str]] = {}
    for (name, value), answer in zip(missed, answers, strict=True):
        if answer.proved:
            never.setdefault(name, []).append(value)
    facts = ((name, f"can no longer be {' or '.join(values)}") for name, values in never.items())
    return _grouped(LossKind.UNREACHABLE, facts)
