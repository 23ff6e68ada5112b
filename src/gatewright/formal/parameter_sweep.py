"""Equivalence under other parameter values: those that are in use, and those next to the ones that were proved."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design
from ..hdl.parameter_values import instance_values, is_meant_for, module_texts, neighbouring_values
from ..hdl.scope import ParameterSet
from ..tools import InputError
from .engine import Method
from .equivalence import Comparison, Equivalence, compare

_Comparer = Callable[..., Comparison]
_MOST_NEIGHBOURS = 12
_SHARE = 3
"""One set may take this fraction of the time that is left, so that a hard one leaves time for the others."""


class Attempt(Struct, frozen=True):
    module: str
    values: ParameterSet
    is_in_use: bool
    comparison: Comparison


def sweep(
    reference: Design,
    candidate: Design,
    in_use: Mapping[str, Sequence[ParameterSet]],
    deadline: float,
    assume: Sequence[str] = (),
    by: _Comparer = compare,
) -> Iterator[Attempt]:
    """Compare two equivalent designs, not sealed, under other values. `in_use` has a project's own sets, by module.

    A changed submodule is swept too if it still equals its original where the design uses it, as it is then a drop-in.
    """
    yield from _sweep_top(reference, candidate, in_use.get(reference.top, ()), deadline, assume, by)
    before, after = module_texts(reference), module_texts(candidate)
    for module, sets in instance_values(reference).items():
        if after.get(module, before.get(module)) == before.get(module):
            continue
        old, new = (
            structs.replace(design, top=module, parameters=sets[0], clocks=None, resets=None)
            for design in (reference, candidate)
        )
        interface = hdl.interface(old)
        is_parameterised = interface and interface.parameters
        if is_parameterised and _compared(old, new, sets[0], deadline, (), compare).verdict == Equivalence.EQUIVALENT:
            yield from _sweep_top(old, new, [*sets[1:], *in_use.get(module, ())], deadline, (), compare)


def _sweep_top(
    reference: Design,
    candidate: Design,
    in_use: Sequence[ParameterSet],
    deadline: float,
    assume: Sequence[str],
    by: _Comparer,
) -> Iterator[Attempt]:
    neighbours = [values for values in dict.fromkeys(neighbouring_values(reference)) if values not in in_use]
    for values in dict.fromkeys([*in_use, *_most_telling(neighbours, reference, candidate)]):
        if values != reference.parameters and is_meant_for(reference, values):
            found = _compared(reference, candidate, values, deadline, assume, by)
            yield Attempt(reference.top, values, values in in_use, found)


def _most_telling(sets: Sequence[ParameterSet], reference: Design, candidate: Design) -> list[ParameterSet]:
    """First those that move a parameter which the change mentions more or less often."""
    before, after = (
        [word for text in module_texts(design).values() for word in text] for design in (reference, candidate)
    )

    def is_untouched(values: ParameterSet) -> bool:
        return all(before.count(name) == after.count(name) for name, _ in set(values) - set(reference.parameters))

    return sorted(sets, key=is_untouched)[:_MOST_NEIGHBOURS]


def _compared(
    reference: Design, candidate: Design, values: ParameterSet, deadline: float, assume: Sequence[str], by: _Comparer
) -> Comparison:
    if (seconds := (deadline - time.monotonic()) / _SHARE) <= 0:
        return Comparison(Equivalence.UNKNOWN, reason="There was no time left.")
    interface = hdl.interface(structs.replace(candidate, parameters=()))
    if lost := [name for name, _ in values if not interface or name not in interface.parameters]:
        return Comparison(
            Equivalence.DIFFERENT, Method.PORTS, reason=f"`{candidate.top}` has no parameter `{lost[0]}`."
        )
    first, second = (hdl.seal(structs.replace(design, parameters=values)) for design in (reference, candidate))
    if isinstance(first, hdl.Refusal) or isinstance(second, hdl.Refusal):
        return Comparison(Equivalence.UNKNOWN, reason="It cannot be sealed.")
    if faults := hdl.errors(second):
        return Comparison(Equivalence.DIFFERENT, Method.PORTS, reason=f"It does not compile: {faults[0]}")
    try:
        return by(first, second, seconds=seconds, assume=assume)
    except InputError as error:  # an assumption that was written for other widths
        return Comparison(Equivalence.UNKNOWN, reason=str(error))
