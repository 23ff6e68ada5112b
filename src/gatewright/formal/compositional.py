"""Compositional equivalence: match registers, memories and inner nets, cut the designs there, and prove what is left.

It can only prove. A difference is left for the miter of the whole designs to find, and for a simulator to confirm.
"""

import functools
import itertools
import logging
import random
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from ..hdl import Interface, Reset
from ..hdl.modelling.constructs import UnmodelledError
from ..netlist.circuit import with_evidence
from ..netlist.logic import FALSE
from ..netlist.lowering import Storage
from ..netlist.memories import View
from ..netlist.shared_logic import SharedLogic, Side
from ..netlist.words import Bit, X
from .abc import Pdr, Retiming
from .design_pair import Parts
from .engine import Answer, Method
from .matched_miter import Abstraction, MatchedMiter, Obligation, Part, Values
from .matching import (
    Runs,
    by_name,
    by_net_names,
    by_simulation,
    equal_nets,
    memory_views,
    reached_states,
    simulate,
    without,
    without_nets,
)
from .pieces import HEAD_START, combinational, proved_one_by_one
from .portfolio import first_to_decide
from .transition_system import TransitionSystem, Witness

_log = logging.getLogger(__name__)
_CONTROL_BITS = 8
"""A register this narrow is taken for control. It is put back before any of the datapath when a cut is widened."""
_LANES = 512
_LEAST_SAT_SECONDS, _GATES_A_SECOND = 0.3, 20_000
"""How long SAT tries many obligations at once, before they are taken one by one."""
_NEAR_CUTS = 3
"""The logic that the designs share is cut; then only the matched registers; then only the wide ones among them."""
_NET_ROUNDS = 4
"""How often nets that turn out to differ are given up, before all are."""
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


class Prover:
    """Raises UnmodelledError. What one call of `run` has worked out serves the next."""

    def __init__(self, parts: Parts, two_state: bool, tries_at_once: bool = True) -> None:
        """With `two_state`, a proof about hardware will do where X cannot be followed.

        Unless the candidate is a netlist, that is only if four-state simulation shows no difference. Obligations are
        taken one by one if SAT does not soon settle them all at once, or, without `tries_at_once`, in any case.
        """
        self._tries_at_once = tries_at_once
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
        self._sides: dict[tuple[frozenset[tuple[int, int]], frozenset[int]], Side] = {}
        self._miters: dict[tuple[Side, Values], MatchedMiter] = {}
        self._samples: dict[MatchedMiter, tuple[Abstraction, list[Part]]] = {}
        self._simulated: dict[Values, Runs] = {}
        self._by_simulation: dict[int, int] = {}
        self._holds: dict[MatchedMiter, bool] = {}
        self._nets: dict[Values, dict[int, Bit]] = {}
        self._failed: set[tuple[Values, int]] = set()
        """The cuts near the change that are known to give no proof."""
        self._trimmed: set[MatchedMiter] = set()
        self._unsettled: tuple[Part, ...] = ()
        self._near_the_change: tuple[Part, ...] = ()
        if self._is_netlist:
            self._by_name = by_net_names(self._reference, self._candidate({}))
        else:
            self._by_name = by_name(self._reference, self._reading)
        if candidate.module.memories:
            self._views = memory_views(self._shared, self._reference, self._candidate(self._by_name))
            self._sides.clear()
        has_copies = any(a.overlaps(b) for a, b in itertools.combinations(self._views.values(), 2))
        self._two_state = two_state and not has_copies and not self._swapped

    def run(self, deadline: float, patience: float, widens: bool = True) -> Outcome:
        """`patience` is how many seconds each search from power-up may take, which a difference can make endless.

        Unless it `widens`, such a search is only made near registers that have no match.
        """
        self._deadline, four, two = deadline, Values.FOUR_STATE, Values.TWO_STATE
        if self._holds_in_any_state(self._by_name, four):
            return self._outcome(four)
        is_settled_by_name = not widens and self._two_state and self._is_all_matched and not self._may_be_recoded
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
        # An X that only one design has leaves many registers unmatched, far from the change.
        if not self._is_netlist and attempts[0] == four:
            seconds = min(patience, self._left() / 2)
            if proved := self._proved_near_the_change(self._by_simulation, attempts, time.monotonic() + seconds):
                return self._outcome(proved, self._resets)
        for tried, values in enumerate(attempts):
            if self._left() <= 0 or (matches := self._matches_by_simulation(values)) is None:
                continue
            if self._holds_in_any_state(matches, values):
                return self._outcome(values)
            seconds = min(patience, self._left() / (len(attempts) - tried))
            if widens and self._holds_from_power_up(matches, values, seconds):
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
    def _may_be_recoded(self) -> bool:
        """Whether random states tell the designs apart, as they do after a recoding, but not for a rare bug."""
        return self._open(self._by_name, Values.FOUR_STATE) > 0

    @property
    def _is_all_matched(self) -> bool:
        return all(bit < 0 or bit in self._by_name for bit in self._candidate(self._by_name).storage)

    def _open(self, matches: Mapping[int, int], values: Values) -> int:
        """How many obligations fail in some state."""
        return len(self._sampled(self._miter(matches, values))[1])

    def _outcome(self, proved: Values | None, resets: tuple[Reset, ...] = ()) -> Outcome:
        unsettled = () if proved else self._near_the_change or self._unsettled
        return Outcome(self._shared.interface, proved, resets, unsettled)

    def _left(self) -> float:
        return self._deadline - time.monotonic()

    @functools.cached_property
    def _resets(self) -> tuple[Reset, ...]:
        shared, side = self._shared, self._original
        shared.interface, needs_reset = with_evidence(shared.logic, side.module, shared.interface, shared.inputs, side)
        is_initialised = any(cell.kind == "$meminit_v2" for cell in side.module.cells)
        needs_reset = needs_reset and (shared.interface.clocking.demands_reset or not is_initialised)
        return tuple(reset for reset in shared.interface.resets if needs_reset and reset.is_established)

    def _candidate(self, matches: Mapping[int, int], nets: Mapping[int, Bit] | None = None) -> Side:
        key = frozenset(matches.items()), frozenset(nets or ())
        if key not in self._sides:
            self._sides[key] = self._shared.lower(self._reading, self._reference, matches, self._views, nets)
        return self._sides[key]

    def _miter(self, matches: Mapping[int, int], values: Values, nets: Mapping[int, Bit] | None = None) -> MatchedMiter:
        key = self._candidate(matches, nets), values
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
        if failing:
            return False
        deadline = time.monotonic() + self._left() * 2 / 3
        answer = self._first_try(cut, list(cut.failures), deadline)
        if not answer.is_decided and not self._is_netlist:
            if self._is_valid_at_nets(miter, (time.monotonic() + deadline) / 2):
                return True
            answer = _at_once(cut, list(cut.failures), deadline)
        if answer.is_decided:
            self._unsettled = _failing(cut, answer.witness)
        return answer.proved

    def _first_try(self, cut: Abstraction, parts: Sequence[Part], deadline: float) -> Answer:
        """A netlist has no inner nets to cut at, so it gets all the time."""
        if self._is_netlist:
            return _at_once(cut, parts, deadline)
        seconds = max(_LEAST_SAT_SECONDS, len(cut.system.logic.gates) / _GATES_A_SECOND)
        deadline = min(deadline, time.monotonic() + seconds)
        return _at_once(cut, parts, deadline) if self._tries_at_once else Answer(Method.NONE)

    def _is_valid_at_nets(self, miter: MatchedMiter, deadline: float) -> bool:
        """With inner nets as cut points too, so that the logic after a change is the same gates in both designs."""
        nets = equal_nets(self._shared, self._reference, miter.candidate)
        for _ in range(_NET_ROUNDS):
            merged = self._miter(miter.candidate.matches, miter.values, nets)
            cut, failing = self._sampled(merged)
            if not failing:
                rest = _not_proved_alone(merged, cut, list(cut.failures), deadline)
                if not (witness := (answer := _at_once(cut, rest, deadline)).witness):
                    self._near_the_change = tuple(rest)
                    return answer.proved
                failing = list(_failing(cut, witness))
            if not (false := _names(failing, Obligation.NET)):
                break
            nets = without_nets(nets, false, merged.candidate)
        return False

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
        rest = [part for part in miter.failures if part not in failing]
        attempt: Callable[[Abstraction, Sequence[Part], float], Answer] = self._first_try
        for _ in range(_NETLIST_ROUNDS if self._is_netlist else len(rest) + 1):
            if not rest or miter in self._trimmed or time.monotonic() >= deadline:
                return
            if (answer := attempt(cut, rest, deadline)).proved:
                miter.drop(rest)
                self._trimmed.add(miter)
            elif answer.witness:
                broken = _failing(cut, answer.witness)
                rest = [part for part in rest if part not in broken]
            elif attempt is _at_once or self._is_netlist:
                return
            else:
                attempt, left = _at_once, _not_proved_alone(miter, cut, rest, (time.monotonic() + deadline) / 2)
                miter.drop(set(rest).difference(left))
                rest = left

    def _proved_near_the_change(
        self, matches: Mapping[int, int], attempts: Sequence[Values], deadline: float
    ) -> Values | None:
        """Registers that have no match, such as a recoded state, with the nets that they drive as cut points.

        The cheaper cuts are tried with each kind of values before any is widened.
        """
        miter = self._miter(matches, Values.FOUR_STATE)
        if not _unmatched(miter):
            return None
        if not self._nets:
            states = reached_states(self._simulated[Values.FOUR_STATE], miter, self._candidate({}))
            self._nets = dict.fromkeys(Values, equal_nets(self._shared, self._reference, miter.candidate, states))
        for width, values in itertools.product(range(_NEAR_CUTS), attempts):
            if (values, width) not in self._failed and self._holds_at_nets(matches, values, width, deadline):
                return values
        return None

    def _holds_at_nets(self, matches: Mapping[int, int], values: Values, width: int, deadline: float) -> bool:
        """`width` counts the widenings of the cut. A net is given up if it fails while all else holds."""
        for _ in range(_NET_ROUNDS):
            if time.monotonic() >= deadline:
                return False
            miter = self._miter(matches, values, self._nets[values])
            self._drop_valid_obligations(miter, (time.monotonic() + deadline) / 2)
            kept = _unmatched(miter)
            if width == _NEAR_CUTS - 1:
                kept |= {stored.held for stored in _control_registers(miter.reference).values()}
            cut = self._from_power_up(miter, kept, cuts_logic=width == 0)
            if (answer := _sequential(cut.system, deadline)).proved:
                return True
            self._near_the_change = failing = _failing(cut, answer.witness)
            if not answer.witness:
                return False
            if width == 0 or len(false := _names(failing, Obligation.NET)) < len(failing):
                break
            self._nets[values] = without_nets(self._nets[values], false, miter.candidate)
        self._failed.add((values, width))
        return False

    def _from_power_up(self, miter: MatchedMiter, kept: Collection[Bit], cuts_logic: bool = False) -> Abstraction:
        """Gates would spread the X of a register that is not yet reset, so a netlist's are never X."""
        _log.info(
            "%d registers, %s, for %s", len(kept), miter.values.name, ", ".join(name for _, name in miter.failures)
        )
        return Abstraction(miter, kept, self._resets, cuts_logic=cuts_logic, unknown_in_reset=not self._is_netlist)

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
                if (answer := _sequential(cut.system, deadline)).proved:
                    return True
                self._unsettled = _failing(cut, answer.witness)
                if not answer.witness or time.monotonic() > deadline:
                    return False
                false = _names(self._unsettled, Obligation.REGISTER)
                if has_control and false and false <= control_names:
                    break  # a few more registers cost far less than the whole datapath
            if (fewer := without(matches, false, miter.candidate)) == matches:
                return False
            matches = fewer
        return False

    def _widening_cuts(self, miter: MatchedMiter, control: set[Bit]) -> Iterator[tuple[Abstraction, bool]]:
        """Registers only where the designs differ; then the `control` too, which the flag says; and at last all."""
        every = {stored.held for side in (miter.reference, miter.candidate) for stored in side.storage.values()}
        changed = _unmatched(miter)
        if changed and miter.matched:
            yield self._from_power_up(miter, changed, cuts_logic=True), False
        for kept in dict.fromkeys(map(frozenset, (changed or control, changed | control, every))):
            yield self._from_power_up(miter, kept), control <= kept


def _at_once(cut: Abstraction, parts: Sequence[Part], deadline: float) -> Answer:
    """Whether these all hold, where every register is cut."""
    system = cut.system
    system.bad = system.logic.some(cut.failures[part] for part in parts)
    return combinational(system, deadline)


def _not_proved_alone(miter: MatchedMiter, cut: Abstraction, parts: Sequence[Part], deadline: float) -> list[Part]:
    parts = [part for part in parts if cut.failures[part] != FALSE]
    proved = proved_one_by_one(miter, parts, deadline)
    return [part for part in parts if part not in proved]


def _sequential(system: TransitionSystem, deadline: float) -> Answer:
    if system.bad == FALSE:
        return Answer(Method.STRUCTURE, proved=True)
    return first_to_decide(deadline, Pdr(system), Retiming(system), head_start=HEAD_START)


def _unmatched(miter: MatchedMiter) -> set[Bit]:
    """Every bit of each register that has a bit with no match."""
    sides = miter.reference, miter.candidate
    bits = [(side, side.name_of(bit) or bit, stored.held) for side in sides for bit, stored in side.storage.items()]
    names = {(side, name) for side, name, held in bits if held not in miter.matched}
    return {held for side, name, held in bits if (side, name) in names}


def _names(parts: Sequence[Part], kind: Obligation) -> set[str]:
    return {name for own, name in parts if own == kind}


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
