"""Testbenches with no model: from a trusted design, or from what untrusted drafts agree on."""

import time
from collections import Counter
from collections.abc import Mapping

from msgspec import structs

from .. import hdl
from ..hdl import Design, Interface
from ..tools import InputError, ToolError
from .behaviour import Behaviour
from .finish import SECONDS, finish
from .report import Route, Testbench
from .script import Script
from .stimulus import standard
from .strengthen import strengthen

_ELECTIONS = 3
_LEAST_PASS = 4
"""Seconds that running all drafts may always take."""


def from_reference(reference: Design, seconds: float = SECONDS) -> Testbench:
    """A testbench that passes only what behaves as `reference` does. Strengthening stops after about `seconds`."""
    sealed = hdl.seal(reference)
    if faults := sealed.reasons if isinstance(sealed, hdl.Refusal) else hdl.errors(sealed):
        raise InputError(str(hdl.Refusal(faults)))
    assert isinstance(sealed, Design)
    _require_ports(hdl.interface(sealed), reference.top)
    for modelled in (True, False):  # the netlist is a filter, and the simulator has the last word
        behaviour = Behaviour(sealed, modelled=modelled)
        script = Script(behaviour.interface, tuple(standard(behaviour.interface)), reference.parameters)
        written, objection = finish(Route.REFERENCE, strengthen(script, behaviour, seconds), behaviour)
        if not objection:
            return written
        if not behaviour.circuit:
            break
    raise ToolError(f"`{reference.top}` fails the testbench that was written from it. Look for a race.\n{objection}")


def from_drafts(
    designs: Mapping[str, Design | str], seconds: float = SECONDS, ports: Interface | None = None
) -> Testbench:
    """A testbench for the most common behaviour among named drafts, less the outputs that many of them dispute.

    Text in place of a design says why it could not be read. Without `ports`, the most common ones are taken.
    """
    from .ambiguity import ambiguities
    from .vote import Draft, Panel, admit, splitters, undisputed

    deadline = time.monotonic() + seconds
    drafts = {name: admit(name, design) for name, design in designs.items()}
    faces = [face for each in drafts.values() if isinstance(each, Draft) and (face := hdl.interface(each.design))]
    if not faces:
        raise _nothing_runs({name: str(each) for name, each in drafts.items()})
    face = _most_common([each for each in faces if not ports or _outline(each) == _outline(ports)] or faces)
    _require_ports(face, face.top)
    typical = next(each for each in drafts.values() if isinstance(each, Draft) and hdl.interface(each.design) == face)
    clocks = tuple(clock.name for clock in face.clocks)
    face = Behaviour(typical.design, clocks).interface
    panel = Panel(structs.replace(face, top=ports.top, ports=ports.ports) if ports else face, named=bool(ports))
    for name, draft in drafts.items():
        panel.add(name, draft)
    parameters = next(each.parameters for each in designs.values() if isinstance(each, Design))
    script = Script(panel.interface, tuple(standard(panel.interface)), parameters)
    started = time.monotonic()
    if not (readings := panel.readings(script.waves)):
        raise _nothing_runs(panel.excluded)
    # Every draft sits through each later version of the stimulus, so slow ones can be given only part of it.
    share = max(_LEAST_PASS, seconds / 10) / (time.monotonic() - started)
    script = script.thinned(share).plus(splitters(script.interface, readings[0], seconds / 3))
    readings = panel.readings(script.waves) or readings
    # Deeper stimulus can split the drafts that agreed, and leave the chosen one in a minority.
    for _ in range(_ELECTIONS):
        leader = max(readings[0].drafts, key=lambda each: each.design.top == face.top)
        script = structs.replace(script, interface=structs.replace(script.interface, top=leader.design.top))
        behaviour = Behaviour(leader.design, clocks)
        if not readings[0].passes(behaviour.promised(script)):
            behaviour = Behaviour(leader.design, clocks, modelled=False)
        left = deadline - time.monotonic()
        found = strengthen(script, behaviour, left, lambda waves: undisputed(waves, panel.readings(waves)))
        script, readings = found.script, panel.readings(found.waves)
        if not readings:
            raise _nothing_runs(panel.excluded)
        if any(leader in each.drafts and len(each) == len(readings[0]) for each in readings):
            break
        if time.monotonic() > deadline + seconds:
            break
    written, objection = finish(Route.DRAFTS, found, behaviour)
    votes = panel.votes(found.waves)
    notes = [f"{name} has no vote: {reason}" for name, reason in panel.excluded.items()]
    notes += ["No two drafts behave alike, so nothing confirms this testbench."] * (len(readings[0]) < 2)
    notes += ["The drafts simulate slowly, so the stimulus was cut. Allow more time for all of it."] * (share < 1)
    report = structs.replace(
        written.report,
        trusted=written.report.trusted and len(readings[0]) > 1 and not objection,
        votes=votes,
        ambiguities=ambiguities(script, behaviour.promised(script), found.waves, readings, leader),
        notes=(*written.report.notes, *notes),
    )
    return Testbench(report, written.files)


def _most_common(faces: list[Interface]) -> Interface:
    """The most common module name and ports, and then, among those, the most common clocks and resets."""
    ports = Counter(map(_outline, faces)).most_common(1)[0][0]
    faces = [face for face in faces if _outline(face) == ports]
    top = Counter(face.top for face in faces).most_common(1)[0][0]
    return Counter(face for face in faces if face.top == top).most_common(1)[0][0]


def _outline(face: Interface) -> frozenset[tuple[str, str, int]]:
    return frozenset((port.name, port.direction, port.width) for port in face.ports)


def _require_ports(face: Interface | None, top: str) -> None:
    if face is None:
        raise InputError(f"There is no module `{top}`.")
    if not face.outputs:
        raise InputError(f"`{top}` has no outputs, so there is nothing to check. Give the design, not its testbench.")
    if odd := next((port.name for port in face.ports if not port.width), None):
        raise InputError(f"The port `{odd}` of `{top}` is not made of bits. Wrap the module in one with plain ports.")


def _nothing_runs(reasons: Mapping[str, str]) -> InputError:
    return InputError(
        "\n".join(["None of the drafts runs.", *(f"{name}: {why}" for name, why in list(reasons.items())[:5])])
    )
