"""The equivalence and property checks, and `holdout`, which reruns the visible tests under other conditions."""

import enum
from typing import ClassVar

from msgspec import UNSET, UnsetType

from ...hdl.handshakes import Compare
from .base import Check, Role


class Equivalent(Check, frozen=True, kw_only=True):
    top: str = ""
    """The reference's top module, where it has several and none is named as the design's is."""
    assume: tuple[str, ...] = ()
    """Verilog expressions over the ports."""
    compare: Compare | UnsetType = UNSET
    """By cycles, unless it says otherwise."""
    handshakes: tuple[str, ...] | UnsetType = UNSET
    """Those that the ports' names do not show."""

    metrics: ClassVar[tuple[str, ...]] = ("depth",)
    cost: ClassVar[int] = 2
    is_formal: ClassVar[bool] = True
    role: ClassVar[Role] = Role.REFERENCE
    from_prose: ClassVar[bool] = True


class Prove(Check, frozen=True, kw_only=True):
    assume: tuple[str, ...] = ()
    tasks: tuple[str, ...] | UnsetType = UNSET
    """Those of an `.sby` job, in place of its default ones."""
    job: str | UnsetType = UNSET
    """That job's tasks as JSON. It is filled in when the harness is compiled."""

    needs_primary: ClassVar[bool] = False
    metrics: ClassVar[tuple[str, ...]] = ("assertions", "depth")
    cost: ClassVar[int] = 2
    is_formal: ClassVar[bool] = True


class Variation(enum.StrEnum):
    """In order of cost."""

    UNKNOWNS = "unknowns"
    SEEDS = "seeds"
    POWERUP = "powerup"
    NETLIST = "netlist"
    SIMULATOR = "simulator"


class Holdout(Check, frozen=True, kw_only=True):
    vary: tuple[Variation, ...] = tuple(Variation)

    primary: ClassVar[str] = "vary"
    needs_primary: ClassVar[bool] = False
    cost: ClassVar[int] = 3

    @property
    def reruns_tests(self) -> bool:
        return True

    @property
    def variations(self) -> tuple[str, ...]:
        return self.vary
