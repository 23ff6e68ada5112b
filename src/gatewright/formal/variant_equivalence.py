"""Equivalence checking of many variants at once: each is proved equal to the original, or gets a counter-example."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs

from .. import hdl
from ..hdl import Design, Interface
from ..hdl.edits.selectors import SELECT
from ..netlist.circuit import Circuit
from ..netlist.cone_of_influence import inert, narrowed
from ..netlist.logic import FALSE, TRUE
from ..netlist.simulation import first_mismatches
from ..netlist.stimulus import random_stimulus
from ..netlist.variants import Variants
from ..sim import Waves
from ..tools import OutOfTimeError, cores, in_parallel, time_limit, with_overrun
from .abc import prover
from .dead_state import DeadState, LocalSat
from .engine import Answer, Method
from .equivalence import Comparison, Equivalence, observe
from .portfolio import search
from .transition_system import TransitionSystem
from .variant_miter import Miter, any_in_step
from .variant_search import VariantSimulation
from .variants_apart import compared_apart

_Solver = Callable[[TransitionSystem, float], Answer]
_MOST_FOR_ONE = 0.1
"""Of the time for all. A variant that is not decided in this time seldom is in the rest."""
_LARGE = 10_000
"""In gates. PDR proves nothing about so many in its first second."""
_FEW_MODE_REGISTERS, _MORE_MODE_REGISTERS = 5, 9
_OPEN = Comparison(Equivalence.UNKNOWN, reason="Neither a proof nor a difference was found in the time allowed.")
_UNTRUSTED = Comparison(Equivalence.UNKNOWN, reason="The netlist and a simulator disagree. Look for a race.")


def survivors(variants: Variants, numbers: Sequence[int], *, seconds: float = 60) -> list[Comparison]:
    """Each edit's variant compared with the original, by the rules of `compare`, in about `seconds` for all.

    A counter-example comes from the netlist. `Variants.simulated` shows whether a simulator agrees.
    """
    deadline = time.monotonic() + seconds
    original = variants.variant(())
    interface = hdl.interface(original) if isinstance(original, Design) and numbers else None
    if interface is None or not isinstance(original, Design):
        return [_OPEN] * len(numbers)
    ticking = interface.clocking.clock_names
    guarded = [number for number in numbers if variants.in_lanes((number,), ticking) and variants.selects((number,))]
    found: dict[int, Comparison] = {}
    cutoff = deadline - seconds + with_overrun(seconds)
    try:
        with time_limit(cutoff - time.monotonic()):
            circuit = variants.circuit(ticking) if guarded else None
    except OutOfTimeError:
        return [_OPEN] * len(numbers)
    if isinstance(circuit, Circuit):
        interface = structs.replace(circuit.interface, ports=interface.ports)
        share = len(guarded) / len(numbers)
        batch = _Batch(circuit, guarded, interface, circuit.needs_reset, max(1, seconds * _MOST_FOR_ONE))
        found = batch.settled(time.monotonic() + share * (deadline - time.monotonic()))
        proved = [number for number in guarded if found[number].verdict == Equivalence.EQUIVALENT]
        if proved and not _is_faithful(original, narrowed(circuit, proved[:1]), interface):
            found |= dict.fromkeys(proved, _UNTRUSTED)
    rest = [number for number in numbers if number not in found]
    found |= compared_apart(variants, rest, original, interface, deadline, cutoff)
    return [found.get(number, _OPEN) for number in numbers]


def _is_faithful(original: Design, circuit: Circuit, interface: Interface) -> bool:
    """Whether a simulator gives the netlist's outputs under random inputs. Proofs stand only if it does."""
    seen = observe(original, circuit, random_stimulus(interface, 48).waves())
    return isinstance(seen, Waves) and first_mismatches(
        circuit, structs.replace(seen, expected=seen.outputs), [{}]
    ) == [None]


def _share(deadline: float, waiting: int, workers: int) -> float:
    """The seconds that the next task may take. With too many for the time, some get enough and the others none."""
    left = max(0.0, deadline - time.monotonic())
    return min(left, max(1.0, left * workers / waiting))


class _Batch:
    def __init__(
        self, circuit: Circuit, numbers: Sequence[int], interface: Interface, reset: bool, most: float
    ) -> None:
        """`most` is the seconds that one attempt on one variant may take."""
        self._most = most
        self._face, self._reset = interface, reset
        self._circuit, self._numbers = narrowed(circuit, numbers), list(numbers)
        self._found = dict.fromkeys(numbers, _OPEN)
        self._rounds = 0
        self._diverging: set[int] = set()
        """Those whose registers are known to differ from the original's at times."""

    def settled(self, deadline: float) -> dict[int, Comparison]:
        for bit in inert(self._circuit):
            self._found[self._numbers[bit]] = Comparison(Equivalence.EQUIVALENT, Method.STRUCTURE)
        # Most differences show at once, and the rest tend to need time rather than luck.
        self._expose(16, 32)
        if time.monotonic() < deadline:
            self._expose(128, 96)
        if len(self._circuit.logic.gates) < _LARGE:
            self._prove_together(min(deadline, time.monotonic() + 1))
        self._prove_by_dead_state(_FEW_MODE_REGISTERS, (time.monotonic() + 3 * deadline) / 4)
        self._decide_each(self._prove_in_any_state, (3 * time.monotonic() + deadline) / 4)
        halfway = (time.monotonic() + deadline) / 2
        while time.monotonic() < halfway and self._expose(16, 1200) > 1:
            pass
        self._prove_by_dead_state(_MORE_MODE_REGISTERS, (2 * time.monotonic() + deadline) / 3)
        self._prove_together((time.monotonic() + deadline) / 2)
        self._decide_each(
            partial(self._decide, lambda system, until: prover(system).run(until)), (time.monotonic() + deadline) / 2
        )
        if time.monotonic() < deadline:
            self._expose(8, 20_000)
        self._decide_each(partial(self._decide, search), deadline)
        return self._found

    def _narrow(self) -> list[int]:
        """Leave in the circuit only the variants that are still open."""
        numbers = [number for number in self._numbers if self._found[number] is _OPEN]
        if numbers and numbers != self._numbers:
            self._circuit, self._numbers = self._only(numbers), numbers
        return numbers

    def _only(self, numbers: Sequence[int]) -> Circuit:
        bits = {number: bit for bit, number in enumerate(self._numbers)}
        return narrowed(self._circuit, [bits[number] for number in numbers])

    def _expose(self, lanes: int, steps: int) -> int:
        """How many variants one round of random inputs exposes."""
        if not self._narrow():
            return 0
        self._rounds += 1
        simulation = VariantSimulation(miter := Miter(self._circuit, self._face, self._reset), lanes)
        simulation.run(steps, self._rounds)
        self._diverging.update(self._numbers[bit] for bit in simulation.diverging)
        for bit, waves in zip(simulation.witnesses, miter.examples(list(simulation.witnesses.values())), strict=True):
            self._found[self._numbers[bit]] = Comparison(Equivalence.DIFFERENT, Method.RANDOM, waves, len(waves))
        return len(simulation.witnesses)

    def _prove_together(self, deadline: float) -> None:
        """Most equivalent variants never even change a register, and one proof serves for all of those."""
        groups = [[number for number in self._narrow() if number not in self._diverging]]
        while groups and (left := deadline - time.monotonic()) > 0:
            if not (group := groups.pop(0)):
                continue
            system = any_in_step(self._only(group), self._face, self._reset)
            until = time.monotonic() + min(left, max(1, left / 8))
            answer = search(system, until) if system.is_stateless(system.bad) else prover(system).run(until)
            if answer.proved:
                self._found |= dict.fromkeys(group, Comparison(Equivalence.EQUIVALENT, answer.method))
            elif answer.witness:
                bit = sum(
                    1 << place for place, variable in enumerate(system.free[SELECT]) if variable in answer.witness[-1]
                )
                self._diverging.update(group[bit : bit + 1])
                groups += [group[:bit] + group[bit + 1 :]] * (bit < len(group))
            elif len(group) > 2:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]

    def _prove_by_dead_state(self, mode_registers: int, deadline: float) -> None:
        if not (numbers := self._narrow()) or not self._circuit.registers or time.monotonic() > deadline:
            return
        miter = Miter(self._circuit, self._face, self._reset)
        selectors = [miter.system.logic.variable() for _ in numbers]
        miter.system.bad, _ = miter.beside(selectors)
        induction = DeadState(miter.system, miter.twins, selectors)
        if induction.split_by(mode_registers, (2 * time.monotonic() + deadline) / 3):
            for bit, number in enumerate(numbers):
                if time.monotonic() < deadline and induction.proves(bit, min(deadline, time.monotonic() + self._most)):
                    self._found[number] = Comparison(Equivalence.EQUIVALENT, Method.INDUCTION)

    def _decide_each(self, attempt: Callable[[int, float], None], deadline: float) -> None:
        """A system of its own for each variant, on all cores."""
        waiting = self._narrow()

        def decide(place: int) -> None:
            if (seconds := _share(deadline, len(waiting) - place, cores())) and self._found[waiting[place]] is _OPEN:
                attempt(waiting[place], min(seconds, self._most))

        in_parallel(decide, range(len(waiting)))

    def _prove_in_any_state(self, number: int, seconds: float) -> None:
        """A change that the logic around it masks needs no invariant, so one SAT call settles it in a large design."""
        if number not in self._diverging:
            system = any_in_step(self._only([number]), self._face, self._reset)
            system.free[" state"], system.registers = list(system.registers), {}
            if system.bad == FALSE or LocalSat(system).run(time.monotonic() + seconds).proved:
                self._found[number] = Comparison(Equivalence.EQUIVALENT, Method.INDUCTION)

    def _decide(self, solve: _Solver, number: int, seconds: float) -> None:
        miter = Miter(self._only([number]), self._face, self._reset)
        miter.system.bad, _ = miter.beside([TRUE])
        answer = solve(miter.system, time.monotonic() + seconds)
        if answer.proved:
            self._found[number] = Comparison(Equivalence.EQUIVALENT, answer.method)
        elif answer.witness:
            # An input that was this hard to find is likely to expose other variants too.
            (waves,) = miter.examples([answer.witness])
            settings = [{SELECT: 1 << bit} for bit in range(len(self._numbers))]
            for other, step in zip(self._numbers, first_mismatches(self._circuit, waves, settings), strict=True):
                if step is not None and self._found[other] is _OPEN:
                    self._found[other] = Comparison(
                        Equivalence.DIFFERENT, answer.method, waves.window(0, step + 1), step + 1
                    )
