"""Checks against the reference's behaviour what the names of its ports only suggest.

A port that is wrongly taken for payload would hide a difference: such an output counts only in a transfer, and such an
input never changes in a stall.
"""

import time
from collections.abc import Collection

from msgspec import structs

from ...hdl.handshakes import Channel, Handshakes, Protocol
from ...netlist.circuit import Circuit
from ...netlist.logic import TRUE
from ..portfolio import search
from ..simulation import RandomSimulation
from .miters import Lockstep, Setup
from .sides import Offer, Side

_LANES, _STEPS = 256, 160


def confirmed(setup: Setup, reference: Circuit, deadline: float) -> Handshakes:
    """The handshakes without the guessed payload that does not behave as such.

    A Wishbone subordinate gets `stb` outside its cycles, as on a shared bus, unless the reference then answers.
    """
    found = setup.handshakes
    inputs = [name for own in found.streams if own.inbound for name in own.payload if name in found.guessed]
    outputs = [(own, name) for own in found.streams if not own.inbound for name in own.payload if name in found.guessed]

    def probe() -> _Probe:
        return _Probe(structs.replace(setup, handshakes=found), reference, deadline)

    found = found.without_payload([name for channel, name in outputs if not probe().is_payload(channel, name)])
    if inputs and probe().heeds(found, inputs):
        found = found.without_payload([name for name in inputs if probe().heeds(found, [name])])
    for bus in (bus for bus in found.buses if bus.is_subordinate and bus.protocol is Protocol.WISHBONE):
        shared = structs.replace(found, stray_strobes=(*found.stray_strobes, bus.request.valid))
        found = found if probe().heeds(shared, ()) else shared
    return found


class _Probe(Lockstep):
    """The reference in its environment, for one question."""

    def __init__(self, setup: Setup, reference: Circuit, deadline: float) -> None:
        super().__init__(setup, reference, reference)
        self._circuit, self._deadline = reference, deadline

    def is_payload(self, channel: Channel, name: str) -> bool:
        """Whether an output holds still in a stall, and has been seen to differ from one transfer to the next."""
        logic, side = self._logic, self.reference
        valid, moves = (logic.both(self._running, own[channel.name]) for own in (side.valid, side.moves))
        bits = [one for one, _, _ in side.outputs[name]]
        last = [logic.variable() for _ in bits]
        self.system.registers |= {old: logic.mux(valid, new, old) for old, new in zip(last, bits, strict=True)}
        changes = logic.both(valid, logic.some(map(logic.differ, last, bits)))
        if self._is_seen(logic.both(changes, self.system.before(logic.both(valid, moves ^ 1)))):
            return False
        self.system.bad = logic.both(changes, self.system.before(self.system.ever(moves)))
        return bool(search(self.system, (time.monotonic() + self._deadline) / 2).witness)

    def heeds(self, handshakes: Handshakes, inputs: Collection[str]) -> bool:
        """Whether it is seen to act otherwise under these handshakes, and with other values on idle `inputs`."""
        logic, ours, violates = self._logic, self.reference, self.system.words.violates
        offers = {}
        for channel in self._inbound:
            valid = logic.both(self._offered[channel.name].any, self.clear ^ 1)
            names = (name for name in channel.payload for _ in range(self._widths[name]))
            bits = zip(names, self._offered[channel.name].head, self._drawn(channel), strict=True)
            payload = [logic.mux(valid, held, other) if name in inputs else held for name, held, other in bits]
            offers[channel.name] = Offer(valid, payload)
        theirs = Side(self.system, self._circuit, handshakes, self._pins, offers, self._setup.counted)
        self._advance(theirs, TRUE)
        faults = [violates(theirs.outputs[name], ours.outputs[name]) for name in handshakes.other_outputs]
        faults += [logic.differ(own[0], ours.violations[name][0]) for name, own in theirs.violations.items()]
        return self._is_seen(logic.some([*faults, *self._out_of_step(theirs), *self._wrong_payloads(theirs)]))

    def _is_seen(self, literal: int) -> bool:
        self.system.bad = self._logic.both(self._running, literal)
        return bool(RandomSimulation(self.system).sized(_LANES, _STEPS).run(self._deadline).witness)
