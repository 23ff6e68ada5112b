"""Obligations that must hold in any state: all at once, or each by itself with the logic before it cut away."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..netlist.logic import FALSE, TRUE, Copy
from ..netlist.words import Bit
from .abc import FastBmc, Sat
from .engine import Answer
from .matched_miter import Abstraction, MatchedMiter, Part
from .portfolio import first_to_decide
from .simulation import ExhaustiveSimulation
from .transition_system import TransitionSystem

HEAD_START = 0.5
"""Seconds that the likelier of two engines has to itself."""
_MOST_PIECES = 32


def combinational(system: TransitionSystem, deadline: float) -> Answer:
    """SAT sweeping is the faster to prove, and plain SAT by far the faster to refute."""
    if system.bad == FALSE:
        return Answer(Sat.method, proved=True)
    return first_to_decide(deadline, Sat(system), FastBmc(system, 1), head_start=HEAD_START)


def proved_one_by_one(miter: MatchedMiter, parts: Sequence[Part], deadline: float) -> list[Part]:
    """Those that hold. The cut is at the nearest shared nets, then at the inputs of instances, then at registers."""
    if len(parts) > _MOST_PIECES:
        return []
    common = {
        name: [ours for _, ours, _ in bits]
        for name, bits in miter.candidate.namesakes(miter.reference)
        if all(ours == theirs for _, ours, theirs in bits)
    }
    proved = []
    for place, part in enumerate(parts):
        share = time.monotonic() + (deadline - time.monotonic()) / (len(parts) - place)
        for nets in _widening_cuts(miter, part, common) if time.monotonic() < deadline else ():
            answer = _decided(Abstraction(miter.only(part), None, cut_nets=nets), share)
            if not answer.witness:  # which may be due to the cut
                proved += [part] * answer.proved
                break
    return proved


def _widening_cuts(miter: MatchedMiter, part: Part, common: Mapping[str, Sequence[Bit]]) -> Iterator[list[Bit]]:
    """`common` has the wires that are the same gates in both designs."""
    logic, pairs = miter.shared.logic, [pair for pair in miter.compared.get(part, ()) if pair[0] != pair[1]]
    first, second = ([rail for pair in pairs for rail in pair[side]] for side in (0, 1))
    shared = set(logic.cone(first)).intersection(logic.cone(second)).difference(rail >> 1 for rail in first + second)

    def nearest(names: Iterable[str]) -> list[Bit]:
        nets = {
            rail >> 1: bit
            for name in names
            for bit in common.get(name, ())
            if bit[2] == FALSE and logic.gates[bit[0] >> 1] and logic.gates[bit[1] >> 1]
            for rail in bit[:2]
            if rail >> 1 in shared
        }
        return sorted({nets[node] for node in logic.cone(first + second, stop=nets) if node in nets})

    if at_nets := nearest(common):
        yield at_nets
    if (at_ports := nearest(sorted(miter.candidate.instance_inputs))) not in ([], at_nets):
        yield at_ports
    yield []


def _decided(piece: Abstraction, deadline: float) -> Answer:
    """Trying every input proves arithmetic that SAT cannot. One X makes such logic trivial, so SAT gets those cases."""
    system, logic, bad = piece.system, piece.system.logic, piece.system.bad
    known = Copy(logic, {piece.all_known: TRUE})(bad)
    exhaustive = ExhaustiveSimulation(system, logic.cone([known]))
    if (seconds := exhaustive.estimated_seconds) > (deadline - time.monotonic()) / 2:
        return combinational(system, deadline)
    if seconds > HEAD_START and (answer := combinational(system, time.monotonic() + seconds / 2)).is_decided:
        return answer
    system.bad = known
    if not (answer := exhaustive.run(deadline)).proved:
        return answer
    support = set(logic.cone([bad]))
    flags = [flag for flag in piece.known_flags if flag >> 1 in support]
    system.bad = logic.some([Copy(logic, {piece.all_known: FALSE, flag: FALSE})(bad) for flag in flags])
    return combinational(system, deadline)
