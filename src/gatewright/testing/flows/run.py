"""One run of a project's own command, and its verdict."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, structs

from ...hdl import ENDED, Design, Source
from ...pack import Command
from ...project import Compilation
from ...sim.faults import flow_fault
from ...tools import Access, Files, GatewrightError, Limits, Outcome, Stop, check_deadline, run
from ...tools.excerpt import excerpt
from ..cocotb.results import CocotbReader, has_failed_assertion
from ..control import settled
from ..exchange import VARIABLE
from ..expected_log import first_missing, plain_lines
from ..findings import Cause, Finding, Verdict, failed, faulty, nearness, not_applicable, timed_out, unbuilt
from ..flow import Checkout
from ..readers import LogReader
from ..reports import junit_results
from .kept_build import KeepingWatcher
from .missing import other_version, what_is_missing
from .other_benches import with_other_benches
from .placing import Placement, unsettled_macro
from .setting import setting_for
from .simulation_limit import SimulationLimit
from .stand_ins import StandIns
from .watcher import Watcher
from .workspace import Workspace, workspace

PORT_LOGS = "GATEWRIGHT_PORT_LOGS"
"""In a probe's source, this stands for the folder in which it may write."""
_NO_DESIGN = Design(())
_COMPLAINT = re.compile(r"(?i)\berror\b|\bsorry\b|^%Warning|\*[EF],")


class FlowRecord(Struct, frozen=True):
    finding: Finding
    """Its `tool` names the simulators that ran, and is empty if none did."""
    compilations: tuple[Compilation, ...] = ()
    """Each simulator command, even after a failure. Paths are from the project's root, or absolute if elsewhere."""
    seconds: float = 0
    port_log: str = ""
    provisional: Finding | None = None
    """What the explicit readers found, with the log, for the negative control. `finding` goes by the log's wording."""
    printed: str = ""
    """Its standard output."""
    uses_cocotb: bool = False
    was_built: bool = False
    """Whether every compile succeeded."""
    longest_simulation: float = 0
    """In processor time."""
    setup_seconds: float = 0
    """Before the command started, as for installing its Python packages."""

    @property
    def simulated(self) -> bool:
        """Whether a simulation ran, as against a lint or a compile alone."""
        return bool(self.finding.tool)


def record_flow(
    check: Command,
    checkout: Checkout,
    design: Design = _NO_DESIGN,
    *,
    bench: Design = _NO_DESIGN,
    editable: Sequence[str] = (),
    plusargs: Sequence[str] = (),
    seed: int = 1,
    probe: Source | None = None,
    instrumented: Files | None = None,
    stop_at_first: bool = False,
) -> FlowRecord:
    """Run the check's command in a copy of the project, for at most its `timeout`.

    `design` is sealed against `bench`. Without one, the files run as they are. `plusargs` are added to every
    simulation, and `probe` to every compile. With `stop_at_first`, nothing is compiled, and the verdict is `unknown`.
    `instrumented` files stand in for the project's, and may write to `PORT_LOGS` as a probe does.
    """
    with prepared_flow(
        check, checkout, design, bench=bench, editable=editable, plusargs=plusargs, seed=seed, probe=probe,
        instrumented=instrumented, stop_at_first=stop_at_first,
    ) as start:  # fmt: skip
        return start(check.timeout)


@contextlib.contextmanager
def prepared_flow(
    check: Command,
    checkout: Checkout,
    design: Design,
    *,
    bench: Design,
    editable: Sequence[str],
    plusargs: Sequence[str],
    seed: int = 1,
    probe: Source | None = None,
    instrumented: Files | None = None,
    stop_at_first: bool = False,
    exchange: Path | None = None,
    keeps_build: bool = False,
    limit: SimulationLimit | None = None,
) -> Iterator[Callable[[float], FlowRecord]]:
    """A function that does as `record_flow` in so many seconds. The flow may also write to the folder `exchange`.

    With `keeps_build` it can be called again, and the command then finds its first simulation already built.
    """
    folder, began = checkout.folder, time.monotonic()
    try:
        setting = setting_for(check, checkout, seed, design)
    except GatewrightError as error:
        check_deadline()
        unable = FlowRecord(faulty(str(error)))
        yield lambda _: unable
        return
    setup_seconds, limit = time.monotonic() - began, limit or SimulationLimit.of(check)
    with workspace(setting.readable) as space:
        (space.project / folder).mkdir(parents=True)
        mounts, seen_exchange = list(space.mounts), exchange
        if exchange and mounts:  # generated C++ quotes this path, so it is fixed for the sake of the cache
            seen_exchange = space.temporary / "gatewright-exchange"
            mounts.append((exchange, str(seen_exchange)))
            moved = {own.path: own.data.replace(bytes(exchange), bytes(seen_exchange)) for own in design.sources}
            design = design.with_files(moved)
        placement, search_path = Placement(design, checkout, bench, space), setting.env["PATH"]
        logs = space.writable / "gatewright-ports"
        seen_at = PORT_LOGS.encode(), bytes(space.temporary / logs.name)
        placement.staged |= {path: data.replace(*seen_at) for path, data in (instrumented or {}).items()}
        space.fill(placement.staged, checkout.design_paths, check.links)
        if probe or instrumented:
            logs.mkdir()
        if probe:
            probe = Source(probe.path, probe.data.replace(*seen_at))
        watcher = (KeepingWatcher if keeps_build else Watcher)(
            space, placement, search_path, setting.cache, plusargs=plusargs, probe=probe, stop_at_first=stop_at_first
        )
        watcher.limit = limit
        stand_ins = StandIns(space.folder / "stand-ins", watcher.programs, watcher.answer, watcher.stop)
        access = Access(
            read=(*setting.readable, stand_ins.folder),
            write=(space.writable, stand_ins.calls, setting.cache, *filter(None, [exchange])),
            mounts=tuple(mounts),
            network=check.network,
        )
        env = dict.fromkeys(("HOME", "TMPDIR"), str(space.temporary)) | setting.env
        env |= {VARIABLE: str(seen_exchange)} if exchange else {}
        unbuffered = ["stdbuf", "-oL"] if check.prints else []  # a run that is stopped must show how far it got

        def start(seconds: float) -> FlowRecord:
            if isinstance(watcher, KeepingWatcher) and watcher.compilations:
                watcher.rewind()
            with stand_ins.serving():
                outcome = run(
                    [*unbuffered, "bash", "-o", "pipefail", "-ec", check.run],
                    space.project / folder,
                    access=access,
                    limits=Limits(seconds=seconds, memory=64 << 30, file=64 << 30, allows_for_load=True),
                    env=env
                    | {"PATH": stand_ins.search_path + os.pathsep + search_path, "GATEWRIGHT_PATH": search_path},
                    cancel=watcher.stop,
                )
            outcome = _without(outcome, [f"{space.root}//", f"{space.root}/", *setting.passed_on])
            compiled = (path for build in watcher.compilations for path in (*build.sources, *build.libraries))
            benches = with_other_benches(bench, checkout, compiled)
            if watcher.has_stalled:
                finding = _stalled(outcome, watcher, check)
            elif watcher.stop.is_set():
                finding = not_applicable("It was stopped at its first compile.")
            elif placement.was_ended_by_design:
                said = failed(f"{ENDED.capitalize()}. Remove its $finish, $stop or $fatal.")
                finding = structs.replace(said, cause=Cause.ENDED_BY_DESIGN)
            elif not watcher.compiled_design and (name := unsettled_macro(checkout, check.run)) and outcome.ok:
                finding = faulty(
                    f"The flow seems to set `{name}`, on which the design depends. List it under `defines`."
                )
            elif overridden := _overridden(checkout, watcher.compilations):
                finding = faulty(overridden)
            else:
                finding = _verdict(
                    structs.replace(check, timeout=seconds), outcome, watcher, space, editable, checkout, benches
                )
                finding = _with_measures(_with_expected_log(finding, check, outcome), check, outcome)
            written = sorted(path.name for path in logs.iterdir()) if probe or instrumented else []
            port_log = space.find(space.temporary / logs.name / written[0]) if written else None
            finding = structs.replace(finding, tool=" ".join(watcher.simulators))
            ports = (port_log or b"").decode(errors="replace")
            by_wording = settled(finding, benches if watcher.simulators else _NO_DESIGN, None)
            compilations = tuple(watcher.compilations)
            return FlowRecord(
                by_wording, compilations, outcome.seconds, ports, finding, outcome.out,
                uses_cocotb=watcher.uses_cocotb, was_built=not watcher.failed_compilations,
                longest_simulation=limit.longest, setup_seconds=setup_seconds,
            )  # fmt: skip

        yield start


def _stalled(outcome: Outcome, watcher: Watcher, check: Command) -> Finding:
    """An earlier cocotb test of the same simulation may already have found a wrong value."""
    if watcher.uses_cocotb and has_failed_assertion(outcome):
        return failed("A test failed, and a later one was still waiting for the design.")
    if watcher.limit and watcher.limit.seconds == SimulationLimit.of(check).seconds:
        return timed_out(f"A simulation did not end within its `simulation_timeout` of {watcher.limit.seconds} s.")
    return timed_out("A simulation took far longer than it does with the design as written.")


def _overridden(checkout: Checkout, compilations: Sequence[Compilation]) -> str:
    """Says how the command undoes one of the harness's parameters, if it does so each time that it sets it."""
    for name, value in checkout.start.parameters:
        given = [compilation.parameters[name] for compilation in compilations if name in compilation.parameters]
        if given and value.strip('"') not in (other.strip('"') for other in given):
            return f"The harness sets `{name}` to {value}, but the command sets it to {given[0]}. Set it in one place."
    return ""


def _verdict(
    check: Command,
    outcome: Outcome,
    watcher: Watcher,
    space: Workspace,
    editable: Sequence[str],
    checkout: Checkout,
    bench: Design,
) -> Finding:
    if watcher.refusal:
        return unbuilt(f"Under the macros of this command:\n{watcher.refusal}")
    if watcher.unread:
        return faulty(watcher.unread)
    if outcome.stopped == Stop.TIME:
        return timed_out(f"It did not end within {check.timeout:g} s.")
    if fault := flow_fault(outcome):
        return faulty(fault)
    log = f"{outcome.out}\n{outcome.err}"
    finding = None
    if watcher.uses_cocotb:
        stale = frozenset(checkout.files.values())
        reader = CocotbReader(space.writable, "pytest" in check.run, needs_tests=True, stale=stale)
        finding = reader.read(outcome, check.timeout)
    if finding is None or (finding.verdict == Verdict.PASS and (check.pass_ or check.fail)):
        project = bench if watcher.simulators else None
        finding = LogReader(check.pass_, check.fail, project=project).read(outcome, check.timeout)
    if finding.verdict == Verdict.PASS and watcher.simulators:
        tests, failures = junit_results(space.writable, stale=set(checkout.files.values()))
        if failures:
            finding = failed(f"{failures} of {tests} tests fail.", tests=tests, failures=failures)
    if finding.verdict == Verdict.PASS and check.simulates and not watcher.simulators:
        return faulty("The command ran no simulation, so it is no test. Take it out of the harness.")
    if finding.verdict == Verdict.PASS or finding.metrics.get("failures"):
        return finding
    is_broken = not outcome.ok or finding.verdict == Verdict.ERROR
    if is_broken and (missing := what_is_missing(log, editable, checkout.files, simulated=bool(watcher.simulators))):
        return faulty(missing)
    if watcher.failed_compilations and not watcher.simulators:
        said = excerpt([line for line in log.splitlines() if _COMPLAINT.search(line)] or log.splitlines(), 8, 0)
        tool = watcher.failed_compilations[0].tool
        hint = other_version(tool, checkout.files)
        return unbuilt(f"{tool} refuses this.\n{said}\n{hint}".strip(), Cause.COMPILE_ERROR)
    return finding


def _with_expected_log(finding: Finding, check: Command, outcome: Outcome) -> Finding:
    if not check.prints or not (finding.verdict == Verdict.PASS or finding.timed_out):
        return finding
    wanted = len(plain_lines(check.prints))
    if not (missing := first_missing(check.prints, outcome.out)):
        said = f"It printed the {wanted} lines under `prints`."
        return finding if finding.timed_out else structs.replace(finding, feedback=said)
    if finding.timed_out:
        return structs.replace(finding, feedback=f"{finding.feedback} {missing[1]}")
    return structs.replace(failed(missing[1]), score=nearness(wanted - missing[0], wanted))


def _with_measures(finding: Finding, check: Command, outcome: Outcome) -> Finding:
    metrics = dict(finding.metrics)
    for name, pattern in check.measure.items():
        found = [match[min(1, len(match.groups()))] for match in re.finditer(pattern, outcome.out, re.MULTILINE)]
        if found and re.fullmatch(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?", found[-1] or ""):
            metrics[name] = float(found[-1])
        elif finding.verdict == Verdict.PASS:
            return faulty(f"The command passed, but printed no number for `{name}` that matches `{pattern}`.")
    return structs.replace(finding, metrics=metrics)


def _without(outcome: Outcome, texts: Sequence[str]) -> Outcome:
    for text in map(str.encode, texts):
        outcome = structs.replace(
            outcome, stdout=outcome.stdout.replace(text, b""), stderr=outcome.stderr.replace(text, b"")
        )
    return outcome
