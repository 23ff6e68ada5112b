"""Guessing which registers, nets and memories of two designs correspond. Every guess is then proved, or given up."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from ..hdl import Reset
from ..netlist.compared_constants import fields
from ..netlist.frontend import Reading
from ..netlist.memories import View, guess_view, starts_alike
from ..netlist.rtlil import Module
from ..netlist.shared_logic import SAMPLES, SharedLogic, Side
from ..netlist.stimulus import RESET_STEPS
from ..netlist.words import Bit
from .matched_miter import Abstraction, MatchedMiter, Obligation, Part, Values
from .simulation import RandomSimulator

_LANES, _STEPS = 512, 64
_Signature = tuple[tuple[int, ...], tuple[int, ...]]
"""In each step of a simulation, the lanes in which a bit is 1, and those in which it is 0."""


class Runs(Struct, frozen=True):
    """What two unmatched designs did under random inputs."""

    values: Values
    signatures: Mapping[Bit, _Signature]
    differing: tuple[Part, ...]


def by_name(reference: Side, candidate: Reading) -> dict[int, int]:
    """For bits of the candidate, the reference's stored bits. Renamed registers of one width are paired in order."""
    ours, theirs = candidate.module, reference.module
    pairs = [(name, name) for name in ours.wires if name[0] == "\\" and name in theirs.wires]
    old = _lone_registers(theirs, reference.variables, ours)
    for width, names in _lone_registers(ours, candidate.variables, theirs).items():
        pairs += zip(names, old[width], strict=True) if len(names) == len(old[width]) else ()
    return {
        bit: original
        for name, other in pairs
        if len(ours.wires[name]) == len(theirs.wires[other])
        for bit, original in zip(ours.wires[name], theirs.wires[other], strict=True)
        if original in reference.storage and ours.start(bit) == theirs.start(original)
    }


def by_net_names(reference: Side, netlist: Side) -> dict[int, int]:
    """A netlist splits words and arrays into bits, and names only the nets that its flip-flops drive."""
    labels, owners = reference.stored_by_label(), {}
    for label, ours in netlist.stored_by_label().items():
        if label in labels and netlist.module.start(ours) == reference.module.start(labels[label]):
            owners[labels[label]] = ours
    return {ours: theirs for theirs, ours in owners.items()}


def _lone_registers(module: Module, declared: Iterable[str], other: Module) -> dict[int, list[str]]:
    """By width, and in the order of their declarations: the registers whose names the other design lacks."""
    stored = {bit for cell in module.cells if cell.kind == "$dff" for bit in cell.pins["Q"]}
    found = defaultdict(list)
    for name in declared:
        if name not in other.wires and not stored.isdisjoint(module.wires.get(name, ())):
            found[len(module.wires[name])].append(name)
    return found


def without(matches: Mapping[int, int], names: Iterable[str], candidate: Side) -> dict[int, int]:
    dropped = set(names)
    return {ours: theirs for ours, theirs in matches.items() if candidate.name_of(ours) not in dropped}


def simulate(miter: MatchedMiter, resets: Collection[Reset]) -> Runs:
    held = [stored.held for side in (miter.reference, miter.candidate) for stored in side.storage.values()]
    whole = Abstraction(miter, held, resets, watched=held, from_zero=True)
    whole.system.fields = fields(miter.reference.module)
    outputs = {part: failure for part, failure in whole.failures.items() if part[0] == Obligation.OUTPUT}
    rails = [whole.copy(rail) for bit in held for rail in bit[:2]]
    first = RESET_STEPS if miter.values == Values.TWO_STATE else 0  # all zeros need not be a state of both designs
    seen = RandomSimulator(whole.system, [*outputs.values(), *rails]).run(_LANES, _STEPS)
    columns = iter(tuple(column[first:]) for column in seen)
    differing = tuple(part for part in outputs if any(next(columns)))
    return Runs(miter.values, {bit: (next(columns), next(columns)) for bit in held}, differing)


def by_simulation(reference: Side, candidate: Side, guesses: Mapping[int, int], runs: Runs) -> dict[int, int]:
    """The guesses that the runs bear out, and new matches between bits that change alike."""
    signatures, false = runs.signatures, set()
    for ours, stored in candidate.storage.items():
        if ours in guesses:
            wanted, actual = signatures[reference.storage[guesses[ours]].held], signatures[stored.held]
            if wanted != actual and not (runs.values == Values.TWO_STATE and _covers(wanted, actual)):
                false.add(candidate.name_of(ours))
    matches = without(guesses, false, candidate)
    # Some bits of a recoded state may agree after reset, but to match them is to assume that they do at power-up.
    namesakes = by_net_names(reference, candidate) if false else {}
    recoded_words = {
        reference.name_of(theirs) for ours, theirs in namesakes.items() if candidate.name_of(ours) in false
    }
    matches = {
        ours: theirs
        for ours, theirs in matches.items()
        if ours not in candidate.storage or reference.name_of(theirs) not in recoded_words
    }
    # No bit is matched twice, since two copies of one register need not power up alike.
    taken, owners = {theirs for ours, theirs in matches.items() if ours in candidate.storage}, defaultdict(list)
    for theirs, stored in reference.storage.items():
        if theirs >= 0 and theirs not in taken and reference.name_of(theirs) not in recoded_words:
            owners[signatures[stored.held], reference.module.start(theirs)].append(theirs)
    recoded = false & {reference.name_of(theirs) for theirs in reference.storage}
    for ours, stored in candidate.storage.items():
        alike = owners[signatures[stored.held], candidate.module.start(ours)]
        if ours >= 0 and ours not in matches and len(alike) == 1 and candidate.name_of(ours) not in recoded:
            matches[ours] = alike.pop()
    return matches


def _covers(wanted: _Signature, actual: _Signature) -> bool:
    """Whether a bit has the wanted value wherever that is not X."""
    rails = zip(wanted, actual, strict=True)
    return not any(ours & ~theirs for columns in rails for ours, theirs in zip(*columns, strict=True))


def equal_nets(
    shared: SharedLogic, reference: Side, candidate: Side, states: Mapping[Bit, tuple[int, int]] | None = None
) -> dict[int, Bit]:
    """The candidate's nets that other gates drive than their namesakes, to the same effect in these or random states.

    Each bit of such a net has the reference's value.
    """
    wires = [[own for own in bits if own[1] != own[2]] for _, bits in candidate.namesakes(reference)]
    rails = list({rail for bits in wires for _, ours, theirs in bits for rail in (*ours, *theirs)})
    samples = dict(zip(rails, shared.sample(rails, states), strict=True))
    return {
        bit: theirs
        for bits in wires
        if all(samples[a] == samples[b] for _, ours, theirs in bits for a, b in zip(ours, theirs, strict=True))
        for bit, _, theirs in bits
    }


def without_nets(nets: Mapping[int, Bit], names: Collection[str], candidate: Side) -> dict[int, Bit]:
    """A net has a name in each module that it passes through, and is given up under all of them."""
    dropped = {theirs for bit, theirs in nets.items() if candidate.name_of(bit) in names}
    return {bit: theirs for bit, theirs in nets.items() if theirs not in dropped}


def reached_states(runs: Runs, miter: MatchedMiter, simulated: Side) -> dict[Bit, tuple[int, int]]:
    """Some states of the runs, as `SharedLogic.sample` takes them. `simulated` is the candidate that ran."""
    ran = {stored.held: simulated.storage[bit].held for bit, stored in miter.candidate.storage.items() if bit >= 0}
    ran |= {held: held for held in miter.originals}
    lanes = SAMPLES // _STEPS

    def joined(column: Sequence[int]) -> int:
        """Some lanes of each step. The sampled inputs need not be in reset, so those steps are left out."""
        steps = itertools.islice(itertools.cycle(column[RESET_STEPS:]), _STEPS)
        parts = (mask >> lanes * step % _LANES & (1 << lanes) - 1 for step, mask in enumerate(steps))
        return sum(part << lanes * step for step, part in enumerate(parts))

    return {held: (joined(runs.signatures[own][0]), joined(runs.signatures[own][1])) for held, own in ran.items()}


def memory_views(shared: SharedLogic, reference: Side, candidate: Side) -> dict[str, View]:
    """For the candidate's memories: by what is written to them, or else by name, or else by shape."""
    views = {}
    for name, ports in candidate.write_ports.items():
        shape, others = candidate.module.memories[name], sorted(reference.write_ports, key=name.__ne__)
        whole = [View.whole(other, shape) for other in others if reference.module.memories[other] == shape]
        guesses = [
            guess_view(other, theirs, ours, shared.sample)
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
