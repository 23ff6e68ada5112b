"""Compositional equivalence: match registers and memories, cut the designs there, and prove what is left.

It can only prove. A difference is left for the miter of the whole designs to find, and for a simulator to confirm.
"""

import functools
import itertools
import logging
import random
import time
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from ..hdl import Design, Interface, Reset
from ..hdl.modelling.constructs import UnmodelledError
from ..netlist.circuit import READ_SECONDS, require_ports, with_evidence
from ..netlist.frontend import Reading, shared_reading
from ..netlist.logic import FALSE
from ..netlist.lowering import Storage
from ..netlist.memories import View
from ..netlist.shared_logic import SharedLogic, Side
from ..netlist.words import Bit, X
from ..tools import in_parallel
from .abc import FastBmc, Pdr, Retiming, Sat
from .engine import Answer
from .matched_miter import Abstraction, MatchedMiter, Obligation, Part, Values
from .matching import Runs, by_name, by_net_names, by_simulation, memory_views, simulate, without
from .portfolio import first_to_decide
from .transition_system import TransitionSystem, Witness

_log = logging.getLogger(__name__)
_CONTROL_BITS = 8
"""A register this narrow is taken for control. It is put back before any of the datapath when a cut is widened."""
_MANY_FLIP_FLOPS, _FEWEST_GATES = 200, 30
_MOST_NAMED = 6
_LANES = 512
_HEAD_START = 0.5
_NETLIST_ROUNDS = 2
"""A netlist has an obligation for each bit, and a witness breaks only a few, so sorting them all takes too long."""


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
        module = self.reference.module
        return (
            module.flip_flops + sum(shape.width * shape.size for shape in module.memories.values()) > _MANY_FLIP_FLOPS
        )

    @property
    def is_netlist(self) -> bool:
        """Whether the candidate is made of one-bit gates, and of far more of them than the reference has operators."""
        wanted, gates = (
            [cell for cell in reading.module.cells if cell.kind != "$buf"]
            for reading in (self.reference, self.candidate)
        )
        is_flat = all(len(cell.pins.get("Y") or cell.pins.get("Q") or cell.pins) == 1 for cell in gates)
        return is_flat and len(gates) > max(_FEWEST_GATES, 2 * len(wanted))


class Prover:
    """Raises UnmodelledError. What one call of `run` has worked out serves the next."""

    def __init__(self, parts: Parts, two_state: bool) -> None:
        """With `two_state`, a proof about hardware will do where X cannot be followed.

        Unless the candidate is a netlist, that is only if four-state simulation shows no difference.
        """
        reference, candidate = parts.reference, parts.candidate
        self._shared, self._deadline, self._is_netlist = SharedLogic(parts.interface), 0.0, parts.is_netlist
        self._original = self._shared.lower(reference)
        if all(bit == X for word in self._original.outputs.values() for bit in word):
            raise UnmodelledError("The reference's outputs are always X.")
        # Banks are views of one memory, so the design with fewer memories is the one that the other is matched to.
        self._swapped = 0 < len(candidate.module.memories) < len(reference.module.memories)
        self._reference = self._shared.lower(candidate) if self._swapped else self._original
        self._reading = reference if self._swapped else candidate
        self._views: dict[str, View] = {}
        self._sides: dict[frozenset[tuple[int, int]], Side] = {}
        self._miters: dict[tuple[Side, Values], MatchedMiter] = {}
        self._samples: dict[MatchedMiter, tuple[Abstraction, list[Part]]] = {}
        self._simulated: dict[Values, Runs] = {}
        self._by_simulation: dict[int, int] = {}
        self._holds: dict[MatchedMiter, bool] = {}
        self._unsettled: tuple[Part, ...] = ()
        if self._is_netlist:
            self._by_name = by_net_names(self._reference, self._candidate({}))
        else:
            self._by_name = by_name(self._reference, self._reading)
        if candidate.module.memories:
            self._views = memory_views(self._shared, self._reference, self._candidate(self._by_name))
            self._sides.clear()
        has_copies = any(a.overlaps(b) for a, b in itertools.combinations(self._views.values(), 2))
        self._two_state = two_state and not has_copies and not self._swapped

    def run(self, deadline: float, patience: float) -> Outcome:
        """`patience` is how many seconds each search from power-up may take, which a difference can make endless.

        With none, only proofs that hold in any state are sought.
        """
        self._deadline, four, two = deadline, Values.FOUR_STATE, Values.TWO_STATE
        if self._holds_in_any_state(self._by_name, four):
            return self._outcome(four)
        is_settled_by_name = not patience and self._two_state and self._is_all_matched
        if is_settled_by_name and not self._holds_in_any_state(self._by_name, two):
            return self._outcome(None)  # simulation has nothing to match, and no proof to vouch for
        attempts = [two] if self._two_state else []
        if not self._is_netlist:
            if (matches := self._matches_by_simulation(four)) is None:
                return self._outcome(None)
            if self._holds_in_any_state(matches, four):
                return self._outcome(four)
            is_mostly_x = self._two_state and 2 * self._open(self._by_name, two) < self._open(matches, four)
            attempts = [two, four] if is_mostly_x else [four, *attempts]
        if self._two_state and self._holds_in_any_state(self._by_name, two):
            return self._outcome(two)
        for tried, values in enumerate(attempts):
            if self._left() <= 0 or (matches := self._matches_by_simulation(values)) is None:
                continue
            if self._holds_in_any_state(matches, values):
                return self._outcome(values)
            seconds = min(patience, self._left() / (len(attempts) - tried))
            if self._holds_from_power_up(matches, values, seconds):
                return self._outcome(values, self._resets)
        return self._outcome(None)

    def inputs(self) -> TransitionSystem:
        """The designs' inputs, with the resets that every sequence starts with."""
        needs_reset = bool(self._resets)  # which also finds the evidence for them
        return TransitionSystem(self._shared.interface, reset=needs_reset)

    @property
    def likely_matches(self) -> Mapping[int, int]:
        """For stored bits of the candidate, those of the reference."""
        matches = self._by_name | self._by_simulation
        return {theirs: ours for ours, theirs in matches.items()} if self._swapped else matches

    @property
    def may_be_recoded(self) -> bool:
        """Whether random states tell the designs apart, as they do after a recoding, but not for a rare bug."""
        return self._open(self._by_name, Values.FOUR_STATE) > 0

    @property
    def _is_all_matched(self) -> bool:
        return all(bit < 0 or bit in self._by_name for bit in self._candidate(self._by_name).storage)

    def _open(self, matches: Mapping[int, int], values: Values) -> int:
        """How many obligations fail in some state."""
        return len(self._sampled(self._miter(matches, values))[1])

    def _outcome(self, proved: Values | None, resets: tuple[Reset, ...] = ()) -> Outcome:
        return Outcome(self._shared.interface, proved, resets, () if proved else self._unsettled)

    def _left(self) -> float:
        return self._deadline - time.monotonic()

    @functools.cached_property
    def _resets(self) -> tuple[Reset, ...]:
        shared, side = self._shared, self._original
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
            self._miters[key] = MatchedMiter(self._shared, self._reference, *key, self._swapped)
        return self._miters[key]

    def _matches_by_simulation(self, values: Values) -> dict[int, int] | None:
        """None if random runs show different outputs."""
        if values not in self._simulated:
            self._simulated[values] = simulate(self._miter({}, values), self._resets)
        runs, candidate = self._simulated[values], self._candidate({})
        if runs.differing and not candidate.write_ports:  # these runs do not remember what a memory holds
            self._unsettled = runs.differing
            return None
        self._by_simulation = by_simulation(self._reference, candidate, self._by_name, runs)
        return self._by_simulation

    def _holds_in_any_state(self, matches: Mapping[int, int], values: Values) -> bool:
        """Combinational equivalence, with every register a cut point."""
        if self._left() <= 0:
            return False
        if (miter := self._miter(matches, values)) not in self._holds:
            self._holds[miter] = self._is_valid(miter)
        return self._holds[miter]

    def _is_valid(self, miter: MatchedMiter) -> bool:
        cut, failing = self._sampled(miter)
        self._unsettled = tuple(failing or cut.failures)
        if failing or cut.system.bad == FALSE:
            return not failing
        answer = _combinational(cut.system, time.monotonic() + self._left() * 2 / 3)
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
        for _ in range(_NETLIST_ROUNDS if self._is_netlist else len(rest)):
            if not rest or time.monotonic() >= deadline:
                return
            cut.system.bad = cut.system.logic.some(rest.values())
            if cut.system.bad == FALSE or (answer := _combinational(cut.system, deadline)).proved:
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
            control = _control_registers(miter.reference)
            control_names = {miter.reference.name_of(bit) for bit in control}
            false: set[str] = set()
            for cut, has_control in self._widening_cuts(miter, {stored.held for stored in control.values()}):
                if cut.system.bad == FALSE or (answer := _sequential(cut.system, deadline)).proved:
                    return True
                self._unsettled = _failing(cut, answer.witness)
                if not answer.witness or time.monotonic() > deadline:
                    return False
                false = {name for kind, name in self._unsettled if kind == Obligation.REGISTER}
                if has_control and false and false <= control_names:
                    break  # a few more registers cost far less than the whole datapath
            if (fewer := without(matches, false, miter.candidate)) == matches:
                return False
            matches = fewer
        return False

    def _widening_cuts(self, miter: MatchedMiter, control: set[Bit]) -> Iterator[tuple[Abstraction, bool]]:
        """Registers only where the designs differ; then the `control` too, which the flag says; and at last all."""
        every = {stored.held for side in (miter.reference, miter.candidate) for stored in side.storage.values()}
        changed = every - miter.matched
        if changed and miter.matched:
            yield Abstraction(miter, changed, self._resets, cuts_logic=True), False
        for kept in dict.fromkeys(map(frozenset, (changed or control, changed | control, every))):
            _log.info("%d registers and %d cut points, %s", len(kept), len(every - kept), miter.values.name)
            yield Abstraction(miter, kept, self._resets), control <= kept


def _combinational(system: TransitionSystem, deadline: float) -> Answer:
    """SAT sweeping is the faster to prove, and plain SAT by far the faster to refute."""
    return first_to_decide(deadline, Sat(system), FastBmc(system, 1), head_start=_HEAD_START)


def _sequential(system: TransitionSystem, deadline: float) -> Answer:
    return first_to_decide(deadline, Pdr(system), Retiming(system), head_start=_HEAD_START)


def _control_registers(side: Side) -> dict[int, Storage]:
    widths = {bit: len(side.module.wires.get(f"\\{side.name_of(bit)}", ())) for bit in side.storage}
    return {bit: stored for bit, stored in side.storage.items() if widths[bit] <= _CONTROL_BITS}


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
