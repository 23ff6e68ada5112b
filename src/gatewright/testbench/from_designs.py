"""Writes a testbench with no language model: from a golden design, or from a majority vote of untrusted drafts."""

import time
from collections import Counter
from collections.abc import Mapping

from msgspec import structs

from .. import hdl
from ..hdl import Design, Interface
from ..hdl.plain_ports import with_plain_ports
from ..tools import InputError, ToolError
from .emit import NAME, SECONDS, with_report
from .golden import GoldenModel
from .plan import StimulusPlan
from .report import Route, Testbench
from .stimulus import standard
from .strengthen import strengthen

_MOST_VOTES = 3
_LEAST_PASS = 4
"""Seconds that running all drafts may always take."""


def from_reference(reference: Design, seconds: float = SECONDS) -> Testbench:
    """A testbench that passes only what behaves as `reference` does. Strengthening stops after about `seconds`."""
    given, reference = reference, with_plain_ports(reference)
    wrapper = b"".join(source.data for source in reference.sources[len(given.sources) :])
    sealed = hdl.seal(reference)
    if faults := sealed.reasons if isinstance(sealed, hdl.Refusal) else hdl.errors(sealed):
        raise InputError(str(hdl.Refusal(faults)))
    assert isinstance(sealed, Design)
    _require_ports(hdl.interface(sealed), reference.top)
    for modelled in (True, False):  # the netlist is a filter, and the simulator has the last word
        golden = GoldenModel(sealed, modelled=modelled)
        plan = StimulusPlan(golden.interface, tuple(standard(golden.interface)), reference.parameters)
        written, failure = with_report(Route.REFERENCE, strengthen(plan, golden, seconds), golden)
        if not failure:
            return structs.replace(written, files=written.files | {NAME: written.files[NAME] + wrapper})
        if not golden.circuit:
            break
    raise ToolError(f"`{reference.top}` fails the testbench that was written from it. Look for a race.\n{failure}")


def from_drafts(
    designs: Mapping[str, Design | str], seconds: float = SECONDS, ports: Interface | None = None
) -> Testbench:
    """A testbench for the most common behaviour among named drafts, less the outputs that many of them dispute.

    Text in place of a design says why it could not be read. Without `ports`, the most common ones are taken.
    """
    from .ambiguity import ambiguities
    from .consensus import Draft, DraftPool, as_draft, distinguishing_scenarios, undisputed

    deadline = time.monotonic() + seconds
    drafts = {name: as_draft(name, design) for name, design in designs.items()}
    usable = [draft for draft in drafts.values() if isinstance(draft, Draft)]
    if not usable:
        raise _nothing_runs({name: str(reason) for name, reason in drafts.items()})
    fitting = [draft for draft in usable if not ports or _outline(draft.interface) == _outline(ports)]
    interface = _most_common([draft.interface for draft in fitting or usable])
    _require_ports(interface, interface.top)
    typical = next(draft for draft in usable if draft.interface == interface)
    clocks = tuple(clock.name for clock in interface.clocks)
    interface = GoldenModel(typical.design, clocks).interface
    agreed = structs.replace(interface, top=ports.top, ports=ports.ports) if ports else interface
    pool = DraftPool(agreed, named=bool(ports))
    for name, draft in drafts.items():
        pool.add(name, draft)
    parameters = next(design.parameters for design in designs.values() if isinstance(design, Design))
    plan = StimulusPlan(pool.interface, tuple(standard(pool.interface)), parameters)
    started = time.monotonic()
    if not (clusters := pool.clusters(plan.waves)):
        raise _nothing_runs(pool.excluded)
    # Every draft sits through each later version of the stimulus, so slow ones can be given only part of it.
    share = max(_LEAST_PASS, seconds / 10) / (time.monotonic() - started)
    plan = plan.thinned(share).plus(distinguishing_scenarios(plan.interface, clusters[0], seconds / 3))
    clusters = pool.clusters(plan.waves) or clusters
    # Deeper stimulus can split the drafts that agreed, and leave the chosen one in a minority.
    for _ in range(_MOST_VOTES):
        leader = max(clusters[0].drafts, key=lambda draft: draft.design.top == interface.top)
        plan = structs.replace(plan, interface=structs.replace(plan.interface, top=leader.design.top))
        golden = GoldenModel(leader.design, clocks)
        if not clusters[0].passes(golden.expectation(plan)):
            golden = GoldenModel(leader.design, clocks, modelled=False)
        left = deadline - time.monotonic()
        found = strengthen(plan, golden, left, lambda waves: undisputed(waves, pool.clusters(waves)))
        plan, clusters = found.plan, pool.clusters(found.waves)
        if not clusters:
            raise _nothing_runs(pool.excluded)
        if any(leader in cluster.drafts and len(cluster) == len(clusters[0]) for cluster in clusters):
            break
        if time.monotonic() > deadline + seconds:
            break
    written, _ = with_report(Route.DRAFTS, found, golden)
    notes = [f"{name} has no vote: {reason}" for name, reason in pool.excluded.items()]
    if len(clusters[0]) < 2:
        notes.append("No two drafts behave alike, so nothing confirms this testbench.")
    if share < 1:
        notes.append("The drafts simulate slowly, so the stimulus was cut. Allow more time for all of it.")
    report = structs.replace(
        written.report,
        trusted=written.report.trusted and len(clusters[0]) > 1,
        votes=pool.votes(found.waves),
        ambiguities=ambiguities(plan, golden.expectation(plan), found.waves, clusters, leader),
        notes=(*written.report.notes, *notes),
    )
    return Testbench(report, written.files)


def _most_common(interfaces: list[Interface]) -> Interface:
    """The most common module name and ports, and then, among those, the most common clocks and resets."""
    ports = Counter(map(_outline, interfaces)).most_common(1)[0][0]
    interfaces = [interface for interface in interfaces if _outline(interface) == ports]
    top = Counter(interface.top for interface in interfaces).most_common(1)[0][0]
    return Counter(interface for interface in interfaces if interface.top == top).most_common(1)[0][0]


def _outline(interface: Interface) -> frozenset[tuple[str, str, int]]:
    return frozenset((port.name, port.direction, port.width) for port in interface.ports)


def _require_ports(interface: Interface | None, top: str) -> None:
    if interface is None:
        raise InputError(f"There is no module `{top}`.")
    if not interface.outputs:
        raise InputError(f"`{top}` has no outputs, so there is nothing to check. Give the design, not its testbench.")
    if odd := next((port.name for port in interface.ports if not port.width), None):
        raise InputError(f"The port `{odd}` of `{top}` is not made of bits. Wrap the module in one with plain ports.")


def _nothing_runs(reasons: Mapping[str, str]) -> InputError:
    lines = [f"{name}: {why}" for name, why in reasons.items()]
    return InputError("\n".join(["None of the drafts runs.", *lines[:5]]))
