"""Deciding the transaction miters. A simulator must confirm each counter-example, and the netlists under a proof."""

import contextlib
import functools
import time
from collections.abc import Callable, Mapping, Sequence

from msgspec import structs

from ... import hdl
from ...hdl import Design, Direction, Interface
from ...hdl.assertions import without_assertions
from ...hdl.handshakes import Compare, Handshakes, find_handshakes
from ...hdl.modelling.stale_reads import stale_read
from ...hdl.plain_ports import with_plain_ports
from ...netlist.circuit import Circuit, Unmodelled, netlist
from ...netlist.words import Word
from ...sim import Failure, Waves
from ...tools import InputError, OutOfTimeError, in_parallel, time_limit
from ..abc import Bmc
from ..assumptions import assumption_circuits
from ..engine import Answer, Method
from ..equivalence import Comparison, Equivalence, compare, observe, port_difference
from ..portfolio import search
from ..scope import scope_of
from ..simulation import RandomSimulator
from ..transition_system import TransitionSystem, Witness
from .miters import Elastic, Goal, Kind, Lockstep, Miter, Setup
from .probing import confirmed
from .sides import Side

_MOST_QUEUED, _MOST_COUNTED = 8, 96
_LOCKSTEP_SHARE, _GLANCE_SECONDS, _GLANCE_STEPS, _SAMPLE_STEPS = 0.3, 2, 24, 48
_NOTE_SECONDS = 10
_ONLY_TIMING = (
    "The designs make the same transfers: they differ only in timing, in data that is not valid, or on inputs that"
    " break the protocol. To allow that, use `--compare transactions` (in a harness, `compare: transactions`)."
)
_OTHER_OUTPUT = (
    " If it is a `ready` or payload, name its handshake. If only the value to which it settles counts, use the"
    ' handshake "idle={name}". "ignore={name}" leaves it out.'
)
_BOUNDS = (Kind.SHORT_COUNTER, Kind.SHORT_QUEUE)
_NAMING = (
    'Name the handshakes with `--handshake` (in a harness, `handshakes`), as in "valid=push ready=!full data=a,b".'
)


def compare_transactions(
    reference: Design,
    candidate: Design,
    *,
    seconds: float = 60,
    assume: Sequence[str] = (),
    handshakes: Sequence[str] = (),
) -> Comparison:
    """As `compare`, but only the transfers on each handshake count, and their order. `handshakes` are the user's.

    A counter-example is the candidate's run, and `reason` says what is wrong with its last cycle.
    """
    deadline = time.monotonic() + seconds
    reference, candidate = (with_plain_ports(without_assertions(design)) for design in (reference, candidate))
    interface, theirs = hdl.interface(reference), hdl.interface(candidate)
    if interface is None or theirs is None or port_difference(interface, theirs):
        return compare(reference, candidate, seconds=seconds)
    clocks = tuple(dict.fromkeys((*interface.clocking.clock_names, *theirs.clocking.clock_names)))
    ours, other = in_parallel(lambda design: netlist(design, clocks), (reference, candidate), jobs=2)
    if isinstance(ours, Unmodelled) or isinstance(other, Unmodelled):
        cause = next(circuit.diagnostic for circuit in (ours, other) if isinstance(circuit, Unmodelled))
        return Comparison(Equivalence.UNKNOWN, Method.SIMULATOR, reason=str(structs.replace(cause, excerpt="")))
    interface = _shared_interface(ours.interface, other.interface)
    both = (*ours.interface.clocks, *other.interface.clocks)
    used = tuple(dict.fromkeys(clock.name for clock in both if clock.evidence != hdl.Basis.NAME))
    if used and len(used) < len(clocks):  # an input that only has a clock's name, as in a second interface, is data
        reference, candidate = (structs.replace(design, clocks=used) for design in (reference, candidate))
        left = deadline - time.monotonic()
        return compare_transactions(reference, candidate, seconds=left, assume=assume, handshakes=handshakes)
    found = required_handshakes(interface, handshakes)
    if reason := out_of_reach(interface) or out_of_reach(other.interface):
        exact = compare(reference, candidate, seconds=deadline - time.monotonic(), assume=assume)
        return exact if exact.verdict == Equivalence.EQUIVALENT else _unknown(f"{reason} Compare by cycles.")
    assumptions = assumption_circuits(reference, interface, assume)
    found = confirmed(Setup(interface, found, assumptions), ours, (3 * time.monotonic() + deadline) / 4)
    hidden = [*found.ignored, *found.idle, *(name for own in found.channels if not own.inbound for name in own.payload)]
    for name in (name for circuit in assumptions for name in circuit.inputs if name in hidden or name in clocks):
        raise InputError(f"By transaction, an assumption cannot mention `{name}`: it could hide a wrong value.")
    verdict = _Decision(Setup(interface, found, assumptions), (reference, candidate), (ours, other), deadline).verdict()
    if verdict.verdict == Equivalence.UNKNOWN and (left := deadline - time.monotonic()) > 0:
        # The same outputs in every cycle are the same transfers, even in a design that bends the protocol.
        exact = compare(reference, candidate, seconds=min(left, _NOTE_SECONDS), assume=assume)
        if exact.verdict == Equivalence.EQUIVALENT:
            return exact
    scope = scope_of(reference, TransitionSystem(interface, reset=False), assume)
    scope = structs.replace(scope, resets=tuple(map(str, interface.resets)), transactions=found.described())
    return structs.replace(verdict, scope=scope)


def comparer(mode: Compare, handshakes: Sequence[str] = ()) -> Callable[..., Comparison]:
    """The function that compares in this mode. It takes the arguments of `compare`."""
    return _by_cycles if mode is Compare.CYCLES else functools.partial(compare_transactions, handshakes=handshakes)


def _by_cycles(reference: Design, candidate: Design, *, seconds: float, assume: Sequence[str]) -> Comparison:
    """If the designs differ but are proved to make the same transfers, `reason` says so."""
    deadline = time.monotonic() + seconds
    found = compare(reference, candidate, seconds=seconds, assume=assume)
    seconds = min(deadline - time.monotonic(), _NOTE_SECONDS)
    interface = hdl.interface(reference)
    if not found.counterexample or not interface or out_of_reach(interface) or found.scope.black_boxes:
        return found
    handshakes = find_handshakes(interface)
    first = next(found.counterexample.mismatches())[1]
    if not handshakes.channels or first in handshakes.other_outputs or seconds <= 0:
        return found
    with contextlib.suppress(InputError, OutOfTimeError), time_limit(seconds):
        if compare_transactions(reference, candidate, seconds=seconds, assume=assume).verdict == Equivalence.EQUIVALENT:
            return structs.replace(found, reason=_ONLY_TIMING)
    return found


def required_handshakes(interface: Interface, named: Sequence[str]) -> Handshakes:
    """Raises InputError if there is none."""
    found = find_handshakes(interface, named)
    if not found.channels:
        raise InputError(f"No handshake was found among the ports of `{interface.top}`. {_NAMING}")
    return found


def out_of_reach(interface: Interface) -> str:
    """Why a design's transfers cannot be counted at the rising edges of one clock, or nothing."""
    if interface.clocks[1:] or any(clock.falling for clock in interface.clocks):
        return "Transactions are counted at the rising edges of one clock, and this design uses others."
    inouts = [port.name for port in interface.ports if port.direction == Direction.INOUT]
    return f"`{inouts[0]}` is an inout, which no handshake can hold." if inouts else ""


def _shared_interface(reference: Interface, candidate: Interface) -> Interface:
    """A reference that is only wires does not show its clock and reset, so there the candidate's use counts."""
    clocks = {clock.name: clock for clock in (*candidate.clocks, *reference.clocks)}
    used = {reset.name: reset for reset in (*candidate.resets, *reference.resets) if reset.is_established}
    resets = tuple(used.get(reset.name) for reset in reference.resets)
    return structs.replace(reference, clocking=hdl.Clocking(tuple(clocks.values()), tuple(filter(None, resets))))


def _unknown(reason: str, method: Method = Method.NONE) -> Comparison:
    return Comparison(Equivalence.UNKNOWN, method, reason=reason)


def _reach(miter: Miter, goals: Sequence[Goal], deadline: float, glance: bool = False) -> tuple[Answer, Goal | None]:
    """With a witness, the goal that it reaches. A `glance` looks only for a short one."""
    system = miter.system
    system.bad = system.logic.some(goal.literal for goal in goals)
    if glance:
        answer = Bmc(system, _GLANCE_STEPS).run(min(deadline, time.monotonic() + _GLANCE_SECONDS))
    else:
        answer = search(system, deadline)
    if not answer.witness:
        return answer, None
    columns = system.watch([goal.literal for goal in goals], answer.witness)
    return answer, next((goal for goal, column in zip(goals, columns, strict=True) if column[-1]), None)


def _of(miter: Miter, *kinds: Kind) -> list[Goal]:
    return [goal for goal in miter.goals if goal.kind in kinds]


class _Decision:
    def __init__(self, setup: Setup, designs: Sequence[Design], circuits: Sequence[Circuit], deadline: float) -> None:
        self._setup, self._designs, self._circuits, self._deadline = setup, designs, circuits, deadline
        self._out_of_time = _unknown("Neither a proof nor a difference was found in the time allowed.")

    def _share(self, share: float) -> float:
        return time.monotonic() + share * (self._deadline - time.monotonic())

    def verdict(self) -> Comparison:
        miter = Lockstep(self._setup, *self._circuits)
        answer, _ = _reach(miter, miter.goals, self._share(_LOCKSTEP_SHARE))
        if answer.proved:
            return self._proved(miter, answer)
        found = self._elastic()
        if found.verdict == Equivalence.DIFFERENT or not self._setup.handshakes.other_outputs:
            return found
        miter = Lockstep(self._setup, *self._circuits)
        answer, goal = _reach(miter, _of(miter, Kind.OTHER_OUTPUT), self._deadline)
        if not answer.witness or not goal:
            return found if answer.proved else self._out_of_time
        advice = _OTHER_OUTPUT.format(name=next(iter(goal.expected)))
        if miter.system.watch([miter.was_apart], answer.witness)[0][-1]:
            return self._wrong_when_idle() or _unknown(goal.message + advice)
        return self._refuted(miter, answer, goal._replace(message=goal.message + advice))

    def _wrong_when_idle(self) -> Comparison | None:
        """An output in no handshake that settles to another value differs, whatever the timing."""
        found = self._setup.handshakes
        self._setup = structs.replace(self._setup, handshakes=structs.replace(found, idle=found.other_outputs))
        miter = Elastic(self._setup, *self._circuits)
        goals = [own for own in miter.goals if own.expected.keys() & found.other_outputs]
        answer, goal = _reach(miter, goals, self._share(0.5))
        verdict = self._failed(miter, answer, goal) if goal else None
        return verdict if verdict and verdict.verdict == Equivalence.DIFFERENT else None

    def _elastic(self) -> Comparison:
        """The queues grow until they are proved never to hold the candidate for ever."""
        while self._setup.queued <= _MOST_QUEUED and self._setup.counted <= _MOST_COUNTED:
            miter = Elastic(self._setup, *self._circuits)
            faults = _of(miter, Kind.UNMODELLED, Kind.WRONG)
            answer, bound = _reach(miter, _of(miter, *_BOUNDS), self._share(0.5))
            if not answer.proved:
                answer, goal = _reach(miter, faults, self._deadline, glance=bool(bound))
                if goal:
                    return self._failed(miter, answer, goal)
                if not bound:
                    return self._out_of_time
                self._grow(bound.kind)
                continue
            for goals in ([own for own in faults if not own.is_loop], *([own] for own in faults if own.is_loop)):
                answer, goal = _reach(miter, goals, self._deadline)
                if not answer.proved:
                    return self._failed(miter, answer, goal) if goal else self._out_of_time
            return self._proved(miter, Answer(Method.PDR, proved=True))
        return _unknown("No bound was proved on how many transfers one design can be ahead of the other.")

    def _grow(self, kind: Kind) -> None:
        if kind is Kind.SHORT_QUEUE:
            self._setup = structs.replace(self._setup, queued=2 * self._setup.queued)
        else:
            self._setup = structs.replace(self._setup, counted=2 * self._setup.counted)

    def _failed(self, miter: Miter, answer: Answer, goal: Goal) -> Comparison:
        """A rule that the reference breaks too says nothing about the candidate."""
        if goal.kind is Kind.UNMODELLED:
            return _unknown(goal.message)
        itself = Elastic(self._setup, self._circuits[0], self._circuits[0])
        same = [own for own in itself.goals if own.message == goal.message]
        assert answer.witness
        itself.system.bad = itself.system.logic.some(own.literal for own in same)
        until = min(self._deadline, time.monotonic() + _GLANCE_SECONDS)
        if not Bmc(itself.system, len(answer.witness) + _GLANCE_STEPS // 4).run(until).witness:
            return self._refuted(miter, answer, goal)
        reason = "The reference's own transfers depend on timing, or break the protocol. Against itself: "
        if others := self._setup.handshakes.other_inputs:
            reason += f"{goal.message} In no handshake, and so free in each cycle: {', '.join(others)}. Tie such an "
            return _unknown(f'{reason}input with an assumption, or hold it with the handshake "steady={others[0]}".')
        return _unknown(reason + goal.message)

    def _refuted(self, miter: Miter, answer: Answer, goal: Goal) -> Comparison:
        assert answer.witness
        seen = self._replayed(miter, answer.witness, exact=True)
        if isinstance(seen, Comparison):
            return seen
        last = len(seen) - 2
        expected = {name: ["x" * len(column[0])] * (last + 1) for name, column in seen.outputs.items()}
        for name, column in _values(miter, goal.expected, answer.witness).items():
            expected[name][last] = column[-1]
        shown = structs.replace(seen.window(0, last + 1), expected=expected)
        return Comparison(Equivalence.DIFFERENT, answer.method, shown, last + 1, goal.message)

    def _proved(self, miter: Miter, answer: Answer) -> Comparison:
        if stale := stale_read(self._designs[1]) or stale_read(self._designs[0]):
            return _unknown(str(structs.replace(stale, excerpt="")), Method.SIMULATOR)
        logic = miter.system.logic
        channels = self._setup.handshakes.channels
        watched = [own for own in channels if not own.inbound] or channels
        moves = logic.some(miter.reference.moves[own.name] for own in watched)
        miter.system.bad = logic.every([miter.lawful, miter.clear ^ 1, moves])
        if not search(miter.system, self._deadline).witness:
            return _unknown("The reference was never seen to make a transfer. Look at the resets and the assumptions.")
        random = RandomSimulator(miter.system, [miter.clear])
        random.run(1, _SAMPLE_STEPS)
        seen = self._replayed(miter, [random.at(step, 1) for step in range(_SAMPLE_STEPS)], exact=False)
        return seen if isinstance(seen, Comparison) else Comparison(Equivalence.EQUIVALENT, answer.method)

    def _replayed(self, miter: Miter, witness: Witness, exact: bool) -> Waves | Comparison:
        """The candidate's run in a simulator, if it and the reference's are as in the netlists."""
        runs = [self._run_of(miter, side, witness) for side in (miter.reference, miter.candidate)]
        sides = list(zip(self._designs, self._circuits, runs, strict=True))
        ours, theirs = in_parallel(lambda side: observe(*side), sides, jobs=2)
        if isinstance(ours, Failure):
            return structs.replace(_unknown("The reference cannot be simulated."), detail=ours.message)
        if isinstance(theirs, Failure):
            return _unknown(theirs.message[:1200])
        is_same = all(theirs.outputs[name][-2] == column[-2] for name, column in theirs.expected.items())
        if any(ours.mismatches()) or any(theirs.mismatches()) or (exact and not is_same):
            return _unknown("A netlist and its simulation disagree. Look for a race.", Method.SIMULATOR)
        return theirs

    def _run_of(self, miter: Miter, side: Side, witness: Witness) -> Waves:
        """The cycles in which a design has a clock edge, and the last, with its netlist's outputs expected."""
        interface = self._setup.interface
        (steps,) = miter.system.watch([side.steps], witness)
        cycles = [step for step, goes in enumerate(steps) if goes or step == len(steps) - 1]
        pins = {port.name: side.pins[port.name] for port in interface.inputs if port.name in side.pins}
        inputs = {name: ["0", "1"] * len(cycles) for name in interface.clocking.clock_names} | {
            name: [column[cycle] for cycle in cycles for _ in range(2)]
            for name, column in _values(miter, pins, witness).items()
        }
        expected = {
            name: [value for cycle in cycles for value in (column[cycle], "x" * len(column[0]))]
            for name, column in _values(miter, side.outputs, witness).items()
        }
        return Waves(inputs, interface.clocking.clock_names, expected)


def _values(miter: Miter, words: Mapping[str, Word], witness: Witness) -> dict[str, list[str]]:
    rails = list(dict.fromkeys(rail for word in words.values() for bit in word for rail in bit))
    seen = dict(zip(rails, miter.system.watch(rails, witness), strict=True)) if rails else {}

    def digits(word: Word, step: int) -> str:
        levels = ([seen[rail][step] for rail in bit] for bit in reversed(word))
        return "".join("1" if one else "0" if zero else "z" if floats else "x" for one, zero, floats in levels)

    return {name: [digits(word, step) for step in range(len(witness))] for name, word in words.items()}
