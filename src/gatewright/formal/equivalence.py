"""Sequential equivalence checking: the engines decide a miter of two netlists, and a simulator must confirm it."""

import enum
import logging
import math
import time
from collections.abc import Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Design, Diagnostic, Interface, errors, is_same_code
from ..hdl.assertions import without_assertions
from ..hdl.modelling.arrays import largest_array
from ..hdl.modelling.black_boxes import cut
from ..hdl.modelling.constructs import UnmodelledError
from ..hdl.modelling.stale_reads import stale_read
from ..hdl.parameter_values import effective_values
from ..hdl.plain_ports import power_pins, with_plain_ports
from ..hdl.scope import Scope
from ..netlist.circuit import Circuit, Unmodelled, netlist
from ..netlist.logic import FALSE, TRUE
from ..netlist.simulation import simulate
from ..sim import Failure, Simulator, Waves, replay, simulator_for
from ..sim.races import is_stimulus_race
from ..tools import in_parallel
from .assumptions import assumed, assumed_of_ports, mentions_outputs
from .compositional import Parts, Prover, describe_unsettled
from .engine import Answer, Method
from .matched_miter import Part, Values
from .portfolio import search
from .scope import scope_of
from .simulation import random_inputs, revisiting
from .transition_system import TransitionSystem

_log = logging.getLogger(__name__)
_REPLAY_SECONDS, _FIRST_TRY_SECONDS = 10, 4
_LARGE_MEMORY_BITS = 4096


class Equivalence(enum.StrEnum):
    EQUIVALENT = "equivalent"
    DIFFERENT = "different"
    UNKNOWN = "unknown"


class Comparison(Struct, frozen=True):
    verdict: Equivalence
    method: Method = Method.NONE
    counterexample: Waves | None = None
    """From power-up to the first difference: the reference's outputs as `expected`, the candidate's as `outputs`.

    Designs that are different have one, unless their ports differ.
    """
    depth: int = 0
    """In steps: the counter-example's length, or how far from power-up there is surely no difference."""
    reason: str = ""
    """Why the verdict is unknown, or how the ports differ. It does not quote the reference, so any agent may see it."""
    detail: str = ""
    """Lines to follow `reason`, which may quote either design."""
    scope: Scope = Scope()
    """With black boxes, the counter-example has a column `instance/pin` for each of their pins."""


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

    def reached(self) -> Comparison:
        largest = max(map(largest_array, self._designs))
        parts = self._parts(memories=largest >= _LARGE_MEMORY_BITS)
        is_large = bool(parts and (parts.is_large or parts.is_netlist))
        if parts and is_large and (found := self._in_parts(parts, patience=_FIRST_TRY_SECONDS)):
            return found
        clocks = self._interface.clocking.clock_names
        circuits = in_parallel(lambda design: netlist(design, clocks), self._designs, jobs=2)
        if largest and any(isinstance(circuit, Unmodelled) for circuit in circuits):
            if largest < _LARGE_MEMORY_BITS:  # two blocks may write to a memory, though not to a register
                parts, self._prover = self._parts(memories=True), None
            if parts and parts.reference.module.memories and (found := self._in_parts(parts)):
                return found
        return self._as_a_whole(circuits, parts)

    def _share_of_time(self, share: float) -> float:
        return time.monotonic() + (self._deadline - time.monotonic()) * share

    def _parts(self, memories: bool) -> Parts | None:
        if self._assumes_outputs:
            return None
        try:
            return Parts.of(self._interface, self._designs, memories)
        except UnmodelledError:  # the whole netlist will say why
            return None

    def _in_parts(self, parts: Parts, patience: float = math.inf) -> Comparison | None:
        """A proof, or a difference that the simulator came upon while it checked the proof."""
        try:
            self._prover = self._prover or Prover(parts, two_state=parts.is_large or parts.is_netlist)
            outcome = self._prover.run(self._share_of_time(0.75), patience)
        except UnmodelledError as error:
            _log.info("not compared in parts: %s", error)
            return None
        self._unsettled = outcome.unsettled
        if not outcome.proved or any(map(stale_read, self._designs)):
            return None
        system = TransitionSystem(outcome.interface, reset=bool(outcome.resets))
        allowed = assumed(system, self._designs[0], self._assume, self._deadline)
        is_two_state = outcome.proved == Values.TWO_STATE
        scope = scope_of(self._designs[0], system, self._assume)
        scope = structs.replace(scope, two_state=is_two_state)
        found = Comparison(Equivalence.EQUIVALENT, Method.PARTS)
        if all(map(_suits_icarus, self._designs)):
            pair = _SimulatorCheck(self._designs, None, excuses_unknowns=is_two_state and parts.is_netlist)
            found = pair.sample(system, allowed, 48, found)
            if found.verdict == Equivalence.EQUIVALENT and not pair.saw_a_value and not parts.reference.module.memories:
                return None  # the whole netlist will tell whether the outputs are ever known
        return None if found.verdict == Equivalence.UNKNOWN else structs.replace(found, scope=scope)

    def _as_a_whole(self, circuits: Sequence[Circuit | Unmodelled], parts: Parts | None) -> Comparison:
        """If the first try decides nothing, the parts get more time."""
        first, second = circuits
        interface = first.interface if isinstance(first, Circuit) else self._interface
        system = TransitionSystem(interface, reset=not isinstance(first, Circuit) or first.needs_reset)
        allowed = FALSE if self._assumes_outputs else assumed(system, self._designs[0], self._assume, self._deadline)
        scope = scope_of(self._designs[0], system, self._assume)
        pair = _SimulatorCheck(self._designs, circuits)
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
        wrong = system.logic.some(
            [restless, unsettled, *(system.words.violates(actual[name], wanted[name]) for name in wanted)]
        )

        def reachable(literal: int, deadline: float = self._deadline) -> Answer:
            lawful = (
                allowed if system.is_stateless(system.logic.both(literal, allowed)) else system.ever(allowed ^ 1) ^ 1
            )
            system.bad = system.logic.both(literal, lawful)
            return search(system, deadline)

        answer = Answer(Method.NONE)
        if parts and parts.reference.module.flip_flops:
            first_try = _FIRST_TRY_SECONDS * (3 if parts.is_large else 1)
            answer = reachable(wrong, min(self._share_of_time(0.3), time.monotonic() + first_try))
            if not answer.proved and not answer.witness and (found := self._in_parts(parts)):
                return found
        if not answer.proved and not answer.witness:
            answer = reachable(wrong)
        found = self._confirmed(answer, pair, system, allowed)
        if found.verdict == Equivalence.EQUIVALENT and not pair.saw_a_value:
            known = system.logic.some(rail for word in wanted.values() for bit in word for rail in bit)
            if reachable(known).proved:
                reason = "The reference's outputs are always X, so any design would match it. Does it lack a reset?"
                found = Comparison(Equivalence.UNKNOWN, Method.SIMULATOR, reason=reason)
        return structs.replace(found, scope=scope)

    def _confirmed(self, answer: Answer, pair: "_SimulatorCheck", system: TransitionSystem, allowed: int) -> Comparison:
        reference, candidate = self._designs
        if answer.proved and (stale := stale_read(candidate) or stale_read(reference)):
            return pair.sample(system, allowed, 600, _unmodelled(stale))
        if answer.proved:
            return pair.sample(system, allowed, 48, Comparison(Equivalence.EQUIVALENT, answer.method))
        reason = f"Neither a proof nor a difference was found in {self._seconds:g} s."
        detail = describe_unsettled(self._unsettled)
        undecided = Comparison(Equivalence.UNKNOWN, answer.method, depth=answer.depth, reason=reason, detail=detail)
        if answer.witness:
            seen = pair.run(system.waves(answer.witness), answer.method)
            if isinstance(seen, Waves) and (shown := _different(seen, answer.method)):
                return shown
            reason = "The netlists differ, but a simulator does not show it. Look for a race or a combinational loop."
            undecided = (
                Comparison(Equivalence.UNKNOWN, answer.method, reason=reason) if isinstance(seen, Waves) else seen
            )
        return pair.sample(system, allowed, 600, undecided)


def _suits_icarus(design: Design) -> bool:
    return simulator_for(Design((), design.top), design) is Simulator.ICARUS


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


def _different(seen: Waves, method: Method) -> Comparison | None:
    first = next(seen.mismatches(), None)
    return first and Comparison(Equivalence.DIFFERENT, method, seen.window(0, first[0] + 1), first[0] + 1)


def _excused(wanted: str, actual: str) -> str:
    return "".join("x" if given == "x" else digit for digit, given in zip(wanted, actual, strict=True))


class _SimulatorCheck:
    def __init__(
        self, designs: Sequence[Design], circuits: Sequence[Circuit | Unmodelled] | None, excuses_unknowns: bool = False
    ) -> None:
        """With `excuses_unknowns`, an X from the candidate is no difference."""
        self._designs, self._excuses_unknowns = designs, excuses_unknowns
        self._circuits = circuits or [Unmodelled.because("It was compared in parts.")] * len(designs)
        self.saw_a_value = False
        """Whether the reference has given anything but X."""

    def run(self, waves: Waves, method: Method) -> Waves | Comparison:
        """Both in the simulator: the reference's outputs as `expected`, and the candidate's as `outputs`.

        If either cannot be simulated, the verdict is unknown.
        """
        sides = list(zip(self._designs, self._circuits, strict=True))
        wanted, actual = in_parallel(lambda side: observe(*side, waves), sides, jobs=2)
        if isinstance(wanted, Failure):
            reason = "The reference cannot be simulated" + (" in the time allowed." if wanted.timed_out else ".")
            return Comparison(Equivalence.UNKNOWN, method, reason=reason, detail=wanted.message)
        self.saw_a_value |= any(value.strip("x") for column in wanted.outputs.values() for value in column)
        if isinstance(actual, Failure):
            return Comparison(Equivalence.UNKNOWN, method, reason=actual.message[:1200])
        expected = wanted.outputs
        if self._excuses_unknowns:
            expected = {name: list(map(_excused, column, actual.outputs[name])) for name, column in expected.items()}
        return structs.replace(actual, expected=expected)

    def _run_or_none(self, waves: Waves) -> Waves | None:
        seen = self.run(waves, Method.SIMULATOR)
        return seen if isinstance(seen, Waves) else None

    def sample(self, system: TransitionSystem, allowed: int, steps: int, otherwise: Comparison) -> Comparison:
        """Random inputs in the simulator, which sees what no netlist does. A proof stands only if the two agree."""
        inputs = random_inputs(system, allowed, steps)
        if allowed == TRUE and max(map(largest_array, self._designs)) >= _LARGE_MEMORY_BITS:
            inputs += revisiting(system, random_inputs(system, allowed, 4 * steps))
        waves = system.waves(inputs)
        if not len(waves):
            return otherwise
        seen = self.run(waves, otherwise.method)
        if isinstance(seen, Comparison):
            return seen
        if found := _different(seen, Method.SIMULATOR):
            if not is_stimulus_race(seen, found.depth - 1, self._run_or_none):
                return found
            reason = "The designs differ only if inputs change at the same instant, as a latch's enable and its data."
            return Comparison(Equivalence.UNKNOWN, Method.SIMULATOR, reason=f"{reason} That is a race.")
        reference = self._circuits[0]
        is_proved = otherwise.verdict == Equivalence.EQUIVALENT
        if is_proved and isinstance(reference, Circuit) and (odd := next(simulate(reference, seen).mismatches(), None)):
            reason = f"The reference's netlist and its simulation disagree on `{odd[1]}`. Look for a race."
            return Comparison(Equivalence.UNKNOWN, otherwise.method, reason=reason)
        return otherwise


def observe(design: Design, circuit: Circuit | Unmodelled, waves: Waves) -> Waves | Failure:
    """A design's outputs in Icarus. If it refuses legal source, the netlist supplies the X that Verilator lacks."""
    seen = replay(design, waves, Simulator.ICARUS, _REPLAY_SECONDS)
    if isinstance(seen, Waves) or errors(design) or _suits_icarus(design):
        return seen
    if isinstance(circuit, Circuit):
        return simulate(circuit, waves)
    return replay(design, waves, Simulator.VERILATOR, _REPLAY_SECONDS)
