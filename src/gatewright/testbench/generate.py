"""A testbench from a specification alone: AutoBench's stages, then validation by drafts, then strengthening."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from msgspec import Struct, structs

from ..hdl import Design, Interface, unread_inputs
from ..hdl.clocking import Basis
from ..models import Client, spent
from ..mutation import Counts
from ..mutation.text import summary
from ..sim import Waves, build
from ..testing import Verdict
from ..tools import ToolError
from . import hybrid
from .ambiguity import ambiguities
from .consensus import Cluster, Draft, DraftPool, as_draft, distinguishing_scenarios
from .emit import NAME, SECONDS, testbench_source, with_report
from .golden import GoldenModel
from .header import Header
from .plan import StimulusPlan
from .report import Report, Route, Testbench
from .stimulus import standard
from .strengthen import Strengthened, strengthen
from .validation import BATCH, Validation
from .writers import VERILOG, Author, Brief, Checker, Driver, Tries

__all__ = ["Brief", "by_direct_prompt", "from_specification"]

_FRESH_SEED = 7919


class Specified(Struct, frozen=True):
    testbench: Testbench
    specification: str
    """With the header that the model proposed, if it had none."""
    held_back: bytes
    """Another `testbench.sv` from the same checker, with stimulus that the first does not have."""
    left_open: tuple[str, ...] = ()
    """For the designer: each question that the specification does not answer, and what the testbench does about it."""


def from_specification(
    brief: Brief,
    client: Client,
    seconds: float = SECONDS,
    drafts: Mapping[str, Design | str] | None = None,
    tries: Tries = Tries(),  # noqa: B008 (frozen)
) -> Specified:
    """Raises NoTestbench if the model writes nothing that runs, and OverBudget if the budget ends before it has."""
    author = Author(client, brief, tries)
    header = author.header()
    first = author.drafts(range(1, BATCH + 1), header.interface.top)
    first += [(name, as_draft(name, design)) for name, design in (drafts or {}).items()]
    interface = _clocked_interface(header, [draft for _, draft in first if isinstance(draft, Draft)])
    clocks = ", ".join(clock.name for clock in interface.clocks)
    author.note("circuit type", f"sequential, on {clocks}" if clocks else "combinational")
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(copy_context().run, Checker, author, interface)
        driver = Driver(author, interface)
        checker = pending.result()
    opening, *general = standard(interface)
    plan = StimulusPlan(interface, (opening, *driver.scenarios(), *general), brief.parameters)
    author.note("standardisation", f"{len(plan)} steps, each one sampled; resets and clocks added by Gatewright")
    validation = Validation(author, checker, DraftPool(interface))
    for name, draft in first:
        validation.draft_pool.add(name, draft)

    for cluster in validation.draft_pool.clusters(plan.waves)[:1]:
        plan = plan.plus(distinguishing_scenarios(interface, cluster, seconds / 6))
    left, golden = seconds, None
    found = Strengthened(plan, validation.validate(plan))
    # New stimulus can show the checker and the agreed design to differ, so it is validated in its turn.
    for _ in range(tries.corrections):
        if not (agreed := validation.agreed):
            break
        started = time.monotonic()
        golden = GoldenModel(agreed.design, found.waves.clocks)
        found = strengthen(found.plan, golden, left, validation.narrowed)
        left -= time.monotonic() - started
        author.note("strengthening", summary(found.strength or Counts()))
        code, waves = checker.code, validation.validate(found.plan)
        if code == checker.code and agreed == validation.agreed:
            found = structs.replace(found, waves=waves)
            break
        found, golden = Strengthened(found.plan, waves), None
    agreed = validation.agreed
    golden = golden or (GoldenModel(agreed.design, found.waves.clocks) if agreed else None)
    written, _ = with_report(Route.SPECIFICATION, found, golden)
    files = (
        written.files
        | hybrid.pair(checker.code, found.plan, found.waves)
        | {"stimulus.py": driver.code.encode(errors="replace")}
    )
    on_empty = hybrid.as_test(files).run(header.empty)
    if on_empty.unbuilt or on_empty.verdict == Verdict.ERROR:
        raise ToolError(f"The driver and checker do not run against an empty design.\n{on_empty.feedback}")
    author.note("empty design", f"the driver and the checker run, and {on_empty.verdict} it")
    clusters = validation.draft_pool.clusters(found.waves)
    unconfirmed = [] if agreed else ["No draft agrees with the checker, so nothing confirms it."]
    assumed = [f"{draft.name}: {text}" for draft in validation.draft_pool.drafts for text in draft.assumptions]
    author.note("assumptions", "\n".join(assumed) or "none stated")
    outvoted = _outvoted_reading(validation, clusters, found.waves)
    report = structs.replace(
        written.report,
        votes=validation.draft_pool.votes(found.waves),
        ambiguities=ambiguities(found.plan, validation.wanted(found.plan), found.waves, clusters, agreed),
        stages=tuple(author.stages),
        tokens=spent(client.journal),
        notes=(*written.report.notes, *validation.notes, *outvoted, *unconfirmed),
    )
    scenarios = (*standard(interface, _FRESH_SEED), *driver.replayed(_FRESH_SEED))
    fresh = StimulusPlan(interface, scenarios, brief.parameters)
    held_back = testbench_source(fresh, validation.narrowed(golden.expectation(fresh))) if golden else b""
    either = (f"Either reading passes. {ambiguity.question}\n{ambiguity.table}" for ambiguity in report.ambiguities)
    return Specified(Testbench(report, files), author.brief.specification, held_back, (*either, *outvoted))


def _outvoted_reading(validation: Validation, clusters: Sequence[Cluster], checked: Waves) -> list[str]:
    """A note if the vote alone decided a question, in favour of the checker."""
    if not validation.unsettled:
        return []
    question, draft = validation.unsettled
    is_failed = any(draft in cluster.drafts and not cluster.passes(checked) for cluster in clusters)
    return [f"The specification may leave this open, and a vote decided against B. {question}"] if is_failed else []


def by_direct_prompt(brief: Brief, client: Client) -> Testbench:
    """The paper's baseline: one request for a whole testbench, which nothing debugs or validates."""
    author = Author(client, brief, Tries())
    header = author.header()
    _, reply = author.open("direct", "direct")
    text = (reply.code(*VERILOG) or reply.text).encode(errors="replace")
    with build(Design.of(text, "tb", NAME), header.empty) as built:
        author.note("direct prompt", "it compiles against an empty design" if built.ok else built.log[:1000])
    note = "Nothing has validated this testbench." if built.ok else "It does not compile against an empty design."
    report = Report(
        Route.DIRECT,
        header.interface.top,
        built.ok,
        stages=tuple(author.stages),
        tokens=spent(client.journal),
        notes=(note,),
    )
    return Testbench(report, {NAME: text})


def _clocked_interface(header: Header, drafts: Sequence[Draft]) -> Interface:
    """The header's ports, with the clocks and resets that its names show, or that most drafts use as such."""
    interface, used = header.interface, [GoldenModel(draft.design).interface for draft in drafts]
    bits = {port.name for port in interface.inputs if port.width == 1}
    clocking = interface.clocking.with_majority([drafted.clocking for drafted in used], bits)
    # An input that is only named like a clock, and that no draft reads, does not make a circuit sequential.
    unread = set.intersection(*(set(unread_inputs(draft.design)) for draft in drafts)) if drafts else set()
    clocks = tuple(clock for clock in clocking.clocks if clock.evidence != Basis.NAME or clock.name not in unread)
    return structs.replace(interface, clocking=structs.replace(clocking, clocks=clocks))
