"""A testbench from a specification alone: AutoBench's stages, then validation by drafts, then strengthening."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from msgspec import Struct, structs

from ..hdl import Clock, Design, Interface, Reset
from ..models import Client, spent
from ..mutation import Counts
from ..mutation.text import summary
from ..sim import build
from ..tools import ToolError
from . import hybrid
from .ambiguity import ambiguities
from .behaviour import Behaviour
from .finish import NAME, SECONDS, emit, finish
from .header import Header
from .jury import BATCH, Jury
from .report import Report, Route, Testbench
from .script import Script
from .stimulus import standard
from .strengthen import Strengthened, strengthen
from .vote import Draft, Panel, admit, splitters
from .writers import VERILOG, Brief, Checker, Desk, Driver, Tries

__all__ = ["Brief", "Specified", "Tries", "by_direct_prompt", "from_specification"]

_FRESH_SEED = 7919
_Port = TypeVar("_Port", Clock, Reset)


class Specified(Struct, frozen=True):
    testbench: Testbench
    specification: str
    """With the header that the model proposed, if it had none."""
    held_back: bytes
    """Another `testbench.sv` from the same checker, with stimulus that the first does not have."""


def from_specification(
    brief: Brief,
    client: Client,
    seconds: float = SECONDS,
    drafts: Mapping[str, Design | str] | None = None,
    tries: Tries = Tries(),  # noqa: B008 (frozen)
) -> Specified:
    """Raises NoTestbench if the model writes nothing that runs, and OverBudget if the budget ends before it has."""
    desk = Desk(client, brief, tries)
    header = desk.header()
    first = desk.drafts(range(1, BATCH + 1), header.interface.top)
    first += [(name, admit(name, design)) for name, design in (drafts or {}).items()]
    face = _timing(header, [draft for _, draft in first if isinstance(draft, Draft)])
    clocks = ", ".join(clock.name for clock in face.clocks)
    desk.note("circuit type", f"sequential, on {clocks}" if clocks else "combinational")
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(Checker, desk, face)
        driver = Driver(desk, face)
        checker = pending.result()
    opening, *general = standard(face)
    script = Script(face, (opening, *driver.scenarios(), *general), brief.parameters)
    desk.note("standardisation", f"{len(script)} steps, each one sampled; resets and clocks added by Gatewright")
    jury = Jury(desk, checker, Panel(face))
    for name, draft in first:
        jury.panel.add(name, draft)

    for reading in jury.panel.readings(script.waves)[:1]:
        script = script.plus(splitters(face, reading, seconds / 6))
    left, behaviour = seconds, None
    found = Strengthened(script, jury.validate(script))
    # New stimulus can show the checker and the agreed design to differ, so it is validated in its turn.
    for _ in range(tries.corrections):
        if not (agreed := jury.agreed):
            break
        started = time.monotonic()
        behaviour = Behaviour(agreed.design, found.waves.clocks)
        found = strengthen(found.script, behaviour, left, jury.narrowed)
        left -= time.monotonic() - started
        desk.note("strengthening", summary(found.strength or Counts()))
        code, waves = checker.code, jury.validate(found.script)
        if code == checker.code and agreed == jury.agreed:
            found = structs.replace(found, waves=waves)
            break
        found, behaviour = Strengthened(found.script, waves), None
    agreed = jury.agreed
    behaviour = behaviour or (Behaviour(agreed.design, found.waves.clocks) if agreed else None)
    written, _ = finish(Route.SPECIFICATION, found, behaviour)
    files = (
        written.files
        | hybrid.pair(checker.code, found.script, found.waves)
        | {"stimulus.py": driver.code.encode(errors="replace")}
    )
    if isinstance(failed := hybrid.run_pair(files, header.empty), hybrid.Fault):
        raise ToolError(f"The driver and checker do not run against an empty design.\n{failed.message}")
    desk.note("empty design", f"the driver and the checker run, and fail it in {len(failed)} scenarios")
    readings = jury.panel.readings(found.waves)
    report = structs.replace(
        written.report,
        votes=jury.panel.votes(found.waves),
        ambiguities=ambiguities(found.script, jury.wanted(found.script), found.waves, readings, agreed),
        stages=tuple(desk.stages),
        notes=(
            *written.report.notes,
            *jury.notes,
            *["No draft agrees with the checker, so nothing confirms it."] * (not agreed),
        ),
    )
    fresh = Script(face, (*standard(face, _FRESH_SEED), *driver.replayed(_FRESH_SEED)), brief.parameters)
    held_back = jury.narrowed(behaviour.promised(fresh)) if behaviour else None
    report = structs.replace(report, tokens=spent(client.journal))
    return Specified(Testbench(report, files), desk.brief.specification, emit(fresh, held_back) if held_back else b"")


def by_direct_prompt(brief: Brief, client: Client) -> Testbench:
    """The paper's baseline: one request for a whole testbench, which nothing debugs or validates."""
    desk = Desk(client, brief, Tries())
    header = desk.header()
    _, reply = desk.open("direct", "direct")
    text = (reply.code(*VERILOG) or reply.text).encode(errors="replace")
    with build(Design.of(text, "tb", NAME), header.empty) as built:
        desk.note("direct prompt", "it compiles against an empty design" if built.ok else built.log[:1000])
    note = "Nothing has validated this testbench." if built.ok else "It does not compile against an empty design."
    report = Report(
        Route.DIRECT,
        header.interface.top,
        built.ok,
        stages=tuple(desk.stages),
        tokens=spent(client.journal),
        notes=(note,),
    )
    return Testbench(report, {NAME: text})


def _timing(header: Header, drafts: Sequence[Draft]) -> Interface:
    """The header's ports, with the clocks and resets that its names show, or that most drafts use as such."""
    face, used = header.interface, [Behaviour(draft.design).interface for draft in drafts]
    bits = {port.name for port in face.inputs if port.width == 1}
    clocks = _usual(face.clocks, [each.clocks for each in used], bits)
    resets = _usual(face.resets, [each.resets for each in used], bits - {clock.name for clock in clocks})
    return structs.replace(face, clocks=clocks, resets=resets)


def _usual(named: Sequence[_Port], found: Sequence[Sequence[_Port]], allowed: set[str]) -> tuple[_Port, ...]:
    counts = Counter(each for group in found for each in group)
    chosen = list(named) + [each for each in counts if 2 * counts[each] > len(found)]
    return tuple({each.name: each for each in chosen if each.name in allowed}.values())
