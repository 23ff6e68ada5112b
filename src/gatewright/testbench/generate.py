"""A testbench from a specification alone: AutoBench's stages, then validation by drafts, then strengthening."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct, structs

from ..gate.mutation import Counts
from ..gate.mutation.text import summary
from ..hdl import Clock, Design, Interface, Reset
from ..models import Client, OverBudget, spent
from ..sim import Waves, build
from ..tools import ToolError
from . import hybrid
from .ambiguity import ambiguities, earliest, tabled
from .behaviour import Behaviour, after_reset, common
from .finish import NAME, SECONDS, emit, finish
from .header import Header
from .report import Report, Route, Testbench
from .script import Script
from .stimulus import standard
from .strengthen import Strengthened, strengthen
from .vote import Draft, Panel, admit, outvoted, splitters, undisputed
from .writers import VERILOG, Brief, Checker, Desk, Driver, Tries

__all__ = ["Brief", "Specified", "Tries", "by_direct_prompt", "from_specification"]

_BATCH = 2
_CLEAR_LEAD = 3
"""By how many votes the checker, which has one, must lead any other reading for no more drafts to be drawn."""
_FRESH_SEED = 7919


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
    first = desk.drafts(range(1, _BATCH + 1), header.interface.top)
    first += [(name, admit(name, design)) for name, design in (drafts or {}).items()]
    face = _timing(header, [draft for _, draft in first if isinstance(draft, Draft)])
    desk.note(
        "circuit type",
        f"sequential, on {', '.join(each.name for each in face.clocks)}" if face.clocks else "combinational",
    )
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(Checker, desk, face)
        driver = Driver(desk, face)
        checker = pending.result()
    opening, *general = standard(face)
    script = Script(face, (opening, *driver.scenarios(), *general), brief.parameters)
    desk.note("standardisation", f"{len(script)} steps, each one sampled; resets and clocks added by Gatewright")
    jury = _Jury(desk, checker, Panel(face))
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
            found = structs.replace(found, waves=found.script.restricted(waves))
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


class _Jury:
    """Drafts that are drawn until they clearly agree with the checker, or outvote it."""

    def __init__(self, desk: Desk, checker: Checker, panel: Panel) -> None:
        self.panel, self.notes = panel, list[str]()
        self.agreed: Draft | None = None
        """A draft that does all that the checker expects, in dispute or not."""
        self._desk, self._checker, self._drawn = desk, checker, _BATCH
        self._corrections, self._restarts, self._stood_by = 0, 0, 0

    def wanted(self, script: Script) -> Waves:
        return script.restricted(after_reset(self._checker.expected(script), script.interface))

    def narrowed(self, promised: Waves) -> Waves:
        """What a design promises, less what the checker expects otherwise and what the drafts dispute."""
        wanted = self._checker.attempt(promised)
        if isinstance(wanted, Waves):  # a fault is mended when the stimulus is next validated
            promised = structs.replace(promised, expected=common(promised.expected, wanted.expected))
        return undisputed(promised, self.panel.readings(promised), own=1)

    def validate(self, script: Script) -> Waves:
        """What the checker expects once the vote is over, less what is still in dispute."""
        while True:
            wanted = self.wanted(script)
            readings = self.panel.readings(wanted)
            voters = sum(map(len, readings))
            passing = sum(len(each) for each in readings if each.passes(wanted))
            rival = max((len(each) for each in readings if not each.passes(wanted)), default=0)
            self._desk.note("validation", f"{passing} of {voters} drafts agree with the checker")
            if passing + 1 - rival >= _CLEAR_LEAD:
                break
            try:
                lost = outvoted(wanted, readings) if 4 * passing <= voters else None
                if not (lost and self._amend(script, *lost, voters)) and not self._draw():
                    break
            except OverBudget as error:
                self.notes = [f"The vote was cut short. {error}"]
                break
        self.agreed = next((each.drafts[0] for each in readings if each.passes(wanted)), None)
        return undisputed(wanted, readings, own=1)

    def _amend(self, script: Script, against: int, seen: Waves, voters: int) -> bool:
        """Correct the checker, or start it again. A model that stood by its code is asked again only by more drafts."""
        tries = self._desk.tries
        if voters < 2 * self._stood_by:
            return False
        if self._corrections < tries.corrections and not self._stood_by:
            self._corrections += 1
            if self._checker.correct(against, voters, tabled(earliest(script, seen), "yours", "theirs")):
                return True
            self._stood_by = voters
            return False
        if self._restarts == tries.restarts:
            return False
        self._desk.note("reboot", "the checker: the drafts still outvote it")
        self._restarts, self._corrections, self._stood_by = self._restarts + 1, 0, 0
        self._checker.start()
        return True

    def _draw(self) -> bool:
        numbers = range(self._drawn + 1, min(self._drawn + _BATCH, self._desk.tries.drafts) + 1)
        self._drawn += len(numbers)
        for name, draft in self._desk.drafts(numbers, self.panel.interface.top):
            self.panel.add(name, draft)
        return bool(numbers)


def _timing(header: Header, drafts: Sequence[Draft]) -> Interface:
    """The header's ports, with the clocks and resets that its names or any draft's use of them show."""
    face, clocks, resets = header.interface, dict[str, Clock](), dict[str, Reset]()
    names = {port.name for port in face.inputs if port.width == 1}
    for each in (face, *(Behaviour(draft.design).interface for draft in reversed(drafts))):
        clocks |= {clock.name: clock for clock in each.clocks if clock.name in names}
        resets |= {reset.name: reset for reset in each.resets if reset.name in names}
    others = tuple(reset for name, reset in resets.items() if name not in clocks)
    return structs.replace(face, clocks=tuple(clocks.values()), resets=others)
