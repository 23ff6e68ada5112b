"""What deciding a job asks of a solver, whether that works on gates or on words."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from msgspec import Struct

from .btor import Model, Trace


class Found(Struct, frozen=True):
    traces: Mapping[int, Trace] = {}
    """For each goal that was reached, a run whose last step sets it."""
    depth: int = 0
    """How many steps from power-up surely set none of the others."""
    proved: bool = False
    """No step ever sets them."""


class Solver(ABC):
    """Goals are nodes of one bit. Only runs that keep the assumptions count. Each call obeys the ambient deadline."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def reach(self, goals: Sequence[int], steps: int, *, every: bool = False) -> Found:
        """Bounded model checking, up to the first goal that is reached, or for `every` one."""

    @abstractmethod
    def is_inductive(self, goals: Sequence[int], steps: int) -> bool:
        """Whether, from any state, this many steps that set no goal are always followed by another."""
