"""The interface of a verification engine, which decides whether a transition system's `bad` signal is reachable."""

import enum
import logging
import time
from abc import ABC, abstractmethod
from typing import ClassVar

from msgspec import Struct

from .transition_system import TransitionSystem, Witness

_log = logging.getLogger(__name__)


class Method(enum.StrEnum):
    """How a verdict was reached, in the words that the user sees."""

    NONE = ""
    PORTS = "ports"
    IDENTICAL = "identical source"
    STRUCTURE = "structure"
    SIMULATOR = "simulation"
    RANDOM = "random simulation"
    EXHAUSTIVE = "exhaustive simulation"
    SAT = "SAT"
    INDUCTION = "induction"
    PARTS = "induction over matched registers"
    PDR = "induction and PDR"
    RETIMING = "retiming and induction"
    BDD = "reachability"
    CYCLES = "a search by cycles"
    BMC = "bounded model checking"


class Answer(Struct, frozen=True):
    """Proved, refuted by a witness whose last step sets `bad`, or, with neither, unknown."""

    method: Method
    proved: bool = False
    witness: Witness | None = None
    depth: int = 0
    """How many steps from power-up are known to be safe."""

    @property
    def is_decided(self) -> bool:
        return self.proved or bool(self.witness)


class Engine(ABC):
    """One method, applied to one transition system."""

    method: ClassVar[Method]

    def __init__(self, system: TransitionSystem) -> None:
        self.system = system

    def run(self, deadline: float) -> Answer:
        """`deadline` is a time of `time.monotonic`. An engine whose work is short and fixed may ignore it."""
        started = time.monotonic()
        answer = self._solve(deadline)
        outcome = "proved" if answer.proved else "refuted" if answer.witness else "unknown"
        _log.info("engine %s: %s in %.2f s", self.method, outcome, time.monotonic() - started)
        return answer

    @abstractmethod
    def _solve(self, deadline: float) -> Answer: ...
