"""Two versions of a design, output by output: proved the same, or different under the shortest input that was found."""

import time
from collections.abc import Sequence

from msgspec import Struct, structs

from .. import hdl
from ..hdl import Clocking, Design, Interface
from ..hdl.assertions import without_assertions
from ..hdl.modelling.black_boxes import cut
from ..hdl.modelling.constructs import UnmodelledError
from ..hdl.modelling.stale_reads import stale_read
from ..netlist.circuit import Circuit, netlist
from ..sim import Waves
from .equivalence import observe
from .goals import reach, witnesses_at_random
from .transition_system import TransitionSystem

_SEARCH_SHARE = 0.6


class Difference(Struct, frozen=True):
    outputs: tuple[str, ...]
    waves: Waves
    """From power-up to the step in which these differ: as they were in `expected`, and as they are in `outputs`."""


class ByOutput(Struct, frozen=True):
    differences: tuple[Difference, ...] = ()
    """The shortest first. A simulator has shown each."""
    unchanged: tuple[str, ...] = ()


def by_output(before: Design, after: Design, seconds: float) -> ByOutput:
    """Of the outputs that two sealed designs share. X differs from 0 and 1, and an input that one lacks is free."""
    deadline = time.monotonic() + _SEARCH_SHARE * seconds
    try:
        opened = cut(without_assertions(before), without_assertions(after))
    except UnmodelledError:
        return ByOutput()
    designs = opened.reference, opened.candidate
    interfaces = [interface for interface in map(hdl.interface, designs) if interface]
    clocks = tuple(dict.fromkeys(name for interface in interfaces for name in interface.clocking.clock_names))
    old, new = (netlist(design, clocks) for design in designs)
    if not isinstance(old, Circuit) or not isinstance(new, Circuit):
        return ByOutput()
    if not (shared := _shared(old.interface, new.interface)) or not shared.outputs:
        return ByOutput()
    system = TransitionSystem(shared, reset=old.needs_reset)
    (was, restless), (now, unsettled) = system.add(old), system.add(new)
    names, logic = [port.name for port in shared.outputs], system.logic
    goals = [
        logic.some([restless, unsettled, logic.every(map(system.words.same, was[name], now[name])) ^ 1])
        for name in names
    ]
    answers = dict(zip(names, reach(system, goals, deadline), strict=True))
    # Making one deep witness the shortest can take all of the time, and leave plain differences unseen.
    left = {name: goal for name, goal in zip(names, goals, strict=True) if not answers[name].is_decided}
    deep = witnesses_at_random(system, list(left.values()))
    answers |= {name: deep[goal] for name, goal in left.items() if goal in deep}
    differences: list[Difference] = []
    for name in sorted((name for name in names if answers[name].witness), key=lambda name: answers[name].depth):
        pending = [other for other in names if not any(other in found.outputs for found in differences)]
        if name in pending:
            waves = system.waves(answers[name].witness or [])
            seen = _replayed(designs, (old, new), waves)
            shown = [other for other in pending if answers[other].depth == len(waves)]
            differences += first_differences(seen, shown) if seen else []
    is_sound = not any(map(stale_read, designs)) and not any(
        answers[name].proved and found.waves.expected[name] != found.waves.outputs[name]
        for found in differences
        for name in names
    )
    return ByOutput(tuple(differences), tuple(name for name in names if answers[name].proved and is_sound))


def first_differences(waves: Waves, names: Sequence[str]) -> list[Difference]:
    """Those of these outputs that the waves show to differ, grouped by the step in which they first do."""
    steps: dict[int, list[str]] = {}
    for name in names:
        pairs = enumerate(zip(waves.expected[name], waves.outputs[name], strict=False))
        if (step := next((step for step, (old, new) in pairs if old != new), None)) is not None:
            steps.setdefault(step, []).append(name)
    return [Difference(tuple(steps[step]), waves.window(0, step + 1)) for step in sorted(steps)]


def _shared(old: Interface, new: Interface) -> Interface | None:
    """The inputs of either, and the outputs of both. None if an input changed its width or direction."""
    shapes = {port.name: (port.direction, port.width) for port in new.ports}
    changed = {port.name for port in old.ports if shapes.get(port.name) != (port.direction, port.width)}
    if any(port.name in changed and port.name in shapes for port in (*old.inputs, *new.inputs)):
        return None
    known = {port.name for port in old.ports}
    ports = [port for port in old.ports if port in old.inputs or port.name not in changed]
    ports += [port for port in new.inputs if port.name not in known]
    clocks = (*old.clocks, *(clock for clock in new.clocks if clock.name not in known))
    resets = (*old.resets, *(reset for reset in new.resets if reset.name not in known))
    return structs.replace(old, ports=tuple(ports), clocking=Clocking(clocks, resets))


def _replayed(designs: Sequence[Design], circuits: Sequence[Circuit], waves: Waves) -> Waves | None:
    outputs = []
    for design, circuit in zip(designs, circuits, strict=True):
        inputs = {name: column for name, column in waves.inputs.items() if name in circuit.inputs}
        expected = {name: ["x" * len(word)] * len(waves) for name, word in circuit.outputs.items()}
        seen = observe(design, circuit, Waves(inputs, tuple(name for name in waves.clocks if name in inputs), expected))
        if not isinstance(seen, Waves):
            return None
        outputs.append({name: seen.outputs[name] for name in waves.expected})
    return structs.replace(waves, expected=outputs[0], outputs=outputs[1])
