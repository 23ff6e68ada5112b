"""The scope of a verdict about a transition system."""

from collections.abc import Sequence

from ..hdl import Basis, Design
from ..hdl.parameter_values import effective_values
from ..hdl.scope import Scope
from .transition_system import TransitionSystem


def scope_of(design: Design, system: TransitionSystem, assume: Sequence[str] = ()) -> Scope:
    """Sealing loses a design's defines, so those are for the caller to add."""
    values = effective_values(design)
    return Scope(
        parameters=(values,) if values else (),
        clocks=tuple(clock.name for clock in system.interface.clocks if clock.evidence != Basis.NAME),
        resets=tuple(map(str, system.resets)),
        assumptions=tuple(assume),
    )
