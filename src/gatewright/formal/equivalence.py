"""Sequential equivalence checking: the engines decide a miter of two netlists, and a simulator must confirm it."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Sequence

from msgspec import structs

from .. import hdl
from ..hdl import Design, Diagnostic, Interface, errors, is_same_code
from ..hdl.assertions import without_assertions
from ..hdl.modelling.arrays import largest_array
from ..hdl.modelling.black_boxes import cut
from ..hdl.modelling.constructs import UnmodelledError
from ..hdl.modelling.stale_reads import stale_read
from ..hdl.parameter_values import effective_values
from ..hdl.plain_ports import power_pins, with_plain_ports
from ..netlist.circuit import Circuit, Unmodelled, netlist
from ..netlist.logic import FALSE
from ..sim import Waves
from ..tools import OutOfTimeError, check_deadline, in_parallel, time_limit, with_overrun
from .assumptions import assumed, assumed_of_ports, assumption_circuits, mentions_outputs
from .bug_hunting import hunt
from .compositional import Prover
from .design_pair import Parts
from .engine import Answer, Method
from .matched_miter import Obligation, Part, Values
from .portfolio import search
from .racing import pause, race
from .scope import scope_of
from .simulator_check import LARGE_MEMORY_BITS, SimulatorCheck, difference_in, is_only_unknown, observe, suits_icarus
from .transition_system import TransitionSystem
from .unsettled import describe_unsettled
from .verdicts import Comparison, Equivalence

__all__ = ["Comparison", "Equivalence", "compare", "observe", "port_difference"]

_log = logging.getLogger(__name__)
_FIRST_TRY_SECONDS = 4
_HEAD_START = 1
"""Seconds that a small design is tried as a whole, before its parts are too."""
_CELLS_A_SECOND, _FLIP_FLOPS_A_SECOND = 200, 100
"""How the hunt's head start, and the first try in parts, grow with a design."""


def compare(
    reference: Design,
    candidate: Design,
    *,
    seconds: float = 60,
    assume: Sequence[str] = (),
) -> Comparison:
    """Compare sealed designs under all two-state inputs, from power-up. Where the reference is X, anything goes.

    The clocking is the reference's. Resets are active at the start, unless they were only inferred and the reference
    has initial values. `assume` holds Verilog expressions over the inputs and the reference's outputs.
    Raises InputError for a bad one.
    """
    deadline = time.monotonic() + seconds
    reference, candidate = without_assertions(reference), without_assertions(candidate)
    interface, theirs = hdl.interface(reference), hdl.interface(candidate)
    if interface is None or theirs is None:
        return Comparison(
            Equivalence.UNKNOWN, reason=f"There is no module `{(candidate if interface else reference).top}`."
        )
    if (tied := power_pins(theirs, interface)) and with_plain_ports(candidate, tied) != candidate:
        found = compare(reference, with_plain_ports(candidate, tied), seconds=seconds, assume=assume)
        levels = (*found.scope.assumptions, *(f"{name} == {level}" for name, level in tied))
        return structs.replace(found, scope=structs.replace(found.scope, assumptions=levels))
    if reason := port_difference(interface, theirs):
        return Comparison(Equivalence.DIFFERENT, Method.PORTS, reason=reason)
    if is_same_code(reference, candidate) and not errors(reference):
        system = TransitionSystem(interface, reset=False)
        if not mentions_outputs(reference, interface, assume):
            assumed(system, reference, assume, deadline)  # only to refuse bad ones
        return Comparison(Equivalence.EQUIVALENT, Method.IDENTICAL, scope=scope_of(reference, system))
    values = effective_values(reference)
    reference, candidate = with_plain_ports(reference), with_plain_ports(candidate)
    interface = hdl.interface(reference) or interface
    if reason := port_difference(interface, hdl.interface(candidate) or theirs):
        return Comparison(Equivalence.DIFFERENT, Method.PORTS, reason=reason)
    if odd := next((port.name for port in interface.ports if not port.width), None):
        reason = f"The port `{odd}` is not made of bits. Wrap each design in a module with plain ports."
        return Comparison(Equivalence.UNKNOWN, reason=reason)
    try:
        opened = cut(reference, candidate)
    except UnmodelledError as error:  # a simulation would only show the black boxes' undriven outputs
        return _unmodelled(error.diagnostic)
    reference, candidate = opened.reference, opened.candidate
    interface = hdl.interface(reference) or interface
    found = _Decision((reference, candidate), interface, assume, deadline, seconds).reached()
    scope = structs.replace(found.scope, parameters=(values,) if values else (), black_boxes=opened.instances)
    return structs.replace(found, scope=scope)


class _Decision:
    """Large designs and netlists are tried in parts first, and others as a whole first."""

    def __init__(
        self, designs: Sequence[Design], interface: Interface, assume: Sequence[str], deadline: float, seconds: float
    ) -> None:
        self._designs, self._interface, self._assume = designs, interface, assume
        self._deadline, self._seconds = deadline, seconds
        self._assumes_outputs = mentions_outputs(designs[0], interface, assume)
        self._prover: Prover | None = None
        self._unsettled: Sequence[Part] = ()
        self._has_a_void_proof = False
        """The netlists are equivalent, but a simulator may not do what they do."""

    def reached(self) -> Comparison:
        largest = max(map(largest_array, self._designs))
        parts = self._parts(memories=largest >= LARGE_MEMORY_BITS)
        if not parts or not (parts.is_large or parts.is_netlist):
            return self._bit_blasted(parts, largest)
        if found := self._in_parts(parts, _patience(parts), widens=False):
            return found
        if not self._prover or self._has_a_void_proof or not parts.is_large:
            return self._in_parts(parts, patience=_FIRST_TRY_SECONDS) or self._bit_blasted(parts, largest)
        return self._beside_a_hunt(parts, self._prover, largest)

    def _beside_a_hunt(self, parts: Parts, prover: Prover, largest: int) -> Comparison:
        """Large designs that differ in some state: a proof from power-up is sought beside a counter-example."""
        system, matches, reference = prover.inputs(), prover.likely_matches, self._designs[0]
        allowed = assumed(system, reference, self._assume, self._deadline)
        assumptions = assumption_circuits(reference, system.interface, self._assume)
        scope = scope_of(reference, system, self._assume)
        undecided = [self._out_of_time(Answer(Method.NONE))]
        has_hunted, patience = threading.Event(), _patience(parts)

        def proof() -> Comparison | None:
            found = self._in_parts(parts, patience)
            if not found:  # the whole designs' gates take long to build, and would hold up the hunt
                pause(min(self._left() / 3, len(parts.reference.module.cells) / _CELLS_A_SECOND), has_hunted)
                found = self._bit_blasted(parts, largest)
            undecided.append(found)
            return found if found.verdict != Equivalence.UNKNOWN or self._has_a_void_proof else None

        def difference() -> Waves | None:
            with contextlib.suppress(UnmodelledError):
                if waves := hunt(parts, matches, system, allowed, assumptions, self._deadline):
                    return waves
            has_hunted.set()
            return None

        rivals: list[Callable[[], Comparison | Waves | None]] = [proof, difference]
        try:  # either may be building gates when the time is up, and what was not settled must still be told
            with time_limit((self._left() + with_overrun(self._left())) / 2):
                first = race(*rivals)
        except OutOfTimeError:
            check_deadline()
            return structs.replace(self._out_of_time(Answer(Method.NONE)), scope=scope)
        if not isinstance(first, Waves):
            return first or undecided[-1]
        circuits = None if all(map(suits_icarus, self._designs)) else self._circuits()
        seen = SimulatorCheck(self._designs, circuits, excuses_unknowns=parts.is_netlist).run(first, Method.CYCLES)
        if not isinstance(seen, Waves) or not (shown := difference_in(seen, Method.CYCLES)):
            return self._bit_blasted(parts, largest)
        # A two-state proof may be true as well, and which thread was the faster must not choose between the two.
        proved = self._in_parts(parts, patience) if is_only_unknown(seen) else None
        if proved and proved.verdict == Equivalence.EQUIVALENT:
            return structs.replace(
                proved, detail="In a simulator, the candidate can give X where the reference does not."
            )
        return structs.replace(shown, scope=scope)

    def _circuits(self) -> list[Circuit | Unmodelled]:
        clocks = self._interface.clocking.clock_names
        return in_parallel(lambda design: netlist(design, clocks), self._designs, jobs=2)

    def _bit_blasted(self, parts: Parts | None, largest: int) -> Comparison:
        circuits = self._circuits()
        if largest and any(isinstance(circuit, Unmodelled) for circuit in circuits):
            if largest < LARGE_MEMORY_BITS:  # two blocks may write to a memory, though not to a register
                parts, self._prover = self._parts(memories=True), None
            if parts and parts.reference.module.memories and (found := self._in_parts(parts)):
                return found
        return self._as_a_whole(circuits, parts)

    def _left(self) -> float:
        return self._deadline - time.monotonic()

    def _parts(self, memories: bool) -> Parts | None:
        if self._assumes_outputs:
            return None
        try:
            return Parts.of(self._interface, self._designs, memories)
        except UnmodelledError:  # the whole netlist will say why
            return None

    def _in_parts(self, parts: Parts, patience: float = math.inf, widens: bool = True) -> Comparison | None:
        """A proof, or a difference that the simulator came upon while it checked the proof."""
        try:
            self._prover = self._prover or Prover(parts, two_state=parts.is_large or parts.is_netlist)
            outcome = self._prover.run(time.monotonic() + self._left() * 0.75, patience, widens)
        except UnmodelledError as error:
            _log.info("not compared in parts: %s", error)
            return None
        self._unsettled = outcome.unsettled or self._unsettled
        self._has_a_void_proof = bool(outcome.proved) and any(map(stale_read, self._designs))
        if not outcome.proved or self._has_a_void_proof:
            return None
        system = TransitionSystem(outcome.interface, reset=bool(outcome.resets))
        allowed = assumed(system, self._designs[0], self._assume, self._deadline)
        is_two_state = outcome.proved == Values.TWO_STATE
        scope = scope_of(self._designs[0], system, self._assume)
        scope = structs.replace(scope, two_state=is_two_state)
        found = Comparison(Equivalence.EQUIVALENT, Method.PARTS)
        if all(map(suits_icarus, self._designs)):
            pair = SimulatorCheck(self._designs, None, excuses_unknowns=is_two_state and parts.is_netlist)
            found = pair.sample(system, allowed, 48, found)
            if found.verdict == Equivalence.EQUIVALENT and not pair.saw_a_value and not parts.reference.module.memories:
                return None  # the whole netlist will tell whether the outputs are ever known
        return None if found.verdict == Equivalence.UNKNOWN else structs.replace(found, scope=scope)

    def _as_a_whole(self, circuits: Sequence[Circuit | Unmodelled], parts: Parts | None) -> Comparison:
        """If that takes long, the parts are tried beside it."""
        first, second = circuits
        interface = first.interface if isinstance(first, Circuit) else self._interface
        system = TransitionSystem(interface, reset=not isinstance(first, Circuit) or first.needs_reset)
        allowed = FALSE if self._assumes_outputs else assumed(system, self._designs[0], self._assume, self._deadline)
        scope = scope_of(self._designs[0], system, self._assume)
        pair = SimulatorCheck(self._designs, circuits)
        if isinstance(first, Unmodelled) or isinstance(second, Unmodelled):
            cause = next(circuit.diagnostic for circuit in circuits if isinstance(circuit, Unmodelled))
            undecided = _unmodelled(cause)
            if open_parts := describe_unsettled(self._unsettled):
                reason = "No proof was found with the memories kept whole, and simulation showed no difference."
                undecided = Comparison(Equivalence.UNKNOWN, Method.PARTS, reason=reason, detail=open_parts)
            return structs.replace(pair.sample(system, allowed, 600, undecided), scope=scope)
        (wanted, restless), (actual, unsettled) = system.add(first), system.add(second)
        if self._assumes_outputs:
            allowed = assumed_of_ports(system, self._designs[0], self._assume, wanted, self._deadline)
        violations = {name: system.words.violates(actual[name], wanted[name]) for name in wanted}
        wrong = system.logic.some([restless, unsettled, *violations.values()])
        open_outputs = [(Obligation.OUTPUT, name) for name, violation in violations.items() if violation != FALSE]
        self._unsettled = self._unsettled or open_outputs

        def reachable(literal: int) -> Answer:
            lawful = (
                allowed if system.is_stateless(system.logic.both(literal, allowed)) else system.ever(allowed ^ 1) ^ 1
            )
            system.bad = system.logic.both(literal, lawful)
            return search(system, self._deadline)

        answers, has_ended = [Answer(Method.NONE)], threading.Event()

        def in_parts() -> Comparison | None:
            pause(min(self._left() * 0.3, _HEAD_START), has_ended)
            return self._in_parts(parts) if parts and not answers[-1].is_decided else None

        def whole() -> Answer | None:
            answers.append(reachable(wrong))
            has_ended.set()
            return answers[-1] if answers[-1].is_decided else None

        rivals: list[Callable[[], Answer | Comparison | None]] = [whole, in_parts]
        first_found = race(*rivals) if parts else whole()
        if isinstance(first_found, Comparison):
            return first_found
        answer = answers[-1]
        found = self._confirmed(answer, pair, system, allowed)
        if found.verdict == Equivalence.EQUIVALENT and not pair.saw_a_value:
            known = system.logic.some(rail for word in wanted.values() for bit in word for rail in bit)
            if reachable(known).proved:
                reason = "The reference's outputs are always X, so any design would match it. Does it lack a reset?"
                found = Comparison(Equivalence.UNKNOWN, Method.SIMULATOR, reason=reason)
        return structs.replace(found, scope=scope)

    def _out_of_time(self, answer: Answer) -> Comparison:
        reason = f"Neither a proof nor a difference was found in {self._seconds:g} s."
        detail = describe_unsettled(self._unsettled)
        return Comparison(Equivalence.UNKNOWN, answer.method, depth=answer.depth, reason=reason, detail=detail)

    def _confirmed(self, answer: Answer, pair: SimulatorCheck, system: TransitionSystem, allowed: int) -> Comparison:
        reference, candidate = self._designs
        if answer.proved and (stale := stale_read(candidate) or stale_read(reference)):
            return pair.sample(system, allowed, 600, _unmodelled(stale))
        if answer.proved:
            return pair.sample(system, allowed, 48, Comparison(Equivalence.EQUIVALENT, answer.method))
        undecided = self._out_of_time(answer)
        if answer.witness:
            seen = pair.run(system.waves(answer.witness), answer.method)
            if isinstance(seen, Waves) and (shown := difference_in(seen, answer.method)):
                return shown
            reason = "The netlists differ, but a simulator does not show it. Look for a race or a combinational loop."
            undecided = (
                Comparison(Equivalence.UNKNOWN, answer.method, reason=reason) if isinstance(seen, Waves) else seen
            )
        return pair.sample(system, allowed, 600, undecided)


def _patience(parts: Parts) -> float:
    return max(_FIRST_TRY_SECONDS, parts.reference.module.flip_flops / _FLIP_FLOPS_A_SECOND)


def port_difference(reference: Interface, candidate: Interface) -> str:
    """The first way in which the ports differ, or nothing."""
    theirs = {port.name: port for port in candidate.ports}
    for port in reference.ports:
        other = theirs.pop(port.name, None)
        if other is None:
            return f"`{candidate.top}` has no port `{port.name}`."
        if other.direction != port.direction:
            return f"`{port.name}` is an {other.direction}, and must be an {port.direction}."
        if other.width != port.width:
            return f"`{port.name}` is {other.width} bits wide, and must be {port.width}."
    return f"`{candidate.top}` has a port too many, `{next(iter(theirs))}`." if theirs else ""


def _unmodelled(cause: Diagnostic) -> Comparison:
    reason = str(structs.replace(cause, excerpt=""))
    detail = f"    {cause.excerpt}" if cause.excerpt else ""
    return Comparison(Equivalence.UNKNOWN, Method.SIMULATOR, reason=reason, detail=detail)
