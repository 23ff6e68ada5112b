"""What a transaction testbench does, in whichever language it is written."""

import enum
from collections.abc import Mapping, Sequence

from msgspec import Struct

from ...hdl import Design, Direction, Interface
from ...hdl.handshakes import Channel, Handshakes

ROUNDS = 100
STALL = 300
"""The cycles after each part of the traffic in a long stall."""


class Language(enum.StrEnum):
    SYSTEMVERILOG = "systemverilog"
    COCOTB = "cocotb"


class Directed(Struct, frozen=True):
    """Transfers that random stimulus does not come upon."""

    purpose: str
    transfers: Mapping[str, Sequence[int]]
    """By inbound channel."""


class Plan(Struct, frozen=True):
    reference: Design
    interface: Interface
    handshakes: Handshakes
    resets_in_traffic: bool = True
    overlaps_reads: bool = True
    """Whether AXI4-Lite reads run beside writes to other words."""
    tied: int = 0
    """The level of the inputs that are in no handshake."""
    bus_errors: bool = True
    """Whether an APB or Wishbone manager is given error responses."""
    shares_bus: bool = True
    """Whether an APB or Wishbone subordinate sees, between its requests, what is meant for others."""
    stalls_long: bool = True
    directed: tuple[Directed, ...] = ()


def sources_of_traffic(handshakes: Handshakes) -> list[Channel]:
    """The inbound channels on which the testbench starts transfers. On the others it answers the design."""
    return [channel for channel in handshakes.channels if channel.inbound and channel not in handshakes.replies]


def unsupported(interface: Interface, handshakes: Handshakes) -> str:
    """What these drivers cannot do, or nothing."""
    if odd := [port.name for port in interface.ports if port.unpacked or port.direction == Direction.INOUT]:
        return f"`{odd[0]}` is an array or an inout. Wrap the module in one with plain ports."
    return "" if sources_of_traffic(handshakes) else "No handshake leads into the design."
