"""Compositional equivalence: match registers and memories, cut the designs there, and prove what is left.

It can only prove. A difference is left for the miter of the whole designs to find, and for a simulator to confirm.
"""

import functools
import itertools
import logging
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from ..hdl import Design, Interface, Reset
from ..hdl.modelling.constructs import UnmodelledError
from ..netlist.circuit import READ_SECONDS, require_ports, with_evidence
from ..netlist.compared_constants import fields
from ..netlist.frontend import Reading, shared_reading
from ..netlist.logic import FALSE
from ..netlist.memories import View, guess_view, starts_alike
from ..netlist.shared_logic import SharedLogic, Side
from ..netlist.stimulus import RESET_STEPS
from ..tools import in_parallel
from .abc import Pdr, Sat
from .matched_miter import Abstraction, MatchedMiter, Obligation, Part, Values
from .simulation import RandomSimulator
from .transition_system import Witness

_log = logging.getLogger(__name__)
_CONTROL_BITS = 8
"""A register this narrow is taken for control. It is put back before any of the datapath when a cut is widened."""
_MANY_FLIP_FLOPS, _FEWEST_GATES = 200, 30
_MOST_NAMED = 6
_LANES, _STEPS = 512, 64
_Signature = tuple[tuple[int, ...], tuple[int, ...]]
"""In each step of a simulation, the lanes in which a bit is 1, and those in which it is 0."""


class Outcome(Struct, frozen=True):
    interface: Interface
    """With the evidence for its resets, if the proof starts with any."""
    proved: Values | None = None
    """What the registers hold, in the proof that was found."""
    resets: tuple[Reset, ...] = ()
    """Those that the proof starts with."""
    unsettled: tuple[Part, ...] = ()


def describe_unsettled(parts: Sequence[Part]) -> str:
    """What a proof in parts left open, and what would help."""
    named = [f"the {kind.value} `{name}`" for kind, name in parts if name]
    if not named:
        return ""
    more = f", and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
    return (
        f"Not settled: {', '.join(named[:_MOST_NAMED])}{more}. It helps to compare the changed module by itself, "
        "to keep the names of registers that did not change, or to allow more time."
    )


class Parts(Struct, frozen=True):
    """Two designs as Yosys reads them, before any bit-blasting."""

    interface: Interface
    reference: Reading
    candidate: Reading

    @staticmethod
    def of(interface: Interface, designs: Sequence[Design], memories: bool) -> "Parts":
        """Raises UnmodelledError."""

        readings = in_parallel(lambda design: shared_reading(design, READ_SECONDS, memories), designs, jobs=2)
        for reading in readings:
            require_ports(reading, interface)
        return Parts(interface, *readings)

    @property
    def is_large(self) -> bool:
        return bool(self.reference.module.memories) or self.reference.module.flip_flops > _MANY_FLIP_FLOPS

    @property
    def is_netlist(self) -> bool:
        """Whether the candidate is made of one-bit gates, and of far more of them than the reference has operators."""
        wanted, gates = (
            [cell for cell in reading.module.cells if cell.kind != "$buf"]
            for reading in (self.reference, self.candidate)
        )
        is_flat = all(len(cell.pins.get("Y") or cell.pins.get("Q") or cell.pins) == 1 for cell in gates)
        return is_flat and len(gates) > max(_FEWEST_GATES, 2 * len(wanted))

    def prove(self, deadline: float, two_state: bool) -> Outcome:
        """With `two_state`, a proof about hardware will do where X cannot be followed. Raises UnmodelledError.

        Unless the candidate is a netlist, that is only if four-state simulation shows no difference.
        """
        try:
            return _Prover(self.interface, self.reference, self.candidate, deadline).run(self.is_netlist, two_state)
        except RecursionError:
            raise UnmodelledError("The logic is too deep.") from None


class _Prover:
    def __init__(self, interface: Interface, reference: Reading, candidate: Reading, deadline: float) -> None:
        self._shared, self._reading, self._deadline = SharedLogic(interface), candidate, deadline
        self._reference = self._shared.lower(reference)
        self._views: dict[str, View] = {}
        self._sides: dict[frozenset[tuple[int, int]], Side] = {}
        self._miters: dict[tuple[Side, Values], MatchedMiter] = {}
        self._samples: dict[MatchedMiter, tuple[Abstraction, list[Part]]] = {}
        self._unsettled: tuple[Part, ...] = ()
        self._by_name = self._matches_by_name()
        if candidate.module.memories:
            self._views = self._match_memories(self._candidate(self._by_name))
            self._sides.clear()

    def run(self, is_netlist: bool, two_state: bool) -> Outcome:
        four, two = Values.FOUR_STATE, Values.TWO_STATE
        two_state = two_state and not any(a.overlaps(b) for a, b in itertools.combinations(self._views.values(), 2))
        if self._holds_in_any_state(self._by_name, four):
            return Outcome(self._shared.interface, four)
        matches = None if is_netlist else self._matches_by_simulation(four)
        if matches is None and not is_netlist:
            return Outcome(self._shared.interface, unsettled=self._unsettled)
        if matches is not None and matches != self._by_name and self._holds_in_any_state(matches, four):
            return Outcome(self._shared.interface, four)
        if two_state and self._holds_in_any_state(self._by_name, two):
            return Outcome(self._shared.interface, two)
        if matches is not None and self._holds_from_power_up(matches, four, self._left() / (3 if two_state else 1)):
            return Outcome(self._shared.interface, four, self._resets)
        if two_state and self._left() > 0 and (matches := self._matches_by_simulation(two)) is not None:
            if matches != self._by_name and self._holds_in_any_state(matches, two):
                return Outcome(self._shared.interface, two)
            if self._holds_from_power_up(matches, two, self._left()):
                return Outcome(self._shared.interface, two, self._resets)
        return Outcome(self._shared.interface, unsettled=self._unsettled)

    def _left(self) -> float:
        return self._deadline - time.monotonic()

    @functools.cached_property
    def _resets(self) -> tuple[Reset, ...]:
        shared, side = self._shared, self._reference
        shared.interface, needs_reset = with_evidence(shared.logic, side.module, shared.interface, shared.inputs, side)
        is_initialised = any(cell.kind == "$meminit_v2" for cell in side.module.cells)
        needs_reset = needs_reset and (shared.interface.clocking.demands_reset or not is_initialised)
        return tuple(reset for reset in shared.interface.resets if needs_reset and reset.is_established)

    def _candidate(self, matches: Mapping[int, int]) -> Side:
        key = frozenset(matches.items())
        if key not in self._sides:
            self._sides[key] = self._shared.lower(self._reading, self._reference, matches, self._views)
        return self._sides[key]

    def _miter(self, matches: Mapping[int, int], values: Values) -> MatchedMiter:
        key = self._candidate(matches), values
        if key not in self._miters:
            self._miters[key] = MatchedMiter(self._shared, self._reference, *key)
        return self._miters[key]

    def _start_alike(self, ours: int, theirs: int) -> bool:
        return self._reading.module.start(ours) == self._reference.module.start(theirs)

    def _matches_by_name(self) -> dict[int, int]:
        wires, stored = self._reference.module.wires, self._reference.storage
        return {
            ours: theirs
            for name, bits in self._reading.module.wires.items()
            if name[0] == "\\" and len(wires.get(name, ())) == len(bits)
            for ours, theirs in zip(bits, wires[name], strict=True)
            if theirs in stored and self._start_alike(ours, theirs)
        }

    def _match_memories(self, candidate: Side) -> dict[str, View]:
        """By what is written to them, or else by name, or else by shape."""
        reference, views = self._reference, {}
        for name, ports in candidate.write_ports.items():
            shape, others = candidate.module.memories[name], sorted(reference.write_ports, key=name.__ne__)
            whole = [View.whole(other, shape) for other in others if reference.module.memories[other] == shape]
            guesses = [
                guess_view(other, theirs, ours, self._shared.sample)
                for other in others
                for theirs in reference.write_ports[other]
                for ours in ports[:1]
            ]
            written_alike = [view for view in whole if any(guess and guess.of == view.of for guess in guesses)]
            for view in (*written_alike, *filter(None, guesses), *whole):
                if starts_alike(view, reference.module, candidate.module, name):
                    views[name] = view
                    break
        return views

    def _matches_by_simulation(self, values: Values) -> dict[int, int] | None:
        """The named matches that random runs bear out, and new ones between bits that change alike.

        None if the runs show different outputs.
        """
        miter = self._miter({}, values)
        reference, candidate = miter.reference, miter.candidate
        held = [stored.held for side in (reference, candidate) for stored in side.storage.values()]
        whole = Abstraction(miter, held, self._resets, watched=held, from_zero=True)
        whole.system.fields = fields(reference.module)
        outputs = {part: failure for part, failure in whole.failures.items() if part[0] == Obligation.OUTPUT}
        rails = [whole.copy(rail) for bit in held for rail in bit[:2]]
        columns = RandomSimulator(whole.system, [*outputs.values(), *rails]).run(_LANES, _STEPS)
        first = RESET_STEPS if values == Values.TWO_STATE else 0  # all zeros need not be a state of both designs
        differing = tuple(part for part, column in zip(outputs, columns, strict=False) if any(column[first:]))
        _log.info("simulated %d stored bits, %s: %d outputs differ", len(held), values.name, len(differing))
        if differing and not candidate.write_ports:  # these runs do not remember what a memory holds
            self._unsettled = differing
            return None
        runs = iter(tuple(column[first:]) for column in columns[len(outputs) :])
        signatures = {bit: (next(runs), next(runs)) for bit in held}
        owners = defaultdict(list)
        for theirs, stored in reference.storage.items():
            owners[signatures[stored.held]].append(theirs)
        matches, disproved, taken = {}, set(), set(self._by_name.values())
        for ours, stored in candidate.storage.items():
            alike = [theirs for theirs in owners[signatures[stored.held]] if min(ours, theirs) >= 0]
            if ours in self._by_name:
                wanted = signatures[reference.storage[self._by_name[ours]].held]
                is_covered = values == Values.TWO_STATE and _covers(wanted, signatures[stored.held])
                if self._by_name[ours] not in alike and not is_covered:
                    disproved.add(candidate.name_of(ours))
            elif len(alike) == 1 and alike[0] not in taken and self._start_alike(ours, alike[0]):
                matches[ours] = alike[0]
                taken.add(alike[0])  # two copies of one register need not power up alike
        return self._without(self._by_name | matches, disproved, candidate)

    @staticmethod
    def _without(matches: Mapping[int, int], names: Iterable[str], candidate: Side) -> dict[int, int]:
        dropped = set(names)
        return {ours: theirs for ours, theirs in matches.items() if candidate.name_of(ours) not in dropped}

    def _holds_in_any_state(self, matches: Mapping[int, int], values: Values) -> bool:
        """Combinational equivalence, with every register a cut point."""
        if self._left() <= 0:
            return False
        cut, failing = self._sampled(self._miter(matches, values))
        self._unsettled = tuple(failing or cut.failures)
        if failing or cut.system.bad == FALSE:
            return not failing
        answer = Sat(cut.system).run(time.monotonic() + self._left() * 2 / 3)
        self._unsettled = _failing(cut, answer.witness)
        return answer.proved

    def _sampled(self, miter: MatchedMiter) -> tuple[Abstraction, list[Part]]:
        """The miter with every register cut, and the obligations that random values break."""
        if miter not in self._samples:
            cut, draw = Abstraction(miter, None), random.Random(0)
            samples = cut.system.logic.evaluate(list(cut.failures.values()), lambda _: _leaning_bits(draw))
            failing = [part for part, lanes in zip(cut.failures, samples, strict=True) if lanes]
            names = ", ".join(name for _, name in failing)
            _log.info(
                "%d matched bits, %s: of %d parts, these need more: %s",
                len(miter.matched),
                miter.values.name,
                len(samples),
                names,
            )
            self._samples[miter] = cut, failing
        return self._samples[miter]

    def _drop_valid_obligations(self, miter: MatchedMiter, deadline: float) -> None:
        """Those that hold in any state would only burden the model checker."""
        cut, failing = self._sampled(miter)
        rest = {
            part: failure for part, failure in cut.failures.items() if part not in failing and part in miter.failures
        }
        while rest and time.monotonic() < deadline:
            cut.system.bad = cut.system.logic.some(rest.values())
            if cut.system.bad == FALSE or (answer := Sat(cut.system).run(deadline)).proved:
                miter.drop(rest)
                return
            broken = _failing(cut, answer.witness)
            rest = {part: failure for part, failure in rest.items() if part not in broken}

    def _holds_from_power_up(self, matches: Mapping[int, int], values: Values, seconds: float) -> bool:
        """Matches that turn out to be false are given up."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            miter = self._miter(matches, values)
            self._drop_valid_obligations(miter, (time.monotonic() + deadline) / 2)
            for cut in self._widening_cuts(miter):
                if cut.system.bad == FALSE or (answer := Pdr(cut.system).run(deadline)).proved:
                    return True
                self._unsettled = _failing(cut, answer.witness)
                if not answer.witness or time.monotonic() > deadline:
                    return False
            false = (name for kind, name in self._unsettled if kind == Obligation.REGISTER)
            fewer = self._without(matches, false, miter.candidate)
            if fewer == matches:
                return False
            matches = fewer
        return False

    def _widening_cuts(self, miter: MatchedMiter) -> Iterator[Abstraction]:
        """Registers only where the designs differ; then the control registers too; and at last all of them."""
        reference = miter.reference
        every = {stored.held for side in (reference, miter.candidate) for stored in side.storage.values()}
        control = {
            stored.held
            for bit, stored in reference.storage.items()
            if len(reference.module.wires.get(f"\\{reference.name_of(bit)}", ())) <= _CONTROL_BITS
        }
        changed = every - miter.matched
        if changed and miter.matched:
            yield Abstraction(miter, changed, self._resets, cuts_logic=True)
        for kept in dict.fromkeys(map(frozenset, (changed or control, changed | control, every))):
            _log.info("%d registers and %d cut points, %s", len(kept), len(every - kept), miter.values.name)
            yield Abstraction(miter, kept, self._resets)


def _failing(cut: Abstraction, witness: Witness | None) -> tuple[Part, ...]:
    """The obligations that fail under a witness. With none, any of them may."""
    parts = [part for part, failure in cut.failures.items() if failure != FALSE]
    if not witness:
        return tuple(parts)
    columns = cut.system.watch([cut.failures[part] for part in parts], witness)
    return tuple(part for part, column in zip(parts, columns, strict=True) if any(column))


def _leaning_bits(draw: random.Random) -> int:
    """Random samples of one variable. Two thirds of them lean to 1 or to 0, so that wide words are often all known."""
    first, second, third, fourth = (draw.getrandbits(_LANES) for _ in range(4))
    return first | (first | second | third | fourth) << _LANES | (first & second & third) << 2 * _LANES


def _covers(wanted: _Signature, actual: _Signature) -> bool:
    """Whether a bit has the wanted value wherever that is not X."""
    rails = zip(wanted, actual, strict=True)
    return not any(ours & ~theirs for columns in rails for ours, theirs in zip(*columns, strict=True))
